"""The data of a location or a mixture: rows of measurements, with no response."""

from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Floats

from .arrays import collect_together, read_matrix
from .columns import without_formulas
from .design import Columns, DesignData, name_columns
from .labels import settle_clustered_rows
from .named import KeptColumns, split_named
from .rows import UsedRows


class Points(NamedTuple):
    x: Floats  # the kept rows
    rows: UsedRows
    recipe: Columns


def read_points(x: Any, freq_weights: Any, missing: str | None, clusters: Any = None) -> Points:
    if isinstance(x, str):
        raise TypeError(f"only the regressions take a formula; x must be the columns themselves, not {x!r}")
    given, freq_weights, clusters = collect_together(x, freq_weights, clusters)
    x, freq_weights, clusters = split_named("x", given, freq_weights=freq_weights, clusters=clusters)
    with without_formulas("leave it out, or convert it to numbers"):
        numbers = read_matrix("x", x)
    rows = settle_clustered_rows({"x": numbers}, freq_weights, None, clusters, missing or "raise")
    if numbers.keys is not None:
        rows = rows._replace(columns=KeptColumns(given))
    if not numbers.values.shape[1]:
        raise ValueError("x has no columns")
    return Points(rows.keep(numbers.values), rows, name_columns(numbers.keys, numbers.values.shape[1], False))


def on_a_constant(points: Points) -> DesignData:
    """One column, as the response of a regression on the intercept alone."""
    return DesignData(np.empty((len(points.x), 0)), points.x[:, 0], True, points.rows, Columns((), None, True), "x")
