"""What users do with many fits: flag the outliers of each group, and roll a fit along a series."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import problems
from ..comparison import Agreement, Case, Job, PeerResult, Run, compare
from ..peers import rscript
from ..timing import best_time
from .pipelines import same_in_nearly_all_groups

# (rows in a window, p, windows)
ROLLING_SHAPES = ((30, 2, 1000), (60, 2, 1000), (120, 4, 500), (250, 2, 500), (250, 6, 200), (1000, 3, 100))
N_CHECKED = 50


def flagging_beside_fitting(label: str, estimator: Callable[..., Any], *data: Any, groups: Any) -> Case:
    def fit() -> rb.GroupFits:
        return rb.fit_groups(estimator, *data, groups=groups)

    fit_seconds, fits = best_time(fit)
    seconds, flags = best_time(lambda: fit().outliers())
    singles = ((groups == label, fits.fit(label)) for label in fits.groups[fits.status == rb.Status.OK][:N_CHECKED])
    same = all(np.array_equal(flags[own], np.abs(one.residuals) > 2.5 * one.scale) for own, one in singles)
    agreement = Agreement(same, "the single fits' flags" if same else "from the single fits' flags")
    return Case(label, seconds, (PeerResult("fitting alone", fit_seconds, agreement),))


def flagging_cases(quick: bool) -> Iterator[Case]:
    problem, rng = (
        problems.grouped(*(problems.QUICK_GROUPS_SHAPE if quick else problems.GROUPS_SHAPE)),
        np.random.default_rng(0),
    )
    X, y, groups = problem.rows.X, problem.rows.y, problem.groups
    yield flagging_beside_fitting(f"MM, {problem.label}", rb.mm_regression, X, y, groups=groups)
    yield flagging_beside_fitting("Huber, the rows shuffled", rb.m_regression, X, y, groups=rng.permutation(groups))
    yield flagging_beside_fitting("a location", rb.m_location, y, groups=groups)
    counts = rng.poisson(0.7, len(y))
    yield flagging_beside_fitting("a location of counts, with many exact fits", rb.m_location, counts, groups=groups)


def rolling_cases(quick: bool) -> Iterator[Case]:
    for window, p, n_windows in ROLLING_SHAPES[: 2 if quick else None]:
        rows = problems.bad_leverage(window + n_windows - 1, p)
        seconds, fits = best_time(partial(rb.fit_groups, rb.mm_regression, rows.X, rows.y, window=window))
        ours = Run("robustboot", seconds, {"coefficients": fits.params, "scale": fits.scale})
        inputs = {"design": rows.design, "y": rows.y, "window": window}
        peer = partial(rscript.run, "lmrob.fit in a loop", "robustbase", "lmrob_rolling", **inputs)
        yield compare(f"{n_windows} windows of n={window}, p={p}", ours, [peer], same_in_nearly_all_groups)


JOBS = (
    Job("group-outliers", "fitting groups and flagging their outliers", flagging_cases, target_each=0.77),
    Job("rolling", "an MM fit in each rolling window", rolling_cases, target_each=50),
)
