"""What comes after a fit: intervals, summaries, predictions, tests and diagnostics.

Results cache what they compute, so a timed call is made on a copy without its caches, unless the peer has
the same head start.
"""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Answer, Case, Job, Run, compare
from ..peers import boot as r_boot
from ..peers import numpy_baseline, require, robustbase
from ..problems import Regression, select
from ..timing import best_time

N_RESAMPLES = 9999


def time_afresh(result: Any, call: Callable[[Any], Any]) -> tuple[float, Any]:
    return best_time(lambda: call(copy.copy(result)))


def same_limits(ours: Answer, theirs: Answer) -> Agreement:
    gaps = (ours["limits"] - np.reshape(theirs["limits"], (-1, 2))) / np.diff(ours["limits"])
    return checks.within(gaps, 0.15, "limits, in widths,")


def interval_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.ANALYSIS_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        boot, design = fit.bootstrap(N_RESAMPLES, rng=0), problem.design
        weighted = design.T * fit.weights
        influence = np.linalg.solve(weighted @ design, weighted * fit.residuals).T
        for kind in ("adjusted", *r_boot.KINDS):
            seconds, limits = time_afresh(boot, partial(rb.Bootstrap.conf_int, kind=kind))
            # No peer has the adjusted interval; BCa is the one that also needs influence values.
            theirs = "bca" if kind == "adjusted" else kind
            peers = [partial(r_boot.intervals, boot.replicates, boot.estimate, influence, theirs)]
            peers += [partial(numpy_baseline.percentile_interval, boot.replicates)] * (kind == "percentile")
            yield compare(
                f"{kind}, {problem.label}", Run("robustboot", seconds, {"limits": limits}), peers, same_limits
            )


def same_values(ours: Answer, theirs: Answer) -> Agreement:
    return checks.within((ours["values"] - theirs["values"]) / (1 + np.abs(theirs["values"])), 0.01, "values")


def same_ranking(ours: Answer, theirs: Answer) -> Agreement:
    correlation = np.corrcoef(np.log(ours["values"]), np.log(theirs["values"]))[0, 1]
    return checks.within(1 - correlation, 0.05, "the distances' correlation and one")


def steps(problem: Regression, frame: Any) -> dict[str, tuple[str, Callable[[Any], Any]]]:
    """For each of our calls, the step of the peer that does the same job."""

    def summarise(_: Any) -> Any:
        table = rb.mm_regression(problem.formula, frame).summary()
        return str(table) and table["estimate"]

    computed = rb.mm_regression(problem.computed_formula, frame)
    return {
        "fit and printed summary": ("lmrob, summary", summarise),
        "predict": ("predict", lambda fit: fit.predict(frame)),
        "predict with a computed term": ("predict", lambda _: computed.predict(frame)),
        "band at up to 1000 rows": (
            "predict(interval)",
            lambda fit: fit.predict(frame[:1000], interval="confidence")[:, 0],
        ),
        "Wald table": ("anova, by term", lambda fit: fit.anova(covariance="sandwich")["statistic"]),
        "deviance test": ("anova(Deviance)", lambda fit: fit.test("x1", kind="deviance").statistic),
        "diagnostics": ("covMcd", lambda fit: fit.diagnostics()["leverage"]),
    }


def analysis_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.ANALYSIS_SHAPES, quick):
        problem = problems.heavy_tailed(*shape)
        frame = require("pandas", "pandas").DataFrame(problem.columns)
        fit = rb.mm_regression(problem.formula, frame)
        for label, (step, call) in steps(problem, frame).items():
            # R's fit holds its covariance already, so ours may keep it too. Only the diagnostics are cached whole.
            seconds, values = time_afresh(fit, call) if step == "covMcd" else best_time(partial(call, fit))
            ours, peer = Run("robustboot", seconds, {"values": values}), partial(robustbase.analysis, problem, step)
            yield compare(f"{label}, {problem.label}", ours, [peer], same_ranking if step == "covMcd" else same_values)


def unmatched_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.ANALYSIS_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        fit = rb.mm_regression(problem.X, problem.y, n_candidates=500)
        boot = fit.bootstrap(999, rng=0)
        for label, result, call in (
            ("fit.conf_int", fit, rb.Fit.conf_int),
            ("fit.select_terms", fit, rb.RegressionFit.select_terms),
            ("boot.summary", boot, rb.Bootstrap.summary),
            ("boot.check", boot, rb.Bootstrap.check),
            ("boot.transform", boot, partial(rb.Bootstrap.transform, func=lambda params: params[1] * params[2])),
            ("boot.predict at 100 rows", boot, partial(rb.Bootstrap.predict, new=problem.X[:100], simultaneous=True)),
        ):
            yield Case(f"{label}, {problem.label}", time_afresh(result, call)[0])


JOBS = (
    Job("intervals", f"intervals from {N_RESAMPLES} replicates", interval_cases, target_each=1),
    Job("analysis", "an analysis from a formula and a pandas frame", analysis_cases, target_each=1),
    Job("unmatched", "calls that no peer offers; bootstraps of 999 resamples", unmatched_cases),
)
