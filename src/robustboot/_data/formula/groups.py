"""A formula's design for each of many groups: the one that the group's rows alone would give."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from robustboot._data.arrays import Numbers
from robustboot._data.design import DesignData
from robustboot._types import Integers

from .coding import Factors
from .factors import Evaluator
from .reading import BoundFormula


def _split(codes: Integers) -> list[Integers]:
    """The rows of each group that has any."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _with_the_same_levels(factors: Factors, kept: Integers, codes: Integers) -> list[Integers]:
    """The kept rows, in batches of groups that have the same levels of every factor."""
    levels = np.array([factor.values.codes[kept] for factor in factors.values() if factor.is_categorical])
    if not levels.size:
        return [np.arange(len(kept))]
    batches = defaultdict(list)
    for rows in _split(codes[kept]):
        batches[tuple(map(frozenset, levels[:, rows].tolist()))].append(rows)
    return [np.concatenate(groups) for groups in batches.values()]


def _one_group(formula: BoundFormula, whole: Evaluator, rows: Integers) -> DesignData:
    counts, precisions = (None if given is None else Numbers(given.values[rows]) for given in formula.weights)
    formula, evaluator = formula._replace(weights=(counts, precisions)), whole.take(rows)._replace(state={})
    factors = formula.evaluate(evaluator)
    design = formula.design(evaluator, factors, formula.settle(evaluator, factors, "drop"))
    return design._replace(rows=design.rows._replace(n_given=len(whole.index), kept=design.rows.keep(rows)))


def designs_by_group(formula: BoundFormula, codes: Integers) -> Iterator[DesignData]:
    """Each holds the complete rows of one group, or of several that are coded alike."""
    if (plain := formula.plain_design("drop")) is not None:
        yield plain
        return
    factors = formula.evaluate(evaluator := formula.evaluator())
    rows = formula.settle(evaluator, factors, "drop")
    if not any(evaluator.state.values()) and all(map(evaluator.is_row_wise, formula.factors)):
        batches = _with_the_same_levels(factors, rows.positions(), codes)
        readers = [partial(formula.design, evaluator, factors, rows.take(batch)) for batch in batches]
    else:
        readers = [partial(_one_group, formula, evaluator, own) for own in _split(codes)]
    errors = []
    for read in readers:
        try:
            yield read()
        except ValueError as error:  # a group that lacks the chosen reference level, say, must not stop the others
            errors.append(error)
    if len(errors) == len(readers):
        raise errors[0]
