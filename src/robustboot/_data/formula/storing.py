"""A formula's recipe in a file: its variables, its factors, and how those make the columns of the design."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from formulaic.parser.types import Factor, Term

from robustboot._data.options import MAX_COLUMNS
from robustboot._data.rows import UsedRows
from robustboot._data.storing import Trust, read_positions
from robustboot._results import lazy
from robustboot._storage.labels import read_label, read_labels, write_label
from robustboot._storage.record import Document, Record

from .coding import Coding, term_name
from .expressions import Scope
from .factors import Evaluator, factors_of
from .products import Part, Product, Products
from .recipe import FormulaRecipe
from .stored_trees import read_tree, write_tree
from .stored_variables import read_stored_variable, write_variable
from .translate import tree_of
from .trees import Transform, Tree, Variable

MAX_PARTS = 4 * MAX_COLUMNS  # of any one kind: variables, factors, terms or products
N_CHECKED = 1000  # rows


@dataclass(frozen=True, eq=False)
class SavedFormula(FormulaRecipe):
    whole_column: list[str]

    @lazy
    def needs_other_rows(self) -> list[str]:
        return self.whole_column


def _checked_tree(evaluator: Evaluator, factor: Any) -> Tree:
    """A file must never predict anything but what the fit does."""
    try:
        tree = tree_of(evaluator, factor)
        if evaluator.trees is not None or isinstance(tree, Variable):
            return tree
        some = evaluator.take(slice(None, None, 1 + len(evaluator.index) // N_CHECKED))
        from_tree = some._replace(trees={factor.expr: tree}).evaluate(factor)
        if not some.evaluate(factor).matches(from_tree, slice(None)):
            raise ValueError("it gives other values each time")
    except (ValueError, TypeError, KeyError, NameError) as error:
        raise ValueError(
            f"the term {factor.expr} cannot be saved ({error}); make it a column before the fit"
        ) from error
    return tree


def write_formula(recipe: FormulaRecipe, keep_rows: bool) -> Document:
    coding, evaluator, products = recipe.coding, recipe.evaluator, recipe.coding.products
    if products is None:
        raise ValueError("a factor with a coder of its own, such as hashed(), cannot be saved; make its columns first")
    factors = {}
    for factor in factors_of(coding.terms):
        levels = products.levels.get(factor.expr)
        factors[factor.expr] = {
            "value": write_tree(_checked_tree(evaluator, factor)),
            "row_wise": factor.expr not in recipe.needs_other_rows,
            **(
                {"width": products.widths[factor.expr]}
                if levels is None
                else {"levels": list(map(write_label, levels))}
            ),
        }
    return {
        "names": coding.names,
        "variables": {
            name: {"key": write_label(key), **write_variable(evaluator.variables[name], keep_rows)}
            for name, key in recipe.keys.items()
        },
        "factors": factors,
        "terms": [
            {"factors": [factor.expr for factor in term.factors], "width": len(coding.columns.get(term_name(term), []))}
            for term in coding.terms
        ],
        "products": [
            {"multiplier": multiplier, "parts": [{"factor": factor, "coding": matrix} for factor, matrix in parts]}
            for multiplier, parts in products.products
        ],
        "used": recipe.rows.positions() if keep_rows else None,
    }


def _read_products(record: Record, factors: dict[str, Record], n_columns: int) -> Products:
    levels = {expr: read_labels(entry["levels"]) for expr, entry in factors.items() if entry.has("levels")}
    widths = {
        e: len(levels[e]) if e in levels else entry["width"].whole(1, MAX_COLUMNS + 1) for e, entry in factors.items()
    }
    record.require(all(widths.values()) and sum(widths.values()) <= 2 * MAX_PARTS, "of a limited number of levels")

    def part(entry: Record) -> Part:
        factor = entry["factor"].choice(factors)
        return Part(factor, entry["coding"].optional(lambda matrix: matrix.finite(widths[factor], None)))

    entries = record.each(1, MAX_PARTS)
    runs = [Product(entry["multiplier"].number(), list(map(part, entry["parts"].each(0, 64)))) for entry in entries]
    products = Products(levels, widths, runs)
    sizes = [list(map(products.width, run.parts)) for run in runs]
    record.require(sum(map(math.prod, sizes)) == n_columns, f"{n_columns} columns in all")
    return products._replace(
        products=[run for run, widths_of_parts in zip(runs, sizes, strict=True) if all(widths_of_parts)]
    )


def _read_terms(record: Record, trees: dict[str, Tree], n_columns: int) -> tuple[list[Any], dict[str, list[int]]]:
    def factor(entry: Record) -> Any:
        if (expr := entry.text()) not in trees:
            entry.require(expr.replace(".", "", 1).isdecimal(), "a factor or a number")
            return Factor(expr, eval_method="literal")
        tree = trees[expr]
        return Factor(expr, eval_method="lookup" if isinstance(tree, Variable) and tree.name == expr else "python")

    terms, columns, first = [], {}, 0
    for entry in record.each(1, MAX_PARTS):
        terms.append(Term(map(factor, entry["factors"].each(1, 64))))
        if width := entry["width"].whole(0, n_columns - first):
            columns[term_name(terms[-1])] = list(range(first, first + width))
            first += width
    record.require(sum(map(len, columns.values())) == n_columns, f"{n_columns} columns in all")
    record.require({used.expr for used in factors_of(terms)} == trees.keys(), "made of all the factors")
    return terms, columns


def read_formula(record: Record, trust: Trust, rows: UsedRows, has_rows: bool) -> FormulaRecipe:
    """`rows` are the fit's. Unless the file `has_rows`, they are only a stand-in."""
    names = record["names"].texts(1, MAX_COLUMNS + 1)
    variables, factors = record["variables"].entries(), record["factors"].entries()
    record.require(max(len(variables), len(factors)) <= MAX_PARTS, f"of at most {MAX_PARTS} variables and factors")
    trees = {expr: read_tree(entry["value"], trust) for expr, entry in factors.items()}
    record["variables"].require(all(tree.columns() <= variables.keys() for tree in trees.values()), "all that are used")
    terms, columns = _read_terms(record["terms"], trees, len(names))
    products, index = _read_products(record["products"], factors, len(names)), pd.RangeIndex(0)
    for expr, tree in trees.items():  # so that the limit on all the widths is one on the work
        factors[expr].require(
            not isinstance(tree, Transform) or tree.width == products.widths[expr], "of its own width"
        )
    if has_rows:
        rows = UsedRows(rows.n_given, read_positions(record["used"], rows.n_given), rows.labels, None, None)
        index = pd.RangeIndex(rows.n_given) if rows.labels is None else rows.labels
    series = {name: read_stored_variable(entry, name, index) for name, entry in variables.items()}
    return SavedFormula(
        Coding(terms, names, columns, products),
        Evaluator(series, index, Scope(), {}, trees),
        {name: read_label(entry["key"]) for name, entry in variables.items()},
        frozenset(products.levels),
        rows,
        [expr for expr, entry in factors.items() if not entry["row_wise"].flag()],
    )
