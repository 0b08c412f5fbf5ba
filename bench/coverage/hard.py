"""Designs on which the large-sample formula is known to fail. The errors are normal, and every coefficient is zero."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.stats import f as f_distribution

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size, relative_width

N_DATA_SETS = 2000
ESTIMATORS: dict[str, Callable[..., Any]] = {
    "MM": rb.mm_regression,
    "Huber": partial(rb.m_regression, scale="huber"),
}
GENOTYPE_CELLS = [5, 3, 4, 5, 4, 5, 4, 2, 3, 3, 5, 3, 4, 3, 3, 5]  # the litters and mothers of MASS::genotype
WANTED_POWER = 0.8  # of the F test, at the effect that is tried


class Hard(NamedTuple):
    """The first slope is judged."""

    X: Floats
    sd: Floats | float = 1.0


def _noisy_group(n: int, n_noisy: int, times: float) -> Hard:
    noisy = np.arange(n) < n_noisy
    return Hard(noisy[:, None].astype(float), np.where(noisy, times, 1.0))


def _proportional(x: Floats) -> Hard:
    return Hard(x[:, None], x)


@cache
def designs() -> dict[str, Hard]:
    rng = np.random.default_rng(1)
    # The predictors of MASS::road: Imperial College M.Sc. exercise data, in Venables and Ripley (2002).
    road = np.loadtxt(Path(__file__).with_name("road.csv"), delimiter=",", skiprows=1)
    return {
        "calibration line, sd proportional to x": _proportional(np.repeat([1.0, 2, 5, 10, 20, 50, 100, 200], 5)),
        "lognormal x, sd proportional to x, n = 100": _proportional(rng.lognormal(size=100)),
        "the same, n = 1,000": _proportional(rng.lognormal(size=1000)),
        "30 of 200 rows 5 times noisier": _noisy_group(200, 30, 5),
        "the same, 10 times": _noisy_group(200, 30, 10),
        "300 of 2,000, 5 times": _noisy_group(2000, 300, 5),
        "10 of 60, 3 times": _noisy_group(60, 10, 3),
        "a line through 5 rows": Hard(np.arange(5.0)[:, None]),
        "20 rows, 10 predictors": Hard(rng.standard_normal((20, 10))),
        "40 rows, 20 predictors": Hard(rng.standard_normal((40, 20))),
        "30 rows, 20 predictors": Hard(rng.standard_normal((30, 20))),
        "15 matched pairs": Hard(np.column_stack([np.arange(30) % 2, np.eye(15).repeat(2, axis=0)[:, 1:]])),
        "`road`, one row of extreme leverage": Hard(np.roll(road, -1, axis=1)),
    }


def _interval(name: str, label: str, rng: Generator) -> Floats:
    X, sd = designs()[label]
    fit = ESTIMATORS[name](X, sd * rng.standard_normal(len(X)))
    return np.concatenate([fit.params[1:2], fit.conf_int()[1], fit.conf_int(covariance="adjusted")[1]])


class Layout(NamedTuple):
    formula: str
    term: str
    factors: dict[str, Any]

    def f_test(self, y: Floats) -> tuple[float, int, int]:
        """The classical test's sum of squares and its two degrees of freedom."""
        data = {"y": y, **self.factors}
        larger = rb.m_regression(self.formula, data, loss="squared")
        smaller = rb.m_regression(f"{self.formula} - {self.term}", data, loss="squared")
        q, dof = len(larger.params) - len(smaller.params), len(y) - len(larger.params)
        return float(np.sum((larger.fitted - smaller.fitted) ** 2)), q, dof


def _one_way(n_groups: int, size: int) -> Layout:
    return Layout("y ~ a", "a", {"a": np.repeat(np.arange(n_groups), size).astype(str)})


CELLS = np.repeat(np.arange(16), GENOTYPE_CELLS)
LAYOUTS = {
    "3 groups of 10": _one_way(3, 10),
    "10 groups of 5": _one_way(10, 5),
    "the interaction in `genotype`": Layout(
        "y ~ a * b", "a:b", {"a": (CELLS // 4).astype(str), "b": (CELLS % 4).astype(str)}
    ),
}


def _p_values(name: str, label: str, size: float, rng: Generator) -> list[float]:
    """Wald's, the deviance's and the F test's, for an effect of this size in a random direction."""
    layout = LAYOUTS[label]
    cells = np.unique(np.column_stack(list(layout.factors.values())), axis=0, return_inverse=True)[1].ravel()
    effect = rng.standard_normal(cells.max() + 1)[cells]
    y = effect * size / np.sqrt(layout.f_test(effect)[0]) + rng.standard_normal(len(cells))
    fit, (squares, q, dof) = ESTIMATORS[name](layout.formula, {"y": y, **layout.factors}), layout.f_test(y)
    within = np.sum((y - (np.bincount(cells, y) / np.bincount(cells))[cells]) ** 2)
    ours = [fit.test(layout.term, kind=kind).p_value for kind in ("wald", "deviance")]
    return [*ours, f_distribution.sf(squares / q / (within / dof), q, dof)]


def _effect_size(layout: Layout) -> float:
    from scipy.optimize import brentq
    from scipy.stats import ncf

    _, q, dof = layout.f_test(np.random.default_rng(0).standard_normal(len(layout.factors["a"])))
    critical = f_distribution.isf(0.05, q, dof)
    return float(brentq(lambda size: ncf.sf(critical, q, dof, size**2) - WANTED_POWER, 0.1, 20))


def run_intervals(study: Study) -> None:
    rows, lowest, count = [], [], study.size(N_DATA_SETS)
    for label in designs():
        rows.append([label])
        for name in ESTIMATORS:
            results = study.simulate(label, partial(_interval, name, label), count)
            scores = [(coverage(own, 0), relative_width(own, results[:, 0])) for own in np.hsplit(results[:, 1:], 2)]
            rows[-1] += [f"{covered:.1f} ({width:.2f})" for covered, width in scores]
            lowest.append(float(scores[0][0]))
    columns = [f"{name}{kind}" for name in ESTIMATORS for kind in ("", ", formula alone")]
    study.page.table("hard", ["design", *columns], rows, f"{describe_size(count)} a design.")
    study.page.target_range("hard designs: coverage", lowest, 91, 100)
    study.page.target_range("Huber on `road`: width", [float(scores[0][1])], 0, 5, 2)


def run_tests(study: Study) -> None:
    rows, sizes, powers, count = [], [], [], study.size(N_DATA_SETS)
    for label, layout in LAYOUTS.items():
        for name in ESTIMATORS:
            null, power = (
                100 * np.mean(study.simulate(label, partial(_p_values, name, label, size), count) < 0.05, axis=0)
                for size in (0, _effect_size(layout))
            )
            rows.append([label, name, *(f"{rate:.1f}" for rate in (*null[:2], *power))])
            sizes, powers = [*sizes, *null[:2]], [*powers, *(100 * power[:2] / power[2])]
    columns = ["design", "estimator", "size, Wald", "size, deviance", "power, Wald", "power, deviance", "power, F"]
    study.page.table("joint", columns, rows, f"{describe_size(count)} a cell.")
    study.page.target_range("joint tests: size", sizes, 2.5, 7.5)
    study.page.target(
        "joint tests: share of the F test's power", "at least 80", f"{min(powers):.0f}", min(powers) >= 80
    )
