"""R's robustbase, below its formula interface and with its own control settings."""

from functools import cache

from ..comparison import Run
from ..problems import Grouped, Regression
from . import rscript


@cache
def lmrob(problem: Regression) -> Run:
    return rscript.run("lmrob.fit", "robustbase", "lmrob", design=problem.design, y=problem.y)


def lmrob_ks2014(problem: Regression) -> Run:
    return rscript.run("lmrob.fit", "robustbase", "lmrob_ks2014", design=problem.design, y=problem.y)


def lmrob_s(problem: Regression) -> Run:
    return rscript.run("lmrob.S", "robustbase", "lmrob_s", design=problem.design, y=problem.y)


def lmrob_loop(problem: Grouped) -> Run:
    rows = problem.rows
    return rscript.run(
        "lmrob.fit in a loop", "robustbase", "lmrob_loop", design=rows.design, y=rows.y, groups=problem.groups
    )


STEPS = ("lmrob", "lmrob, summary", "predict", "predict(interval)", "anova, by term", "anova(Deviance)", "covMcd")


@cache
def analysis(problem: Regression, step: str) -> Run:
    return rscript.run(step, "robustbase", "lmrob_analysis", x=problem.X, y=problem.y, step=STEPS.index(step) + 1)
