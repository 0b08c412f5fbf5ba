"""How a file holds a recipe for reading new rows, and which rows a fit used."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from robustboot._errors import import_extra
from robustboot._storage.labels import read_label, read_labels, write_label
from robustboot._storage.record import Document, Record

from .design import Columns
from .options import MAX_COLUMNS, MAX_ROWS
from .rows import MAX_FREQUENCY, Clusters, UsedRows


class Trust(NamedTuple):
    """What the caller of `load` allows a formula."""

    trusted: bool
    context: Mapping[str, Any] | None  # None if the file is only being checked


def write_columns(recipe: Columns) -> Document:
    keys = None if recipe.keys is None else [write_label(recipe.keys[name]) for name in recipe.columns]
    return {"columns": recipe.columns, "keys": keys, "intercept": recipe.intercept}


def read_columns(record: Record) -> Columns:
    columns, keys = record["columns"].texts(0, MAX_COLUMNS), None
    record["columns"].require(len(set(columns)) == len(columns), "distinct")
    if record["keys"].value is not None:
        keys = dict(zip(columns, map(read_label, record["keys"].each(len(columns), len(columns))), strict=True))
    return Columns(columns, keys, record["intercept"].flag())


def _write_index(index: Any) -> Document:
    whole = isinstance(index.dtype, np.dtype) and index.dtype.kind == "i"
    values = {"integers": np.asarray(index)} if whole else {"labels": list(map(write_label, index))}
    zone = getattr(index, "tz", None)
    return values | {"names": list(map(write_label, index.names)), "zone": None if zone is None else str(zone)}


def _read_index(record: Record, n_rows: int) -> Any:
    labels = record["integers"].integers(n_rows) if record.has("integers") else read_labels(record["labels"])
    record.require(len(labels) == n_rows, f"{n_rows} labels")
    pandas, names = import_extra("pandas", "formula"), read_labels(record["names"])
    if record["zone"].value is not None:
        return in_zone(record, labels).set_names(names)
    with record.checking():
        return pandas.Index(labels, tupleize_cols=len(names) > 1).set_names(names)


def in_zone(record: Record, times: Any) -> Any:
    """As an index in the record's time zone."""
    zone = record["zone"].text()
    record["zone"].require(not zone.startswith("dateutil"), "the name of a zone")  # that library would open any path
    with record.checking():
        return import_extra("pandas", "formula").to_datetime(times, utc=True).tz_convert(zone)


def write_rows(rows: UsedRows, precisions: Any = None) -> Document:
    """`precisions` are the user's own, which a fitted spread is no part of."""
    labels = None if rows.labels is None else _write_index(rows.labels)
    clusters = rows.clusters and {"labels": list(map(write_label, rows.clusters.labels)), "codes": rows.clusters.codes}
    weights = {"freq_weights": rows.counts, "var_weights": precisions}
    return {"used": rows.positions(), "index": labels, "clusters": clusters, **weights}


def _read_clusters(record: Record, n_rows: int) -> Clusters:
    labels = np.fromiter(read_labels(record["labels"]), object)
    return Clusters(labels, record["codes"].places(len(labels), n_rows))


def read_positions(record: Record, n_given: int, n_used: int | None = None) -> Any:
    """None if they are all the rows."""
    positions = record.places(n_given, n_used)
    record.require(len(positions) and (np.diff(positions) > 0).all(), "increasing")
    return None if len(positions) == n_given else positions


def read_rows(record: Record, sizes: UsedRows) -> UsedRows:
    """`sizes` need only say how many there are."""
    n_given, n = sizes.n_given, sizes.n_kept
    counts, precisions = (
        record[key].optional(lambda entry: entry.finite(n)) for key in ("freq_weights", "var_weights")
    )
    if counts is not None:
        whole = (counts >= 0) & (counts <= MAX_FREQUENCY / n) & (counts == np.floor(counts))
        record["freq_weights"].require(whole.all(), "whole numbers")
    record["var_weights"].require(precisions is None or (precisions > 0).all(), "positive")
    labels = record["index"].optional(lambda entry: _read_index(entry, n_given))
    clusters = record["clusters"].optional(lambda entry: _read_clusters(entry, n))
    rows = UsedRows(n_given, read_positions(record["used"], n_given, n), labels, counts, precisions, clusters)
    record.require(rows.total == sizes.total and n_given <= MAX_ROWS, "as many as the fit counts")
    return rows
