"""A formula's factors, in formulaic's sense of the parts of a term: each evaluated by formulaic, on all the rows."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.utils.cast import as_columns
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from robustboot._data.text_times import check_text_order
from robustboot._types import Flags, Floats

from .expressions import Expression, Scope, scan
from .transforms import CORRECTED
from .trees import Tree
from .variables import holds_exact_numbers, holds_numbers

N_SPACED_ROWS = 8


def is_column(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def factors_of(terms: Iterable[Any]) -> list[Any]:
    """Once each, and without constants."""
    return list(dict.fromkeys(f for term in terms for f in term.factors if f.eval_method.value != "literal"))


def parts_of(factor: Any) -> Expression:
    return Expression(frozenset([factor.expr])) if is_column(factor) else scan(factor.expr)


class Evaluated(NamedTuple):
    values: Any  # floats of shape (n,) or (n, k), or a pandas Categorical
    metadata: Any  # formulaic's: the contrasts, the names of the columns
    # Rows with a value only because a comparison took a missing one for false.
    compared_gaps: Flags | np.bool_ = np.False_

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.values, pd.Categorical)

    def numbers(self) -> Floats:
        """As columns, with NaN in the rows that have no value."""
        values = np.where(self.values.codes < 0, np.nan, self.values.codes) if self.is_categorical else self.values
        columns = np.column_stack([values]) if values.ndim == 1 else values
        return (
            np.where(np.reshape(self.compared_gaps, (-1, 1)), np.nan, columns) if self.compared_gaps.any() else columns
        )

    def matches(self, other: "Evaluated", rows: Any) -> bool:
        """Whether `other` holds these rows' values."""
        own = self.values[rows]
        if self.is_categorical or other.is_categorical:
            return pd.Series(own).astype(object).equals(pd.Series(other.values).astype(object))
        typical = np.nan_to_num(np.median(np.abs(np.nan_to_num(self.values[:1000]))))
        return own.shape == other.values.shape and np.allclose(own, other.values, 1e-9, 1e-12 * typical, equal_nan=True)


Factors = dict[str, Evaluated]  # by their expressions


def _floats(values: Any) -> Floats:
    return np.asarray(pd.Series(values).to_numpy(np.float64, na_value=np.nan))


def _check_rows(expr: str, values: Any, index: Any) -> None:
    if np.ndim(values) == 0 or len(values) != len(index):
        raise ValueError(f"{expr} must give one value for each row")
    own = values.index if isinstance(values, pd.Series | pd.DataFrame) else index
    # A series made from an array is numbered afresh, which is harmless unless those numbers are the data's labels.
    if not own.equals(index) and (not isinstance(own, pd.RangeIndex) or own.isin(index.to_flat_index()).all()):
        raise ValueError(f"{expr} gives rows with other labels than the data's, or in another order")


def _tidy(expr: str, result: Any, index: Any) -> Evaluated:
    """Whatever the expression gave, as floats or categories."""
    result = FactorValues(result)
    values, metadata = result.__wrapped__, result.__formulaic_metadata__
    if isinstance(columns := as_columns(result), dict):
        for column in columns.values():
            _check_rows(expr, column, index)
        floats = np.column_stack([*map(_floats, columns.values())])
        return Evaluated(floats, metadata.replace(column_names=tuple(columns)))
    _check_rows(expr, values, index)
    if metadata.kind.value == "categorical" or isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return Evaluated(pd.Categorical(values), metadata)
    values = values if hasattr(values, "dtype") else np.asarray(values)
    if holds_numbers(values):
        return Evaluated(_floats(values), metadata)
    if values.dtype.kind in "US":
        raise ValueError(f"{expr} gives an array of text; put it in C()")
    if (kind := pd.api.types.infer_dtype(values)).startswith(("date", "time", "period")):
        raise TypeError(f"{expr!r} holds dates or times; convert it to numbers, or put it in C()")
    if kind.startswith(("mixed", "complex")):
        raise TypeError(f"{expr!r} holds neither real numbers nor labels of one type")
    return Evaluated(pd.Categorical(values), metadata)


def _extremes(column: Floats) -> tuple[Any, ...]:
    """The rows of the least value, the greatest, and the first missing one."""
    missing = np.isnan(column)
    return np.where(missing, np.inf, column).argmin(), np.where(missing, -np.inf, column).argmax(), missing.argmax()


