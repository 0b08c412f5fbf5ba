"""Making replicates: draw counts a few resamples at a time, and hand them to each fit's engine."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._engine import Counts, Flags, Linearisation, Replicates, Solution, Status
from .parallel import run_in_pieces
from .plans import Plan, Units

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .._models.fit import Fit

METHODS = ("frb", "warm", "full", "fixed")  # in the order of _core/whole.pxd
LANES = 32  # the compiled engine solves this many replicates at once
BATCHES = {"frb": LANES, "fixed": LANES, "warm": 4, "full": 1}  # warm replicates share their scratch
CACHED_BYTES = 2**19
MOST_BYTES = 2**28 + 2**26
MULTIPLICATIONS_A_SECOND = 3e10


class Replicator(NamedTuple):
    """Everything that a worker, here or on another machine, needs."""

    plan: Plan
    method: str
    seed: int
    parts: tuple[tuple[Solution, Linearisation, int], ...]  # with the number of values that each reports

    def _solve(self, solution: Solution, linear: Linearisation, counts: Counts, first: int) -> Replicates:
        if self.method in ("frb", "fixed"):
            return linear.one_step(counts, self.method == "frb")
        # The complement keeps the subsets' random numbers apart from the resamples'.
        return solution.refit(counts, self.seed ^ (2**64 - 1) if self.method == "full" else None, first)

    def run(self, start: int, stop: int) -> Replicates:
        size = self.plan.bytes_each
        step = max(CACHED_BYTES // size // LANES * LANES, min(LANES, MOST_BYTES // size), 1)
        values = np.empty((stop - start, sum(k for _, _, k in self.parts)))
        statuses = np.zeros(stop - start, np.uint8)
        for first in range(start, stop, step):
            counts = self.plan.draw(first, min(first + step, stop))
            span, column = slice(first - start, first - start + len(counts)), 0
            for solution, linear, k in self.parts:
                own_values, own_statuses = self._solve(solution, linear, counts, first)
                values[span, column : column + k] = own_values[:, :k]
                np.maximum(statuses[span], own_statuses, out=statuses[span])
                column += k
            del counts  # or two sets would be alive while the next is drawn
        return values, statuses


def decided_by_one_cluster(fit: "Fit", plan: Plan) -> Flags:
    """The parameters that leaving out a single cluster loses. Resampling clusters shows nothing of their error."""
    lost = np.zeros(len(fit.params), bool)
    if isinstance(plan, Units) and plan.clustered:
        lost = ~lost
        for counts in plan.leaving_out_clusters():
            values, statuses = fit._linear.one_step(counts, False)
            lost &= np.isnan(values[statuses == Status.SINGULAR, : len(lost)]).any(axis=0)
            if not lost.any():
                break
    return lost


def replicate(
    fits: Sequence["Fit"],
    plan: Plan,
    method: str,
    seed: int,
    n_resamples: int,
    *,
    correct_scale: bool = True,
    workers: int = 1,
    executor: "Executor | None" = None,
    progress: bool | None = False,
) -> Replicates:
    parts = tuple((fit._solution, fit._linearised_for(method, correct_scale), len(fit.params)) for fit in fits)
    replicator = Replicator(plan, method, seed, parts)
    work = sum(fit._multiplications(method) * fit._engine.slowness for fit in fits) + 20 * plan.bytes_each
    values, statuses = np.empty((n_resamples, sum(k for _, _, k in parts))), np.empty(n_resamples, np.uint8)
    for start, stop, piece in run_in_pieces(
        lambda start, stop: partial(replicator.run, start, stop),
        n_resamples,
        seconds_each=work / MULTIPLICATIONS_A_SECOND,
        multiple=BATCHES[method],
        workers=workers,
        executor=executor,
        progress=progress,
    ):
        values[start:stop], statuses[start:stop] = piece
    first = 0
    for fit in fits:
        own = values[:, first : first + len(fit.params)]
        first += len(fit.params)
        if method in ("warm", "full"):
            fit._align(own)
        own[:, fit._undetermined & np.isfinite(fit.params) | decided_by_one_cluster(fit, plan)] = np.nan
    return values, statuses
