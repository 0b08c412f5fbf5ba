"""A formula's variables: columns of any frame as NumPy arrays or pandas categoricals, the same from every library."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._engine import Flags
from .._errors import import_extra
from .frames import column_floats

NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")
TEMPORAL_OBJECTS = ("date", "time", "period")  # the starts of pandas' names for them
EXACT_IN_FLOAT = 2**53


class Variable(NamedTuple):
    values: Any
    missing: Flags

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, np.ndarray)


def _read_numbers(column: Any, labels: bool) -> Variable:
    """Integers become floats, or their powers and products would overflow in silence."""
    values = column_floats(column.name, column)
    if labels and column.dtype.is_integer() and (np.abs(values) >= EXACT_IN_FLOAT).any():
        return Variable(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    return Variable(values == 1 if column.dtype == nw.Boolean else values, np.isnan(values))


def read_variable(column: Any, labels: bool) -> Variable:
    """`labels` says that the formula puts the column in C(), where dates and huge identifiers are fine."""
    pandas, dtype = import_extra("pandas", "formula"), column.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _read_numbers(column, labels)
    if dtype.is_nested():
        raise TypeError(f"column {column.name!r} holds {dtype}, not numbers or labels")
    if isinstance(native := column.to_native(), pandas.Series):
        values = pandas.Categorical(native)
    elif dtype == nw.Enum:
        values = pandas.Categorical(column.to_numpy(), dtype.categories, ordered=True)
    else:
        values = pandas.Categorical(column.to_numpy())
    kind, missing = pandas.api.types.infer_dtype(values.categories), values.codes < 0
    if dtype in (nw.Categorical, nw.Enum):
        return Variable(values, missing)
    if kind in NUMERIC_OBJECTS or kind == "boolean":
        numbers = np.append(np.asarray(values.categories, np.float64), np.nan)[values.codes]
        return Variable(numbers == 1 if kind == "boolean" else numbers, missing)
    if kind.startswith(TEMPORAL_OBJECTS) and not labels:
        raise TypeError(f"column {column.name!r} holds dates or times; convert it to numbers, or put it in C()")
    if kind.startswith("mixed"):
        raise TypeError(f"column {column.name!r} mixes values of different types, such as numbers and text")
    return Variable(values, missing)


def used_levels(values: Any) -> Any:
    """As `remove_unused_categories`, which sorts every row."""
    used = np.bincount(values.codes, minlength=len(values.categories)) > 0
    return values if used.all() else values.set_categories(values.categories[used])


def like(name: str, values: Any, original: Any) -> Any:
    """Complete new values, in the type that the fit saw. Unseen levels come after the known ones."""
    if isinstance(original, np.ndarray):
        if not isinstance(values, np.ndarray):
            raise TypeError(f"column {name!r} held numbers in the data, but holds text or categories in new")
        if original.dtype == bool and not np.isin(values, (0, 1)).all():
            return values
        return values.astype(original.dtype, copy=False)
    values, known = used_levels(import_extra("pandas", "formula").Categorical(values)), original.categories
    unseen = values.categories[known.get_indexer(values.categories) < 0]
    return values.set_categories(known.append(unseen) if len(unseen) else known, ordered=original.ordered)
