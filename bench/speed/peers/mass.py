"""R's MASS, at its default tolerances."""

from ..comparison import Run
from ..problems import Floats, Regression
from . import rscript


def rlm(problem: Regression) -> Run:
    return rscript.run("MASS::rlm", "MASS", "rlm", design=problem.design, y=problem.y)


def cov_trob(x: Floats, df: float) -> Run:
    return rscript.run("MASS::cov.trob", "MASS", "cov_trob", x=x, df=df)
