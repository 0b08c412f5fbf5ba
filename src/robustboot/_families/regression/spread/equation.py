"""The bounded scale equation, sum w z (u^2 / (4 + u^2) - b) = 0, for u = r / spread and log spread linear in z.

It is the score of a t likelihood, with b set for normal errors. So it is the gradient of a convex function.
"""

import math

import numpy as np

from robustboot._types import Floats

NORMAL_MEAN = 1 - math.sqrt(2 * math.pi) * math.exp(2) * math.erfc(math.sqrt(2))  # b
NORMAL_VARIANCE = 0.595  # of the log spread that one normal residual gives; 0.5 by maximum likelihood
RIDGE = 0.1  # on the variance of the log spread: about half a row's information
TOLERANCE = 1e-9
MAX_STEPS = 100


def bounded_squares(log_sizes: Floats) -> Floats:
    """u^2 / (4 + u^2), from log |u|."""
    return np.asarray(0.5 + 0.5 * np.tanh(log_sizes - math.log(2)))


def whitener(columns: Floats, weights: Floats) -> Floats:
    """T, such that `columns @ T` is an orthonormal basis under these weights. Dependent columns add nothing."""
    units = np.abs(columns).max(axis=0, initial=1e-300)
    columns = columns / units
    gram = (columns.T * weights) @ columns
    lengths = np.sqrt(np.diag(gram))
    units[lengths == 0] = lengths[lengths == 0] = 1
    variances, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
    present = variances > 1e-11
    return np.asarray(axes[:, present] / np.sqrt(variances[present]) / (lengths * units)[:, None])


def solve_equation(basis: Floats, weights: Floats, log_sizes: Floats, start: Floats) -> Floats:
    """The coefficients of an orthonormal basis, the constant first, by Newton's method from the log spreads `start`."""
    weighted = basis.T * weights
    coefficients, ridge = weighted @ start, np.full(basis.shape[1], RIDGE / weights.sum())
    ridge[0] = 1e-12
    for _ in range(MAX_STEPS):
        squares = bounded_squares(log_sizes - basis @ coefficients)
        hessian = (weighted * (2 * squares * (1 - squares))) @ basis + np.diag(ridge)
        gradient = weighted @ (squares - NORMAL_MEAN)
        gradient[1:] -= ridge[1:] * coefficients[1:]
        step = np.linalg.solve(hessian, gradient)
        size = 2 * np.abs(basis @ step).max()
        if size < TOLERANCE:
            break
        # The third derivative is at most twice the second, so this much of the step always descends.
        coefficients = coefficients + step * (math.log1p(size) / size)
    return np.asarray(coefficients)


def objective(log_sizes: Floats, log_spreads: Floats, weights: Floats) -> float:
    """The convex function that the equation minimises."""
    return float(weights @ (np.logaddexp(2 * (log_sizes - log_spreads), math.log(4)) / 2 + NORMAL_MEAN * log_spreads))


def log_variance(squares: Floats, weights: Floats) -> float:
    """Of the log spread that one row gives: by the sandwich formula, but no less than under normal errors."""
    derivative = weights @ (2 * squares * (1 - squares))
    return max(NORMAL_VARIANCE, float(weights @ (squares - NORMAL_MEAN) ** 2 * weights.sum() / derivative**2))
