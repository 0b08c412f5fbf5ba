"""Counting the fits that followed the outliers, and those of them for which a lower objective exists."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats, Regression
from ..study import lmrob
from ..study.command import Study
from .objectives import ROBUST_TUNING, TAU, Objective, S, solve
from .patterns import PATTERNS, Cell

N_DATA_SETS = 200
N_FOR_SLOW_LMROB = 25  # with 50 coefficients
# (n, p, share of outliers): the greatest percentage of misses allowed
SHIFTED = {(200, 10, 0.4): 2, (400, 20, 0.3): 2, (1000, 50, 0.2): 2, (1000, 50, 0.3): 10}
PATTERN_SHAPES = ((200, 10, 0.35), (400, 20, 0.25))
FOLLOWED_SHARE = 0.1  # of the outliers, with a positive weight
SAME_MINIMUM = 1e-5  # relative difference in the objective
OURS = ("S", "tau")


class Count(NamedTuple):
    missed: int
    followed: int
    total: int

    def __str__(self) -> str:
        others = f" (+{self.followed - self.missed})" if self.followed > self.missed else ""
        return f"{self.missed} of {self.total}{others}"


def _judge(cell: Cell, problem: Regression, objective: Objective, coefficients: Floats) -> tuple[bool, bool]:
    """Whether the fit missed, and whether it followed the outliers. No fit at all counts as both."""
    if np.isnan(coefficients).any():
        return True, True
    value, u = objective.at(problem, coefficients)
    if np.mean(np.abs(u[: cell.n_outliers]) < ROBUST_TUNING) <= FOLLOWED_SHARE:
        return False, False
    clean = slice(cell.n_outliers, None)
    start = solve(problem.design[clean], problem.y[clean])
    return objective.descends_below(problem, start, value * (1 - SAME_MINIMUM)), True


def _ours(cell: Cell, rng: Generator) -> list[tuple[bool, bool]]:
    problem = cell.draw(rng)
    return [
        _judge(cell, problem, objective, estimator(problem.X, problem.y).params)
        for objective, estimator in ((S, rb.s_regression), (TAU, rb.tau_regression))
    ]


def _lmrob(cell: Cell, generators: list[Generator]) -> list[tuple[bool, bool]]:
    problems = [cell.draw(rng) for rng in generators]
    fits = lmrob.fit_each(problems, [int(rng.integers(2**31)) for rng in generators])
    return [_judge(cell, problem, S, own) for problem, own in zip(problems, fits.s_coefficients, strict=True)]


def _measure(study: Study, cell: Cell) -> dict[str, Count]:
    results = study.simulate(str(cell), partial(_ours, cell), study.size(N_DATA_SETS))
    verdicts = dict(zip(OURS, results.swapaxes(0, 1), strict=True))
    if lmrob.is_installed():
        count = study.size(N_FOR_SLOW_LMROB if cell.p >= 50 else N_DATA_SETS)
        verdicts["lmrob"] = study.simulate_batches(str(cell), partial(_lmrob, cell), count)
    return {name: Count(int(own[:, 0].sum()), int(own[:, 1].sum()), len(own)) for name, own in verdicts.items()}


def _tabulate(study: Study, name: str, cells: list[Cell]) -> dict[Cell, dict[str, Count]]:
    counts = {cell: _measure(study, cell) for cell in cells}
    rows = [
        [cell.pattern + (", mixed" if cell.mixed else ""), cell.n, cell.p, f"{cell.share:.0%}", *own.values()]
        for cell, own in counts.items()
    ]
    columns = ["pattern", "n", "p", "outliers", *counts[cells[0]]]
    study.page.table(name, columns, rows, "" if lmrob.is_installed() else lmrob.ABSENT)
    return counts


def run_shifted(study: Study) -> None:
    cells = {shape: [Cell("shift", *shape, mixed) for mixed in (False, True)] for shape in SHIFTED}
    counts = _tabulate(study, "shifted", [cell for pair in cells.values() for cell in pair])
    for (n, p, share), most in SHIFTED.items():
        own = [counts[cell][name] for cell in cells[n, p, share] for name in OURS]
        worst = max(100 * count.missed / count.total for count in own)
        what = f"n = {n}, p = {p}, {share:.0%}: the worst of S and tau, plain and mixed"
        study.page.target(what, f"at most {most}%", f"{worst:.1f}%", worst <= most)


def run_patterns(study: Study) -> None:
    cells = [Cell(pattern, *shape) for pattern in PATTERNS if pattern != "shift" for shape in PATTERN_SHAPES]
    counts = _tabulate(study, "patterns", cells)
    for name in OURS:
        what = f"other patterns: cells where {name} misses more often than lmrob"
        if lmrob.is_installed():
            n_worse = sum(own[name].missed > own["lmrob"].missed for own in counts.values())
            study.page.target(what, "none", f"{n_worse} of {len(cells)}", not n_worse)
        else:
            study.page.target(what, "none", "lmrob is absent", None)
