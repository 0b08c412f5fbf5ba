"""A formula's variables in a file: always their types and, if the rows are kept, their values."""

from typing import Any

import numpy as np
import pandas as pd

from robustboot._data.storing import in_zone
from robustboot._storage.labels import read_labels, write_label
from robustboot._storage.record import Document, Record

from .variables import holds_numbers, read_variable

KINDS = {"f": "real", "i": "whole", "u": "whole", "b": "boolean", "M": "time", "m": "duration"}
# With room for a missing value.
DTYPES = {"real": "float64", "whole": "Int64", "boolean": "boolean", "time": "M8[ns]", "duration": "m8[ns]"}


def write_variable(series: Any, keep_rows: bool) -> Document:
    document: Document = {"type": KINDS.get(series.dtype.kind, "whole" if holds_numbers(series) else "label")}
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = list(map(write_label, series.cat.categories))
        document = {"type": "category", "levels": levels, "ordered": bool(series.cat.ordered)}
    elif isinstance(series.dtype, pd.DatetimeTZDtype):
        document = {"type": "zoned time", "zone": str(series.dtype.tz)}
    if not keep_rows:
        return document
    if document["type"] == "real":
        return document | {"values": series.to_numpy(np.float64, na_value=np.nan)}
    codes, distinct = pd.factorize(series)
    return document | {"codes": codes, "distinct": list(map(write_label, distinct))}


def read_stored_variable(record: Record, name: str, index: Any) -> Any:
    """Without values if `index` is empty."""
    kind, values = record["type"].choice([*DTYPES, "label", "category", "zoned time"]), np.empty(0, object)
    if len(index) and kind == "real":
        return pd.Series(record["values"].floats(len(index)), index, name=name)
    if len(index):
        distinct = [*read_labels(record["distinct"]), None]
        values = np.fromiter(distinct, object)[record["codes"].places(len(distinct) - 1, len(index), -1)]
    if kind == "zoned time":
        return pd.Series(in_zone(record, values), index, name=name)
    levels, ordered = (read_labels(record["levels"]), record["ordered"].flag()) if kind == "category" else ([], False)
    with record.checking():
        series = pd.Series(values, index, object, name)
        if kind == "category":
            return series.astype(pd.CategoricalDtype(pd.Index(levels, tupleize_cols=False), ordered))
        if not len(index):
            return series.astype(DTYPES.get(kind, "object"))  # type: ignore[call-overload]
        return read_variable(name, series if kind == "label" else series.infer_objects(), index)
