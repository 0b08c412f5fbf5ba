"""The weight functions as public objects, and their tuning constants."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustboot._data.options import between, one_of
from robustboot._inference.entry_points import ENGINE
from robustboot._solve.protocol import Engine
from robustboot._types import Floats

from .engines import routines
from .spec import Loss, LossKind


class Family(NamedTuple):
    kind: LossKind
    efficient: float  # the published constant for 95% efficiency; for t, the usual degrees of freedom
    bounded: bool = False
    redescends: bool = True
    half_breakdown: float | None = None  # lmrob's rounded constant, kept so that the two report the same scale


FAMILIES = {
    "huber": Family(LossKind.HUBER, 1.345, redescends=False),
    "tukey": Family(LossKind.TUKEY, 4.685061, bounded=True, half_breakdown=1.54764),
    "fair": Family(LossKind.FAIR, 1.3998, redescends=False),
    "cauchy": Family(LossKind.CAUCHY, 2.3849),
    "welsch": Family(LossKind.WELSCH, 2.9846, bounded=True),
    "lqq": Family(LossKind.LQQ, 1.4734061, bounded=True, half_breakdown=0.4015457),
    "hampel": Family(LossKind.HAMPEL, 1.35241275, bounded=True, half_breakdown=0.31787445),
    "optimal": Family(LossKind.OPTIMAL, 1.060158, bounded=True, half_breakdown=0.4047),
    "squared": Family(LossKind.SQUARED, 1.0, redescends=False),
    "t": Family(LossKind.T, 4.0),
}
BOUNDED = tuple(name for name, family in FAMILIES.items() if family.bounded)
# lqq's second constant is two thirds of its first; the published ones are rounded.
LQQ_PUBLISHED = {1.4734061: 0.9822707, 0.4015457: 0.2676971}
# From here on every robust psi is at its limit, and the engines still square u exactly.
FAR = 1e100


@dataclass(frozen=True, repr=False)
class WeightFunction:
    """A loss `rho`, with `psi = rho' = u * weight`. Made by `weight_function`.

    Attributes
    ----------
    name : str
        The loss, as given to `weight_function`.
    tuning : float
        The tuning constant; for ``"t"``, the degrees of freedom. For ``"lqq"`` and ``"hampel"`` it is the first
        of the three `constants`, and sets the others.
    """

    name: str
    tuning: float
    _engine: Engine = field(compare=False)

    def __repr__(self) -> str:
        constants = ", ".join(f"{constant:.9g}" for constant in self.constants)
        further = f", constants=({constants})" if len(self.constants) > 1 else ""
        return f"WeightFunction(name={self.name!r}, tuning={self.tuning!r}{further})"

    @property
    def constants(self) -> tuple[float, ...]:
        """All the constants: (b, c, s) for ``"lqq"``, (a, b, r) for ``"hampel"``, and otherwise `tuning` alone."""
        if self.name == "lqq":
            return self.tuning, LQQ_PUBLISHED.get(self.tuning, self.tuning / 1.5), 1.5
        if self.name == "hampel":
            return self.tuning, self.tuning * 3.5 / 1.5, self.tuning * 8 / 1.5
        return (self.tuning,)

    @property
    def _knots(self) -> tuple[float, ...]:
        """Where the formula changes; for a smooth loss, its constant."""
        if self.name == "lqq":
            b, c, s = self.constants
            return c, b + c, b + c + (2 * b + 2 * c - b * s) / (s - 1)
        return (2 * self.tuning, 3 * self.tuning) if self.name == "optimal" else self.constants

    @property
    def _loss(self) -> Loss:
        return Loss(FAMILIES[self.name].kind, *self.constants)

    @cached_property
    def _ceiling(self) -> float:
        if not FAMILIES[self.name].bounded:
            return math.inf
        return float(routines(self._engine).evaluate_loss(*self._loss, np.array([FAR]))[0, 0])

    def _evaluate(self, u: ArrayLike, which: int) -> Floats:
        points = np.asarray(u, np.float64)
        infinite = np.isinf(points)
        with np.errstate(over="ignore"):
            values = routines(self._engine).evaluate_loss(*self._loss, np.where(infinite, FAR, points).ravel())[which]
        limit = self._ceiling if which == 0 else float(self.name == "squared")
        return np.select([np.isnan(points), infinite], [np.nan, limit], values.reshape(points.shape))[()]

    def rho(self, u: ArrayLike) -> Floats:
        """The loss, zero at zero.

        Parameters
        ----------
        u : array or float
            Residuals, in units of the scale.

        Returns
        -------
        ndarray
            Of the shape of `u`.
        """
        return self._evaluate(u, 0)

    def weight(self, u: ArrayLike) -> Floats:
        """The latent weight, `psi(u) / u`.

        Parameters
        ----------
        u : array or float
            Residuals, in units of the scale.

        Returns
        -------
        ndarray
            Of the shape of `u`.
        """
        return self._evaluate(u, 1)

    def psi(self, u: ArrayLike) -> Floats:
        """The derivative of `rho`.

        Parameters
        ----------
        u : array or float
            Residuals, in units of the scale.

        Returns
        -------
        ndarray
            Of the shape of `u`.
        """
        points = np.asarray(u, np.float64)
        points = points if self.name == "squared" else points.clip(-FAR, FAR)
        return points * self.weight(points)

    def psi_prime(self, u: ArrayLike) -> Floats:
        """The derivative of `psi`.

        Parameters
        ----------
        u : array or float
            Residuals, in units of the scale.

        Returns
        -------
        ndarray
            Of the shape of `u`.
        """
        return self._evaluate(u, 2)

    @property
    def efficiency(self) -> float:
        """Of the M-estimator with this loss, under normal errors."""
        return _efficiency(self.psi, *self._knots)

    @property
    def breakdown(self) -> float:
        """Of the S-estimator with this loss; zero if `rho` is unbounded."""
        level = normal_mean(self.rho, *self._knots) / self._ceiling
        return min(level, 1 - level)


def normal_mean(even_function: Callable[[Floats], Floats], *kinks: float) -> float:
    """By Gauss-Legendre panels that end at each kink, and shrink toward it."""
    edges = np.unique(np.minimum([0, 1, 2, 4, 6, 9, *np.outer(kinks, 2.0 ** np.arange(-2, 9)).ravel()], 9))
    nodes, weights = _legendre()
    half = np.diff(edges)[:, None] / 2
    u = edges[:-1, None] + half * (nodes + 1)
    return float(np.sum(even_function(u) * np.exp(-u * u / 2) * half * weights) * math.sqrt(2 / math.pi))


@lru_cache(1)
def _legendre() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(20)


def _efficiency(psi: Callable[[Floats], Floats], *kinks: float) -> float:
    # E psi' = E u psi under the normal.
    return normal_mean(lambda u: u * psi(u), *kinks) ** 2 / normal_mean(lambda u: psi(u) ** 2, *kinks)


def _solve(name: str, target: float, achieved: Callable[[float], float], min_tuning: float = 0.01) -> float:
    from scipy.optimize import brentq

    low, high = sorted((achieved(min_tuning), achieved(1e4)))
    if not low < target < high:
        raise ValueError(f"{name} must be between {low:.4g} and {high:.9g} for this loss, not {target!r}")
    return math.exp(brentq(lambda x: achieved(math.exp(x)) - target, math.log(min_tuning), math.log(1e4), xtol=1e-14))


@lru_cache(256)
def for_efficiency(engine: Engine, name: str, efficiency: float) -> WeightFunction:
    if efficiency == 0.95 and name != "t":
        return WeightFunction(name, FAMILIES[name].efficient, engine)
    tuning = _solve("efficiency", efficiency, lambda c: WeightFunction(name, c, engine).efficiency)
    return WeightFunction(name, tuning, engine)


@lru_cache(256)
def for_breakdown(engine: Engine, name: str, breakdown: float) -> WeightFunction:
    def level(tuning: float) -> float:
        function = WeightFunction(name, tuning, engine)
        return normal_mean(function.rho, *function._knots) / function._ceiling

    published = FAMILIES[name].half_breakdown if breakdown == 0.5 else None
    return WeightFunction(name, published or _solve("breakdown", breakdown, level), engine)


@lru_cache(256)
def for_tau_efficiency(robust: WeightFunction, efficiency: float) -> WeightFunction:
    """The second loss of a tau-estimator, whose psi is `W psi1 + psi2` (Yohai and Zamar 1988)."""

    def achieved(tuning: float) -> float:
        second = WeightFunction(robust.name, tuning, robust._engine)
        mixing = normal_mean(lambda u: 2 * second.rho(u) - u * second.psi(u), *second._knots) / normal_mean(
            lambda u: u * robust.psi(u), *robust._knots
        )
        return _efficiency(lambda u: mixing * robust.psi(u) + second.psi(u), *robust._knots, *second._knots)

    return WeightFunction(robust.name, _solve("efficiency", efficiency, achieved, robust.tuning), robust._engine)


@lru_cache(256)
def rejection_point(loss: WeightFunction) -> float:
    """Where the weights reach zero or, if they never do, where those of an equally efficient Tukey's loss would."""
    if loss.name in ("tukey", "lqq", "hampel", "optimal"):
        return loss._knots[-1]
    if loss.name == "t" or (loss.name != "squared" and loss.tuning == FAMILIES[loss.name].efficient):
        return FAMILIES["tukey"].efficient
    efficiency = max(loss.efficiency, 0.01)
    return for_efficiency(loss._engine, "tukey", efficiency).tuning if efficiency < 1 - 1e-9 else math.inf


