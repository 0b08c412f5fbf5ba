"""The t density in d dimensions, as a function of the squared Mahalanobis distance."""

import math
from collections.abc import Callable

import numpy as np

from robustboot._types import Floats

from .derivatives import derivative

MAX_DF = 1e4  # an estimate that gets here is taken to the normal limit
NORMAL_DF = 1e15  # stands for infinity


def log_density(df: float, distance: Floats, d: int) -> Floats:
    """For unit scatter."""
    from scipy.special import betaln, gammaln

    constant = gammaln(d / 2) - betaln(df / 2, d / 2) - d / 2 * math.log(df * math.pi)
    return np.asarray(constant - (df + d) / 2 * np.log1p(distance / df))


def _digamma_gap(x: float, h: float) -> float:
    from scipy.special import digamma

    if x < 100:
        return float(digamma(x + h) - digamma(x))
    # The two nearly cancel here, so subtract their asymptotic series instead.
    y = x + h
    return math.log1p(h / x) + h / (2 * x * y) + (x**-2 - y**-2) / 12 - (x**-4 - y**-4) / 120 + (x**-6 - y**-6) / 252


def df_score(df: float, distance: Floats, d: int) -> Floats:
    """The derivative of `log_density` by log df."""
    tails = (df + d) * distance / (df + distance) - df * np.log1p(distance / df)
    return (df * _digamma_gap(df / 2, d / 2) - d + tails) / 2


def climb_df(score: Callable[[float], float], df: float, least: float) -> float:
    """Follow the score uphill from `df` to its first root, or to a bound."""
    from scipy.optimize import brentq

    df = min(max(df, least), MAX_DF)
    rising = score(df) > 0
    while df != (MAX_DF if rising else least):
        last, df = df, min(max(df * (1.5 if rising else 1 / 1.5), least), MAX_DF)
        if (score(df) > 0) != rising:
            return float(brentq(score, last, df, xtol=1e-15))
    return df


def df_curvature(df: float, distance: Floats, d: int) -> Floats:
    """Minus the derivative of `df_score` by log df."""
    return -derivative(lambda t: df_score(df * math.exp(t), distance, d), 1e-2)


def df_information(df: float, d: int) -> float:
    """The mean of `df_curvature` under the model (Lange, Little and Taylor 1989)."""
    from scipy.special import zeta

    trigammas = float(zeta(2, df / 2) - zeta(2, (df + d) / 2))
    return df * df / 4 * trigammas - df * d * (df + d + 4) / (2 * (df + d) * (df + d + 2))
