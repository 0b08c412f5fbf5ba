"""Marginal means and their comparisons, as contrasts of the parameters (Searle, Speed and Milliken 1980)."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.names import listed
from robustboot._data.options import flag
from robustboot._types import Flags, Floats, Integers

from ..terms import TermModel
from .expressions import Linear
from .grid import Grid, as_list, find_level, read_variables, show
from .reading import Contrasts, Heading
from .simultaneous import Family, RateMap, dunnett, mean_correlation, tukey

MAX_ROWS = 20_000
ROUNDING = 1e-14

MapFor = Callable[[float], RateMap]


def _check_rows(count: int, what: str) -> None:
    if count > MAX_ROWS:
        raise ValueError(f"{count:,} {what} are over the limit of {MAX_ROWS:,}; choose fewer with at=, by= or control=")


class _Layout(NamedTuple):
    """The cells of `factors`, within each cell of `by`."""

    grid: Grid
    factors: list[str]
    by: list[str]

    @staticmethod
    def of(model: TermModel, factors: Any, by: Any, at: Any) -> "_Layout":
        inner, outer = (read_variables(model.predictors, given) for given in (factors, () if by is None else by))
        if not inner:
            raise ValueError("name at least one factor")
        if repeated := [name for name in inner + outer if (inner + outer).count(name) > 1]:
            raise ValueError(f"{repeated[0]} is named twice among the factors and by")
        return _Layout(Grid.of(model, at), inner, outer)

    @property
    def shape(self) -> tuple[int, int]:
        return math.prod(self.grid.sizes(self.by)), math.prod(self.grid.sizes(self.factors))

    def means(self) -> Floats:
        """As (groups, cells, parameters)."""
        return self.grid.means(self.factors + self.by).reshape(*self.shape, -1)

    def cell_labels(self) -> list[str]:
        return [", ".join(map(show, cell)) for cell in self.grid.cells(self.factors)]

    def in_groups(self, labels: list[Any]) -> list[Any]:
        if not self.by:
            return labels
        groups = [", ".join(map("{} = {}".format, self.by, map(show, cell))) for cell in self.grid.cells(self.by)]
        return [f"{show(label)} | {group}" for group in groups for label in labels]

    def find_control(self, control: Any) -> int:
        values = as_list(control)
        if len(values) == 1 and len(self.factors) > 1:
            return find_level(", ".join(self.factors), values[0], self.cell_labels())
        if len(values) != len(self.factors):
            raise ValueError(f"control must be one level of {' and one of '.join(self.factors)}, not {control!r}")
        places = [find_level(name, v, self.grid.values[name]) for name, v in zip(self.factors, values, strict=True)]
        return int(np.ravel_multi_index(places, self.grid.sizes(self.factors), order="F"))

    def _others(self) -> dict[str, list[Any]]:
        return {name: values for name, values in self.grid.values.items() if name not in self.factors + self.by}

    def facts(self) -> dict[str, str]:
        averaged = [name for name, values in self._others().items() if len(values) > 1]
        held = [
            f"{name} = {values[0]:.5g}" if isinstance(values[0], float) else f"{name} = {values[0]}"
            for name, values in self._others().items()
            if len(values) == 1
        ]
        return {what: ", ".join(names) for what, names in (("averaged equally over", averaged), ("at", held)) if names}

    def notes(self, lost: Sequence[Any]) -> list[str]:
        terms = [set(term.variables) for term in self.grid.model.predictors.terms.values()]
        means, factors = self.grid.model.predictors.means, set(self.factors)
        partners = []
        for name, values in self._others().items():
            interacts = any(name in term and term & factors for term in terms)
            # A value that the user chose needs no warning.
            if interacts and (len(values) > 1 or values == [means.get(name)]):
                partners.append(name)
        notes = []
        if partners:
            notes.append(
                f"The effect of {', '.join(self.factors)} depends on {', '.join(partners)}, through an interaction, so "
                "these figures may mislead. Use by= or at= to see it at each value."
            )
        if lost:
            notes.append(
                f"Not estimable, since the design has empty cells or aliased columns: {listed(lost, '; ', show)}."
            )
        return notes

    def contrasts(
        self, matrix: Floats, labels: list[Any], method: str, maps: list[MapFor], *, tested: bool
    ) -> Contrasts:
        """`matrix` is as (groups, rows, parameters), and `maps` has one for each group if they are simultaneous."""
        flat, labels = matrix.reshape(-1, matrix.shape[2]), self.in_groups(labels)
        facts, name = self.facts(), ", ".join(self.factors)
        if maps:
            within = f", within each {', '.join(self.by)}" if self.by else ""
            facts["simultaneous"] = f"by {method}'s method{within}"
        notes = self.notes(list(compress(labels, self.grid.model.lacks_estimate(flat))))
        families = list(map(Family, np.arange(len(flat)).reshape(len(matrix), -1), maps))
        title, null = (f"Comparisons of {name}", np.zeros(len(flat))) if tested else (f"Marginal means of {name}", None)
        return Contrasts(Linear(flat), Heading(labels, null, title, name, facts, notes, families))


def marginal_means(model: TermModel, factors: Any, by: Any, at: Any, simultaneous: bool) -> Contrasts:
    layout = _Layout.of(model, factors, by, at)
    _check_rows(math.prod(layout.shape), "means")
    means = layout.means()
    labels = layout.grid.values[layout.factors[0]] if len(layout.factors) == 1 else layout.cell_labels()
    counts = [int(np.count_nonzero(~model.lacks_estimate(group))) for group in means]
    maps: list[MapFor] = []
    if flag("simultaneous", simultaneous):
        maps = [partial(dunnett, max(count, 1), 0.0) for count in counts]
    return layout.contrasts(means, labels, "Sidak", maps, tested=False)


def _for_all_pairs(pairs: Integers, estimable: Flags) -> MapFor:
    return partial(tukey, max(len(np.unique(pairs[:, estimable])), 2))


def _for_control(model: TermModel, differences: Floats) -> MapFor:
    known = len(differences) > 1 and model.has_errors
    correlation = mean_correlation(differences @ model.root("adjusted")) if known else 0.0
    return partial(dunnett, max(len(differences), 1), correlation)


def comparisons(model: TermModel, factors: Any, by: Any, at: Any, control: Any, simultaneous: bool) -> Contrasts:
    layout = _Layout.of(model, factors, by, at)
    n_groups, n_cells = layout.shape
    if n_cells < 2:
        name = layout.factors[0]
        raise ValueError(
            f"{name} has one value on the grid, so there is nothing to compare; give at={{{name!r}: [...]}}, or make "
            f"a number a factor with C({name}) in the formula"
        )
    _check_rows(n_groups * (math.comb(n_cells, 2) if control is None else n_cells - 1), "comparisons")
    if control is None:
        pairs = np.array(np.triu_indices(n_cells, 1))
    else:
        place = layout.find_control(control)
        pairs = np.array([np.delete(np.arange(n_cells), place), np.full(n_cells - 1, place)])
    means, cells = layout.means(), layout.cell_labels()
    differences = means[:, pairs[0]] - means[:, pairs[1]]
    differences[np.abs(differences) < ROUNDING * np.abs(means[:, pairs[0]])] = 0
    maps: list[MapFor] = []
    if flag("simultaneous", simultaneous):
        for group in differences:
            known = ~model.lacks_estimate(group)
            maps.append(_for_all_pairs(pairs, known) if control is None else _for_control(model, group[known]))
    cells = [f"({cell})" if "-" in cell or len(layout.factors) > 1 else cell for cell in cells]
    labels = [f"{cells[first]} - {cells[second]}" for first, second in pairs.T.tolist()]
    return layout.contrasts(differences, labels, "Tukey" if control is None else "Dunnett", maps, tested=True)
