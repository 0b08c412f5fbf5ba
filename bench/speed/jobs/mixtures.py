"""Mixtures with unconstrained covariances."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Answer, Case, Job, Run, compare
from ..peers import mclust, sklearn
from ..problems import Mixture, select
from ..timing import best_time

MAX_PASSES = 200
N_RESAMPLES = 999
LIKELIHOOD_TOLERANCE = 1e-4  # per row


def mixture_problems(quick: bool) -> list[Mixture]:
    simulated = [problems.overlapping_normals(*shape) for shape in select(problems.MIXTURE_SHAPES, quick)]
    return [problems.old_faithful(), *simulated]


def time_em_pass(estimator: Callable[..., Any], problem: Mixture) -> tuple[float, Any]:
    """The whole call, its start included, over the passes that it made."""
    seconds, fit = best_time(lambda: estimator(problem.x, problem.n_components, n_starts=1, max_iter=MAX_PASSES))
    return seconds / fit.n_iter, fit


def same_or_higher_likelihood(ours: Answer, theirs: Answer) -> Agreement:
    gain = ours["mean_log_likelihood"] - theirs["mean_log_likelihood"]
    if gain > LIKELIHOOD_TOLERANCE:
        return Agreement(True, "our likelihood is higher")
    return checks.within(gain, LIKELIHOOD_TOLERANCE, "log-likelihoods per row")


def normal_cases(quick: bool) -> Iterator[Case]:
    for problem in mixture_problems(quick):
        seconds, fit = time_em_pass(rb.normal_mixture, problem)
        # The peers start from the true groups, so the answer to compare is that of all our starts.
        best = rb.normal_mixture(problem.x, problem.n_components)
        ours = Run("robustboot", seconds, {"mean_log_likelihood": best.log_likelihood / len(problem.x)})
        # The peers make as many passes as we did, so that both sides spread their overhead alike.
        adapters = [mclust.em_pass] if quick else [mclust.em_pass, sklearn.em_pass]
        peers = [partial(adapter, problem, fit.n_iter) for adapter in adapters]
        yield compare(f"{problem.label}; {fit.n_iter} passes", ours, peers, same_or_higher_likelihood)


def t_cases(quick: bool) -> Iterator[Case]:
    for problem in mixture_problems(quick):
        seconds, fit = time_em_pass(rb.t_mixture, problem)
        yield Case(f"{problem.label}; {fit.n_iter} passes", seconds)


def whole_fit_cases(quick: bool) -> Iterator[Case]:
    for problem in mixture_problems(quick):
        seconds, fit = best_time(partial(rb.normal_mixture, problem.x, problem.n_components, n_starts=1))
        ours = Run("robustboot", seconds, {"mean_log_likelihood": fit.log_likelihood / len(problem.x)})
        yield compare(problem.label, ours, [partial(sklearn.whole_fit, problem)], same_or_higher_likelihood)


def no_higher_bic(ours: Answer, theirs: Answer) -> Agreement:
    return checks.within(max(np.nanmin(ours["bic"]) - np.nanmin(theirs["bic"]), 0), 0.1, "the lowest BICs")


def selection_cases(quick: bool) -> Iterator[Case]:
    for problem in (problems.old_faithful(), problems.overlapping_normals(10_000, 3, 3)):
        seconds, table = best_time(partial(rb.select_components, problem.x, range(1, 5), n_resamples=0))
        ours = Run("robustboot", seconds, {"bic": table["BIC"]})
        yield compare(f"1 to 4 components; {problem.label}", ours, [partial(mclust.bic, problem, 4)], no_higher_bic)


def same_errors_of_means(ours: Answer, theirs: Answer) -> Agreement:
    """The two sides order their components differently, so the means are paired by value."""
    nearest = np.abs(ours["params"] - theirs["means"][:, None]).argmin(axis=1)
    return checks.same_standard_errors({"standard_errors": ours["standard_errors"][nearest]}, theirs)


def bootstrap_cases(quick: bool) -> Iterator[Case]:
    problem = problems.old_faithful()
    fit = rb.normal_mixture(problem.x, problem.n_components)
    seconds, boot = best_time(lambda: fit.bootstrap(N_RESAMPLES, rng=0))
    ours = Run("robustboot", seconds, {"params": fit.params, "standard_errors": boot.standard_error})
    yield compare(problem.label, ours, [partial(mclust.bootstrap, problem, N_RESAMPLES)], same_errors_of_means)


JOBS = (
    Job("normal-mixture", "normal mixture, per EM pass", normal_cases, target_each=15),
    Job("mixture-fit", "normal mixture, a whole fit from one start", whole_fit_cases, target_each=1),
    Job("components", "BIC over numbers of components", selection_cases, target_each=1),
    Job("t-mixture", "t mixture, per EM pass", t_cases),
    Job("mixture-bootstrap", f"normal mixture, {N_RESAMPLES} resamples", bootstrap_cases, target_each=20),
)
