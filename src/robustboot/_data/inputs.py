"""A regression's arguments, whether arrays, frames or a formula, as a design."""

from typing import Any

from .arrays import collect_together, read_matrix, read_vector
from .design import DesignData, name_columns
from .labels import settle_clustered_rows
from .named import KeptColumns, split_named
from .options import flag
from .spread import SpreadDesign, is_formula


def _keeping(design: DesignData, table: Any) -> DesignData:
    return design._replace(rows=design.rows._replace(columns=KeptColumns(table)))


def read_design(
    X: Any, y: Any, intercept: bool, freq_weights: Any, var_weights: Any, missing: str | None, clusters: Any = None
) -> DesignData:
    intercept = flag("intercept", intercept)
    given, y, freq_weights, var_weights, clusters = collect_together(X, y, freq_weights, var_weights, clusters)
    if isinstance(given, str):
        from .formula.reading import bind_formula

        formula = bind_formula(given, y, intercept, freq_weights, var_weights, clusters=clusters)
        return _keeping(formula.read(missing), formula.frame.table)
    X, freq_weights, var_weights, clusters = split_named(
        "X", given, freq_weights=freq_weights, var_weights=var_weights, clusters=clusters
    )
    predictors, response = read_matrix("X", X), read_vector("y", y)
    inputs = {"X": predictors, "y": response}
    rows = settle_clustered_rows(inputs, freq_weights, var_weights, clusters, missing or "raise")
    if predictors.keys is not None:
        rows = rows._replace(columns=KeptColumns(given))
    recipe = name_columns(predictors.keys, predictors.values.shape[1], intercept)
    if not (recipe.columns or intercept):
        raise ValueError("X has no columns and there is no intercept, so there is nothing to fit")
    name = response.names[0] if response.names else "y"
    return DesignData(rows.keep(predictors.values), rows.keep(response.values), intercept, rows, recipe, name)


def spread_of_columns(text: str, design: DesignData) -> SpreadDesign:
    """For a regression on plain columns, which the formula knows by their coefficients' names."""
    from .formula.spread import read_spread

    names, rows = design.recipe.names[design.intercept :], design.rows
    spread = read_spread(text, dict(zip(names, rows.expand(design.x).T, strict=True)), rows.n_given, None)
    return spread._replace(x=rows.keep(spread.x), predictors=names)


def read_with_spread(
    X: Any,
    y: Any,
    intercept: bool,
    freq_weights: Any,
    var_weights: Any,
    spread: str,
    missing: str | None,
    clusters: Any = None,
) -> tuple[DesignData, SpreadDesign | str]:
    """The design, and the columns of the spread's formula or else the word that was given."""
    if not is_formula(spread):
        return read_design(X, y, intercept, freq_weights, var_weights, missing, clusters), spread
    if not isinstance(X, str):
        design = read_design(X, y, intercept, freq_weights, var_weights, missing, clusters)
        return design, spread_of_columns(spread, design)
    from .formula.reading import bind_formula
    from .formula.spread import bind_spread

    y, freq_weights, var_weights, clusters = collect_together(y, freq_weights, var_weights, clusters)
    formula = bind_formula(X, y, flag("intercept", intercept), freq_weights, var_weights, clusters=clusters)
    complete, columns = bind_spread(spread, formula, missing)
    design = _keeping(complete.read(missing), formula.frame.table)
    if freq_weights is None and var_weights is None:
        design = design._replace(rows=design.rows._replace(counts=None))
    return design, columns._replace(x=design.rows.keep(columns.x))
