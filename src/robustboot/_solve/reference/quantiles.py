"""Quantiles of counted rows, and the centre and unit that they give a column."""

import numpy as np

from robustboot._types import Floats

FARTHEST = 1e100  # in units from the centre; the engines hold a farther value here, so that squares stay finite
SMALLEST = float(np.finfo(np.float64).smallest_normal)


def quantile(values: Floats, counts: Floats, below: float) -> float:
    """The value with rows of total count `below` under it, or the mean of the two on either side."""
    order = np.argsort(values[counts > 0])
    ranked, reached = values[counts > 0][order], np.cumsum(counts[counts > 0][order])
    lower, upper = np.minimum([reached.searchsorted(below), reached.searchsorted(below, "right")], len(ranked) - 1)
    return float(ranked[lower] / 2 + ranked[upper] / 2)


def median(values: Floats, counts: Floats) -> float:
    return quantile(values, counts, counts.sum() / 2)


def lower_median(values: Floats, counts: Floats) -> float:
    return quantile(values, counts, counts.sum() / 2 * (1 - 1e-9))


def locate(column: Floats, counts: Floats, centred: bool) -> tuple[float, float, bool]:
    """A centre and a positive unit to precondition by, and whether no one value (or zero) fills half the rows."""
    centre = lower_median(column, counts) if centred else 0.0
    sizes = np.abs(column - centre)
    spread = lower_median(sizes, counts)
    if spread == 0 and (away := counts * (sizes > 0)).any():
        return centre, max(quantile(sizes, away, away.sum() / 4 * (1 - 1e-9)), SMALLEST), False
    top_fills_half = centred and counts @ (column == column[counts > 0].max()) >= counts.sum() / 2
    return centre, max(spread or abs(centre) or 1.0, SMALLEST), spread > 0 and not top_fills_half
