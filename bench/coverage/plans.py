"""MM fits under other ways of resampling: kept rows, clusters, blocks, and two fits at once."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size, relative_width
from .cells import CELLS, Cell
from .grid import Score

N_DATA_SETS = 4000
N_FOR_KEPT_ONLY = 2000
N_RESAMPLES = 999
KEPT_ONLY_SHAPES = ((30, 5), (100, 5))
N_CLUSTERS, CLUSTER_SIZE = 40, 10
SERIES_LENGTH, AUTOCORRELATION = 500, 0.5
BLOCK_LENGTH = round(SERIES_LENGTH ** (1 / 3))
MEDIATION_ROWS, MEDIATION_SLOPE = 200, 0.4


def _slope_intervals(X: Floats, y: Floats, rng: Generator, **plan: Any) -> Floats:
    """The first slope, then its limits under `plan` and under plain resampling of rows."""
    fit = rb.mm_regression(X, y)
    boots = (fit.bootstrap(N_RESAMPLES, rng=rng, progress=False, **options) for options in (plan, {}))
    return np.append(fit.params[1], [boot.conf_int()[1] for boot in boots])


def _scores(results: Floats, truth: float) -> list[Score]:
    """From rows that hold an estimate and then pairs of limits."""
    limits = results[:, 1:].reshape(len(results), -1, 2)
    return list(map(Score, coverage(limits, truth), relative_width(limits, results[:, 0])))


def _kept_only(cell: Cell, rng: Generator) -> Floats:
    problem = cell.draw(rng)
    return _slope_intervals(problem.X, problem.y, rng, kept_only=True)


def _clusters(rng: Generator) -> Floats:
    labels = np.repeat(np.arange(N_CLUSTERS), CLUSTER_SIZE)
    x, errors = rng.standard_normal((2, N_CLUSTERS))[:, labels] + rng.standard_normal((2, len(labels)))
    return _slope_intervals(x[:, None], x + errors, rng, clusters=labels)


def _series(rng: Generator) -> Floats:
    shocks = rng.standard_normal((2, SERIES_LENGTH))
    shocks[:, 0] /= np.sqrt(1 - AUTOCORRELATION**2)  # stationary from the start
    x, errors = lfilter([1], [1, -AUTOCORRELATION], shocks)
    return _slope_intervals(x[:, None], x + errors, rng, block_length=BLOCK_LENGTH)


def _mediation(rng: Generator) -> Floats:
    x, first_errors, second_errors = rng.standard_normal((3, MEDIATION_ROWS))
    mediator = MEDIATION_SLOPE * x + first_errors
    y = MEDIATION_SLOPE * (mediator + x) + second_errors
    fits = [rb.mm_regression(x[:, None], mediator), rb.mm_regression(np.column_stack([mediator, x]), y)]
    boot = rb.bootstrap(fits, N_RESAMPLES, rng=rng, progress=False)
    product = boot.transform(lambda params: params[1] * params[3], vectorized=True)
    return np.append(product.estimate, product.conf_int())


def run_kept_only(study: Study) -> None:
    count = study.size(N_FOR_KEPT_ONLY)
    rows = [
        [*cell, *_scores(study.simulate(str(cell), partial(_kept_only, cell), count), 1)]
        for cell in CELLS
        if (cell.n, cell.p) in KEPT_ONLY_SHAPES
    ]
    caption = f"{describe_size(count)} a cell, and {N_RESAMPLES} resamples."
    study.page.table("kept-only", ["n", "p", "errors", "`kept_only=True`", "all rows"], rows, caption)


def run_dependent(study: Study) -> None:
    rows, count = [], study.size(N_DATA_SETS)
    for label, call, trial, truth, low, high in (
        (f"{N_CLUSTERS} clusters", "`clusters=labels`", _clusters, 1, 92, 97),
        ("AR(1) series", f"`block_length={BLOCK_LENGTH}`", _series, 1, 91, 100),
        ("product of two slopes", "`rb.bootstrap([a, b]).transform(...)`", _mediation, MEDIATION_SLOPE**2, 93, 97),
    ):
        own, *plain = _scores(study.simulate(label, trial, count), truth)
        rows.append([label, call, own, plain[0] if plain else ""])
        study.page.target_range(f"{label}: coverage", [own.coverage], low, high)
    caption = f"{describe_size(count)} a row, and {N_RESAMPLES} resamples."
    study.page.table("dependent", ["data", "call", "covers", "resampling single rows"], rows, caption)
