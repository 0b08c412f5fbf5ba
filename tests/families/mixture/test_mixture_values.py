"""Estimates, against R, scikit-learn and SciPy."""

import numpy as np
import pytest
from mixture_data import COVARIANCES, FAMILIES, fit_family, log_density, log_terms, two_groups
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn import datasets
from sklearn.mixture import GaussianMixture

import robustboot as rb


@pytest.mark.parametrize(
    ("name", "covariance"), [*(("faithful", c) for c in COVARIANCES), ("galaxies", "full"), ("galaxies", "tied")]
)
def test_equals_mclust(api, r_values, name, covariance):
    expected = r_values["mclust"][name][covariance]
    x, k = getattr(rb.datasets, name)().X, len(expected["means"])
    fit = api.normal_mixture(x, k, covariance=covariance, n_starts=None if api is rb else 4)
    assert fit.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-7)
    assert fit.bic == pytest.approx(-2 * expected["log_likelihood"] + expected["n_params"] * np.log(len(x)))
    for part in ("proportions", "means", "covariances"):
        assert_allclose(getattr(fit, part), expected[part], rtol=2e-6)


@pytest.mark.parametrize("name", ["stackloss", "faithful"])
def test_multivariate_t_equals_cov_trob(api, r_values, name):
    fit, expected = api.t_location(getattr(rb.datasets, name)().X), r_values["cov_trob"][name]
    assert_allclose(fit.location, expected["location"], rtol=1e-9)
    assert_allclose(fit.scatter, expected["scatter"], rtol=1e-8)
    assert fit.weights.mean() == pytest.approx(1)


def test_error_of_old_faithfuls_proportion():
    fit = rb.normal_mixture(rb.datasets.faithful().X, 2)
    assert fit.standard_error[0] == pytest.approx(0.029, abs=0.002)
    for method in ("frb", "warm", "full"):
        assert fit.bootstrap(400, method=method, rng=0).standard_error[0] == pytest.approx(0.029, abs=0.003)


def test_galaxies_for_every_seed():
    x = rb.datasets.galaxies().X
    assert {round(rb.normal_mixture(x, 3, rng=seed).log_likelihood, 2) for seed in range(100)} == {-203.18}


def blobs(seed, k, d, n, spread):
    rng = np.random.default_rng(seed)
    sizes = n * (0.8 * rng.dirichlet(np.ones(k)) + 0.2 / k)
    shapes = 0.7 * (np.eye(d) + rng.normal(size=(k, d, d)) / np.sqrt(d))
    parts = zip(sizes.astype(int), shapes, spread * rng.normal(size=(k, d)), strict=True)
    return np.vstack([rng.normal(size=(size, d)) @ shape + centre for size, shape, centre in parts])


def in_a_row(shape, step):
    """Four groups that k-means mixes up once the columns have equal spread."""
    rows = np.random.default_rng(0).normal(size=(320, len(step))) @ shape
    return rows + np.outer(np.arange(320) // 80, step)


SPREAD = {
    "iris": lambda: (datasets.load_iris().data, 3),
    "wine": lambda: (datasets.load_wine().data, 3),
    "many": lambda: (blobs(1, 12, 2, 900, 8), 12),
    "unequal": lambda: (blobs(2, 6, 3, 600, 3), 6),
    "wide": lambda: (blobs(3, 4, 12, 600, 1), 4),
    "noise columns": lambda: (in_a_row(np.eye(5), [8, 0, 0, 0, 0]), 4),
    "parallel": lambda: (in_a_row([[7, 7], [-0.2, 0.2]], [0, 3]), 4),
}


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("name", SPREAD)
def test_likelihood_is_no_lower_than_scikit_learns(name, covariance):
    x, k = SPREAD[name]()
    peer = GaussianMixture(k, covariance_type=covariance, tol=1e-4, max_iter=500, random_state=0).fit(x)
    fit = rb.normal_mixture(x, k, covariance=covariance)
    assert fit.log_likelihood > peer.score(x) * len(x) - 1e-6


@pytest.mark.parametrize(("name", "covariance"), [("noise columns", "full"), ("parallel", "tied")])
def test_later_starts_find_groups_that_k_means_cannot(name, covariance):
    x, k = SPREAD[name]()
    for seed in range(5):
        labels = rb.normal_mixture(x, k, covariance=covariance, rng=seed).predict().reshape(4, 80)
        assert len(set(labels[:, 0])) == 4
        assert (labels == labels[:, :1]).mean() > 0.99


@pytest.mark.parametrize("family", FAMILIES)
def test_densities_and_probabilities_equal_scipys(api, family):
    x = two_groups(df=3, gap=8)
    fit, new = fit_family(api, family, x, 2, n_starts=1), x[:9] + 4
    components = fit.proportions, fit.means, fit.covariances, fit.df
    assert fit.log_likelihood == pytest.approx(log_density(x, *components).sum(), abs=1e-7)
    assert_allclose(fit.log_density(new), log_density(new, *components), rtol=1e-10)
    assert_allclose(fit.predict_proba(new), special.softmax(log_terms(new, *components), axis=0).T, atol=1e-10)


def test_free_df_maximises_the_likelihood():
    x = two_groups(df=3, gap=8)
    fit = rb.t_mixture(x, 2, df=None)

    def loss(log_df):
        return -log_density(x, fit.proportions, fit.means, fit.covariances, np.exp(log_df)).sum()

    assert_allclose(np.exp(optimize.minimize(loss, [1, 1]).x), fit.df, rtol=1e-4)
