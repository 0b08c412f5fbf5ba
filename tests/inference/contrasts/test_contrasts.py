"""Contrasts, tests and functions of the parameters by name, on fits and on bootstraps."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from user_models import StudentLocation

import robustboot as rb

RNG = np.random.default_rng(0)
N = 300
DATA = pd.DataFrame(
    {"a": RNG.normal(size=N), "b": RNG.normal(size=N), "g": np.arange(N) % 3, "firm": np.arange(N) // 10}
)
DATA["m"] = DATA.a / 2 + RNG.normal(size=N)
DATA["y"] = DATA.a + DATA.b + DATA.m / 2 + RNG.standard_t(5, N)
TWO_CLOUDS = np.append(RNG.normal(size=25), RNG.normal(6, 1, 12))

FITS = {
    "large": lambda: rb.mm_regression("y ~ a + b", DATA),
    "small": lambda: rb.mm_regression("y ~ a + C(g)", DATA[:24]),
    "location": lambda: rb.t_location(DATA.y[:15]),
    "scatter": lambda: rb.t_location(DATA[["a", "y"]][:80]),
    "mixture": lambda: rb.normal_mixture(TWO_CLOUDS, 2),
    "equations": lambda: rb.fit_equations(StudentLocation(), DATA.y.to_numpy()[:40]),
}


@pytest.fixture(scope="module")
def fit():
    return rb.m_regression("y ~ a + b + m", DATA)


@pytest.fixture(scope="module")
def boot(fit):
    return fit.bootstrap(1999, rng=0)


@pytest.mark.parametrize("family", FITS)
def test_a_parameter_as_a_contrast_is_its_own_row(family):
    fit = FITS[family]()
    for result in (fit, fit.bootstrap(99, rng=0)):
        names, null = result.param_names, fit.params * 0.8
        table = result.contrast(names, null=null)
        assert_array_equal(table["estimate"], [result[name] for name in names])
        assert_allclose(table["standard error"], result.standard_error, 1e-6)
        assert_allclose(np.column_stack([table["lower"], table["upper"]]), result.conf_int(), 1e-6)
        assert_allclose(table["p-value"], result.p_values(null), 1e-6 if result is fit else 0.05)
        test = result.test(f"{names[-1]} = {null[-1]}")
        assert test.p_value == pytest.approx(result.p_values(null)[-1], rel=1e-6)


@pytest.mark.parametrize("family", FITS)
def test_joint_tests_on_any_fit_and_its_bootstrap(family):
    fit = FITS[family]()
    rows = np.eye(len(fit.params))[-2:]
    for result in (fit, fit.bootstrap(99, rng=0)):
        assert result.test(rows, null=fit.params[-2:]).p_value > 0.9
        far = result.test(fit.param_names[-2:], null=fit.params[-2:] + 30 * fit.standard_error[-2:])
        assert far.df == 2
        assert far.p_value < 0.05


def test_least_squares_agrees_with_statsmodels():
    ours = rb.m_regression("y ~ a + b + m", DATA, loss="squared")
    theirs = sm.OLS.from_formula("y ~ a + b + m", DATA).fit(cov_type="HC0", use_t=True)
    text = "a - 2 * b = -1, m = 0.4"
    table, expected = ours.contrast(text, covariance="sandwich"), theirs.t_test(text)
    assert_allclose(table["estimate"], expected.effect)
    assert_allclose(table["lower"], expected.conf_int()[:, 0], 1e-6)
    assert_allclose(table["p-value"], expected.pvalue, 1e-6)
    joint = theirs.wald_test(text, use_f=False, scalar=True)
    assert_allclose(ours.test(text, covariance="sandwich"), [joint.statistic, 2, joint.pvalue], 1e-6)


@pytest.mark.parametrize("n", [30, N])
def test_a_null_value_is_a_shift_of_the_response(n):
    data = DATA[:n]
    fit, shifted = (rb.mm_regression(f"{y} ~ a + b + m", data) for y in ("y", "I(y - a - m / 2)"))
    assert_allclose(fit.test("a = 1, m = 0.5"), shifted.test(["a", "m"]), 1e-4)
    assert_allclose(fit.test([[0, 1, 0, 0], [0, 0, 0, 1]], null=[1, 0.5]), shifted.test("a, m"), 1e-4)


def test_a_test_rejects_just_what_the_interval_leaves_out(fit, boot):
    for result in (fit, boot):
        for text in ("a - b", "a / b", "exp(a)"):
            row = result.contrast(text).row(text)
            for limit in ("lower", "upper"):
                assert result.test(text, null=row[limit]).p_value == pytest.approx(0.05, abs=2e-3)


def test_tables_have_the_columns_of_the_summary_and_readable_labels(fit, boot):
    for result in (fit, boot):
        table = result.contrast([[0, 1, -1, 0], [0, -0.5, 0, 1]])
        assert list(table.columns) == list(result.summary().columns)
        assert table.labels == ("a - b", "-0.5 * a + m")
        assert result.contrast("a - b", names="gap").row("gap") == pytest.approx(table.row("a - b"))


def test_the_delta_method(fit):
    a, m, covariance = fit["a"], fit["m"], fit.covariance()[1::2, 1::2]
    both = fit.transform({"product": "a * m", "ratio": "a / m"})
    gradient = np.array([[m, a], [1 / m, -a / m**2]])
    assert_allclose(both.estimate, [a * m, a / m])
    assert_allclose(both.covariance(), gradient @ covariance @ gradient.T, 1e-6)
    assert_allclose(fit.transform(lambda p: [p[1] * p[3], p[1] / p[3]]).conf_int(), both.conf_int())
    assert both["ratio"] == both.summary().row("ratio")["estimate"]
    lower, upper = both.conf_int()[0]
    assert upper - a * m > a * m - lower > 1.96 * both.standard_error[0]  # a product is skewed


def test_an_interval_follows_a_monotone_function(fit):
    linear = fit.transform("a - b").conf_int()
    assert_allclose(fit.transform("exp(a - b)").conf_int(), np.exp(linear))
    assert_allclose(fit.transform("exp(-3 * (a - b))").conf_int(), np.exp(-3 * linear[:, ::-1]))
    location = FITS["location"]()
    assert_allclose(location.transform("1 / scale").conf_int()[0], 1 / location.conf_int()[1, ::-1])


def test_an_interval_that_crosses_a_pole_a_turn_or_an_edge(fit):
    near = fit["a"] - fit.standard_error[1]
    assert_array_equal(fit.transform(f"1 / (a - {near})").conf_int(), [[-np.inf, np.inf]])
    assert fit.transform(f"log(a - {near})").conf_int()[0, 0] == -np.inf
    assert fit.transform(f"(a - {near}) ** 2").p_values()[0] > 0.25


def test_text_is_the_function_that_it_spells_and_pickles(boot):
    by_name, by_place = boot.transform("a * m"), boot.transform(lambda p: p[1] * p[3])
    assert by_name.param_names == ("a * m",)
    assert_array_equal(by_name.replicates, by_place.replicates)
    assert_allclose(by_name.conf_int(), by_place.conf_int())
    assert pickle.loads(pickle.dumps(by_name)).check(20).trusted == by_name.check(20).trusted


def test_the_covariance_of_replicates_uses_the_pairs_that_it_has(boot):
    assert_allclose(boot.covariance(), np.cov(boot.replicates.T))
    gappy = boot.transform(lambda p: [p[1], p[2], p[3] if p[3] > boot["m"] - 0.1 else np.nan])
    assert gappy.n_failed
    errors = gappy.standard_error
    assert_allclose(gappy.covariance(), pd.DataFrame(gappy.replicates).corr() * np.outer(errors, errors))


def test_a_missing_replicate_spoils_only_the_contrasts_that_use_it(boot):
    gappy = boot.transform(lambda p: [p[1], p[2], p[3] if p[3] > boot["m"] else np.nan], ["a", "b", "m"])
    assert gappy.transform("a - b").n_failed == 0
    assert gappy.transform("a - m").n_failed == gappy.n_failed > 0


def test_a_bootstrap_tests_as_the_fit_does_in_a_large_sample(fit, boot):
    text = "a = b, m = 0.5"
    expected, renamed = fit.test(text), boot.transform("2 * a, 2 * b, 2 * m", ["a", "b", "m"])
    assert 0.02 < expected.p_value < 0.8
    for test in (boot.test(text), boot.test(text, kind="percentile"), renamed.test("a = b, m = 1")):
        assert test.p_value == pytest.approx(expected.p_value, rel=0.3)
    assert boot.test(rb.m_regression("y ~ a", DATA)) == boot.test("b = 0, m = 0")


def test_a_joint_test_across_fits():
    boot = rb.bootstrap([rb.m_regression("m ~ a", DATA), rb.m_regression("y ~ a + m", DATA)], 1999, rng=0)
    distances, rows = boot.estimate[[1, 4]] - 0.45, np.ix_([1, 4], [1, 4])
    test = boot.test("a [0] = 0.45, m = 0.45")
    assert test.statistic == pytest.approx(distances @ np.linalg.solve(boot.covariance()[rows], distances), rel=0.15)
    assert test.p_value == pytest.approx(np.exp(-test.statistic / 2), rel=0.3)


def test_copies_within_clusters_add_no_evidence():
    once = DATA[:60]
    copied = once.loc[once.index.repeat(6)]
    fits = [rb.m_regression(formula, copied) for formula in ("y ~ a + b", "m ~ a")]
    for chosen, text in ((fits[:1], "a = 1, b = 1"), (fits, "b = 1, a [1] = 0.5")):
        clustered = rb.bootstrap(chosen, 499, rng=0, clusters=copied.index.to_numpy()).test(text)
        assert 4 < rb.bootstrap(chosen, 499, rng=0).test(text).statistic / clustered.statistic < 9


def test_what_the_data_cannot_estimate_is_nan():
    fit = rb.m_regression("y ~ a + b + I(a + b)", DATA)
    for result in (fit, fit.bootstrap(99, rng=0)):
        table = result.contrast("a - b, a, exp(a)")
        assert_array_equal(np.isnan([table["estimate"], table["lower"], table["p-value"]]), [[False, True, True]] * 3)
        assert np.isnan(result.test("a = 1, b = 1").p_value)


def test_a_function_of_an_infinite_parameter_has_no_interval():
    fit = rb.t_location(np.linspace(0, 1, 60), df=None)
    table = fit.contrast("location / scale, 1 / df")
    assert table["estimate"][1] == 0
    assert_array_equal(np.isnan(table["lower"]), [False, True])


def test_an_exact_fit_has_estimates_alone():
    with pytest.warns(rb.ExactFitWarning):
        fit = rb.mm_regression("I(a + 3 * b) ~ a + b", DATA)
    table = fit.contrast("b - a")
    assert list(table.columns) == ["estimate"]
    assert_allclose(table["estimate"], 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.test("a = b, b = m, a = m"), "not independent"),
        (lambda result: result.test("a = 1", null=2), "not both"),
        (lambda result: result.test({"a": 1}), "write the hypothesis as text"),
        (lambda result: result.test("a, b", null=[1, 2, 3]), "one for each of the 2"),
        (lambda result: result.contrast([1, -1]), "4 columns"),
        (lambda result: result.contrast("a", null=np.inf), "finite"),
        (lambda result: result.contrast("a", 95), "level"),
        (lambda result: result["A"], "did you mean 'a'"),
        (lambda result: result[1], "name is text"),
    ],
)
def test_mistakes_are_named(fit, boot, call, message):
    for result in (fit, boot):
        with pytest.raises((ValueError, TypeError), match=message):
            call(result)


def test_the_deviance_takes_equations_but_no_other_null_value(fit):
    assert fit.test("a = b", kind="deviance") == fit.test([0, 1, -1, 0], kind="deviance")
    for hypothesis, null in (("a = 1", None), ("a", 1), ("a * b", None)):
        with pytest.raises(ValueError, match='kind="wald"'):
            fit.test(hypothesis, null=null, kind="deviance")
