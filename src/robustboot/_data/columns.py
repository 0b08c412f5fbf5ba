"""One column of the user's data in its own type, so that no label is merged and no missing value lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Flags, Floats

ADVICE = {
    "M": "; subtract a start, and divide by a unit such as np.timedelta64(1, 'D')",
    "m": "; divide by a unit such as np.timedelta64(1, 'D')",
    "U": "; a formula can turn labels into dummy columns",
}
FACTOR_ADVICE = "; a formula turns factors into columns"


@contextmanager
def without_formulas(advice: str = "leave it out, or code it as numbers, such as dummy columns") -> Iterator[None]:
    """Where no formula is taken, the usual advice on text would mislead."""
    try:
        yield
    except TypeError as error:
        if (problem := str(error).removesuffix(FACTOR_ADVICE).removesuffix(ADVICE["U"])) != str(error):
            error.args = (f"{problem}; {advice}",)
        raise


def is_missing(entry: Any) -> bool:
    """None, NaN, NaT, pandas' NA or NumPy's masked constant."""
    same = entry == entry  # NA and the masked constant answer with themselves
    return entry is None or (not same if isinstance(same, bool | np.bool_) else same is entry)


def _as_float(name: str, entry: Any) -> float:
    if is_missing(entry):
        return np.nan
    if isinstance(entry, str | bytes | complex) or not hasattr(entry, "__float__"):
        raise TypeError(f"{name} must hold real numbers, but holds {entry!r}{FACTOR_ADVICE * isinstance(entry, str)}")
    try:
        return float(entry)
    except OverflowError:
        return np.inf if entry > 0 else -np.inf


class Column(NamedTuple):
    values: NDArray[Any]  # possibly the caller's own memory: read it, and keep no reference
    mask: Flags | None = None  # missing values, besides those that show as NaN, NaT or None
    index: Any = None  # from pandas
    categories: list[Any] | None = None  # of a categorical
    ordered: bool = False
    zoned: Any = None  # the narwhals series, if it has a time zone; the values are then in UTC

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "biuf" and self.categories is None

    def missing(self) -> Flags:
        values = self.values
        shown = np.fromiter(map(is_missing, values), bool, len(values)) if values.dtype == object else values != values
        return shown if self.mask is None else shown | self.mask

    def floats(self, name: str) -> Floats:
        """With NaN for whatever is missing."""
        values = self.values
        if self.categories is not None:
            raise TypeError(f"{name} holds categories, not numbers{FACTOR_ADVICE}")
        if values.dtype == object:
            present = values if self.mask is None else np.where(self.mask, np.array(None), values)
            values = np.reshape([_as_float(name, entry) for entry in present.flat], values.shape)
        elif not self.is_numeric:
            raise TypeError(f"{name} must hold real numbers, not {values.dtype}{ADVICE.get(values.dtype.kind, '')}")
        elif values.itemsize > 8:
            with np.errstate(over="ignore"):  # what overflows is then refused as infinite, by row and column
                values = values.astype(np.float64)
        floats: Floats = np.asarray(values, np.float64)
        if self.mask is not None:
            floats = np.where(self.mask, np.nan, floats)
        return floats if floats.flags.aligned else floats.copy()
