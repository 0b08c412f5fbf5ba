"""A user's model on the reference drivers."""

from dataclasses import dataclass

import numpy as np

from robustboot._results import lazy
from robustboot._solve.reference.derivatives import Derivatives, derivative
from robustboot._solve.reference.equations import UNACCELERATED, Run, Stage
from robustboot._solve.reference.fixed_point import FixedPoint
from robustboot._solve.reference.linearise import Linearised
from robustboot._types import Floats

from .axes import find_axes
from .flat import FlatEquations

STEP = 3e-4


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
        return self.flat.update(theta, sums)

    def units(self, theta: Floats) -> Floats:
        return self.flat.units(theta)

    def report(self, theta: Floats) -> Floats:
        return self.flat.report(theta)

    def align(self, theta: Floats) -> Floats:
        return self.flat.align(theta)

    def starts(self, seed: int) -> Floats:
        return self.flat.starts(self.counts, seed)

    def objective(self, theta: Floats) -> float:
        return self.flat.objective(theta, self.counts)


class UserDerivatives(Derivatives[Floats]):
    stage: UserStage

    def __init__(self, run: Run[Floats], stretch: float) -> None:
        super().__init__(run)
        self.found = find_axes(self.stage.flat, self.theta)
        self.step = STEP * stretch * self.found.stretch

    @property
    def n_free(self) -> int:
        return self.stage.flat.n_free

    @lazy
    def axes(self) -> Floats:
        return self.units[:, None] * self.found.directions

    @lazy
    def to_axes(self) -> Floats:
        return np.asarray(np.linalg.inv(self.found.directions) / self.units)

    @lazy
    def reported(self) -> Floats:
        """By one parameter at a time, so that a value's derivative by another block is exactly zero."""

        def along(axis: Floats) -> Floats:
            return derivative(lambda t: self.stage.report(self.theta + t * axis), STEP)

        return np.asarray(np.transpose([along(axis) for axis in np.diag(self.units)]) / self.units)


class Custom(FixedPoint[Floats]):
    """A `CustomSolution`."""

    def __init__(self, flat: FlatEquations, seed: int, max_iter: int) -> None:
        super().__init__(UserStage(flat.counts, flat, max_iter=UNACCELERATED * max_iter), seed)

    def linearise(self, correct_scale: bool) -> Linearised[Floats]:
        return self.linearise_with_steps(1)

    def linearise_with_steps(self, stretch: float) -> Linearised[Floats]:
        return Linearised([UserDerivatives(self.runs[-1], stretch)])
