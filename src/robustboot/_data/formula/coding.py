"""From evaluated factors to the columns of a design. formulaic does the coding, on the rows that are kept."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.materializers.types import FactorValues
from formulaic.parser.types import Factor, Term

from robustboot._data.design import INTERCEPT
from robustboot._data.options import MAX_COLUMNS, check_size
from robustboot._types import Floats

from .factors import Evaluated, factors_of

Factors = dict[str, Evaluated]  # by their expressions


def term_name(term: Any) -> str:
    return INTERCEPT if term == "1" else ":".join(factor.expr for factor in term.factors)


def _own_levels(values: Any) -> Any:
    """Only the levels that occur, as in R. Whole numbers read 2 and not 2.0, however they were stored."""
    used = np.bincount(values.codes, minlength=len(values.categories)) > 0
    levels = values.categories[used]
    if levels.dtype.kind == "f" and (levels == np.floor(levels)).all() and (np.abs(levels) < 2**53).all():
        levels = levels.astype(np.int64)
    return pd.Categorical.from_codes((np.cumsum(used) - 1)[values.codes], levels)


def keep_rows(factors: Factors, rows: Any) -> Factors:
    """`rows` must be complete."""
    return {
        expr: Evaluated(
            _own_levels(factor.values[rows]) if factor.is_categorical else factor.values[rows], factor.metadata
        )
        for expr, factor in factors.items()
    }


def _as_seen(expr: str, values: Any, known: list[Any]) -> Any:
    """formulaic would code a level that it never saw as the reference level."""
    places = {level: place for place, level in enumerate(known)}
    if unseen := [level for level in values.categories.tolist() if level not in places]:
        raise ValueError(f"{expr} has the level {unseen[0]!r}, which the fit never saw")
    codes = np.array([places[level] for level in values.categories])[values.codes]
    return pd.Categorical.from_codes(codes, pd.Index(known))


def _materialise(spec: Any, factors: Factors, n_rows: int) -> Any:
    context = {}
    for expr, (values, metadata, _) in factors.items():
        if (known := spec.encoder_state.get(expr, (None, {}))[1].get("categories")) is not None:
            values = _as_seen(expr, values, known)
        context[expr] = FactorValues(pd.Series(values) if isinstance(values, pd.Categorical) else values, metadata)
    try:
        return spec.get_model_matrix(pd.DataFrame(index=range(n_rows)), context=context)
    except MemoryError:
        raise
    except Exception as error:  # contrasts are the user's code too
        raise ValueError(f"the formula cannot be coded for these data: {error}") from error


def _multiply_out(terms: list[Any], factors: Factors, n_rows: int) -> Floats:
    design = np.ones((len(terms), n_rows))
    with np.errstate(over="ignore"):
        for column, term in zip(design, terms, strict=True):
            for factor in factors_of([term]):
                column *= factors[factor.expr].values
    return design.T


def _check_width(terms: Iterable[Any], factors: Factors, n_rows: int) -> None:
    """Refuse too many dummy columns before they are built."""
    dummies = {
        expr: max(len(factor.values.categories) - 1, 1) if factor.is_categorical else factor.values[0].size
        for expr, factor in factors.items()
    }
    widths = {term: math.prod(dummies[factor.expr] for factor in factors_of([term])) for term in terms}
    if (width := sum(widths.values())) > MAX_COLUMNS + 1:
        widest = max(widths, key=widths.__getitem__)
        raise ValueError(
            f"the formula makes at least {width:,} columns, over the limit of {MAX_COLUMNS:,}; "
            f"{term_name(widest)} alone makes {widths[widest]:,}"
        )
    check_size("the design", (n_rows, width - 1))


class Coding(NamedTuple):
    terms: list[Any]
    names: tuple[str, ...]
    columns: dict[str, list[int]]  # of each term
    spec: Any  # formulaic's; None if each term is a product of single numbers, which needs no coding

    def apply(self, factors: Factors, n_rows: int) -> Floats:
        if self.spec is None:
            return _multiply_out(self.terms, factors, n_rows)
        return np.asarray(_materialise(self.spec, factors, n_rows), np.float64)


def code(terms: list[Any], factors: Factors, n_rows: int, *, full_rank: bool = True) -> tuple[Coding, Floats]:
    """Without `full_rank`, every level gets a dummy."""
    _check_width(terms, factors, n_rows)
    if all(not factor.is_categorical and factor.values.ndim == 1 for factor in factors.values()) and all(
        term == "1" or len(factors_of([term])) == len(term.factors) for term in terms
    ):
        names = tuple(map(term_name, terms))
        coding = Coding(terms, names, {name: [j] for j, name in enumerate(names)}, None)
        return coding, coding.apply(factors, n_rows)
    # Each factor becomes a name to look up, so that formulaic takes its values as they are.
    looked_up = [
        Term(Factor(f.expr, eval_method="lookup") if f.expr in factors else f for f in t.factors) for t in terms
    ]
    formula = SimpleFormula(looked_up, _ordering="none")
    matrix = _materialise(
        ModelSpec(formula, na_action="ignore", output="numpy", ensure_full_rank=full_rank), factors, n_rows
    )
    spec = matrix.model_spec
    columns = {term_name(term): list(own) for term, own in spec.term_indices.items() if own}
    return Coding(terms, tuple(spec.column_names), columns, spec), np.asarray(matrix, np.float64)
