"""Arrays, lists, series and frames as float64, with NaN for whatever is missing."""

from typing import Any, NamedTuple

import numpy as np

from .._engine import Floats
from .options import MOST_COLUMNS, check_size

ADVICE = {
    "M": "; subtract a start, and divide by a unit such as np.timedelta64(1, 'D')",
    "m": "; divide by a unit such as np.timedelta64(1, 'D')",
    "U": "; a formula can turn labels into dummy columns",
}


class Numbers(NamedTuple):
    values: Floats  # possibly the caller's own memory: read it, and keep no reference
    names: tuple[str, ...] | None = None
    labels: Any = None  # a pandas index


def read_numbers(name: str, given: Any, most_columns: int = MOST_COLUMNS) -> Numbers:
    if type(given) is not np.ndarray:
        if hasattr(given, "toarray"):
            raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
        if not isinstance(given, list | tuple | np.ndarray):
            from .frames import read_frame

            if (numbers := read_frame(name, given, most_columns)) is not None:
                return numbers
    return Numbers(as_floats(name, given, most_columns))


def as_floats(name: str, given: Any, most_columns: int = MOST_COLUMNS) -> Floats:
    if isinstance(given, range):
        check_size(name, (len(given),))
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length") from error
    check_size(name, array.shape, most_columns)
    if array.dtype == object:
        array = _from_objects(name, array)
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}{ADVICE.get(array.dtype.kind, '')}")
    elif array.itemsize > 8:
        with np.errstate(over="ignore"):  # what overflows is then refused as infinite, by row and column
            array = array.astype(np.float64)
    floats: Floats = np.asarray(array, np.float64)
    if type(given) is not np.ndarray and hasattr(given, "mask"):
        floats = np.where(np.ma.getmaskarray(given), np.nan, floats)
    return floats if floats.flags.aligned else floats.copy()


def _from_objects(name: str, array: Any) -> Floats:
    def as_float(entry: Any) -> float:
        if entry is None or type(entry).__name__ == "NAType":
            return np.nan
        if isinstance(entry, str | bytes) or not hasattr(entry, "__float__"):
            raise TypeError(f"{name} must hold real numbers, but holds {entry!r}")
        try:
            return float(entry)
        except OverflowError:
            return np.inf if entry > 0 else -np.inf

    return np.fromiter(map(as_float, array.flat), np.float64, array.size).reshape(array.shape)


def in_order_of(names: tuple[str, ...], values: Floats, labels: Any) -> Floats:
    """Values along the last axis, reordered if their labels are these names, and otherwise taken by position."""
    given = [] if labels is None else list(labels)
    return values[..., [given.index(name) for name in names]] if set(given) == set(names) else values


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
