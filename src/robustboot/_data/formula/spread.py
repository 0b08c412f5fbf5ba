"""A formula for the log spread, which has no response."""

from typing import Any

import numpy as np

from robustboot._data.arrays import Numbers
from robustboot._data.spread import SpreadDesign

from .reading import BoundFormula, bind_formula, value_names

PLACEHOLDER = "log_spread_"  # the response that the reader of formulas wants


def read_spread(text: str, columns: dict[Any, Any], n_rows: int, missing: str | None) -> SpreadDesign:
    """In all the rows, with NaN in the incomplete ones."""
    try:
        formula = bind_formula(f"{PLACEHOLDER} {text}", {**columns, PLACEHOLDER: np.zeros(n_rows)}, True, None, None)
        design = formula.read(missing)
    except ValueError as error:
        raise ValueError(f"in spread: {str(error).replace(PLACEHOLDER + ' ', '')}") from error
    if not design.intercept:
        raise ValueError(f"spread={text!r} must keep its intercept, which is the fit's scale")
    if not design.x.shape[1]:
        raise ValueError(f'spread={text!r} has no terms; use spread="equal"')
    return SpreadDesign(text, design.rows.expand(design.x), design.recipe, None)


def bind_spread(text: str, formula: BoundFormula, missing: str | None) -> tuple[BoundFormula, SpreadDesign]:
    """The regression's formula, which now drops the rows that lack a spread, and the spread's columns in all rows."""
    frame, responses = formula.frame, value_names([formula.response]) - value_names(formula.terms)
    columns = {key: frame.table[key] for name, key in frame.keys.items() if name not in responses}
    try:
        spread = read_spread(text, columns, frame.n_rows, missing)
    except ValueError as error:
        if used := [name for name in sorted(responses) if repr(name) in str(error)]:
            raise ValueError(f"the spread cannot depend on the response {used[0]!r}") from error
        raise
    if (incomplete := np.isnan(spread.x[:, 0])).any():
        counts, precisions = formula.weights
        counts = Numbers(np.ones(frame.n_rows)) if counts is None else counts
        if len(counts.values) == frame.n_rows:  # or else the reader names that mistake
            counts = counts._replace(values=np.where(incomplete, np.nan, counts.values))
        formula = formula._replace(weights=(counts, precisions))
    return formula, spread
