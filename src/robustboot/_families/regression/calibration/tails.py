"""Intervals and tests from the draws. Each draw is a t distribution, so the whole is a mixture of those."""

from typing import NamedTuple

import numpy as np

from robustboot._types import Floats

from .sampling import Posterior

# A combination's draws are weighted by this power of its standard deviation, so that its interval is set under a
# prior that leans toward the spreads which are worst for it. Where the data fix the spread, that changes nothing.
TILT = 0.3
# Where the estimate is far from the draws, every miss is on one side, and any bias in the draws adds to it. A chance
# that is all on one side therefore counts for this much more.
ONE_SIDED = 0.7
USUAL = 0.975
NEAR, BEYOND = np.linspace(0, 1, 5)[:-1], np.sinh(np.linspace(0, 7, 22))
CACHED_VALUES = 2**16


def _t_tail(t: Floats, dof: Floats | float) -> Floats:
    """By Wallace's (1959) approximation, which errs on the side of the heavier tail."""
    from scipy.special import ndtr

    return np.asarray(ndtr(-np.copysign(np.sqrt(dof * np.log1p(t * t / dof)), t) * (8 * dof + 1) / (8 * dof + 3)))


def _interpolate(x: Floats, known_x: Floats, known_y: Floats) -> Floats:
    """Row by row, and straight on beyond the last point."""
    rows, k = np.arange(len(x)), np.sum(known_x[:, 1:-1] < x[:, None], axis=1)
    left, right, low, high = known_x[rows, k], known_x[rows, k + 1], known_y[rows, k], known_y[rows, k + 1]
    return np.asarray(low + (x - left) * (high - low) / (right - left))


class Tails(NamedTuple):
    """A `Calibration`. For each combination: distances from its estimate, and their chances as normal deviates.

    The error is that of the t interval which equals the 95% one. Further out the tails are no thinner than that t's,
    since the draws' own rest on the laws assumed.
    """

    estimates: Floats
    distances: Floats
    deviates: Floats
    dof: Floats

    def _half_width(self, deviate: Floats | float) -> Floats:
        return _interpolate(np.broadcast_to(deviate, self.estimates.shape), self.deviates, self.distances)

    @property
    def errors(self) -> Floats:
        from scipy.special import ndtri, stdtrit

        return np.asarray(self._half_width(ndtri(USUAL)) / stdtrit(self.dof, USUAL))

    def limits(self, tail: Floats) -> Floats:
        from scipy.special import ndtri, stdtrit

        half = self._half_width(-ndtri(tail))
        half = np.where(tail < 1 - USUAL, np.maximum(half, -stdtrit(self.dof, tail) * self.errors), half)
        return np.asarray(self.estimates + np.array([[-1], [1]]) * half)

    def p_values(self, null: Floats) -> Floats:
        from scipy.special import ndtr, stdtr

        distances = np.abs(self.estimates - null)
        tails = ndtr(-_interpolate(distances, self.distances, self.deviates))
        return np.asarray(2 * np.maximum(tails, np.minimum(stdtr(self.dof, -distances / self.errors), 1 - USUAL)))


def _tabulate(posterior: Posterior, directions: Floats, ratios: Floats, dof: Floats) -> tuple[Floats, Floats]:
    from scipy.special import ndtri

    draws = posterior.draws
    means, deviations = directions @ draws.means.T, np.linalg.norm(draws.roots @ directions.T, axis=1).T
    weights = (deviations / draws.spreads) ** TILT
    centres = means.mean(axis=1, keepdims=True)
    means, deviations = centres + (means - centres) * ratios[:, None], deviations * ratios[:, None]
    offset, deviation = np.median(np.abs([means, deviations]), axis=2, keepdims=True)
    distances = np.hstack([(offset + deviation) * NEAR, offset + deviation * (1 + BEYOND)])
    sides = (distances[:, :, None] + np.array([means, -means])[:, :, None]) / deviations[:, None]
    above, below = (_t_tail(sides, dof[:, None, None]) @ (weights / weights.sum(axis=1, keepdims=True))[:, :, None])[
        ..., 0
    ]
    beyond = (above + below).clip(1e-300, 1 - 1e-16)
    beyond = -np.expm1(np.log1p(-beyond) * (1 + ONE_SIDED * ((above - below) / beyond) ** 8))
    # The small slope keeps the deviates increasing where a chance has underflowed.
    return distances, -ndtri(beyond / 2) + 1e-9 * np.arange(distances.shape[1])


def tabulate(
    posterior: Posterior,
    whitened: Floats,
    estimates: Floats,
    scale: float,
    widening: tuple[Floats, Floats] | None = None,
) -> Tails:
    """A combination that is NaN stays so. `widening` has for each a factor on its draws' spread, and their dof."""
    ratios, dof = widening or (np.ones(len(whitened)), np.full(len(whitened), posterior.dof))
    distances, deviates = np.full((2, len(whitened), len(NEAR) + len(BEYOND)), np.nan)
    lengths = np.hypot.reduce(whitened, axis=1)
    chosen = np.flatnonzero((lengths > 0) & (lengths < np.inf))
    step = max(1, CACHED_VALUES // posterior.draws.means.size // 2)
    for start in range(0, len(chosen), step):
        some = chosen[start : start + step]
        distances[some], deviates[some] = _tabulate(
            posterior, whitened[some] / lengths[some, None], ratios[some], dof[some]
        )
    return Tails(estimates, distances * (lengths * scale)[:, None], deviates, dof)


def joint_test(posterior: Posterior, axes: Floats, null: Floats, formula: Floats | None = None) -> tuple[float, float]:
    """The Wald statistic and the p-value of `axes @ error = null`, for orthonormal axes.

    The statistic is the squared distance of `null` from the centre of the draws. Under each draw that distance is
    matched to an F distribution by its first two moments. It is at most twice the distance from the estimate, so that
    the estimate itself is never rejected. `formula` is a root of the formula's covariance along the axes, which may
    widen the draws as it may an interval.
    """
    from scipy.special import fdtrc

    means, roots = posterior.draws.means @ axes.T, posterior.draws.roots @ axes.T
    matrices = roots.transpose(0, 2, 1) @ roots
    precisions = np.linalg.inv(matrices)
    metric = precisions.mean(axis=0)  # unlike the mean of the matrices, a few wide draws cannot swamp it
    centre = np.linalg.solve(metric, (precisions @ means[:, :, None]).mean(axis=0))[:, 0]
    statistic = min((null - centre) @ metric @ (null - centre), 4 * null @ metric @ null)
    offsets, products = means - centre, metric @ matrices
    mean = np.trace(products, axis1=1, axis2=2) + np.sum(offsets @ metric * offsets, axis=1)
    variance = 2 * np.einsum("kab,kba->k", products, products)
    variance += 4 * np.einsum("ka,kab,kb->k", offsets, products, offsets @ metric)
    if formula is not None:
        statistic /= np.clip(np.nansum(metric @ formula * formula) / mean.mean(), 1, posterior.leeway**2)
    return float(statistic), float(np.mean(fdtrc(2 * mean**2 / variance, posterior.dof, statistic / mean)))
