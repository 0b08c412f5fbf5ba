"""A regression with a fitted spread, whose errors and bootstraps allow for that."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from robustboot._data.design import DesignData
from robustboot._data.spread import SpreadDesign
from robustboot._errors import FitError
from robustboot._solve.protocol import Engine, Replicates
from robustboot._types import Counts, Floats

from ..linear import FittedLinear
from ..models import Model
from ..solve import solve
from ..spec import RegressionLinearisation, RegressionSolution, Start
from .estimate import ROUNDS, Spread, Trial, alternate, estimate_spread
from .linearise import linearise_spread

WARM_ROUNDS = 1  # they start from the fitted spread, and not from an equal one
ROUND_COST = 3e7  # of fitting the spread in NumPy, as so many multiplications


def spread_multiplications(equal: float, method: str) -> float:
    """Roughly what a replicate costs with a fitted spread, from what it costs without."""
    rounds = {"warm": WARM_ROUNDS, "full": ROUNDS}.get(method, 0)
    return equal + rounds * (2 * equal + ROUND_COST)


def _without_search(model: Model) -> Model:
    """For a response of residuals, where a start at the median is a start at the estimate."""
    if not model.spec.searches:
        return model
    first, *others = model.spec.stages
    stages = (first._replace(start=Start.MEDIAN), *others)
    return model._replace(spec=model.spec._replace(stages=stages, n_candidates=0))


class SpreadSolution(NamedTuple):
    """A `RegressionSolution`, from one at the precisions that the spread gives."""

    solution: RegressionSolution
    unweighted: RegressionSolution  # at equal spreads
    spread: Spread
    engine: Engine
    seed: int

    def __getattr__(self, name: str) -> Any:
        return getattr(self.solution, name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return SpreadSolution, tuple(self)

    def _residuals(self, coefficients: Floats) -> Floats:
        problem = self.spread.problem
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num(problem.data.y - problem.design @ coefficients, nan=1e300)

    def _solve_at(self, relative: Floats, warm: bool) -> RegressionSolution:
        """At these relative spreads. If `warm`, its coefficients are changes from the estimate."""
        problem = self.spread.problem
        data, model = problem.weighted(relative), problem.model
        if warm:
            data, model = data._replace(y=self._residuals(self.solution.estimate[:-2])), _without_search(model)
        return solve(FittedLinear, self.engine, data, lambda _: model, self.seed).solution

    def linearise(self, correct_scale: bool) -> RegressionLinearisation:
        linear = self.solution.linearise(correct_scale)
        if len(self.spread.model.coefficients) == 1:
            return linear
        return linearise_spread(linear, self.spread, lambda relative: self._solve_at(relative, True).estimate)

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        """A "warm" replicate keeps the spread's terms, and a "full" one chooses them again."""
        starts = (self.solution if seed is None else self.unweighted).refit(counts, seed, first)
        if seed is None and not self.spread.model.chosen:
            return starts
        values, statuses, drift = starts
        assert drift is not None
        for k in np.flatnonzero(values[:, -2] > 0):  # the others failed, or are exact
            start = Replicates(values[k : k + 1], statuses[k : k + 1], drift[k : k + 1])
            try:
                own = self._refit_one(counts[k : k + 1], seed, first + int(k), start)
            except FitError as error:
                values[k], statuses[k] = np.nan, error.status
            else:
                values[k : k + 1], statuses[k : k + 1], drift[k : k + 1] = own
        return starts

    def _refit_one(self, counts: Counts, seed: int | None, index: int, start: Replicates) -> Replicates:
        problem, warm = self.spread.problem, seed is None

        def trial(replicate: Replicates, relative: Floats) -> Trial[Replicates]:
            return Trial(replicate, self._residuals(replicate.values[0, :-2]), replicate.values[0, -2] * relative)

        def refit(relative: Floats) -> Trial[Replicates]:
            # Through a fit of all the rows, whose refit knows what to do with a resample that lacks a level.
            replicate = self._solve_at(relative, warm).refit(counts, seed, index)
            replicate.values[0, :-2] += self.solution.estimate[:-2] * warm
            return trial(replicate, relative)

        own_counts = counts[0, : len(problem.design)].astype(np.float64)
        first = trial(start, self.spread.relative() if warm else np.ones(len(own_counts)))
        chosen = self.spread.model.chosen if warm or problem.terms.formula is not None else None
        return alternate(problem, own_counts, first, refit, chosen, WARM_ROUNDS if warm else ROUNDS)[1]


Linear = TypeVar("Linear", bound=FittedLinear)


def solve_with_spread(
    kind: type[Linear],
    engine: Engine,
    design: DesignData,
    spread: SpreadDesign | str,
    model_for: Callable[[int], Model],
    seed: int,
    workers: int = 1,
) -> Linear:
    """`spread` is "equal", "auto", or a formula's columns."""
    fit = solve(kind, engine, design, model_for, seed, workers)
    if spread == "equal" or fit.exact_fit:
        return fit
    table = np.column_stack([np.ones((len(design.y), int(design.intercept))), design.x, design.y])
    fitted, weighted = estimate_spread(fit, None if isinstance(spread, str) else spread, seed, workers, table)
    solution = SpreadSolution(weighted.solution, fit.solution, fitted, engine, seed)
    return replace(weighted, solution=cast(RegressionSolution, solution))
