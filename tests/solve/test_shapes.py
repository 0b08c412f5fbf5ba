"""Shapes on either side of the compiled engine's vector, lane and block widths, against NumPy identities.

These are the tests to run under a sanitizer: between them they reach every loop's remainder.
"""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import METHODS, contaminated

import robustboot as rb

WIDTHS = (8, 16, 32, 64, 128, 256, 520, 1040, 2048)
ROWS = [width + step for width in WIDTHS for step in (-1, 0, 1)]
SLAB_ENTRIES = 2**19
SHAPES = [
    *((n, 1 + i % min(14, n // 6)) for i, n in enumerate(ROWS)),
    *((90 + p, p) for p in range(1, 15)),
    *((8 * p + 3, p) for p in (15, 16, 17, 24, 25, 33)),
]
RESAMPLES = (1, 31, 32, 33, 63, 64, 65)
ESTIMATORS = {
    "mm": (rb.mm_regression, {}),
    "s": (rb.s_regression, {"loss": "welsch"}),
    "tau": (rb.tau_regression, {}),
    "huber": (rb.m_regression, {}),
    "cauchy": (rb.m_regression, {"loss": "cauchy", "scale": "huber"}),
    "t": (rb.t_regression, {"df": None}),
}


def drawn_counts(boot):
    return boot._plan.draw(0, boot.n_resamples).astype(float)


def least_squares(design, y, weights):
    root = np.sqrt(weights)
    return np.linalg.lstsq(design * root[:, None], y * root, rcond=None)[0]


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def tukey(u, c):
    return 1 - np.minimum((u / c) ** 2, 1)


def assert_complete_rows_close(replicates, expected, atol):
    complete = np.isfinite(replicates).all(axis=1)
    assert complete.mean() > 0.7
    assert_allclose(replicates[complete], np.array(expected)[complete], atol=atol, rtol=1e-7)


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_fit_and_fixed_replicates_are_weighted_least_squares(name, n, p):
    X, y = contaminated(n, p, seed=n + p, share=0.05)
    estimator, options = ESTIMATORS[name]
    fit, design = estimator(X, y, n_candidates=31 + n % 3, **options), with_ones(X)
    assert fit.converged
    assert_allclose(fit.residuals, y - design @ fit.params, atol=1e-10)
    assert_allclose(fit.params, least_squares(design, y, fit.weights), atol=1e-7)
    assert (fit.standard_error > 0).all()
    boot = fit.bootstrap(RESAMPLES[(n + p) % 7], method="fixed", rng=n)
    expected = [least_squares(design, y, counts * fit.weights) for counts in drawn_counts(boot)]
    assert_complete_rows_close(boot.replicates, expected, 1e-6)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_s_scale_solves_its_equation(n, p):
    fit = rb.s_regression(*contaminated(n, p, seed=n), n_candidates=33)
    chi = 1 - tukey(fit.residuals / fit.scale, fit.loss.tuning) ** 3
    assert chi.sum() == pytest.approx((n - p) / 2, rel=1e-9)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_frb_is_the_corrected_step(n, p):
    X, y = contaminated(n, p, seed=n)
    fit, s, design = rb.mm_regression(X, y, n_candidates=32), rb.s_regression(X, y, n_candidates=32), with_ones(X)
    u, v = fit.residuals / fit.scale, s.residuals / fit.scale
    inner, outer = tukey(v, s.loss.tuning), tukey(u, fit.loss.tuning)
    slope, chi_slope = outer * (5 * outer - 4), 6 * inner**2 * (1 - inner)
    A, G = (design.T * slope) @ design, (design.T * outer**2) @ design
    boot, expected = fit.bootstrap(RESAMPLES[n % 7], rng=p), []
    for counts in drawn_counts(boot):
        step = least_squares(design, fit.residuals, counts * outer**2)
        scale_step = fit.scale * (counts - 1) @ (1 - inner**3) / chi_slope.sum()
        expected.append(fit.params + np.linalg.solve(A, G @ step - design.T @ (slope * u) * scale_step))
    assert_complete_rows_close(boot.replicates, expected, 1e-6)


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("method", ["warm", "full"])
def test_refits_solve_their_resamples_equations(method, n, p):
    X, y = contaminated(n, p, seed=n, share=0)
    fit, design = rb.m_regression(X, y, loss="cauchy", scale=1.0, n_candidates=8), with_ones(X)
    boot = fit.bootstrap(33 if n * p < 200 else 3, method=method, rng=n)
    weights = drawn_counts(boot) / (1 + ((y - boot.replicates @ design.T) / fit.loss.tuning) ** 2)
    assert_allclose(boot.replicates, [least_squares(design, y, row) for row in weights], atol=1e-7)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_sandwich_with_weights_and_a_dummy(n, p):
    rng = np.random.default_rng(n)
    X = np.asfortranarray(np.column_stack([rng.normal(size=(n, p - 1)), np.arange(n) % 2]))
    y, counts, precisions = rng.normal(size=n), rng.integers(1, 4, n), rng.uniform(0.5, 2, n)
    options = {"intercept": False, "freq_weights": counts, "var_weights": precisions}
    fit = pickle.loads(pickle.dumps(rb.m_regression(X, y, loss="squared", **options)))
    bread = np.linalg.inv((X.T * (counts * precisions)) @ X)
    meat = (X.T * (counts * (precisions * fit.residuals) ** 2)) @ X
    assert_allclose(fit.covariance("sandwich"), bread @ meat @ bread, atol=1e-10)
    robust = rb.mm_regression(X, y, n_candidates=33, **options)
    assert_allclose(robust.params, least_squares(X, y, counts * precisions * robust.weights), atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("bayesian", [False, True])
def test_replicates_do_not_depend_on_how_many_follow(method, bayesian):
    fit = rb.t_regression(*contaminated(41, 3), n_candidates=8)
    longest = fit.bootstrap(max(RESAMPLES), method=method, bayesian=bayesian, rng=0).replicates
    for count in RESAMPLES[:-1]:
        assert_array_equal(fit.bootstrap(count, method=method, bayesian=bayesian, rng=0).replicates, longest[:count])


@pytest.mark.parametrize("step", [-1, 0, 1, 9])
def test_rows_around_the_slab_threshold(step):
    X, y = contaminated(SLAB_ENTRIES // 16 + step, 15)
    fit, design = rb.mm_regression(X, y, n_candidates=32, workers=2), with_ones(X)
    assert_allclose(fit.params, least_squares(design, y, fit.weights), atol=1e-8)
    boot = fit.bootstrap(2, method="fixed", rng=0)
    assert_allclose(boot.replicates[1], least_squares(design, y, drawn_counts(boot)[1] * fit.weights), atol=1e-8)
    for method in ("frb", "warm", "full"):
        assert_allclose(fit.bootstrap(2, method=method, rng=0).replicates, boot.replicates, atol=0.01)


@pytest.mark.parametrize("n", [3, 4, 5, 6, *ROWS])
def test_location_scale_is_the_median_deviation(n):
    x = np.random.default_rng(n).standard_t(3, n)
    fit = rb.m_location(x)
    assert fit.scale == pytest.approx(np.median(np.abs(x - fit.location)) / stats.norm.ppf(0.75))
    assert np.clip((x - fit.location) / fit.scale, -fit.loss.tuning, fit.loss.tuning).sum() == pytest.approx(
        0, abs=1e-7
    )


def clusters(n, d, k):
    rng = np.random.default_rng(n + d)
    return rng.normal(size=(n, d)) + 7 * (np.arange(n) % k)[:, None] / np.sqrt(d)


MIXTURE_SHAPES = [
    *((n, 1 + i % 3, 2 + i % 2 * (n > 100)) for i, n in enumerate(ROWS[9:])),
    *((n, 1, 2) for n in (31, 32, 33)),
    *((30 * d + 1, d, 2) for d in range(4, 10)),
]


@pytest.mark.parametrize(("n", "d", "k"), MIXTURE_SHAPES)
@pytest.mark.parametrize("family", ["normal", "t"])
def test_mixture_is_a_fixed_point_of_em(family, n, d, k):
    x, covariance = clusters(n, d, k), ("full", "tied", "diag", "spherical")[(n + d) % 4]
    if family == "normal":
        fit = rb.normal_mixture(x, k, covariance=covariance, n_starts=2)
        laws = [stats.multivariate_normal(*pair) for pair in zip(fit.means, fit.covariances, strict=True)]
    else:
        fit = rb.t_mixture(x, k, covariance=covariance, df=5, n_starts=2)
        laws = [stats.multivariate_t(*pair, df=5) for pair in zip(fit.means, fit.covariances, strict=True)]
    joint = fit.proportions[:, None] * np.array([law.pdf(x) for law in laws])
    shares, centred = joint / joint.sum(axis=0), x - fit.means[:, None]
    distances = np.einsum("kni,kij,knj->kn", centred, np.linalg.inv(fit.covariances), centred)
    weights = shares * ((5 + d) / (5 + distances) if family == "t" else 1)
    assert fit.log_likelihood == pytest.approx(np.log(joint.sum(axis=0)).sum())
    assert_allclose(fit.predict_proba(x), shares.T, atol=1e-9)
    assert_allclose(fit.proportions, shares.mean(axis=1), atol=1e-6)
    assert_allclose(fit.means, weights @ x / weights.sum(axis=1)[:, None], atol=1e-6)

    # The parameters start with the proportions and the means.
    fixed = fit.bootstrap(RESAMPLES[1 + n % 6], method="fixed", rng=0)
    counts = drawn_counts(fixed)
    assert_allclose(fixed.replicates[:, :k], counts @ shares.T / n, atol=1e-6)
    means = np.einsum("bn,kn,nd->bkd", counts, weights, x) / (counts @ weights.T)[:, :, None]
    assert_allclose(fixed.replicates[:, k : k + k * d], means.reshape(-1, k * d), atol=1e-6)
    for method, count in (("frb", fixed.n_resamples), ("warm", 3), ("full", 2)):
        # The components barely overlap, so every method finds nearly the same proportions.
        replicates = fit.bootstrap(count, method=method, rng=0).replicates
        assert_allclose(replicates[:, :k], fixed.replicates[:count, :k], atol=0.03)
