"""The mixture routines of each engine."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from robustboot._solve.protocol import Engine
from robustboot._types import Floats

from .compiled.solution import Mixture, memberships


class MixtureRoutines(NamedTuple):
    solve: Callable[..., Any]  # gives a MixtureSolution
    # (x, proportions, means, covariances, df) -> the rows' log densities, and by component their
    # probabilities and their squared Mahalanobis distances
    memberships: Callable[[Floats, Floats, Floats, Floats, Floats], tuple[Floats, Floats, Floats]]


@cache
def routines(engine: Engine) -> MixtureRoutines:
    if engine.compiled:
        return MixtureRoutines(Mixture, memberships)
    from .reference import components, solution  # on first use, to keep the package's import short

    return MixtureRoutines(solution.Mixture, components.memberships)
