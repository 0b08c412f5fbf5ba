"""A formula's design: formulaic's own on the same data, or an error.

formulaic evaluates every factor on all the rows. The incomplete rows are then settled, as for arrays, and
formulaic codes the rest.
"""

import keyword
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from robustboot._data.arrays import Numbers, read_vector
from robustboot._data.design import INTERCEPT, Columns, DesignData
from robustboot._data.frames import Frame, require_frame
from robustboot._data.indexes import name_row
from robustboot._data.labels import settle_clustered_rows
from robustboot._data.named import unlisted
from robustboot._data.options import check_size
from robustboot._data.rows import UsedRows, settle_rows
from robustboot._data.sequences import read_column
from robustboot._types import Flags

from .coding import Factors, code, keep_rows
from .expressions import Scope
from .factors import Evaluated, Evaluator, factors_of, is_column, parts_of
from .recipe import FormulaRecipe
from .variables import read_variables

COLUMN_ONE = "`1`"
R_SPELLINGS = {
    r"\^": "a power is written x**2",
    r"\b(factor|ordered)\(": "a factor is written C(g)",
    r"\brelevel\(": "a reference level is chosen by C(g, contr.treatment('b'))",
    r"\bns\(": "a natural spline is cr(x, df=4, constraints='center')",
    r"\bifelse\(": "ifelse is np.where",
    r"(?<![.\w])(sqrt|sin|cos|log1p|round)\(": "NumPy's functions start with np., as in np.sqrt(x)",
    r"\boffset\(": "an offset is subtracted from the response, as in I(y - z) ~ x",
}


