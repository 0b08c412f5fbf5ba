"""The weight functions of Nakamura and Tsuchiya's Table 1: w(u), with psi = u w and rho' = psi."""

import numpy as np

from robustboot._families.regression.spec import Loss, LossKind
from robustboot._types import Floats

FAR = 1e140  # a bounded or logarithmic loss is flat to rounding from here, and squares stay finite


def weight(loss: Loss, u: Floats) -> Floats:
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
