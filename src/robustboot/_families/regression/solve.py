"""From a design and an estimator to a fitted model, or to an error that names the cause."""

from collections.abc import Callable
from itertools import compress
from typing import TypeVar, cast

import numpy as np

from robustboot._data.design import INTERCEPT, DesignData
from robustboot._data.indexes import name_row
from robustboot._data.options import FIT_SEED, check_workers
from robustboot._errors import FitError, Status
from robustboot._solve.protocol import Engine

from .aliasing import AliasedSolution, find_aliases
from .engines import routines
from .linear import FittedLinear
from .models import Model
from .spec import RegressionSolution


def _collinear(solution: RegressionSolution, names: tuple[str, ...]) -> FitError:
    involved = [name for name, marked in zip(names, solution.dependent, strict=True) if marked]
    others = [name for name in involved if name != INTERCEPT]
    message = f"columns {', '.join(map(repr, involved))} are collinear; drop one"
    if len(involved) == 1:
        message = f"column {involved[0]!r} is zero in every row used"
    elif len(others) == 1:
        message = f"column {others[0]!r} is constant, and so collinear with the intercept"
    return FitError(message, Status.COLLINEAR)


def _solve_full_rank(
    engine: Engine, design: DesignData, names: tuple[str, ...], model: Model, seed: int, workers: int
) -> tuple[Model, RegressionSolution]:
    """The estimator that served, which is the model or its fallback, and its solution."""
    rows = design.rows
    if rows.total < model.spec.min_rows:
        dropped = "" if rows.kept is None else f", after {rows.n_given - rows.n_kept} incomplete ones were dropped"
        coefficients = f"{len(names)} coefficients" if len(names) > 1 else f"{len(names)} coefficient"
        raise FitError(
            f"this {model.name} fit of {coefficients} needs at least {model.spec.min_rows} rows, "
            f"but has {rows.total}{dropped}",
            Status.TOO_FEW_ROWS,
        )
    solution: RegressionSolution = routines(engine).solve(design, model.spec, seed, check_workers(workers))
    if solution.status == Status.COLLINEAR and solution.dominant_row >= 0:
        row = int(rows.positions()[solution.dominant_row])
        raise FitError(
            f"{name_row(row, rows.labels)} is so far out or so heavily weighted that beside it the other rows are "
            "rounding error; correct it, or use mm_regression, which can reject it",
            Status.COLLINEAR,
        )
    if solution.status == Status.COLLINEAR:
        raise _collinear(solution, names)
    if solution.status == Status.UNUSABLE_SCALE:
        raise FitError(
            f"scale={model.spec.scale:g} is far too small or too large for {design.response}; give about the size of "
            'a typical residual, or use scale="mad"',
            Status.UNUSABLE_SCALE,
        )
    by_chance = solution.status == Status.EXACT_FIT and solution.weights() @ rows.counts_or_ones() <= len(names)
    if by_chance and model.fallback is not None:
        return _solve_full_rank(engine, design, names, model.fallback, seed, workers)
    return model, solution


Linear = TypeVar("Linear", bound=FittedLinear)


def solve(
    kind: type[Linear],
    engine: Engine,
    design: DesignData,
    model_for: Callable[[int], Model],
    seed: int = FIT_SEED,
    workers: int = 1,
) -> Linear:
    """`model_for` gives the estimator for a number of coefficients, which aliased columns may lower."""
    x, y, intercept, rows, recipe, response, may_alias = design
    names = recipe.names
    model = model_for(len(names))
    try:
        model, solution = _solve_full_rank(engine, design, names, model, seed, workers)
    except FitError:
        aliases = find_aliases(design) if may_alias and rows.total else None
        if aliases is None or not 0 < (rank := np.count_nonzero(~aliases.aliased)) < min(len(names), rows.total):
            raise
        model = model_for(int(rank))
        aliased, own_names = aliases.aliased[intercept:], tuple(compress(names, ~aliases.aliased))
        model, solution = _solve_full_rank(engine, design._replace(x=x[:, ~aliased]), own_names, model, seed, workers)
        columns = x[:, aliased] * (1 if rows.precisions is None else np.sqrt(rows.precisions)[:, None])
        solution = cast(RegressionSolution, AliasedSolution(solution, aliases, columns, rows.total))
    unclipped = np.column_stack([np.ones((len(y), int(intercept))), x, y]) if solution.clipped else None
    names = kind.name_params(model, names)
    return kind(names, engine, solution, rows, model, recipe, response, intercept, unclipped, seed=seed)
