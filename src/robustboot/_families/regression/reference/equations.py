"""A regression's fixed point: weighted least squares, at the scale and shape that go with its residuals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustboot._errors import Status
from robustboot._families.regression.spec import Criterion, LossKind, ScaleRule, Shape, Spec, min_df
from robustboot._solve.reference.equations import Stage
from robustboot._solve.reference.quantiles import median
from robustboot._solve.reference.student import MAX_DF, NORMAL_DF, climb_df, df_score, log_density
from robustboot._types import Floats

from .criterion import is_student, latent_weights, scale_target, scale_terms, standardise, tau_mixing
from .design import Design

NORMAL_QUARTILE = 0.6744897501960817


class State(NamedTuple):
    beta: Floats
    scale: float = 0.0
    shape: float = 0.0  # tau's mixing weight W, or the degrees of freedom


@dataclass(frozen=True, eq=False)
class Reweighting(Stage[State]):
    """What the stages of all regressions share. They differ in their starts."""

    design: Design
    spec: Spec
    criterion: Criterion

    @property
    def depends_on_previous(self) -> bool:
        return self.criterion.rule == ScaleRule.FIXED and not self.spec.scale

    def standardised(self, theta: State) -> Floats:
        return standardise(self.design.residuals(theta.beta), theta.scale)

    def weights(self, theta: State) -> Floats:
        return latent_weights(self.criterion, self.design.residuals(theta.beta) / theta.scale, theta.shape)

    def statistics(self, theta: State) -> Floats:
        """Each row's w r x, w r^2 and 1."""
        r, w = self.design.residuals(theta.beta), self.weights(theta)
        return np.vstack([self.design.x.T * (w * r), w * r * r, np.ones(len(r))])

    def sums(self, theta: State, counts: Floats) -> Floats:
        """Followed by the sum of w x x', which would be too large to keep for each row."""
        return np.append(super().sums(theta, counts), self.design.gram(counts * self.weights(theta)))

    def update(self, theta: State, sums: Floats) -> State:
        p = self.design.p
        score, (squares, total), gram = np.split(sums, [p, p + 2])
        step = self.design.solve(gram.reshape(p, p), score)  # Muroume's eq. 11, less the estimate
        if is_student(self.criterion):  # Nakamura and Tsuchiya's eq. 2
            theta = theta._replace(scale=math.sqrt(max(squares - step @ score, 0) / total))
        return theta._replace(beta=theta.beta + step)

    def link(self, theta: State) -> Floats:
        shape = math.log(theta.shape) if self.criterion.shape == Shape.FREE_DF else theta.shape
        return np.array([*theta.beta, math.log(theta.scale), shape])

    def unlink(self, coordinates: Floats) -> State:
        with np.errstate(over="ignore"):
            scale, df = np.exp(coordinates[-2:])
        return State(coordinates[:-2], scale, df if self.criterion.shape == Shape.FREE_DF else coordinates[-1])

    def report(self, theta: State) -> Floats:
        coefficients = self.design.to_user @ theta.beta
        coefficients[0] += self.design.centre[-1]
        shape = theta.shape if theta.shape < NORMAL_DF * (1 - 1e-9) else math.inf
        return np.array([*coefficients, theta.scale * self.design.scale_unit, shape])

    def status(self, theta: State) -> Status:
        return Status.OK if theta.scale else Status.EXACT_FIT

    def log_likelihood(self, theta: State) -> float:
        densities = log_density(theta.shape, self.standardised(theta) ** 2, 1)
        return float(self.counts @ (densities - math.log(theta.scale) - math.log(self.design.scale_unit)))

    def _scale(self, theta: State, r: Floats) -> float:
        from scipy.optimize import brentq

        criterion, counts, total = self.criterion, self.counts, self.counts.sum()
        if criterion.rule == ScaleRule.FIXED:
            return self.spec.scale / self.design.scale_unit or (self.previous or theta).scale
        off_plane = counts @ ~self.design.on_plane(theta.beta, r)
        if criterion.rule == ScaleRule.MEDIAN:
            return 0.0 if off_plane < total / 2 else median(np.abs(r), counts) / NORMAL_QUARTILE
        target = scale_target(criterion, total, self.design.p)
        if off_plane <= target / (theta.shape + 1 if is_student(criterion) else criterion.ceiling) * (1 + 1e-12):
            return 0.0

        def excess(log_scale: float) -> float:
            return float(counts @ scale_terms(criterion, standardise(r, math.exp(log_scale)), theta.shape) - target)

        guess, width = math.log(theta.scale or 1), 0.1
        while not excess(guess - width) >= 0 >= excess(guess + width) and width < 400:
            width *= 4
        return math.exp(brentq(excess, guess - width, guess + width, xtol=1e-15))

    def _df(self, theta: State, r: Floats) -> float:
        """The nearest maximum in df of the likelihood at these residuals, each df with its own best scale."""

        def score(df: float) -> float:
            scale = self._scale(theta._replace(shape=df), r)
            return float(self.counts @ df_score(df, standardise(r, scale) ** 2, 1)) if scale else -1.0

        return climb_df(score, theta.shape, min_df(self.counts.sum(), self.design.p))

    def profile(self, theta: State) -> State:
        """With the scale and the shape that go with its residuals."""
        r = self.design.residuals(theta.beta)
        if self.criterion.shape == Shape.FREE_DF and theta.shape < NORMAL_DF:
            theta = theta._replace(shape=self._df(theta, r))
        scale = self._scale(theta, r)
        if self.criterion.shape == Shape.TAU and scale:
            theta = theta._replace(shape=float(tau_mixing(self.criterion, standardise(r, scale), self.counts)))
        return theta._replace(scale=scale)

    def move(self, before: State, after: State) -> float:
        """The largest change, beyond rounding, in a row's fitted value and the scale. The shape follows from them."""
        change = np.abs(self.design.x @ (after.beta - before.beta)) + abs(after.scale - before.scale)
        size = before.scale + np.abs(self.design.residuals(after.beta))
        relative = (change - self.design.rounding(after.beta)) / size
        return float(relative[self.counts > 0].max(initial=0)) if after.scale else 0.0

    def _step(self, theta: State) -> Floats:
        r, w = self.design.residuals(theta.beta), self.weights(theta)
        if self.criterion.loss.kind != LossKind.FAIR:
            return self.design.least_squares(r, self.counts * w)
        # Reweighting creeps if a level's rows lie far apart. Fair's loss is convex, with psi' = w^2: damped Newton.
        newton = self.design.least_squares(r / w, self.counts * w * w)
        return newton / (1 + self.move(theta._replace(beta=theta.beta + newton), theta))

    def steps(self, theta: State) -> Iterator[tuple[State, float]]:
        """Iteratively reweighted least squares, with the scale and the shape solved for after each step."""
        theta, swing, n_reversals = self.profile(theta), 0.0, 0
        while theta.scale:
            before, theta = theta, self.profile(theta._replace(beta=theta.beta + self._step(theta)))
            if self.criterion.rule == ScaleRule.MEDIAN and theta.scale:
                # A median can swing to and fro for ever, so repeated reversals shorten its steps (Kesten's rule).
                n_reversals += (theta.scale - before.scale) * swing < 0
                swing = theta.scale - before.scale
                theta = theta._replace(scale=before.scale + swing / (1 + n_reversals // 10))
            yield theta, self.move(before, theta)
        yield theta, 0.0

    def through_rows(self, beta: Floats, within: float) -> Floats:
        """Least squares on the rows with no larger a residual than this."""
        r = self.design.residuals(beta)
        return beta + self.design.least_squares(r, self.counts * (np.abs(r) <= within))

    def boundary(self, theta: State, status: Status) -> State | None:
        # Reweighting can approach an exact fit very slowly, so try least squares on the near rows.
        if status == Status.NOT_CONVERGED or 0 < theta.scale < 1e-4:
            exact = self.profile(theta._replace(beta=self.through_rows(theta.beta, theta.scale)))
            if exact.scale == 0:
                return exact
        at_ceiling = self.criterion.shape == Shape.FREE_DF and theta.shape == MAX_DF and status == Status.OK
        return theta._replace(shape=NORMAL_DF) if at_ceiling else None

    def warm_start(self, estimate: State) -> State:
        free_df = self.criterion.shape == Shape.FREE_DF
        return estimate._replace(shape=min(estimate.shape, MAX_DF)) if free_df else estimate

    def step_status(self, estimate: State, stepped: State) -> Status:
        return Status.OK  # one step solves for no scale, so it finds no exact fit

    def drift(self, theta: State) -> Floats:
        _, null = self.design.decompose(self.design.gram(self.counts * self.weights(theta)))
        return self.design.drift(null) if null.size else np.zeros(self.design.p)
