"""Some of the rows of new data, in a form that a fit reads as it would read the whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from robustboot._types import Floats, Integers

from .arrays import read_matrix
from .frames import Frame, as_frame


def _take(column: Any, rows: Integers) -> Any:
    if isinstance(column, Sequence):
        return [column[row] for row in rows]
    return nw.to_native(nw.from_native(column, allow_series=True, pass_through=True)[rows], pass_through=True)


class NewRows(NamedTuple):
    frame: Frame | None
    values: Floats | None  # if they are no table
    n_rows: int
    index: Any

    @classmethod
    def read(cls, new: Any) -> "NewRows":
        if not isinstance(new, list | tuple) and (frame := as_frame("new", new)) is not None:
            return cls(frame, None, frame.n_rows, frame.index)
        numbers = read_matrix("new", new)
        return cls(None, numbers.values, len(numbers.values), numbers.labels)

    def take(self, rows: Integers) -> Any:
        if self.frame is None:
            return np.asarray(self.values)[rows]
        if isinstance(table := self.frame.table, dict):
            return {key: _take(column, rows) for key, column in table.items()}
        return _take(table, rows)
