"""Per-row options that are given as the names of columns, at the fit or after it."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .indexes import index_level

MAX_NAMES = 5  # in a list that is more likely of columns than of labels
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


def _lists_names(given: Any) -> bool:
    return isinstance(given, list | tuple) and 0 < len(given) <= MAX_NAMES and all(isinstance(n, str) for n in given)


def unlisted(given: Any) -> Any:
    """A list of one name is that name."""
    return given[0] if _lists_names(given) and len(given) == 1 else given


def refuse_several_names(option: str, given: Any, n_rows: int) -> None:
    if option in ("clusters", "strata") and _lists_names(given) and len(set(given)) == len(given) < n_rows:
        raise ValueError(
            f"{option} must have one label for each of the {n_rows} rows, or name one column: there is one level of "
            f"{option}. For the cells of several columns, pass {option}=frame.groupby({list(given)!r}).ngroup()"
            + ("; of nested clusters, give the outermost" if option == "clusters" else "")
        )


def split_named(what: str, data: Any, **options: Any) -> tuple[Any, ...]:
    """The data less the columns that the options name, and then the options, with those columns for their names."""
    if not (names := {option: name for option, given in options.items() if isinstance(name := unlisted(given), str)}):
        return data, *options.values()
    columns, taken = _columns(what, data), set()
    index = getattr(next(iter(columns.values())) if columns else data, "index", None)
    for option, name in names.items():
        if columns and (key := _key(columns, name)) is not None:
            options[option] = columns[key]
            taken.add(key)
        elif (level := index_level(index, name)) is not None:
            options[option] = level
        elif columns is None:
            raise TypeError(f"{option}={name!r} names a column, so {what} must be a data frame")
        else:
            raise ValueError(f"{option}={name!r} names a column, but {what} has no column {name!r}")
    if not (columns and taken):
        return data, *options.values()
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

    def column(self, option: str, name: str, index: Any) -> Any:
        """Failing a column, a level of the rows' `index`."""
        columns = {} if self.table is None else _columns("the data", self.table) or {}
        if (key := _key(columns, name)) is not None:
            return columns[key]
        if (level := index_level(index, name)) is not None:
            return level
        advice = f"pass the labels themselves, such as {option}=frame[{name!r}]"
        if self.table is None:
            raise TypeError(f"{option}={name!r} is a column's name, but the fit holds no data frame; {advice}")
        raise ValueError(f"the fit's data have no column of labels called {name!r}; {advice}")


NO_COLUMNS = KeptColumns()
