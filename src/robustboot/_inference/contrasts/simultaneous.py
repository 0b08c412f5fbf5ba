"""Single-step simultaneous inference, as a map between the error rate of one comparison and that of its family.

The intervals are then each comparison's own, calibrated ones included, at a higher level. The map is that of the
largest of the family's t statistics, with the degrees of freedom that those intervals show.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robustboot._types import Floats, Integers

from ..intervals import Rule

DEVIATES = np.linspace(0, 12, 241)  # of one comparison; beyond the last, the two rates keep their ratio
NODES = np.linspace(-15, 15, 301)  # for the trapezoid rule over a normal variable
MAX_CORRELATION = 0.95  # that the nodes resolve
SHAPE_TAILS = np.array([0.16, 0.001])  # the ratio of a t interval's widths at these tells its degrees of freedom
MAX_DOF = 1000


class RateMap(NamedTuple):
    """The logarithms of the two error rates, in increasing order."""

    each: Floats
    family: Floats

    def to_family(self, rates: Floats) -> Floats:
        return _follow(rates, self.each, self.family)

    def to_each(self, rates: Floats) -> Floats:
        return _follow(rates, self.family, self.each)


def _follow(rates: Floats, known: Floats, wanted: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.minimum(rates * np.exp(np.interp(np.log(rates), known, wanted - known)), 1))


def _expect(values: Floats) -> Floats:
    """Over a standard normal variable, which is at `NODES` along the last axis."""
    weights = np.exp(-np.square(NODES) / 2)
    return np.asarray(values @ weights / weights.sum())


def _any_of(count: int, chance: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(-np.expm1(count * np.log1p(-np.minimum(chance, 1))))


def _rate_map(family: Floats, dof: float) -> RateMap:
    """From the family's rates at `DEVIATES` when the scale is known, and the degrees of freedom of a shared one."""
    from scipy.special import chdtri, ndtr, stdtrit

    each = 2 * ndtr(-DEVIATES)
    if dof < np.inf:
        deviates = np.outer(-stdtrit(dof, each / 2), np.sqrt(chdtri(dof, ndtr(NODES.clip(-8, 8))) / dof))
        chances = 2 * ndtr(-deviates.clip(max=30))
        family = each * _expect(chances * np.interp(deviates, DEVIATES, family / each)) / _expect(chances)
    return RateMap(np.log(each[::-1]), np.maximum.accumulate(np.log(np.clip(family, each, 1)[::-1])))


@lru_cache(64)
def tukey(n_means: int, dof: float) -> RateMap:
    """For all pairs. Equal variances are the worst case (Hayter 1984), so no estimated correlation enters."""
    from scipy.special import ndtr

    below, far_below = ndtr(NODES), ndtr(NODES - np.sqrt(2) * DEVIATES[:, None])  # the greatest mean is at the node
    return _rate_map(n_means * _expect(below ** (n_means - 1) * _any_of(n_means - 1, far_below / below)), dof)


@lru_cache(256)
def dunnett(count: int, correlation: float, dof: float) -> RateMap:
    """For comparisons with one correlation. With none this is Sidak's bound, which holds for any."""
    from scipy.special import ndtr

    shared, separate = np.sqrt(correlation) * NODES, np.sqrt(1 - correlation)
    beyond = ndtr((shared - DEVIATES[:, None]) / separate) + ndtr((-shared - DEVIATES[:, None]) / separate)
    return _rate_map(_expect(_any_of(count, beyond)), dof)


def mean_correlation(root: Floats) -> float:
    """Of the results whose covariance is `root @ root.T`. One by one, those of small groups are too noisy to use."""
    units, count = root / np.hypot.reduce(root, axis=1, keepdims=True).clip(1e-300), len(root)
    mean = (np.sum(units.sum(axis=0) ** 2) - np.sum(units**2)) / (count * (count - 1))
    return round(float(np.clip(np.nan_to_num(mean), 0, MAX_CORRELATION)), 2)


class Family(NamedTuple):
    """Rows of a table that are to hold together."""

    rows: Integers
    rate_map: Callable[[float], RateMap]  # from the degrees of freedom


def _apparent_dof(rule: Rule, size: int) -> Floats:
    """Those of the t distribution whose tails are as heavy as each interval's.

    A calibrated interval has none of its own, and the formula's are too few for it where it pools the groups' spreads.
    """
    from scipy.special import stdtrit

    with np.errstate(all="ignore"):
        narrow, wide = (np.diff(rule(np.full(size, tail)), axis=0)[0] for tail in SHAPE_TAILS)
        inverses = np.linspace(1e-9, 1, 201)
        quantiles = stdtrit(1 / inverses, SHAPE_TAILS[:, None])
        return np.asarray(1 / np.interp(wide / narrow, quantiles[1] / quantiles[0], inverses))


def _one_dof(dofs: Floats) -> float:
    """For a whole family: the lower quartile, since calibrated tails are cautious; but never far below the highest.

    Too few would be too lenient with the comparisons that have many. Simulation chose the constants.
    """
    if np.isnan(dofs).all():
        return np.inf
    low, high = np.nanquantile(dofs, [0.25, 0.9])
    dof = float(max(low, high / 4))
    return round(dof, int(dof < 10)) if dof < MAX_DOF else np.inf


class Adjustment(NamedTuple):
    """Of a table's rows for their families. Any others stand alone."""

    maps: tuple[tuple[Integers, RateMap], ...] = ()

    @staticmethod
    def of(families: Sequence[Family], rule: Rule, size: int) -> "Adjustment":
        if not families:
            return Adjustment()
        dofs, maps = _apparent_dof(rule, size), []
        for rows, rate_map in families:
            maps.append((rows, rate_map(_one_dof(dofs[rows]))))
        return Adjustment(tuple(maps))

    def _apply(self, convert: Callable[[RateMap, Floats], Floats], rates: Floats) -> Floats:
        converted = np.array(rates)
        for rows, rate_map in self.maps:
            converted[rows] = convert(rate_map, rates[rows])
        return converted

    def tails(self, tails: Floats) -> Floats:
        """What each interval may leave in a tail, if its family is to miss with the chance `2 tails`."""
        return self._apply(RateMap.to_each, 2 * tails) / 2

    def p_values(self, p_values: Floats) -> Floats:
        return self._apply(RateMap.to_family, p_values)
