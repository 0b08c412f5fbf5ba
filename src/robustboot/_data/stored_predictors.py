"""The levels and means from which marginal means are made, in a file."""

from robustboot._storage.labels import read_label, write_label
from robustboot._storage.record import Document, Record

from .predictors import Predictors, Term


def write_predictors(predictors: Predictors) -> Document:
    return {
        "levels": {name: list(map(write_label, levels)) for name, levels in predictors.levels.items()},
        "means": predictors.means,
        "terms": {name: {"variables": own.variables, "columns": own.columns} for name, own in predictors.terms.items()},
    }


def read_predictors(record: Record, n_columns: int) -> Predictors:
    def term(own: Record) -> Term:
        return Term(own["variables"].texts(), tuple(column.whole(0, n_columns - 1) for column in own["columns"].each()))

    terms = {name: term(own) for name, own in record["terms"].entries().items()}
    columns = sorted(column for own in terms.values() for column in own.columns)
    record["terms"].require(columns == list(range(n_columns)), "of each column once")
    return Predictors(
        {name: tuple(map(read_label, own.each(1))) for name, own in record["levels"].entries().items()},
        {name: own.number() for name, own in record["means"].entries().items()},
        terms,
    )
