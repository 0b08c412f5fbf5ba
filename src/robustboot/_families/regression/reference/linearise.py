"""A regression to first order.

A stage solves sum c (w(u) r x, h_scale(u), h_shape(u)) = constant, with u = r / s. Each row's terms are
differentiated numerically, so nothing here repeats the compiled engine's algebra.
"""

import math

import numpy as np

from robustboot._families.regression.estimability import Estimability
from robustboot._families.regression.spec import Identification, LossKind, ScaleRule, Shape, df_at_floor
from robustboot._results import lazy
from robustboot._solve.reference.derivatives import Derivatives
from robustboot._solve.reference.equations import Run
from robustboot._solve.reference.linearise import Linearised
from robustboot._solve.reference.student import NORMAL_DF, df_score
from robustboot._types import Flags, Floats

from .criterion import is_student, latent_weights, scale_terms, standardise
from .equations import NORMAL_QUARTILE, Reweighting, State
from .losses import rho

ALONE = 1 - 1e-6  # the leverage of a row that fixes its own fitted value
# These give a far row no weight, or every row the same, so no resample can take a large step to one.
WITHOUT_LARGE_STEPS = (LossKind.SQUARED, LossKind.TUKEY, LossKind.LQQ, LossKind.HAMPEL, LossKind.OPTIMAL)


