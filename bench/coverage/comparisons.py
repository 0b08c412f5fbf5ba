"""Simultaneous intervals of `compare`, on groups whose means are all equal."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..study.command import Study
from ..study.tally import describe_size

N_DATA_SETS = 2000
ESTIMATORS = {"MM": rb.mm_regression, "Huber": rb.m_regression}
COLUMNS = ("all pairs, fit", "all pairs, bootstrap", "control, fit", "control, bootstrap")


class Cell(NamedTuple):
    estimator: str
    n_groups: int
    size: int
    errors: str


TEN_OF_FIVE = tuple(Cell(estimator, 10, 5, errors) for estimator in ESTIMATORS for errors in ("normal", "t(3)"))
OTHERS = (Cell("MM", 4, 10, "normal"), Cell("MM", 10, 40, "normal"), Cell("MM", 5, 20, "unequal"))


def held(cell: Cell, rng: Generator) -> list[bool]:
    """For each of COLUMNS, whether every interval holds zero. One that is NaN does not."""
    group = np.repeat(np.arange(cell.n_groups), cell.size)
    y = rng.standard_t(3, len(group)) if cell.errors == "t(3)" else rng.standard_normal(len(group))
    if cell.errors == "unequal":
        y *= np.linspace(1, 3, cell.n_groups)[group]
    fit = ESTIMATORS[cell.estimator]("y ~ C(group)", {"group": group, "y": y})
    boot = fit.bootstrap(999, rng=rng, progress=False)
    tables = [result.compare("group", control=control) for control in (None, 0) for result in (fit, boot)]
    return [bool(np.all((table["lower"] <= 0) & (table["upper"] >= 0))) for table in tables]


def run(study: Study) -> None:
    count, covers = study.size(N_DATA_SETS), {}
    for cell in TEN_OF_FIVE + OTHERS:
        covers[cell] = 100 * study.simulate(f"compare: {cell}", partial(held, cell), count).mean(axis=0)
    rows = [[*cell, *(f"{share:.1f}" for share in shares)] for cell, shares in covers.items()]
    columns = ["estimator", "groups", "rows in each", "errors", *COLUMNS]
    study.page.table("comparisons", columns, rows, f"{describe_size(count)} a row, and 999 resamples.")
    values = np.concatenate([covers[cell] for cell in TEN_OF_FIVE])
    study.page.target_range("`compare`, ten groups of five: simultaneous coverage", values, 93, 98)
