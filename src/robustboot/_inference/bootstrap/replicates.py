"""Making replicates: draw counts a few resamples at a time, and hand them to each fit's engine."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np

from robustboot._data.options import check_progress, check_workers
from robustboot._errors import Status
from robustboot._kernels.parallel import run_in_pieces
from robustboot._solve.protocol import Linearisation, Replicates, Solution
from robustboot._types import Counts

from ..model import FittedModel
from ..units.plans import Plan
from ..units.solved import each_with_its_columns

if TYPE_CHECKING:
    from concurrent.futures import Executor

ONE_STEP = ("frb", "fixed")
LANES = 32  # the compiled engine solves this many replicates at once
BATCHES = {"frb": LANES, "fixed": LANES, "warm": 4, "full": 1}  # warm replicates share their scratch
CACHED_BYTES = 2**19
MAX_BYTES = 2**28 + 2**26
MULTIPLICATIONS_A_SECOND = 3e10


class Execution(TypedDict):
    """Where the work runs and whether a bar shows it, as `run_in_pieces` takes them."""

    workers: int
    executor: "Executor | None"
    progress: bool | None


def check_execution(workers: int, executor: "Executor | None" = None, progress: bool | None = None) -> Execution:
    return {"workers": check_workers(workers), "executor": executor, "progress": check_progress(progress)}


SERIAL = check_execution(1, progress=False)


class Replicator(NamedTuple):
    """Everything that a worker, here or on another machine, needs."""

    plan: Plan
    method: str
    seed: int
    parts: tuple[tuple[Solution, Linearisation | None, int], ...]  # with the number of values that each reports

    def _solve(self, solution: Solution, linear: Linearisation | None, counts: Counts, first: int) -> Replicates:
        if linear is not None:
            return linear.one_step(counts, self.method == "frb")
        # The complement keeps the subsets' random numbers apart from the resamples'.
        return solution.refit(counts, self.seed ^ (2**64 - 1) if self.method == "full" else None, first)

    def run(self, start: int, stop: int) -> Replicates:
        size = self.plan.bytes_each
        step = max(CACHED_BYTES // size // LANES * LANES, min(LANES, MAX_BYTES // size), 1)
        gathered = _empty(stop - start, sum(k for _, _, k in self.parts))
        for first in range(start, stop, step):
            counts, column = self.plan.draw(first, min(first + step, stop)), 0
            rows = slice(first - start, first - start + len(counts))
            for solution, linear, k in self.parts:
                own = Replicates(*self._solve(solution, linear, counts, first))
                gathered = _put(gathered, rows, column, own._replace(values=own.values[:, :k]))
                column += k
            del counts  # or two sets would be alive while the next is drawn
        return gathered


def _empty(n_resamples: int, n_values: int) -> Replicates:
    return Replicates(np.empty((n_resamples, n_values)), np.zeros(n_resamples, np.uint8))


def _put(whole: Replicates, rows: slice, column: int, part: Replicates) -> Replicates:
    """Write a part in its place. The whole gets room for drift only once it has a singular replicate."""
    values, statuses, drift = whole
    values[rows, column : column + part.values.shape[1]] = part.values
    np.maximum(statuses[rows], part.statuses, out=statuses[rows])
    if part.drift is not None and part.statuses.max() >= Status.SINGULAR:
        drift = np.zeros(values.shape) if drift is None else drift
        drift[rows, column : column + part.drift.shape[1]] = part.drift
    return Replicates(values, statuses, drift)


def replicate(
    fits: Sequence[FittedModel],
    plan: Plan,
    method: str,
    seed: int,
    n_resamples: int,
    execution: Execution = SERIAL,
    correct_scale: bool = True,
) -> Replicates:
    """The fits' parameters end to end, with numbers even where `Gaps` will find that there can be none."""
    for fit in fits:
        fit.require_method(method)
    parts = tuple(
        (fit.solution, fit.linearised_for(method, correct_scale) if method in ONE_STEP else None, len(fit.params))
        for fit in fits
    )
    replicator = Replicator(plan, method, seed, parts)
    work = sum(fit.multiplications(method) * fit.engine.slowness for fit in fits) + 20 * plan.bytes_each
    gathered = _empty(n_resamples, sum(k for _, _, k in parts))
    for start, stop, piece in run_in_pieces(
        lambda start, stop: partial(replicator.run, start, stop),
        n_resamples,
        seconds_each=work / MULTIPLICATIONS_A_SECOND,
        multiple=BATCHES[method],
        **execution,
    ):
        gathered = _put(gathered, slice(start, stop), 0, piece)
    if method not in ONE_STEP:
        for fit, columns in each_with_its_columns(fits):
            fit.align(gathered.values[:, columns])
    return gathered
