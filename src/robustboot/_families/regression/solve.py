"""From a design and an estimator to a fitted model, or to an error that names the cause."""

from collections.abc import Callable
from itertools import compress
from typing import TypeVar, cast

import numpy as np

from robustboot._data.design import INTERCEPT, DesignData
from robustboot._data.indexes import name_row
from robustboot._data.options import FIT_SEED, check_workers
from robustboot._data.rows import UsedRows
from robustboot._errors import FitError, Status
from robustboot._solve.protocol import Engine

from .aliasing import AliasedSolution, Aliases, find_aliases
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


def _dominant_row(solution: RegressionSolution, rows: UsedRows) -> FitError:
    row = int(rows.positions()[solution.dominant_row])
    return FitError(
        f"{name_row(row, rows.labels)} is so far out or so heavily weighted that beside it the other rows are "
        "rounding error; correct it, or use mm_regression, which can reject it",
        Status.COLLINEAR,
    )


def _unusable_scale(model: Model, response: str) -> FitError:
    return FitError(
        f"scale={model.spec.scale:g} is far too small or too large for {response}; give about the size of a typical "
        'residual, or use scale="mad"',
        Status.UNUSABLE_SCALE,
    )


def _too_few_rows(p: int, rows: UsedRows, model: Model) -> FitError:
    dropped = "" if rows.kept is None else f", after {rows.n_given - rows.n_kept} incomplete ones were dropped"
    coefficients = f"{p} coefficients" if p > 1 else f"{p} coefficient"
    return FitError(
        f"this {model.name} fit of {coefficients} needs at least {model.spec.min_rows} rows, "
        f"but has {rows.total}{dropped}",
        Status.TOO_FEW_ROWS,
    )


def _solve_full_rank(
    engine: Engine, design: DesignData, names: tuple[str, ...], model: Model, seed: int, workers: int
) -> RegressionSolution:
    rows = design.rows
    if rows.total < model.spec.min_rows:
        raise _too_few_rows(len(names), rows, model)
    solution: RegressionSolution = routines(engine).solve(
        design.x, design.y, design.intercept, rows.counts, rows.precisions, model.spec, seed, check_workers(workers)
    )
    if solution.status == Status.COLLINEAR and solution.dominant_row >= 0:
        raise _dominant_row(solution, rows)
    if solution.status == Status.COLLINEAR:
        raise _collinear(solution, names)
    if solution.status == Status.UNUSABLE_SCALE:
        raise _unusable_scale(model, design.response)
    return solution


def _solve_without(
    aliases: Aliases, engine: Engine, design: DesignData, model: Model, seed: int, workers: int
) -> RegressionSolution:
    aliased, rows = aliases.aliased[design.intercept :], design.rows
    names = tuple(compress(design.recipe.names, ~aliases.aliased))
    solution = _solve_full_rank(engine, design._replace(x=design.x[:, ~aliased]), names, model, seed, workers)
    columns = design.x[:, aliased] * (1 if rows.precisions is None else np.sqrt(rows.precisions)[:, None])
    return cast(RegressionSolution, AliasedSolution(solution, aliases, columns, rows.total))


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
        solution = _solve_full_rank(engine, design, names, model, seed, workers)
    except FitError:
        aliases = find_aliases(design) if may_alias and rows.total else None
        if aliases is None or not 0 < (rank := np.count_nonzero(~aliases.aliased)) < min(len(names), rows.total):
            raise
        model = model_for(int(rank))
        solution = _solve_without(aliases, engine, design, model, seed, workers)
    unclipped = np.column_stack([np.ones((len(y), int(intercept))), x, y]) if solution.clipped else None
    return kind(kind.name_params(model, names), engine, solution, rows, model, recipe, response, intercept, unclipped)
