"""Formulas, through formulaic.

formulaic sees only complete rows, in one pandas frame with a fresh index. The missing rows are settled first,
and levels are checked here, because its own handling drops rows and maps unseen levels without an error.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._engine import Floats
from .._errors import import_extra
from .arrays import Numbers
from .design import INTERCEPT, Columns, Design
from .expressions import Scope, distinct, names_in
from .frames import as_frame
from .options import MOST_COLUMNS, check_size
from .rows import Rows, settle_rows
from .variables import like, read_variable, used_levels

COLUMN_ONE = "`1`"


def column_or_values(data: Any, given: Any) -> Any:
    """Beside a formula, weights and labels may be named instead of given."""
    if not isinstance(given, str):
        return given
    frame = as_frame("the data", data)
    if given not in frame.columns:
        raise ValueError(f"the data have no column {given!r}")
    return frame[given].to_native()


def take_groups(text: str, data: Any, groups: Any) -> tuple[Any, Any]:
    """The data and the labels. A column named as the groups is no predictor for a dot to stand for."""
    labels = column_or_values(data, groups)
    if isinstance(groups, str) and "." in text and not re.search(rf"(?<!\w){re.escape(groups)}(?!\w)", text):
        data = as_frame("the data", data).drop(groups).to_native()
    return data, labels


def _is_column(factor: Any) -> bool:
    return bool(factor.eval_method.value == "lookup")


def _variables(factors: Iterable[Any]) -> set[str]:
    return {name for factor in factors for name in ([factor.expr] if _is_column(factor) else names_in(factor.expr)[0])}


def _factors(side: Any) -> list[Any]:
    return list(dict.fromkeys(factor for term in side for factor in term.factors))


def _term_name(term: Any) -> str:
    return INTERCEPT if term == "1" else ":".join(factor.expr for factor in term.factors)


@contextmanager
def _evaluating() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # a NaN from a transform is reported by row, later
            yield
    except MemoryError:
        raise
    except Exception as error:  # the formula is the user's code, and may raise anything
        raise ValueError(f"the formula cannot be evaluated on these data: {error}") from error


class _Evaluator:
    """Of a formula's parts, on complete rows."""

    def __init__(self, columns: dict[str, Any], n_rows: int, context: dict[str, Any]) -> None:
        self.frame = import_extra("pandas", "formula").DataFrame(columns, index=range(n_rows), copy=False)
        self.columns, self.context = columns, context

    def matrix(self, spec: Any) -> Any:
        with _evaluating():
            return spec.get_model_matrix(self.frame, na_action="ignore", output="numpy", context=self.context)

    def levels(self, factor: Any, spec: Any = None) -> list[Any] | None:
        """Its levels, if the factor is categorical. No dummy column is built."""
        if _is_column(factor):
            values = self.columns[factor.expr]
            return None if isinstance(values, np.ndarray) else list(values.categories.tolist())
        transforms = import_extra("formulaic.transforms", "formula").TRANSFORMS
        evaluate = import_extra("formulaic.utils.stateful_transforms", "formula").stateful_eval
        layered = import_extra("formulaic.utils.layered_mapping", "formula").LayeredMapping
        scope = layered(layered(self.frame, name="data"), self.context, transforms)
        with _evaluating():
            values = evaluate(factor.expr, scope, {}, dict(spec.transform_state) if spec else {}, spec)
            if not factor.expr.startswith("C("):
                if (kind := getattr(values, "dtype", np.dtype(float)).kind) in "US":
                    raise TypeError(f"{factor.expr} gives an array of text; put it in C()")
                if kind in "biuf":
                    return None
            return distinct(values)


