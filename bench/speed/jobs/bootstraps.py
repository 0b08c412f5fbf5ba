"""The four bootstraps of an MM fit. The original fit is not timed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Answer, Case, Job, Run, compare
from ..peers import numpy_baseline, robustbase
from ..problems import select
from ..timing import best_time

ONE_STEP_RESAMPLES = 2000


def one_step_cases(quick: bool, *, method: str) -> Iterator[Case]:
    for shape in select(problems.ONE_STEP_BOOTSTRAP_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        s_fit = rb.s_regression(problem.X, problem.y, n_candidates=500)
        start = numpy_baseline.MMFit(problem.design, fit.params, fit.scale, fit.residuals, s_fit.residuals)
        baseline = partial(numpy_baseline.bootstrap, start, ONE_STEP_RESAMPLES, corrected=method == "frb")
        seconds, boot = time_bootstrap(fit, ONE_STEP_RESAMPLES, method)
        ours = Run("robustboot", seconds, {"standard_errors": boot.standard_error})
        yield compare(problem.label, ours, [baseline], checks.same_standard_errors)


def refit_cases(quick: bool, *, method: str, n_resamples: int) -> Iterator[Case]:
    for shape in select(problems.SEARCH_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        seconds, boot = time_bootstrap(fit, n_resamples, method)
        answer = {"coefficients": fit.params, "scale": fit.scale, "standard_errors": boot.standard_error}
        ours = Run("robustboot", seconds / n_resamples, answer)
        yield compare(problem.label, ours, [partial(robustbase.lmrob, problem)], same_fit_and_spread)


def time_bootstrap(fit: Any, n_resamples: int, method: str) -> tuple[float, Any]:
    return best_time(lambda: fit.bootstrap(n_resamples, method=method, rng=0))


def same_fit_and_spread(ours: Answer, theirs: Answer) -> Agreement:
    """A whole bootstrap by lmrob is too slow to run, so ours is held loosely to its asymptotic errors."""
    same_fit = checks.same_or_lower_scale(ours, theirs)
    if not same_fit.holds:
        return same_fit
    log_ratios = np.log(ours["standard_errors"] / theirs["standard_errors"])
    return checks.within(log_ratios.mean(), 0.4, "log standard errors")


JOBS = (
    Job(
        "frb",
        f"fast and robust bootstrap, {ONE_STEP_RESAMPLES} resamples",
        partial(one_step_cases, method="frb"),
        target_each=1,
        target_mean=3,
    ),
    Job(
        "fixed",
        f"fixed-weight bootstrap, {ONE_STEP_RESAMPLES} resamples",
        partial(one_step_cases, method="fixed"),
        target_each=1,
        target_mean=3,
    ),
    Job(
        "warm",
        "warm-start bootstrap, per replicate, beside one refit",
        partial(refit_cases, method="warm", n_resamples=512),
        target_each=300,
    ),
    Job(
        "full",
        "full bootstrap with 500 candidates, per replicate, beside one refit",
        partial(refit_cases, method="full", n_resamples=64),
        target_each=15,
    ),
)
