"""From a mixture's options and rows to a fitted model, or to an error that names the cause."""

import math
from typing import TypeVar

import numpy as np

from robustboot._data.options import MAX_COMPONENTS, MAX_MIXTURE_PARAMETERS, check_workers, one_of, whole_number
from robustboot._data.points import Points
from robustboot._errors import FitError, Status
from robustboot._solve.protocol import Engine
from robustboot._solve.student import starting_df

from .engines import routines
from .fitted import FittedDensity
from .layout import lay_out
from .spec import Covariance, MixtureSpec

COVARIANCES = {kind.name.lower(): kind for kind in Covariance}
STARTS_PER_COMPONENT = 8
MAX_DEFAULT_STARTS = 96
MAX_ITER = 20_000

Density = TypeVar("Density", bound=FittedDensity)


def mixture_spec(
    n_components: int,
    covariance: str,
    df: float | None,
    n_starts: int | None,
    max_iter: int,
    *,
    normal: bool = False,
) -> MixtureSpec:
    k = whole_number("n_components", n_components, 1, MAX_COMPONENTS)
    normal = normal or (isinstance(df, float | np.floating) and float(df) == math.inf)
    if n_starts is None:
        n_starts = min(STARTS_PER_COMPONENT * k, MAX_DEFAULT_STARTS)
    n_starts = whole_number("n_starts", n_starts, 1, 10_000)
    return MixtureSpec(
        k,
        COVARIANCES[one_of("covariance", covariance, COVARIANCES)],
        0.0 if normal else starting_df(df),
        df is None and not normal,
        n_starts if k > 1 else 1,
        whole_number("max_iter", max_iter, 1, 10**8),
    )


def scatter_spec(df: float | None) -> MixtureSpec:
    return mixture_spec(1, "full", df, 1, MAX_ITER)


def _check_columns(points: Points, covariance: Covariance) -> None:
    """Name any columns that would leave every such covariance singular, however the rows were shared out."""
    x = points.x if points.rows.counts is None else points.x[points.rows.counts > 0]
    names = np.array([repr(name) for name in points.recipe.columns])
    constant = (x == x[0]).all(axis=0)
    if constant.all() or (constant.any() and covariance != Covariance.SPHERICAL):
        raise FitError(f"column {names[constant][0]} is constant, and so has no variance", Status.COLLINEAR)
    if covariance > Covariance.TIED:
        return
    # Columns and then rows are brought to one size, so that neither units nor far rows decide.
    with np.errstate(over="ignore"):
        centred = x - np.quantile(x, 0.5, axis=0, method="lower")
        spreads = [np.quantile(sizes[sizes > 0], 0.25, method="lower") for sizes in np.abs(centred.T)]
        rows = np.column_stack([(centred / spreads).clip(-1e300, 1e300), np.ones(len(x))])
    _, sizes, directions = np.linalg.svd(rows / np.abs(rows).max(axis=1, keepdims=True), full_matrices=False)
    if sizes[-1] < 1e-5 * sizes[0]:
        involved = np.abs(directions[-1, :-1]) > 1e-3
        message = f"columns {', '.join(names[involved])} are collinear, to five digits or more; drop one"
        raise FitError(message, Status.COLLINEAR)


def solve_mixture(
    kind: type[Density], engine: Engine, points: Points, spec: MixtureSpec, seed: int, workers: int
) -> Density:
    x, rows, recipe = points
    k, d = spec.n_components, x.shape[1]
    if (n_sums := k * (d + 1) * (d + 2) // 2) > MAX_MIXTURE_PARAMETERS:
        raise ValueError(
            f"{k} components in {d} dimensions have {n_sums:,} moments, over the limit of {MAX_MIXTURE_PARAMETERS:,}"
        )
    min_rows = {Covariance.FULL: k * (d + 1), Covariance.TIED: k + d}.get(spec.covariance, 2 * k)
    if rows.total < min_rows:
        raise FitError(
            f"{k} component(s) in {d} dimension(s) need at least {min_rows} rows, not {rows.total}",
            Status.TOO_FEW_ROWS,
        )
    solution = routines(engine).solve(x, rows.counts, spec, seed, check_workers(workers))
    if solution.status == Status.COLLAPSED:
        _check_columns(points, spec.covariance)
    elif (column := solution.out_of_range) >= 0:
        raise FitError(
            f"column {recipe.columns[column]!r} is too large or too small for a variance to be computed; "
            "rescale it or, if a few values such as 1e300 are the cause, drop those or use t components"
        )
    layout = lay_out(k, recipe.columns, spec.covariance, spec.free_df, kind.lone)
    return kind(layout.names, engine, solution, rows, spec, layout, recipe, np.array(x), seed=seed)