class FormulaRecipe(NamedTuple):
    spec: Any
    names: tuple[str, ...]
    variables: dict[str, Any]  # the predictors' values in the rows used
    scope: Scope

    @property
    def terms(self) -> dict[str, list[int]]:
        return {_term_name(term): list(columns) for term, columns in self.spec.term_indices.items() if columns}

    @property
    def factors(self) -> dict[str, dict[str, bool]]:
        categorical = self.spec.factor_contrasts
        return {_term_name(term): {f.expr: f in categorical for f in term.factors} for term in self.spec.terms}

    @property
    def categorical_variables(self) -> set[str]:
        return _variables(self.spec.factor_contrasts)

    def measurements(self) -> list[int | Floats]:
        """Each numeric predictor once, however many columns it makes: a term's one column, or else its own values."""
        categorical, columns = self.spec.factor_contrasts, self.terms
        found: list[int | Floats] = []
        covered: set[str] = set()
        for factor in sorted(_factors(self.spec.terms), key=lambda factor: not _is_column(factor)):
            names = sorted((_variables([factor]) & self.variables.keys()) - covered)
            if factor in categorical or not names:
                continue
            covered.update(names)
            own, values = columns.get(factor.expr, []), [self.variables[name] for name in names]
            found += own if len(own) == 1 else [v for v in values if v.dtype == np.float64]
        return found

    def whole_column_term(self, design: Callable[[], Floats]) -> str | None:
        computed = [factor for factor in _factors(self.spec.terms) if not _is_column(factor)]
        numeric = [self.variables[name] for name in sorted(_variables(computed) & self.variables.keys())]
        numeric = [values for values in numeric if values.dtype == np.float64]
        if not numeric or any("lag" in names_in(factor.expr)[1] for factor in computed):  # a lag is meant to look back
            return None
        # The rows with the largest values have quite other means, medians and ranks than the whole column.
        rows = np.unique([np.argpartition(-values, min(3, len(values) - 1))[:3] for values in numeric])
        whole = design()
        try:
            alone = self.read({name: values[rows] for name, values in self.variables.items()})
        except ValueError:
            return ", or ".join(factor.expr for factor in computed)
        differs = np.abs(alone - whole[rows]) > 1e-6 * np.abs(whole).max(axis=0)
        return next((term for term, columns in self.terms.items() if differs[:, columns].any()), None)

    def read(self, new: Any) -> Floats:
        frame, labels = as_frame("new", new), self.categorical_variables
        if absent := [name for name in self.variables if name not in frame.columns]:
            raise ValueError(f"new lacks the columns {absent}")
        given = {name: read_variable(frame[name], name in labels) for name in self.variables}
        complete = np.ones(len(frame), bool)
        for values, missing in given.values():
            complete &= np.isfinite(values) if values.dtype == np.float64 else ~missing
        n, kept = int(complete.sum()), slice(None) if complete.all() else complete
        if not n:
            return np.full((len(frame), len(self.names)), np.nan)
        columns = {name: like(name, given[name].values[kept], original) for name, original in self.variables.items()}
        evaluator = _Evaluator(columns, n, self.scope.context(n < len(frame)))
        for factor, known in self.spec.factor_contrasts.items():
            if unseen := [level for level in evaluator.levels(factor, self.spec) or () if level not in known.levels]:
                raise ValueError(f"{factor.expr} has the level {unseen[0]!r}, which the fit never saw")
        matrix = np.asarray(evaluator.matrix(self.spec), np.float64)
        if n == len(frame):
            return matrix
        design = np.full((len(frame), len(self.names)), np.nan)
        design[complete] = matrix
        return design


@lru_cache(128)
def _parse(text: str, available: tuple[str, ...], intercept: bool) -> Any:
    """`available` is what a dot stands for. The result is shared, so it must not be changed."""
    formulaic = import_extra("formulaic", "formula")

    def parse(names: Iterable[str]) -> Any:
        try:
            return formulaic.Formula.from_spec(text, context={"__formulaic_variables_available__": list(names)})
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            reason = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # without a terminal's colours
            raise ValueError(f"cannot read the formula {text!r}: {reason}") from error

    formula = parse(available)
    if not all(isinstance(getattr(formula, side, None), formulaic.SimpleFormula) for side in ("lhs", "rhs")):
        raise ValueError(f'the formula must have one response and one right side, like "y ~ x", not {text!r}')
    if "." in text:  # formulaic would leave y among the predictors of "center(y) ~ ."
        responses = _variables(_factors(formula.lhs))
        formula = parse(COLUMN_ONE if name == "1" else name for name in available if name not in responses)
    if COLUMN_ONE in text or COLUMN_ONE in _variables(_factors(formula.rhs)):
        raise ValueError("a column called 1 would be taken for the intercept; rename it")
    if not intercept and "1" in formula.rhs:
        formula.rhs.remove("1")
    return formula


def _resolve_names(formula: Any, present: list[str], n_rows: int) -> Scope:
    factors = _factors([*formula.lhs, *formula.rhs])
    if absent := [factor.expr for factor in factors if _is_column(factor) and factor.expr not in present]:
        raise ValueError(f"the data have no column {absent[0]!r}")
    if any(factor.expr == INTERCEPT for factor in _factors(formula.rhs)):
        raise ValueError(f"a predictor cannot be called {INTERCEPT!r}; rename it, or drop it and let the fit add one")
    used = _variables(factors)
    functions = {name for factor in factors if not _is_column(factor) for name in names_in(factor.expr)[1]}
    if both := functions.intersection(used, present):
        raise ValueError(f"the formula uses {min(both)!r} both as a column and as a function; rename the column")
    return Scope.of_caller(used.difference(present) | functions, n_rows)


