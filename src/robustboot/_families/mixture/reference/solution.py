"""A mixture on counted rows."""

import numpy as np

from robustboot._families.mixture.spec import Covariance, MixtureSpec, at_a_bound
from robustboot._results import lazy
from robustboot._solve.reference.derivatives import Derivatives
from robustboot._solve.reference.equations import UNACCELERATED, Run
from robustboot._solve.reference.fixed_point import FixedPoint
from robustboot._solve.reference.linearise import Linearised
from robustboot._solve.reference.quantiles import FARTHEST, locate
from robustboot._types import Flags, Floats

from .components import Components, axes, floored_factors, rounding
from .equations import EM


class MixtureDerivatives(Derivatives[Components]):
    stage: EM

    def __init__(self, run: Run[Components]) -> None:
        super().__init__(run)
        self.step = min(2 * rounding(self.theta) ** (1 / 3), 0.05)

    @lazy
    def axes(self) -> Floats:
        return axes(self.stage.spec, self.theta)

    @lazy
    def undetermined(self) -> Flags:
        return at_a_bound(self.stage.spec, self.stage.report(self.theta))

    @lazy
    def jacobian(self) -> Floats:
        """A df at a bound is held there. The df come last, both in the coordinates and in the values."""
        free = np.append(np.ones(len(self.coordinates) - len(self.undetermined), bool), ~self.undetermined)
        return np.asarray(super().jacobian * np.outer(free, free))

    @lazy
    def inflation(self) -> Floats:
        """1 / (1 - h), for a row's leverage on a typical coordinate's mean and variance in its components."""
        _, probabilities, distances = self.stage.memberships(self.theta)
        weights = probabilities / (1 + distances / self.theta.df)
        parts = weights * (1 + distances / self.stage.x.shape[1]) / (self.counts @ weights)
        return np.asarray(1 / (1 - np.minimum(np.sum(probabilities * parts, axis=1), 0.5)))


class Mixture(FixedPoint[Components]):
    """A `MixtureSolution`."""

    def __init__(self, x: Floats, counts: Floats | None, spec: MixtureSpec, seed: int, workers: int) -> None:
        counts = np.ones(len(x)) if counts is None else counts
        centre, self.unit, continuous = np.transpose([locate(column, counts, True) for column in x.T])
        if spec.covariance == Covariance.SPHERICAL:
            self.unit[:] = (self.unit * continuous).max() or self.unit.max()
        with np.errstate(over="ignore"):
            standard = ((x - centre) / self.unit).clip(-FARTHEST, FARTHEST)
        standard[counts == 0] = 0  # a row that is never drawn may be far enough to overflow
        super().__init__(EM(counts, standard, centre, self.unit, spec, max_iter=UNACCELERATED * spec.max_iter), seed)

    @property
    def out_of_range(self) -> int:
        logs = np.log10([floored_factors(covariance)[1] for covariance in self.theta.covariances])
        beyond = (np.abs(self.theta.means) >= 1e80) | (logs >= 160) | (abs(logs + 2 * np.log10(self.unit)) >= 280)
        return int(min(np.nonzero(beyond)[1], default=-1))

    def linearise(self, correct_scale: bool) -> Linearised[Components]:
        return Linearised([MixtureDerivatives(self.runs[-1])])
