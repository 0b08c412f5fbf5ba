"""Rolling windows, as spans of rows that are sorted by group and then by time."""

from datetime import UTC, date, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustboot._errors import import_extra
from robustboot._types import Integers

from .columns import Column
from .named import unlisted
from .options import MAX_ROWS, between, whole_number


class Windows(NamedTuple):
    """The options as given. One of `size` and `span` is None."""

    size: int | None
    span: Any
    step: int
    time: Any


def check_windows(window: Any, span: Any, step: Any, time: Any) -> Windows | None:
    step = whole_number("step", step, 1, MAX_ROWS)
    if window is None and span is None:
        if step != 1 or time is not None:
            raise ValueError("step and time describe rolling windows, so they need window or span")
        return None
    if window is not None and span is not None:
        raise ValueError("give window, a number of rows, or span, a length of time, but not both")
    if isinstance(window, str | timedelta | np.timedelta64):
        raise TypeError(f"window is a number of rows; for a length of time, give span={window!r} and time")
    if span is not None and time is None:
        raise ValueError("span needs time, which has each row's time")
    return Windows(None if window is None else whole_number("window", window, 1, MAX_ROWS), span, step, unlisted(time))


def _count_within(sizes: Integers) -> Integers:
    """0, 1, ... up to each size, end to end."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def by_count(groups: Integers, size: int, step: int) -> tuple[Integers, Integers]:
    """The spans of the full windows, and the group of each. `groups` has the groups' own spans.

    A group that is shorter than a window gets an empty one, so that it shows among the results.
    """
    lengths = groups[:, 1] - groups[:, 0]
    if size > lengths.max():
        longest = f"the {lengths.max()} rows of the {'longest group' if len(groups) > 1 else 'data'}"
        raise ValueError(f"window={size} is more than {longest}")
    n_windows = np.maximum(lengths - size, 0) // step + 1
    owners = np.repeat(np.arange(len(groups)), n_windows)
    stops = np.minimum(groups[owners, 0] + size + step * _count_within(n_windows), groups[owners, 1])
    return np.column_stack([stops - size * (lengths >= size)[owners], stops]), owners


def _read_duration(span: Any) -> np.timedelta64:
    if isinstance(span, str):
        if not any(character.isalpha() for character in span):  # pandas would take it for nanoseconds
            raise ValueError(f'span={span!r} needs a unit, as in "30D"')
        try:
            span = import_extra("pandas", "formula").Timedelta(span).to_numpy()
        except ValueError as error:
            raise ValueError(f'span must be a fixed length of time, such as "30D" or "6h", not {span!r}') from error
    if not isinstance(span, timedelta | np.timedelta64):
        raise TypeError(f'time holds times, so span must be a timedelta or text such as "30D", not {span!r}')
    duration = np.timedelta64(span)
    if np.datetime_data(duration.dtype)[0] in ("Y", "M", "generic") or not duration > np.timedelta64(0, "s"):
        raise ValueError(f"span must be a positive length of time, in weeks or a smaller unit, not {span!r}")
    return duration


def _in_utc(moment: Any) -> Any:
    return moment.astimezone(UTC).replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment


def earliest_within(column: Column, codes: Integers, span: Any) -> Integers:
    """For each distinct time, the place of the earliest that is less than `span` before it."""
    examples = np.zeros(codes.max() + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    times: NDArray[Any] = column.values[examples]
    if times.dtype == object and all(isinstance(moment, date) for moment in times):
        times = np.array(list(map(_in_utc, times)), "M8[us]")
    if times.dtype.kind in "Mm":
        duration = _read_duration(span)
        times = times + duration * 0  # in the finer of the two units
        limits = times - duration
    elif times.dtype.kind in "iuf" and np.isfinite(times).all():
        if times.dtype.kind != "f":  # from the first, so that large integers keep their digits
            times = times.astype(np.uint64) - times[:1].astype(np.uint64)
        times = times.astype(np.float64)
        # Times such as 0.1, 0.2, 0.3 are a whole number of steps apart only to rounding.
        rounding = 4 * np.finfo(np.float64).eps * np.abs(times) * (column.values.dtype.kind == "f")
        limits = times - between("span", span, 0) + rounding
    else:
        raise TypeError("with span, time must hold finite numbers, dates or times")
    return np.asarray(np.minimum(times.searchsorted(limits, "right"), np.arange(len(times))))


def by_time(groups: Integers, times: Integers, earliest: Integers, step: int) -> tuple[Integers, Integers]:
    """A window ends at each distinct time of a group. `groups` and `times` are the sorted rows' codes."""
    moments = groups * len(earliest) + times
    lasts = np.flatnonzero(np.r_[moments[1:] != moments[:-1], True])
    lasts = lasts[_count_within(np.bincount(groups[lasts])) % step == 0]
    starts = moments.searchsorted(groups[lasts] * len(earliest) + earliest[times[lasts]])
    return np.column_stack([starts, lasts + 1]), groups[lasts]
