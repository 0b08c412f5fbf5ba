"""The share of a fit's error that comes from having fitted its spread.

The coefficients' equations are sums of x psi(u) / spread, whose derivative by a row's log spread is
-x (psi(u) + u psi'(u)) / spread. That is odd in u, so under symmetric errors its mean is zero, and to first order each
row could keep its precision. Under skewed errors it is not, so a row also has an influence through the spread.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustboot._data.scaling import triangular_factor
from robustboot._solve.protocol import Replicates
from robustboot._types import Counts, Flags, Floats

from ..spec import Identification, RegressionLinearisation
from .equation import NORMAL_MEAN, RIDGE, bounded_squares
from .estimate import Spread

STEP = 0.01  # of the log spread, for differences


class SpreadLinearisation(NamedTuple):
    linear: RegressionLinearisation  # at fixed precisions
    derivatives: Floats  # of the values, by the spread's slopes
    slope_influence: Floats  # as (slopes, rows)
    counts: Floats

    @property
    def undetermined(self) -> Flags:
        return self.linear.undetermined

    def identification(self) -> Identification:
        return self.linear.identification()

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        return self.linear.influence(start, stop, adjusted) + self.derivatives @ self.slope_influence[:, start:stop]

    def root(self, adjusted: bool) -> Floats:
        influence = self.influence(0, len(self.counts), adjusted) * np.sqrt(self.counts)
        return triangular_factor(np.nan_to_num(influence.T)).T

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        replicates = self.linear.one_step(counts, corrected)
        if corrected:
            slopes = (counts[:, : len(self.counts)] - self.counts) @ self.slope_influence.T
            replicates.values[:] += slopes @ self.derivatives.T
        return replicates


def _slope_influence(spread: Spread, coefficient_influence: Floats) -> Floats:
    """Through a row's own term in the scale equation, and through the coefficients that it moves."""
    problem, residuals, model = spread.problem, spread.residuals, spread.model
    rows, counts = model.counted, problem.data.rows.counts_or_ones()
    basis, weights, log_sizes = (
        model.basis(problem.terms.values[rows]),
        residuals.weights[rows],
        residuals.log_sizes[rows],
    )
    squares, free = bounded_squares(log_sizes - basis @ model.coefficients), weights / counts[rows]
    curved = basis.T * (weights * 2 * squares * (1 - squares))
    reciprocals = (2 * residuals.positive[rows] - 1) * np.exp(-log_sizes) * np.sqrt(problem.var_weights[rows] / free)
    gradients = -(curved * reciprocals) @ problem.design[rows] @ coefficient_influence
    gradients[:, rows] += basis.T * (free * (squares - NORMAL_MEAN))
    hessian = curved @ basis + RIDGE / weights.sum() * np.diag(np.arange(basis.shape[1]) > 0)
    return np.asarray(np.linalg.solve(hessian, gradients)[1:])


def linearise_spread(
    linear: RegressionLinearisation, spread: Spread, values_at: Callable[[Floats], Floats]
) -> SpreadLinearisation:
    """`values_at` refits at given relative spreads."""
    counts, relative = spread.problem.data.rows.counts_or_ones(), spread.relative()
    step = STEP * np.sqrt(spread.residuals.weights[spread.model.counted].sum())  # the basis is orthonormal
    changes = (step * spread.model.basis(spread.problem.terms.values)[:, 1:]).clip(-1, 1).T
    factors = np.exp(changes - (changes @ counts / counts.sum())[:, None])
    with np.errstate(invalid="ignore"):  # an infinite df
        differences = np.array([values_at(relative * own) - values_at(relative / own) for own in factors])
    derivatives = np.where(np.isfinite(differences), differences, 0).T / (2 * step)
    direct = np.nan_to_num(linear.influence(0, len(counts), False)[:-2])
    return SpreadLinearisation(linear, derivatives, _slope_influence(spread, direct), counts)
