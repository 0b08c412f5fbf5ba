"""A regression's arguments, whether arrays, frames or a formula, as a design."""

from typing import Any

from .arrays import collect_together, read_matrix, read_vector
from .design import DesignData, name_columns
from .options import flag
from .rows import settle_rows


def read_design(
    X: Any, y: Any, intercept: bool, freq_weights: Any, var_weights: Any, missing: str | None
) -> DesignData:
    intercept = flag("intercept", intercept)
    X, y, freq_weights, var_weights = collect_together(X, y, freq_weights, var_weights)
    if isinstance(X, str):
        from .formula.reading import bind_formula

        return bind_formula(X, y, intercept, freq_weights, var_weights).read(missing)
    predictors, response = read_matrix("X", X), read_vector("y", y)
    rows = settle_rows({"X": predictors, "y": response}, freq_weights, var_weights, missing or "raise")
    recipe = name_columns(predictors.keys, predictors.values.shape[1], intercept)
    if not (recipe.columns or intercept):
        raise ValueError("X has no columns and there is no intercept, so there is nothing to fit")
    name = response.names[0] if response.names else "y"
    return DesignData(rows.keep(predictors.values), rows.keep(response.values), intercept, rows, recipe, name)
