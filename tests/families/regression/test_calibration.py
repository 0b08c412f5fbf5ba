"""The default intervals hold on designs where the large-sample formula does not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robustboot as rb
from robustboot._families.regression.calibration import laws, priors, sampling, skewness

pytestmark = pytest.mark.full_chains

DOSES = np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 5)
NOISY = np.arange(120) < 20
FAR_ROW = np.append(np.linspace(-1, 1, 19), 12)
PAIRS = np.column_stack([np.arange(30) % 2, np.eye(15).repeat(2, axis=0)[:, 1:]])
# The estimator, the predictors, and the errors' standard deviations. The first slope is judged.
HARD = {
    "calibration line": (rb.mm_regression, DOSES, DOSES),
    "noisy group": (rb.mm_regression, NOISY * 1.0, np.where(NOISY, 10, 1)),
    "few rows for each coefficient": (rb.mm_regression, np.random.default_rng(1).normal(size=(12, 7)), 1),
    "nearly least absolute deviations": (lambda X, y: rb.m_regression(X, y, tuning=0.01), np.linspace(0, 1, 80), 1),
    "S": (rb.s_regression, np.linspace(0, 1, 80), 1),
}


def covers(fit, kind, truth=0):
    lower, upper = fit.conf_int(covariance=kind)[1]
    return lower <= truth <= upper


@pytest.mark.parametrize("name", HARD)
def test_the_default_covers_where_the_formula_does_not(name):
    (estimator, X, sd), rng = HARD[name], np.random.default_rng(0)
    fits = [estimator(X, sd * rng.normal(size=len(X))) for _ in range(150)]
    calibrated, formula = (np.mean([covers(fit, kind) for fit in fits]) for kind in ("calibrated", "adjusted"))
    assert formula < 0.88 < 0.9 < calibrated < 0.995


def test_under_one_known_law_the_interval_is_students(monkeypatch):
    """For least squares, the conditional interval is then the classical one."""
    monkeypatch.setattr(laws, "LAWS", ((np.inf, 1e-12, 1.0),))
    monkeypatch.setattr(sampling, "laws", laws.laws.__wrapped__)
    monkeypatch.setattr(priors, "find_patterns", lambda *_: [])
    monkeypatch.setattr(sampling, "RESOLUTION", 1e-9)
    x, y = np.arange(9.0), np.random.default_rng(0).normal(size=9)
    line, fit = stats.linregress(x, y), rb.m_regression(x, y, loss="squared")
    for level in (0.8, 0.95, 0.999):
        assert np.diff(fit.conf_int(level)[1]) / 2 == pytest.approx(stats.t.ppf((1 + level) / 2, 7) * line.stderr, 0.02)
    assert fit.p_values()[1] == pytest.approx(line.pvalue, rel=0.03)
    groups = {"y": y, "g": list("abc") * 3}
    joint = rb.m_regression("y ~ g", groups, loss="squared").test("g").p_value
    assert joint == pytest.approx(stats.f_oneway(*y.reshape(3, 3).T).pvalue, rel=1e-6)


def test_bad_leverage_points_do_not_widen_the_interval_of_the_other_rows():
    rng, ratios = np.random.default_rng(0), []
    for x, y in rng.normal(size=(20, 2, 50)):
        x[:10], y[:10] = x[:10] + 10, y[:10] + 100
        spoilt, clean = (np.ptp(rb.mm_regression(x[k:], y[k:]).conf_int()[1]) for k in (0, 10))
        ratios.append(spoilt / clean)
    assert 0.9 < np.median(ratios) < 1.15


@pytest.mark.parametrize("gap", [30, 300, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_the_interval_of_a_level_of_two_rows_holds_both(gap, seed):
    """Nothing says which of them is the outlier."""
    level, y = np.arange(20) < 2, np.random.default_rng(seed).normal(size=20)
    y[0] += gap
    lower, upper = rb.mm_regression(level * 1.0, y).conf_int()[1]
    assert lower < 0 < gap < upper


def test_a_row_that_nothing_can_check_widens_the_interval_at_most_fivefold():
    x, rng = np.append(np.linspace(-1, 1, 25), 150), np.random.default_rng(0)
    widths = [np.ptp(rb.m_regression(x, y).conf_int()[1]) for y in rng.normal(size=(30, 26))]
    assert 2 < np.median(widths) / (2 * 1.96 / np.linalg.norm(x - x.mean())) < 5


def test_intervals_and_joint_tests_doubt_a_far_row():
    rng = np.random.default_rng(0)
    X, sd = np.column_stack([FAR_ROW, rng.normal(size=20)]), np.where(FAR_ROW > 5, 5, 1)
    fits = [rb.m_regression(X, sd * y) for y in rng.normal(size=(150, 20))]
    assert np.mean([covers(fit, "calibrated") for fit in fits]) > 0.9
    assert np.mean([fit.test("x1, x2").p_value < 0.05 for fit in fits]) < 0.1


def test_a_large_even_design_is_left_to_the_formula():
    rng = np.random.default_rng(0)
    fit = rb.mm_regression(rng.normal(size=(400, 4)), rng.normal(size=400))
    assert_array_equal(fit.conf_int(), fit.conf_int(covariance="adjusted"))
    assert fit._fitted.calibration is None


@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression, rb.tau_regression, rb.t_regression])
@pytest.mark.parametrize("noise", [1, 4])
def test_the_quick_bound_is_below_every_count_of_rows(estimator, noise):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), np.arange(3000) < 900])
    fitted = estimator(X, rng.normal(size=3000) * np.where(X[:, 1], noise, 1))._fitted
    curvature, bound = fitted.calibrator.curvature[0], fitted.solution.min_curved_rows()
    directions = rng.normal(size=(200, 3))
    assert curvature._replace(min_rows=bound).serves(directions).all()
    assert not curvature._replace(min_rows=100 * bound).serves(directions).all()


def test_matched_pairs_are_calibrated_though_each_row_counts_alike():
    fit = rb.m_regression(PAIRS, np.random.default_rng(0).normal(size=30), tuning=3)
    assert np.isfinite(fit._fitted.calibration.errors).all()


def test_a_joint_test_of_many_small_groups_has_its_size():
    rng, labels = np.random.default_rng(0), np.repeat(list("abcdefghij"), 3)
    fits = [rb.mm_regression("y ~ g", {"y": rng.normal(size=30), "g": labels}, n_candidates=32) for _ in range(120)]
    calibrated, formula = (
        np.mean([fit.test("g", kind="deviance", covariance=kind).p_value < 0.05 for fit in fits])
        for kind in ("calibrated", "adjusted")
    )
    assert 0 < calibrated < 0.1 < 0.15 < formula


def test_p_values_errors_and_limits_agree():
    fit = rb.mm_regression(DOSES, DOSES * np.random.default_rng(0).normal(size=40))
    for level in (0.5, 0.9, 0.9999):
        for limits in fit.conf_int(level).T:
            assert_allclose(fit.p_values(limits), 1 - level, rtol=1e-6)
    assert_allclose(fit.conf_int()[1, 1] - fit.params[1], stats.t.ppf(0.975, 38) * fit.standard_error[1])
    assert fit.p_values(fit.params + 4 * fit.standard_error)[1] > 1.99 * stats.t.sf(4, 38)
    assert_allclose(fit.covariance().diagonal(), fit.standard_error**2)
    assert fit.test("x1").p_value == pytest.approx(fit.p_values()[1])


def test_the_bootstrap_a_band_and_a_group_give_the_fits_interval():
    y = DOSES * np.random.default_rng(0).normal(size=(2, 40))
    fit, twice = rb.mm_regression(DOSES, y[1]), np.tile(DOSES, 2)
    boot = fit.bootstrap(99, rng=0)
    assert_allclose(boot.conf_int()[1], fit.conf_int()[1])
    assert_allclose(
        boot.transform(lambda params: 3 * params[1] + 1).conf_int()[0], 3 * fit.conf_int()[1] + 1, rtol=1e-6
    )
    for band in (fit.predict([1e9], interval="confidence"), boot.predict([1e9])):
        assert_allclose(band[0, 1:] / 1e9, fit.conf_int()[1], rtol=1e-5)
    groups = rb.fit_groups(rb.mm_regression, twice, y.ravel(), groups=np.arange(80) // 40)
    twice[:] = 0  # the result holds its own rows
    assert_allclose(groups.conf_int()[1], fit.conf_int())
    assert_allclose(groups.standard_error[1], fit.standard_error)
    assert_allclose(groups.conf_int(covariance="adjusted")[1], fit.conf_int(covariance="adjusted"))


def test_no_order_label_sign_or_unit_changes_an_interval():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.lognormal(size=36), "g": list("abc") * 12, "h": list("uuvv") * 9})
    data["y"] = np.round(3 * data.x * rng.normal(size=36))
    expected = rb.mm_regression("y ~ x + g + h", data).predict(data, interval="confidence")
    other = data.assign(x=5 - 3 * data.x, y=-7 * data.y + 2 * data.x, g=data.g.map({"a": "z", "b": "b", "c": "a"}))
    found = rb.mm_regression("y ~ h + g + x", other.sample(frac=1, random_state=0)).predict(
        other, interval="confidence"
    )
    assert_allclose(np.diff(found[:, 1:]), 7 * np.diff(expected[:, 1:]), rtol=1e-6)


def test_tied_rows_cannot_take_the_spread_to_zero():
    y = np.array([0, 0, 0, 0, 0, 0, -1, 1, -2, 2, -3, 3, 4.0])
    assert rb.m_regression(np.arange(13) % 2, y, scale="huber").standard_error[1] > 0.3


def test_skewed_errors_move_the_target_of_noisy_rows_toward_their_mode():
    errors, noisy = stats.gamma.ppf(np.arange(1, 400) / 400, 2) - 1.8, np.arange(399) % 3 == 0
    spreads, design, weight = (
        np.where(noisy, 10, 1.0),
        np.array([~noisy, noisy], float),
        rb.weight_function("tukey").weight,
    )
    quiet, loud = skewness.target_shift(design, errors * spreads, spreads, weight)
    assert abs(quiet) < 0.15
    assert -8 < loud < -4  # the mode is at -0.8 spreads
    assert skewness.evidence_of_skewness(errors) > 0.8
    assert skewness.evidence_of_skewness(stats.norm.ppf(np.arange(1, 400) / 400)) == 0


@pytest.mark.full_chains
def test_a_spread_that_grows_toward_both_ends_is_covered():
    def covers(rng):
        X = rng.normal(size=(50, 4))
        fit = rb.mm_regression(X, (0.5 + np.abs(X[:, 0])) * rng.normal(size=50), n_candidates=30)
        return fit.conf_int()[1].prod() < 0

    assert np.mean([covers(np.random.default_rng(seed)) for seed in range(400)]) >= 0.92


def test_outliers_on_both_sides_do_not_hide_skewness():
    errors = (stats.gamma(2).ppf((np.arange(100) + 0.5) / 100) - 1.7) / 1.3
    assert skewness.evidence_of_skewness(np.append(errors, [50, -50] * 12)) > 0.5
