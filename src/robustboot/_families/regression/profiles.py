"""A regression along one predictor, with the others held still."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.design import Columns
from robustboot._data.options import one_of
from robustboot._inference.prediction import zero_incomplete
from robustboot._types import Floats

from .fitted import FittedRegression

GRID_POINTS = 200
MAX_LEVELS_APART = 50


class Profile(NamedTuple):
    name: str
    held: dict[str, Any]
    grid: Floats
    levels: list[Any] | None  # of a factor, whose grid counts them
    new: Any  # the grid, as `predict` takes it
    positions: Floats  # of the rows used
    partial: Floats  # their responses, moved to the held values


def _typical(values: Any) -> Any:
    """The commonest level, or a median that occurs, since a formula may treat numbers as levels."""
    if not isinstance(values, np.ndarray):
        return values.categories[np.bincount(values.codes[values.codes >= 0]).argmax()]
    present = values[values == values]
    return np.partition(present, len(present) // 2).item(len(present) // 2)


def prediction_rows(fit: FittedRegression, along: Profile) -> tuple[Any, float | None]:
    """The grid with typical values of whatever else a prediction interval needs, and a typical `var_weights`."""
    weights = fit.var_weights
    weight = None if weights is None else float(np.median(weights[fit.rows.counts_or_ones() > 0]))
    formula = None if fit.spread_model is None else fit.spread_model.problem.terms.formula
    if formula is None or formula.predictors is not None:
        return along.new, weight
    new, recipe = along.new, fit.recipe
    if isinstance(recipe, Columns):
        new = dict(zip(recipe.columns, new.T, strict=True))
    own: Any = formula.recipe
    variables = dict(zip(own.columns, formula.x.T, strict=True)) if isinstance(own, Columns) else own.variables
    return {name: _typical(values) for name, values in variables.items()} | new, weight


def profile(fit: FittedRegression, name: str | None, at: Mapping[str, Any]) -> Profile:
    recipe: Any = fit.recipe
    plain = isinstance(recipe, Columns)
    variables = (
        dict(zip(recipe.columns, fit.data()[:, fit.intercept : -1].T, strict=True)) if plain else recipe.variables
    )
    if not variables:
        raise ValueError("the fit has no predictor to plot")
    name = one_of("x", next(iter(variables)) if name is None and len(variables) == 1 else name, variables)
    held = {other: _typical(values) for other, values in variables.items() if other != name}
    held |= {one_of("a name in at", other, held): value for other, value in at.items()}

    def rows_at(values: Any) -> Any:
        columns = {other: values if other == name else held[other] for other in variables}
        return np.column_stack(np.broadcast_arrays(*columns.values())) if plain else columns

    positions = values = variables[name]
    levels = None
    if not isinstance(values, np.ndarray):
        points, positions = values.categories, np.where(values.codes < 0, np.nan, values.codes)
        levels = points.tolist()
    elif values.dtype == bool or (not plain and name in recipe.categorical_variables):
        points, codes = np.unique(values, return_inverse=True)
        if len(points) <= MAX_LEVELS_APART:
            levels, positions = points.tolist(), codes
        points = points[:: 1 + len(points) // (10 * GRID_POINTS)]
    else:
        points = np.linspace(np.nanmin(values), np.nanmax(values), GRID_POINTS)
    grid = points if levels is None else np.arange(len(levels), dtype=np.float64)
    design, blanks = zero_incomplete(fit.design_at(rows_at(values)))
    partial = fit.combine(design) + blanks + fit.residuals
    return Profile(name, held, grid, levels, rows_at(points), positions, partial)
