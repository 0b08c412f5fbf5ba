"""The weight functions w(u), with psi = u w and rho' = psi.

The piecewise ones are stated as polynomials, which are then integrated and differentiated. The others are from
Nakamura and Tsuchiya's Table 1.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import Polynomial
from scipy.interpolate import PPoly

from robustboot._families.regression.spec import Loss, LossKind
from robustboot._types import Floats

FAR = 1e140  # a bounded or logarithmic loss is flat to rounding from here, and squares stay finite
PIECEWISE = (LossKind.LQQ, LossKind.HAMPEL, LossKind.OPTIMAL)


def _psi_pieces(loss: Loss) -> tuple[list[float], list[Polynomial]]:
    """The knots, and psi from each knot to the next, in the distance x from the first of the two."""
    x = Polynomial([0, 1])
    if loss.kind == LossKind.LQQ:  # Koller and Stahel (2011)
        _, b, c, s = loss
        a = (2 * c + 2 * b - b * s) / (s - 1)
        return [0, c, b + c, a + b + c], [x, c + x - s / (2 * b) * x**2, (s - 1) / (2 * a) * (a - x) ** 2]
    if loss.kind == LossKind.HAMPEL:
        _, a, b, r = loss
        return [0, a, b, r], [x, Polynomial([a]), a - a / (r - b) * x]
    c = loss.tuning
    v = 2 + x / c
    return [0, 2 * c, 3 * c], [x, c * (-1.944 * v + 1.728 * v**3 - 0.312 * v**5 + 0.016 * v**7)]


@lru_cache(256)
def _spline(loss: Loss) -> PPoly:
    """rho, for u >= 0."""
    knots, pieces = _psi_pieces(loss)
    coefficients = np.zeros((max(map(len, pieces)), len(knots)))  # psi is zero after the last knot
    for k, psi in enumerate(pieces):
        coefficients[: len(psi), k] = psi.coef
    return PPoly(coefficients[::-1], [*knots, 2 * knots[-1]]).antiderivative()


def _piecewise(loss: Loss, u: Floats, order: int) -> Floats:
    """At |u|: rho, psi or psi', for the order 0, 1 or 2."""
    spline = _spline(loss)
    return np.asarray(spline(np.minimum(np.abs(u), spline.x[-1]), order))


def weight(loss: Loss, u: Floats) -> Floats:
    if loss.kind in PIECEWISE:
        size = np.maximum(np.abs(u), 1 / FAR)
        return np.maximum(_piecewise(loss, size, 1), 0) / size  # rounding can take psi below zero
    c = loss.tuning
    t = (np.clip(u, -FAR, FAR) / c) ** 2
    match loss.kind:
        case LossKind.HUBER:
            return c / np.maximum(np.abs(u), c)
        case LossKind.TUKEY:
            return np.asarray((1 - np.minimum(t, 1)) ** 2)
        case LossKind.FAIR:
            return 1 / (1 + np.abs(u) / c)
        case LossKind.CAUCHY:
            return 1 / (1 + t)
        case LossKind.WELSCH:
            return np.exp(-t) * (t < 300)
        case LossKind.T:
            return (c + 1) / (c + t * c * c)
        case LossKind.TRUNCATED:
            return (t <= 1).astype(np.float64)
    return np.ones_like(u)


def rho(loss: Loss, u: Floats) -> Floats:
    if loss.kind in PIECEWISE:
        return _piecewise(loss, u, 0)
    c, size = loss.tuning, np.abs(u)
    t = (np.minimum(size, FAR) / c) ** 2
    match loss.kind:
        case LossKind.HUBER:
            return np.where(size <= c, c * c * t / 2, c * (size - c / 2))
        case LossKind.TUKEY:
            t = np.minimum(t, 1)
            return c * c / 6 * t * (3 - 3 * t + t * t)  # 1 - (1 - t)^3, without the cancellation
        case LossKind.FAIR:
            return c * c * (size / c - np.log1p(size / c))
        case LossKind.CAUCHY:
            return c * c / 2 * np.log1p(t)
        case LossKind.WELSCH:
            return -c * c / 2 * np.expm1(-t)
        case LossKind.T:
            return (c + 1) / 2 * np.log1p(t * c)
        case LossKind.TRUNCATED:
            return c * c / 2 * np.minimum(t, 1)
    return c * c * t / 2


def psi_prime(loss: Loss, u: Floats) -> Floats:
    if loss.kind in PIECEWISE:
        return _piecewise(loss, np.nextafter(u, 0), 2)  # at a corner, the slope inside it
    c, w = loss.tuning, weight(loss, u)
    t = (np.clip(u, -FAR, FAR) / c) ** 2
    match loss.kind:
        case LossKind.HUBER:
            return (t <= 1).astype(np.float64)
        case LossKind.TUKEY:
            return np.asarray((1 - np.minimum(t, 1)) * (1 - 5 * np.minimum(t, 1)))
        case LossKind.FAIR:
            return w * w
        case LossKind.CAUCHY:
            return w * (1 - t) / (1 + t)
        case LossKind.WELSCH:
            return w * (1 - 2 * t)
        case LossKind.T:
            return w * (1 - t * c) / (1 + t * c)
    return w


def evaluate_loss(kind: int, tuning: float, second: float, third: float, u: Floats) -> Floats:
    loss = Loss(LossKind(kind), tuning, second, third)
    return np.array([rho(loss, u), weight(loss, u), psi_prime(loss, u)])
