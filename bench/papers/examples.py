"""Nakamura and Tsuchiya's three ways for a resample to go wrong. They give no data, so these are ours."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from .figures import COLOURS, picture

N_RESAMPLES = 10_000
ASTRAY = 5  # standard errors of the original fit
NAIVE = "plain loop"


class Example(NamedTuple):
    title: str
    x: Floats
    n_components: int
    parameter: str


def _ideal_normal(n: int) -> Floats:
    """Evenly spaced quantiles, so that no seed can spoil an example."""
    return np.asarray(ndtri((np.arange(n) + 0.5) / n))


def _examples() -> list[Example]:
    return [
        Example("1. A small component", np.append(_ideal_normal(95), 6 + _ideal_normal(5)), 2, "mean[1]"),
        Example("2. Label switching", np.append(_ideal_normal(200), 0.1 + 5 * _ideal_normal(200)), 2, "variance[0]"),
        Example("3. Stray replicates", rb.datasets.galaxies().X.ravel(), 3, "mean[2]"),
    ]


def _plain_loop(example: Example, count: int, rng: Generator) -> Floats:
    """What one would write by hand: fit each resample afresh, and take its parameters as they come."""
    with warnings.catch_warnings(action="ignore", category=rb.ConvergenceWarning):
        resamples = rng.choice(example.x, (count, len(example.x)))
        return np.array([rb.normal_mixture(x, example.n_components).params for x in resamples])


def _compare(study: Study, example: Example) -> tuple[list[list[str]], dict[str, Floats]]:
    """The table's rows, and each method's valid replicates of the parameter."""
    fit, count = rb.normal_mixture(example.x, example.n_components), study.size(N_RESAMPLES)
    replicates = {NAIVE: _plain_loop(example, count, study.generator(example.title))}
    for method in COLOURS:
        boot = fit.bootstrap(count, method=method, rng=study.seed, workers=study.workers, progress=False)
        replicates[method] = boot.replicates
    j, rows, valid = fit.param_names.index(example.parameter), [], {}
    label = f"{example.title}: `{example.parameter}` = {fit.params[j]:.2f}"
    for method, values in replicates.items():
        valid[method] = own = values[~np.isnan(values[:, j]), j]
        astray = np.mean(np.abs(own - fit.params[j]) > ASTRAY * fit.standard_error[j])
        name = method if method == NAIVE else f'`"{method}"`'
        rows.append([label, name, f"{1 - len(own) / count:.1%}", f"{astray:.1%}", f"{own.std(ddof=1):.2f}"])
        label = ""
    return rows, valid


def run(study: Study) -> None:
    rows = []
    with picture("examples", 3, sharey=True) as panels:
        for axes, example in zip(panels, _examples(), strict=True):
            own_rows, replicates = _compare(study, example)
            rows += own_rows
            shown = {method: replicates[method] for method in (NAIVE, "warm", "fixed")}
            bins = np.histogram_bin_edges(np.concatenate(list(shown.values())), 40)
            axes.hist(shown.pop(NAIVE), bins, color="0.8", log=True, label=NAIVE)
            for method, values in shown.items():
                axes.hist(values, bins, histtype="step", color=COLOURS[method], label=f'"{method}"')
            axes.set(title=example.title, xlabel=example.parameter)
        panels[0].set_ylabel("replicates")
        panels[1].legend(frameon=False)
    caption = f"{study.size(N_RESAMPLES):,} resamples. Astray is over {ASTRAY} of the fit's standard errors from it."
    study.page.table("nt-examples", ["example", "method", "failed", "astray", "standard error"], rows, caption)
