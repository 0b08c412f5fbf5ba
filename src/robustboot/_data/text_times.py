"""Dates held as text. Only ISO 8601 has one reading, and the alphabet's order is not that of dates or numbers."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from .columns import Column

ISO = re.compile(
    r"(?P<clock>\d{4}-\d\d(-\d\d(?P<hour>[T ]\d\d(:\d\d(:\d\d(\.\d{1,9})?)?)?)?)?)"
    r"(?(hour)(?P<zone>Z|(?P<sign>[+-])(?P<hours>\d\d)(:?(?P<minutes>\d\d))?)?)",
    re.ASCII,
)
DATE_LIKE = re.compile(r"\d{1,4}([-/.])\w{1,9}\1\d{1,4}\b|\d{4}-\d\d$")
NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
CURE = "convert it first, as with pd.to_datetime(..., format=...), pd.to_timedelta or pd.to_numeric"


def read_moment(name: str, text: str, zone: tzinfo | None = None) -> Any:
    """A datetime64; or a datetime, if the text has an offset or else there is a `zone`."""
    if (match := ISO.fullmatch(text)) is None:
        raise ValueError(f"{name} holds the text {text!r}, which is no ISO 8601 date such as '1997-12-31'; {CURE}")
    try:
        clock = np.datetime64(match["clock"])
    except ValueError as error:
        raise ValueError(f"{name} holds the text {text!r}, and there is no such date or time") from error
    clock = clock.astype(np.promote_types(clock.dtype, "M8[us]"))
    if match["zone"]:
        offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
        zone = timezone(-offset if match["sign"] == "-" else offset)
    if zone is None:
        return clock
    moment: datetime = clock.astype("M8[us]").item()
    return zone.localize(moment) if hasattr(zone, "localize") else moment.replace(tzinfo=zone)  # pytz needs its own


def read_text_times(name: str, column: Column, zone: tzinfo | None = None) -> Column:
    """The column, with times in place of any text. An ordered categorical has an order of its own, and stays."""
    values = column.values.astype(str) if column.values.dtype.kind == "S" else column.values
    if values.dtype.kind not in "OUT" or values.ndim != 1 or column.ordered:
        return column
    entries = np.where(column.missing(), np.array(None), values.astype(object)).tolist()
    texts = dict.fromkeys(entry for entry in entries if isinstance(entry, str))
    if not (moments := {text: read_moment(name, text, zone) for text in texts}):
        return column
    if len(kinds := set(map(type, moments.values()))) > 1:
        raise ValueError(f"{name} holds times both with and without an offset from UTC; {CURE}")
    times = np.fromiter(map(moments.get, entries, entries), object, len(entries))
    return Column(times.astype("M8") if kinds == {np.datetime64} else times, None, column.index)


def check_text_order(name: str, texts: Collection[str]) -> None:
    """Refuse dates and numbers that would compare otherwise as text."""
    ordered = sorted(texts)
    if all(map(NUMBER.fullmatch, ordered)):
        values: list[Any] = list(map(float, ordered))
    elif any(map(DATE_LIKE.match, ordered)):
        values = list(read_text_times(name, Column(np.array(ordered, object))).values)
    else:
        return
    for j in range(len(values) - 1):
        if not values[j] < values[j + 1]:
            raise ValueError(f"{name} holds text, in which {ordered[j]!r} comes before {ordered[j + 1]!r}; {CURE}")
