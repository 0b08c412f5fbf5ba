"""Confidence intervals from replicates, and the p-values that go with them."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.arrays import read_numbers
from robustboot._data.names import arrange, by_name
from robustboot._data.options import between
from robustboot._types import Flags, Floats

from .units.influence import Moments

KINDS = ("calibrated", "adjusted", "percentile", "basic", "bca", "normal")
MIN_P_VALUE = 1e-12  # where one is found by inverting an interval outside a bootstrap
USUAL_TAILS = (0.05, 0.025, 0.005, 0.0005)


class Links(NamedTuple):
    """Scales on which parameters have no bounds: the log of a positive one, the logit of a proportion."""

    bounded: Flags
    proportion: Flags

    @staticmethod
    @lru_cache(64)
    def of(code: str) -> "Links":
        """From a character for each parameter: "-" for free, "+" for positive, "%" for a proportion."""
        return Links(np.array([c != "-" for c in code], bool), np.array([c == "%" for c in code], bool))

    def through(self, matrix: Floats) -> "Links":
        """Of combinations of the parameters: a row that only picks one out keeps its link."""
        picks, place = (np.count_nonzero(matrix, axis=1) == 1) & (matrix.max(axis=1) == 1), matrix.argmax(axis=1)
        return Links(picks & self.bounded[place], picks & self.proportion[place])

    def forward(self, x: Floats) -> Floats:
        """A value on a bound, or beyond it, is infinitely far."""
        with np.errstate(all="ignore"):
            odds = np.maximum(x, 0) / np.where(self.proportion, np.maximum(1 - x, 0), 1)
            return np.where(self.bounded, np.log(odds), x)

    def derivative(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.bounded, 1 / (x * np.where(self.proportion, 1 - x, 1)), 1)

    def inverse(self, t: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.bounded, 1 / (np.exp(-t) + self.proportion), t)


class Distribution:
    """The replicates of each parameter in order, without those that failed."""

    def __init__(self, replicates: Floats) -> None:
        self.ordered = np.array(replicates.T, order="C")
        self.ordered.sort()
        self.n_valid = np.count_nonzero(self.ordered == self.ordered, axis=1)  # NaN is unequal to itself

    def quantile(self, probability: Floats) -> Floats:
        """Linear between order statistics. The last axis of `probability` is for the parameters."""
        last, parameter = np.maximum(self.n_valid - 1, 0), np.arange(len(self.ordered))
        place = np.clip(probability, 0, 1) * last
        below = np.nan_to_num(place).astype(np.intp)
        low, high = self.ordered[parameter, below], self.ordered[parameter, np.minimum(below + 1, last)]
        with np.errstate(invalid="ignore"):  # a df can be infinite
            between = np.where((low == high) | (place == below), low, low + (place - below) * (high - low))
        return np.where(self.n_valid > 1, between, np.nan)

    def share_below(self, values: Floats) -> Floats:
        """Ties count as half, and the share stays half a replicate away from 0 and 1."""
        with np.errstate(invalid="ignore"):
            width = np.diff(self.quantile(np.array([[0.05], [0.95]])), axis=0)[0]
            rounding = np.nan_to_num(1e-14 * np.abs(values) + 1e-9 * width, posinf=0)
            tied = np.abs(self.ordered - values[:, None]) <= rounding[:, None]
        below = np.count_nonzero((self.ordered < values[:, None]) & ~tied, axis=1) + tied.sum(axis=1) / 2
        n = np.maximum(self.n_valid, 1)
        return np.asarray(np.clip(below, 0.5, n - 0.5) / n)


def spread(replicates: Floats, estimate: Floats) -> tuple[Floats, Floats]:
    """The standard deviation of each column's valid replicates, and its Monte Carlo error."""
    with np.errstate(all="ignore"):
        deviations = np.array((replicates - estimate).T, order="C")
        failed = np.isnan(deviations)
        n = len(replicates) - np.count_nonzero(failed, axis=1)
        deviations[failed] = 0
        unit = np.abs(deviations).max(axis=1).clip(1e-300)
        deviations /= unit[:, None]
        deviations -= (deviations.sum(axis=1) / n)[:, None]
        deviations[failed] = 0
        deviations *= deviations
        squares, fourths = deviations.sum(axis=1), np.einsum("ij,ij->i", deviations, deviations)
        error = np.where(n > 1, np.where(unit < np.inf, np.sqrt(squares / (n - 1)) * unit, np.inf), np.nan)
        return error, error * np.sqrt(np.nan_to_num(fourths / squares**2 - 1 / n).clip(0)) / 2


def correlations(replicates: Floats, estimate: Floats) -> Floats:
    """Of each two columns, in the replicates that have both. A constant has none with anything."""
    with np.errstate(all="ignore"):
        deviations = replicates - estimate
        valid = np.isfinite(deviations).astype(np.float64)
        deviations[valid == 0] = 0
        deviations /= np.abs(deviations).max(axis=0).clip(1e-300)
        n, sums = valid.T @ valid, deviations.T @ valid
        squares = np.square(deviations).T @ valid - sums**2 / n
        lengths = np.sqrt(squares * squares.T)
        found = np.where(lengths == 0, 0, (deviations.T @ deviations - sums * sums.T / n) / lengths)
    np.fill_diagonal(found, 1)
    return found


