"""Many small fits at once, where one bad group never stops the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from robustboot._data.arrays import collect_together
from robustboot._data.grouping import GroupOptions
from robustboot._data.options import MAX_RESAMPLES, check_replicates, draw_seed, fit_seed, one_of, whole_number
from robustboot._data.windows import check_windows
from robustboot._errors import Status
from robustboot._kernels.parallel import run_in_pieces
from robustboot._results import frozen
from robustboot._types import Seeds

from .bootstrap.replicates import Execution, check_execution
from .entry_points import group_analysis
from .groups.batch import Figures, GroupAnalysis, GroupedData
from .groups.fits import GroupFits
from .groups.parts import FittedGroups, Part, seconds_each, sort_into_parts
from .model import METHODS

if TYPE_CHECKING:
    from concurrent.futures import Executor


def _seeds(seed: int, labels: NDArray[Any]) -> Seeds:
    """From a group's own label, so that its resamples are independent of the others', whichever those are."""
    import hashlib

    keys = (int(label) if isinstance(label, float) and label.is_integer() else label for label in labels.tolist())
    digests = (hashlib.blake2b(f"{seed} {key}".encode(errors="replace"), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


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
    seconds = seconds_each(analysis, parts)
    for start, stop, results in run_in_pieces(piece, n_fitted, seconds_each=seconds, **execution):
        for (part, first, last), own in zip(spans(start, stop), results, strict=True):
            groups, cells = part.groups[first:last], np.ix_(part.groups[first:last], part.columns)
            whole.params[cells], whole.errors[cells], whole.dof[cells] = own.params, own.errors, own.dof
            whole.scale[groups], whole.shape[groups], whole.status[groups] = own.scale, own.shape, own.status
            whole.replicates.transpose(0, 2, 1)[cells] = own.replicates.transpose(0, 2, 1)
            whole.rows.update({int(groups[g]): rows for g, rows in own.rows.items()})


def fit_grouped(data: GroupedData, missing: str | None, execution: Execution, seed: int = 0) -> GroupFits:
    analysis, coded, grouping = data
    labels, n_groups = grouping.labels, grouping.labels.size
    own_names = [analysis.param_names(own.design) for own in coded]
    names = tuple(dict.fromkeys(name for own in sorted(own_names, key=len, reverse=True) for name in own))
    check_replicates(n_groups * max(analysis.n_resamples, 1), len(names))
    drops = missing is not None and one_of("missing", missing, ("raise", "drop")) == "drop"
    rngs = _seeds(seed, labels) if analysis.n_resamples else np.zeros(n_groups, np.uint64)
    seeds = np.array([draw_seed(rng) for rng in rngs.tolist()], np.uint64) if analysis.n_resamples else rngs
    places = {name: j for j, name in enumerate(names)}
    columns = [np.array([places[name] for name in own]) for own in own_names]
    parts, n_rows, spoiled = sort_into_parts(coded, columns, grouping, seeds, drops)
    figures = analysis.blank(coded[0].design, n_groups, len(names))
    _fit_parts(analysis.for_tasks(), parts, figures, execution)
    figures.status[spoiled] = Status.NOT_FINITE
    # An executor may be closed by the time that more is asked of the result, and its tasks are no count of threads.
    later = execution | {"executor": None, "workers": 1 if execution["executor"] else execution["workers"]}

    def shaped(values: NDArray[Any]) -> NDArray[Any]:
        return frozen(values.reshape(labels.shape + values.shape[1:]))

    return GroupFits(
        groups=frozen(labels),
        param_names=names,
        params=shaped(figures.params),
        scale=shaped(figures.scale),
        status=shaped(figures.status),
        n_rows=shaped(n_rows),
        replicates=shaped(figures.replicates),
        seeds=shaped(rngs),
        _links=analysis.links(coded[0].design, names),
        _fitted=FittedGroups(analysis, grouping, parts, figures._replace(replicates=np.zeros(0)), later),
    )


def fit_groups(
    estimator: Callable[..., Any],
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    window: int | None = None,
    span: Any = None,
    step: int = 1,
    time: Any = None,
    n_resamples: int = 0,
    method: str = "frb",
    workers: int = 1,
    executor: "Executor | None" = None,
    progress: bool | None = None,
    **options: Any,
) -> GroupFits:
    """Fit each group of rows, or each rolling window, by itself. Each result is that of the single call on its rows.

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
    groups : array of shape (n,), data frame or list, optional
        Labels, in any order; or several keys, as a frame or a list of arrays. Also a column's name, or a list of
        names. With `window` or `span`, the windows roll within each group.
    window : int, optional
        Fit each run of this many rows, counting any incomplete ones.
    span : float, timedelta or str, optional
        In place of `window`: at each distinct `time`, fit the rows up to it that are less than this much older. Text
        such as ``"30D"`` needs pandas.
    step : int
        Fit the first window, and then every this many.
    time : array of shape (n,), optional
        Sorts the rows into windows, and labels each by its last; it may be a column's name. Text must be ISO 8601
        dates. Without it the rows keep their order, and a window has its last row's pandas label or else its position.
    n_resamples : int
        Bootstrap each group, on resamples that depend on `rng` and on its own label: see `GroupFits.seeds`.
    method : {"frb", "warm", "full", "fixed"}
        The bootstrap, as for `bootstrap`.
    workers : int
        Threads or, with an `executor`, the number of tasks to give it (by default 8). Without one, the result's
        own methods use these threads too.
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
        The estimates, errors and statuses, with a row for each group or window.

    Examples
    --------
    >>> import robustboot as rb
    >>> fits = rb.fit_groups(rb.m_location, [1, 2, 3, 4, 90, 7], groups=list("aaaaab"))
    >>> fits.summary()["status"].tolist()
    ['ok', 'too_few_rows']
    >>> fits.outliers().tolist()
    [False, False, False, False, True, False]
    >>> rb.fit_groups(rb.m_location, [1, 2, 3, 4, 90, 7], window=5).groups.tolist()
    [4, 5]
    """
    n_resamples = whole_number("n_resamples", n_resamples, 0, MAX_RESAMPLES)
    if one_of("method", method, METHODS) != "frb" and not n_resamples:
        raise ValueError(f"method={method!r} chooses a bootstrap, so it needs n_resamples")
    if (windows := check_windows(window, span, step, time)) is None and groups is None:
        raise TypeError("fit_groups needs groups, window or span")
    analysis, options = group_analysis(estimator, options)
    if n_resamples and options.get("clusters") is not None:
        raise ValueError("n_resamples cannot be combined with clusters; bootstrap a group by fit(label).bootstrap()")
    X, y, groups, *values = collect_together(X, y, groups, *options.values())
    options = dict(zip(options, values, strict=True))
    data = analysis.read(X, y, GroupOptions(groups, windows), options)
    rng, missing = options.get("rng"), options.get("missing") or ("drop" if isinstance(X, str) else None)
    analysis = replace(data.analysis, seed=fit_seed(rng), n_resamples=n_resamples, method=method)
    seed = draw_seed(rng) if n_resamples else 0
    execution = check_execution(workers, executor, progress)
    return fit_grouped(data._replace(analysis=analysis), missing, execution, seed)
