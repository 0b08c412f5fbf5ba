"""A regression's fixed point: weighted least squares, at the scale and shape that go with its residuals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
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
ROUNDING = 1e-12  # of a move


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

    def profile(self, theta: State, r: Floats) -> State:
        """With the scale and the shape that go with these residuals."""
        if self.criterion.shape == Shape.FREE_DF and theta.shape < NORMAL_DF:
            theta = theta._replace(shape=self._df(theta, r))
        scale = self._scale(theta, r)
        if self.criterion.shape == Shape.TAU and scale:
            theta = theta._replace(shape=float(tau_mixing(self.criterion, standardise(r, scale), self.counts)))
        return theta._replace(scale=scale)

    def _step(self, theta: State, r: Floats, n_iter: int) -> Floats:
        w = latent_weights(self.criterion, r / theta.scale, theta.shape)
        if self.criterion.loss.kind != LossKind.FAIR or n_iter <= 300:
            return self.design.least_squares(r, self.counts * w)
        # Reweighting creeps if a level's rows lie far apart. Fair's loss has one minimum, and psi' = w^2.
        newton = self.design.least_squares(r / w, self.counts * w * w)
        relative = np.abs(self.design.x @ newton) / (theta.scale + np.abs(r))
        return np.asarray(newton / (1 + relative[self.counts > 0].max()))

    def move(self, before: State, after: State) -> float:
        return self._move(before, after, self.design.residuals(before.beta), self.design.residuals(after.beta))

    def _move(self, before: State, after: State, r: Floats, new_r: Floats) -> float:
        relative = np.abs(new_r - r) / (before.scale + np.minimum(np.abs(r), np.abs(new_r)))
        move = max(relative[self.counts > 0].max(), abs(after.scale / before.scale - 1))
        if self.criterion.shape == Shape.FREE_DF:
            move = max(move, abs(1 / after.shape - 1 / before.shape) / 10)
        return float(move) if move > ROUNDING and after.scale else 0.0

    def steps(self, theta: State) -> Iterator[tuple[State, float]]:
        """Iteratively reweighted least squares, with the scale and the shape solved for after each step."""
        r = self.design.residuals(theta.beta)
        theta = self.profile(theta, r)
        move, swing, damping, fresh_scale = math.inf, 0.0, 1.0, 0.0
        for n_iter in count():
            if self.criterion.shape == Shape.TAU and theta.shape > 1e6:  # as when the scale is about to vanish
                theta = self._plane(theta) or theta
            if theta.scale == 0:
                yield theta, 0.0
                return
            step = self._step(theta, r, n_iter)
            # Late steps update the residuals, so that fresh rounding errors cannot keep them moving. But the
            # rounding that they held at a much larger scale would stop a collapse short of zero.
            if (move < 1e-3 or n_iter > 300) and theta.scale > fresh_scale / 16:
                new_r = r - self.design.x @ step
            else:
                new_r, fresh_scale = self.design.residuals(theta.beta + step), theta.scale
            new = self.profile(theta._replace(beta=theta.beta + step), new_r)
            if self.criterion.rule == ScaleRule.MEDIAN and new.scale > 0:  # which can swing to and fro for ever
                if n_iter > 30:
                    damping = damping / 2 if (new.scale - theta.scale) * swing < 0 else min(1, damping * 1.02)
                swing = new.scale - theta.scale
                new = new._replace(scale=theta.scale + damping * swing)
            move, theta, r = self._move(theta, new, r, new_r), new, new_r
            yield theta, move

    def _plane(self, theta: State) -> State | None:
        """Least squares on the near rows, if that is an exact fit. Reweighting can approach one very slowly."""
        r = self.design.residuals(theta.beta)
        beta = theta.beta + self.design.least_squares(r, self.counts * (np.abs(r) <= theta.scale))
        moved = self.profile(theta._replace(beta=beta), self.design.residuals(beta))
        return None if moved.scale else moved

    def boundary(self, theta: State, status: Status) -> State | None:
        # With ties at exactly df / (df + 1) of the rows, a t likelihood flattens out as the scale vanishes.
        may_be_exact = status == Status.NOT_CONVERGED or (is_student(self.criterion) and 0 < theta.scale < 1e-4)
        if may_be_exact and (exact := self._plane(theta)):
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
