"""A regression's recipe for new rows, whether of plain columns or of a formula, and what its columns leave open."""

from typing import Any

from robustboot._data.design import Columns, Recipe
from robustboot._data.storing import read_columns, write_columns
from robustboot._inference.storing.reading import Loading
from robustboot._storage.record import Document, Record

from ..aliasing import Aliases
from ..estimability import Estimability
from ..spec import Identification


def write_recipe(recipe: Any, keep_rows: bool) -> Document:
    if isinstance(recipe, Columns):
        return write_columns(recipe)
    from robustboot._data.formula.storing import write_formula  # formulaic is optional

    return write_formula(recipe, keep_rows)


def read_recipe(record: Record, loading: Loading) -> Recipe:
    if record.has("columns"):
        return read_columns(record)
    from robustboot._data.formula.storing import read_formula

    given = loading.given_rows
    return read_formula(record, loading.trust, loading.rows if given is None else given, given is not None)


def write_aliases(aliases: Aliases) -> Document:
    aliased, changes, centres, spreads = aliases
    return {"aliased": aliased, "changes": changes, "centres": centres, "spreads": spreads}


def read_aliases(record: Record, p: int) -> Aliases:
    aliased = record["aliased"].flags(p)
    changes = record["changes"].floats(int(aliased.sum()), p)
    return Aliases(aliased, changes, record["centres"].floats(p), record["spreads"].floats(p))


def write_estimability(estimability: Estimability) -> Document:
    root, lone, silent, drift = estimability.identification
    return {"root": root, "lone": lone, "silent": silent, "drift": drift}


def read_estimability(record: Record, p: int) -> Estimability:
    root, lone, silent = (record[key].floats(p, p) for key in ("root", "lone", "silent"))
    return Estimability(Identification(root, lone, silent, record["drift"].floats(p)))
