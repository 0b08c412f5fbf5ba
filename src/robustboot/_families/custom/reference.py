"""A user's model on the reference drivers."""

import math
from dataclasses import dataclass

import numpy as np

from robustboot._errors import Status
from robustboot._results import lazy
from robustboot._solve.reference.derivatives import Derivatives
from robustboot._solve.reference.equations import UNACCELERATED, Stage
from robustboot._solve.reference.linearise import Linearised
from robustboot._solve.reference.solution import Solved
from robustboot._types import Flags, Floats

from .flat import FlatEquations

ROUNDING = 1e-15  # of a parameter, in one step
UNIDENTIFIED = 1e6  # an entry of (I - J)^-1


@dataclass(frozen=True, eq=False)
class UserStage(Stage[Floats]):
    flat: FlatEquations

    def statistics(self, theta: Floats) -> Floats:
        return np.hstack([self.flat.statistics(theta, rows) for rows in self.flat.chunks()])

    def sums(self, theta: Floats, counts: Floats) -> Floats:
        """A row that these counts leave out may have statistics that are not finite."""
        with np.errstate(all="ignore"):
            return np.asarray(self.statistics(theta)[:, counts != 0] @ counts[counts != 0])

    def update(self, theta: Floats, sums: Floats) -> Floats:
        return self.flat.update(theta, sums) if np.isfinite(sums).all() else np.full(len(theta), np.nan)

    def link(self, theta: Floats) -> Floats:
        return theta

    def unlink(self, coordinates: Floats) -> Floats:
        return coordinates

    def report(self, theta: Floats) -> Floats:
        return self.flat.report(theta)

    def status(self, theta: Floats) -> Status:
        return Status.OK if np.isfinite([theta, self.report(theta)]).all() else Status.NOT_FINITE

    def align(self, theta: Floats) -> Floats:
        return self.flat.align(theta)

    def move(self, before: Floats, after: Floats) -> float:
        if not np.isfinite([before, after]).all():
            return 0.0
        units = self.flat.units(after)
        beyond_rounding = np.abs(after - before) - ROUNDING * (np.abs(after) + 100 * units)
        return float(np.max(beyond_rounding / units, initial=0))

    def starts(self, seed: int) -> Floats:
        return self.flat.starts(self.counts, seed)

    def objective(self, theta: Floats) -> float:
        return self.flat.objective(theta, self.counts)


class UserDerivatives(Derivatives[Floats]):
    stage: UserStage
    step = 3e-4

    @lazy
    def undetermined(self) -> Flags:
        return np.asarray((self.reported != 0) @ ~(np.abs(self.to_axes @ self.bread).max(axis=1) < UNIDENTIFIED))

    @lazy
    def axes(self) -> Floats:
        return np.diag(self.stage.flat.units(self.theta))

    @lazy
    def inflation(self) -> Floats:
        return np.sqrt([self.counts.sum() / (self.counts.sum() - self.stage.flat.n_free)])


class Custom(Solved[Floats]):
    """A `Solution`."""

    def __init__(self, flat: FlatEquations, seed: int, max_iter: int) -> None:
        super().__init__([UserStage(flat.counts, flat, max_iter=UNACCELERATED * max_iter)], seed)
        self.objective = math.nan if self.status == Status.NOT_FINITE else self.stage.objective(self.theta)
        self.log_likelihood = -self.objective

    def linearise(self, correct_scale: bool) -> Linearised[Floats]:
        return Linearised([UserDerivatives(self.runs[-1])])
