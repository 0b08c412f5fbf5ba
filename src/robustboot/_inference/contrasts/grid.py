"""The reference grid: every combination of the factors' levels, with the covariates at their means."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.names import unknown
from robustboot._data.predictors import Predictors
from robustboot._data.sequences import read_column
from robustboot._types import Floats, Integers

from ..terms import TermModel

MAX_GRID_VALUES = 50_000_000


def as_list(given: Any) -> list[Any]:
    """One value, or several."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        return [given.item() if isinstance(given, np.ndarray) else given]
    return list(given)


def show(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def find_level(name: str, value: Any, levels: Sequence[Any]) -> int:
    """By the level itself, or by how it prints."""
    for key in (lambda level: level, show):
        if key(value) in (keys := list(map(key, levels))):
            return keys.index(key(value))
    raise unknown(f"a level of {name}", value, levels)


def read_variables(predictors: Predictors, given: Any) -> list[str]:
    """A term, such as C(g) or a:b, stands for its variables."""
    found, known = list[str](), predictors.variables
    for name in as_list(given):
        if not isinstance(name, str):
            raise TypeError(f"a predictor's name is text, not {name!r}")
        if name in known:
            found.append(name)
        elif name in predictors.terms and predictors.terms[name].variables:
            found += predictors.terms[name].variables
        else:
            raise unknown("a predictor of the model", name, known)
    return found


def _read_values(predictors: Predictors, name: str, given: Any) -> list[Any]:
    values, levels = as_list(given), predictors.levels.get(name)
    if not values or read_column(values).missing().any():
        raise ValueError(f"at must give {name} one or more values, none of them missing")
    numeric = all(isinstance(value, Real) for value in [*values, *(levels or ())])
    if levels is not None and not numeric:  # numbers may be a covariate's, and the design refuses any that are not
        values = [levels[find_level(name, value, levels)] for value in values]
    elif name in predictors.means and not numeric:
        raise TypeError(f"at must give {name} numbers, not {given!r}")
    return list(dict.fromkeys(value.item() if isinstance(value, np.number) else value for value in values))


def _combinations(sizes: Sequence[int]) -> Integers:
    """As (variables, combinations), with the first variable changing fastest."""
    return np.indices(sizes[::-1]).reshape(len(sizes), math.prod(sizes))[::-1]


class Grid(NamedTuple):
    model: TermModel
    values: dict[str, list[Any]]  # of each variable

    @staticmethod
    def of(model: TermModel, at: Any) -> "Grid":
        if not isinstance(at, Mapping | None):
            raise TypeError(f"at must map predictors to their values, as in {{'x': [0, 1]}}, not {at!r}")
        predictors = model.predictors
        values = {name: list(levels) for name, levels in predictors.levels.items()}
        values |= {name: [mean] for name, mean in predictors.means.items()}
        for key, given in (at or {}).items():
            name, *others = read_variables(predictors, key)
            if others or (key != name and name not in predictors.levels):  # np.log(x) = 1 is not x = 1
                raise ValueError(f"at takes the data's own columns, such as {name!r}, and not the term {key!r}")
            values[name] = _read_values(predictors, name, given)
        if lacking := [name for name in predictors.variables if name not in values]:
            raise ValueError(f"{lacking[0]} has neither levels nor a mean; give it a value with at=")
        return Grid(model, {name: values[name] for name in predictors.variables})

    def sizes(self, variables: Iterable[str]) -> list[int]:
        return [len(self.values[name]) for name in variables]

    def cells(self, variables: Sequence[str]) -> list[tuple[Any, ...]]:
        """The values of these variables in each row of `means`."""
        places = _combinations(self.sizes(variables)).T.tolist()
        return [tuple(self.values[name][j] for name, j in zip(variables, row, strict=True)) for row in places]

    def _design(self, blocks: Sequence[tuple[str, ...]]) -> list[Floats]:
        """For each set of variables, at all their combinations, with the other variables at their first values."""
        counts = [math.prod(self.sizes(block)) for block in blocks]
        self._check_size(sum(counts))
        ends = np.cumsum(counts)
        places = {name: np.zeros(ends[-1], np.intp) for name in self.values}
        for block, count, end in zip(blocks, counts, ends, strict=True):
            for name, chosen in zip(block, _combinations(self.sizes(block)), strict=True):
                places[name][end - count : end] = chosen
        new = {name: [self.values[name][j] for j in chosen.tolist()] for name, chosen in places.items()}
        return np.split(self.model.design_at(new), ends[:-1])

    def _check_size(self, n_rows: int) -> None:
        k = len(self.model.params)
        if n_rows * k > MAX_GRID_VALUES:
            raise ValueError(
                f"a grid of {n_rows:,} cells and {k} parameters is over the limit of {MAX_GRID_VALUES:,} values; "
                "choose fewer with at="
            )

    def means(self, variables: Sequence[str]) -> Floats:
        """For each combination of these variables, the design's mean over all the others.

        A term is averaged over its own variables alone, so the whole grid, which can be vast, is never built.
        """
        self._check_size(math.prod(self.sizes(variables)))
        cells = dict(zip(variables, _combinations(self.sizes(variables)), strict=True))
        means = np.empty((math.prod(self.sizes(variables)), len(self.model.params)))
        columns: dict[tuple[str, ...], list[int]] = {}
        for term in self.model.predictors.terms.values():
            varying = tuple(name for name in term.variables if len(self.values[name]) > 1)
            columns.setdefault(varying, []).extend(term.columns)
        for (block, of_block), design in zip(columns.items(), self._design(list(columns)), strict=True):
            table = design[:, of_block].reshape(*self.sizes(block), len(of_block), order="F")
            table = table.mean(axis=tuple(j for j, name in enumerate(block) if name not in cells))
            means[:, of_block] = table[tuple(cells[name] for name in block if name in cells)]
        if not np.isfinite(means).all():
            raise ValueError("the formula has no finite value at some point of the grid; choose others with at=")
        return means
