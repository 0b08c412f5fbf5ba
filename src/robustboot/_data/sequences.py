"""A list, an array or a series of any library, as a column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Flags

from .columns import Column


def _from_sequence(given: Sequence[Any]) -> NDArray[Any]:
    """NumPy would turn a NaN among text into "nan", round huge integers, and pad every text to the longest."""
    kinds = set(map(type, given))
    if len(kinds) == 1 and issubclass(kind := kinds.pop(), int | float | np.number | np.bool_ | np.datetime64):
        values = np.array(given)
        if kind is not int or values.dtype.kind != "f":
            return values
    return np.fromiter(given, object, len(given))


def mask_of(given: Any) -> Flags | None:
    # By its attribute, so that numpy.ma need not be loaded.
    return np.ma.getmaskarray(given) if isinstance(given, np.ndarray) and hasattr(given, "mask") else None


def read_column(given: Any) -> Column:
    """From a list, an array, or a series of any library."""
    if isinstance(given, Sequence):
        return Column(_from_sequence(given))
    if not isinstance(given, np.ndarray):
        from .series import read_series

        if (column := read_series(given)) is not None:
            return column
    return Column(np.asarray(given), mask_of(given))
