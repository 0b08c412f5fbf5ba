"""The labels of groups, clusters and strata."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Integers

from .arrays import Numbers
from .columns import Column
from .indexes import check_same_index, name_row
from .named import refuse_several_names, unlisted
from .rows import Clusters, UsedRows, settle_rows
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

    There may be a label for every given row, or for every kept one. Text is the name of a column.
    """
    if isinstance(given := unlisted(given) if rows.n_kept > 1 else given, str):
        given = rows.columns.column(name, given, rows.labels)
    column = given if isinstance(given, Column) else read_column(given)
    if (shape := column.values.shape) not in ((rows.n_given,), (rows.n_kept,)):
        refuse_several_names(name, given, rows.n_given)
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


def settle_clustered_rows(
    inputs: dict[str, Numbers], freq_weights: Any, var_weights: Any, clusters: Any, missing: str | None
) -> UsedRows:
    """As `settle_rows`, for which a missing label is a missing value."""
    if clusters is None:
        return settle_rows(inputs, freq_weights, var_weights, missing)
    refuse_several_names("clusters", clusters, len(next(iter(inputs.values())).values))
    column = read_column(clusters)
    if column.values.ndim != 1:
        raise ValueError("clusters must be one column of labels; to cross or nest several, combine them into one")
    present = Numbers(np.where(column.missing(), np.nan, 0), None, column.index)
    rows = settle_rows({**inputs, "clusters": present}, freq_weights, var_weights, missing)
    labels, codes = read_labels("clusters", column, rows)
    if rows.total and np.count_nonzero(np.bincount(codes, rows.counts)) < 2:
        raise ValueError("the rows used are all of one cluster, and errors that allow for clusters need at least two")
    return rows._replace(clusters=Clusters(labels, codes))
