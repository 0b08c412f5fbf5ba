"""An estimator to first order in the counts: its influence values, its sandwich, and the one-step bootstraps."""

from collections.abc import Sequence
from typing import Generic

import numpy as np

from robustboot._errors import Status
from robustboot._kernels.parallel import check_stop
from robustboot._results import lazy
from robustboot._solve.protocol import Replicates
from robustboot._types import Counts, Flags, Floats

from .derivatives import Derivatives
from .equations import Run, Theta
from .solution import gather


class Linearised(Generic[Theta]):
    """A `Linearisation`, by the chain rule through the stages that define the estimate."""

    def __init__(self, stages: Sequence[Derivatives[Theta]]) -> None:
        self.stages, self.last = stages, stages[-1]

    @property
    def undetermined(self) -> Flags:
        return self.last.undetermined

    @property
    def jacobian(self) -> Floats:
        return self.last.jacobian

    @lazy
    def bread(self) -> Floats:
        """The change in the last stage's parameters for one in each stage's estimating function, side by side."""
        bread = self.stages[0].bread
        for stage in self.stages[1:]:
            bread = np.hstack([stage.bread @ stage.by_previous @ bread, stage.bread])
        return bread

    def prepare(self) -> None:
        self.bread  # noqa: B018

    def scores(self, rows: slice, adjusted: bool) -> Floats:
        """Those of all the stages. Only the last one's are adjusted."""
        inflation = np.broadcast_to(self.last.inflation if adjusted else 1, self.last.scores.shape)
        earlier = [stage.scores[:, rows] for stage in self.stages[:-1]]
        return np.vstack([*earlier, self.last.scores[:, rows] * inflation[:, rows]])

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        return self.last.reported @ (self.bread @ self.scores(slice(start, stop), adjusted))

    def root(self, adjusted: bool) -> Floats:
        counts = self.last.counts
        return np.asarray(np.linalg.qr((self.influence(0, len(counts), adjusted) * np.sqrt(counts)).T, mode="r")).T

    def _corrected(self, stepped: Theta, counts: Floats) -> Theta:
        """theta + (I - J)^-1 (g(theta; c) - theta), with the earlier stages moved to first order."""
        earlier = [stage.scores @ (counts - stage.counts) for stage in self.stages[:-1]]
        own, uncorrected = self.last.split(stepped, counts)
        change = self.bread @ np.concatenate([*earlier, own]) + uncorrected
        return self.last.stage.unlink(self.last.coordinates + change)

    def _one_step(self, counts: Counts, corrected: bool) -> Run[Theta]:
        check_stop()
        stage = self.last.stage.given(counts, self.last.stage.previous)
        theta = stage.g(self.last.theta)
        status = stage.step_status(self.last.theta, theta)
        if corrected and status == Status.OK:
            theta = self._corrected(theta, stage.counts)
            status = stage.status(theta)
        return Run(stage, theta, status, 1)

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        """The "frb" replicates or, uncorrected, the "fixed" ones."""
        runs = (self._one_step(resample, corrected) for resample in counts)
        return gather(runs, len(counts), self.last.run, refitted=False)
