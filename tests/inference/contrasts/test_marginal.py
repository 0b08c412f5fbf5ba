"""Marginal means and their comparisons."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import DATA

import robustboot as rb
from robustboot._inference.contrasts.simultaneous import Adjustment, Family, dunnett, tukey
from robustboot._inference.fit import fitted_model

TWO_WAY = pd.read_csv(DATA / "two_way.csv")
EMMEANS = json.loads((DATA / "marginal_values.json").read_text())
WITH_EMPTY_CELL = TWO_WAY.query("not (a == 'r' and b == 'w')")
CASES = {
    "interaction": ("y ~ a * b + x", "a", {}),
    "by": ("y ~ a * b + x", "a", {"by": "b"}),
    "two_factors": ("y ~ a * b + x", ["a", "b"], {}),
    "transformed": ("y ~ a * np.log(x) + b + I(x ** 2)", "a", {}),
    "at": ("y ~ a * x + a * b", "a", {"by": "x", "at": {"x": [2, 5], "b": ["u", "w"]}}),
    "indicator": ("y ~ a * treated + b + x", "a", {}),
    "empty_cell": ("y ~ a * b + x", "a", {}),
}


def least_squares(formula, data=TWO_WAY, **options):
    return rb.m_regression(formula, data, loss="squared", **options)


@pytest.fixture(scope="module")
def fit():
    return rb.mm_regression("y ~ a * b + x", TWO_WAY)


@pytest.mark.parametrize("case", CASES)
def test_least_squares_gives_what_emmeans_does(case):
    formula, factors, options = CASES[case]
    fit = least_squares(formula, WITH_EMPTY_CELL if case == "empty_cell" else TWO_WAY)
    control = "q" if factors == "a" else ("q", "u")
    tables = {
        "means": fit.marginal_means(factors, covariance="sandwich", **options),
        "pairs": fit.compare(factors, covariance="sandwich", **options),
        "control": fit.compare(factors, control=control, covariance="sandwich", **options),
    }
    for name, table in tables.items():
        expected = {key: np.array(values, float) for key, values in EMMEANS[case][name].items()}
        assert_allclose(table["estimate"], expected["estimate"], atol=1e-9)
        assert_allclose(table["standard error"], expected["error"], 1e-7)
        if name != "control":  # where emmeans takes every correlation to be a half
            assert_allclose(table["lower"], expected["lower"], atol=1e-3)
        if name == "pairs":
            assert_allclose(table["p-value"], expected["p_value"], 2e-3, 1e-7)
    boot = fit.bootstrap(20, rng=0)
    assert_allclose(boot.compare(factors, **options)["estimate"], tables["pairs"]["estimate"])
    assert_allclose(boot.marginal_means(factors, **options)["estimate"], tables["means"]["estimate"])


@pytest.mark.parametrize(("k", "dof"), [(2, 5.0), (3, 3.0), (10, 40.0), (200, np.inf)])
def test_tukeys_rates_are_those_of_the_studentised_range(k, dof):
    t = np.array([1.0, 3.0, 5.0])
    each, family = 2 * stats.t.sf(t, dof), stats.studentized_range.sf(t * np.sqrt(2), k, dof)
    assert_allclose(tukey(k, dof).to_family(each), family, 2e-3)
    assert_allclose(tukey(k, dof).to_each(family[1:]), each[1:], 5e-3)


def test_dunnetts_rates_are_those_of_the_multivariate_t():
    # R's 1 - mvtnorm::pmvt, for all within 2.5.
    for count, correlation, dof, expected in [(3, 0.5, 20, 0.054307), (9, 0.5, 40, 0.101324), (5, 0.2, 8, 0.145223)]:
        assert dunnett(count, correlation, dof).to_family(2 * stats.t.sf(2.5, dof)) == pytest.approx(expected, 1e-3)
    assert dunnett(7, 0.0, np.inf).to_family(np.array(0.01)) == pytest.approx(1 - 0.99**7, 1e-3)


def test_small_groups_do_not_lower_the_bar_for_large_ones():
    dof = np.where(np.triu_indices(10, 1)[0] < 3, 3, 60)

    def rule(tails):
        return np.outer([1, -1], stats.t.ppf(tails, dof))

    tails = Adjustment.of([Family(np.arange(45), partial(tukey, 10))], rule, 45).tails(np.full(45, 0.025))
    assert stats.studentized_range.sf(np.sqrt(2) * stats.t.isf(tails[-1], 60), 7, 60) < 0.05


@pytest.mark.parametrize("control", [None, "p"])
def test_adjusted_p_values_go_with_simultaneous_intervals(fit, control):
    table, alone = fit.compare("a", control=control), fit.compare("a", control=control, simultaneous=False)
    assert np.all((table["lower"] < alone["lower"]) & (table["p-value"] > alone["p-value"]))
    assert np.all(table["p-value"] < len(table.labels) * alone["p-value"])
    row = np.abs(table["p-value"] - 0.2).argmin()
    edge = fit.compare("a", 1 - table["p-value"][row], control=control)
    assert min(abs(edge["lower"][row]), abs(edge["upper"][row])) < 1e-3


def test_a_bootstrap_compares_as_the_fit_does_in_a_large_sample():
    rng = np.random.default_rng(0)
    data = {"g": np.arange(600) % 6, "y": rng.normal(size=600)}
    fit = rb.m_regression("y ~ C(g)", data)
    expected, boot = fit.compare("g"), fit.bootstrap(2999, rng=0)
    for kind in (None, "percentile"):
        table = boot.compare("g", kind=kind)
        assert np.mean((table["upper"] - table["lower"]) / (expected["upper"] - expected["lower"])) == pytest.approx(
            1, abs=0.05
        )
        assert_allclose(table["p-value"], expected["p-value"], atol=0.1)
    with pytest.raises(ValueError, match="99 resamples are too few"):
        fit.bootstrap(99, rng=0).compare("g", kind="percentile")


def test_no_coding_or_storage_changes_the_result():
    expected = rb.m_regression("y ~ a * b + x", TWO_WAY).compare("a", covariance="adjusted")
    padded = TWO_WAY.assign(a=pd.Categorical(TWO_WAY.a, [*"pqrs", "unused"]))
    padded.loc[-1] = ["p", "new", 1000, 0, np.nan]
    for formula, data, factor in [
        ("y ~ 0 + b * C(a, contr.sum) + scale(x)", TWO_WAY, "C(a, contr.sum)"),
        ("y ~ a:b + x", pl.DataFrame(TWO_WAY.to_dict("list")), "a"),
        ("y ~ a * b + x", padded, "a"),
    ]:
        table = rb.m_regression(formula, data).compare(factor, covariance="adjusted")
        assert table.labels == expected.labels
        for column in expected.columns:
            assert_allclose(table[column], expected[column], 1e-5)


def test_counts_equal_repeated_rows():
    counts = np.arange(len(TWO_WAY)) % 3
    weighted = least_squares("y ~ a + np.log(x)", freq_weights=counts).marginal_means("a", covariance="adjusted")
    repeated = least_squares("y ~ a + np.log(x)", TWO_WAY.loc[TWO_WAY.index.repeat(counts)])
    for column, values in repeated.marginal_means("a", covariance="adjusted").columns.items():
        assert_allclose(weighted[column], values, 1e-7)


def test_a_mean_in_an_additive_model_is_a_prediction(api):
    fit = api.m_regression("y ~ a + bs(x, df=4)", TWO_WAY)
    table = fit.marginal_means("a")
    expected = fit.predict({"a": list(table.labels), "x": TWO_WAY.x.mean()}, interval="confidence")
    assert_allclose(np.column_stack([table["estimate"], table["lower"], table["upper"]]), expected, 1e-6)


def test_arrays_and_indicators():
    X = np.column_stack([TWO_WAY.treated * 0.1 + 0.2, TWO_WAY.x])
    fit = rb.m_regression(X, TWO_WAY.y, var_weights=TWO_WAY.x)
    table = fit.compare("x1", control=0.2)
    assert table.labels == ["0.3 - 0.2"]
    assert_allclose([table["estimate"][0], table["lower"][0]], [fit["x1"] / 10, fit.conf_int()[1, 0] / 10], 1e-6)
    assert_allclose(fit.compare("x2", at={"x2": [3, 1]})["estimate"], 2 * fit["x2"])


def test_levels_keep_their_type_and_order():
    data = TWO_WAY.assign(dose=TWO_WAY.b.map({"u": 0.5, "v": 1, "w": 2}), flag=TWO_WAY.treated == 1)
    fit = least_squares("y ~ C(a, levels=['s', 'r', 'q', 'p']) + C(dose) + flag + C(x > 3)", data)
    assert fit.marginal_means("a").labels == ["s", "r", "q", "p"]
    assert fit.marginal_means("C(dose)").labels == [0.5, 1, 2]
    assert fit.compare("flag", by="dose", at={"dose": 1}).labels == ["False - True | dose = 1"]
    assert fitted_model(fit).predictors.means == {"x": pytest.approx(data.x.mean())}


def test_many_factors_need_no_full_grid():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"f{j}": rng.choice(list("abc"), 200) for j in range(25)})
    fit = least_squares("y ~ .", data.assign(y=rng.normal(size=200)))
    expected = fit.params[0] + fit.params[3:].sum() / 3 + np.append(0, fit.params[1:3])
    assert_allclose(fit.marginal_means("f0", covariance="sandwich")["estimate"], expected)


def test_notes_name_interactions_and_empty_cells(fit):
    assert "depends on b" in fit.compare("a").notes[0]
    for table in (fit.compare("a", by="b"), fit.compare("a", at={"b": "u"}), least_squares("y ~ a + b").compare("a")):
        assert "interaction" not in str(table)
    assert "depends on x" in least_squares("y ~ a * x").marginal_means("a").notes[0]
    table = rb.mm_regression("y ~ a * b", WITH_EMPTY_CELL).marginal_means("a", by="b", simultaneous=True)
    assert_array_equal(np.flatnonzero(np.isnan(table["lower"])), [10])
    assert table.notes[0].endswith(": r | b = w.")


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ("aa", {}, "'aa' is not a predictor of the model; did you mean 'a'"),
        ("x", {}, "nothing to compare"),
        ([], {}, "at least one"),
        ("a", {"by": "a"}, "named twice"),
        ("a", {"control": "z"}, "'z' is not a level of a; it must be one of 'p'"),
        ("a", {"control": ["p", "q"]}, "one level of a"),
        ("a", {"at": {"b": "U"}}, "did you mean 'u'"),
        ("a", {"at": {"x": np.nan}}, "none of them missing"),
        ("a", {"at": {"x": "high"}}, "give x numbers"),
        ("a", {"at": {"x": -1}}, "no finite value"),
        ("a", {"at": {"np.log(x)": 1}}, "the data's own columns"),
        ("a", {"at": 3}, "at must map"),
        ("x", {"at": {"x": range(1, 1000)}}, "over the limit"),
    ],
)
def test_mistakes_are_named(factors, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        least_squares("y ~ a + b + np.log(x)").compare(factors, **options)


def test_only_the_bootstrap_of_one_regression_has_means(fit):
    with pytest.raises(TypeError, match="untransformed bootstrap of one regression"):
        fit.bootstrap(20, rng=0).transform("x").compare("a")
