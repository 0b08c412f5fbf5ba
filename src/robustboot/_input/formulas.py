"""Formulas, through formulaic.

formulaic sees only complete rows, in one pandas frame with a fresh index. The missing rows are settled first,
and levels are checked here, because its own handling drops rows and maps unseen levels without an error.
"""

import ast
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._engine import Flags, Floats
from .._errors import import_extra
from .arrays import Numbers
from .design import INTERCEPT, Design
from .frames import wrap
from .options import MOST_COLUMNS, check_size
from .rows import settle_rows


def _as_frame(name: str, data: Any) -> Any:
    frame = wrap(import_extra("pandas", "formula").DataFrame(dict(data)) if isinstance(data, Mapping) else data)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"with a formula, {name} must be a data frame or a dict of columns, not {type(data).__name__}")
    check_size(name, frame.shape[:1])
    return frame


def column_or_values(data: Any, given: Any) -> Any:
    """Beside a formula, weights and labels may be named instead of given."""
    if not isinstance(given, str):
        return given
    frame = _as_frame("the data", data)
    if given not in frame.columns:
        raise ValueError(f"the data have no column {given!r}")
    return frame[given].to_native()


def _names_in(expression: str) -> set[str]:
    quoted = {*re.findall(r"`([^`]*)`", expression), expression}
    try:
        tree = ast.parse(re.sub(r"`[^`]*`", "_", expression).strip())
    except SyntaxError:  # a bare column name with odd characters
        return quoted
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    called = {id(call.func) for call in calls}
    quoted |= {str(getattr(call.args[0], "value", "")) for call in calls if getattr(call.func, "id", "") == "Q"}
    return quoted | {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and id(node) not in called}


def _plain_column(name: str, column: Any) -> tuple[Any, Flags]:
    """NumPy numbers or a pandas categorical, the same from any library; and where it is missing."""
    pandas = import_extra("pandas", "formula")
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        missing = column.is_null().to_numpy()
        if column.dtype.is_integer() or column.dtype == nw.Boolean:  # so that levels read 2, not 2.0
            filled = column.fill_null(column.dtype != nw.Boolean and 0) if missing.any() else column
            return np.asarray(filled.to_numpy(), bool if column.dtype == nw.Boolean else np.int64), missing
        values = np.asarray(column.cast(nw.Float64).to_numpy(), np.float64)
        return values, np.isnan(values)
    if column.dtype.is_temporal():
        raise TypeError(f"column {name!r} holds {column.dtype}; convert it to numbers")
    native = column.to_native()
    if isinstance(native, pandas.Series):
        values = pandas.Categorical(native)
    else:
        values = pandas.Categorical(column.to_numpy(), column.dtype.categories if column.dtype == nw.Enum else None)
    kind = pandas.api.types.infer_dtype(values.categories)
    if column.dtype == nw.Object and kind in (
        "floating",
        "integer",
        "mixed-integer-float",
        "decimal",
        "empty",
    ):
        return np.append(np.asarray(values.categories, np.float64), np.nan)[values.codes], values.codes < 0
    if column.dtype == nw.Object and kind.startswith("mixed"):
        raise TypeError(f"column {name!r} mixes numbers and text")
    return values, values.codes < 0


def _complete_frame(columns: dict[str, tuple[Any, Flags]], complete: Flags) -> Any:
    kept = {name: values if complete.all() else values[complete] for name, (values, _) in columns.items()}
    kept = {
        name: values if isinstance(values, np.ndarray) else values.remove_unused_categories()
        for name, values in kept.items()
    }
    return import_extra("pandas", "formula").DataFrame(kept, index=range(int(complete.sum())), copy=False)


def _materialise(spec: Any, frame: Any) -> Any:
    errors = import_extra("formulaic.errors", "formula")
    try:
        with np.errstate(all="ignore"):  # a NaN from a transform is reported by row, later
            return spec.get_model_matrix(frame, na_action="ignore", output="numpy", context={})
    except errors.FormulaicError as error:
        raise ValueError(f"the formula cannot be evaluated on these data: {error}") from error


