"""Arrays, lists, series and frames as float64, with NaN for whatever is missing."""

import sys
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Floats

from .columns import Column
from .options import MAX_COLUMNS, check_size
from .sequences import mask_of, read_column


class Numbers(NamedTuple):
    values: Floats  # possibly the caller's own memory: read it, and keep no reference
    keys: dict[str, Hashable] | None = None  # of the columns, by their names
    labels: Any = None  # a pandas index

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.keys is None else tuple(self.keys)


def collect_together(*inputs: Any) -> tuple[Any, ...]:
    """Run polars' lazy frames as one query. Run apart, two parts of one need not give their rows in the same order."""
    polars = sys.modules.get("polars")
    if polars is None or not (lazy := [given for given in inputs if type(given) is polars.LazyFrame]):
        return inputs
    collected = iter(polars.collect_all(lazy))
    return tuple(next(collected) if type(given) is polars.LazyFrame else given for given in inputs)


def read_numbers(name: str, given: Any, max_columns: int = MAX_COLUMNS) -> Numbers:
    if type(given) is np.ndarray and given.dtype == np.float64 and given.flags.aligned:  # the usual case, kept short
        check_size(name, given.shape, max_columns)
        return Numbers(given)
    if isinstance(given, list | tuple | range | int | float) or (
        isinstance(given, np.ndarray) and not given.dtype.names
    ):
        return Numbers(_read_array(name, given, max_columns))
    if hasattr(given, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    from .frames import as_frame

    if (frame := as_frame(name, given)) is not None:
        check_size(name, (frame.n_rows, len(frame.keys)), max_columns)
        return Numbers(frame.floats(name), frame.keys, frame.index)
    column, key = read_column(given), getattr(given, "name", None)
    check_size(name, column.values.shape, max_columns)
    return Numbers(column.floats(name), {str(key): key} if key else None, column.index)


def _read_array(name: str, given: Any, max_columns: int) -> Floats:
    if isinstance(given, range):
        check_size(name, (len(given),))
    try:
        if isinstance(given, list | tuple) and _may_hide_gaps(given):
            given = [read_numbers(name, part).values for part in given]
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length") from error
    check_size(name, array.shape, max_columns)
    return Column(array, mask_of(given)).floats(name)


def _may_hide_gaps(parts: Iterable[Any]) -> bool:
    """Whether it holds masked arrays or series, whose missing values NumPy's own conversion would fill in."""
    kinds = set(map(type, parts))
    if kinds & {list, tuple} and _may_hide_gaps(
        [entry for part in parts if type(part) in (list, tuple) for entry in part]
    ):
        return True
    return any(hasattr(kind, "mask") or hasattr(kind, "null_count") for kind in kinds)


def read_matrix(name: str, given: Any) -> Numbers:
    """One row for each case. A vector is one column."""
    numbers = read_numbers(name, given)
    if numbers.values.ndim == 1:
        return numbers._replace(values=numbers.values[:, None])
    if numbers.values.ndim != 2:
        raise ValueError(f"{name} must have one or two dimensions, not shape {numbers.values.shape}")
    return numbers


def read_vector(name: str, given: Any) -> Numbers:
    numbers = read_numbers(name, given)
    if numbers.values.ndim == 2 and numbers.values.shape[1] == 1:
        return numbers._replace(values=numbers.values[:, 0])
    if numbers.values.ndim != 1:
        raise ValueError(f"{name} must be one column, not shape {numbers.values.shape}")
    return numbers
