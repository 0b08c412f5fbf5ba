"""Many small fits at once, where one bad group never stops the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from robustboot._data.design import DesignData
from robustboot._data.options import MAX_RESAMPLES, check_replicates, draw_seed, fit_seed, one_of, whole_number
from robustboot._errors import Status
from robustboot._kernels.parallel import run_in_pieces
from robustboot._results import frozen
from robustboot._types import Flags, Integers, Seeds

from .entry_points import group_analysis
from .group_batch import Figures, GroupAnalysis, GroupBatch, GroupedData, Part, take_rows
from .group_fits import GroupFits
from .model import METHODS
from .replicates import Execution, check_execution

if TYPE_CHECKING:
    from concurrent.futures import Executor


def _seeds(seed: int, labels: NDArray[Any]) -> Seeds:
    """From a group's own label, so that its resamples are independent of the others', whichever those are."""
    import hashlib

    keys = (int(label) if isinstance(label, float) and label.is_integer() else label for label in labels.tolist())
    digests = (hashlib.blake2b(f"{seed} {key}".encode(errors="replace"), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def _sort_into_groups(design: DesignData, columns: Integers, codes: Integers, spoiled: Flags, seeds: Seeds) -> Part:
    codes = design.rows.keep(codes)
    if spoiled[codes].any() or (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        order = order[~spoiled[codes[order]]]
        design, codes = take_rows(design, order), codes[order]
    else:  # the result keeps the rows, and they may be the caller's own
        design = take_rows(design, np.s_[:])._replace(x=design.x.copy(), y=design.y.copy())
    starts = np.flatnonzero(np.r_[len(codes) > 0, codes[1:] != codes[:-1]])
    return Part(
        GroupBatch(design, np.append(starts, len(codes)), seeds[codes[starts]], len(columns)), codes[starts], columns
    )


def _fit_parts(analysis: GroupAnalysis, parts: list[Part], whole: Figures, execution: Execution) -> None:
    firsts = np.cumsum([0, *(len(part.groups) for part in parts)])

    def spans(start: int, stop: int) -> list[tuple[Part, int, int]]:
        """The groups of all the parts are counted end to end."""
        touched = range(firsts.searchsorted(start, "right") - 1, firsts.searchsorted(stop))
        return [(parts[j], max(start - firsts[j], 0), min(stop, firsts[j + 1]) - firsts[j]) for j in touched]

    def piece(start: int, stop: int) -> Callable[[], list[Figures]]:
        return partial(analysis.fit_batches, [part.batch.take(first, last) for part, first, last in spans(start, stop)])

    if not (n_fitted := int(firsts[-1])):
        return
    n_rows = sum(len(part.batch.design.y) for part in parts)
    widest = max(len(part.batch.design.recipe.names) for part in parts)
    seconds = analysis.seconds(n_rows // n_fitted + 1, widest)
    for start, stop, results in run_in_pieces(piece, n_fitted, seconds_each=seconds, **execution):
        for (part, first, last), own in zip(spans(start, stop), results, strict=True):
            groups, cells = part.groups[first:last], np.ix_(part.groups[first:last], part.columns)
            whole.params[cells], whole.errors[cells], whole.dof[cells] = own.params, own.errors, own.dof
            whole.scale[groups], whole.status[groups] = own.scale, own.status
            whole.replicates.transpose(0, 2, 1)[cells] = own.replicates.transpose(0, 2, 1)


def fit_grouped(data: GroupedData, missing: str | None, execution: Execution, seed: int = 0) -> GroupFits:
    analysis, designs, labels, codes = data
    own_names, n_groups = [analysis.param_names(design) for design in designs], labels.size
    names = tuple(dict.fromkeys(name for own in sorted(own_names, key=len, reverse=True) for name in own))
    check_replicates(n_groups * max(analysis.n_resamples, 1), len(names))
    complete = np.concatenate([design.rows.keep(codes) for design in designs])
    n_rows = np.bincount(complete, np.concatenate([d.rows.counts_or_ones() for d in designs]), n_groups)
    spoiled = np.zeros(n_groups, bool)
    if (missing is None or one_of("missing", missing, ("raise", "drop")) == "raise") and len(complete) < len(codes):
        spoiled = np.bincount(complete, minlength=n_groups) < np.bincount(codes)
    rngs = _seeds(seed, labels) if analysis.n_resamples else np.zeros(n_groups, np.uint64)
    seeds = np.array([draw_seed(rng) for rng in rngs.tolist()], np.uint64) if analysis.n_resamples else rngs
    places = {name: j for j, name in enumerate(names)}
    parts = [
        _sort_into_groups(design, np.array([places[name] for name in own]), codes, spoiled, seeds)
        for design, own in zip(designs, own_names, strict=True)
    ]
    figures = analysis.blank(designs[0], n_groups, len(names))
    _fit_parts(analysis, parts, figures, execution)
    figures.status[spoiled] = Status.NOT_FINITE

    def shaped(values: NDArray[Any]) -> NDArray[Any]:
        return frozen(values.reshape(labels.shape + values.shape[1:]))

    return GroupFits(
        groups=frozen(labels),
        param_names=names,
        params=shaped(figures.params),
        scale=shaped(figures.scale),
        status=shaped(figures.status),
        n_rows=shaped(n_rows.astype(np.int64)),
        replicates=shaped(figures.replicates),
        seeds=shaped(rngs),
        _errors=shaped(figures.errors),
        _dof=figures.dof,
        _links=analysis.links(designs[0], names),
        _analysis=analysis,
        _parts=parts,
    )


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
        One of the regression or location estimators, from `robustboot` or `robustboot.reference`, or a
        `functools.partial` that binds some of its options.
    X : array, data frame or str
        As for the estimator. A formula is evaluated on each group's own rows, so ``scale(x)`` uses the group's
        mean, and a coefficient for a level that the group lacks is NaN.
    y : array, series or data frame, optional
        As for the estimator. A location takes only `X`.
    groups : array of shape (n,)
        Labels, in any order; after a formula, it may be a column's name.
    n_resamples : int
        Bootstrap each group, on resamples that depend on `rng` and on its own label: see `GroupFits.seeds`.
    method : {"frb", "warm", "full", "fixed"}
        The bootstrap, as for `bootstrap`.
    workers : int
        Threads or, with an `executor`, the number of tasks to give it (by default 8).
    executor : concurrent.futures.Executor, optional
        Where to run the work, such as a Dask client's ``get_executor(pure=False)``.
    progress : bool, optional
        By default a bar appears after a second in a terminal or a notebook, and never elsewhere.
    **options
        For the estimator. A group with a missing or infinite value gets the status ``NOT_FINITE``, unless
        ``missing="drop"``, which is the default for formulas.

    Returns
    -------
    GroupFits
        The estimates, errors and statuses, with a row for each group.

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
    analysis, options = group_analysis(estimator, options)
    data = analysis.read(X, y, groups, options)
    if not len(data.codes):
        raise ValueError("there are no rows")
    rng, missing = options.get("rng"), options.get("missing") or ("drop" if isinstance(X, str) else None)
    analysis = replace(data.analysis, seed=fit_seed(rng), n_resamples=n_resamples, method=method)
    seed = draw_seed(rng) if n_resamples else 0
    execution = check_execution(workers, executor, progress)
    return fit_grouped(data._replace(analysis=analysis), missing, execution, seed)
