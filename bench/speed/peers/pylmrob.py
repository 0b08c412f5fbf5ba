"""pylmrob, a Python port of lmrob."""

from functools import cache

from ..comparison import Run
from ..problems import Regression
from ..timing import best_time
from . import require


@cache
def lmrob(problem: Regression, setting: str | None = None) -> Run:
    pylmrob = require("pylmrob", "pylmrob")
    predictors = {f"x{j}": column for j, column in enumerate(problem.X.T)}
    frame = require("pandas", "pandas").DataFrame({**predictors, "y": problem.y})
    formula = "y ~ " + " + ".join(predictors)
    control = pylmrob.Control.preset(setting) if setting else None
    seconds, fit = best_time(lambda: pylmrob.lmrob(formula, frame, control, seed=1))
    return Run("pylmrob", seconds, {"coefficients": fit.coef_, "scale": fit.scale_})
