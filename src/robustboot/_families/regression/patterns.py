"""The ways in which the spread of a regression's errors might vary: by level, or along a predictor.

They are read from the design, and no coding, order or unit of its columns changes them.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from robustboot._data.design import Recipe
from robustboot._types import Floats, Integers


class Shape(IntEnum):
    LEVEL = 0  # one in the rows of a level, and zero elsewhere
    TREND = 1  # a predictor's normal score
    BOTH_ENDS = 2  # the size of that score
    DISTANCE = 3  # from the predictor's median, over the greatest


class Pattern(NamedTuple):
    """A term that the logarithm of the spread might have."""

    shape: Shape
    name: str  # of the design's term
    columns: list[int]
    knots: Floats  # a level's values in those columns, or a predictor's distinct values
    heights: Floats  # the pattern at those knots

    def at(self, design: Floats) -> Floats:
        """Beyond the range of the data it stays as it is at the ends."""
        if self.shape == Shape.LEVEL:
            return np.asarray(np.all(np.abs(design[:, self.columns] - self.knots) <= self.heights, axis=1), np.float64)
        return np.interp(design[:, self.columns[0]], self.knots, self.heights)


def _distinct(column: Floats) -> tuple[Floats, Integers]:
    """A column's distinct values, and each row's place among them. The design is known only to rounding."""
    order = np.argsort(column)
    values, steps, places = column[order], np.ones(len(column), bool), np.empty(len(column), np.intp)
    np.not_equal(values[1:], values[:-1], out=steps[1:])
    distinct = values[steps]
    distances = np.abs(distinct - distinct[len(distinct) // 2])
    rounding = 1e-12 * (distances + np.sort(distances)[len(distinct) // 2]) + 1e-15 * np.abs(distinct)
    steps[steps] = np.append(True, distinct[1:] - distinct[:-1] > rounding[1:])
    places[order] = steps.cumsum() - 1
    return values[steps], places


def _levels(name: str, design: Floats, columns: list[int]) -> list[Pattern]:
    values = design[:, columns]
    tolerance = (1e-6 * np.ptp(values, axis=0) + 1e-14 * np.abs(values).max(axis=0)).clip(1e-300)
    first_rows = np.unique(np.round((values - values.min(axis=0)) / tolerance), axis=0, return_index=True)[1]
    return [Pattern(Shape.LEVEL, name, columns, values[row], tolerance) for row in first_rows]


def _along(name: str, column: int, knots: Floats, sizes: Floats) -> Iterator[Pattern]:
    from scipy.special import ndtri

    scores = ndtri((np.cumsum(sizes) - sizes / 2) / sizes.sum())
    distances = np.abs(knots - np.interp(0, scores, knots))
    yield Pattern(Shape.TREND, name, [column], knots, scores)
    yield Pattern(Shape.BOTH_ENDS, name, [column], knots, np.abs(scores))
    yield Pattern(Shape.DISTANCE, name, [column], knots, distances / distances.max())


def find_patterns(design: Floats, counts: Floats, recipe: Recipe) -> list[Pattern]:
    """`design` has the recipe's columns, in rows whose counts are positive."""
    patterns, categorical, flags = list[Pattern](), list[int](), dict[int, tuple[str, Integers]]()
    for name, columns in recipe.terms.items():
        factors = list(recipe.factors.get(name, {}).values())
        if factors and all(factors):
            categorical += columns
        if factors == [True]:
            patterns += _levels(name, design, columns)
        for column in columns if factors == [False] else []:
            knots, places = _distinct(design[:, column])
            if len(knots) == 2:
                flags[column] = name, places
            elif len(knots) > 2:
                patterns += _along(name, column, knots, np.bincount(places, counts).astype(np.float64))
    # Dummies that the user made: of one factor if no row has two, and otherwise each by itself.
    if flags and np.sum([places for _, places in flags.values()], axis=0).max() == 1:
        patterns += _levels(", ".join(name for name, _ in flags.values()), design, list(flags))
    else:
        patterns += [level for column, (name, _) in flags.items() for level in _levels(name, design, [column])]
    # The cells of an interaction, if the model gives each its own mean.
    if any(len(factors) > 1 and all(factors.values()) for factors in recipe.factors.values()):
        cells = _levels("the cells", design, categorical)
        patterns += cells if len(cells) <= len(categorical) + 1 else []
    return patterns
