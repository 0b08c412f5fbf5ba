"""The pandas index of the rows: that inputs share one, and how a message names a row."""

from typing import Any


def check_same_index(name: str, own: Any, labels: Any) -> None:
    # By position or by label? Rather than guess, refuse.
    if own is not None and labels is not None and not own.equals(labels):
        raise ValueError(f"the index of {name} differs from that of the data; align them, or pass arrays")


def name_row(row: int, labels: Any) -> str:
    return f"row {row}" if labels is None or str(labels[row]) == str(row) else f"row {row} (label {labels[row]!r})"


def index_level(index: Any, name: str) -> Any:
    """As a series on that index; None if it has no such level."""
    return index.get_level_values(name).to_series(index) if name in getattr(index, "names", ()) else None
