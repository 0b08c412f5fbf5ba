"""formulaic's transforms, with those replaced that give a wrong number or none where a value is missing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS, stateful_transform

from robustboot._data.indexes import name_row
from robustboot._types import Floats


def _refuse_beyond_bounds(values: Floats, index: Any, state: dict[str, Any]) -> None:
    lower, upper = state.get("lower_bound", -np.inf), state.get("upper_bound", np.inf)
    if (beyond := np.flatnonzero(np.isfinite(values) & ((values < lower) | (values > upper)))).size:
        raise ValueError(
            f"{name_row(int(beyond[0]), index)} has {values.flat[beyond[0]]:.10g}, beyond the spline's bounds of "
            f"{lower:.10g} and {upper:.10g}; fit with a wider lower_bound= or upper_bound=, or extrapolation='extend'"
        )


def _skipping_gaps(transform: Callable[..., Any]) -> Any:
    """One NaN would make every centred value NaN, and a step function would give it zeros."""

    def on_finite_values(data: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        values = np.asarray(data, np.float64)
        finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        try:
            result, blank = transform(values[finite], *args, _state=_state, **options), ~finite
        except ValueError as error:
            if "extend beyond" in str(error):
                _refuse_beyond_bounds(values, data.index if isinstance(data, pd.Series) else None, _state)
            raise
        if options.get("extrapolation") == "na":
            blank |= (values < _state["lower_bound"]) | (values > _state["upper_bound"])
        if not blank.any():
            return result

        def spread(part: Any) -> Any:
            whole = np.empty((len(values), *part.shape[1:]))
            whole[finite], whole[blank] = part, np.nan
            return whole

        padded = {key: spread(part) for key, part in result.items()} if isinstance(result, dict) else spread(result)
        return FactorValues(padded, result.__formulaic_metadata__) if isinstance(result, FactorValues) else padded

    return stateful_transform(on_finite_values)


def _categorical(data: Any, *contrasts: Any, levels: Any = None, **options: Any) -> Any:
    """A value outside `levels` would be coded as the reference level."""
    if levels is not None:
        levels = list(levels)
        if outside := [value for value in pd.Series(data).dropna().unique().tolist() if value not in levels]:
            raise ValueError(f"the level {outside[0]!r} is not among those listed")
    return TRANSFORMS["C"](data, *contrasts, levels=levels, **options)


CORRECTED = {
    **TRANSFORMS,
    **{name: _skipping_gaps(TRANSFORMS[name]) for name in ("center", "scale", "standardize", "bs", "cc", "cr", "cs")},
    "C": _categorical,
    "exp10": lambda x: np.power(10.0, x),
}
