"""Mixtures whose components overlap or have few rows, and multivariate t fits of few rows for their dimension."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.page import span
from ..study.tally import coverage, describe_size

N_RESAMPLES = 99
MIN_COVERAGE = 91


class Mixture(NamedTuple):
    """Components of unit scatter, `gap` apart along the first axis. One alone is a multivariate t."""

    sizes: tuple[int, ...]
    gap: float
    n_data_sets: int
    d: int = 1
    df: float = np.inf

    @property
    def label(self) -> str:
        rows = f"{' + '.join(map(str, self.sizes))} rows" + (f", {self.gap:g} sd apart" if self.gap else "")
        return rows + (f", {self.d} dimensions" if self.d > 1 else "") + (f", t({self.df:g})" * (self.df < np.inf))

    @property
    def means(self) -> Floats:
        return self.gap * np.outer(range(len(self.sizes)), np.eye(self.d)[0])

    @property
    def truth(self) -> Floats:
        k, scatter = len(self.sizes), np.eye(self.d)[np.tril_indices(self.d)]
        shares = np.divide(self.sizes, sum(self.sizes)) if k > 1 else []
        return np.concatenate([shares, self.means.ravel(), np.tile(scatter, k)])


MIXTURES = (
    Mixture((150, 150), 5, 500),
    Mixture((270, 30), 4, 100),
    Mixture((150, 150), 2, 100),
    Mixture((100, 100, 100), 2.5, 50),
    Mixture((100, 100), 2.5, 50, d=2),
    Mixture((98, 2), 10, 200),
    Mixture((95, 5), 10, 100, d=3),
    Mixture((60, 6), 8, 100, df=4),
    Mixture((6,), 0, 200, d=3, df=4),
)


def _trial(mixture: Mixture, rng: Generator) -> Floats:
    """The limits from the formula, then the defaults of the fit and of its bootstrap. NaN if the fit collapses."""
    k, n = len(mixture.sizes), sum(mixture.sizes)
    # A component of a few rows is held at its size, since a random one could be empty.
    few = min(mixture.sizes) < 10
    labels = np.repeat(range(k), mixture.sizes) if few else rng.choice(k, n, p=np.divide(mixture.sizes, n))
    x = rng.standard_normal((n, mixture.d))
    if mixture.df < np.inf:
        x /= np.sqrt(rng.chisquare(mixture.df, (n, 1)) / mixture.df)
    x += mixture.means[labels]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # resamples of a few rows collapse
        fit = rb.t_mixture(x, k, df=mixture.df) if k > 1 else rb.t_location(x, df=mixture.df)
        if k > 1 and fit.collapsed:
            return np.full((3, len(fit.params), 2), np.nan)
        boot = fit.bootstrap(N_RESAMPLES, rng=rng, progress=False)
        return np.array([fit.conf_int(covariance="adjusted"), fit.conf_int(), boot.conf_int()])


def run(study: Study) -> None:
    rows = []
    for mixture in MIXTURES:
        results = study.simulate(mixture.label, partial(_trial, mixture), study.size(mixture.n_data_sets))
        results = results[~np.isnan(results).all(axis=(1, 2, 3))]
        scores = coverage(results, mixture.truth)
        rows.append([mixture.label, *map(span, scores), describe_size(len(results))])
        # So few data sets cannot judge the worst of many parameters, so the target is for their mean.
        study.page.target_range(f"mixture, {mixture.label}: coverage", scores[1:].mean(axis=1), MIN_COVERAGE, 100)
    columns = ["mixture", '`covariance="adjusted"`', "`fit.conf_int()`", "`boot.conf_int()`", "size"]
    study.page.table("mixtures", columns, rows, f"The least and the most over the parameters. {N_RESAMPLES} resamples.")