class ReweightingDerivatives(Derivatives[State]):
    stage: Reweighting

    def __init__(self, run: Run[State], correct_scale: bool) -> None:
        super().__init__(run)
        self.design, self.criterion, self.correct_scale = self.stage.design, self.stage.criterion, correct_scale
        self.r, self.w = self.design.residuals(self.theta.beta), self.stage.weights(self.theta)
        self.gram = self.design.gram(self.counts * self.w)
        free_df = self.criterion.shape == Shape.FREE_DF
        self.at_floor = free_df and df_at_floor(self.stage.spec, self.theta.shape, self.counts.sum(), self.design.p)
        self.has_shape = self.criterion.shape == Shape.TAU or (
            free_df and self.theta.shape < NORMAL_DF and not self.at_floor
        )
        self.by_fit, self.by_scale, self.by_shape = (
            (self._terms(*step) - self._terms(*-step)) / 4e-6 for step in 2e-6 * np.eye(3)
        )
        # In this basis the weighted columns are orthonormal, and any that the loss leaves flat are gone.
        curved = np.abs(self.by_fit[0]) > 1e-7 * self.w * self.theta.scale
        self.basis, self.flat = self.design.decompose(self.design.gram(self.counts * self.w * curved))

    def _terms(self, fitted: float, log_scale: float, shape: float, smooth: bool = True) -> Floats:
        """Each row's (w r, h_scale, h_shape), with the fit, in scales, and the other two moved this far."""
        theta, criterion = self.theta, self.criterion
        shape = theta.shape * math.exp(shape * self.has_shape) if is_student(criterion) else theta.shape + shape
        r = self.r - fitted * theta.scale
        u = standardise(r, theta.scale * math.exp(log_scale))
        h_scale, h_shape = np.zeros((2, len(r)))
        if criterion.rule == ScaleRule.SOLVED:
            h_scale = scale_terms(criterion, u, shape) - (1 if is_student(criterion) else criterion.level)
        elif criterion.rule == ScaleRule.MEDIAN and smooth:
            # The step at the median, smoothed by a biweight kernel so that it has a derivative.
            t = ((np.abs(u) - NORMAL_QUARTILE) / (1.5 * self.counts.sum() ** -0.2)).clip(-1, 1)
            h_scale = 15 / 16 * (t - 2 * t**3 / 3 + t**5 / 5)
        elif criterion.rule == ScaleRule.MEDIAN:
            h_scale = np.sign(np.round(np.abs(u) - NORMAL_QUARTILE, 7)) / 2
        w = latent_weights(criterion, u, shape)
        if criterion.shape == Shape.TAU:
            h_shape = 2 * rho(criterion.loss, u) - w * u * u
        elif self.has_shape:
            h_shape = df_score(shape, u * u, 1)
        return np.array([w * r, h_scale, h_shape])

    @lazy
    def scores(self) -> Floats:
        terms = self._terms(0, 0, 0, smooth=False)
        return np.vstack([self.design.x.T * terms[0], terms[1:]])

    @lazy
    def bread(self) -> Floats:
        q, rank = self.design.x @ self.basis, self.basis.shape[1]
        by_fit, by_rest = self.by_fit / self.theta.scale, np.stack([self.by_scale, self.by_shape], axis=-1)
        jacobian = np.block(
            [
                [(q.T * (self.counts * by_fit[0])) @ q, (q.T * self.counts) @ by_rest[0] * self.correct_scale],
                [by_fit[1:] * self.counts @ q, self.counts @ by_rest[1:]],
            ]
        )
        if self.stage.depends_on_previous:  # the scale's equation is then log s_previous - log s = 0
            jacobian[rank, rank] = -1
        moves = [True] * rank + [jacobian[rank, rank] != 0, self.has_shape]
        embed = np.block([[self.basis, np.zeros((self.design.p, 2))], [np.zeros((2, rank)), np.eye(2)]])[:, moves]
        return np.asarray(-embed @ np.linalg.solve(jacobian[np.ix_(moves, moves)], embed.T))

    @lazy
    def by_previous(self) -> Floats:
        return np.diag([*np.zeros(self.design.p), 1, 0])

    @lazy
    def reported(self) -> Floats:
        reported = np.diag([*np.ones(self.design.p), self.theta.scale * self.design.scale_unit, self.theta.shape])
        reported[:-2, :-2] = self.design.to_user
        return reported

    @lazy
    def _leverage_per_weight(self) -> Floats:
        return np.asarray(np.sum((self.design.x @ self.design.decompose(self.gram)[0]) ** 2, axis=1))

    @lazy
    def inflation(self) -> Floats:
        p, total, leverage = self.design.p, self.counts.sum(), self.w * self._leverage_per_weight
        lost_weight = latent_weights(self.criterion, np.zeros(1), self.theta.shape) - self.w
        # 1 / (1 - h), for the leverage h that the row would have at full weight; then HC4's exponent, halved.
        lifted = np.minimum(1 + self._leverage_per_weight * lost_weight, 2) / (1 - np.minimum(leverage, ALONE))
        power = np.minimum(1, (1 - 1 / lifted) / (4 * p / total))
        own = np.where(leverage > ALONE, 1, lifted**power)
        # Under skewed errors, tau's scale and mixing weight move its intercept by more than first order shows.
        feedback = 1 + min(2, 200 / total) if self.criterion.shape == Shape.TAU else 1
        return np.vstack([np.tile(own, (p, 1)), np.full((2, len(own)), feedback)])

    @lazy
    def identification(self) -> Identification:
        design, alone = self.design, self.w * self._leverage_per_weight > ALONE
        basis = np.hstack(design.decompose(self.gram))
        whitened = design.x @ basis * np.sqrt(self.counts * self.w)[:, None]
        lone, silent = whitened[alone], whitened[alone | (np.abs(self.r) < 1e-9 * self.theta.scale)]
        return Identification(design.to_user @ basis, lone.T @ lone, silent.T @ silent, design.drift(self.flat))

    @lazy
    def undetermined(self) -> Flags:
        return np.array([*Estimability(self.identification).lacks_error(np.eye(self.design.p)), False, self.at_floor])

    def split(self, stepped: State, counts: Floats) -> tuple[Floats, Floats]:
        """If the step goes to far rows that alone hold a level, only its first-order part is corrected."""
        linear = step = stepped.beta - self.theta.beta
        moved = self.w * (self.design.x @ step) ** 2
        if self.criterion.loss.kind not in WITHOUT_LARGE_STEPS and self.counts @ moved > 20 * counts @ moved:
            linear = self.design.solve(self.gram, self.scores[:-2] @ counts)
        value = np.append(self.gram @ linear, self.scores[-2:] @ (counts - self.counts))
        return value, np.append(step - linear, [0, 0])


class RegressionLinearised(Linearised[State]):
    last: ReweightingDerivatives

    def identification(self) -> Identification:
        return self.last.identification

    def root(self, adjusted: bool) -> Floats:
        """For MM, lmrob takes the variance of the S scale's rho as its mean square less its nominal mean's square."""
        first, p, counts = self.stages[0], self.last.design.p, self.last.counts
        if adjusted or len(self.stages) != 2 or not isinstance(first, ReweightingDerivatives):
            return super().root(adjusted)
        scores, bread = self.scores(slice(None), False), self.bread[:p]
        meat = (scores * counts) @ scores.T
        meat[p, p] += 2 * first.criterion.level * counts @ scores[p]
        covariance = bread @ meat @ bread.T
        # Tied rows make a variance zero, and its rounding must not set a scale.
        sizes = np.sqrt(np.abs(np.diag(covariance)) + 1e-8 * bread**2 @ np.abs(np.diag(meat))) + 1e-150
        values, vectors = np.linalg.eigh(covariance / sizes / sizes[:, None])
        return np.asarray(self.last.reported[:, :p] @ (sizes[:, None] * vectors * np.sqrt(values.clip(0))))
