"""Each group's residuals and weights, back on the rows that the user gave.

A row that several windows hold takes its figures from the first of them.
"""

from itertools import chain

import numpy as np

from robustboot._data.grouping import rows_in, without_overlap
from robustboot._types import Flags, Floats, Integers

from .batch import RowFigures, take_rows
from .parts import FittedGroups, Part

CACHED_ROWS = 2**13


def _put(fitted: FittedGroups, part: Part, rows: Integers | slice, own: RowFigures, whole: RowFigures) -> None:
    positions = fitted.grouping.positions(rows if part.places is None else part.places[rows])
    for column, values in zip(whole, own, strict=True):
        column[positions] = values


def _fill_at_once(
    fitted: FittedGroups, part: Part, wanted: Flags, first_held: Integers, whole: RowFigures
) -> list[int]:
    """Returns the groups that must be fitted again."""
    spans, figures = part.own_spans(first_held[part.groups]), fitted.figures
    at_once = fitted.analysis.row_figures_at_once
    chosen = wanted[part.groups] & (spans[:, 1] > spans[:, 0])
    groups, spans, again = part.groups[chosen], spans[chosen], []
    sizes = spans[:, 1] - spans[:, 0]
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // CACHED_ROWS, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(groups)], strict=False):
        some, own_sizes, first, last = groups[start:stop], sizes[start:stop], spans[start, 0], spans[stop - 1, 1]
        rows = slice(first, last) if last - first == own_sizes.sum() else rows_in(spans[start:stop])
        params = figures.params[some][:, part.columns]
        design = take_rows(part.batch.design, rows)
        own, doubtful = at_once(design, own_sizes, params, figures.scale[some], figures.shape[some])
        _put(fitted, part, rows, own, whole)
        if doubtful.any():
            again += np.unique(some.repeat(own_sizes)[doubtful]).tolist()
    return again


def row_figures(fitted: FittedGroups) -> RowFigures:
    """NaN for a row that was dropped, or whose group has no estimate."""
    n, columns = fitted.grouping.rows.n_given, fitted.figures.scale.shape[1:]
    whole = RowFigures(*(np.full(shape, np.nan) for shape in ((n, *columns), (n, *columns), n, n)))
    first_held, kept = without_overlap(fitted.grouping.spans), fitted.figures.rows
    wanted = fitted.has_estimate.copy()
    wanted[list(kept)] = False
    again = [g for part in fitted.parts for g in _fill_at_once(fitted, part, wanted, first_held, whole)]
    refitted = fitted.each(lambda g: fitted.analysis.row_figures(fitted.solve(g)), np.array(again))
    for g, own in chain(kept.items(), refitted):
        assert own is not None
        part = fitted.parts[fitted.homes[g, 0]]
        start, stop = part.own_spans(first_held[g]).tolist()
        if start < stop:
            _put(fitted, part, slice(start, stop), RowFigures(*(values[start - stop :] for values in own)), whole)
    return whole


def beyond(standardised: Floats, cutoff: float, n_columns: int) -> Flags:
    """In several columns, the distance that a normal row exceeds as rarely as it exceeds `cutoff` in one."""
    if n_columns > 1:
        from scipy.special import chdtrc, chdtri

        cutoff = float(np.sqrt(chdtri(n_columns, chdtrc(1, cutoff**2))))
    return (standardised > cutoff) | (standardised < -cutoff)
