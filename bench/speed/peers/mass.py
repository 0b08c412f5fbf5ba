"""R's MASS, at its default tolerances."""

from functools import cache

from ..comparison import Run
from ..problems import Floats, Regression
from . import rscript


@cache
def rlm(problem: Regression, *, tukey: bool = False, proposal_2: bool = False) -> Run:
    return rscript.run(
        "MASS::rlm", "MASS", "rlm", design=problem.design, y=problem.y, tukey=tukey, proposal_2=proposal_2
    )


def hubers(x: Floats) -> Run:
    return rscript.run("MASS::hubers", "MASS", "huber", x=x)


def cov_trob(x: Floats, df: float) -> Run:
    return rscript.run("MASS::cov.trob", "MASS", "cov_trob", x=x, df=df)