def choose_weight_function(
    engine: Engine, name: str, tuning: float | None, efficiency: float | None, breakdown: float | None = None
) -> WeightFunction:
    options = {"tuning": tuning, "efficiency": efficiency, "breakdown": breakdown}
    given = [option for option, value in options.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{given[0]} and {given[1]} both set the tuning constant; give one")
    if given and name == "squared":
        raise ValueError(f"the squared loss has no tuning constant for {given[0]} to set")
    if name == "t" and tuning == math.inf:
        tuning = 1e15
    if efficiency is not None:
        return for_efficiency(engine, name, between("efficiency", efficiency, 0, 1))
    if breakdown is not None:
        one_of("a loss with a breakdown point", name, BOUNDED)
        return for_breakdown(engine, name, between("breakdown", breakdown, 0, 0.5, up_to=True))
    constant = FAMILIES[name].efficient if tuning is None else between("tuning", tuning, 1e-6, 1e15, up_to=True)
    return WeightFunction(name, constant, engine)


def weight_function(
    name: str,
    *,
    tuning: float | None = None,
    efficiency: float | None = None,
    breakdown: float | None = None,
) -> WeightFunction:
    """A weight function, with its constant given or solved for.

    Parameters
    ----------
    name : {"huber", "tukey", "fair", "cauchy", "welsch", "lqq", "hampel", "optimal", "t", "squared"}
        The loss.
    tuning : float, optional
        The constant itself. Give at most one of this, `efficiency` and `breakdown`. The default is 95% efficiency,
        or 4 degrees of freedom for ``"t"``.
    efficiency : float, optional
        Of the M-estimator with this loss, under normal errors.
    breakdown : float, optional
        Of the S-estimator with this loss. Only the bounded losses have one: ``"tukey"``, ``"welsch"``, ``"lqq"``,
        ``"hampel"`` and ``"optimal"``.

    Returns
    -------
    WeightFunction
        The loss, its derivatives and its weights.

    Examples
    --------
    >>> import robustboot as rb
    >>> round(rb.weight_function("tukey", efficiency=0.85).tuning, 3)
    3.444
    >>> rb.weight_function("lqq").constants
    (1.4734061, 0.9822707, 1.5)
    """
    return choose_weight_function(ENGINE, one_of("name", name, FAMILIES), tuning, efficiency, breakdown)
