"""Muroume's Tables 1 and 2, and Figures 1 to 5."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats, bad_leverage
from ..speed.timing import best_time
from ..study.command import Study
from .figures import COLOURS, picture

TABLE_1_SHAPES = ((50, 1), (100, 1), (50, 3), (100, 3))  # (n, predictors)
TABLE_1: dict[str, tuple[Any, tuple[float, ...]]] = {  # with the printed seconds
    "LS": (partial(rb.m_regression, loss="squared"), (0.00008, 0.00009, 0.00008, 0.00009)),
    "M": (rb.m_regression, (0.032, 0.055, 0.11, 0.21)),
    "S": (rb.s_regression, (0.42, 0.92, 1.04, 2.21)),
    "MM": (rb.mm_regression, (0.45, 0.97, 1.15, 2.43)),
    "tau": (rb.tau_regression, (0.45, 0.94, 1.31, 1.88)),
}
TABLE_2_SIZES = (2, 3, 5, 10)
TABLE_2 = {0.95: (10, 22, 94, 3066), 0.99: (16, 34, 145, 4713)}

N_ROWS, N_OUTLIERS = 50, 15
TRUE_SLOPE, FALSE_SLOPE = 1.0, -1.0
SLOPES = np.linspace(-2, 2, 161)
MOST_TRIES = 10_000
N_RESAMPLES = 9999
PRINTED_SECONDS = {"full": 517, "warm": 55, "frb": 2}


def run_times(study: Study) -> None:
    problems, rows = [bad_leverage(n, m + 1) for n, m in TABLE_1_SHAPES], []
    for name, (estimator, printed) in TABLE_1.items():
        ours = (best_time(partial(estimator, problem.X, problem.y))[0] for problem in problems)
        rows.append([name, *(f"{1000 * a:.3f} ({1000 * b:g})" for a, b in zip(ours, printed, strict=True))])
    columns = ["estimator", *(f"n = {n}, {m} predictor{'s' if m > 1 else ''}" for n, m in TABLE_1_SHAPES)]
    study.page.table("mu-table-1", columns, rows, "Milliseconds on one thread, and in brackets the printed figure.")


def run_candidates(study: Study) -> None:
    rows = []
    for probability, printed in TABLE_2.items():
        cells = (
            f"{rb.candidates_needed(p, probability)} ({theirs}; {math.log1p(-probability) / math.log1p(-(0.5**p)):.2f})"
            for p, theirs in zip(TABLE_2_SIZES, printed, strict=True)
        )
        rows.append([f"{probability:.0%}", *cells])
    caption = "`candidates_needed`, and in brackets the printed figure and the formula's exact value."
    study.page.table("mu-table-2", ["probability", *(f"{p} coefficients" for p in TABLE_2_SIZES)], rows, caption)


def _draw(rng: Generator) -> tuple[Floats, Floats]:
    """A line, and a cluster of leverage points in the first rows."""
    x, errors = rng.standard_normal((2, N_ROWS))
    y = TRUE_SLOPE * x + errors / 2
    x[:N_OUTLIERS] = 8 + x[:N_OUTLIERS] / 2
    y[:N_OUTLIERS] = 8 * FALSE_SLOPE + errors[:N_OUTLIERS]
    return x, y


def _follows_outliers(slopes: Floats) -> Any:
    return slopes < (TRUE_SLOPE + FALSE_SLOPE) / 2


def _profile(x: Floats, y: Floats) -> tuple[Floats, dict[str, int]]:
    """The S scale at each of SLOPES with its best intercept, and the places of the two minima."""
    ones, false = np.ones((len(x), 1)), _follows_outliers(SLOPES)
    scales = np.array([rb.s_regression(ones, y - slope * x, intercept=False).scale for slope in SLOPES])
    return scales, {name: int(np.where(side, scales, np.inf).argmin()) for name, side in (("A", ~false), ("B", false))}


def _plainly_prefers(minimum: str, x: Floats, y: Floats) -> bool:
    scales, minima = _profile(x, y)
    return bool(scales[minima[minimum]] < 0.75 * scales[list(minima.values())].max())


def _plot_objectives(x: Floats, y: Floats, bad: Any) -> None:
    with picture("minima", 3) as (data, *profiles):
        data.plot(x, y, ".", color=COLOURS["full"])
        data.set(title="The data", xlabel="x", ylabel="y")
        profiles[1].sharey(profiles[0])
        for axes, title, rows in zip(profiles, ("The data", "A resample"), (np.arange(N_ROWS), bad), strict=True):
            scales, minima = _profile(x[rows], y[rows])
            axes.plot(SLOPES, scales, color=COLOURS["warm"])
            for name, at in minima.items():
                axes.annotate(name, (SLOPES[at], scales[at]), (0, -11), textcoords="offset points", ha="center")
            title += f": {np.count_nonzero(rows < N_OUTLIERS)} outliers in {N_ROWS}"
            axes.set(title=title, xlabel="slope", ylabel="S scale")
        profiles[0].set_ylim(bottom=0)


def _compare_clouds(study: Study, x: Floats, y: Floats) -> None:
    fit, rows = rb.mm_regression(x[:, None], y), []
    with picture("clouds", 3, sharex=True, sharey=True) as panels:
        for axes, (method, printed) in zip(panels, PRINTED_SECONDS.items(), strict=True):
            started = time.perf_counter()
            boot = fit.bootstrap(N_RESAMPLES, method=method, rng=study.seed, progress=False)
            milliseconds, astray = 1000 * (time.perf_counter() - started), _follows_outliers(boot.replicates[:, 1])
            figures = (f"{milliseconds:.1f} ms", f"{astray.mean():.2%}", boot.n_failed, f"{boot.standard_error[1]:.3f}")
            rows.append([f'`"{method}"`', f"{printed} s", *figures])
            axes.plot(*boot.replicates.T, ".", markersize=2, alpha=0.4, color=COLOURS[method])
            axes.set(title=f'"{method}"', xlabel="intercept")
        panels[0].set_ylabel("slope")
    columns = ["method", "printed time", "our time", "in the second cloud", "failed", "standard error of the slope"]
    study.page.table("mu-clouds", columns, rows, f"{N_RESAMPLES} resamples, on one thread.")


def run_two_minima(study: Study) -> None:
    """The figures are about a sample whose fit is right, and a resample of it whose fit is wrong."""
    rng = study.generator("two minima")
    samples = (_draw(rng) for _ in range(MOST_TRIES))
    x, y = next(sample for sample in samples if _plainly_prefers("A", *sample))
    resamples = (rng.integers(N_ROWS, size=N_ROWS) for _ in range(MOST_TRIES))
    _plot_objectives(x, y, next(rows for rows in resamples if _plainly_prefers("B", x[rows], y[rows])))
    _compare_clouds(study, x, y)