class Evaluator(NamedTuple):
    variables: dict[str, Any]  # pandas series
    index: Any  # theirs
    scope: Scope
    state: dict[str, Any]  # what transforms such as scale() learn on first use, and then keep
    trees: Mapping[str, Tree] | None = None  # by which a loaded fit evaluates its factors, in place of their text

    def inputs(self, factor: Any) -> dict[str, Any]:
        names = parts_of(factor).values if self.trees is None else self.trees[factor.expr].columns()
        return {name: self.variables[name] for name in sorted(names & self.variables.keys())}

    def take(self, rows: Any) -> "Evaluator":
        variables = {name: values.iloc[rows] for name, values in self.variables.items()}
        return self._replace(variables=variables, index=self.index[rows])

    def _run(self, expr: str, inputs: dict[str, Any], state: dict[str, Any], side: str | Tree | None = None) -> Any:
        """A factor, or one side of a comparison in it."""
        source = side or (expr if self.trees is None else self.trees[expr])
        names = LayeredMapping(LayeredMapping(inputs, name="data"), self.scope, CORRECTED)
        try:
            with np.errstate(all="ignore"):  # a NaN from a transform is reported by row, later
                return stateful_eval(source, names, {}, state, None) if isinstance(source, str) else source.run(inputs)
        except MemoryError:
            raise
        except Exception as error:  # the formula is the user's code, and may raise anything
            raise ValueError(f"{expr} cannot be evaluated on these data: {error}") from error

    def _in_floats(self, expr: str, inputs: dict[str, Any], exact: list[str]) -> Evaluated | None:
        """Integers overflow in silence, so arithmetic is done in floats, unless that would lose digits instead."""
        floats = {name: inputs[name].astype("Float64").astype(np.float64) for name in exact}
        state = deepcopy(self.state)
        try:
            evaluated = _tidy(expr, self._run(expr, inputs | floats, state), self.index)
        except ValueError:
            if "^" in expr:  # of integers, Python would take it for exclusive or
                raise
            return None
        rounded = any(values.abs().max() >= 2**53 for values in floats.values())
        if evaluated.is_categorical or (rounded and not (np.abs(evaluated.values) >= 2**63).any()):
            return None
        self.state.update(state)
        return evaluated

    def _check_orderings(self, expr: str, inputs: dict[str, Any]) -> None:
        """Text is compared by the alphabet, even if it spells dates or numbers."""
        orderings: Sequence[Sequence[str | Tree]] = (
            scan(expr).orderings
            if self.trees is None
            else [sides for node in self.trees[expr].walk() for sides in node.orderings()]
        )
        for sides in orderings:
            try:
                values = [pd.Series(self._run(expr, inputs, deepcopy(self.state), side)) for side in sides]
            except (ValueError, TypeError):  # it is no column: a lambda's argument, say
                continue
            if all(pd.api.types.infer_dtype(side) == "string" for side in values):
                check_text_order(
                    f"the comparison in {expr}", {text for side in values for text in side.dropna().unique()}
                )

    def evaluate(self, factor: Any) -> Evaluated:
        expr, inputs = factor.expr, self.inputs(factor)
        if is_column(factor):
            return _tidy(expr, inputs[expr], self.index)
        exact = [name for name, values in inputs.items() if holds_exact_numbers(values)]
        evaluated = self._in_floats(expr, inputs, exact) if exact else None
        evaluated = evaluated or _tidy(expr, self._run(expr, inputs, self.state), self.index)
        if not (sides := scan(expr).compared if self.trees is None else self.trees[expr].compared()):
            return evaluated
        if any(values.dtype.kind == "O" for values in inputs.values()):
            self._check_orderings(expr, inputs)
        gaps = np.zeros(len(self.index), bool)
        for side in sides:
            with suppress(ValueError):  # it is no column: a lambda's argument, say
                gaps |= np.asarray(pd.isna(self._run(expr, inputs, deepcopy(self.state), side)))
        return evaluated._replace(compared_gaps=gaps & ~np.isnan(evaluated.numbers()).any(axis=1))

    def lacks_input(self, factor: Any) -> Flags:
        lacking = np.zeros(len(self.index), bool)
        for values in self.inputs(factor).values():
            lacking |= pd.isna(values.array)
        return lacking

    def is_row_wise(self, factor: Any) -> bool:
        """Whether a row's value stays the same in other company, as it does not under x.shift() or x / x.max().

        Every row is tried in half the data, reversed. Some, with every extreme of the input and the result among
        them, are also tried alone.
        """
        if is_column(factor):
            return True
        own, whole = self._replace(variables=self.inputs(factor)), self.evaluate(factor)
        ranks = [pd.factorize(values, sort=values.dtype != object)[0] for values in own.variables.values()]
        columns = [*whole.numbers().T, *(np.where(rank < 0, np.nan, rank) for rank in ranks)]
        rows = np.arange(len(self.index))
        alone = {*rows[:: 1 + len(rows) // N_SPACED_ROWS], *(row for column in columns for row in _extremes(column))}
        trials = [rows[::-2], rows[-2::-2], *(rows[[row]] for row in alone)]
        try:
            return all(whole.matches(own.take(trial).evaluate(factor), trial) for trial in trials if len(trial))
        except (ValueError, TypeError):
            return False
