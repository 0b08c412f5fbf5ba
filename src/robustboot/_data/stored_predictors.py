"""The levels and means from which marginal means are made, in a file."""

from robustboot._storage.labels import read_label, write_label
from robustboot._storage.record import Document, Record

from .predictors import Predictors, Term


def write_predictors(predictors: Predictors) -> Document:
    return {
        "levels": {name: list(map(write_label, levels)) for name, levels in predictors.levels.items()},
        "means": predictors.means,
        "terms": {
            name: {"variables": term.variables, "columns": term.columns} for name, term in predictors.terms.items()
        },
    }


def read_predictors(record: Record, n_columns: int) -> Predictors:
    def term(entry: Record) -> Term:
        return Term(
            entry["variables"].texts(), tuple(column.whole(0, n_columns - 1) for column in entry["columns"].each())
        )

    terms = {name: term(entry) for name, entry in record["terms"].entries().items()}
    columns = sorted(column for stored in terms.values() for column in stored.columns)
    record["terms"].require(columns == list(range(n_columns)), "of each column once")
    return Predictors(
        {name: tuple(map(read_label, entry.each(1))) for name, entry in record["levels"].entries().items()},
        {name: entry.number() for name, entry in record["means"].entries().items()},
        terms,
    )
