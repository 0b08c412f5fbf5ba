"""What a fit keeps of its formula, to read new rows as it read its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from robustboot._data.frames import require_frame
from robustboot._data.rows import UsedRows
from robustboot._results import Result, lazy
from robustboot._types import Floats

from .coding import Coding, code, keep_rows, term_name
from .factors import Evaluator, Factors, factors_of, is_column
from .variables import holds_numbers, like, read_variables


@dataclass(frozen=True, eq=False)
class FormulaRecipe(Result):
    coding: Coding
    evaluator: Evaluator  # with the predictors, in all the rows given
    keys: dict[str, Any]  # by which the user's frame knew them
    categorical: frozenset[str]  # of the factors
    rows: UsedRows

    @property
    def names(self) -> tuple[str, ...]:
        return self.coding.names

    @property
    def terms(self) -> dict[str, list[int]]:
        return self.coding.columns

    @property
    def factors(self) -> dict[str, dict[str, bool]]:
        return {term_name(t): {f.expr: f.expr in self.categorical for f in factors_of([t])} for t in self.coding.terms}

    @property
    def categorical_variables(self) -> set[str]:
        factors = [factor for factor in factors_of(self.coding.terms) if factor.expr in self.categorical]
        return {name for factor in factors for name in self.evaluator.inputs(factor)}

    @property
    def variables(self) -> dict[str, Any]:
        """In the rows used: arrays of numbers, or pandas categoricals."""
        variables, labels = dict[str, Any](), self.categorical_variables
        for name, series in self.evaluator.variables.items():
            values = self.rows.keep(series.array)
            if not holds_numbers(values):
                variables[name] = pd.Categorical(values).remove_unused_categories()
            elif (name in labels or values.dtype.kind == "b") and not pd.isna(values).any():
                variables[name] = np.array(values.tolist())
            else:
                variables[name] = values.to_numpy(np.float64, na_value=np.nan)
        return variables

    def measurements(self) -> list[int | Floats]:
        """Each numeric predictor once, however many columns it makes: a term's one column, or else its own values."""
        found: list[int | Floats] = []
        variables = self.variables
        for factor in sorted(factors_of(self.coding.terms), key=lambda factor: not is_column(factor)):
            if factor.expr not in self.categorical and (names := variables.keys() & self.evaluator.inputs(factor)):
                own, values = self.terms.get(factor.expr, []), [variables.pop(name) for name in sorted(names)]
                found += own if len(own) == 1 else [v for v in values if v.dtype == float and np.isfinite(v).all()]
        return found

    @property
    def is_hierarchical(self) -> bool:
        terms = [set(factors) for factors in self.factors.values()]
        return all(term - {factor} in terms for term in terms for factor in term & self.categorical)

    def _used_factors(self) -> Factors:
        rows = self.rows.positions()
        return keep_rows({f.expr: self.evaluator.evaluate(f) for f in factors_of(self.coding.terms)}, rows)

    def design(self) -> Floats:
        """Of the rows used."""
        return self.coding.apply(self._used_factors(), self.rows.n_kept)

    def spans(self) -> dict[str, Floats] | None:
        if self.is_hierarchical:
            return None
        coding, design = code(self.coding.terms, self._used_factors(), self.rows.n_kept, full_rank=False)
        return {term: design[:, columns] for term, columns in coding.columns.items()}

    @lazy
    def needs_other_rows(self) -> list[str]:
        return [factor.expr for factor in factors_of(self.coding.terms) if not self.evaluator.is_row_wise(factor)]

    def read(self, new: Any) -> Floats:
        frame, own = require_frame("new", new).select("new", self.keys), self.evaluator
        given, index = read_variables(frame, self.keys)
        variables = {name: like(own.variables[name], values) for name, values in given.items()}
        evaluator, factors = own._replace(variables=variables, index=index), factors_of(self.coding.terms)
        design = np.full((frame.n_rows, len(self.names)), np.nan)
        if not frame.n_rows:
            return design
        if self.needs_other_rows and not all(variables[name].equals(own.variables[name]) for name in variables):
            raise _whole_column(self.needs_other_rows[0])
        evaluated, complete = {}, np.ones(frame.n_rows, bool)
        for factor in factors:
            evaluated[factor.expr] = values = evaluator.evaluate(factor)
            if values.is_categorical != (factor.expr in self.categorical):
                raise TypeError(f"{factor.expr} gives numbers in only one of the data and new")
            present = np.isfinite(values.numbers()).all(axis=1)
            # The data may have had no gap to show how the term fills one.
            fills_gaps = not is_column(factor) and (present & evaluator.lacks_input(factor)).any()
            if fills_gaps and not self.needs_other_rows and not evaluator.is_row_wise(factor):
                raise _whole_column(factor.expr)
            complete &= present
        if complete.all():
            return self.coding.apply(keep_rows(evaluated, np.s_[:]), frame.n_rows)
        if complete.any():
            design[complete] = self.coding.apply(keep_rows(evaluated, complete), int(complete.sum()))
        return design


def _whole_column(expr: str) -> ValueError:
    return ValueError(
        f"{expr} depends on the whole column, so it would mean something else in new rows; use center(), scale() or "
        "fixed numbers, or make the column before the fit"
    )
