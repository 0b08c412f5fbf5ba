"""The one-step bootstraps of an MM fit in plain NumPy, which is much faster than any published package.

Counts come from ``bincount``, 100 resamples at a time. One matrix product with the rows' precomputed outer
products gives every sum that a resample needs, and one batched solve gives the steps.
"""

from dataclasses import dataclass

import numpy as np

from ..comparison import Run
from ..problems import Floats, Regression
from ..timing import best_time

BATCH = 100
M_TUNING = 4.685061
S_TUNING = 1.54764


@dataclass(frozen=True)
class MMFit:
    design: Floats
    coefficients: Floats
    scale: float
    residuals: Floats
    s_residuals: Floats


def least_squares(problem: Regression) -> Run:
    design = problem.design
    seconds, solution = best_time(lambda: np.linalg.lstsq(design, problem.y, rcond=None))
    return Run("numpy.linalg.lstsq", seconds, {"coefficients": solution[0]})


def percentile_interval(replicates: Floats) -> Run:
    seconds, limits = best_time(lambda: np.nanquantile(replicates, [0.025, 0.975], axis=0))
    return Run("numpy.nanquantile", seconds, {"limits": limits.T})


def bootstrap(fit: MMFit, n_resamples: int, *, corrected: bool) -> Run:
    seconds, replicates = best_time(lambda: _replicates(fit, n_resamples, corrected=corrected))
    return Run("NumPy baseline", seconds, {"standard_errors": replicates.std(axis=0, ddof=1)})


def _replicates(fit: MMFit, n_resamples: int, *, corrected: bool) -> Floats:
    X, (n, p) = fit.design, fit.design.shape
    u, v = fit.residuals / fit.scale, fit.s_residuals / fit.scale
    m_inside = np.maximum(1 - (u / M_TUNING) ** 2, 0)
    s_inside = np.maximum(1 - (v / S_TUNING) ** 2, 0)
    weighted = X * m_inside[:, None] ** 2
    chi = 1 - s_inside**3

    outer_products = (weighted[:, :, None] * X[:, None, :]).reshape(n, p * p)
    row_terms = np.column_stack([outer_products, weighted * fit.residuals[:, None], chi])

    rng = np.random.default_rng(0)
    steps, chi_sums = np.empty((n_resamples, p)), np.empty(n_resamples)
    for start in range(0, n_resamples, BATCH):
        size = min(BATCH, n_resamples - start)
        cells = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        counts = np.bincount(cells.ravel(), minlength=size * n).reshape(size, n)
        sums = counts.astype(np.float64) @ row_terms
        grams, moments = sums[:, : p * p].reshape(size, p, p), sums[:, p * p : -1, None]
        steps[start : start + size] = np.linalg.solve(grams, moments)[:, :, 0]
        chi_sums[start : start + size] = sums[:, -1]
    if not corrected:
        return fit.coefficients + steps

    psi_slope = m_inside * (5 * m_inside - 4)
    chi_slope = 6 * v / S_TUNING**2 * s_inside**2
    hessian = X.T @ (X * psi_slope[:, None])
    step_gain = np.linalg.solve(hessian, weighted.T @ X)
    scale_gain = np.linalg.solve(hessian, X.T @ (psi_slope * u))
    scale_steps = fit.scale * (chi_sums - chi.sum()) / (chi_slope @ v)
    replicates: Floats = fit.coefficients + steps @ step_gain.T - np.outer(scale_steps, scale_gain)
    return replicates
