"""Single regression fits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Answer, Case, Job, Run, compare
from ..peers import mass, numpy_baseline, pylmrob, robustbase, statsmodels
from ..problems import Regression, select
from ..timing import best_time

# Elsewhere these two take minutes, and they are never the fastest peer.
PYLMROB_SHAPES = (*problems.SEARCH_SHAPES, (100_000, 20))
DET_SMM_SHAPES = problems.SEARCH_SHAPES


def our_fit(estimator: Callable[..., Any], problem: Regression, **options: Any) -> Run:
    seconds, fit = best_time(lambda: estimator(problem.X, problem.y, **options))
    return Run("robustboot", seconds, {"coefficients": fit.params[: problem.shape[1]], "scale": fit.scale})


def mm_cases(quick: bool, *, n_candidates: int | None) -> Iterator[Case]:
    for shape in select(problems.MM_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        peers = [partial(robustbase.lmrob, problem)]
        if not quick and shape in PYLMROB_SHAPES:
            peers.append(partial(pylmrob.lmrob, problem))
        if not quick and shape in DET_SMM_SHAPES:
            peers.append(partial(statsmodels.det_smm, problem))
        ours = our_fit(rb.mm_regression, problem, n_candidates=n_candidates)
        yield compare(problem.label, ours, peers, checks.same_or_lower_scale)


def untuned_cases(quick: bool) -> Iterator[Case]:
    for label, problem in problems.untuned(quick).items():
        ours = our_fit(rb.mm_regression, problem)
        yield compare(label, ours, [partial(robustbase.lmrob, problem)], checks.same_or_lower_scale)


def same_fit(ours: Answer, theirs: Answer) -> Agreement:
    """A design-adaptive scale is not minimised, so a lower one is no better."""
    gaps = np.append(ours["coefficients"] - theirs["coefficients"], ours["scale"] - theirs["scale"])
    return checks.within(gaps, 1e-4, "estimates")


def ks2014_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.KS2014_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        peers = [partial(robustbase.lmrob_ks2014, problem), partial(pylmrob.lmrob, problem, "KS2014")]
        ours = our_fit(rb.mm_regression, problem, loss="lqq", scale="design")
        yield compare(problem.label, ours, peers, same_fit)


def s_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.SEARCH_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        ours = our_fit(rb.s_regression, problem, n_candidates=500)
        yield compare(problem.label, ours, [partial(robustbase.lmrob_s, problem)], checks.same_or_lower_scale)


def near_mm(ours: Answer, theirs: Answer) -> Agreement:
    """Tau and MM are different estimators of the same coefficients, with the same efficiency."""
    gap = (ours["coefficients"] - theirs["coefficients"]) / theirs["standard_errors"]
    return checks.within(gap, 2, "coefficients, in standard errors,")


def tau_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.SEARCH_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        ours = our_fit(rb.tau_regression, problem, n_candidates=500)
        yield compare(problem.label, ours, [partial(robustbase.lmrob, problem)], near_mm)


def m_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.IRLS_SHAPES, quick):
        problem = problems.heavy_tailed(*shape)
        peers = [partial(mass.rlm, problem)] + ([] if quick else [partial(statsmodels.rlm, problem)])
        yield compare(problem.label, our_fit(rb.m_regression, problem), peers, checks.same_estimates)


def other_m_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.IRLS_SHAPES, quick):
        problem = problems.heavy_tailed(*shape)
        for label, options, peer in (
            ("Huber's scale", {"scale": "huber"}, partial(mass.rlm, problem, proposal_2=True)),
            ("Tukey's loss", {"loss": "tukey"}, partial(mass.rlm, problem, tukey=True)),
            ("least squares", {"loss": "squared"}, partial(numpy_baseline.least_squares, problem)),
        ):
            ours = our_fit(rb.m_regression, problem, **options)
            yield compare(f"{label}, {problem.label}", ours, [peer], checks.same_estimates)


def t_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.T_REGRESSION_SHAPES, quick):
        problem = problems.heavy_tailed(*shape)
        peers = [partial(statsmodels.t_linear_model, problem, df=4)]
        yield compare(problem.label, our_fit(rb.t_regression, problem, df=4), peers, checks.same_estimates)


JOBS = (
    Job("mm", "MM fit, 500 candidates", partial(mm_cases, n_candidates=500), target_each=10, target_mean=20),
    Job("mm-default", "MM fit, the default search", partial(mm_cases, n_candidates=None), target_each=5),
    Job("mm-untuned", "MM fit, the default search, on data not tuned to", untuned_cases, target_each=5),
    Job("ks2014", "KS2014 fit, the default search", ks2014_cases, target_mean=50),
    Job("s", "S fit, 500 candidates", s_cases, target_each=1),
    Job("tau", "tau fit, 500 candidates, beside an MM fit", tau_cases, target_each=1),
    Job("m", "M regression, Huber's loss with a MAD scale", m_cases, target_each=10),
    Job("m-other", "M regression with other losses and scales", other_m_cases, target_each=1),
    Job("t-regression", "t regression, df=4", t_cases, target_each=1),
)
