"""Many small fits at once, where one bad group never stops the rest."""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustboot._data.arrays import collect_together, read_numbers
from robustboot._data.design import Design, read_design
from robustboot._data.labels import read_labels
from robustboot._data.options import (
    MAX_RESAMPLES,
    MAX_ROWS,
    check_replicates,
    check_workers,
    draw_seed,
    fit_seed,
    flag,
    one_of,
    whole_number,
)
from robustboot._data.points import Points, on_a_constant, read_points
from robustboot._data.rows import Rows, check_same_index
from robustboot._errors import Status
from robustboot._families.mixture.estimators import scatter_spec
from robustboot._families.mixture.fit import lay_out
from robustboot._families.regression.linear import LocationFit, location_links, location_names
from robustboot._families.regression.models import Model, bind_options, build_model
from robustboot._kernels.parallel import run_in_pieces
from robustboot._results import frozen
from robustboot._solve.protocol import Engine
from robustboot._types import Flags, Integers, Seeds

from .group_batch import Analysis, Batch, Figures, fit_batches, take_rows
from .group_fits import GroupFits
from .intervals import Links
from .replicates import METHODS

if TYPE_CHECKING:
    from concurrent.futures import Executor

ROW_OPTIONS = ("freq_weights", "var_weights")


class _Problem(NamedTuple):
    analysis: Analysis
    designs: list[Design]  # of the complete rows; each group's are all in one
    names: tuple[str, ...]
    links: Links


def _regressions(analysis: Analysis, designs: Iterable[Design]) -> _Problem:
    # A formula's recipes hold its data, and there may be one for each group.
    designs = [take_rows(design, np.s_[:])._replace(rows=design.rows) for design in designs]
    widest_first = sorted((design.recipe.names for design in designs), key=len, reverse=True)
    names = tuple(dict.fromkeys(name for own in widest_first for name in own))
    return _Problem(analysis, designs, names, Links.of("-" * len(names)))


def _same_model(model: Model, n_coefficients: int) -> Model:
    return model


def _locations(engine: Engine, model: Model, points: Points, df: float | None = None) -> _Problem:
    analysis, design = Analysis(engine, partial(_same_model, model), LocationFit), on_a_constant(points)
    if points.x.shape[1] == 1:
        return _Problem(analysis, [design], location_names(model), location_links(location_names(model)))
    spec = scatter_spec(df)
    layout = lay_out(1, points.recipe.columns, spec.covariance, spec.free_df, True)
    design = design._replace(x=points.x, intercept=False, recipe=points.recipe)
    return _Problem(analysis._replace(scatter=spec), [design], layout.names, layout.links)


