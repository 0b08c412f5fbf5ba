"""The directions and steps of a user's model's numerical derivatives, and a check that they can be trusted."""

from typing import NamedTuple, Protocol

import numpy as np

from robustboot._solve.protocol import Linearisation, Solution
from robustboot._types import Flags, Floats

from .flat import MIN_ROUNDING, FlatEquations

SPARE_RESPONSES = 8  # beyond one for each parameter, so that no direction is missed by chance
RESPONSE_STEP = 1e-3  # in standard deviations over resamples
NO_RESPONSE = 3e-8  # in a parameter's units
MIN_LENGTH = 1e7  # of an axis, in roundings: a difference along it then keeps two or three digits at worst
MAX_STRETCH = 30
SHORTER_STEP = 0.4
MAX_DISAGREEMENT = 0.01  # between two steps, as a share of the standard error


class CustomSolution(Solution, Protocol):
    @property
    def theta(self) -> Floats: ...

    def linearise_with_steps(self, stretch: float) -> Linearisation:
        """With every step of the differences multiplied by `stretch`."""


class Axes(NamedTuple):
    directions: Floats  # in columns, in the parameters' units; lower triangular
    stretch: float  # the factor on the usual steps that the model's rounding calls for


def _responses(flat: FlatEquations, theta: Floats) -> Floats:
    """Of g to random changes of the counts, in columns. Their outer products add up to about one row's covariance."""
    n_responses, rng = flat.n_params + SPARE_RESPONSES, np.random.default_rng(0)
    sums, changes = np.zeros(flat.n_sums), np.zeros((n_responses, flat.n_sums))
    for rows in flat.chunks():
        table, counts = flat.statistics(theta, rows), flat.counts[rows]
        sums += table @ counts
        changes += RESPONSE_STEP * (rng.standard_normal((n_responses, len(counts))) * np.sqrt(counts)) @ table.T
    moved = np.transpose([flat.update(theta, sums + change) - flat.update(theta, sums - change) for change in changes])
    size = np.sqrt(flat.counts.sum() / n_responses) / (2 * RESPONSE_STEP)
    return np.asarray(np.where(np.isfinite(moved), moved * size, 0))


def _triangular_root(responses: Floats) -> Floats:
    """By Gram-Schmidt, since their covariance would lose half the digits.

    A parameter with no response of its own, such as the last of some proportions, gets its own plain axis.
    """
    left, root = responses.copy(), np.eye(len(responses))
    for j in range(len(left)):
        if (length := np.linalg.norm(left[j])) > NO_RESPONSE:
            direction = left[j] / length
            root[j:, j] = left[j:] @ direction
            left[j:] -= np.outer(root[j:, j], direction)
    return root


def find_axes(flat: FlatEquations, theta: Floats) -> Axes:
    """Directions in which the rows move g independently, each as long as one row's worth of noise.

    If two parameters are nearly collinear, a step in one alone is far outside the range where g is linear.
    """
    units = flat.units(theta)
    with np.errstate(all="ignore"):
        directions = _triangular_root(_responses(flat, theta) / units[:, None])
    directions /= np.maximum(np.abs(directions).max(axis=0), 1)
    rounding = flat.rounding(theta, units, directions.sum(axis=1))
    # A central difference is most accurate at a step that grows as the cube root of the rounding.
    stretch = min((rounding / MIN_ROUNDING) ** (1 / 3), MAX_STRETCH)
    np.fill_diagonal(directions, np.maximum(directions.diagonal(), min(MIN_LENGTH * rounding / stretch, 1)))
    return Axes(directions, stretch)


def unreliable(flat: FlatEquations, solution: CustomSolution, linear: Linearisation) -> Flags:
    """The values whose influence changes with the step of the differences, or does not add up to their error.

    No influence at all counts too, since rounding may have swallowed both steps.
    """
    shorter = solution.linearise_with_steps(SHORTER_STEP)
    norm, gap = np.zeros((2, flat.n_params))
    with np.errstate(all="ignore"):
        for rows in flat.chunks():
            first, second = (
                each.influence(rows.start, rows.stop, False) * np.sqrt(flat.counts[rows]) for each in (linear, shorter)
            )
            norm = np.hypot(norm, np.hypot.reduce(first, axis=1))
            gap = np.hypot(gap, np.hypot.reduce(first - second, axis=1))
        gap = np.maximum(gap, np.abs(np.hypot.reduce(linear.root(False), axis=1) - norm))
        return np.asarray(~(gap < MAX_DISAGREEMENT * norm))
