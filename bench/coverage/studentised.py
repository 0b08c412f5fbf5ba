"""A studentised FRB interval for an MM slope. robustboot does not offer one, and this shows why."""

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats, Regression

N_RESAMPLES = 399


def _frb(problem: Regression, fit: rb.RegressionFit, counts: Floats) -> tuple[Floats, Floats]:
    """The replicates of the coefficients and the scale. The library does not hand out its resamples' counts."""
    design, s_fit = problem.design, rb.s_regression(problem.X, problem.y)
    u, v = fit.residuals / fit.scale, s_fit.residuals / fit.scale
    slopes, weighted = fit.loss.psi_prime(u), counts * fit.weights
    steps = np.linalg.solve(_grams(design, weighted), ((weighted * fit.residuals) @ design)[..., None])[..., 0]
    scale_steps = fit.scale * (counts - 1) @ s_fit.loss.rho(v) / (s_fit.loss.psi(v) @ v)
    scores = steps @ _grams(design, fit.weights) - np.outer(scale_steps, (slopes * u) @ design)
    # The scale moves on the log scale, so that it stays positive.
    return fit.params + scores @ np.linalg.inv(_grams(design, slopes)), fit.scale * np.exp(scale_steps / fit.scale)


def _grams(design: Floats, weights: Floats) -> Floats:
    n, p = design.shape
    products = (design[:, :, None] * design[:, None, :]).reshape(n, p * p)
    return (weights @ products).reshape(*weights.shape[:-1], p, p)


def _slope_errors(
    problem: Regression, loss: rb.WeightFunction, counts: Floats, params: Floats, scales: Floats
) -> Floats:
    """The sandwich error of the first slope, for each resample at its own replicate."""
    design = problem.design
    u = (problem.y - params @ design.T) / scales[:, None]
    curvatures = _grams(design, counts * loss.psi_prime(u))
    # A resample can keep too few rows for a solve; the ridge makes its error huge instead.
    identity = np.eye(design.shape[1])
    rows = np.linalg.solve(curvatures + 1e-12 * identity, identity[None, :, 1:2])[..., 0]
    return np.asarray(scales * np.sqrt(np.sum(counts * (loss.psi(u) * (rows @ design.T)) ** 2, axis=1)))


def studentised_interval(problem: Regression, rng: Generator) -> Floats:
    fit, n = rb.mm_regression(problem.X, problem.y), len(problem.y)
    draws = rng.integers(n, size=(N_RESAMPLES, n)) + n * np.arange(N_RESAMPLES)[:, None]
    counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float64)
    counts = counts[np.count_nonzero(counts * fit.weights, axis=1) >= len(fit.params)]
    params, scales = _frb(problem, fit, counts)
    error = _slope_errors(problem, fit.loss, np.ones((1, n)), fit.params[None], np.array([fit.scale]))
    with np.errstate(divide="ignore", invalid="ignore"):
        pivots = (params[:, 1] - fit.params[1]) / _slope_errors(problem, fit.loss, counts, params, scales)
        return np.asarray(fit.params[1] - error * np.nanquantile(pivots, [0.975, 0.025], method="weibull"))