# From the chance left in each tail, for each parameter, to the lower and upper limits, as (2, parameters).
Rule = Callable[[Floats], Floats]


def percentile(distribution: Distribution) -> Rule:
    return lambda tail: distribution.quantile(np.array([tail, 1 - tail]))


def basic(distribution: Distribution, estimate: Floats) -> Rule:
    return lambda tail: 2 * estimate - distribution.quantile(np.array([1 - tail, tail]))


def normal(estimate: Floats, error: Floats) -> Rule:
    from scipy.special import ndtri

    return lambda tail: estimate + np.array([[1], [-1]]) * ndtri(tail) * error


def student(estimate: Floats, error: Floats, dof: Floats | float, links: Links) -> Rule:
    from scipy.special import stdtrit

    centre, error = links.forward(estimate), error * links.derivative(estimate)
    return lambda tail: links.inverse(centre + np.array([[1], [-1]]) * stdtrit(dof, tail) * error)


def bca(distribution: Distribution, estimate: Floats, acceleration: Floats) -> Rule:
    """Efron (1987), with the acceleration from influence values, not from n refits."""
    from scipy.special import ndtr, ndtri

    bias = ndtri(distribution.share_below(estimate))

    def limits(tail: Floats) -> Floats:
        z = bias + np.array([[1], [-1]]) * ndtri(tail)
        return distribution.quantile(ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-9)))

    return limits


def half_width(moments: Moments, tail: Floats) -> Floats:
    """Of the adjusted t interval."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(moments.dof, tail) * moments.error)


def stretched(distribution: Distribution, estimate: Floats, half: Callable[[Floats], Floats], links: Links) -> Rule:
    """The percentile interval, stretched about the estimate where it is narrower than twice `half(tail)`."""
    centre = links.forward(estimate)

    def limits(tail: Floats) -> Floats:
        plain = percentile(distribution)(tail)
        with np.errstate(all="ignore"):
            offsets = links.forward(plain) - centre
            wanted = half(tail) * links.derivative(estimate)
            stretch = 2 * wanted / (offsets[1] - offsets[0])
            # Replicates that tie, as those of a handful of rows can, show no skewness.
            offsets = np.where(stretch > 1e6, np.array([[-1], [1]]) * wanted, stretch * offsets)
        return np.where((stretch > 1) & (wanted < np.inf), links.inverse(centre + offsets), plain)

    return limits


def adjusted(distribution: Distribution, estimate: Floats, moments: Moments, links: Links) -> Rule:
    """The replicates give the skewness, and the adjusted t interval the least width.

    Replicates cannot show how uncertain their own spread is, nor how far rows of high leverage have shrunk their
    residuals.
    """
    return stretched(distribution, estimate, lambda tail: half_width(moments, tail), links)


def within_replicates(rule: Rule, distribution: Distribution, bounded: Flags) -> Rule:
    """The range of a user's function is unknown, so a limit goes no further than the function was seen to."""
    low, high = distribution.quantile(np.array([[0.0], [1.0]]))
    return lambda tail: rule(tail).clip(np.where(bounded, low, -np.inf), np.where(bounded, high, np.inf))


def tail_of(level: float) -> float:
    """The chance beyond each limit, at a level that the user gave."""
    return (1 - between("level", level, 0, 1)) / 2


def read_null(null: Any, names: tuple[str, ...]) -> Floats:
    """Those that a mapping leaves out are zero."""
    values, _, labels = read_numbers("null", list(null.values()) if isinstance(null, Mapping) else null)
    if values.ndim == 1:
        values = by_name(names, values, null) if isinstance(null, Mapping) else arrange(names, values, labels)
    if values.shape not in ((), (len(names),)) or np.isnan(values).any():
        raise ValueError(f"null must be a number, or one for each of the {len(names)} parameters, not {null!r}")
    return np.broadcast_to(values, len(names))


def invert(rule: Rule, null: Floats, min_p: float) -> Floats:
    """The p-value: twice the tail at which the interval first leaves out `null`, but no less than `min_p`.

    Adjusted intervals are nested only up to Monte Carlo error. Trying the usual levels first makes the
    p-value agree with those exactly.
    """
    low, high = np.full(len(null), np.log(min_p / 2)), np.full(len(null), np.log(0.5))
    for usual in [*np.log(USUAL_TAILS), *[None] * 30]:
        middle = (low + high) / 2 if usual is None else np.clip(usual, low, high)
        lower, upper = rule(np.exp(middle))
        excluded = (null < lower) | (null > upper)
        low, high = np.where(excluded, low, middle), np.where(excluded, middle, high)
    return np.where(np.isnan(lower), np.nan, np.where(high < np.log(min_p / 2) + 1e-6, min_p, 2 * np.exp(high)))
