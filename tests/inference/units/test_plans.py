"""Each resampling scheme draws the counts that it should, and gives the errors that theory does."""

import numpy as np
import pytest
import statsmodels.api as sm
from linear_models import counts_of, skewed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import contaminated

import robustboot as rb

N = 60
ROW = np.arange(N)
X, Y = skewed(N, 2)
SCHEMES = {
    "rows": ({}, {}),
    "clusters": ({}, {"clusters": ROW % 20}),
    "strata": ({}, {"strata": ROW % 7}),
    "clusters in strata": ({}, {"clusters": ROW % 20, "strata": ROW % 4}),
    "large and small strata": ({}, {"strata": (ROW // 3).clip(12)}),
    "blocks": ({}, {"block_length": 7}),
    "bayesian": ({}, {"bayesian": True}),
    "bayesian clusters": ({}, {"clusters": ROW % 20, "bayesian": True}),
    "counts": ({"freq_weights": ROW % 3}, {}),
    "counts in strata": ({"freq_weights": ROW % 3}, {"strata": ROW % 6}),
    "counts in clusters": ({"freq_weights": ROW % 3}, {"clusters": ROW % 20}),
    "counts in blocks": ({"freq_weights": ROW % 3}, {"block_length": 7}),
    "huge counts": ({"freq_weights": 10**9 * (ROW % 3)}, {}),
    "huge counts, bayesian": ({"freq_weights": 10**9 * (ROW % 3)}, {"bayesian": True, "strata": ROW % 2}),
}


def mean_of(y, **options):
    return rb.m_location(y, loss="squared", **options)


def draws(n_resamples=4000, n=N, **scheme):
    return counts_of(mean_of(np.sin(np.arange(n))).bootstrap(n_resamples, rng=0, **scheme))


@pytest.mark.parametrize("name", SCHEMES)
def test_a_resample_depends_on_the_seed_and_its_number_alone(name):
    options, scheme = SCHEMES[name]
    fit = mean_of(Y, **options)
    boot = fit.bootstrap(70, rng=5, **scheme)
    counts = counts_of(boot)
    assert_array_equal(boot._plan.draw(33, 41), counts[33:41])
    assert_array_equal(fit.bootstrap(9, rng=5, **scheme).replicates, boot.replicates[:9])
    assert not np.isin(fit.bootstrap(70, rng=6, **scheme).replicates, boot.replicates).any()
    other = rb.reference.m_location(-Y, loss="squared", **options).bootstrap(3, method="warm", rng=5, **scheme)
    assert_allclose(-other.replicates, boot.replicates[:3], rtol=1e-10)
    assert_allclose(boot.replicates[:, 0], counts @ Y / counts.sum(axis=1), rtol=1e-12)


@pytest.mark.parametrize("name", SCHEMES)
def test_counts_average_those_of_the_data_and_influence_values_predict_the_spread(name):
    options, scheme = SCHEMES[name]
    boot = mean_of(Y, **options).bootstrap(3000, rng=0, **scheme)
    counts = counts_of(boot)
    assert (np.abs(counts.mean(axis=0) - options.get("freq_weights", 1)) <= 4 * counts.std(axis=0) / 3000**0.5).all()
    # The influence values also restore the degrees of freedom that the strata's means cost.
    assert 0.96 < boot._rules.plain_moments.error[0] / boot.standard_error[0] < 1.17


@pytest.mark.parametrize("n", [2, 7, 64, 1001])
def test_rows_are_drawn_uniformly_and_independently(n):
    counts = draws(2000, n)
    assert (counts.sum(axis=1) == n).all()
    assert 0.001 < stats.chisquare(counts.sum(axis=0)).pvalue < 0.999
    most = min(n, 4)
    observed = np.bincount(counts.ravel().clip(0, most).astype(int)) / counts.size
    expected = [*stats.binom.pmf(range(most), n, 1 / n), stats.binom.sf(most - 1, n, 1 / n)]
    assert_allclose(observed, expected, atol=2.5 / counts.size**0.5)
    assert np.abs(np.cov(counts.T) - (np.eye(n) - 1 / n)).max() < 0.17
    assert abs(np.mean((counts[1:] - 1) * (counts[:-1] - 1))) < 4 / counts.size**0.5


def test_the_whole_distribution_of_a_small_resample_is_multinomial():
    outcomes, observed = np.unique(draws(20_000, 4), axis=0, return_counts=True)
    assert stats.chisquare(observed, 20_000 * stats.multinomial.pmf(outcomes, 4, [0.25] * 4)).pvalue > 0.001


def test_clusters_are_drawn_whole():
    labels = np.random.default_rng(0).permutation(np.repeat(list("abcde"), [1, 4, 10, 15, 30]))
    counts = draws(clusters=labels)
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    assert_array_equal(counts, counts[:, first][:, codes])
    assert (counts[:, first].sum(axis=1) == 5).all()
    assert_array_equal(np.unique(counts), 1.25 * np.arange(5))


def test_cluster_errors_are_those_of_statsmodels():
    rng, cluster = np.random.default_rng(0), np.arange(1000) % 200
    x, y = rng.normal(size=(2, 200))[:, cluster] + rng.normal(size=(2, 1000)) / 2
    expected = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": cluster}).bse
    boot = rb.m_regression(x, y, loss="squared").bootstrap(rng=0, clusters=cluster)
    assert_allclose(boot.standard_error, expected, rtol=0.03)
    assert_allclose(boot._rules.plain_moments.error, expected, rtol=1e-3)


@pytest.mark.parametrize("bayesian", [False, True])
def test_strata_keep_their_sizes(bayesian):
    strata = np.random.default_rng(0).permutation(np.repeat([5, -1, 2], [2, 18, 40]))
    members = strata[:, None] == np.unique(strata)
    assert_allclose(draws(50, strata=strata, bayesian=bayesian) @ members, np.tile([18, 40, 2], (50, 1)))


def test_differences_between_strata_add_nothing_to_an_interval():
    near, far = (mean_of(Y + gap * (ROW % 2 - 0.5)).bootstrap(rng=0, strata=ROW % 2) for gap in (0, 1000))
    assert_allclose(far.conf_int(), near.conf_int(), rtol=1e-9)


def test_blocks_are_runs_that_wrap_around():
    counts = draws(20_000, block_length=5)
    assert (counts.sum(axis=1) == N).all()
    covariances = [np.mean((counts - 1) * (np.roll(counts, lag, axis=1) - 1)) for lag in range(8)]
    assert_allclose(covariances, (1 - np.arange(8) / 5).clip(0) - 5 / N, atol=0.01)
    assert (draws(50, block_length=7).sum(axis=1) == N).all()


def test_block_errors_are_newey_and_wests():
    y = np.convolve(np.random.default_rng(0).normal(size=2000), 0.6 ** np.arange(20), "same")
    expected = sm.OLS(y, np.ones(2000)).fit(cov_type="HAC", cov_kwds={"maxlags": 19}).bse
    assert_allclose(mean_of(y).bootstrap(4000, rng=0, block_length=20).standard_error, expected, rtol=0.04)


def test_bayesian_weights_are_dirichlet():
    weights = draws(bayesian=True) / N
    assert weights.min() > 0
    assert stats.kstest(weights[:, 0], stats.beta(1, N - 1).cdf).pvalue > 0.001
    assert stats.kstest(weights[:, -20:].sum(axis=1), stats.beta(20, N - 20).cdf).pvalue > 0.001


def test_kept_only_resamples_the_rows_with_weight():
    fit = rb.mm_regression(*contaminated(N, 3, share=0.2))
    counts = counts_of(fit.bootstrap(100, rng=0, kept_only=True))
    assert_array_equal(counts.any(axis=0), ROW >= 12)
    assert (counts.sum(axis=1) == 48).all()


@pytest.mark.parametrize("method", ["frb", "warm"])
@pytest.mark.parametrize("copies", [100, 10**12])
def test_huge_frequency_weights_need_no_copies(method, copies):
    fit = rb.mm_regression(X, Y, freq_weights=np.full(N, copies))
    assert_allclose(fit.bootstrap(500, method=method, rng=0).standard_error, fit.standard_error, rtol=0.1)


def test_labels_stay_with_their_rows_when_some_are_dropped():
    gaps, labels = np.where(ROW % 9 == 0, np.nan, Y), {"clusters": ROW // 3, "strata": ROW // 30}
    kept = {name: values[ROW % 9 > 0] for name, values in labels.items()}
    expected = mean_of(Y[ROW % 9 > 0]).bootstrap(20, rng=0, **kept).replicates
    for given in (labels, kept):
        assert_array_equal(mean_of(gaps, missing="drop").bootstrap(20, rng=0, **given).replicates, expected)


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        ({"clusters": ROW[1:]}, "one label for each of the 60 rows"),
        ({"clusters": np.zeros(N)}, "only one cluster"),
        ({"strata": ROW}, "each stratum has only one row"),
        ({"strata": np.where(ROW == 3, np.nan, 1)}, "strata is missing in row 3"),
        ({"clusters": ROW // 2, "strata": ROW % 2}, "cluster 0 lies in more than one stratum"),
        ({"block_length": 0}, "block_length must be at least 1"),
        ({"block_length": "automatic"}, 'a whole number or "auto"'),
        ({"block_length": "auto", "strata": ROW % 2}, "cannot be combined"),
        ({"block_length": 31}, "at least two blocks"),
        ({"block_length": 5, "bayesian": True}, "cannot be combined"),
    ],
)
def test_bad_schemes(scheme, message):
    with pytest.raises(ValueError, match=message):
        mean_of(Y).bootstrap(9, **scheme)
