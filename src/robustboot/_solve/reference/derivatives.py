"""One stage's equations to first order, by numerical differences. A model may override any part."""

from collections.abc import Callable
from typing import Generic

import numpy as np

from robustboot._results import lazy
from robustboot._types import Flags, Floats

from .equations import Run, Theta

UNIDENTIFIED = 1e6  # an entry of (I - J)^-1, in the stage's units


def derivative(function: Callable[[float], Floats], step: float) -> Floats:
    """At zero, by a central difference of fourth order."""
    with np.errstate(invalid="ignore"):
        near, far = function(step) - function(-step), function(2 * step) - function(-2 * step)
        return np.asarray((8 * near - far) / (12 * step))


class Derivatives(Generic[Theta]):
    """Of an estimating function that is zero at the estimate: by default `g(theta; c) - theta`, along the axes.

    The parameters are on the link scale. Nothing is computed until it is needed, since refits need none of it.
    """

    step = 1e-5  # along an axis, or as a share of a count

    def __init__(self, run: Run[Theta]) -> None:
        self.run, self.stage, self.theta, self.counts = run, run.stage, run.theta, run.stage.counts
        self.coordinates = self.stage.link(self.theta)

    @lazy
    def units(self) -> Floats:
        return self.stage.units(self.theta)

    @property
    def n_free(self) -> int:
        """The parameters, less any constraints on them."""
        return len(self.coordinates)

    @lazy
    def axes(self) -> Floats:
        """In columns, independent changes of the parameters, each of about its natural size."""
        return np.diag(self.units)

    @lazy
    def undetermined(self) -> Flags:
        identified = np.abs(self.bread).max(axis=1) < UNIDENTIFIED * self.units
        return np.asarray((self.reported != 0) @ ~identified)

    @lazy
    def inflation(self) -> Floats:
        """The factors on `scores` that adjust them for leverage."""
        return np.sqrt([self.counts.sum() / (self.counts.sum() - self.n_free)])

    def along_axes(self, function: Callable[[Theta], Floats], theta: Theta) -> Floats:
        centre = self.stage.link(theta)

        def along(axis: Floats) -> Floats:
            return derivative(lambda t: function(self.stage.unlink(centre + t * axis)), self.step)

        return np.array([along(axis) for axis in self.axes.T]).T

    @lazy
    def to_axes(self) -> Floats:
        return np.asarray(np.linalg.inv(self.axes), np.float64)

    @lazy
    def jacobian(self) -> Floats:
        """J = dg / dtheta."""
        return self.to_axes @ self.along_axes(lambda theta: self.stage.link(self.stage.g(theta)), self.theta)

    @lazy
    def bread(self) -> Floats:
        """The change in the parameters that offsets one in the estimating function: (I - J)^-1.

        The ridge serves a parameter that g never moves.
        """
        return self.axes @ np.linalg.inv((1 + 1e-12) * np.eye(len(self.jacobian)) - self.jacobian)

    def sums_by_counts(self) -> Floats:
        return self.stage.statistics(self.theta)

    @lazy
    def scores(self) -> Floats:
        """The derivatives by the counts, as (equations, rows).

        g feels the counts only through the sums, so it is enough to move them along a basis of the statistics.
        """
        counted, roots = self.counts > 0, np.sqrt(self.counts[self.counts > 0])
        sums, statistics = self.stage.sums(self.theta, self.counts), self.sums_by_counts()[:, counted]
        basis = np.linalg.qr((statistics * roots).T)[0].T

        def along(direction: Floats) -> Floats:
            change, step = statistics @ (direction * roots), self.step / np.abs(direction / roots).max()
            return derivative(lambda t: self.stage.link(self.stage.update(self.theta, sums + t * change)), step)

        scores = np.zeros((len(self.coordinates), len(self.counts)))
        scores[:, counted] = self.to_axes @ np.array([along(direction) for direction in basis]).T @ (basis / roots)
        return scores

    @lazy
    def by_previous(self) -> Floats:
        """The derivatives by the parameters of the stage before, which has the same coordinates."""
        stage = self.stage
        assert stage.previous is not None
        moved = self.along_axes(lambda other: stage.link(stage.given(self.counts, other).g(self.theta)), stage.previous)
        return self.to_axes @ moved @ self.to_axes

    @lazy
    def reported(self) -> Floats:
        """The derivatives of the reported values by the parameters. An infinite value does not move."""
        finite = np.isfinite(self.stage.report(self.theta))
        return np.where(finite[:, None], self.along_axes(self.stage.report, self.theta), 0) @ self.to_axes

    def split(self, stepped: Theta, counts: Floats) -> tuple[Floats, Floats]:
        """One step on a resample, as the estimating function's value, and any part that must not be corrected."""
        return self.to_axes @ (self.stage.link(stepped) - self.coordinates), np.zeros(len(self.coordinates))
