"""The series of pandas, polars, pyarrow and any other library that narwhals knows, as columns."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, get_pyarrow

from .columns import Column


def _declared_levels(series: Any) -> tuple[list[Any] | None, bool]:
    """A categorical's levels, if their order is the user's and not that of the rows; and whether they are ranks."""
    native = series.to_native()
    if series.dtype == nw.Enum:
        return list(series.dtype.categories), True
    if hasattr(getattr(native, "dtype", None), "categories") and series.implementation.is_pandas():
        return list(native.dtype.categories), False
    arrow = native if series.implementation.is_pyarrow() else None
    if series.implementation.is_pandas():
        arrow = get_pyarrow().chunked_array(native)
    if arrow is not None and arrow.type.ordered and len(arrow):
        return arrow.combine_chunks().dictionary.drop_null().to_pylist(), True
    return None, False


def _read_wrapped(series: Any) -> Column:
    dtype = series.dtype
    if dtype in (nw.Boolean, nw.Float32, nw.Float64) or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return Column(series.to_numpy())
        return Column(series.fill_null(False if dtype == nw.Boolean else 0).to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Datetime, nw.Duration, nw.Date) and (values := series.to_numpy()).dtype.kind in "Mm":
        return Column(values, zoned=series if getattr(dtype, "time_zone", None) else None)
    column = Column(np.fromiter(series.to_list(), object, len(series)))
    if dtype not in (nw.Categorical, nw.Enum):
        return column
    levels, ordered = _declared_levels(series)
    levels = sorted(set(column.values[~column.missing()])) if levels is None else levels
    return column._replace(categories=levels, ordered=ordered)


def read_series(given: Any) -> Column | None:
    """None if `given` is no series."""
    pandas, pyarrow, index = get_pandas(), get_pyarrow(), None
    if pandas and isinstance(given, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        given = given.to_flat_index() if isinstance(given, pandas.MultiIndex) else given
        index, given = (given.index, given) if isinstance(given, pandas.Series) else (None, pandas.Series(given))
        if isinstance(given.dtype, np.dtype | pandas.SparseDtype):
            return Column(given.to_numpy(), None, index)
    elif pyarrow and isinstance(given, pyarrow.Array):
        given = pyarrow.chunked_array([given])
    series = nw.from_native(given, series_only=True, pass_through=True)
    return _read_wrapped(series)._replace(index=index) if isinstance(series, nw.Series) else None
