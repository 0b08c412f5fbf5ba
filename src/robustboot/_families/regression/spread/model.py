"""The log spread, fitted to residuals.

Outliers must not pass for noise. So a row counts only while it lies within a few of its own spreads, and a pattern is
not followed beyond the rows that count.
"""

import math
from typing import NamedTuple

import numpy as np

from robustboot._types import Flags, Floats

from .equation import bounded_squares, log_variance, solve_equation, whitener
from .residuals import Residuals

LOG_CUT = math.log(4)  # a row counts within this many spreads
MAX_LOG_RATIO = math.log(1e6)  # of any row's spread to the typical one
MAX_PASSES = 20


class LogSpread(NamedTuple):
    """A linear function of some of the terms."""

    chosen: list[int]
    limits: Floats  # of those terms: the lower, and the upper
    centres: Floats
    transform: Floats  # to an orthonormal basis, the constant first
    coefficients: Floats  # of that basis
    typical: float  # the mean, in the rows that count
    variance: float  # of the log spread that one row gives
    counted: Flags

    def basis(self, values: Floats) -> Floats:
        """`values` has all the terms."""
        own = values[:, self.chosen].clip(*self.limits) - self.centres
        return np.asarray(self.transform[0] + own @ self.transform[1:])

    def at(self, values: Floats) -> Floats:
        return (self.basis(values) @ self.coefficients).clip(self.typical - MAX_LOG_RATIO, self.typical + MAX_LOG_RATIO)

    @property
    def slopes(self) -> Floats:
        """Of the chosen terms."""
        return np.asarray(self.transform[1:] @ self.coefficients)


def _counted(residuals: Residuals, log_spreads: Floats) -> Flags:
    within = residuals.log_sizes < LOG_CUT + np.maximum(log_spreads, residuals.log_level_scales)
    return np.asarray(within & (residuals.weights > 0))


def fit_counted(
    residuals: Residuals, values: Floats, chosen: list[int], extrapolate: bool, counted: Flags, start: Floats
) -> LogSpread:
    """To these rows alone, from the log spreads `start`."""
    own, weights = values[:, chosen][counted], residuals.weights[counted]
    lower, upper, total = own.min(axis=0), own.max(axis=0), weights.sum()
    centres = (weights @ own / total).clip(lower, upper)  # so that a constant column is exactly zero
    slopes = whitener(own - centres, weights)
    transform = np.zeros((len(chosen) + 1, slopes.shape[1] + 1))
    transform[0, 0], transform[1:, 1:] = total**-0.5, slopes
    basis = transform[0] + (own - centres) @ transform[1:]
    coefficients = solve_equation(basis, weights, residuals.log_sizes[counted], start[counted])
    limits = np.array([lower - np.inf, upper + np.inf] if extrapolate else [lower, upper])
    variance = log_variance(bounded_squares(residuals.log_sizes[counted] - basis @ coefficients), weights)
    return LogSpread(chosen, limits, centres, transform, coefficients, coefficients[0] / total**0.5, variance, counted)


def fit_terms(
    residuals: Residuals, values: Floats, chosen: list[int], extrapolate: bool, start: Floats | None = None
) -> LogSpread:
    """Outward from the log spreads `start`, or from equal ones, until the same rows count."""
    if start is None or not _counted(residuals, start).any():
        start = np.full(len(values), residuals.log_scale)
    log_spreads, counted = start, _counted(residuals, start)
    for _ in range(MAX_PASSES):
        model = fit_counted(residuals, values, chosen, extrapolate, counted, log_spreads)
        log_spreads = model.at(values)
        if np.array_equal(counted := _counted(residuals, log_spreads), model.counted):
            break
    return model