def _seeds(seed: int, labels: NDArray[Any]) -> Seeds:
    """From a group's own label, so that its resamples are independent of the others', whichever those are."""
    keys = (int(label) if isinstance(label, float) and label.is_integer() else label for label in labels.tolist())
    digests = (hashlib.blake2b(f"{seed} {key}".encode(errors="replace"), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


class _Part(NamedTuple):
    """A batch, and the places of its groups and its parameters among all."""

    batch: Batch
    groups: Integers
    columns: Integers


def _sort_into_groups(problem: _Problem, design: Design, codes: Integers, spoiled: Flags, seeds: Seeds) -> _Part:
    codes = design.rows.keep(codes)
    if spoiled[codes].any() or (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        order = order[~spoiled[codes[order]]]
        design, codes = take_rows(design, order), codes[order]
    starts = np.flatnonzero(np.r_[len(codes) > 0, codes[1:] != codes[:-1]])
    columns = np.arange(len(problem.names))
    if problem.analysis.kind is not LocationFit and design.recipe.names != problem.names:
        columns = np.array([problem.names.index(name) for name in design.recipe.names])
    return _Part(
        Batch(design, np.append(starts, len(codes)), seeds[codes[starts]], len(columns)), codes[starts], columns
    )


def _fit_parts(problem: _Problem, parts: list[_Part], n_groups: int, **threads: Any) -> Figures:
    analysis, firsts = problem.analysis, np.cumsum([0, *(len(part.groups) for part in parts)])
    whole = Figures.blank(analysis, n_groups, len(problem.names), problem.designs[0].x.shape[1])

    def spans(start: int, stop: int) -> list[tuple[_Part, int, int]]:
        """The groups of all the parts are counted end to end."""
        touched = range(firsts.searchsorted(start, "right") - 1, firsts.searchsorted(stop))
        return [(parts[j], max(start - firsts[j], 0), min(stop, firsts[j + 1]) - firsts[j]) for j in touched]

    def piece(start: int, stop: int) -> Callable[[], list[Figures]]:
        return partial(
            fit_batches, analysis, [part.batch.take(first, last) for part, first, last in spans(start, stop)]
        )

    if not (n_fitted := int(firsts[-1])):
        return whole
    n_rows, widest = sum(len(part.batch.design.y) for part in parts), max(len(d.recipe.names) for d in problem.designs)
    seconds = analysis.seconds(n_rows // n_fitted + 1, widest)
    for start, stop, results in run_in_pieces(piece, n_fitted, seconds_each=seconds, **threads):
        for (part, first, last), own in zip(spans(start, stop), results, strict=True):
            groups, cells = part.groups[first:last], np.ix_(part.groups[first:last], part.columns)
            whole.params[cells], whole.errors[cells], whole.dof[cells] = own.params, own.errors, own.dof
            whole.scale[groups], whole.status[groups] = own.scale, own.status
            whole.replicates.transpose(0, 2, 1)[cells] = own.replicates.transpose(0, 2, 1)
    return whole


def _fit_all(
    problem: _Problem,
    labels: NDArray[Any],
    codes: Integers,
    missing: str | None,
    *,
    seed: int = 0,
    workers: int,
    executor: "Executor | None" = None,
    progress: bool | None = None,
) -> GroupFits:
    """`codes` has the group of every given row."""
    analysis, n_groups = problem.analysis, labels.size
    check_replicates(n_groups * max(analysis.n_resamples, 1), len(problem.names))
    complete = np.concatenate([design.rows.keep(codes) for design in problem.designs])
    n_rows = np.bincount(complete, np.concatenate([d.rows.counts_or_ones() for d in problem.designs]), n_groups)
    spoiled = np.zeros(n_groups, bool)
    if (missing is None or one_of("missing", missing, ("raise", "drop")) == "raise") and len(complete) < len(codes):
        spoiled = np.bincount(complete, minlength=n_groups) < np.bincount(codes)
    rngs = _seeds(seed, labels) if analysis.n_resamples else np.zeros(n_groups, np.uint64)
    seeds = np.array([draw_seed(rng) for rng in rngs.tolist()], np.uint64) if analysis.n_resamples else rngs
    parts = [_sort_into_groups(problem, design, codes, spoiled, seeds) for design in problem.designs]
    figures = _fit_parts(problem, parts, n_groups, workers=check_workers(workers), executor=executor, progress=progress)
    figures.status[spoiled] = Status.NOT_FINITE

    def shaped(values: NDArray[Any]) -> NDArray[Any]:
        return frozen(values.reshape(labels.shape + values.shape[1:]))

    return GroupFits(
        groups=frozen(labels),
        param_names=problem.names,
        params=shaped(figures.params),
        scale=shaped(figures.scale),
        status=shaped(figures.status),
        n_rows=shaped(n_rows.astype(np.int64)),
        replicates=shaped(figures.replicates),
        seeds=shaped(rngs),
        _errors=shaped(figures.errors),
        _dof=figures.dof,
        _links=problem.links,
        _method=analysis.method,
        _n_lacking=sum(len(part.groups) for part in parts if len(part.columns) < len(problem.names)),
    )


def fit_along_axis(
    engine: Engine, model: Model, x: Any, axis: int, freq_weights: Any, missing: str | None, workers: int
) -> GroupFits:
    values, keys, index = read_numbers("x", x, max_columns=MAX_ROWS)
    axis = whole_number("axis", axis, -values.ndim, values.ndim - 1) % values.ndim
    if not values.size:
        raise ValueError(f"x is empty: its shape is {values.shape}")
    slices = np.moveaxis(values, axis, -1)
    labels, n = np.arange(slices[..., 0].size).reshape(slices.shape[:-1]), slices.shape[-1]
    if freq_weights is not None:
        weights, _, own_index = read_numbers("freq_weights", freq_weights)
        if weights.shape != (n,):
            raise ValueError(f"freq_weights must have the axis's shape, ({n},), not {weights.shape}")
        check_same_index(
            "freq_weights", own_index, index if index is None or axis == 0 else getattr(x, "columns", None)
        )
        freq_weights = np.tile(weights, labels.size)
    problem, codes = _locations(engine, model, read_points(slices.ravel(), freq_weights, "drop")), labels.repeat(n)
    if keys is not None and values.ndim == 2 and axis == 0:
        labels = np.array(list(keys), object)
    return _fit_all(problem, labels, codes, missing, workers=workers)


def _read(
    estimator: Callable[..., Any], X: Any, y: Any, groups: Any, options: dict[str, Any]
) -> tuple[_Problem, NDArray[Any], Integers]:
    """What the estimator would make of the data; the groups' labels; and each given row's place among those."""
    engine, bound = bind_options(estimator, options)
    X, y, *weights = collect_together(X, y, *map(bound.get, ROW_OPTIONS))
    settings = {name: value for name, value in options.items() if name not in (*ROW_OPTIONS, "rng")}
    analysis = Analysis(engine, partial(build_model, estimator, options=settings))
    if "location" in estimator.__name__:
        if y is not None:
            raise TypeError(f"{estimator.__name__} takes no y")
        points = read_points(X, weights[0], "drop")
        if estimator.__name__ == "m_location" and points.x.shape[1] > 1:
            raise ValueError(f"m_location takes one column, not {points.x.shape[1]}")
        problem = _locations(engine, analysis.model_for(1), points, bound.get("df"))
    elif isinstance(X, str):
        from robustboot._data.formula.groups import designs_by_group
        from robustboot._data.formula.reading import bind_formula

        formula = bind_formula(X, y, flag("intercept", bound["intercept"]), *weights, groups)
        groups, frame = formula.frame.column(groups) if isinstance(groups, str) else groups, formula.frame
        labels, codes = read_labels("groups", groups, Rows(frame.n_rows, None, frame.index, None, None))
        return _regressions(analysis, designs_by_group(formula, codes)), labels, codes
    else:
        problem = _regressions(analysis, [read_design(X, y, bound["intercept"], weights[0], weights[1], "drop")])
    return problem, *read_labels("groups", groups, problem.designs[0].rows._replace(kept=None))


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
        As for the estimator. A location takes only `X`. A formula is evaluated on each group's own rows, so
        ``scale(x)`` uses the group's mean, and a coefficient for a level that the group lacks is NaN.
    groups : array of shape (n,)
        Labels, in any order; after a formula, it may be a column's name.
    n_resamples : int
        Bootstrap each group, on resamples that depend on `rng` and on its own label: see `GroupFits.seeds`.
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
    n_resamples = whole_number("n_resamples", n_resamples, 0, MAX_RESAMPLES)
    if one_of("method", method, METHODS) != "frb" and not n_resamples:
        raise ValueError(f"method={method!r} chooses a bootstrap, so it needs n_resamples")
    problem, labels, codes = _read(estimator, X, y, groups, options)
    if not len(codes):
        raise ValueError("there are no rows")
    rng, missing = options.get("rng"), options.get("missing") or ("drop" if isinstance(X, str) else None)
    analysis = problem.analysis._replace(seed=fit_seed(rng), n_resamples=n_resamples, method=method)
    return _fit_all(
        problem._replace(analysis=analysis),
        labels,
        codes,
        missing,
        seed=draw_seed(rng) if n_resamples else 0,
        workers=workers,
        executor=executor,
        progress=progress,
    )
