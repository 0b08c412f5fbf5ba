"""A formula's variables as pandas series, the same from every library and every way of storing them."""

from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd

from robustboot._data.columns import Column
from robustboot._data.frames import Frame
from robustboot._data.sequences import read_column
from robustboot._data.text_times import CURE, read_text_times

EXACT_OBJECTS = ("integer", "decimal")  # pandas' names for numbers that a float may not hold
FLOAT_OBJECTS = ("floating", "mixed-integer-float", "empty")


def _values(name: str, column: Column) -> Any:
    values, kind = column.values, column.values.dtype.kind
    if column.categories is not None:
        return pd.Categorical(values, column.categories, column.ordered)
    objects = pd.api.types.infer_dtype(values) if kind == "O" else None
    if kind in "fc" or objects in FLOAT_OBJECTS:
        return column.floats(f"column {name!r}")
    if objects == "decimal":
        floats = column.floats(name)
        if not (np.abs(floats) >= 2**53).any() and pd.Series(floats).nunique() == pd.Series(values).nunique():
            return floats
    if objects in ("datetime", "timedelta"):
        return pd.Series(values).infer_objects().array
    if kind in "Mm":
        times = pd.array(values.astype(values.dtype.newbyteorder("=")))
        return times if column.zoned is None else times.tz_localize("UTC").tz_convert(column.zoned.dtype.time_zone)
    if kind in "iu":  # the widest of its kind, and signed if possible, so that differences do not wrap around
        values = values.astype(np.uint64 if values.max(initial=0) >= 2**63 else np.int64)
        return values if column.mask is None else pd.arrays.IntegerArray(values, column.mask)
    if kind == "b" and column.mask is None:
        return values
    values = np.where(pd.isna(values) if column.mask is None else column.mask, np.array(None), values.astype(object))
    return pd.array(values, "boolean") if kind == "b" or objects == "boolean" else values


def read_variable(name: str, given: Any, index: Any) -> Any:
    """A copy, since a fit keeps it."""
    dtype = given.dtype if isinstance(given, pd.Series) else None
    if getattr(dtype, "na_value", pd.NA) is pd.NA or isinstance(dtype, pd.SparseDtype):
        values = _values(name, read_column(given))
    else:  # pandas' text, categories, periods and zoned times
        values = given.array
    return pd.Series(values, index, values.dtype, name, copy=True)


def read_variables(frame: Frame, names: Container[str]) -> tuple[dict[str, Any], Any]:
    """Those of the names that are columns, and their index."""
    index = pd.RangeIndex(frame.n_rows) if frame.index is None else frame.index
    return {name: read_variable(name, frame.column(name), index) for name in frame.keys if name in names}, index


def holds_exact_numbers(values: Any) -> bool:
    """Integers or decimals, which are numbers in arithmetic and labels in C()."""
    return bool(
        values.dtype.kind in "iu" or (values.dtype == object and pd.api.types.infer_dtype(values) in EXACT_OBJECTS)
    )


def holds_numbers(values: Any) -> bool:
    return values.dtype.kind in "bf" or holds_exact_numbers(values)


def _as_times(original: Any, new: Any) -> Any:
    """Left as text or as numbers, they would compare with a date in silence, and wrongly."""
    name, zone = f"column {new.name!r} of new", getattr(original.dtype, "tz", None)
    if original.dtype.kind == "M" and new.dtype.kind == "O":
        values = read_text_times(name, read_column(new), zone).values
        if pd.api.types.infer_dtype(values).startswith("date"):
            has_zone = any(getattr(value, "tzinfo", None) for value in values)
            new = pd.Series(pd.to_datetime(values, utc=has_zone), new.index, name=new.name)
    if new.dtype.kind != original.dtype.kind:
        held = "dates" if original.dtype.kind == "M" else "durations"
        raise TypeError(f"column {new.name!r} held {held} in the data, but holds {new.dtype} in new; {CURE}")
    return new if zone is None or new.dt.tz is None else new.dt.tz_convert(zone)


def like(original: Any, new: Any) -> Any:
    """New values of a variable, in the type that the fit saw."""
    if isinstance(original.dtype, pd.CategoricalDtype):
        known = original.cat.categories
        values = (like(known.to_series(), new) if known.dtype.kind in "Mm" else new).astype(object)
        unseen = pd.Index(values.dropna().unique()).difference(known.astype(object), sort=False)
        return values.astype(pd.CategoricalDtype([*known, *unseen], original.cat.ordered))
    if isinstance(new.dtype, pd.CategoricalDtype):
        new = read_variable(new.name, new.to_numpy(object), new.index)
    if new.isna().all():
        return original[:0].reset_index(drop=True).reindex(range(len(new))).set_axis(new.index)
    if holds_numbers(original) and not holds_numbers(new):
        raise TypeError(f"column {new.name!r} held numbers in the data, but holds {new.dtype} in new")
    return _as_times(original, new) if original.dtype.kind in "Mm" else new
