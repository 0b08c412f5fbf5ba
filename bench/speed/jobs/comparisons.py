"""Marginal means and all their pairwise comparisons, from a least squares fit that is already made."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import robustboot as rb

from ..comparison import Case, Job, Run, compare
from ..peers import require, rscript
from ..problems import select
from .analysis import same_values, time_afresh

SHAPES = ((120, 4), (1000, 10), (20_000, 10), (3000, 40))  # the rows, and the levels compared


def cases(quick: bool) -> Iterator[Case]:
    require("formulaic", "formulaic")
    for n, n_levels in select(SHAPES, quick):
        rng, rows = np.random.default_rng(0), np.arange(n)
        data = {"a": rows % n_levels, "b": rows // n_levels % 3, "x": rng.normal(size=n), "y": rng.normal(size=n)}
        fit = rb.m_regression("y ~ C(a) * C(b) + x", data, loss="squared")
        for method in (rb.RegressionFit.marginal_means, rb.RegressionFit.compare):
            seconds, table = time_afresh(fit, partial(method, factors="a"))
            peer = partial(rscript.run, "emmeans", "emmeans", "emmeans", compare=method.__name__ == "compare", **data)
            ours = Run("robustboot", seconds, {"values": table["estimate"]})
            yield compare(f"{method.__name__}, {n_levels} levels, n = {n:,}", ours, [peer], same_values)


JOBS = (Job("comparisons", "marginal means and comparisons of a least squares fit", cases, target_each=1),)
