"""Intervals against SciPy and theory, and the p-values that go with them."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from linear_models import skewed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robustboot as rb

KINDS = ("adjusted", "percentile", "basic", "bca", "normal")
X, Y = skewed(50, 3)


def mean_of(y):
    return rb.m_location(y, loss="squared")


def by_scipy(boot, data, statistic, kind, level=0.9):
    """SciPy's interval from our replicates, with its own jackknife for BCa."""
    given = SimpleNamespace(bootstrap_distribution=boot.replicates[:, 0])
    return stats.bootstrap(data, statistic, n_resamples=0, bootstrap_result=given, method=kind, confidence_level=level)


@pytest.mark.parametrize("kind", ["percentile", "basic", "bca"])
def test_a_mean_equals_scipys(kind):
    boot = mean_of(Y).bootstrap(999, rng=0)
    expected = by_scipy(boot, (Y,), np.mean, kind)
    assert_allclose(boot.conf_int(0.9, kind)[0], expected.confidence_interval, rtol=1e-10)
    assert boot.standard_error[0] == pytest.approx(expected.standard_error, rel=1e-12)


def test_bca_of_a_function_of_two_fits_is_close_to_the_jackknifes():
    boot = rb.bootstrap([mean_of(Y), mean_of(Y**2)], rng=0).transform(lambda p: p[1] - p[0] ** 2)
    expected = by_scipy(boot, (Y,), np.var, "bca").confidence_interval
    assert_allclose(boot.conf_int(0.9, "bca")[0], expected, rtol=1e-6)


def test_bca_within_strata_is_scipys_for_two_samples():
    second = np.arange(50) >= 25
    boot = rb.m_regression(second, Y, loss="squared").bootstrap(rng=0, strata=second).transform(lambda p: p[1])
    expected = by_scipy(boot, (Y[:25], Y[25:]), lambda a, b, axis: b.mean(axis) - a.mean(axis), "bca")
    assert_allclose(boot.conf_int(0.9, "bca")[0], expected.confidence_interval, rtol=1e-6)


def test_the_normal_interval():
    boot = rb.mm_regression(X, Y).bootstrap(999, rng=0)
    expected = stats.norm.interval(0.8, boot.estimate, boot.replicates.std(axis=0, ddof=1))
    assert_allclose(boot.conf_int(0.8, "normal").T, expected)


