"""Many small fits at once, where one bad group never stops the rest."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._engine import Engine, Flags, Integers, Status
from .._inference.intervals import Links
from .._inference.parallel import run_in_pieces
from .._inference.replicates import METHODS
from .._input.arrays import read_numbers
from .._input.design import Design, read_design
from .._input.options import (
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
from .._input.rows import read_labels
from .._results import frozen
from .group_batch import Analysis, Figures, fit_batch, take_rows
from .group_fits import GroupFits
from .linear import LocationFit, location_links, location_names
from .mixture import scatter_spec
from .mixture_fit import lay_out
from .specs import Model, bind_options, build_model

if TYPE_CHECKING:
    from concurrent.futures import Executor


class _Groups(NamedTuple):
    """The rows in order of their groups. Group g is rows bounds[g] to bounds[g + 1]."""

    labels: NDArray[Any]
    design: Design
    bounds: Integers
    n_rows: Integers
    spoiled: Flags  # by a missing value; such a group keeps no rows


def _sort_into_groups(design: Design, labels: NDArray[Any], codes: Integers, missing: str | None) -> _Groups:
    """`design` is without its incomplete rows, and `codes` has the group of every given row."""
    rows, spoiled = design.rows, np.zeros(labels.size, bool)
    drops = missing is not None and one_of("missing", missing, ("raise", "drop")) == "drop"
    if rows.kept is not None and not drops:
        spoiled[np.delete(codes, rows.kept)] = True
    codes = rows.keep(codes)
    n_rows = np.bincount(codes, rows.counts, labels.size).astype(np.int64)
    if spoiled.any() or (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        order = order[~spoiled[codes[order]]]
        design, codes = take_rows(design, order), codes[order]
    return _Groups(labels, design, codes.searchsorted(np.arange(labels.size + 1)), n_rows, spoiled)


def _fit_all(
    analysis: Analysis, groups: _Groups, workers: int, executor: "Executor | None" = None, progress: bool | None = None
) -> GroupFits:
    labels, design, bounds, n_rows, spoiled = groups
    check_replicates(labels.size * analysis.n_resamples, len(analysis.names))

    def batch(start: int, stop: int) -> Callable[[], Figures]:
        own = take_rows(design, slice(bounds[start], bounds[stop]))
        return partial(fit_batch, analysis, own, bounds[start : stop + 1] - bounds[start])

    def gather(parts: tuple[NDArray[Any], ...]) -> NDArray[Any]:
        return np.concatenate(parts).reshape(labels.shape + parts[0].shape[1:])

    batches = run_in_pieces(
        batch,
        labels.size,
        seconds_each=analysis.seconds(len(design.y) // labels.size + 1, design.x.shape[1] + 1),
        workers=check_workers(workers),
        executor=executor,
        progress=progress,
    )
    figures = Figures(*map(gather, zip(*(result for _, _, result in batches), strict=True)))
    figures.status[spoiled.reshape(labels.shape)] = Status.NOT_FINITE
    return GroupFits(
        groups=frozen(labels),
        param_names=analysis.names,
        params=frozen(figures.params),
        scale=frozen(figures.scale),
        status=frozen(figures.status),
        n_rows=frozen(n_rows.reshape(labels.shape)),
        replicates=frozen(figures.replicates),
        _errors=frozen(figures.errors),
        _dof=figures.dof,
        _links=analysis.links,
        _method=analysis.method,
    )


def _location(engine: Engine, model: Model, points: Points) -> tuple[Analysis, Design]:
    names = location_names(model)
    return Analysis(engine, model, names, location_links(names), LocationFit), on_a_constant(points)


def _scatter(engine: Engine, model: Model, points: Points, df: float | None) -> tuple[Analysis, Design]:
    spec = scatter_spec(df)
    layout = lay_out(1, points.recipe.columns, spec.covariance, spec.free_df, True)
    design = on_a_constant(points)._replace(x=points.x, intercept=False, recipe=points.recipe)
    return Analysis(engine, model, layout.names, layout.links, scatter=spec), design


def _read(estimator: Callable[..., Any], X: Any, y: Any, options: dict[str, Any]) -> tuple[Analysis, Design]:
    """The analysis that the estimator would make, and the complete rows."""
    engine, bound = bind_options(estimator, options)
    if "location" not in estimator.__name__:
        design = read_design(X, y, bound["intercept"], bound["freq_weights"], bound["var_weights"], "drop")
        names = design.recipe.names
        return Analysis(engine, build_model(estimator, len(names), options), names, Links.of("-" * len(names))), design
    if y is not None:
        raise TypeError(f"{estimator.__name__} takes no y")
    model, points = build_model(estimator, 1, options), read_points(X, bound["freq_weights"], "drop")
    if points.x.shape[1] == 1:
        return _location(engine, model, points)
    if estimator.__name__ == "m_location":
        raise ValueError(f"m_location takes one column, not {points.x.shape[1]}")
    return _scatter(engine, model, points, bound["df"])


def fit_along_axis(
    engine: Engine, model: Model, x: Any, axis: int, freq_weights: Any, missing: str | None, workers: int
) -> GroupFits:
    values, names, _ = read_numbers("x", x, most_columns=MOST_ROWS)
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
    analysis, design = _location(engine, model, read_points(slices.ravel(), freq_weights, "drop"))
    codes = labels.repeat(n)
    if names is not None and values.ndim == 2 and axis % 2 == 0:
        labels = np.array(names)
    return _fit_all(analysis, _sort_into_groups(design, labels, codes, missing), workers)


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
        As for the estimator. A location takes only `X`. A formula is evaluated once, on all the rows, so
        that every group has the same coefficients; a group that lacks a level is ``COLLINEAR``.
    groups : array of shape (n,)
        Labels, in any order; after a formula, it may be a column's name.
    n_resamples : int
        Bootstrap each group, as ``fit.bootstrap(n_resamples, method=method, rng=rng)`` would.
    method, workers, executor, progress
        As for `bootstrap`.
    **options
        For the estimator. A group with a missing or infinite value gets the status ``NOT_FINITE``,
        unless ``missing="drop"``, which is the default for formulas.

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
    missing = options.get("missing")
    if isinstance(X, str):
        from .._input.formulas import take_groups

        y, groups = take_groups(X, y, groups)
        missing = missing or "drop"
    analysis, design = _read(estimator, X, y, options)
    if not design.rows.n_given:
        raise ValueError("there are no rows")
    rng = options.get("rng")
    analysis = analysis._replace(
        seed=fit_seed(rng),
        n_resamples=whole_number("n_resamples", n_resamples, 0, MOST_RESAMPLES),
        method=one_of("method", method, METHODS),
        bootstrap_seed=draw_seed(rng) if n_resamples else 0,
    )
    labels, codes = read_labels("groups", groups, design.rows._replace(kept=None))
    return _fit_all(analysis, _sort_into_groups(design, labels, codes, missing), workers, executor, progress)
