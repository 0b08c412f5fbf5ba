"""A regression's data, from arrays, frames or a formula, and the recipe for reading new rows the same way."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._engine import Floats
from .arrays import read_matrix, read_vector
from .options import flag
from .rows import Rows, settle_rows

INTERCEPT = "Intercept"


class Recipe(Protocol):
    @property
    def names(self) -> tuple[str, ...]:
        """Of the coefficients."""

    @property
    def terms(self) -> dict[str, list[int]]:
        """The coefficients of each term."""

    @property
    def factors(self) -> dict[str, dict[str, bool]]:
        """What each term multiplies together, and whether each of those is categorical."""

    def whole_column_term(self, design: Callable[[], Floats]) -> str | None:
        """Any term, such as x - mean(x), whose value in a row changes with the other rows. `design` is the fit's."""

    def read(self, new: Any) -> Floats:
        """The design of new rows, intercept included, with NaN in the incomplete ones."""


class Columns(NamedTuple):
    """The recipe for plain columns. A frame is matched by name, if the fit was given names."""

    columns: tuple[str, ...]
    named: bool
    intercept: bool

    @property
    def names(self) -> tuple[str, ...]:
        return (INTERCEPT, *self.columns) if self.intercept else self.columns

    @property
    def terms(self) -> dict[str, list[int]]:
        return {name: [j] for j, name in enumerate(self.names)}

    @property
    def factors(self) -> dict[str, dict[str, bool]]:
        return {name: {name: False} for name in self.names}

    def whole_column_term(self, design: Callable[[], Floats]) -> None:
        return None

    def read(self, new: Any) -> Floats:
        if self.named and not isinstance(new, np.ndarray | list | tuple):
            from .frames import frame_columns

            if (design := frame_columns("new", new, self.columns, self.intercept)) is not None:
                return design
        values = read_matrix("new", new).values
        if values.shape[1] != len(self.columns):
            raise ValueError(f"new must have {len(self.columns)} columns, as the data had, not shape {np.shape(new)}")
        design = np.ones((len(values), len(self.names)))
        design[:, self.intercept :] = values
        return design


@cache
def numbered(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(n_columns))


class Design(NamedTuple):
    x: Floats  # the kept rows, without the intercept
    y: Floats
    intercept: bool
    rows: Rows
    recipe: Recipe
    response: str
    may_alias: bool = False  # whether dependent columns are left out, as in a formula, or are an error


def read_design(X: Any, y: Any, intercept: bool, freq_weights: Any, var_weights: Any, missing: str | None) -> Design:
    intercept = flag("intercept", intercept)
    if isinstance(X, str):
        from .formulas import read_formula

        return read_formula(X, y, intercept, freq_weights, var_weights, missing)
    predictors, response = read_matrix("X", X), read_vector("y", y)
    rows = settle_rows({"X": predictors, "y": response}, freq_weights, var_weights, missing or "raise")
    columns = predictors.names or numbered(predictors.values.shape[1])
    if not (columns or intercept):
        raise ValueError("X has no columns and there is no intercept, so there is nothing to fit")
    recipe = Columns(columns, predictors.names is not None, intercept)
    return Design(
        rows.keep(predictors.values),
        rows.keep(response.values),
        intercept,
        rows,
        recipe,
        response.names[0] if response.names else "y",
    )
