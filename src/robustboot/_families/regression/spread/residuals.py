"""A fit's residuals, made into evidence of each row's spread."""

from typing import NamedTuple

import numpy as np

from robustboot._inference.model import REJECTED
from robustboot._types import Floats, Integers

from .equation import whitener

NORMAL_MAD = 0.6744897501960817
FLOOR = 1e-3  # of a residual, in typical ones, so that tied rows cannot make a spread zero
NOISY_LEVEL = 2  # times the typical spread


class Residuals(NamedTuple):
    """Each would have the spread of its row's error, at a `var_weights` of one."""

    log_sizes: Floats
    positive: Floats  # 1 above the fit, 0 below it, and a half on it
    weights: Floats  # the counts, less the degrees of freedom that the fit takes from each row
    log_scale: float  # of them all
    log_level_scales: Floats  # of each row's noisiest level, if that is far noisier than the rest


def lower_quantile(values: Floats, weights: Floats, share: float) -> float:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(cumulative, min(share, 1) * cumulative[-1] * (1 - 1e-9))]])


def _leverages(design: Floats, intercept: bool, counts: Floats, precisions: Floats, kept: Integers) -> Floats:
    """In the weighted least squares fit of the kept rows."""
    columns, weights = design[kept], counts[kept] * precisions[kept]
    if intercept:
        columns[:, 1:] -= weights @ columns[:, 1:] / weights.sum()
    leverages = np.zeros(len(design))
    leverages[kept] = np.square(columns @ whitener(columns, weights)).sum(axis=1) * precisions[kept]
    return leverages


def _level_scale(residuals: Floats, weights: Floats) -> float:
    """About the level's own median, so that a cluster of outliers is not noise. The same for either sign."""
    medians = lower_quantile(residuals, weights, 0.5), -lower_quantile(-residuals, weights, 0.5)
    return min(lower_quantile(np.abs(residuals - median), weights, 0.5) for median in medians) / NORMAL_MAD


def studentise(
    design: Floats,
    intercept: bool,
    counts: Floats,
    var_weights: Floats,
    levels: list[Integers],
    residuals: Floats,
    spreads: Floats,
) -> Residuals:
    """`spreads` are those by which the fit weighted its rows, at a `var_weights` of one."""
    with np.errstate(over="ignore"):
        residuals = (residuals * np.sqrt(var_weights)).clip(-1e300, 1e300)
        sizes = np.abs(residuals) / spreads
    # A given scale may be far below the residuals.
    kept = np.flatnonzero((sizes <= REJECTED * max(1, lower_quantile(sizes, counts, 0.5))) & (counts > 0))
    precisions = var_weights / var_weights.max() * np.square(spreads.min() / spreads)
    free = 1 - _leverages(design, intercept, counts, precisions, kept)
    weights = counts * np.where(free > 1e-6, free, 0)
    residuals = residuals / np.sqrt(free.clip(1e-6))
    sizes = np.abs(residuals)
    scale = max(lower_quantile(sizes, weights, 0.5) / NORMAL_MAD, FLOOR * spreads.min())
    log_level_scales = np.full(len(sizes), -np.inf)
    for rows in levels:
        if (own := _level_scale(residuals[rows], weights[rows])) > NOISY_LEVEL * scale:
            log_level_scales[rows] = log_level_scales[rows].clip(np.log(own))
    positive = np.where(sizes > FLOOR * scale, residuals > 0, 0.5)
    return Residuals(np.log(sizes.clip(FLOOR * scale)), positive, weights, float(np.log(scale)), log_level_scales)
