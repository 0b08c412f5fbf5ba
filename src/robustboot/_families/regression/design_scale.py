"""The constants of Koller and Stahel's (2011) design-adaptive scale.

The scale s solves `sum tau^2 w(t) (t^2 - kappa) = 0`, with `t = r / (tau s)`. A row's tau allows for how much its
leverage h shrinks its residual, and is approximated by `sqrt(1 - a h) (1 - b h)`.
"""

from functools import lru_cache

import numpy as np

from .losses import FAMILIES, WeightFunction, normal_mean
from .spec import Criterion, ScaleRule

# (kappa, a, b) at 95% efficiency as lmrob has them, so that the two report the same scale. Its kappa is
# approximate: 0.1% below the integral for lqq, and 0.8% for Hampel's loss.
LMROB_CONSTANTS = {
    "tukey": (0.828090730, 0.9473684, 0.0900833),
    "welsch": (0.816568326, 0.94732953, 0.07569506),
    "lqq": (0.861807404, 0.94736359, 0.08594805),
    "hampel": (0.850415140, 0.9473977, 0.04103958),
    "optimal": (0.936182918, 0.94735878, 0.09444537),
}
LEVERAGES = np.linspace(0.1, 0.8, 8)  # where b is fitted


def kappa(loss: WeightFunction) -> float:
    """The level that makes the scale consistent under normal errors."""
    return normal_mean(lambda u: u * loss.psi(u), *loss._knots) / normal_mean(loss.weight, *loss._knots)


def exact_tau(loss: WeightFunction, leverage: float) -> float:
    """The tau at which a row's term in the scale equation has mean zero under normal errors.

    To first order the residual is `e - h psi(e) / E psi'`, plus an independent normal part from the other rows.
    """
    from scipy.optimize import brentq

    grid = np.linspace(-6, 6, 121)
    mass = np.exp(-(grid**2) / 2)
    own = grid - leverage * loss.psi(grid) / normal_mean(loss.psi_prime, *loss._knots)
    others = grid * np.sqrt(leverage * (1 - leverage) / loss.efficiency)
    residuals = np.add.outer(own, others)
    level = kappa(loss)

    def mean_term(tau: float) -> float:
        t = residuals / tau
        return float(mass @ (loss.weight(t) * (t * t - level)) @ mass)

    return float(brentq(mean_term, 0.2, 10, xtol=1e-14))


def fit_tau_constants(loss: WeightFunction) -> tuple[float, float]:
    """`1 - a h` is a residual's variance to first order; b brings tau closest to the exact one, by least squares."""
    a = 2 - 1 / loss.efficiency
    spread = np.sqrt(1 - a * LEVERAGES)
    excess = spread - [exact_tau(loss, h) for h in LEVERAGES]
    regressor = spread * LEVERAGES
    return a, float(regressor @ excess / (regressor @ regressor))


@lru_cache(256)
def design_criterion(loss: WeightFunction) -> Criterion:
    """The stage that estimates the scale from the residuals of an M-estimate with this loss."""
    usual = loss.tuning == FAMILIES[loss.name].efficient
    level, a, b = LMROB_CONSTANTS[loss.name] if usual else (kappa(loss), *fit_tau_constants(loss))
    return Criterion(loss._loss, loss._loss, ScaleRule.DESIGN, level=level, tau_constants=(a, b))
