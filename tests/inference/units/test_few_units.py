"""Small strata, and few or uneven clusters, give errors of the full size."""

import numpy as np
import pytest
from linear_models import counts_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robustboot as rb

SIZES = np.array([2, 2, 2, 3, 3, 5, 8, 35])
STRATA = np.repeat(np.arange(len(SIZES)), SIZES)
Y = np.random.default_rng(0).normal(size=60) * 10 / SIZES[STRATA] + 5 * STRATA
UNEVEN = np.repeat(np.arange(10), [60, 25, 12, 8, 5, 3, 3, 2, 1, 1])


def mean_of(y, **options):
    return rb.m_location(y, loss="squared", **options)


def stratified_error(y, strata):
    """The textbook's, of a mean."""
    return np.sqrt(sum(np.sum(strata == h) * y[strata == h].var(ddof=1) for h in np.unique(strata))) / len(y)


@pytest.mark.parametrize("bayesian", [False, True])
@pytest.mark.parametrize("method", ["frb", "fixed", "warm", "full"])
def test_uneven_strata_give_the_unbiased_error(method, bayesian):
    boot = mean_of(Y).bootstrap(3000, method=method, rng=0, strata=STRATA, bayesian=bayesian)
    expected = stratified_error(Y, STRATA)
    assert_allclose(boot.standard_error, expected, rtol=0.04)
    assert_allclose(boot.transform(np.log).standard_error, expected / Y.mean(), rtol=0.04)
    assert_allclose(boot._rules.plain_moments.error, expected)


@pytest.mark.parametrize("bayesian", [False, True])
@pytest.mark.parametrize(("n_clusters", "n_strata"), [(3, 1), (4, 2), (6, 2), (10, 1), (10, 5)])
def test_replicates_of_few_clusters_have_the_unbiased_spread(n_clusters, n_strata, bayesian):
    cluster = np.arange(60) % n_clusters
    boot = mean_of(Y).bootstrap(rng=0, clusters=cluster, strata=cluster % n_strata, bayesian=bayesian)
    means = np.bincount(cluster, Y) / np.bincount(cluster)
    assert_allclose(boot.replicates.std(), stratified_error(means, np.arange(n_clusters) % n_strata), rtol=0.03)
    assert (counts_of(boot).min() > 0) == bayesian


@pytest.mark.parametrize("bayesian", [False, True])
def test_frequency_weights_in_small_strata_are_repeated_rows(bayesian):
    copies, options = np.arange(60) % 3, {"rng": 0, "bayesian": bayesian}
    weighted = mean_of(Y, freq_weights=copies).bootstrap(50, strata=STRATA, **options)
    repeated = mean_of(Y.repeat(copies)).bootstrap(50, strata=STRATA.repeat(copies), **options)
    assert_allclose(weighted.replicates, repeated.replicates)
    assert_allclose(weighted.conf_int(), repeated.conf_int())


def test_a_small_stratum_beside_huge_frequency_weights():
    boot = mean_of(Y, freq_weights=np.where(STRATA, 10**9, 1)).bootstrap(20, rng=0, strata=STRATA)
    assert_array_equal(np.sort(counts_of(boot)[:, :2]), np.tile([0, 2], (20, 1)))


def test_a_large_stratum_keeps_the_plain_draw():
    counts = counts_of(mean_of(Y).bootstrap(50, rng=0, strata=STRATA))[:, -35:]
    assert_array_equal(counts, counts.round())


def test_sums_of_scaled_counts_do_not_depend_on_their_order():
    counts = counts_of(mean_of(Y).bootstrap(50, rng=0, clusters=np.arange(60) % 14))
    assert_array_equal(counts.cumsum(axis=1)[:, -1], counts[:, ::-1].cumsum(axis=1)[:, -1])


def test_a_stratum_of_one_row_adds_its_distance_from_the_fit():
    y = np.append(Y[-35:], 100)
    boot = mean_of(y).bootstrap(rng=0, strata=np.arange(36) == 35)
    expected = np.sqrt(35 * y[:35].var(ddof=1) + (100 - y.mean()) ** 2) / 36
    assert_allclose([boot.standard_error, boot._rules.plain_moments.error], expected, rtol=0.03)


@pytest.mark.parametrize("n_clusters", [2, 3])
def test_very_few_clusters_get_about_the_t_interval_of_their_means(n_clusters):
    cluster = np.arange(60) * n_clusters // 60
    means = np.bincount(cluster, Y) / np.bincount(cluster)
    width = np.diff(mean_of(Y).bootstrap(rng=0, clusters=cluster).conf_int()[0])
    assert_allclose(width, np.diff(stats.ttest_1samp(means, 0).confidence_interval()), rtol=0.01)


def test_the_error_of_uneven_clusters_lies_between_cr2_and_cr3():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 10))[:, UNEVEN] + rng.normal(size=(2, 120)) / 2
    design = np.column_stack([np.ones(120), x])
    solver = np.linalg.pinv(design)
    residuals = y - design @ solver @ y

    def error(power):
        total = 0
        for own in np.arange(10)[:, None] == UNEVEN:
            values, axes = np.linalg.eigh(np.eye(own.sum()) - design[own] @ solver[:, own])
            total += (solver[:, own] @ (axes * values**-power) @ axes.T @ residuals[own]) ** 2
        return np.sqrt(total)

    boot = rb.m_regression(x, y, loss="squared").bootstrap(rng=0, clusters=UNEVEN, bayesian=True)
    assert boot.replicates[:, 1].std() < error(0.5)[1]
    assert (error(0.5) < boot.standard_error).all()
    assert (boot.standard_error < error(1)).all()
    assert_allclose(np.diff(boot.conf_int(kind="normal"))[:, 0], 2 * stats.norm.ppf(0.975) * boot.standard_error)
    assert_allclose(boot.transform(lambda p: 3 * p[1]).standard_error, 3 * boot.standard_error[1])
    assert_allclose(boot.predict([0.0])[0, 1:], boot.conf_int(kind="adjusted")[0])


@pytest.mark.full_chains
@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression])
def test_ten_uneven_clusters_are_covered(estimator):
    def covers(rng):
        x, y = rng.normal(size=(2, 10))[:, UNEVEN] + rng.normal(size=(2, 120)) / 2
        fit = estimator(np.column_stack([x, UNEVEN % 3 == 0]), y, n_candidates=30)
        return fit.bootstrap(99, rng=rng, clusters=UNEVEN).conf_int().prod(axis=1) < 0

    assert np.mean([covers(np.random.default_rng(seed)) for seed in range(300)], axis=0).min() >= 0.92
