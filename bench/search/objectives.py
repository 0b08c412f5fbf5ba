"""The S and tau objectives and their local descent, in plain NumPy. Nothing here comes from robustboot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ..speed.problems import Floats, Regression

ROBUST_TUNING = 1.54764  # a breakdown point of 50%
EFFICIENT_TUNING = 6.04  # a tau efficiency of 95%
MOST_STEPS = 500


def _inside(u: Floats, tuning: float) -> Floats:
    return np.maximum(1 - (u / tuning) ** 2, 0)


def _rho(u: Floats, tuning: float) -> Floats:
    """Tukey's loss, with a ceiling of 1."""
    inside = _inside(u, tuning)
    return 1 - inside * inside * inside


def _weight(u: Floats, tuning: float) -> Floats:
    return 6 / tuning**2 * _inside(u, tuning) ** 2


def solve(matrix: Floats, right: Floats) -> Floats:
    """By least squares, as a factor can lose every row of a level."""
    return np.asarray(np.linalg.lstsq(matrix, right, rcond=None)[0], np.float64)


def m_scale(residuals: Floats, p: int) -> float:
    level, typical = (len(residuals) - p) / 2, float(np.median(np.abs(residuals)))
    return brentq(lambda scale: _rho(residuals / scale, ROBUST_TUNING).sum() - level, typical / 100, typical * 100)


def _tau_weights(u: Floats) -> Floats:
    """Yohai and Zamar (1988)."""
    robust, efficient = _weight(u, ROBUST_TUNING), _weight(u, EFFICIENT_TUNING)
    mixing = np.sum(2 * _rho(u, EFFICIENT_TUNING) - efficient * u**2) / np.sum(robust * u**2)
    return np.asarray(mixing * robust + efficient)


class Objective(NamedTuple):
    """The M-scale times `factor`. Both functions take the residuals over that scale."""

    factor: Callable[[Floats], float]
    weights: Callable[[Floats], Floats]

    def at(self, problem: Regression, coefficients: Floats) -> tuple[float, Floats]:
        """The objective, and the residuals over their M-scale."""
        residuals = problem.y - problem.design @ coefficients
        scale = m_scale(residuals, len(coefficients))
        return scale * self.factor(residuals / scale), residuals / scale

    def descends_below(self, problem: Regression, start: Floats, goal: float) -> bool:
        """Whether reweighted least squares from `start` gets below `goal`."""
        design, coefficients, previous = problem.design, start, np.inf
        for _ in range(MOST_STEPS):
            value, u = self.at(problem, coefficients)
            if value < goal or value > previous * (1 - 1e-9):
                break
            weighted, previous = design.T * self.weights(u), value
            coefficients = solve(weighted @ design, weighted @ problem.y)
        return value < goal


S = Objective(lambda u: 1.0, lambda u: _weight(u, ROBUST_TUNING))
TAU = Objective(lambda u: float(np.sqrt(_rho(u, EFFICIENT_TUNING).mean())), _tau_weights)
