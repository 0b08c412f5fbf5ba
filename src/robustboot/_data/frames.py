"""A table of named columns, collected once. Every column, label and missing value comes from that one copy."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_pandas_series

from robustboot._types import Floats

from .indexes import check_same_index, index_level
from .options import check_size
from .sequences import read_column


class Frame(NamedTuple):
    table: Any  # gives a column for its key
    keys: dict[str, Hashable]  # by the columns' names, which are text
    n_rows: int
    index: Any  # from pandas

    def column(self, name: str) -> Any:
        if name not in self.keys:
            raise ValueError(f"the data have no column {name!r}")
        return self.table[self.keys[name]]

    @property
    def names(self) -> set[str]:
        """Of the columns, and of the levels of the index."""
        return {*self.keys, *(name for name in getattr(self.index, "names", ()) if isinstance(name, str))}

    def named(self, name: str) -> Any:
        """What a per-row option names: a column or, failing that, a level of the index."""
        return index_level(self.index, name) if name in self.names - self.keys.keys() else self.column(name)

    def select(self, what: str, wanted: Mapping[str, Hashable]) -> "Frame":
        """The columns that another table had, by their keys or failing that by their names."""
        own = set(self.keys.values())
        if absent := [name for name, key in wanted.items() if key not in own and name not in self.keys]:
            raise ValueError(f"{what} lacks the columns {absent}")
        return self._replace(keys={name: key if key in own else self.keys[name] for name, key in wanted.items()})

    def floats(self, what: str, intercept: bool = False) -> Floats:
        """All the columns, after any column of ones."""
        values = np.empty((intercept + len(self.keys), self.n_rows))
        values[:intercept] = 1
        for row, name in zip(values[intercept:], self.keys, strict=True):
            row[:] = read_column(self.column(name)).floats(f"column {name!r} of {what}")
        return values.T


def _names(keys: Iterable[Hashable]) -> dict[str, Hashable]:
    """The keys 1 and "1" need different names."""
    keys = list(keys)
    uses = Counter(map(str, keys))
    return {
        str(key) if isinstance(key, str) or uses[str(key)] == 1 else f"{key} ({type(key).__name__})": key
        for key in keys
    }


def _from_mapping(what: str, columns: Mapping[Hashable, Any]) -> Frame:
    """A single value stands for a column of it."""
    lengths, index = {}, None
    for key, values in columns.items():
        n_dimensions = getattr(values, "ndim", int(isinstance(values, Sized) and not isinstance(values, str | bytes)))
        if n_dimensions > 1:
            raise ValueError(f"column {key!r} of {what} must be one column, not shape {values.shape}")
        if n_dimensions:
            lengths[key], own = len(values), values.index if is_pandas_series(values) else None
            check_same_index(f"column {key!r}", own, index)
            index = own if index is None else index
    n_rows = max(lengths.values(), default=1)
    if short := [key for key, length in lengths.items() if length != n_rows]:
        raise ValueError(f"column {short[0]!r} of {what} has {lengths[short[0]]} rows, but another has {n_rows}")
    table = {key: values if key in lengths else [values] * n_rows for key, values in columns.items()}
    return Frame(table, _names(table), n_rows, index)


def as_frame(what: str, given: Any) -> Frame | None:
    """None if `given` is no table."""
    if isinstance(given, np.ndarray):
        return None if given.dtype.names is None else as_frame(what, {key: given[key] for key in given.dtype.names})
    if isinstance(given, Mapping):
        return _from_mapping(what, given)
    if (pyarrow := get_pyarrow()) and isinstance(given, pyarrow.RecordBatch):
        given = pyarrow.table(given)
    frame = nw.from_native(given, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    check_size(what, (len(frame),))
    return Frame(frame.to_native(), _names(frame.columns), len(frame), nw.maybe_get_index(frame))


def require_frame(what: str, given: Any) -> Frame:
    if (frame := as_frame(what, given)) is None:
        raise TypeError(f"with a formula, {what} must be a data frame or a dict of columns, not {type(given).__name__}")
    return frame