def _check_width(formula: Any, evaluator: _Evaluator, suspects: list[Any]) -> None:
    """Refuse too many dummy columns before they are built."""
    n_levels = {factor: len(levels) for factor in suspects if (levels := evaluator.levels(factor))}
    for factor in _factors(formula.lhs):
        if factor in n_levels:
            raise ValueError(f"the response must be numeric, but {factor.expr} holds text or categories")
    widths = {term: math.prod(max(n_levels.get(f, 1) - 1, 1) for f in term.factors) for term in formula.rhs}
    if (width := sum(widths.values())) > MOST_COLUMNS + 1:
        widest = max(widths, key=widths.__getitem__)
        raise ValueError(
            f"the formula makes at least {width:,} columns, over the limit of {MOST_COLUMNS:,}; "
            f"{_term_name(widest)} alone makes {widths[widest]:,}"
        )
    check_size("the design", (len(evaluator.frame), width - 1))


def _plain_design(formula: Any, given: dict[str, Any], rows: Rows) -> Design | None:
    """A sum of numeric columns needs no evaluation, and then costs what arrays do, here and at `predict`."""
    terms = [*formula.lhs, *(term for term in formula.rhs if term != "1")]
    if len(formula.lhs) != 1 or not all(len(term.factors) == 1 and _is_column(term.factors[0]) for term in terms):
        return None
    response, *predictors = (term.factors[0].expr for term in terms)
    if not predictors or any(variable.values.dtype != np.float64 for variable in given.values()):
        return None
    check_size("the design", (rows.n_kept, len(predictors)))
    x, intercept = np.array([rows.keep(given[name].values) for name in predictors]).T, "1" in formula.rhs
    y = np.require(rows.keep(given[response].values), requirements="A")
    return Design(x, y, intercept, rows, Columns(tuple(predictors), True, intercept), response)


def read_formula(
    text: str, data: Any, intercept: bool, freq_weights: Any, var_weights: Any, missing: str | None
) -> Design:
    frame = as_frame("the data", data)
    present, named_weights = frame.columns, [given for given in (freq_weights, var_weights) if isinstance(given, str)]
    formula = _parse(text, tuple(name for name in present if name not in named_weights), intercept)
    factors = _factors([*formula.lhs, *formula.rhs])
    used, coded = _variables(factors), [factor for factor in factors if "C" in names_in(factor.expr)[1]]
    scope = _resolve_names(formula, present, len(frame))
    in_c = _variables(coded)
    given = {name: read_variable(frame.get_column(name), name in in_c) for name in present if name in used}
    if not given:
        raise ValueError(f"the formula {text!r} names no column of the data")

    labels, inputs = nw.maybe_get_index(frame), {}
    for name, (values, blank) in given.items():
        numbers = values if values.dtype == np.float64 else np.where(blank, np.nan, 0)
        inputs[f"column {name!r}"] = Numbers(numbers, None, labels)
    weights = column_or_values(data, freq_weights), column_or_values(data, var_weights)
    rows = settle_rows(inputs, *weights, missing)
    if not rows.n_kept:
        raise ValueError(f"none of the {rows.n_given} rows is complete")

    if (plain := _plain_design(formula, given, rows)) is not None:
        return plain

    texts = {name for name, variable in given.items() if not variable.is_numeric}
    columns = {name: rows.keep(variable.values) for name, variable in given.items()}
    columns |= {name: used_levels(columns[name]) for name in texts}
    evaluator = _Evaluator(columns, rows.n_kept, scope.context(rows.kept is not None))
    suspects = [f for f in factors if f in coded or _variables([f]) & texts or "'" in f.expr]
    _check_width(formula, evaluator, suspects)
    matrices = evaluator.matrix(formula)
    spec, responses = matrices.rhs.model_spec, list(matrices.lhs.model_spec.column_names)
    if len(responses) != 1:
        raise ValueError(f"the response must be one numeric column, not {responses}")
    with _evaluating():
        x, y = np.asarray(matrices.rhs, np.float64), np.asarray(matrices.lhs, np.float64)[:, 0]
    names, intercept = tuple(spec.column_names), "1" in formula.rhs
    check_size("the design", (len(x), len(names) - intercept))
    if not names:
        raise ValueError("the formula has no terms, so there is nothing to fit")
    if not (np.isfinite(x).all() and np.isfinite(y).all()):  # made by a transform, such as the log of zero
        made = {
            "the design": Numbers(rows.expand(x, 0), names, labels),
            f"the response {responses[0]}": Numbers(rows.expand(y, 0)),
        }
        settle_rows(made, None, None, "drop" if missing == "drop" else "raise")
        x, y, rows = rows.expand(x), rows.expand(y), settle_rows(inputs | made, *weights, "drop")
        x, y, columns = rows.keep(x), rows.keep(y), {name: rows.keep(given[name].values) for name in given}
    predictors = _variables(_factors(formula.rhs))
    variables = {name: values.copy() for name, values in columns.items() if name in predictors}
    return Design(x[:, intercept:], y, intercept, rows, FormulaRecipe(spec, names, variables, scope), responses[0])
