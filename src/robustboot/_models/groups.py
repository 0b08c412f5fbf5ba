"""Many small fits at once, where one bad group never stops the rest."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._engine import Engine, Integers, MixtureSpec, Status
from .._errors import FitError
from .._inference.influence import satterthwaite
from .._inference.intervals import Links
from .._inference.parallel import run_in_pieces
from .._inference.plans import make_plan
from .._inference.replicates import METHODS, MULTIPLICATIONS_A_SECOND, replicate
from .._input.arrays import read_numbers
from .._input.design import Columns, Design, read_design
from .._input.options import (
    FIT_SEED,
    MOST_RESAMPLES,
    MOST_ROWS,
    check_replicates,
    check_workers,
    draw_seed,
    fit_seed,
    one_of,
    whole_number,
)
from .._input.points import Points, on_a_constant, read_points
from .._input.rows import Rows, read_labels
from .._results import frozen
from .group_fits import GroupFits
from .linear import LinearFit, LocationFit, location_names, solve
from .mixture import scatter_spec, solve_mixture
from .mixture_fit import ScatterFit, lay_out
from .specs import Model, bind_options, build_model, multiplications

if TYPE_CHECKING:
    from concurrent.futures import Executor


class _Settings(NamedTuple):
    engine: Engine
    model: Model
    scatter: MixtureSpec | None  # for a t location of several columns
    names: tuple[str, ...]
    links: Links
    seed: int = FIT_SEED
    n_resamples: int = 0
    method: str = "frb"
    bootstrap_seed: int = 0


def _take(design: Design, rows: Any) -> Design:
    x, y = design.x[rows], design.y[rows]
    counts, precisions = (None if weights is None else weights[rows] for weights in design.rows[3:])
    # The recipe stays behind: an executor would pickle it with every task.
    recipe = Columns(design.recipe.names[design.intercept :], False, design.intercept)
    return design._replace(x=x, y=y, rows=Rows(len(y), None, None, counts, precisions), recipe=recipe)


def _fit_one_by_one(settings: _Settings, design: Design, bounds: Integers) -> tuple[Any, ...]:
    engine, n_groups, k = settings.engine, len(bounds) - 1, len(settings.names)
    params, errors, dof = np.full((3, n_groups, k), np.nan)
    scale = np.full((n_groups, design.x.shape[1]) if settings.scatter else n_groups, np.nan)
    status, replicates = np.zeros(n_groups, np.uint8), np.full((n_groups, settings.n_resamples, k), np.nan)
    fit: LinearFit | ScatterFit
    for g in range(n_groups):
        own = _take(design, slice(bounds[g], bounds[g + 1]))
        try:
            if settings.scatter:
                points = Points(own.x, own.rows, Columns(own.recipe.names, False, False))
                fit = solve_mixture(ScatterFit, engine, points, settings.scatter, FIT_SEED, 1)
            else:
                kind = LinearFit if settings.names == own.recipe.names else LocationFit
                fit = solve(kind, engine, own, settings.model, settings.seed)
        except FitError as error:
            status[g] = error.status
            continue
        params[g], scale[g], status[g] = (
            fit.params,
            fit.scale,
            Status.EXACT_FIT if fit.exact_fit else fit._solution.status,
        )
        if not fit.exact_fit:
            errors[g], dof[g] = fit.standard_error, fit._adjusted_dof
        if settings.n_resamples and not fit.exact_fit:
            plan = make_plan(engine, settings.bootstrap_seed, own.rows)
            replicates[g] = replicate([fit], plan, settings.method, settings.bootstrap_seed, settings.n_resamples)[0]
    return params, scale, errors, dof, status, replicates


def _fit_piece(settings: _Settings, design: Design, bounds: Integers) -> tuple[Any, ...]:
    x, y, intercept, rows, _, _ = design
    loop = settings.engine.fit_groups
    # The compiled loop knows only regressions, and only plain resamples.
    if loop is None or settings.scatter or not len(y) or (settings.n_resamples and rows.counts is not None):
        return _fit_one_by_one(settings, design, bounds)
    params, scale, errors, fourths, status, replicates = loop(
        *(x, y, intercept, rows.counts, rows.precisions, bounds, settings.model.spec, len(settings.names)),
        *(settings.seed, settings.n_resamples, METHODS.index(settings.method), settings.bootstrap_seed),
    )
    return params, scale, errors, satterthwaite(1.0, fourths), status, replicates


def _fit_all(
    settings: _Settings,
    design: Design,
    labels: Any,
    codes: Integers,
    missing: str | None,
    workers: int,
    executor: "Executor | None" = None,
    progress: bool | None = None,
) -> GroupFits:
    """`design` is without its incomplete rows, and `codes` has the group of every given row."""
    n_groups, rows = labels.size, design.rows
    check_replicates(n_groups * settings.n_resamples, len(settings.names))
    spoiled = np.zeros(n_groups, bool)
    if rows.kept is not None and one_of("missing", missing or "raise", ("raise", "drop")) == "raise":
        spoiled[np.delete(codes, rows.kept)] = True
    codes = rows.keep(codes)
    n_rows = np.bincount(codes, rows.counts, n_groups).astype(np.int64)
    if spoiled.any() or (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        order = order[~spoiled[codes[order]]]
        design, codes = _take(design, order), codes[order]
    bounds = codes.searchsorted(np.arange(n_groups + 1))

    def piece(start: int, stop: int) -> Callable[[], tuple[Any, ...]]:
        own = _take(design, slice(bounds[start], bounds[stop]))
        return partial(_fit_piece, settings, own, bounds[start : stop + 1] - bounds[start])

    n, p, spec = len(codes) // n_groups + 1, design.x.shape[1] + 1, settings.model.spec
    work = multiplications(spec, n, p, "full") + settings.n_resamples * multiplications(spec, n, p, settings.method)
    pieces = run_in_pieces(
        piece,
        n_groups,
        seconds_each=work * settings.engine.slowness / MULTIPLICATIONS_A_SECOND,
        workers=check_workers(workers),
        executor=executor,
        progress=progress,
    )
    params, scale, errors, dof, status, replicates = (
        np.concatenate(parts).reshape(*labels.shape, *parts[0].shape[1:])
        for parts in zip(*(result for _, _, result in pieces), strict=True)
    )
    status[spoiled.reshape(labels.shape)] = Status.NOT_FINITE
    figures = map(frozen, (params, scale, status, n_rows.reshape(labels.shape), replicates, errors, dof))
    return GroupFits(frozen(labels), settings.names, *figures, settings.links, settings.method)  # type: ignore[call-arg, arg-type]


def _location_settings(engine: Engine, model: Model) -> _Settings:
    names = location_names(model)
    return _Settings(engine, model, None, names, Links.of("-++"[: len(names)]))


def fit_along_axis(
    engine: Engine, model: Model, x: Any, axis: int, freq_weights: Any, missing: str | None, workers: int
) -> GroupFits:
    values = read_numbers("x", x, most_columns=MOST_ROWS).values
    axis = whole_number("axis", axis, -values.ndim, values.ndim - 1)
    if not values.size:
        raise ValueError(f"x is empty: its shape is {values.shape}")
    slices = np.moveaxis(values, axis, -1)
    labels, n = np.arange(slices[..., 0].size).reshape(slices.shape[:-1]), slices.shape[-1]
    if freq_weights is not None:
        weights = read_numbers("freq_weights", freq_weights).values
        if weights.shape != (n,):
            raise ValueError(f"freq_weights must have the axis's shape, ({n},), not {weights.shape}")
        freq_weights = np.tile(weights, labels.size)
    design = on_a_constant(read_points(slices.ravel(), freq_weights, "drop"))
    return _fit_all(_location_settings(engine, model), design, labels, labels.repeat(n), missing, workers)


def fit_groups(
    estimator: Callable[..., Any],
    X: Any,
    y: Any = None,
    *,
    groups: Any,
    n_resamples: int = 0,
    method: str = "frb",
    workers: int = 1,
    executor: "Executor | None" = None,
    progress: bool | None = None,
    **options: Any,
) -> GroupFits:
    """Fit each group of rows by itself. Each result is that of the single call on the group's rows.

    Parameters
    ----------
    estimator : callable
        One of the regression or location estimators, from `robustboot` or `robustboot.reference`.
    X, y
        As for the estimator. A location takes only `X`.
    groups : array of shape (n,)
        Labels, in any order; after a formula, it may be a column's name.
    n_resamples : int
        Bootstrap each group, as ``fit.bootstrap(n_resamples, method=method, rng=rng)`` would.
    method, workers, executor, progress
        As for `bootstrap`.
    **options
        For the estimator. A group with a missing value gets the status ``NOT_FINITE``, unless
        ``missing="drop"``, which is the default for formulas.

    Returns
    -------
    GroupFits

    Examples
    --------
    >>> import robustboot as rb
    >>> fits = rb.fit_groups(rb.m_location, [1, 2, 3, 4, 90, 7], groups=list("aaaaab"))
    >>> fits.summary()["status"].tolist()
    ['ok', 'too_few_rows']
    """
    engine, bound = bind_options(estimator, options)
    missing = bound["missing"]
    if "location" not in estimator.__name__:
        if isinstance(X, str):
            from .._input.formulas import column_or_values

            groups, missing = column_or_values(y, groups), missing or "drop"
        design = read_design(X, y, bound["intercept"], bound["freq_weights"], bound["var_weights"], "drop")
        names = design.recipe.names
        settings = _Settings(
            engine, build_model(estimator, len(names), options), None, names, Links.of("-" * len(names))
        )
    elif y is not None:
        raise TypeError(f"{estimator.__name__} takes no y")
    else:
        points = read_points(X, bound["freq_weights"], "drop")
        design, settings = (
            on_a_constant(points),
            _location_settings(engine, build_model(estimator, 1, options)),
        )
        if points.x.shape[1] > 1:
            if estimator.__name__ == "m_location":
                raise ValueError(f"m_location takes one column, not {points.x.shape[1]}")
            spec = scatter_spec(bound["df"])
            layout = lay_out(1, points.recipe.columns, spec.covariance, spec.free_df, True)
            settings = settings._replace(scatter=spec, names=layout.names, links=layout.links)
            design = design._replace(x=points.x, intercept=False, recipe=points.recipe)
    if not design.rows.n_given:
        raise ValueError("there are no rows")
    settings = settings._replace(
        seed=fit_seed(bound["rng"]),
        n_resamples=whole_number("n_resamples", n_resamples, 0, MOST_RESAMPLES),
        method=one_of("method", method, METHODS),
        bootstrap_seed=draw_seed(bound["rng"]) if n_resamples else 0,
    )
    labels, codes = read_labels("groups", groups, design.rows._replace(kept=None))
    return _fit_all(settings, design, labels, codes, missing, workers, executor, progress)