@contextmanager
def _suggesting_spellings(text: str, names: Collection[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        advice = [advice for pattern, advice in R_SPELLINGS.items() if re.search(pattern, text)]
        for name in names:
            if keyword.iskeyword(name) and re.search(rf"[(`]{name}\b", text):
                advice.append(f"inside a call, the column {name} is written Q({name!r})")
            elif not (name.isidentifier() or name.isdigit()) and name in text and f"`{name}`" not in text:
                advice.append(f"the column {name} is written `{name}`")
        if advice:
            error.args = (f"{str(error).rstrip('.')}. Here {'; '.join(advice)}.",)
        raise


def value_names(terms: Iterable[Any]) -> set[str]:
    return {name for factor in factors_of(terms) for name in parts_of(factor).values}


@lru_cache(128)
def _parse(text: str, available: tuple[str, ...], intercept: bool) -> tuple[Any, list[Any]]:
    """The response's factor and the right side's terms. `available` is what a dot stands for."""

    def parse(names: Iterable[str]) -> Any:
        try:
            return Formula.from_spec(text, context={"__formulaic_variables_available__": list(names)})
        except (FormulaicError, SyntaxError) as error:
            reason = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # without a terminal's colours
            raise ValueError(f"cannot read the formula {text!r}: {reason}") from error

    formula = parse(available)
    if not all(isinstance(getattr(formula, side, None), SimpleFormula) for side in ("lhs", "rhs")):
        raise ValueError(f'the formula must have one response and one right side, like "y ~ x", not {text!r}')
    if "." in text:  # formulaic would leave y among the predictors of "center(y) ~ ."
        responses = value_names(formula.lhs)
        formula = parse(COLUMN_ONE if name == "1" else name for name in available if name not in responses)
    if COLUMN_ONE in text or COLUMN_ONE in value_names(formula.rhs):
        raise ValueError("a column called 1 would be taken for the intercept; rename it")
    if any(factor.expr == INTERCEPT for factor in factors_of(formula.rhs)):
        raise ValueError(f"a predictor cannot be called {INTERCEPT!r}; rename it, or drop it and let the fit add one")
    terms = [term for term in formula.rhs if intercept or term != "1"]
    if not terms:
        raise ValueError("the formula has no terms, so there is nothing to fit")
    if len(formula.lhs) != 1 or not factors_of(formula.lhs):
        raise ValueError(f"the response must be one numeric column, not {formula.lhs}")
    return formula.lhs[0], terms


def _gaps(evaluator: Evaluator, factor: Any, evaluated: Evaluated) -> Flags:
    """The rows that lack a value through no mistake: their input is missing, or a lag has no row to look back to."""
    blank = np.isnan(evaluated.numbers()).any(axis=1) & ~evaluated.compared_gaps
    made = blank & ~evaluator.lacks_input(factor)
    return np.asarray(blank & ~made if made.any() and evaluator.is_row_wise(factor) else blank)


class BoundFormula(NamedTuple):
    """A formula with its data."""

    text: str
    response: Any  # a term
    terms: list[Any]
    frame: Frame
    scope: Scope
    weights: tuple[Numbers | None, Numbers | None]
    clusters: Any = None

    @property
    def factors(self) -> list[Any]:
        return factors_of([self.response, *self.terms])

    def evaluator(self) -> Evaluator:
        variables, index = read_variables(self.frame, value_names([self.response, *self.terms]))
        return Evaluator(variables, index, self.scope, {})

    def evaluate(self, evaluator: Evaluator) -> Factors:
        with _suggesting_spellings(self.text, self.frame.keys):
            return {factor.expr: evaluator.evaluate(factor) for factor in self.factors}

    def settle(self, evaluator: Evaluator, factors: Factors, missing: str | None) -> UsedRows:
        """By default a missing value drops its row, and one that a transform makes from a present one is an error."""
        labels, gaps = self.frame.index, np.zeros(len(evaluator.index), bool)
        doubtful = [factor for factor in self.factors if not np.isfinite(factors[factor.expr].numbers()).all()]
        if missing is None:
            for factor in doubtful:
                gaps |= _gaps(evaluator, factor, factors[factor.expr])
        inputs = {"the data": Numbers(np.where(gaps, np.nan, 0), None, labels)}
        for factor in doubtful:
            evaluated, name = factors[factor.expr], f"{'column' if is_column(factor) else 'the term'} {factor.expr!r}"
            if missing != "drop" and (compared := evaluated.compared_gaps & ~gaps).any():
                raise ValueError(
                    f"{factor.expr} compares a missing value in {name_row(int(compared.argmax()), labels)}; "
                    'missing="drop" leaves such rows out, and fillna() in the formula gives them a value'
                )
            inputs[name] = Numbers(np.where(gaps, 0, np.abs(evaluated.numbers()).max(axis=1)), None, labels)
            settle_rows({name: inputs[name]}, None, None, missing or "raise")
        return settle_clustered_rows(inputs, *self.weights, self.clusters, missing)

    def design(self, evaluator: Evaluator, factors: Factors, rows: UsedRows) -> DesignData:
        if not rows.n_kept:
            raise ValueError(f"none of the {rows.n_given} rows is complete")
        kept = keep_rows(factors, np.s_[:] if rows.kept is None else rows.kept)
        left, right = ({f.expr: kept[f.expr] for f in factors_of(side)} for side in ([self.response], self.terms))
        if any(factor.is_categorical for factor in left.values()):
            raise ValueError(f"the response must be numeric, but {self.response} holds text or categories")
        (response, y), (coding, x) = code([self.response], left, rows.n_kept), code(self.terms, right, rows.n_kept)
        if len(response.names) != 1:
            raise ValueError(f"the response must be one numeric column, not {list(response.names)}")
        intercept = self.terms[0] == "1"
        check_size("the design", (len(x), len(coding.names) - intercept))
        if not (np.isfinite(x).all() and np.isfinite(y).all() and coding.names):
            raise ValueError("the formula's design has no columns, or its products overflow")
        keys = {name: key for name, key in self.frame.keys.items() if name in value_names(self.terms)}
        predictors = evaluator._replace(variables={name: evaluator.variables[name] for name in keys})
        categorical = frozenset(expr for expr, factor in right.items() if factor.is_categorical)
        recipe = FormulaRecipe(coding, predictors, keys, categorical, rows)
        return DesignData(x[:, intercept:], y[:, 0], intercept, rows, recipe, response.names[0], may_alias=True)

    def plain_design(self, missing: str | None) -> DesignData | None:
        """A sum of numeric columns needs no evaluation, and then costs what arrays do, here and at `predict`."""
        intercept = self.terms[0] == "1"
        terms = [self.response, *self.terms[intercept:]]
        if len(terms) < 2 or not all(len(term.factors) == 1 and is_column(term.factors[0]) for term in terms):
            return None
        response, *predictors = names = [term.factors[0].expr for term in terms]
        check_size("the design", (self.frame.n_rows, len(predictors)))
        values = {}
        for name in names:
            if not (column := read_column(self.frame.column(name))).is_numeric:
                return None
            values[name] = column.floats(name)
        inputs = {f"column {name!r}": Numbers(values[name], None, self.frame.index) for name in names}
        rows = settle_clustered_rows(inputs, *self.weights, self.clusters, missing)
        recipe = Columns(tuple(predictors), {name: self.frame.keys[name] for name in predictors}, intercept)
        x = np.array([rows.keep(values[name]) for name in predictors]).T
        return DesignData(x, rows.keep(values[response]), intercept, rows, recipe, response, may_alias=True)

    def read(self, missing: str | None) -> DesignData:
        if (plain := self.plain_design(missing)) is not None:
            return plain
        factors = self.evaluate(evaluator := self.evaluator())
        return self.design(evaluator, factors, self.settle(evaluator, factors, missing))


def _require_column(frame: Frame, name: str) -> None:
    if name in frame.keys:
        return
    advice = ""
    if name in frame.names:
        advice = "; it is a level of the index, which reset_index() makes a column"
    elif any(name.startswith(f"{column}.") for column in frame.keys):
        advice = f"; an attribute of a column is written I({name})"
    raise ValueError(f"the data have no column {name!r}{advice}")


def bind_formula(
    text: str, data: Any, intercept: bool, freq_weights: Any, var_weights: Any, *named: Any, clusters: Any = None
) -> BoundFormula:
    """Weights and clusters may be columns' names. A dot stands for no column so named, or among `named`."""
    frame = require_frame("the data", data)
    freq_weights, var_weights, clusters = map(unlisted, (freq_weights, var_weights, clusters))
    taken = [given for given in (freq_weights, var_weights, clusters, *named) if isinstance(given, str)]
    with _suggesting_spellings(text, frame.keys):
        response, terms = _parse(text, tuple(name for name in frame.keys if name not in taken), intercept)
        factors = factors_of([response, *terms])
        for factor in filter(is_column, factors):
            _require_column(frame, factor.expr)
    values, functions = value_names([response, *terms]), {name for f in factors for name in parts_of(f).functions}
    if both := functions & values & frame.keys.keys():
        raise ValueError(f"the formula uses {min(both)!r} both as a column and as a function; rename the column")
    if values.isdisjoint(frame.keys):
        raise ValueError(f"the formula {text!r} names no column of the data")
    counts, precisions = (
        None if given is None else read_vector(name, frame.named(given) if isinstance(given, str) else given)
        for name, given in (("freq_weights", freq_weights), ("var_weights", var_weights))
    )
    scope = Scope.of_caller(values - frame.keys.keys(), functions, frame.n_rows)
    labels = frame.named(clusters) if isinstance(clusters, str) else clusters
    return BoundFormula(text, response, terms, frame, scope, (counts, precisions), labels)
