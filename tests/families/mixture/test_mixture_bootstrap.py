"""Replicates, against an EM step written out here; their validity, their labels and their intervals."""

import numpy as np
import pytest
from mixture_data import COVARIANCES, FAMILIES, fit_family, log_terms, resample_counts, two_groups
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from support import METHODS

import robustboot as rb


def em_step(fit, x, params, counts):
    """On the user's own parameters, for fixed df."""
    proportions, means, covariances, df = fit._fitted.unpack(params)
    shares = counts * special.softmax(log_terms(x, proportions, means, covariances, df), axis=0)
    centred = x - means[:, None]
    distances = np.einsum("jia,jab,jib->ji", centred, np.linalg.inv(covariances), centred)
    weights = shares * (1 + 2 / df[:, None]) / (1 + distances / df[:, None])
    sizes, means = shares.sum(axis=1), weights @ x / weights.sum(axis=1)[:, None]
    sums = np.einsum("ji,jia,jib->jab", weights, x - means[:, None], x - means[:, None])
    own, lower = sums / sizes[:, None, None], ([0, 1, 1], [0, 0, 1])
    scatter = {
        "FULL": own[:, *lower],
        "TIED": sums.sum(axis=0)[lower] / sizes.sum(),
        "DIAG": own.diagonal(0, 1, 2),
        "SPHERICAL": own.trace(0, 1, 2) / 2,
    }[fit._fitted.spec.covariance.name]
    return np.concatenate([sizes / sizes.sum(), means.ravel(), scatter.ravel()])


def slopes(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.transpose([function(point + move) - function(point - move) for move in moves]) / (2 * step)


@pytest.mark.parametrize("family", ["normal", "t"])
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_jacobian_and_one_step_replicates(covariance, family):
    x, ones = two_groups(3.5), np.ones(100)
    fit = fit_family(rb, family, x, 2, covariance=covariance)
    assert_allclose(em_step(fit, x, fit.params, ones), fit.params, atol=1e-9)
    jacobian = slopes(lambda params: em_step(fit, x, params, ones), fit.params)
    assert fit.missing_information == pytest.approx(np.linalg.eigvals(jacobian).real.max(), abs=1e-6)

    fixed = fit.bootstrap(3, method="fixed", rng=0)
    assert_allclose(fixed.replicates, [em_step(fit, x, fit.params, c) for c in resample_counts(fixed)], atol=1e-9)

    correction = np.linalg.inv(np.eye(len(jacobian)) - jacobian)
    influence = correction @ slopes(lambda counts: em_step(fit, x, fit.params, counts), ones)
    assert_allclose(fit.covariance("sandwich"), influence @ influence.T, atol=1e-7)

    # With huge counts a resample moves little, so the coordinates of the correction do not matter.
    boot = fit_family(rb, family, x, 2, covariance=covariance, freq_weights=ones * 1e6).bootstrap(
        3, method="frb", rng=0
    )
    expected = (resample_counts(boot) / 1e6 - 1) @ influence.T
    assert_allclose(boot.replicates - boot.estimate, expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_correction_with_free_df_matches_refits_to_first_order(covariance):
    fit = rb.t_mixture(two_groups(6, df=2), 2, df=None, covariance=covariance, freq_weights=np.full(100, 10**6))
    corrected, warm = (fit.bootstrap(5, method=method, rng=0).replicates for method in ("frb", "warm"))
    assert np.abs((corrected - warm) / fit.standard_error).max() < 0.01


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_corrected_replicates_are_valid_mixtures(covariance, family):
    fit = fit_family(rb, family, two_groups(2.5, df=8), 2, covariance=covariance)
    boot = fit.bootstrap(500, method="frb", rng=0)
    proportions, _, covariances, df = fit._fitted.unpack(boot.replicates[boot.status == 0])
    assert len(proportions) > 300
    assert_allclose(proportions.sum(axis=1), 1)
    assert (proportions >= 0).all()
    assert (df > 0).all()
    assert (np.linalg.eigvalsh(covariances) > 0).all()


def shared_means(kind):
    z = np.random.default_rng(0).normal(size=(2, 200, 2))
    return {
        "first coordinate": np.vstack([z[0], z[1] + [0, 7]]),
        "nested": np.vstack([z[0], 6 * z[1]]),
        "crossed": np.vstack([z[0] @ [[1, 1], [0, 0.2]], z[1] @ [[1, -1], [0, 0.2]]]),
    }[kind]


@pytest.mark.parametrize("method", ["warm", "full"])
@pytest.mark.parametrize("kind", ["first coordinate", "nested", "crossed"])
def test_labels_stay_aligned(kind, method):
    fit = rb.normal_mixture(shared_means(kind), 2)
    boot = fit.bootstrap(60, method=method, rng=0)
    assert boot.n_failed == 0
    assert np.abs((boot.replicates - fit.params) / fit.standard_error).max() < 5


@pytest.mark.parametrize("method", METHODS)
def test_collapse_in_a_resample_is_counted(api, method):
    n = 100 if api is rb else 2 if method == "full" else 40
    boot = api.normal_mixture(rb.datasets.galaxies().X, 3, n_starts=4).bootstrap(n, method=method, rng=0)
    failed = boot.status == rb.Status.COLLAPSED
    if method != "full":  # a new search may find another mixture
        drawn = resample_counts(boot) > 0
        assert_array_equal(failed, (drawn[:, :7].sum(axis=1) < 2) | (drawn[:, -3:].sum(axis=1) < 2))
        assert failed.any()
    assert np.isnan(boot.replicates[failed]).all()
    assert (boot.replicates[~failed, -3:] > 1e-6).all()
    assert np.isfinite(boot.conf_int()).all()


def test_intervals_cover_a_small_component():
    """Its variance is the hardest parameter: the plain sandwich covers it about 88% of the time."""
    rng, truth, hits = np.random.default_rng(0), np.array([0.1, 0.9, 0, 4, 1, 1]), []
    for _ in range(800):
        fit = rb.normal_mixture(rng.normal(size=300) + 4 * (rng.random(300) > 0.1), 2, n_starts=2)
        lower, upper = fit.conf_int(covariance="adjusted").T
        hits.append((lower < truth) & (truth < upper))
    assert_allclose(np.mean(hits, axis=0), 0.945, atol=0.035)
