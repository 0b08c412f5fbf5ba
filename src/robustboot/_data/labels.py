"""The labels of groups, clusters and strata."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Integers

from .columns import Column
from .indexes import check_same_index, name_row
from .rows import UsedRows
from .sequences import read_column


def _number_objects(name: str, column: Column, values: list[Any]) -> tuple[NDArray[Any], Integers]:
    try:
        present = set(values)
        distinct = (
            [level for level in column.categories or () if level in present] if column.ordered else sorted(present)
        )
    except TypeError as error:
        raise TypeError(f"the labels in {name} are of types that cannot be sorted together") from error
    places = {label: place for place, label in enumerate(distinct)}
    return read_column(distinct).values, np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def read_labels(name: str, given: Any, rows: UsedRows) -> tuple[NDArray[Any], Integers]:
    """The distinct labels in order, and each kept row's place among them.

    There may be a label for every given row, or for every kept one.
    """
    if isinstance(given, str):
        raise TypeError(f"{name} must be the labels themselves, such as frame[{given!r}], not a column's name")
    column = read_column(given)
    if (shape := column.values.shape) not in ((rows.n_given,), (rows.n_kept,)):
        raise ValueError(f"{name} must have one label for each of the {rows.n_given} rows, not shape {shape}")
    values, absent, labels = column.values, column.missing(), rows.labels
    if len(values) == rows.n_given:
        values, absent = rows.keep(values), rows.keep(absent)
    elif labels is not None:
        labels = rows.keep(labels)
    check_same_index(name, column.index, labels)
    if absent.any():
        raise ValueError(f"{name} is missing in {name_row(int(rows.positions()[absent.argmax()]), rows.labels)}")
    if values.dtype == object:
        return _number_objects(name, column, values.tolist())
    distinct, codes = np.unique(values, return_inverse=True)
    if column.zoned is not None:
        examples = np.zeros(len(distinct), np.int64)
        examples[codes] = rows.positions() if len(column.values) == rows.n_given else np.arange(len(codes))
        distinct = np.fromiter(column.zoned[examples].to_list(), object, len(distinct))
    return distinct, codes.astype(np.int64, copy=False)
