"""A formula's design for each of many groups: the one that the group's rows alone would give."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustboot._data.arrays import Numbers
from robustboot._data.design import DesignData, Recipe
from robustboot._data.frames import require_frame
from robustboot._data.grouping import CodedRows, Grouping, rows_in, without_overlap
from robustboot._data.labels import read_labels
from robustboot._data.rows import UsedRows
from robustboot._data.sequences import read_column
from robustboot._types import Flags, Floats, Integers

from .coding import Factors
from .factors import Evaluator, factors_of
from .reading import BoundFormula
from .recipe import FormulaRecipe
from .variables import like, read_variables


def _with_the_same_levels(factors: Factors, kept: Integers, grouping: Grouping) -> list[tuple[Integers, Integers]]:
    """Batches of groups that have the same levels of every factor, each with its rows among the kept ones."""
    levels = np.array([factor.values.codes[kept] for factor in factors.values() if factor.is_categorical])
    if not levels.size:
        return [(np.arange(len(grouping.spans)), np.arange(len(kept)))]
    ranks = grouping.ranks()[kept]
    order = np.argsort(ranks)
    levels, spans, batches = levels[:, order], ranks[order].searchsorted(grouping.spans), defaultdict(list)
    for g, (start, stop) in enumerate(spans.tolist()):
        if start < stop:
            batches[tuple(map(frozenset, levels[:, start:stop].tolist()))].append(g)
    return [(np.array(groups), order[rows_in(without_overlap(spans[groups]))]) for groups in batches.values()]


def _numbered(clusters: Any, rows: UsedRows) -> Floats:
    """For each row given, the place of its label among the others, or NaN."""
    column = read_column(clusters)
    labelled = rows._replace(kept=np.flatnonzero(~column.missing()))
    return np.asarray(labelled.expand(read_labels("clusters", column, labelled)[1].astype(np.float64)))


def _one_group(formula: BoundFormula, whole: Evaluator, rows: Integers) -> DesignData:
    counts, precisions = (None if given is None else Numbers(given.values[rows]) for given in formula.weights)
    clusters, evaluator = (
        None if formula.clusters is None else formula.clusters[rows],
        whole.take(rows)._replace(state={}),
    )
    formula = formula._replace(weights=(counts, precisions), clusters=clusters)
    factors = formula.evaluate(evaluator)
    design = formula.design(evaluator, factors, formula.settle(evaluator, factors, "drop"))
    return design._replace(rows=design.rows._replace(n_given=len(whole.index), kept=design.rows.keep(rows)))


def designs_by_group(formula: BoundFormula, grouping: Grouping) -> Iterator[CodedRows]:
    """Each holds the complete rows of one group, or of several that are coded alike."""
    if (plain := formula.plain_design("drop")) is not None:
        yield CodedRows(plain)
        return
    factors = formula.evaluate(evaluator := formula.evaluator())
    rows = formula.settle(evaluator, factors, "drop")
    if shared := not any(evaluator.state.values()) and all(map(evaluator.is_row_wise, formula.factors)):
        batches = _with_the_same_levels(factors, rows.positions(), grouping)
        readers = [(groups, partial(formula.design, evaluator, factors, rows.take(own))) for groups, own in batches]
    else:
        if formula.clusters is not None:
            formula = formula._replace(clusters=_numbered(formula.clusters, rows))
        readers = [
            (np.array([g]), partial(_one_group, formula, evaluator, grouping.given(g)))
            for g in range(len(grouping.spans))
        ]
    errors = []
    for groups, read in readers:
        try:
            yield CodedRows(read(), groups, shared)
        except ValueError as error:  # a group that lacks the chosen reference level, say, must not stop the others
            errors.append(error)
    if len(errors) == len(readers):
        raise errors[0] if errors else ValueError("no window has a complete row")


def recipe_alone(recipe: Recipe, given: Integers, rows: UsedRows) -> Recipe:
    """From one that several groups share, that of the group with these given rows, of which it uses `rows`."""
    assert isinstance(recipe, FormulaRecipe)
    return replace(recipe, evaluator=recipe.evaluator.take(given), rows=rows)


def has_unseen_level(recipe: Recipe, new: Any) -> Flags:
    """The new rows that the recipe would refuse for a level that its own rows lacked."""
    assert isinstance(recipe, FormulaRecipe)
    frame, own = require_frame("new", new).select("new", recipe.keys), recipe.evaluator
    unseen = np.zeros(frame.n_rows, bool)
    if not recipe.categorical:
        return unseen
    given, index = read_variables(frame, recipe.keys)
    variables = {name: like(own.variables[name], values) for name, values in given.items()}
    for factor in factors_of(recipe.coding.terms):
        if factor.expr not in recipe.categorical:
            continue
        known = recipe.coding.levels(factor.expr)
        if (evaluated := own._replace(variables=variables, index=index).evaluate(factor)).is_categorical:
            seen = np.array([level in known for level in evaluated.values.categories.tolist()] + [True])
            unseen |= ~seen[evaluated.values.codes]  # a missing value has the code -1
    return unseen
