"""The regression routines of each engine."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from robustboot._solve.protocol import Engine
from robustboot._types import Floats, Statuses

from .calibration.chain import Chain, Draws
from .compiled.losses import evaluate_loss
from .compiled.sampler import sample
from .compiled.solution import Regression, fit_groups


class RegressionRoutines(NamedTuple):
    solve: Callable[..., Any]  # gives a RegressionSolution
    evaluate_loss: Callable[[int, float, float, float, Floats], Floats]
    sample: Callable[[Chain], Draws]
    # Many regressions in one loop: see compiled/solution.pyi. An engine without it fits them one by one.
    fit_groups: Callable[..., tuple[Floats, Floats, Floats, Floats, Statuses, Floats]] | None = None


@cache
def routines(engine: Engine) -> RegressionRoutines:
    if engine.compiled:
        return RegressionRoutines(Regression, evaluate_loss, sample, fit_groups)
    from .reference import losses, sampler, solution  # on first use, to keep the package's import short

    return RegressionRoutines(solution.Regression, losses.evaluate_loss, sampler.sample)
