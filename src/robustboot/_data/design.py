"""A regression's data, and the recipe for reading new rows the same way."""

from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from robustboot._types import Floats

from .arrays import read_matrix
from .rows import UsedRows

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

    @property
    def is_hierarchical(self) -> bool:
        """Whether each term that has a factor comes with the term that lacks it."""

    def spans(self) -> dict[str, Floats] | None:
        """Each term's columns with a dummy for every level; None if hierarchical, where they would add nothing."""

    def read(self, new: Any) -> Floats:
        """The design of new rows, intercept included, with NaN in the incomplete ones."""


class Outline(NamedTuple):
    """A formula's recipe without the data that it holds, which an executor would pickle with every task."""

    names: tuple[str, ...]
    terms: dict[str, list[int]]
    factors: dict[str, dict[str, bool]]
    is_hierarchical: bool = True

    def spans(self) -> None:
        return None

    def read(self, new: Any) -> Floats:
        raise NotImplementedError("an outline cannot read new rows")


class Columns(NamedTuple):
    """The recipe for plain columns. A frame is matched by name, if the fit was given names."""

    columns: tuple[str, ...]
    keys: dict[str, Hashable] | None  # by which the user's frame knew them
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

    @property
    def is_hierarchical(self) -> bool:
        return True

    def spans(self) -> None:
        return None

    def read(self, new: Any) -> Floats:
        if self.keys is not None and not isinstance(new, list | tuple):
            from .frames import as_frame

            if (frame := as_frame("new", new)) is not None:
                try:
                    return frame.select("new", self.keys).floats("new", self.intercept)
                except TypeError as error:
                    raise TypeError(f"{str(error).partition(';')[0]}; it held numbers in the data") from error
        values = read_matrix("new", new).values
        if values.shape[1] != len(self.columns):
            raise ValueError(f"new must have {len(self.columns)} columns, as the data had, not shape {np.shape(new)}")
        design = np.ones((len(values), len(self.names)))
        design[:, self.intercept :] = values
        return design


def outline(recipe: Recipe) -> Recipe:
    return recipe if isinstance(recipe, Columns | Outline) else Outline(recipe.names, recipe.terms, recipe.factors)


@cache
def numbered(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(n_columns))


def name_columns(keys: dict[str, Hashable] | None, count: int, intercept: bool, option: str = "intercept") -> Columns:
    """By their keys, or else by number. `option` is the user's name for `intercept`."""
    if intercept and keys and INTERCEPT in keys:
        raise ValueError(f"X has a column called {INTERCEPT!r}; drop it or rename it, or pass {option}=False")
    return Columns(tuple(keys) if keys else numbered(count), keys, intercept)


class DesignData(NamedTuple):
    x: Floats  # the kept rows, without the intercept
    y: Floats
    intercept: bool
    rows: UsedRows
    recipe: Recipe
    response: str
    may_alias: bool = False  # whether dependent columns are left out, as in a formula, or are an error
