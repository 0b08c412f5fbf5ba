import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import contaminated, published

import robustboot as rb


def test_hbk_has_its_ten_bad_and_four_good_leverage_points():
    verdicts = rb.mm_regression(*published("hbk")).diagnostics()["verdict"]
    assert verdicts.tolist() == ["bad leverage"] * 10 + ["good leverage"] * 4 + ["regular"] * 61


def test_leverage_is_judged_within_the_levels_of_a_factor(frame):
    frame["x"] += 50 * (frame.g == "b")
    frame.loc[0, "x"] = 50.0  # ordinary for b, but this row is of a
    frame.loc[1, "y"] += 20
    verdicts = rb.mm_regression("y ~ x + g", frame).diagnostics()["verdict"]
    assert verdicts[:2].tolist() == ["bad leverage", "vertical outlier"]
    assert np.mean(verdicts == "regular") > 0.9


def test_leverage_is_near_the_mahalanobis_distance_for_normal_data():
    rng = np.random.default_rng(0)
    white = rng.normal(size=(4000, 3))
    table = rb.mm_regression(white @ rng.normal(size=(3, 3)) + 1e6, rng.normal(size=4000)).diagnostics()
    assert_allclose(table["leverage"], np.linalg.norm(white, axis=1), atol=0.25)


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
def test_an_exact_fit_names_the_rows_off_it(frame):
    frame["y"] = 2 * frame.x + 5 * (frame.index < 3)
    assert np.flatnonzero(rb.mm_regression("y ~ x", frame).diagnostics()["standardised"]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("n_idle", [2, 6], ids=["all subsets", "backward"])
def test_selection_finds_the_true_terms_under_contamination(n_idle):
    found = 0
    for seed in range(8):
        X, y = contaminated(150, 3 + n_idle, seed)
        y -= X[:, 2:].sum(axis=1)
        X[:15, 2] += 10  # least squares would take this idle column for a strong one
        found += rb.mm_regression(X, y, n_candidates=200).select_terms(n_resamples=50).best == ("x1", "x2")
    assert found >= 7


def test_selection_keeps_factors_whole_and_interactions_with_their_parts(frame):
    fit = rb.mm_regression("y ~ x * g", frame)
    selection = fit.select_terms()
    assert selection.best == ("x", "g")
    assert set(selection.terms) == {(), ("x",), ("g",), ("x", "g"), ("x", "g", "x:g")}
    assert fit.select_terms([["x"], ["g", "x"]]).terms == (("x", "g"), ("x",))
    with pytest.raises(ValueError, match="must be one of"):
        fit.select_terms([["z"]])


def test_names_cannot_break_out_of_a_table(frame):
    name = "<script>\x1b[2J\n"
    table = rb.mm_regression(frame.x.rename(name), frame.y.rename(name)).summary()
    assert "<script>" not in table._repr_html_()
    assert table._repr_html_().count("&lt;script&gt;") == 2
    assert "\x1b" not in str(table)


def test_limits_get_the_digits_that_tell_them_apart(frame):
    fit = rb.m_location(frame.x + 1.7e9)
    estimate, _, lower, upper = map(float, str(fit.summary()).splitlines()[-1].split()[1:])
    assert_allclose([estimate, lower, upper], [fit.location, *fit.conf_int()[0]], rtol=0, atol=0.005)


def test_a_long_table_prints_its_ends():
    table = rb.Table("long", np.arange(1000), {"value": np.arange(1000.0)})
    assert len(str(table).splitlines()) < 40
    assert "(970 more)" in str(table)
    assert len(table.to_frame()) == 1000
    with pytest.raises(KeyError, match="value"):
        table["other"]


def test_row_labels_come_back(frame):
    frame = frame.set_index(["g", "k"])
    table = rb.mm_regression("y ~ x", frame).diagnostics()
    pd.testing.assert_index_equal(table.to_frame().index, frame.index)
    assert table.to_frame("polars").schema["row"] == pl.String
    assert table.to_frame("polars")["row"][1] == "b, 1"
    assert "\nb, 1 " in str(table)


@pytest.mark.parametrize("right", ["poly(x, 3) + z", "I(x**2) + x + z", "bs(x, df=5) + z", "x * z", "x:z"])
def test_curves_and_products_make_no_leverage_points_of_their_own(frame, right):
    expected = rb.mm_regression("y ~ x + z", frame).diagnostics()["leverage"]
    assert_allclose(rb.mm_regression(f"y ~ {right}", frame).diagnostics()["leverage"], expected, atol=0.3)
