"""A level, a column's key, a row's label or a constant, in a form that keeps its type."""

import datetime
import decimal
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from robustboot._errors import import_extra

from .record import Arrays, Record

MAX_DEPTH = 4  # of tuples within tuples


def _pandas() -> Any:
    return import_extra("pandas", "formula")


def write_label(label: Any) -> Any:
    """Text, whole and finite numbers, booleans and None stand for themselves. Any other is {its type: its value}."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = _pandas().Series([label])[0]
    elif isinstance(label, np.generic):
        label = label.item()
    pandas = sys.modules.get("pandas")
    if pandas and (label is pandas.NA or label is pandas.NaT):
        return None
    if label is None or type(label) in (bool, int, str):
        return label
    if isinstance(label, str):  # such as a member of a StrEnum, which equals its text
        return str.__str__(label)
    if isinstance(label, float):
        return label if math.isfinite(label) else {"float": str(label)}
    if isinstance(label, tuple):
        return {"tuple": list(map(write_label, label))}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    if isinstance(label, decimal.Decimal):
        return {"decimal": str(label)}
    for kind in (datetime.datetime, datetime.date, datetime.time):
        if isinstance(label, kind):
            return {kind.__name__: label.isoformat()}
    if isinstance(label, datetime.timedelta):
        return {"duration": _pandas().Timedelta(label).isoformat()}
    if pandas and isinstance(label, pandas.Interval):
        return {"interval": [write_label(label.left), write_label(label.right), label.closed]}
    if pandas and isinstance(label, pandas.Period):
        return {"period": [label.start_time.isoformat(), label.freqstr]}
    raise ValueError(f"the label {label!r} is a {type(label).__name__}, which a file cannot hold; use text or numbers")


def _decimal(text: str) -> decimal.Decimal:
    number = decimal.Decimal(text)
    if not number.is_finite() or abs(number.adjusted()) > 1000:  # to compare it with an integer, Python expands it
        raise ValueError("it is out of range")
    return number


READERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": _decimal,
    "datetime": lambda text: _pandas().Timestamp(text),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "duration": lambda text: _pandas().Timedelta(text),
    "tuple": lambda *parts: parts,
    "interval": lambda left, right, closed: _pandas().Interval(left, right, closed),
    "period": lambda start, frequency: _pandas().Period(start, frequency),
}


def read_label(record: Record, depth: int = 0) -> Any:
    if not isinstance(record.value, dict | list):
        return record.value
    entries = record.entries()
    record.require(len(entries) == 1 and entries.keys() <= READERS.keys() and depth < MAX_DEPTH, "a label")
    ((kind, entry),) = entries.items()
    has_parts = kind in ("tuple", "interval", "period")
    parts = [read_label(part, depth + 1) for part in entry.each()] if has_parts else [entry.text()]
    with record.checking():
        return READERS[kind](*parts)


def read_labels(record: Record) -> list[Any]:
    return [read_label(entry) for entry in record.each()]


def as_stored(label: Any) -> Any:
    """As a file would give it back."""
    return read_label(Record(write_label(label), Arrays(b"", 0)))
