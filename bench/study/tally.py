"""Scoring simulated intervals. The first axis is for the data sets, and the last holds (lower, upper)."""

import math

import numpy as np

from ..speed.problems import Floats


def coverage(limits: Floats, truth: float | list[float]) -> Floats:
    """In percent. An interval that is NaN does not cover."""
    return np.asarray(100 * np.mean((limits[..., 0] <= truth) & (truth <= limits[..., 1]), axis=0))


def relative_width(limits: Floats, estimates: Floats) -> Floats:
    """The median width, over that of the central 95% of the estimates."""
    lower, upper = np.quantile(estimates, [0.025, 0.975])
    return np.asarray(np.nanmedian(np.diff(limits)[..., 0], axis=0) / (upper - lower))


def describe_size(count: int) -> str:
    """With the standard error of a coverage near 95%."""
    return f"{count:,} data sets (±{100 * math.sqrt(0.95 * 0.05 / count):.1f})"