class FormulaRecipe(NamedTuple):
    spec: Any
    names: tuple[str, ...]
    variables: dict[str, bool]  # and whether each holds numbers

    @property
    def terms(self) -> dict[str, list[int]]:
        return {self._name(term): list(columns) for term, columns in self.spec.term_indices.items() if columns}

    @property
    def factors(self) -> dict[str, dict[str, bool]]:
        levels = self._levels()
        return {
            self._name(term): {factor.expr: factor.expr in levels for factor in term.factors}
            for term in self.spec.terms
        }

    @staticmethod
    def _name(term: Any) -> str:
        return INTERCEPT if term == "1" else ":".join(factor.expr for factor in term.factors)

    def _levels(self) -> dict[str, Any]:
        return {
            name: state["categories"] for name, (_, state) in self.spec.encoder_state.items() if "categories" in state
        }

    def _check_levels(self, frame: Any) -> None:
        formulaic = import_extra("formulaic", "formula")
        for expression, known in self._levels().items():
            if expression in frame:
                seen = frame[expression].unique()
            else:  # let formulaic evaluate it afresh, and read off the levels that it finds
                term = formulaic.parser.types.Term([formulaic.parser.types.Factor(expression, eval_method="python")])
                fresh = formulaic.ModelSpec(
                    [term], transform_state=dict(self.spec.transform_state), ensure_full_rank=False
                )
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    matrix = _materialise(fresh, frame)
                seen = matrix.model_spec.encoder_state[expression][1]["categories"]
                if not np.asarray(matrix).any(axis=1).all():  # outside the `levels` that the formula lists
                    seen = frame[min(_names_in(expression) & set(frame))].unique()
            if unseen := [level for level in np.asarray(seen).tolist() if level not in known]:
                raise ValueError(f"{expression} has the level {unseen[0]!r}, which the fit never saw")

    def read(self, new: Any) -> Floats:
        frame = _as_frame("new", new)
        if absent := [name for name in self.variables if name not in frame.columns]:
            raise ValueError(f"new lacks the columns {absent}")
        columns = {name: _plain_column(name, frame[name]) for name in self.variables}
        complete = ~np.any([np.zeros(len(frame), bool), *(missing for _, missing in columns.values())], axis=0)
        design = np.full((len(frame), len(self.names)), np.nan)
        if complete.any():
            for name, (values, _) in columns.items():
                if self.variables[name] and not isinstance(values, np.ndarray):
                    raise TypeError(f"column {name!r} held numbers in the data, but holds text or categories in new")
            plain = _complete_frame(columns, complete)
            self._check_levels(plain)
            for name in self._levels().keys() & set(plain):
                plain[name] = plain[name].astype("category")
            design[complete] = _materialise(self.spec, plain)
        return design


def _parse(text: str, columns: list[Any]) -> Any:
    formulaic = import_extra("formulaic", "formula")
    try:
        formula = formulaic.Formula(text, _context={"__formulaic_variables_available__": list(map(str, columns))})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"cannot read the formula {text!r}: {error}") from error
    if not all(isinstance(getattr(formula, side, None), formulaic.SimpleFormula) for side in ("lhs", "rhs")):
        raise ValueError(f'the formula must have one response and one right side, like "y ~ x", not {text!r}')
    return formula


def _used(side: Any, frame: Any) -> list[str]:
    names = {name for term in side for factor in term.factors for name in _names_in(factor.expr)}
    return [name for name in frame.columns if name in names]


def read_formula(
    text: str, data: Any, intercept: bool, freq_weights: Any, var_weights: Any, missing: str | None
) -> Design:
    frame = _as_frame("the data", data)
    formula = _parse(text, frame.columns)
    if not intercept and "1" in formula.rhs:
        formula.rhs.remove("1")
    predictors = _used(formula.rhs, frame)
    columns = {name: _plain_column(name, frame[name]) for name in {*_used(formula.lhs, frame), *predictors}}
    for name, (values, _) in columns.items():
        if len(getattr(values, "categories", ())) > 10 * MOST_COLUMNS and len(values.unique()) > 10 * MOST_COLUMNS:
            raise ValueError(f"column {name!r} has too many levels for the limit of {MOST_COLUMNS:,} columns")
    labels, inputs = nw.maybe_get_index(frame), {}
    for name in sorted(columns):
        values, absent = columns[name]
        numbers = values if values.dtype == np.float64 else np.where(absent, np.nan, 0)
        inputs[f"column {name!r}"] = Numbers(numbers, None, labels)
    if not inputs:
        raise ValueError(f"the formula {text!r} names no column of the data")
    weights = column_or_values(data, freq_weights), column_or_values(data, var_weights)
    rows = settle_rows(inputs, *weights, missing)
    if not rows.n_kept:
        raise ValueError(f"none of the {rows.n_given} rows is complete")

    matrices = _materialise(formula, _complete_frame(columns, rows.expand(np.ones(rows.n_kept, bool), False)))
    spec, (response, *others) = matrices.rhs.model_spec, matrices.lhs.model_spec.column_names
    if others or "[" in response.replace(text.split("~")[0].strip(" `"), ""):
        raise ValueError(f"the response must be one numeric column, not {[response, *others]}")
    x, y = np.asarray(matrices.rhs, np.float64), np.asarray(matrices.lhs, np.float64)[:, 0]
    names = tuple(spec.column_names)
    check_size("the design", x.shape)
    if not names:
        raise ValueError("the formula has no terms, so there is nothing to fit")
    if not (np.isfinite(x).all() and np.isfinite(y).all()):  # made by a transform, such as the log of zero
        made = {"the design": Numbers(rows.expand(x, 0), names, labels), response: Numbers(rows.expand(y, 0))}
        settle_rows(made, None, None, "drop" if missing == "drop" else "raise")
        x, y, rows = rows.expand(x), rows.expand(y), settle_rows(inputs | made, *weights, "drop")
        x, y = rows.keep(x), rows.keep(y)
    intercept = "1" in formula.rhs
    numeric = {name: isinstance(columns[name][0], np.ndarray) for name in predictors}
    return Design(x[:, intercept:], y, intercept, rows, FormulaRecipe(spec, names, numeric), response)
