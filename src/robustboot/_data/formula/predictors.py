"""The levels and means of a formula's variables, before any transform."""

from typing import Any

import numpy as np
import pandas as pd

from robustboot._data.design import Recipe
from robustboot._data.options import MAX_COLUMNS
from robustboot._data.predictors import Predictors, Term, add_covariate

from .coding import term_name
from .factors import factors_of
from .recipe import FormulaRecipe
from .variables import holds_numbers


def _codings(recipe: FormulaRecipe, name: str) -> list[list[Any]]:
    """The levels of each categorical factor that reads this variable."""
    return [
        recipe.coding.levels(factor.expr)
        for factor in factors_of(recipe.coding.terms)
        if factor.expr in recipe.categorical and name in recipe.evaluator.inputs(factor)
    ]


def _levels(values: Any, codings: list[list[Any]]) -> tuple[Any, ...] | None:
    """None for a measurement, even one that the formula cuts into classes."""
    is_measured = values.dtype.kind in "Mm" or (holds_numbers(values) and pd.api.types.infer_dtype(values) != "boolean")
    if is_measured and not codings:
        return None
    levels = pd.Categorical(values).remove_unused_categories().categories.tolist()
    if len(levels) > (max(map(len, codings)) if is_measured else MAX_COLUMNS + 1):
        return None
    for coded in codings:  # which may have an order of its own, and writes 2.0 as 2
        if (present := set(levels)) <= set(coded):
            return tuple(level for level in coded if level in present)
    return tuple(levels)


def of_formula(recipe: Recipe) -> Predictors:
    assert isinstance(recipe, FormulaRecipe)
    terms = {}
    for term in recipe.coding.terms:
        variables = dict.fromkeys(name for factor in factors_of([term]) for name in recipe.evaluator.inputs(factor))
        terms[term_name(term)] = Term(tuple(variables), tuple(recipe.terms.get(term_name(term), ())))
    predictors = Predictors({}, {}, terms)
    for name in predictors.variables:
        values = recipe.rows.keep(recipe.evaluator.variables[name].array)
        if (levels := _levels(values, _codings(recipe, name))) is not None:
            predictors.levels[name] = levels
        elif holds_numbers(values):
            floats = values.to_numpy(np.float64, na_value=np.nan)
            add_covariate(predictors, name, floats, recipe.rows.counts_or_ones())
    return predictors
