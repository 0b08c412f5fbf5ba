"""Per-row options that are given as the names of columns, at the fit or after it."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

FEW_ROWS = 1000  # which are quicker to copy than to judge
N_SEEN = 64  # values of a column, by which it is told from labels


def _columns(what: str, data: Any) -> Mapping[Hashable, Any] | None:
    """A mapping may hold arrays of any shape, which a frame may not."""
    if isinstance(data, Mapping):
        return data
    from .frames import as_frame  # on first use, to keep the import short

    frame = as_frame(what, data)
    return None if frame is None else {key: frame.table[key] for key in frame.keys.values()}


def _key(columns: Mapping[Hashable, Any], name: str) -> Hashable | None:
    return name if name in columns else next((key for key in columns if str(key) == name), None)


def split_named(what: str, data: Any, **options: Any) -> tuple[Any, ...]:
    """The data less the columns that the options name, and then the options, with those columns for their names."""
    if not (names := {option: given for option, given in options.items() if isinstance(given, str)}):
        return data, *options.values()
    columns, taken = _columns(what, data), set()
    for option, name in names.items():
        if columns is None:
            raise TypeError(f"{option}={name!r} names a column, so {what} must be a data frame")
        if (key := _key(columns, name)) is None:
            raise ValueError(f"{option}={name!r} names a column, but {what} has no column {name!r}")
        options[option] = columns[key]
        taken.add(key)
    assert columns is not None
    if len(taken) == len(columns):
        raise ValueError(f"{what} has no other columns than {', '.join(map(repr, names.values()))}")
    return {key: values for key, values in columns.items() if key not in taken}, *options.values()


def _may_be_labels(values: Any) -> bool:
    if getattr(values, "ndim", 1) != 1 or not hasattr(values, "__len__"):
        return False
    if len(values) <= FEW_ROWS:
        return True
    head = np.asarray(values.iloc[:N_SEEN] if hasattr(values, "iloc") else values[:N_SEEN], object)
    fractions = [value for value in head if isinstance(value, float) and value % 1 > 0]
    return len(set(fractions)) <= N_SEEN // 2


def _unchanging(data: Any) -> Any:
    """A table that shares memory where its library copies on a write. Otherwise the likely labels are copied."""
    from copy import copy

    pandas, polars, pyarrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    if pandas and isinstance(data, pandas.DataFrame) and int(pandas.__version__.partition(".")[0]) >= 3:
        return data.copy(deep=False)
    if polars and isinstance(data, polars.DataFrame):
        return data.clone()
    if pyarrow and isinstance(data, pyarrow.Table | pyarrow.RecordBatch):
        return data
    columns = _columns("the data", data) or {}
    return {key: copy(values) for key, values in columns.items() if _may_be_labels(values)}


class KeptColumns:
    """The user's table as it was at the fit, so that a bootstrap can take labels from it by name.

    It is left out of a pickle, which would otherwise carry columns that the model never used.
    """

    def __init__(self, data: Any = None) -> None:
        self.table = None if data is None else _unchanging(data)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return KeptColumns, ()

    def column(self, option: str, name: str) -> Any:
        advice = f"pass the labels themselves, such as {option}=frame[{name!r}]"
        if self.table is None:
            raise TypeError(f"{option}={name!r} is a column's name, but the fit holds no data frame; {advice}")
        columns = _columns("the data", self.table) or {}
        if (key := _key(columns, name)) is None:
            raise ValueError(f"the fit's data have no column of labels called {name!r}; {advice}")
        return columns[key]


NO_COLUMNS = KeptColumns()
