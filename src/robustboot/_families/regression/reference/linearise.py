"""A regression to first order: its influence values, its sandwich, and the fast and robust bootstrap.

The estimate solves sum c (w(u) r x, h_scale(u), h_shape(u)) = constant, with u = r / s. Each row's terms are
differentiated numerically, so nothing here repeats the compiled engine's algebra.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from robustboot._errors import Status
from robustboot._families.regression.estimability import Estimability
from robustboot._families.regression.spec import Identification, LossKind, ScaleRule, Shape
from robustboot._solve.protocol import Replicates
from robustboot._solve.reference.student import NORMAL_DF, df_score
from robustboot._types import Counts, Floats

from .iterate import NORMAL_QUARTILE, latent_weights, scale_terms
from .losses import psi_prime, rho, weight

if TYPE_CHECKING:
    from .solution import Regression

ALONE = 1 - 1e-6  # the leverage of a row that fixes its own fitted value


class Linearised:
    """See `robustboot._engine.Linearisation`."""

    def __init__(self, fit: "Regression", correct_scale: bool) -> None:
        self.fit, design, state = fit, fit.design, fit.state
        self.x, self.counts = design.rows.x, design.rows.counts
        self.r, self.w = fit.residuals(state), fit.weights()
        self.is_t = fit.criterion.shape >= Shape.FIXED_DF
        at_floor = fit.at_floor(design.rows, state)
        self.has_shape = fit.criterion.shape == Shape.TAU or (
            fit.criterion.shape == Shape.FREE_DF and state.shape < NORMAL_DF and not at_floor
        )
        self.terms = self._terms(0, 0, 0, smooth=False)
        self.gram = (self.x.T * (self.counts * self.w)) @ self.x

        by_fit, by_scale, by_shape = ((self._terms(*-step) - self._terms(*step)) / 4e-6 for step in 2e-6 * np.eye(3))
        by_fit /= state.scale
        # In this basis the weighted columns are orthonormal, and any that the fit leaves open are gone.
        basis, null = design.decompose(self.x, self.counts * self.w * (np.abs(by_fit[0]) > 1e-7 * self.w))
        q = self.x @ basis
        rank, counted = q.shape[1], q.T * self.counts
        jacobian = np.block(
            [
                [(counted * by_fit[0]) @ q, counted @ np.array([by_scale[0], by_shape[0]]).T * correct_scale],
                [by_fit[1:] * self.counts @ q, np.array([by_scale[1:], by_shape[1:]]).dot(self.counts).T],
            ]
        )
        moves = [True] * rank + [jacobian[rank, rank] != 0, self.has_shape]
        embed = np.block([[basis, np.zeros((design.p, 2))], [np.zeros((2, rank)), np.eye(2)]])[:, moves]
        self.inverse = embed @ np.linalg.solve(jacobian[np.ix_(moves, moves)], embed.T)
        self.to_user = np.diag([*np.ones(design.p), state.scale * design.scale_unit, state.shape])
        self.to_user[:-2, :-2] = design.to_user

        basis, rejected = design.decompose(self.x, self.counts * self.w)
        reach = np.sum((self.x @ basis) ** 2, axis=1)
        leverage, full = self.w * reach, latent_weights(fit.criterion, np.zeros(1), state.shape)
        # 1 / (1 - h), for the leverage h that the row would have at full weight; then HC4's exponent, halved.
        lifted = np.minimum(1 + reach * (full - self.w), 2) / (1 - np.minimum(leverage, ALONE))
        power = np.minimum(1, (1 - 1 / lifted) / (4 * design.p / self.counts.sum()))
        self.inflation = np.where(leverage > ALONE, 1, lifted**power) * self._sharpness()
        self._identification = self._identify(basis, rejected, null, leverage > ALONE)
        lost = Estimability(self._identification).lacks_error(np.eye(design.p))
        self.undetermined = np.array([*lost, False, at_floor])

    def _sharpness(self) -> float:
        """How much sharper an S objective is at its minimum than across the bowl around it."""
        loss, u = self.fit.criterion.loss, self.r / self.fit.state.scale
        if self.fit.spec.final is not None or self.has_shape:
            return 1.0
        h = 1.5 * (self.fit.design.p / self.counts.sum()) ** 0.25
        secant = self.counts @ ((u + h) * weight(loss, u + h) - (u - h) * weight(loss, u - h)) / (2 * h)
        tangent = self.counts @ psi_prime(loss, u)
        return max(1.0, float(tangent / np.maximum(secant, tangent / 5)))

    def _identify(self, basis: Floats, rejected: Floats, flat: Floats, alone: NDArray[np.bool_]) -> Identification:
        """`rejected` is the null space of the weighted rows, and `flat` that of the Jacobian."""
        design = self.fit.design
        basis = np.hstack(
            [basis, rejected @ np.linalg.inv(np.linalg.cholesky(rejected.T @ design.metric @ rejected)).T]
        )
        whitened = self.x @ basis * np.sqrt(self.counts * self.w)[:, None]
        lone, silent = whitened[alone], whitened[alone | (np.abs(self.r) < 1e-9 * self.fit.state.scale)]
        return Identification(design.to_user @ basis, lone.T @ lone, silent.T @ silent, design.drift(flat))

    def identification(self) -> Identification:
        return self._identification

    def _terms(self, fitted: float, log_scale: float, shape: float, smooth: bool = True) -> Floats:
        """Each row's (w r, h_scale, h_shape), with the fit, in scales, and the other two moved this far."""
        fit, state, criterion = self.fit, self.fit.state, self.fit.criterion
        scale = state.scale * math.exp(log_scale)
        shape = state.shape * math.exp(shape * self.has_shape) if self.is_t else state.shape + shape
        r = self.r - fitted * state.scale
        u = (r / scale).clip(-1e140, 1e140)
        h_scale, h_shape = np.zeros((2, len(r)))
        if fit.is_mm and fit.spec.search is not None:
            h_scale = rho(criterion.scale_loss, fit.residuals(fit.searched) / scale) - fit.spec.search.level
        elif criterion.rule == ScaleRule.SOLVED:
            h_scale = scale_terms(criterion, u, shape) - (1 if self.is_t else criterion.level)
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

    def _scores(self, rows: slice, adjusted: bool) -> Floats:
        pull = self.terms[0, rows] * (self.inflation[rows] if adjusted else 1)
        # Under skewed errors, tau's scale and mixing weight move its intercept by more than first order shows.
        is_tau = self.fit.criterion.shape == Shape.TAU
        feedback = 1 + min(2, 200 / self.counts.sum()) if adjusted and is_tau else 1
        return np.vstack([self.x[rows].T * pull, self.terms[1:, rows] * feedback])

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        return np.asarray(self.to_user @ self.inverse @ self._scores(slice(start, stop), adjusted))

    def root(self, adjusted: bool) -> Floats:
        scores = self._scores(slice(None), adjusted)
        meat = (scores * self.counts) @ scores.T
        if self.fit.is_mm and not adjusted and self.fit.spec.search is not None:
            # lmrob takes the variance of rho as its mean square less the square of its nominal mean.
            meat[-2, -2] += 2 * self.fit.spec.search.level * self.counts @ self.terms[1]
        covariance = self.inverse @ meat @ self.inverse.T
        # Tied rows make a variance zero, and its rounding must not set a scale.
        sizes = np.sqrt(np.abs(np.diag(covariance)) + 1e-8 * self.inverse**2 @ np.abs(np.diag(meat))) + 1e-150
        if self.fit.is_mm:  # only the coefficients are reported, and lmrob's rule can spoil the rest
            covariance[-2:] = covariance[:, -2:] = 0
        values, vectors = np.linalg.eigh(covariance / sizes / sizes[:, None])
        return np.asarray(self.to_user @ (sizes[:, None] * vectors * np.sqrt(values.clip(0))))

    def _linear_part(self, step: Floats, c: Floats) -> Floats:
        """What of a step may be corrected: all of it, unless it leaps to far rows that alone hold a level."""
        moved = self.w * (self.x @ step) ** 2
        if self.fit.criterion.loss.kind in (LossKind.TUKEY, LossKind.SQUARED) or self.counts @ moved <= 20 * c @ moved:
            return step
        basis, _ = self.fit.design.decompose(self.x, self.counts * self.w)
        return np.asarray(basis @ (basis.T @ (self.x.T @ (c * self.w * self.r))))

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        fit, design = self.fit, self.fit.design
        values, statuses = np.tile(fit.estimate, (len(counts), 1)), np.zeros(len(counts), np.uint8)
        drift = np.zeros((len(counts), design.p))
        for b, resample in enumerate(counts):
            c = resample.astype(np.float64)
            step = design.least_squares(self.x, self.r, c * self.w)  # Muroume's eq. 11, less the estimate
            if corrected:
                linear = self._linear_part(step, c)
                change = self.inverse @ [*self.gram @ linear, *self.terms[1:] @ (c - self.counts)]
                step = change[:-2] + (step - linear)
                values[b, -2:] *= np.exp(change[-2:] * self.is_t)
            elif self.is_t:  # Nakamura and Tsuchiya's eq. 2
                variance = np.average(self.w * (self.r - self.x @ step) ** 2, weights=c)
                values[b, -2] = math.sqrt(variance) * design.scale_unit
            null = design.decompose(self.x, c * self.w)[1]
            values[b, :-2] += design.to_user @ step
            statuses[b], drift[b] = Status.SINGULAR if null.size else Status.OK, design.drift(null)
        return Replicates(values, statuses, drift)
