"""The rows of all the groups, sorted and kept, from which any one group can be fitted again."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from robustboot._data.design import Columns, DesignData, Recipe
from robustboot._data.grouping import CodedRows, Grouping
from robustboot._data.keys import comparable, comparables, like_label
from robustboot._errors import FitError, Status
from robustboot._kernels.parallel import check_stop, run_in_pieces
from robustboot._results import Result, lazy
from robustboot._types import Flags, Integers, Seeds

from ..bootstrap.replicates import Execution
from ..model import FittedModel
from .batch import Figures, GroupAnalysis, GroupBatch, take_rows

PYTHON_SECONDS = 1e-4  # roughly, around one group's fit
Answer = TypeVar("Answer")


class Part(NamedTuple):
    """A batch, and the places of its groups, its parameters and its rows among all."""

    batch: GroupBatch
    groups: Integers
    columns: Integers
    places: Integers | None  # among the sorted rows; None if it has them all
    recipe: Recipe  # the batch has only its outline
    shares_recipe: bool

    def own_spans(self, spans: Integers) -> Integers:
        """From spans of all the sorted rows, those of its own."""
        return spans if self.places is None else self.places.searchsorted(spans)


def _sort(design: DesignData, grouping: Grouping, ranks: Integers | None) -> tuple[DesignData, Integers | None]:
    """A copy, since the result keeps the rows and they may be the caller's own; and the rows' places."""
    order, places = grouping.order, design.rows.kept
    if places is not None:
        assert ranks is not None
        order = np.argsort(places := ranks[places])
        places = places[order]
    if order is None:
        return take_rows(design, np.s_[:])._replace(x=design.x.copy(), y=design.y.copy()), places
    return take_rows(design, order), places


def sort_into_parts(
    coded: list[CodedRows], columns: list[Integers], grouping: Grouping, seeds: Seeds, drops: bool
) -> tuple[list[Part], Integers, Flags]:
    """Also each group's number of rows, and whether an incomplete one spoils it. Such a group is in no part."""
    ranks = grouping.ranks() if any(own.design.rows.kept is not None for own in coded) else None
    lengths = grouping.spans[:, 1] - grouping.spans[:, 0]
    parts, n_rows, spoiled = [], np.zeros(len(lengths), np.int64), (lengths > 0) & (not drops)
    for (design, groups, shares_recipe), own_columns in zip(coded, columns, strict=True):
        groups = np.arange(len(lengths)) if groups is None else groups
        ordered, places = _sort(design, grouping, ranks)
        spans = grouping.spans[groups] if places is None else places.searchsorted(grouping.spans[groups])
        n_complete, counts = spans[:, 1] - spans[:, 0], ordered.rows.counts
        n_rows[groups] = n_complete if counts is None else np.diff(np.r_[0, np.cumsum(counts)][spans])[:, 0]
        spoiled[groups] &= n_complete < lengths[groups]
        chosen = (n_complete > 0) & ~spoiled[groups]
        batch = GroupBatch(ordered, spans[chosen], seeds[groups[chosen]], len(own_columns))
        parts.append(Part(batch, groups[chosen], own_columns, places, design.recipe, shares_recipe))
    return parts, n_rows, spoiled


def seconds_each(analysis: GroupAnalysis, parts: list[Part]) -> float:
    """Roughly, for a group of the mean size."""
    n_rows, n_groups = sum(int(np.diff(part.batch.spans).sum()) for part in parts), sum(len(p.groups) for p in parts)
    return analysis.seconds(n_rows // max(n_groups, 1) + 1, max(len(part.recipe.names) for part in parts))


@dataclass(frozen=True, eq=False, repr=False)
class FittedGroups(Result):
    """What a `GroupFits` holds. The groups are numbered as in its flattened arrays."""

    analysis: GroupAnalysis
    grouping: Grouping
    parts: list[Part]
    figures: Figures  # without the replicates
    execution: Execution

    @lazy
    def has_estimate(self) -> Flags:
        return np.asarray(~np.isnan(self.figures.params).all(axis=1))

    @lazy
    def homes(self) -> Integers:
        """Each group's part, or -1, and its place in that; as (groups, 2)."""
        homes = np.full((self.grouping.labels.size, 2), -1)
        for j, part in enumerate(self.parts):
            homes[part.groups, 0], homes[part.groups, 1] = j, np.arange(len(part.groups))
        return homes

    @lazy
    def _numbers(self) -> dict[Hashable, int]:
        """By label. One that several windows have gives -1."""
        numbers = dict[Hashable, int]()
        for g, label in enumerate(comparables(self.grouping.labels.ravel())):
            numbers[label] = -1 if label in numbers else g
        return numbers

    def find(self, label: Any) -> int:
        first = self.grouping.labels.flat[0]
        if (g := self._numbers.get(comparable(like_label("the label", label, first)))) is None:
            raise KeyError(f"no group has the label {label!r}; the first has {first!r}")
        if g < 0:
            raise KeyError(f"several have the label {label!r}; give the rows an index or a time that has no ties")
        return g

    def describe(self, g: int) -> str:
        label = self.grouping.labels.flat[g]
        return f"the {'window' if self.grouping.rolling else 'group'} {label}"

    def solve(self, g: int) -> FittedModel:
        """A group's fit, which knows only the numbers in its complete rows."""
        j, place = self.homes[g]
        return self.analysis.solve(self.parts[j].batch.design_of(place))

    def solve_alone(self, g: int) -> FittedModel:
        """The fit that the single call gives: it also knows its rows' labels, those it dropped, and its formula."""
        (j, place), (start, stop) = self.homes[g], self.grouping.spans[g]
        if j < 0 and self.figures.status[g] == Status.NOT_FINITE:
            raise FitError('it has a missing or infinite value; missing="drop" leaves such rows out', Status.NOT_FINITE)
        if j < 0:
            raise FitError("it has too few complete rows, or lacks a level that the formula names", Status.TOO_FEW_ROWS)
        part, given, index = self.parts[j], self.grouping.given(g), self.grouping.rows.labels
        design, kept = part.batch.design_of(place), None
        if part.places is not None and len(design.y) < len(given):
            kept = part.places[slice(*part.batch.spans[place])] - start
        rows = design.rows._replace(
            n_given=int(stop - start), kept=kept, labels=None if index is None else index[given]
        )
        recipe = part.recipe
        if part.shares_recipe and not isinstance(recipe, Columns):
            from robustboot._data.formula.groups import recipe_alone

            recipe = recipe_alone(recipe, given, rows)
        return self.analysis.solve(design._replace(rows=rows, recipe=recipe))

    def each(self, call: Callable[[int], Answer], groups: Integers, seconds: float = 0) -> Iterator[tuple[int, Answer]]:
        """On the workers, and with a progress bar. The call fits a group again, and then takes about `seconds`."""

        def run(some: list[int]) -> list[Answer]:
            answers = []
            for g in some:
                check_stop()
                answers.append(call(g))
            return answers

        if not (chosen := groups.tolist()):
            return
        seconds += PYTHON_SECONDS + seconds_each(self.analysis, self.parts)
        for start, stop, answers in run_in_pieces(
            lambda start, stop: lambda: run(chosen[start:stop]), len(chosen), seconds_each=seconds, **self.execution
        ):
            yield from zip(chosen[start:stop], answers, strict=True)
