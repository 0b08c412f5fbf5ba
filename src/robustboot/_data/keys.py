"""The columns whose values name a group, and how a label finds its group whatever type holds it."""

from collections.abc import Hashable, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Integers

from .labels import read_labels
from .rows import UsedRows
from .sequences import read_column
from .text_times import read_moment


class Key(NamedTuple):
    name: str
    values: NDArray[Any]  # one for each group


def column_names(groups: Any, frame: Any) -> tuple[str, ...]:
    """Of the key columns, if `groups` names them. A list as long as the data is labels, unless all are names."""
    if frame is None:
        return ()
    if isinstance(groups, str):
        return (groups,)
    if not isinstance(groups, list | tuple) or len(groups) > len(frame.names):
        return ()
    if not all(isinstance(name, str) for name in groups):
        return ()
    are_columns = len(frame.names.intersection(groups)) == len(groups)
    return tuple(groups) if are_columns or len(groups) != frame.n_rows else ()


def _is_column(entry: Any) -> bool:
    """A tuple is one row's label."""
    return isinstance(entry, list) or bool(getattr(entry, "shape", ()))


def key_columns(groups: Any, frame: Any) -> list[tuple[str, Any]]:
    """Each with its name: from names in the frame, a table, a list of arrays or series, or one column of labels."""
    if names := column_names(groups, frame):
        if len(set(names)) < len(names):
            raise ValueError(f"groups names a column twice: {list(names)}")
        return [(name, frame.named(name)) for name in names]
    if isinstance(groups, list | tuple) and len(groups) and all(map(_is_column, groups)):
        given = [getattr(own, "name", None) for own in groups]
        usable = all(isinstance(name, str) and name for name in given) and len(set(given)) == len(given)
        return [(str(given[j]) if usable else f"group {j + 1}", own) for j, own in enumerate(groups)]
    if not isinstance(groups, Sequence) and (not isinstance(groups, np.ndarray) or groups.dtype.names):
        from .frames import as_frame  # on first use, to keep the import short

        if (table := as_frame("groups", groups)) is not None and table.keys:
            return [(name, table.column(name)) for name in table.keys]
    return [("group", groups)]


def read_keys(columns: list[tuple[str, Any]], rows: UsedRows) -> tuple[list[Key], Integers]:
    """The combinations that occur, in order, and each kept row's place among them."""
    keys, codes = list[Key](), np.zeros(0, np.int64)
    for name, column in columns:
        distinct, own = read_labels("groups" if len(columns) == 1 else f"the key {name!r} of groups", column, rows)
        if keys:
            pairs, own = np.unique(codes * len(distinct) + own, return_inverse=True)
            keys = [key._replace(values=key.values[pairs // len(distinct)]) for key in keys]
            distinct = distinct[pairs % len(distinct)]
        keys, codes = [*keys, Key(name, distinct)], own
    return keys, codes


def complete_rows(columns: list[tuple[str, Any]], n_rows: int, index: Any) -> UsedRows:
    """Those that have every key."""
    absent = np.zeros(n_rows, bool)
    for _, column in columns:
        if not isinstance(column, str):  # which `read_labels` explains
            if (shape := (own := read_column(column)).values.shape) != (n_rows,):
                raise ValueError(f"groups must have one label for each of the {n_rows} rows, not shape {shape}")
            absent |= own.missing()
    return UsedRows(n_rows, np.flatnonzero(~absent) if absent.any() else None, index, None, None)


def _entries(values: NDArray[Any]) -> list[Any]:
    """As Python's own objects, except for times, which would become integers."""
    return list(values) if values.dtype.kind in "Mm" else values.tolist()


def labels_of(keys: Sequence[Key]) -> NDArray[Any]:
    """One key's values, or else tuples."""
    if len(keys) == 1:
        return keys[0].values
    return np.fromiter(zip(*(_entries(key.values) for key in keys), strict=True), object, len(keys[0].values))


def like_label(name: str, label: Any, example: Any) -> Any:
    """With times in place of text, where the `example` has them."""
    if isinstance(label, tuple) and isinstance(example, tuple) and len(label) == len(example):
        return tuple(like_label(name, *pair) for pair in zip(label, example, strict=True))
    if isinstance(label, str) and isinstance(example, date | np.datetime64):
        return read_moment(name, label, getattr(example, "tzinfo", None))
    return label


def comparable(label: Any) -> Hashable:
    """The same for a date or a time in any library and unit, whose own hashes differ."""
    if isinstance(label, tuple):
        return tuple(map(comparable, label))
    if isinstance(label, date | timedelta) and not getattr(label, "tzinfo", None):
        if hasattr(label, "to_numpy"):  # pandas' own keeps its nanoseconds
            label = label.to_numpy()
        else:
            label = np.datetime64(label) if isinstance(label, date) else np.timedelta64(label)
    if isinstance(label, np.datetime64 | np.timedelta64):
        seconds = label.astype(f"{label.dtype.kind}8[s]")
        return label.dtype.kind, int(seconds.astype(np.int64)), int((label - seconds).astype("m8[ns]").astype(np.int64))
    hashable: Hashable = label
    return hashable


def comparables(labels: NDArray[Any]) -> list[Hashable]:
    return list(map(comparable, labels)) if labels.dtype.kind in "MmO" else labels.tolist()
