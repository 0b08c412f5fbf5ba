"""The first slope of a default MM fit, under every kind of interval and beside lmrob's."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

import robustboot as rb

from ..speed.problems import Floats
from ..study import lmrob
from ..study.command import Study
from ..study.page import span
from ..study.tally import coverage, describe_size, relative_width
from .cells import CELLS, Cell
from .studentised import N_RESAMPLES, studentised_interval

N_DATA_SETS = 4000
N_FOR_LMROB = 1000
N_FOR_STUDENTISED = 500

BOOT, FIT = "`boot.conf_int()`", "`fit.conf_int()`"
KINDS = {"percentile": "percentile", "basic": "basic", "BCa": "bca", "normal": "normal"}
OURS = (BOOT, FIT, *KINDS, "sandwich")


class Score(NamedTuple):
    coverage: float
    width: float

    def __str__(self) -> str:
        return f"{self.coverage:.1f} ({self.width:.2f})"


def _ours(cell: Cell, rng: Generator) -> Floats:
    """The estimate, then the limits of each of OURS."""
    problem = cell.draw(rng)
    fit = rb.mm_regression(problem.X, problem.y)
    boot = fit.bootstrap(rng=rng, progress=False)
    others = (boot.conf_int(kind=kind) for kind in KINDS.values())
    intervals = (boot.conf_int(), fit.conf_int(), *others, fit.conf_int(covariance="sandwich"))
    return np.concatenate([fit.params[1:2], *(interval[1] for interval in intervals)])


def _studentised(cell: Cell, rng: Generator) -> Floats:
    return studentised_interval(cell.draw(rng), rng)


def _lmrob(cell: Cell, generators: list[Generator]) -> Floats:
    problems = [cell.draw(rng) for rng in generators]
    fits = lmrob.fit_each(problems, [int(rng.integers(2**31)) for rng in generators])
    return np.asarray(
        fits.coefficients[:, 1:2] + fits.standard_errors[:, 1:2] * stdtrit(cell.n - cell.p, [0.025, 0.975])
    )


def _measure(study: Study, cell: Cell) -> tuple[dict[str, Score], int]:
    """Each interval's score, and the number of data sets for which lmrob gave none."""
    label, n_missing = str(cell), 0
    results = study.simulate(label, partial(_ours, cell), study.size(N_DATA_SETS))
    intervals = dict(zip(OURS, np.hsplit(results[:, 1:], len(OURS)), strict=True))
    intervals["studentised"] = study.simulate(label, partial(_studentised, cell), study.size(N_FOR_STUDENTISED))
    if lmrob.is_installed():
        limits = study.simulate_batches(label, partial(_lmrob, cell), study.size(N_FOR_LMROB))
        given = ~np.isnan(limits).any(axis=1)
        intervals["lmrob"], n_missing = limits[given], int(np.count_nonzero(~given))
    return {
        name: Score(float(coverage(limits, 1)), float(relative_width(limits, results[:, 0])))
        for name, limits in intervals.items()
    }, n_missing


def _judge(study: Study, scores: dict[Cell, dict[str, Score]]) -> None:
    for rows, large, low, high, widest in (("n ≥ 50", True, 93, 97, 1.2), ("n < 50", False, 91.5, 98, 1.3)):
        cells = [own for cell, own in scores.items() if (cell.n >= 50) == large]
        for name, slack in ((BOOT, 0), (FIT, 1)):
            values = (own[name].coverage for own in cells)
            study.page.target_range(f"MM, {name}, {rows}: coverage", values, low - slack, high + slack)
        widths = [own[BOOT].width for own in cells]
        study.page.target(f"MM, {BOOT}, {rows}: width", f"at most {widest}", span(widths, 2), max(widths) <= widest)


def run(study: Study) -> None:
    measured = {cell: _measure(study, cell) for cell in CELLS}
    scores = {cell: own for cell, (own, _) in measured.items()}

    def table(name: str, intervals: tuple[str, ...], caption: str) -> None:
        intervals = tuple(interval for interval in intervals if interval in scores[CELLS[0]])
        rows = [[*cell, *(own[interval] for interval in intervals)] for cell, own in scores.items()]
        ranges = (span(own[interval].coverage for own in scores.values()) for interval in intervals)
        study.page.table(name, ["n", "p", "errors", *intervals], [*rows, ["", "", "range", *ranges]], caption)

    size, peer = f"{describe_size(study.size(N_DATA_SETS))} a cell.", lmrob.ABSENT
    if lmrob.is_installed():
        peer = (
            f"lmrob had the first {describe_size(study.size(N_FOR_LMROB))}. It gave no interval for "
            f"{sum(n_missing for _, n_missing in measured.values())} in all, which are left out of its column."
        )
    table("grid", (BOOT, FIT, "lmrob"), f"{size} {peer}")
    table(
        "kinds",
        (*KINDS, "sandwich", "studentised"),
        f"{size} The studentised interval had the first {describe_size(study.size(N_FOR_STUDENTISED))}, "
        f"and {N_RESAMPLES} resamples.",
    )
    _judge(study, scores)
