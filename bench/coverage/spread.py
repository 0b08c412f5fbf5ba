"""MM with `spread="auto"`, and the default prediction interval along a predictor."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..search.misses import FOLLOWED_SHARE, PATTERN_SHAPES, SHIFTED
from ..search.patterns import PATTERNS, Cell
from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size

N_DATA_SETS = 500
N_FOR_OUTLIERS = 100
N_FOR_PREDICTION = 500
N_NEW = 200
DOSES = (1, 2, 5, 10, 20, 50, 100, 200)
QUARTILES = (-0.6745, 0, 0.6745)


class Design(NamedTuple):
    """Every coefficient is zero, and the errors are normal."""

    kind: str
    n: int
    n_noisy: int = 0
    ratio: float = 1
    n_predictors: int = 1

    def __str__(self) -> str:
        if self.kind == "group":
            return f"{self.n_noisy} of {self.n:,} rows {self.ratio:g} times noisier"
        if self.kind == "equal":
            return f"equal spread, n = {self.n}, p = {self.n_predictors + 1}"
        return f"{self.kind} x, sd proportional to x, n = {self.n:,}"

    def draw(self, rng: Generator) -> tuple[Floats, Floats]:
        """The predictors, and each row's standard deviation."""
        if self.kind == "equal":
            return rng.standard_normal((self.n, self.n_predictors)), np.ones(self.n)
        if self.kind == "group":
            noisy = np.arange(self.n) < self.n_noisy
            return noisy.astype(np.float64), np.where(noisy, self.ratio, 1.0)
        x = rng.lognormal(size=self.n) if self.kind == "lognormal" else np.resize(np.array(DOSES, np.float64), self.n)
        return x, x


SMALL_GROUP = Design("group", 60, 10, 3)
UNEQUAL = (
    Design("calibration", 40),
    Design("lognormal", 100),
    Design("lognormal", 1000),
    Design("group", 200, 30, 5),
    Design("group", 200, 30, 10),
    Design("group", 2000, 300, 5),
    SMALL_GROUP,
)
EQUAL = tuple(Design("equal", n, n_predictors=m) for n, m in ((20, 1), (30, 4), (100, 1), (200, 4)))
# (n, predictors, the slope of the log spread in the first of them)
PREDICTED = ((6, 1, 0), (20, 1, 0), (30, 10, 0), (10, 1, 0.5), (20, 1, 0.5), (20, 1, 1), (40, 3, 1), (200, 3, 1))


def _slopes(design: Design, rng: Generator) -> Floats:
    """The first slope with a fitted spread, with the true weights and with neither; then the first one's limits."""
    X, sd = design.draw(rng)
    y = sd * rng.standard_normal(design.n)
    fits = rb.mm_regression(X, y, spread="auto"), rb.mm_regression(X, y, var_weights=sd**-2), rb.mm_regression(X, y)
    return np.append([fit.params[1] for fit in fits], fits[0].conf_int()[1])


def _followed(cell: Cell, rng: Generator) -> list[bool]:
    """Whether a pattern was chosen, whether plain MM followed the outliers, and whether only "auto" did."""
    problem = cell.draw(rng)
    fit = rb.mm_regression(problem.X, problem.y, spread="auto")
    plain = rb.mm_regression(problem.X, problem.y) if (chose := bool(np.ptp(fit.spread))) else fit
    own, anyway = (bool(np.mean(each.weights[: cell.n_outliers] > 0) > FOLLOWED_SHARE) for each in (fit, plain))
    return [chose, anyway, own and not anyway]


def _held(n: int, m: int, slope: float, rng: Generator) -> Floats:
    """The share of new rows within their intervals, by quartile of the first predictor."""
    X = rng.standard_normal((n + N_NEW, m))
    y = X.sum(axis=1) + np.exp(slope * X[:, 0]) * rng.standard_normal(len(X))
    _, lower, upper = rb.mm_regression(X[:n], y[:n]).predict(X[n:], interval="prediction").T
    quartiles = np.searchsorted(QUARTILES, X[n:, 0])
    return np.asarray(np.bincount(quartiles, (lower < y[n:]) & (y[n:] < upper)) / np.bincount(quartiles))


def run(study: Study) -> None:
    count, covers, costs, rows = study.size(N_DATA_SETS), {}, {}, []
    for design in UNEQUAL + EQUAL:
        results = study.simulate(f"spread: {design}", partial(_slopes, design), count)
        fitted, known, plain = results[:, :3].std(axis=0)
        covers[design], costs[design] = float(coverage(results[:, 3:], 0)), fitted / known
        rows.append([design, f"{covers[design]:.1f}", f"{fitted / known:.2f}", f"{fitted / plain:.2f}"])
    columns = ["design", "covers", "sd, over that with the true weights", "sd, over plain MM's"]
    study.page.table("spread", columns, rows, f"{describe_size(count)} a row.")
    study.page.target_range('`spread="auto"`: coverage', [covers[design] for design in UNEQUAL], 92, 97.5)
    large = [costs[design] for design in UNEQUAL if design != SMALL_GROUP]
    study.page.target_range('`spread="auto"`: sd over that with the true weights', large, 0, 1.25, 2)
    study.page.target_range('`spread="auto"`: the same, under equal spread', [costs[d] for d in EQUAL], 0, 1.05, 2)


def run_outliers(study: Study) -> None:
    count, rows, worse = study.size(N_FOR_OUTLIERS), [], []
    for pattern in PATTERNS:
        shapes = [*PATTERN_SHAPES, *(SHIFTED if pattern == "shift" else ())]
        cells = [Cell(pattern, *shape) for shape in shapes]
        results = np.vstack([study.simulate(f"spread: {cell}", partial(_followed, cell), count) for cell in cells])
        rows.append([pattern, len(results), *results.sum(axis=0).astype(int)])
        worse.append(results[:, 2].sum())
    columns = ["outliers", "data sets", "a pattern was chosen", "plain MM followed them", 'only `"auto"` did']
    study.page.table("spread-outliers", columns, rows)
    study.page.target_range('`spread="auto"`: fits that follow outliers which MM rejects', worse, 0, 0, 0)


def run_prediction(study: Study) -> None:
    count, rows = study.size(N_FOR_PREDICTION), []
    for n, m, slope in PREDICTED:
        held = study.simulate(f"prediction: {n, m, slope}", partial(_held, n, m, slope), count).mean(axis=0)
        rows.append([n, m + 1, f"exp({slope:g} x)" if slope else "equal", *(f"{100 * share:.1f}" for share in held)])
    columns = ["n", "p", "spread", "lowest quartile of x", "second", "third", "highest"]
    study.page.table("prediction", columns, rows, f"{count:,} data sets a row, and {N_NEW} new rows for each.")
