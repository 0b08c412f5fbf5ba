"""Koller and Stahel's (2011) design-adaptive scale, for the coefficients of the stage before.

It solves sum c tau^2 w(t) (t^2 - kappa) = 0, with t = r / (tau s). The factor tau allows for a row's leverage.
"""

import math
from collections.abc import Iterator

import numpy as np

from robustboot._errors import Status
from robustboot._results import lazy
from robustboot._solve.reference.derivatives import Derivatives, derivative
from robustboot._solve.reference.equations import Stage
from robustboot._types import Floats

from .criterion import standardise
from .equations import Reweighting, State
from .losses import weight


class DesignScale(Reweighting):
    @property
    def depends_on_previous(self) -> bool:
        return True

    @property
    def held(self) -> State:
        assert self.previous is not None
        return self.previous

    @lazy
    def whitened(self) -> Floats:
        """The weighted rows, in a basis in which each one's squared length is its leverage."""
        w = self.weights(self.held)
        basis, _ = self.design.decompose(self.design.gram(self.counts * w))
        return np.asarray(self.design.x @ basis * np.sqrt(w)[:, None])

    def _tau(self, extra_leverage: float = 0.0) -> Floats:
        a, b = self.criterion.tau_constants
        leverage = np.minimum(np.sum(self.whitened**2, axis=1), 1) + extra_leverage  # a count may be under one
        return np.asarray(np.sqrt(1 - a * leverage) * (1 - b * leverage))

    def statistics(self, theta: State, extra_leverage: float = 0.0) -> Floats:
        """Each row's tau^2 w t^2 and tau^2 w."""
        tau = self._tau(extra_leverage)
        t = standardise(self.design.residuals(self.held.beta) / tau, theta.scale)
        weights = tau * tau * weight(self.criterion.scale_loss, t)
        return np.array([weights * t * t, weights])

    def sums(self, theta: State, counts: Floats) -> Floats:
        return self.statistics(theta) @ counts

    def update(self, theta: State, sums: Floats) -> State:
        ratio = sums[0] / (self.criterion.level * sums[1]) if sums[1] else 0.0
        return self.held._replace(scale=theta.scale * math.sqrt(ratio))

    def steps(self, theta: State) -> Iterator[tuple[State, float]]:
        """Plain iteration of g, which is monotone and so passes no root."""
        return Stage.steps(self, theta) if theta.scale and self.held.scale else iter([(self.held._replace(scale=0), 0)])

    def boundary(self, theta: State, status: Status) -> None:
        return None

    def starts(self, seed: int) -> list[State]:
        """The equation can have several roots. This start, under the weights of the stage before, chooses one."""
        if self.held.scale == 0:
            return [self.held]
        weights, u = self.counts * self.weights(self.held), self.standardised(self.held)
        return [self.update(self.held, np.array([u * u, self._tau() ** 2]) @ weights)]

    def objective(self, theta: State) -> float:
        return theta.scale


class DesignScaleDerivatives(Derivatives[State]):
    stage: DesignScale
    step = 1e-4

    @lazy
    def axes(self) -> Floats:
        design, axes = self.stage.design, np.eye(len(self.coordinates))
        gram = design.gram(self.counts * self.stage.weights(self.stage.held))
        axes[:-2, :-2] = self.theta.scale * np.hstack(design.decompose(gram))
        return axes

    def sums_by_counts(self) -> Floats:
        """Row j's count also lowers the leverage of each row i, at the rate (q_i' q_j)^2."""
        q = self.stage.whitened
        by_leverage = derivative(lambda extra: self.stage.statistics(self.theta, extra), 1e-5) * self.counts
        through_others = [np.sum(q @ ((q.T * terms) @ q) * q, axis=1) for terms in by_leverage]
        return np.asarray(self.stage.statistics(self.theta) - through_others)
