"""Which rows make each group, or each rolling window: a span of the rows, once they are sorted by key and time.

Windows overlap, so they share one copy of the rows. Everything later treats a window as a group.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Integers

from .design import DesignData
from .keys import Key, column_names, key_columns, labels_of, read_keys
from .labels import read_labels
from .rows import UsedRows
from .sequences import read_column
from .text_times import read_text_times
from .windows import Windows, by_count, by_time, earliest_within


class Grouping(NamedTuple):
    labels: NDArray[Any]  # of the groups
    spans: Integers  # as (groups, 2): each one's first sorted row, and the one after its last. Neither decreases.
    rows: UsedRows  # all those given
    order: Integers | None = None  # each sorted row's position among them; None if they came sorted
    keys: tuple[Key, ...] = ()  # the parts of the labels; the last of a window's is its end
    columns: tuple[str, ...] = ()  # the names by which the user gave the keys, if so
    rolling: bool = False
    axis: int | None = None  # of the array whose slices the groups are

    def positions(self, places: Integers | slice) -> Integers | slice:
        """Of these sorted rows, among the given ones."""
        return places if self.order is None else self.order[places]

    def given(self, g: int) -> Integers:
        """The positions of a group's rows."""
        return np.asarray(self.positions(np.arange(*self.spans[g])))

    def ranks(self) -> Integers:
        """Each given row's place among the sorted ones."""
        ranks = np.arange(self.rows.n_given)
        if self.order is not None:
            ranks[self.order] = ranks.copy()
        return ranks

    def as_given(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each given row, in the shape that the data had."""
        return values if self.axis is None else np.moveaxis(values.reshape(*self.labels.shape, -1), -1, self.axis)


class CodedRows(NamedTuple):
    """The complete rows of some groups that have the same parameters."""

    design: DesignData
    groups: Integers | None = None  # None for all
    shares_recipe: bool = True  # or else the recipe was made from one group's rows alone


def without_overlap(spans: Integers) -> Integers:
    """Each span, less the rows that an earlier one holds."""
    own = spans.copy()
    np.maximum(own[1:, 0], own[:-1, 1], out=own[1:, 0])
    return own


def rows_in(spans: Integers) -> Integers:
    """End to end."""
    lengths = spans[:, 1] - spans[:, 0]
    return np.asarray(np.arange(lengths.sum()) + np.repeat(spans[:, 1] - np.cumsum(lengths), lengths))


def _sort(codes: Integers) -> Integers | None:
    return np.argsort(codes, kind="stable") if (codes[1:] < codes[:-1]).any() else None


def _spans(codes: Integers) -> Integers:
    sizes = np.bincount(codes)
    return np.column_stack([np.cumsum(sizes) - sizes, np.cumsum(sizes)])


class GroupOptions(NamedTuple):
    """How the user asked for the rows to be divided. `frame` is the table in which names are looked up."""

    groups: Any
    windows: Windows | None

    def names(self, frame: Any) -> tuple[Any, ...]:
        """Of the columns that are no predictors."""
        return *column_names(self.groups, frame), self.windows and self.windows.time

    def split(self, what: str, data: Any) -> tuple[Any, Any]:
        """The predictors or points less any columns that are named here; and their frame, if it may be needed."""
        may_be_names = isinstance(self.groups, str | list | tuple) or (
            self.windows and isinstance(self.windows.time, str)
        )
        if (
            not may_be_names
            or isinstance(data, list | tuple)
            or (isinstance(data, np.ndarray) and not data.dtype.names)
        ):
            return data, None
        from .frames import as_frame  # on first use, to keep the import short

        if (frame := as_frame(what, data)) is None:
            return data, None
        named = {name: frame.named(name) for name in self.names(frame) if isinstance(name, str)}
        others = {key: frame.table[key] for name, key in frame.keys.items() if name not in named}
        if named and not others:
            raise ValueError(f"{what} has no other columns than {', '.join(map(repr, named))}")
        return others if named else frame.table, frame

    def read(self, rows: UsedRows, frame: Any = None) -> Grouping:
        if not rows.n_given:
            raise ValueError("there are no rows")
        rows = UsedRows(rows.n_given, None, rows.labels, None, None)
        keys, codes = list[Key](), np.zeros(rows.n_given, np.int64)
        if self.groups is not None:
            keys, codes = read_keys(key_columns(self.groups, frame), rows)
        if self.windows is None:
            order, spans = _sort(codes), _spans(codes)
        else:
            order, spans, keys = _roll(self.windows, keys, codes, rows, frame)
        columns = column_names(self.groups, frame)
        return Grouping(labels_of(keys), spans, rows, order, tuple(keys), columns, self.windows is not None)


def _roll(
    windows: Windows, keys: list[Key], codes: Integers, rows: UsedRows, frame: Any
) -> tuple[Integers | None, Integers, list[Key]]:
    """The order of the rows, and the windows' spans and keys. A window's end is a time, or else a row's label."""
    size, span, step, time = windows
    if time is None:
        ends, times, order = None, np.arange(rows.n_given), _sort(codes)
    else:
        name = f"time={time!r}" if isinstance(time, str) else "time"
        if isinstance(time, str):
            time = rows.columns.column("time", time, rows.labels) if frame is None else frame.named(time)
        time = read_text_times(name, read_column(time))
        ends, times = read_labels("time", time, rows)
        order = _sort(codes * len(ends) + times)
    sorted_codes, sorted_times = (codes, times) if order is None else (codes[order], times[order])
    if size is None:
        spans, owners = by_time(sorted_codes, sorted_times, earliest_within(time, times, span), step)
    else:
        spans, owners = by_count(_spans(codes), size, step)
    lasts = sorted_times[spans[:, 1] - 1]
    ends = _row_labels(rows, lasts) if ends is None else ends[lasts]
    return order, spans, [*(key._replace(values=key.values[owners]) for key in keys), Key("end", ends)]


def _row_labels(rows: UsedRows, positions: Integers) -> NDArray[Any]:
    if rows.labels is None:
        return positions
    column = read_column(rows.labels[positions])
    return column.values if column.zoned is None else np.fromiter(column.zoned.to_list(), object, len(positions))
