"""The data of a location or a mixture: rows of measurements, with no response."""

from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Floats

from .arrays import collect_together, read_matrix
from .design import Columns, DesignData, name_columns
from .rows import UsedRows, settle_rows


class Points(NamedTuple):
    x: Floats  # the kept rows
    rows: UsedRows
    recipe: Columns


def read_points(x: Any, freq_weights: Any, missing: str | None) -> Points:
    x, freq_weights = collect_together(x, freq_weights)
    numbers = read_matrix("x", x)
    rows = settle_rows({"x": numbers}, freq_weights, None, missing or "raise")
    if not numbers.values.shape[1]:
        raise ValueError("x has no columns")
    return Points(rows.keep(numbers.values), rows, name_columns(numbers.keys, numbers.values.shape[1], False))


def on_a_constant(points: Points) -> DesignData:
    """One column, as the response of a regression on the intercept alone."""
    return DesignData(np.empty((len(points.x), 0)), points.x[:, 0], True, points.rows, Columns((), None, True), "x")