def test_the_default_widens_the_percentile_interval_of_a_small_sample_to_about_students():
    y = stats.norm.ppf((np.arange(12) + 0.5) / 12)
    boot, student = mean_of(y).bootstrap(rng=0), stats.ttest_1samp(y, 0).confidence_interval()
    assert np.diff(boot.conf_int(kind="percentile")) < 0.88 * np.diff(student)
    assert_allclose(boot.conf_int()[0], student, rtol=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_all_kinds_tend_to_the_asymptotic_interval(kind):
    fit = rb.mm_regression(*skewed(3000, 2))
    distance = fit.bootstrap(rng=0).conf_int(kind=kind) - fit.conf_int(covariance="sandwich")
    assert np.abs(distance.T / fit.standard_error).max() < 0.15


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_are_nested(kind):
    boot = rb.mm_regression(X, Y).bootstrap(rng=0)
    lower, upper = np.array([boot.conf_int(level, kind) for level in (0.5, 0.8, 0.9, 0.95, 0.99)]).T
    assert (np.diff(lower) < 0).all()
    assert (np.diff(upper) > 0).all()


def test_the_default_kind_leaves_fixed_alone():
    fit = rb.mm_regression(X, Y)
    for method, kind in (("frb", "calibrated"), ("warm", "calibrated"), ("fixed", "percentile")):
        boot = fit.bootstrap(99, method=method, rng=0)
        assert_array_equal(boot.conf_int(), boot.conf_int(kind=kind))


def test_a_scale_and_degrees_of_freedom_get_positive_limits():
    fit = rb.t_location(np.random.default_rng(1).standard_t(2, 15), df=None)
    for source in (fit, fit.bootstrap(999, rng=0), fit.bootstrap(199, method="warm", rng=0)):
        assert (source.conf_int(0.999)[1:] > 0).all()
    assert_array_equal(fit.p_values(-1)[1:], 0)


def test_bca_counts_ties_as_half():
    y = np.repeat([0.0, 1.0], [14, 6])
    exact = stats.binom(20, 0.3)
    bias, acceleration = stats.norm.ppf(exact.cdf(6) - exact.pmf(6) / 2), stats.skew(y) / 6 / 20**0.5
    z = bias + stats.norm.ppf([0.05, 0.95])
    expected = exact.ppf(stats.norm.cdf(bias + z / (1 - acceleration * z))) / 20
    for shift in (0, -0.3, 1e6):
        assert_allclose(mean_of(y + shift).bootstrap(rng=0).conf_int(0.9, "bca")[0] - shift, expected, atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_constant_replicates_give_a_point(kind):
    boot = mean_of(Y).bootstrap(99, rng=0).transform(lambda p: 2.5)
    assert_array_equal(boot.conf_int(kind=kind), [[2.5, 2.5]])


def test_tied_replicates_give_no_false_certainty():
    # Only the resamples that hold all three rows have a scale.
    fit = rb.m_location([1, 2, 3.5])
    assert_allclose(fit.bootstrap(99, method="full", rng=0).conf_int(), fit.conf_int())


@pytest.mark.parametrize("kind", KINDS)
def test_few_replicates(kind):
    fit = rb.mm_regression(X, Y)
    assert np.isnan(fit.bootstrap(1, rng=0).conf_int(kind=kind)).all()
    for n_resamples in (2, 5, 20):
        lower, upper = fit.bootstrap(n_resamples, rng=0).conf_int(kind=kind).T
        assert (lower < upper).all()


def test_a_million_rows_are_streamed():
    y = np.random.default_rng(0).exponential(size=1_000_000)
    fit = mean_of(y)
    tracemalloc.start()
    boot = fit.bootstrap(160, rng=0)
    limits, peak = boot.conf_int(0.8, "bca"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * len(y)
    assert_allclose(limits[0], stats.norm.interval(0.8, y.mean(), stats.sem(y)), atol=stats.sem(y) / 2)
    assert boot._rules.plain_moments.acceleration[0] == pytest.approx(stats.skew(y) / 6 / 1000)


@pytest.mark.parametrize("kind", KINDS)
def test_a_p_value_is_below_the_level_just_when_the_interval_excludes_the_null(kind):
    boot = rb.bootstrap([rb.mm_regression(X, Y), rb.t_location(Y)], 1999, rng=0)
    for level in (0.9, 0.95, 0.99):
        for limit, outward in zip(boot.conf_int(level, kind).T, (-1e-6, 1e-6), strict=True):
            assert (boot.p_values(limit + outward, kind) < 1 - level).all()
            assert (boot.p_values(limit - outward, kind) > 1 - level).all()
    for limit in boot.conf_int(0.6, kind).T:
        assert_allclose(boot.p_values(limit, kind), 0.4, atol=0.01 if kind == "adjusted" else 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_p_value_is_no_smaller_than_the_replicates_can_show(kind):
    assert_allclose(rb.mm_regression(X, Y).bootstrap(199, rng=0).p_values(100, kind), 1 / 200)


@pytest.mark.parametrize("covariance", ["adjusted", "sandwich"])
def test_a_fits_p_values_go_with_its_intervals(covariance):
    for fit in (rb.mm_regression(X, Y), rb.t_location(Y, df=None)):
        for limit in fit.conf_int(0.9, covariance=covariance).T:
            assert_allclose(fit.p_values(limit, covariance=covariance), 0.1)


def test_bad_options():
    fit = rb.mm_regression(X, Y)
    for source in (fit, fit.bootstrap(9, rng=0)):
        for level in (0, 1, 95, np.nan):
            with pytest.raises(ValueError, match="level must be above 0 and below 1"):
                source.conf_int(level)
        for null in ([0, 1], np.nan):
            with pytest.raises(ValueError, match="null must be a number, or one for each of the 3"):
                source.p_values(null)
    with pytest.raises(ValueError, match="kind must be one of 'calibrated', 'adjusted', 'percentile'"):
        fit.bootstrap(9, rng=0).conf_int(kind="student")
    with pytest.raises(ValueError, match="covariance must be one of 'calibrated', 'adjusted', 'sandwich'"):
        fit.covariance("HC3")
