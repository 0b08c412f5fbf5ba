"""A formula's coding in plain numbers: each run of columns is a product of coded factors.

formulaic decides the coding. New rows are coded from this record of it, which a file can hold.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Floats, Integers

from .factors import Evaluated, Factors, factors_of


class Part(NamedTuple):
    factor: str
    # A row for each of its levels or columns, and a column for each that they are coded as. None leaves them as is.
    matrix: Floats | None


class Product(NamedTuple):
    """Every product of one column from each part, the first part's varying fastest."""

    multiplier: float
    parts: list[Part]


def level_codes(expr: str, values: Any, known: list[Any]) -> Integers:
    """Each row's place among the levels that the fit saw."""
    places = {level: place for place, level in enumerate(known)}
    if unseen := [level for level in values.categories.tolist() if level not in places]:
        raise ValueError(f"{expr} has the level {unseen[0]!r}, which the fit never saw")
    return np.asarray(np.array([places[level] for level in values.categories])[values.codes])


class Products(NamedTuple):
    levels: dict[str, list[Any]]  # of each categorical factor
    widths: dict[str, int]  # of every factor: its levels, or its columns
    products: list[Product]

    def width(self, part: Part) -> int:
        return self.widths[part.factor] if part.matrix is None else part.matrix.shape[1]

    def _coded(self, part: Part, values: Any) -> Floats:
        """As (columns, rows)."""
        width = self.widths[part.factor]
        if part.factor in self.levels:
            codes = level_codes(part.factor, values, self.levels[part.factor])
            return np.asarray(np.arange(width)[:, None] == codes if part.matrix is None else part.matrix.T[:, codes])
        columns = values.reshape(len(values), -1).T
        if len(columns) != width:
            raise ValueError(f"{part.factor} gives {len(columns)} columns for these rows, but {width} for the data")
        return np.asarray(columns if part.matrix is None else part.matrix.T @ columns)

    def apply(self, factors: Factors, n_rows: int) -> Floats:
        runs = []
        with np.errstate(over="ignore", invalid="ignore"):
            for multiplier, parts in self.products:
                run = np.full((1, n_rows), multiplier)
                for part in parts:
                    run = (self._coded(part, factors[part.factor].values)[:, None] * run).reshape(-1, n_rows)
                runs.append(run)
        return np.concatenate(runs).T


def plain_products(terms: Iterable[Any]) -> Products:
    """Of terms that each multiply single numbers together."""
    products = [Product(1.0, [Part(factor.expr, None) for factor in factors_of([term])]) for term in terms]
    return Products({}, {part.factor: 1 for product in products for part in product.parts}, products)


def _matrix(factor: Evaluated, state: dict[str, Any], reduced: bool) -> Floats | None:
    if factor.is_categorical:
        if len(state["categories"]) == 1:
            return np.ones((1, int(not reduced)))
        return np.asarray(state["contrasts"].get_coding_matrix(reduced), np.float64)
    if not reduced:
        return None
    names = factor.metadata.column_names
    return np.delete(np.eye(len(names)), names.index(factor.metadata.drop_field), axis=1)


def coded_products(spec: Any, factors: Factors) -> Products | None:
    """From formulaic's record of how it coded these factors. None if one has a coder of its own."""
    states = {expr: spec.encoder_state.get(expr, (None, {}))[1] for expr in factors}
    if any("contrasts" not in states[e] and (f.is_categorical or f.metadata.encoder) for e, f in factors.items()):
        return None
    levels = {expr: list(states[expr]["categories"]) for expr, factor in factors.items() if factor.is_categorical}
    widths = {expr: len(levels[expr]) if expr in levels else f.values[0].size for expr, f in factors.items()}
    products = []
    for term in (term for structure in spec.structure for term in structure.scoped_terms):
        scoped = [(coded.factor.expr, coded.reduced) for coded in term.factors]
        parts = [Part(expr, _matrix(factors[expr], states[expr], reduced)) for expr, reduced in scoped]
        products.append(Product(float(term.scale), parts))
    return Products(levels, widths, products)
