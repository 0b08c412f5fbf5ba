import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import contaminated

import robustboot as rb

CHANGES = {
    "timestamps": lambda data: data.assign(x=data.x + 1.7e9, z=data.z + 1e8),
    "offset response": lambda data: data.assign(y=data.y + 1e9),
    "tiny response": lambda data: data.assign(y=data.y * 1e-12),
    "huge predictors": lambda data: data.assign(x=data.x * 1e12, z=data.z * 1e12),
}


def unit_free_results(data):
    fit, smaller = rb.mm_regression("y ~ x + z + g", data), rb.mm_regression("y ~ I(x + z) + g", data)
    bands = fit.predict(data[:3], interval="prediction"), fit.bootstrap(99, rng=0).predict(data[:3], simultaneous=True)
    tests = fit.test(["x", "z"]), fit.test(smaller), fit.test(smaller, kind="deviance")
    widths = [(band[0, 2] - band[0, 1]) / fit.scale for band in bands]
    return [*np.log([test.p_value for test in tests]), *widths, fit.r_squared]


@pytest.mark.parametrize("change", CHANGES)
def test_results_follow_shifts_and_rescalings(frame, change):
    assert_allclose(unit_free_results(CHANGES[change](frame)), unit_free_results(frame), rtol=1e-4)


@pytest.mark.parametrize("column", ["x", "y"])
def test_results_stop_changing_once_an_outlier_is_far(frame, column):
    near, far = frame.copy(), frame.copy()
    near.loc[10, column], far.loc[10, column] = 1e6, 1e300
    assert_allclose(unit_free_results(far), unit_free_results(near), rtol=1e-5)


def test_one_coefficient_is_tested_as_in_the_summary(frame):
    fit = rb.mm_regression("y ~ x + z + g", frame)
    assert_allclose([fit.test(name).p_value for name in fit.param_names], fit.p_values(), rtol=1e-6)
    table = fit.anova()
    assert dict(zip(table.labels, table["df"], strict=True)) == {"x": 1, "z": 1, "g": 2}
    assert_allclose(table["p-value"][:2], fit.p_values()[1:3], rtol=1e-6)


def test_a_hypothesis_may_be_put_in_any_form(frame):
    fit = rb.mm_regression("y ~ x + g", frame)
    forms = [["g[T.b]", "g[T.c]"], [[0, 0, 1, -1], [0, 0, 0, 2]], rb.mm_regression("y ~ scale(x)", frame)]
    for kind in ("wald", "deviance"):
        expected = fit.test("g", kind=kind)
        for form in forms:
            assert_allclose(fit.test(form, kind=kind), expected, rtol=1e-6)
        assert_allclose(rb.mm_regression("y ~ 0 + g + x", frame).test(forms[-1], kind=kind), expected, rtol=1e-5)


def test_the_deviance_of_least_squares_is_the_classical_one(frame):
    large, small = smf.ols("y ~ x + C(k)", frame).fit(), smf.ols("y ~ x", frame).fit()
    fit = rb.m_regression("y ~ x + C(k)", frame, loss="squared")
    assert fit.test("C(k)", kind="deviance").statistic == pytest.approx(72 * (small.ssr / large.ssr - 1))
    assert fit.r_squared == pytest.approx(large.rsquared)
    assert fit.adjusted_r_squared == pytest.approx(large.rsquared_adj)


@pytest.mark.parametrize("offset", [0, 1e10])
@pytest.mark.parametrize(("other", "message"), [("y ~ k", "not nested"), ("k ~ x", "different responses")])
def test_fits_that_are_not_nested_are_refused(frame, offset, other, message):
    frame[["x", "k", "y"]] += offset
    with pytest.raises(ValueError, match=message):
        rb.mm_regression("y ~ x + z", frame).test(rb.mm_regression(other, frame))


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [("w", "must be one of"), ([], "nothing"), ([1, 0], "3 columns"), ([[0, 1, 0]] * 2, "independent"), (None, "None")],
)
def test_bad_hypotheses_say_why(frame, hypothesis, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rb.mm_regression("y ~ x + z", frame).test(hypothesis)


def test_a_level_of_one_row_spoils_only_what_rests_on_it(frame):
    frame.loc[0, "g"] = "q"
    fit = rb.mm_regression("y ~ x + g", frame)
    assert np.isnan(fit.anova()["p-value"]).tolist() == [False, True]
    assert "g[T.q]" in fit.anova().notes[0]
    for band in (fit.predict(frame[:2], interval="confidence"), fit.bootstrap(99, rng=0).predict(frame[:2])):
        assert np.isnan(band).tolist() == [[False, True, True], [False] * 3]


def test_the_default_wald_test_holds_its_level_where_the_sandwich_does_not():
    rejections = []
    for seed in range(400):
        X, y = contaminated(60, 7, seed)
        fit = rb.mm_regression(X, y - X.sum(axis=1), n_candidates=100)
        rejections.append(
            [fit.test(np.eye(7)[2:], covariance=kind).p_value < 0.05 for kind in ("adjusted", "sandwich")]
        )
    default, sandwich = np.mean(rejections, axis=0)
    assert 0.02 < default < 0.08 < sandwich


def test_the_interval_at_the_origin_is_that_of_the_intercept(frame):
    fit = rb.mm_regression("y ~ x", frame)
    boot = fit.bootstrap(499, rng=0)
    assert_allclose(fit.predict({"x": 0}, interval="confidence", level=0.9)[0, 1:], fit.conf_int(0.9)[0], rtol=1e-6)
    assert_allclose(boot.predict({"x": 0}, 0.9)[0, 1:], boot.conf_int(0.9)[0], rtol=1e-6)


def test_bands_keep_incomplete_rows_in_place(frame):
    fit = rb.mm_regression("y ~ log(z)", frame)
    boot, new = fit.bootstrap(99, rng=0), {"z": [np.nan, 2, -1, np.inf]}
    for band in (fit.predict(new, interval="prediction"), boot.predict(new, simultaneous=True)):
        assert np.isnan(band).tolist() == [[True] * 3, [False] * 3, [True] * 3, [True] * 3]
    assert fit.predict(frame[:0], interval="confidence").shape == boot.predict(frame[:0]).shape == (0, 3)


@pytest.mark.full_chains
@pytest.mark.parametrize("df", [3, 1000])
def test_prediction_intervals_and_simultaneous_bands_cover(df):
    rng, grid, covered = np.random.default_rng(0), np.linspace(-2, 2, 9), []
    for _ in range(300):
        x = rng.normal(size=160)
        y = x + rng.standard_t(df, 160)
        fit = rb.mm_regression(x[:80], y[:80])
        _, low, high = fit.predict(x[80:], interval="prediction").T
        _, below, above = fit.bootstrap(299, rng=rng).predict(grid, simultaneous=True).T
        covered.append([np.mean((low < y[80:]) & (y[80:] < high)), np.all((below < grid) & (grid < above))])
    prediction, band = np.mean(covered, axis=0)
    assert 0.925 < prediction < 0.965
    assert 0.92 < band < 0.98


def test_frequency_weights_are_repeated_rows(frame):
    counted = rb.mm_regression("y ~ x + z", frame, freq_weights="k")
    repeated = rb.mm_regression("y ~ x + z", frame.loc[frame.index.repeat(frame.k)])
    for result in (
        lambda fit: fit.test(["x", "z"]),
        lambda fit: fit.test("z", kind="deviance"),
        lambda fit: fit.predict(frame[:3], interval="prediction"),
        lambda fit: fit.adjusted_r_squared,
    ):
        assert_allclose(result(counted), result(repeated), rtol=1e-5)
