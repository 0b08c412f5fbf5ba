"""The leverage of whole clusters and of stretches of a series, for the adjusted interval.

A fit leans towards a large cluster, or towards the end of a trend, and so shrinks the very residuals that should show
its error. For least squares, with H the piece's block of the hat matrix, leaving the piece out multiplies its residuals
by (I - H)^-1, and the unbiased CR2 covariance by (I - H)^-1/2. So half of what leaving it out adds to its influence
is CR2 to first order in H, and more beyond. Each fit without a piece is one "frb" step.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from robustboot._types import Counts, Floats, Integers

from .block_length import choose_block_length
from .plans import InfluenceChunk, MovingBlocks, Plan, Units
from .shares import Shares, dof_of_sizes
from .solved import Solved, each_with_its_columns, influence_chunks

MIN_SHARE = 0.01  # of the rows or of a variance; a piece with less has too little leverage to matter
MAX_PIECES, MAX_COUNTS = 32, 10**7  # left out in one call, and their rows' weights
SEGMENTS = 4  # in a window of a series; neighbouring windows differ by one
OVERLAP_GAIN = 1.5  # in degrees of freedom, of overlapping windows over separate ones


def series_influence(fits: Sequence[Solved], adjusted: bool = False) -> Floats:
    """Of each row with all its copies, as (parameters, rows)."""
    return np.hstack([values * counts for values, counts in influence_chunks(fits, adjusted)])


def _for_leverage(
    fits: Sequence[Solved], linear: Floats, weights: Floats, shares: Floats, without: Callable[[Integers], Floats]
) -> Floats:
    """Half of what the parameters lose with each piece, beyond the `linear` that its influence values predict.

    `without` gives the rows' weights when each of some pieces is left out, and `shares` is each piece's of the rows.
    """
    excess = np.zeros_like(linear)
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = np.square(linear / np.abs(linear).max(axis=1, keepdims=True)) * weights
        shares = np.fmax(shares, np.fmax.reduce(squares / squares.sum(axis=1, keepdims=True)))
    pieces = np.flatnonzero((shares >= MIN_SHARE) & (weights > 0))
    step = max(1, min(MAX_PIECES, MAX_COUNTS // fits[0].rows.n_kept))
    for start in range(0, len(pieces), step):
        chosen = pieces[start : start + step]
        counts = without(chosen) * fits[0].rows.counts_or_ones()
        for fit, columns in each_with_its_columns(fits):
            if "frb" in fit.methods:
                values = fit.linear.one_step(counts, True)[0][:, : len(fit.params)]
                with np.errstate(invalid="ignore"):
                    excess[columns, chosen] = (fit.estimate[: len(fit.params)] - values).T - linear[columns, chosen]
    return np.where(np.isfinite(excess), excess / 2, 0)


@dataclass(frozen=True)
class Jackknifed:
    """A plan that draws as another does, and pools the adjusted influence of its own fits with their leverage."""

    plan: Plan
    values: Floats
    weights: Floats
    dof: float = np.inf
    shares: Sequence[tuple[Shares, slice]] = ()  # of each fit that has a design, with its columns
    draws_independent_rows: ClassVar[bool] = False

    @property
    def description(self) -> str:
        return self.plan.description

    @property
    def bytes_each(self) -> int:
        return self.plan.bytes_each

    def dof_of(self, contrasts: Floats | None) -> Floats | float:
        dof = np.full(len(self.values if contrasts is None else contrasts), self.dof)
        for shares, columns in self.shares:
            if contrasts is None:
                dof[columns] = np.minimum(dof[columns], shares.dof(np.eye(len(shares.root))))
            else:
                dof = np.minimum(dof, shares.dof(contrasts[:, columns]))
        return dof

    def draw(self, start: int, stop: int) -> Counts:
        return self.plan.draw(start, stop)

    def pool(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        yield self.values.copy(), self.weights


def _of_clusters(fits: Sequence[Solved], plan: Units) -> Jackknifed:
    (linear, copies), (adjusted, _) = (next(plan.pool(influence_chunks(fits, each))) for each in (False, True))
    # In the jackknife's terms: what the estimate loses with each cluster, n of which count as n - 1.
    root = np.sqrt(plan.dof_share)
    linear, adjusted, weights = linear / root, adjusted / root, copies * plan.dof_share
    shares = np.bincount(plan.unit_of_row, fits[0].rows.counts, len(weights)) / fits[0].rows.total
    values, n = adjusted + _for_leverage(fits, linear, weights, shares, plan.without), int(copies.sum())
    found = [(fit.shares(plan.unit_of_row, n), columns) for fit, columns in each_with_its_columns(fits)]
    designs = [(shares, columns) for shares, columns in found if shares is not None]
    # Without a design, every parameter is taken to rest on the clusters as a mean does.
    by_size = np.inf if len(designs) == len(fits) else dof_of_sizes(shares[copies > 0] * fits[0].rows.total)
    return Jackknifed(plan, values, weights, min(plan.dof, by_size), designs)


def _of_series(fits: Sequence[Solved], plan: MovingBlocks) -> Jackknifed:
    """The windows are as long as the data need, even if the user's blocks are shorter."""
    n, influence = plan.n_rows, series_influence(fits)
    length = max(plan.length, choose_block_length(influence))
    span = min(SEGMENTS, length)
    n_windows = round(span * n / length)
    segment, share = np.arange(n) * n_windows // n, span / n_windows
    starts = np.searchsorted(segment, np.arange(n_windows))

    def pooled(values: Floats) -> Floats:
        sums = np.add.reduceat(values, starts, axis=1)
        sums -= sums.mean(axis=1, keepdims=True)
        return np.asarray(sum(np.roll(sums, -shift, axis=1) for shift in range(span)) / (1 - share))

    def without(windows: Integers) -> Floats:
        return ((segment - windows[:, None]) % n_windows >= span) / (1 - share)

    weights = np.full(n_windows, (1 - share) / span)
    excess = _for_leverage(fits, pooled(influence), weights, np.full(n_windows, share), without)
    gain = OVERLAP_GAIN if span > 1 else 1
    return Jackknifed(plan, (pooled(series_influence(fits, True)) + excess) / np.sqrt(gain), weights * gain)


def with_leverage(fits: Sequence[Solved], plan: Plan) -> Plan:
    """The plan from which these fits' adjusted intervals take their errors and degrees of freedom."""
    if isinstance(plan, MovingBlocks):
        return _of_series(fits, plan)
    return _of_clusters(fits, plan) if isinstance(plan, Units) and plan.clustered else plan


def weakest_dof(plan: Plan, matrix: Floats) -> float:
    """The fewest degrees of freedom of any combination of these contrasts, as far as each fit's design shows."""
    least = plan.dof
    for shares, columns in plan.shares if isinstance(plan, Jackknifed) else ():
        if len(own := shares.independent(matrix[:, columns])):
            least = float(shares.dof(shares.weakest(own)).min(initial=least))
    return least


def shares_of(plan: Plan) -> Shares | None:
    """Of the one fit for which `with_leverage` made the plan."""
    return plan.shares[0][0] if isinstance(plan, Jackknifed) and plan.shares else None
