"""The same MM fit through each interface."""

import importlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import robustboot as rb

from .. import checks, problems
from ..comparison import Agreement, Case, Job, PeerResult, Run, compare
from ..peers import require, robustbase
from ..problems import Regression, select
from ..timing import best_time


@cache
def cython_caller() -> ModuleType:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shutil.copy(Path(__file__).with_name("cython_caller.pyx"), folder)
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "-3", "cython_caller.pyx"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        sys.path.insert(0, folder)
        return importlib.import_module("cython_caller")


def routes(problem: Regression) -> dict[str, Callable[[], Any]]:
    """Each gives the coefficients."""
    pandas, polars = (require(name, name).DataFrame(problem.columns) for name in ("pandas", "polars"))
    pandas_x, pandas_y, polars_x, polars_y = pandas.drop(columns="y"), pandas["y"], polars.drop("y"), polars["y"]
    caller = cython_caller().Caller(rb.mm_regression, problem.X.shape[1])

    def through_sklearn() -> Any:
        model = rb.sklearn.MMRegressor().fit(problem.X, problem.y)
        return [model.intercept_, *model.coef_]

    return {
        "Cython API": lambda: caller.fit(problem.X, problem.y),
        "arrays": lambda: rb.mm_regression(problem.X, problem.y).params,
        "pandas": lambda: rb.mm_regression(pandas_x, pandas_y).params,
        "polars": lambda: rb.mm_regression(polars_x, polars_y).params,
        "scikit-learn": through_sklearn,
        "formula, pandas": lambda: rb.mm_regression(problem.formula, pandas).params,
        "formula, polars": lambda: rb.mm_regression(problem.formula, polars).params,
    }


def same_coefficients(ours: Any, theirs: Any) -> Agreement:
    return checks.within(ours["values"] - theirs.get("values", theirs.get("coefficients")), 1e-3, "coefficients")


def interface_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.ANALYSIS_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        for label, call in routes(problem).items():
            seconds, values = best_time(call)
            peer = (
                partial(robustbase.analysis, problem, "lmrob")
                if "formula" in label
                else partial(robustbase.lmrob, problem)
            )
            yield compare(
                f"{label}, {problem.label}", Run("robustboot", seconds, {"values": values}), [peer], same_coefficients
            )


def formula_cases(quick: bool) -> Iterator[Case]:
    for shape in select(problems.ANALYSIS_SHAPES, quick):
        problem = problems.bad_leverage(*shape)
        frame = require("pandas", "pandas").DataFrame(problem.columns)
        plain, expected = best_time(partial(rb.mm_regression, problem.X, problem.y))
        for label, formula in (("plain columns", problem.formula), ("a computed term", problem.computed_formula)):
            own = best_time(partial(require("formulaic", "formulaic").model_matrix, formula, frame))[0]
            seconds, fit = best_time(partial(rb.mm_regression, formula, frame))
            agreement = checks.within(fit.params - expected.params, 1e-9, "coefficients")
            allowance = PeerResult("formulaic + 1.2 x arrays", own + 1.2 * plain, agreement)
            yield Case(f"{label}, {problem.label}", seconds, (allowance,))


JOBS = (
    Job("interfaces", "the default MM fit through each interface", interface_cases, target_each=1),
    Job("formula", "the formula route, beside its allowance", formula_cases, target_each=1),
)
