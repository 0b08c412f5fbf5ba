"""An estimator solved on one data set, and the bootstraps that refit it."""

from collections.abc import Iterable, Sequence
from typing import Generic

import numpy as np

from robustboot._errors import Status
from robustboot._solve.protocol import Replicates
from robustboot._types import Counts, Floats

from .equations import Run, Stage, Theta
from .iterate import defining, final_status, solve
from .random import child_key


def gather(runs: Iterable[Run[Theta]], n_resamples: int, fit: Run[Theta], *, refitted: bool) -> Replicates:
    """A refit gives the rows its own latent weights, and one step gives them the fit's."""
    values, drifts = (np.zeros((n_resamples, len(f(fit.theta)))) for f in (fit.stage.report, fit.stage.drift))
    statuses = np.zeros(n_resamples, np.uint8)
    for b, run in enumerate(runs):
        if run.status == Status.OK:
            values[b], drifts[b] = run.stage.report(run.theta), run.stage.drift(run.theta if refitted else fit.theta)
        else:
            values[b] = np.nan
        statuses[b] = Status.SINGULAR if drifts[b].any() else run.status
    return Replicates(values, statuses, drifts if drifts.size else None)


class Solved(Generic[Theta]):
    """A `Solution`, once a family adds its `log_likelihood` and says how to `linearise`."""

    def __init__(self, stages: Sequence[Stage[Theta]], seed: int) -> None:
        self.runs = solve(stages, stages[0].counts, seed)
        self.stage, self.theta = self.runs[-1].stage, self.runs[-1].theta
        self.status: int = final_status(self.runs)
        self.n_iter = sum(run.n_iter for run in self.runs)

    @property
    def estimate(self) -> Floats:
        return self.stage.report(self.theta)

    def sums(self, counts: Floats) -> Floats:
        return self.stage.sums(self.theta, counts)

    def _refit(self, counts: Counts, seed: int | None) -> Run[Theta]:
        if counts.sum() < self.stage.min_rows * (1 - 1e-9):
            return self.runs[-1]._replace(status=Status.TOO_FEW_ROWS)
        if seed is None:
            earlier = defining(self.runs)
            runs = solve([run.stage for run in earlier], counts, 0, warm=[run.theta for run in earlier])
        else:
            runs = solve([run.stage for run in self.runs], counts, seed)
        return runs[-1]._replace(status=final_status(runs))

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        """The "warm" replicates or, with a seed for the searches of resamples `first` onward, the "full"."""
        seeds = [None if seed is None else child_key(seed, first + b) for b in range(len(counts))]
        return gather(map(self._refit, counts, seeds), len(counts), self.runs[-1], refitted=True)
