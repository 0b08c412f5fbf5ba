"""Data frames and series of any library that narwhals knows."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._engine import Floats
from .._errors import import_extra
from .arrays import Numbers, as_floats
from .options import check_size


def wrap(given: Any) -> Any:
    """A narwhals frame or series, or `given` itself if it is neither."""
    wrapped = nw.from_native(given, allow_series=True, pass_through=True)
    return wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped


def as_frame(name: str, data: Any) -> Any:
    if isinstance(data, Mapping):
        pandas = import_extra("pandas", "formula")
        data = pandas.DataFrame(dict(data), index=[0] if all(map(np.isscalar, data.values())) else None, copy=False)
    frame = wrap(data)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"with a formula, {name} must be a data frame or a dict of columns, not {type(data).__name__}")
    check_size(name, frame.shape[:1])
    renamed = {column: str(column) for column in frame.columns if not isinstance(column, str)}
    return frame.rename(renamed) if renamed else frame


def column_floats(what: str, column: Any) -> Floats:
    if isinstance(getattr(native := column.to_native(), "dtype", None), np.dtype) and native.dtype.kind in "biuf":
        return np.asarray(native.to_numpy(), np.float64)  # many times quicker than a cast
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
    if column.dtype == nw.Object:
        return as_floats(what, column.to_numpy())
    advice = "convert it to numbers" if column.dtype.is_temporal() else "a formula turns factors into columns"
    raise TypeError(f"{what} holds {column.dtype}, not numbers; {advice}")


def read_frame(name: str, given: Any, most_columns: int) -> Numbers | None:
    frame = wrap(given)
    if not isinstance(frame, nw.Series | nw.DataFrame):
        return None
    check_size(name, frame.shape, most_columns)
    labels = nw.maybe_get_index(frame)
    if isinstance(frame, nw.Series):
        return Numbers(column_floats(name, frame), (str(frame.name),) if frame.name else None, labels)
    values = np.empty(frame.shape, order="F")
    for j, column in enumerate(frame.iter_columns()):
        values[:, j] = column_floats(f"column {column.name!r} of {name}", column)
    return Numbers(values, tuple(map(str, frame.columns)), labels)


def frame_columns(name: str, given: Any, names: tuple[str, ...], intercept: bool) -> Floats | None:
    """The columns of these names, after any column of ones; None if `given` is no frame or dict."""
    if isinstance(given, Mapping):
        given = as_frame(name, given)
    frame = wrap(given)
    if not isinstance(frame, nw.DataFrame):
        return None
    check_size(name, (len(frame), len(names)))
    own = {str(column): column for column in frame.columns}
    if absent := [column for column in names if column not in own]:
        raise ValueError(f"{name} lacks the columns {absent}")
    design = np.empty((intercept + len(names), len(frame)))
    design[:intercept] = 1
    for row, column in zip(design[intercept:], names, strict=True):
        values = frame.get_column(own[column])
        try:
            row[:] = column_floats(f"column {column!r} of {name}", values)
        except TypeError as error:
            raise TypeError(
                f"column {column!r} held numbers in the data, but holds {values.dtype} in {name}"
            ) from error
    return design.T


def series_labels(given: Any) -> tuple[Any, Any] | None:
    """The values of a series, with None for the missing ones, and its index."""
    series = wrap(given)
    if not isinstance(series, nw.Series):
        return None
    values = series.to_numpy()
    if series.null_count():
        values = np.where(series.is_null().to_numpy(), np.array(None), values)
    return values, nw.maybe_get_index(series)
