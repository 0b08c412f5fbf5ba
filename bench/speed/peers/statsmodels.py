"""statsmodels' robust and t regressions."""

import contextlib
import io
from functools import cache
from typing import Any

from ..comparison import Run
from ..problems import Regression
from ..timing import best_time
from . import require


@cache
def det_smm(problem: Regression) -> Run:
    model = require("statsmodels.robust.resistant_linear_model", "statsmodels").RLMDetSMM
    seconds, fit = best_time(lambda: model(problem.y, problem.design).fit(scale_binding=True))
    # Its scale equation divides by n where ours divides by n - p, so the scales cannot be compared.
    return Run("statsmodels RLMDetSMM", seconds, {"coefficients": fit.params})


def rlm(problem: Regression) -> Run:
    model = require("statsmodels.robust.robust_linear_model", "statsmodels").RLM
    seconds, fit = best_time(lambda: model(problem.y, problem.design).fit())
    return Run("statsmodels RLM", seconds, {"coefficients": fit.params, "scale": fit.scale})


def t_linear_model(problem: Regression, df: float) -> Run:
    model = require("statsmodels.miscmodels.tmodel", "statsmodels").TLinearModel

    def fit_model() -> Any:
        # The default optimiser, Nelder-Mead, stops far from the maximum.
        return model(problem.y, problem.design, fix_df=df).fit(method="bfgs", disp=False)

    with contextlib.redirect_stdout(io.StringIO()):  # the constructor prints
        seconds, fit = best_time(fit_model)
    answer = {"coefficients": fit.params[:-1], "scale": abs(fit.params[-1])}
    return Run("statsmodels TLinearModel", seconds, answer)
