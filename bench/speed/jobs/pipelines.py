"""What a pipeline pays for: many small fits, a second thread, and the import."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Answer, Case, Job, PeerResult, Run, compare
from ..peers import robustbase
from ..problems import Grouped
from ..timing import best_time

IMPORT_RUNS = 7


def fit_groups(problem: Grouped, workers: int = 1) -> Any:
    rows = problem.rows
    return rb.fit_groups(rb.mm_regression, rows.X, rows.y, groups=problem.groups, workers=workers)


def same_in_nearly_all_groups(ours: Answer, theirs: Answer) -> Agreement:
    """Among thousands of random searches, a few on either side stop early or at a worse minimum."""
    excess = ours["scale"] / theirs["scale"] - 1
    gaps = np.abs(ours["coefficients"] - theirs["coefficients"].reshape(len(excess), -1)).max(axis=1)
    same = (np.abs(excess) <= checks.SCALE_TOLERANCE) & (gaps <= 1e-3)
    share = float(np.mean(same | (excess < -checks.SCALE_TOLERANCE)))
    return Agreement(share >= 0.99, f"the same fit or a lower scale in {share:.2%} of groups")


def group_cases(quick: bool) -> Iterator[Case]:
    problem = problems.grouped(*(problems.QUICK_GROUPS_SHAPE if quick else problems.GROUPS_SHAPE))
    seconds, fits = best_time(lambda: fit_groups(problem))
    ours = Run("robustboot", seconds, {"coefficients": fits.params, "scale": fits.scale})
    yield compare(problem.label, ours, [partial(robustbase.lmrob_loop, problem)], same_in_nearly_all_groups)


def two_workers_beside_one(label: str, call: Callable[[int], Any]) -> Case:
    one_seconds, one_result = best_time(lambda: call(1))
    two_seconds, two_result = best_time(lambda: call(2))
    identical = np.array_equal(one_result, two_result, equal_nan=True)
    agreement = Agreement(identical, "identical bits" if identical else "in their bits")
    return Case(label, two_seconds, (PeerResult("one worker", one_seconds, agreement),))


def bootstrap_on_two_workers(method: str, shape: tuple[int, int], n_resamples: int) -> Case:
    problem = problems.bad_leverage(*shape)
    fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
    return two_workers_beside_one(
        f"{method}, {n_resamples} resamples, {problem.label}",
        lambda workers: fit.bootstrap(n_resamples, method=method, rng=0, workers=workers).replicates,
    )


def worker_cases(quick: bool) -> Iterator[Case]:
    """The target is for work of over 100 ms, and these are sized to take longer."""
    yield bootstrap_on_two_workers("frb", (10_000, 10), 19_999)
    yield bootstrap_on_two_workers("warm", (1000, 10), 4999)
    yield bootstrap_on_two_workers("full", (1000, 10), 299)
    if quick:
        return
    large = problems.bad_leverage(*problems.MM_SHAPES[-1])
    yield two_workers_beside_one(
        f"MM fit, {large.label}", lambda workers: rb.mm_regression(large.X, large.y, workers=workers).params
    )
    groups = problems.grouped(*problems.GROUPS_SHAPE)
    yield two_workers_beside_one(groups.label, lambda workers: fit_groups(groups, workers).params)


def import_seconds(module: str) -> float:
    """The best time to import `module` in a fresh interpreter, whose own start is left out."""
    program = f"from time import perf_counter as now; start = now(); import {module}; print(now() - start)"
    return min(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(IMPORT_RUNS))


def import_cases(quick: bool) -> Iterator[Case]:
    peer = PeerResult("import numpy", import_seconds("numpy"), Agreement(True, "none to compare"))
    yield Case("import robustboot", import_seconds("robustboot"), (peer,))


JOBS = (
    Job("groups", "an MM fit in each of many groups", group_cases, target_each=25),
    Job("workers", "two workers beside one", worker_cases, target_each=1.8),
    Job("import", "import time, at most twice NumPy's", import_cases, target_each=0.5),
)
