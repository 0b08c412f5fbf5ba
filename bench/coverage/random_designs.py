"""The default interval of MM and of Huber's estimator, over designs drawn at random."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size
from .designs import Design, draw_design

N_DESIGNS = 200
N_DATA_SETS = 1000
N_FOR_TRUTH = 2000
ESTIMATORS = {"MM": rb.mm_regression, "Huber": rb.m_regression}
KINDS = {"default": "calibrated", "formula alone": "adjusted"}


class Score(NamedTuple):
    coverage: float
    width: float


def _estimate(name: str, design: Design, rng: Generator) -> float:
    return float(ESTIMATORS[name](design.X, design.draw(rng)).params[1 + design.focus])


def _intervals(name: str, design: Design, rng: Generator) -> Floats:
    """The estimate, then the limits of each of KINDS."""
    fit: Any = ESTIMATORS[name](design.X, design.draw(rng), clusters=design.clusters)
    limits = np.full((len(KINDS), len(fit.params), 2), np.nan)
    if not fit.exact_fit:
        limits[:] = [fit.conf_int(covariance=kind) for kind in KINDS.values()]
    return np.append(fit.params[1 + design.focus], limits[:, 1 + design.focus])


def _measure(study: Study, name: str, design: Design, label: str) -> list[Score]:
    results = study.simulate(label, partial(_intervals, name, design), study.size(N_DATA_SETS))
    estimates = results[:, 0]
    if not design.symmetric:  # the estimator then has a target of its own
        more = study.simulate(f"{label} truth", partial(_estimate, name, design), study.size(N_FOR_TRUTH))
        estimates = np.append(estimates, more)
    truth, needed = 0.0 if design.symmetric else np.median(estimates), np.ptp(np.quantile(estimates, [0.025, 0.975]))
    return [
        Score(float(coverage(limits, truth)), float(np.median(np.nan_to_num(np.diff(limits), nan=np.inf)) / needed))
        for limits in np.hsplit(results[:, 1:], len(KINDS))
    ]


def _figures(scores: list[Score], ample: list[bool]) -> dict[str, float]:
    coverages, widths = np.array(scores).T
    return {
        "median": np.median(coverages),
        "1 in 20 below": np.quantile(coverages, 0.05, method="higher"),
        "lowest": coverages.min(),
        "width, equal spread": np.median(widths[ample]),
        "width, 1 in 20 above": np.quantile(widths, 0.95, method="lower"),
    }


def run(study: Study) -> None:
    designs = [draw_design(study.generator(f"design {k}")) for k in range(N_DESIGNS)]
    ample = [design.spread == "equal" and len(design.X) >= 10 * (design.X.shape[1] + 1) for design in designs]
    rows, worst = [], []
    for name in ESTIMATORS:
        scores = [_measure(study, name, design, f"design {k}") for k, design in enumerate(designs)]
        figures = [_figures(list(own), ample) for own in zip(*scores, strict=True)]
        for kind, own in zip(KINDS, figures, strict=True):
            rows.append([name, kind, *(f"{value:.{2 if 'width' in key else 1}f}" for key, value in own.items())])
        bounds = ((94, 96.5), (92, 100), (88, 100), (0, 1.2), (0, 2))
        for (key, value), (low, high) in zip(figures[0].items(), bounds, strict=True):
            study.page.target_range(f"{name}, random designs: {key}", [value], low, high, 2 if "width" in key else 1)
        for k in np.argsort([own[0].coverage for own in scores])[:6]:
            worst.append([name, designs[k], *(f"{own.coverage:.1f} ({own.width:.2f})" for own in scores[k])])
    caption = f"{N_DESIGNS} designs, each with {describe_size(study.size(N_DATA_SETS))}."
    study.page.table("random", ["estimator", "interval", *figures[0]], rows, caption)
    study.page.table("random-worst", ["estimator", "design", *KINDS], worst)
