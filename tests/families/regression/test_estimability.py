"""What a fit can and cannot say is the same under every coding of its factors."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DATA, METHODS

import robustboot as rb

FACTORIAL = json.loads((DATA / "factorial_values.json").read_text())
CODINGS = ["g", "C(g, contr.treatment('c'))", "C(g, Sum)", "C(g, Helmert)", "0 + g"]


def factorial(name):
    return FACTORIAL[name], pd.read_csv(DATA / f"{name}.csv")


def rare_reference(n_rare=1, seed=0):
    """Level a comes first and is rare; b, c and d are large."""
    rng, g = np.random.default_rng(seed), np.array(["a"] * n_rare + list("bcd") * 20)
    x = rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "x": x, "y": x + 2 * (g == "c") + rng.normal(size=len(g))})


@pytest.mark.parametrize("name", FACTORIAL)
def test_least_squares_is_that_of_lm(api, name):
    expected, data = factorial(name)
    fit = api.m_regression(expected["formula"], data, loss="squared")
    by_name = {
        n.replace("[T.", "").replace("]", ""): value for n, value in zip(fit.param_names, fit.params, strict=True)
    }
    ours = [by_name[n.strip("()")] for n in expected["names"]]
    assert_allclose(ours, np.array(expected["coefficients"], float), atol=1e-9)
    assert_allclose(fit.predict(data), expected["fitted"], atol=1e-9)
    assert len(fit.aliased) == expected["coefficients"].count(None)
    assert all(name in str(fit.summary().notes) for name in fit.aliased)


@pytest.mark.parametrize("name", FACTORIAL)
def test_anova_gives_the_type_two_sums_of_squares(name):
    expected, data = factorial(name)
    table = rb.m_regression(expected["formula"], data, loss="squared").anova(kind="deviance")
    order = [table.labels.index(term) for term in expected["terms"]]
    assert table["df"][order].tolist() == expected["df"]
    sums = table["statistic"][order] * expected["residual_sum_of_squares"] / len(data)
    assert_allclose(sums, np.array(expected["sums_of_squares"], float), rtol=1e-7)


@pytest.mark.parametrize("kind", ["wald", "deviance"])
@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression])
def test_no_coding_changes_a_main_effects_test(estimator, kind):
    data = factorial("moore")[1]
    fits = [
        estimator(f"conformity ~ {right}", data)
        for right in (
            "fcategory * status",
            "C(fcategory, Sum) * C(status, Sum)",
            "C(fcategory, contr.treatment('low')) * C(status, contr.treatment('low'))",
            "0 + fcategory * status",
        )
    ]
    first = fits[0].anova(kind=kind)["p-value"]
    assert first[1] < 0.02
    assert fits[0].test("status", kind=kind).p_value == pytest.approx(first[1])
    for fit in fits[1:]:
        assert_allclose(fit.anova(kind=kind)["p-value"], first, rtol=1e-5)


def test_a_main_effect_does_not_depend_on_the_origin_of_a_covariate():
    data = rare_reference(20)
    near, far = (rb.mm_regression("y ~ x * g", data.assign(x=data.x + shift)).anova() for shift in (0, 1e6))
    assert_allclose(far["p-value"], near["p-value"], rtol=1e-5)


@pytest.mark.parametrize("kind", ["wald", "deviance"])
@pytest.mark.parametrize("offset", [2000, 2.46e6, 1.7e9])
def test_an_offset_changes_no_test_of_slopes_within_levels(offset, kind):
    data = rare_reference(20).assign(x=lambda data: np.round(8 * data.x))
    for formula, term in (("y ~ g / x", "g:x"), ("y ~ g * x", "x")):
        near, far = (rb.mm_regression(formula, data.assign(x=data.x + shift)) for shift in (0, offset))
        # Rounding at the larger offsets gives the calibration other draws.
        options = {"kind": kind, "covariance": "calibrated" if offset < 1e4 else "adjusted"}
        assert_allclose(far.test(term, **options), near.test(term, **options), rtol=1e-3)
    boots = [fit.bootstrap(99, rng=0, clusters=np.arange(80) // 2) for fit in (near, far)]
    assert_allclose(*(boot.conf_int(kind="adjusted")[-4:] for boot in boots), atol=1e-3)
    if offset < 1e7:
        assert_allclose(*(boot.predict(None) for boot in boots), atol=1e-3)


def test_a_deviance_test_of_a_large_effect_does_not_depend_on_the_order_of_the_rows():
    data = rare_reference(20).assign(y=lambda data: data.y + 6 * data.g.map({"a": 0, "b": 1, "c": 2, "d": 3}))
    orders = [data.sample(frac=1, random_state=seed) for seed in range(12)]
    assert np.ptp([rb.mm_regression("y ~ g + x", rows).test("g", kind="deviance").statistic for rows in orders]) < 1e-6


def test_cells_of_one_row_leave_the_main_effects_their_tests():
    table = rb.m_regression(FACTORIAL["quine"]["formula"], factorial("quine")[1]).anova()
    assert np.isfinite(table["p-value"][:4]).all()


@pytest.mark.parametrize("estimator", ["mm_regression", "m_regression", "t_regression"])
def test_an_empty_cell_spoils_only_itself(api, estimator):
    data = rare_reference(20).assign(h=lambda data: np.where(np.arange(80) % 2, "u", "v"))
    data, cells = data[(data.g != "a") | (data.h != "u")], pd.DataFrame({"g": list("aabb"), "h": list("uvuv"), "x": 0})
    options = {} if api is rb else {"n_candidates": 30}
    fit = pickle.loads(pickle.dumps(getattr(api, estimator)("y ~ x + g * h", data, **options)))
    assert fit.aliased == fit.undetermined == ("g[T.d]:h[T.v]",)
    assert_array_equal(np.isnan(fit.conf_int()).any(axis=1), np.isnan(fit.params))
    assert fit.anova()["df"].tolist() == [1, 3, 1, 2]
    for band in (fit.predict(cells, interval="confidence"), fit.bootstrap(50, rng=0).predict(cells)):
        assert np.isnan(band).tolist() == [[True] * 3] + [[False] * 3] * 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("extra", ["twice", "constant", "I(x + 1e6)", "scale(x)", "poly(x, 1)"])
def test_an_aliased_column_changes_nothing_else(extra, method):
    data = rare_reference(20).assign(twice=lambda data: 2 * data.x, constant=7.0)
    plain, fit = rb.mm_regression("y ~ x", data), rb.mm_regression(f"y ~ x + {extra}", data)
    assert fit.aliased == fit.param_names[2:]
    assert_array_equal(fit.params, [*plain.params, np.nan])
    assert_allclose(fit.conf_int()[:2], plain.conf_int())
    assert_allclose(fit.predict(data, interval="prediction"), plain.predict(data, interval="prediction"))
    assert fit.adjusted_r_squared == pytest.approx(plain.adjusted_r_squared)
    ours, theirs = (each.bootstrap(40, method=method, rng=0) for each in (fit, plain))
    assert_array_equal(ours.replicates[:, :2], theirs.replicates)
    assert np.isnan(ours.replicates[:, 2]).all()
    assert ours.n_failed == theirs.n_failed


def test_every_analysis_takes_aliased_terms():
    expected, data = factorial("npk")
    fit = rb.m_regression(expected["formula"], data)
    assert set(fit.diagnostics()["verdict"]) <= {"regular", "vertical outlier"}
    assert fit.select_terms([["N"], ["block", "N", "P", "K"]], n_resamples=20)["coefficients"].sum() == 11
    assert fit.test(rb.m_regression("yield ~ block + N + P + K", data)).df == 3
    assert rb.validate(rb.m_regression, expected["formula"], data, methods=["frb"], tolerance=1e-4).trusted
    boot = fit.bootstrap(99, rng=0)
    assert np.isnan(boot.transform(lambda params: params[-1]).estimate).all()
    assert "Aliased" in str(boot.summary())
    with pytest.raises(ValueError, match="other terms span"):
        fit.test("N:P:K")


def test_more_columns_than_rows_fit_if_the_rank_is_lower():
    cell = np.arange(24) % 6
    data = pd.DataFrame({"a": cell, "b": (cell + 1) % 6, "y": np.random.default_rng(0).normal(size=24)})
    fit = rb.m_regression("y ~ C(a) * C(b)", data, loss="squared")
    assert (len(fit.params), len(fit.aliased)) == (36, 30)
    assert_allclose(fit.fitted, data.groupby("a").y.transform("mean"))


def test_collinear_arrays_are_still_an_error():
    data = rare_reference()
    with pytest.raises(rb.FitError, match="collinear"):
        rb.mm_regression(np.column_stack([data.x, data.x]), data.y)


def intervals_under(coding, data, estimator=rb.mm_regression, **resampling):
    fit = estimator(f"y ~ {coding} + x", data)
    boot = fit.bootstrap(200, rng=0, **resampling)
    b, c = fit._fitted.design_at({"g": ["b", "c"], "x": 0})
    difference = boot.transform(lambda params: (c - b) @ params)
    return (
        fit.predict(data, interval="prediction"),
        boot.predict(data),
        difference.conf_int(),
        [fit.test(c - b).p_value],
    )


@pytest.mark.parametrize("coding", CODINGS[1:])
@pytest.mark.parametrize("case", ["one row", "two rows", "tied", "one cluster"])
def test_only_what_a_rare_reference_level_decides_is_lost(case, coding):
    data, resampling = rare_reference({"one row": 1, "one cluster": 3}.get(case, 2)), {}
    if (gap := {"two rows": 0.5, "tied": 0}.get(case)) is not None:
        data.loc[:1, ["x", "y"]] = [[0, 1], [0, 1 + gap]]
    if case == "one cluster":
        resampling = {"clusters": np.arange(len(data)) // 3}
    first = intervals_under(CODINGS[0], data, **resampling)
    large = (data.g != "a").to_numpy()
    assert np.isnan(first[1][~large, 1:]).all() == (case in ("one row", "one cluster"))
    assert np.isfinite(first[0][large]).all()
    assert all(np.isfinite(values).all() for values in (first[1][large], *first[2:]))
    for ours, theirs in zip(intervals_under(coding, data, **resampling), first, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("coding", CODINGS[:4])
def test_a_reference_level_that_the_loss_leaves_open_spoils_only_itself(api, coding):
    data = rare_reference(2)
    data.loc[0, "y"] += 1000  # Huber's loss is flat between the level's two rows
    fit = api.m_regression(f"y ~ {coding} + x", data)
    assert_array_equal(np.isnan(fit.predict(data, interval="confidence", covariance="adjusted")[:, 1]), data.g == "a")
    widths = np.diff(fit.predict(data, interval="confidence")[:, 1:])[:, 0]
    assert_array_equal(widths > 500, data.g == "a")
    assert np.isfinite(widths).all()


def test_the_reference_engine_loses_the_same_intervals():
    data = rare_reference()
    fast, slow = (intervals_under("g", data, api.m_regression) for api in (rb, rb.reference))
    for ours, theirs in zip(fast, slow, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("coding", CODINGS[:4])
def test_a_joint_test_on_a_singular_covariance_says_so(api, coding):
    data = rare_reference(5)
    data.loc[data.g == "a", "y"], data.loc[data.g == "b", "y"] = 1.0, 2.0
    fit = api.m_regression(f"y ~ {coding}", data, loss="squared")
    with pytest.raises(ValueError, match="covariance of these restrictions is singular") as caught:
        fit.test(coding, covariance="adjusted")
    assert not isinstance(caught.value, np.linalg.LinAlgError)
    assert "No test of" in fit.anova(covariance="adjusted").notes[0]
    limits = fit.predict({"g": ["a", "b", "c"]}, interval="confidence", covariance="adjusted")
    assert np.isnan(limits[:, 1]).tolist() == [True, True, False]
    assert 0 <= fit.test(coding).p_value <= 1  # the calibration takes their spread from the other rows
