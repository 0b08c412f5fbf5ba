"""The four bootstraps of an MM fit. The original fit is not timed."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Answer, Case, Job, Run, compare
from ..peers import mass, numpy_baseline, robustbase
from ..problems import Regression, select
from ..timing import best_time

ONE_STEP_RESAMPLES = 2000


@cache
def baseline_run(problem: Regression, method: str) -> Run:
    fit, s_fit = (
        estimator(problem.X, problem.y, n_candidates=500) for estimator in (rb.mm_regression, rb.s_regression)
    )
    start = numpy_baseline.MMFit(problem.design, fit.params, fit.scale, fit.residuals, s_fit.residuals)
    return numpy_baseline.bootstrap(start, ONE_STEP_RESAMPLES, corrected=method == "frb")


def one_step_cases(quick: bool, *, method: str) -> Iterator[Case]:
    for shape in select(problems.ONE_STEP_BOOTSTRAP_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        baseline = partial(baseline_run, problem, method)
        seconds, boot = time_bootstrap(fit, ONE_STEP_RESAMPLES, method)
        ours = Run("robustboot", seconds, {"standard_errors": boot.standard_error})
        yield compare(problem.label, ours, [baseline], checks.same_standard_errors)


def refit_cases(quick: bool, *, method: str, most_resamples: int) -> Iterator[Case]:
    for shape in select(problems.MM_SHAPES, quick):
        problem, n_resamples = (
            problems.bad_leverage(*shape),
            min(most_resamples, max(16, 20_000_000 // shape[0] // shape[1])),
        )
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        seconds, boot = time_bootstrap(fit, n_resamples, method)
        answer = {"coefficients": fit.params, "scale": fit.scale, "standard_errors": boot.standard_error}
        ours = Run("robustboot", seconds / n_resamples, answer)
        yield compare(problem.label, ours, [partial(robustbase.lmrob, problem)], same_fit_and_spread)


def scheme_cases(quick: bool) -> Iterator[Case]:
    """The baseline resamples plain rows, which is its cheapest scheme. The rows here are independent."""
    for shape in problems.ONE_STEP_BOOTSTRAP_SHAPES[:3:2]:
        problem, row = problems.bad_leverage(*shape), np.arange(shape[0])
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        for label, options in {
            "clusters": {"clusters": row // 2},
            "strata": {"strata": row % 3},
            "blocks": {"block_length": 3},
            "Bayesian": {"bayesian": True},
            "kept rows": {"kept_only": True},
        }.items():
            seconds, boot = best_time(partial(fit.bootstrap, ONE_STEP_RESAMPLES, rng=0, **options))
            ours = Run("robustboot", seconds, {"standard_errors": boot.standard_error})
            yield compare(f"{label}, {problem.label}", ours, [partial(baseline_run, problem, "frb")], similar_spread)


def model_cases(quick: bool) -> Iterator[Case]:
    """Without a fast bootstrap, a peer's user refits for each replicate. `rlm` is the cheapest such refit."""
    problem = problems.heavy_tailed(1000, 10)
    for estimator in (rb.m_regression, rb.t_regression, rb.s_regression, rb.tau_regression):
        fit = estimator(problem.X, problem.y, n_candidates=500)
        for method, n_resamples in (("frb", ONE_STEP_RESAMPLES), ("warm", 256)):
            seconds, boot = time_bootstrap(fit, n_resamples, method)
            ours = Run("robustboot", seconds / n_resamples, {"spread": boot.standard_error / fit.standard_error})
            label = f"{estimator.__name__}, {method}, {problem.label}"
            yield compare(label, ours, [partial(mass.rlm, problem)], near_own_sandwich)


def similar_spread(ours: Answer, theirs: Answer) -> Agreement:
    return checks.within(np.log(ours["standard_errors"] / theirs["standard_errors"]).mean(), 0.4, "log standard errors")


def near_own_sandwich(ours: Answer, theirs: Answer) -> Agreement:
    return checks.within(np.log(ours["spread"]).mean(), 0.4, "log standard errors from the sandwich's")


def time_bootstrap(fit: Any, n_resamples: int, method: str) -> tuple[float, Any]:
    return best_time(lambda: fit.bootstrap(n_resamples, method=method, rng=0))


def same_fit_and_spread(ours: Answer, theirs: Answer) -> Agreement:
    """A whole bootstrap by lmrob is too slow to run, so ours is held loosely to its asymptotic errors."""
    same_fit = checks.same_or_lower_scale(ours, theirs)
    return similar_spread(ours, theirs) if same_fit.holds else same_fit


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
        partial(refit_cases, method="warm", most_resamples=512),
        target_each=300,
    ),
    Job(
        "full",
        "full bootstrap with 500 candidates, per replicate, beside one refit",
        partial(refit_cases, method="full", most_resamples=64),
        target_each=15,
    ),
    Job("schemes", f"frb under other resampling schemes, {ONE_STEP_RESAMPLES} resamples", scheme_cases, target_each=1),
    Job("other-bootstraps", "other models' bootstraps, per replicate, beside one refit", model_cases, target_each=1),
)
