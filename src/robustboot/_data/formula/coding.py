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
from .factors import Factors as Factors
from .products import Products, coded_products, level_codes, plain_products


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


def _materialise(spec: Any, factors: Factors, n_rows: int) -> Any:
    context = {
        expr: FactorValues(pd.Series(values) if isinstance(values, pd.Categorical) else values, metadata)
        for expr, (values, metadata, _) in factors.items()
    }
    try:
        return spec.get_model_matrix(pd.DataFrame(index=range(n_rows)), context=context)
    except MemoryError:
        raise
    except Exception as error:  # contrasts are the user's code too
        raise ValueError(f"the formula cannot be coded for these data: {error}") from error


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
    products: Products | None  # None if a factor has a coder of its own, as hashed() does
    spec: Any = None  # formulaic's, kept only then

    def levels(self, expr: str) -> list[Any]:
        """Of a categorical factor, in the order of its coding."""
        if self.products is not None:
            return self.products.levels[expr]
        return list(self.spec.encoder_state[expr][1].get("categories", ()))

    def apply(self, factors: Factors, n_rows: int) -> Floats:
        if self.products is not None:
            return self.products.apply(factors, n_rows)
        for expr, (_, state) in self.spec.encoder_state.items():
            if (known := state.get("categories")) is not None:
                values = pd.Categorical.from_codes(level_codes(expr, factors[expr].values, known), pd.Index(known))
                factors = factors | {expr: factors[expr]._replace(values=values)}
        return np.asarray(_materialise(self.spec, factors, n_rows), np.float64)


def code(terms: list[Any], factors: Factors, n_rows: int, *, full_rank: bool = True) -> tuple[Coding, Floats]:
    """Without `full_rank`, every level gets a dummy."""
    _check_width(terms, factors, n_rows)
    if all(not factor.is_categorical and factor.values.ndim == 1 for factor in factors.values()) and all(
        term == "1" or len(factors_of([term])) == len(term.factors) for term in terms
    ):
        names = tuple(map(term_name, terms))
        coding = Coding(terms, names, {name: [j] for j, name in enumerate(names)}, plain_products(terms))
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
    products = coded_products(spec, factors)
    coding = Coding(terms, tuple(spec.column_names), columns, products, spec if products is None else None)
    return coding, np.asarray(matrix, np.float64)
