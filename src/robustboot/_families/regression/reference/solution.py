"""Every regression estimator, for counted rows."""

import math

import numpy as np

from robustboot._errors import Status
from robustboot._families.regression.spec import (
    Criterion,
    Loss,
    LossKind,
    ScaleRule,
    Shape,
    Spec,
    Stage,
    Start,
    df_at_floor,
)
from robustboot._solve.protocol import Replicates
from robustboot._solve.reference.random import child_key
from robustboot._solve.reference.student import MAX_DF, NORMAL_DF, log_density
from robustboot._types import Counts, Floats

from .design import EPSILON, Design, Rows, quantile
from .iterate import State, converge, latent_weights, reweight
from .linearise import Linearised
from .search import search

FAR_RESPONSE = 1e6  # in spreads from the median
SUSPECT_SCALE = 3  # in the same: twice what a flat fit at the median would have
SCALE_REACH = 1e6  # how many times too small or too large a given scale may be


class Regression:
    """See `robustboot._engine.RegressionSolution`."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        intercept: bool,
        counts: Floats | None,
        precisions: Floats | None,
        spec: Spec,
        seed: int,
        workers: int,
        plain: bool = False,
    ) -> None:
        criterion = spec.final or spec.search
        assert criterion is not None
        self.spec, self.criterion = spec, criterion
        self.is_mm = criterion.rule == ScaleRule.FIXED and not spec.scale
        plain |= criterion.loss.kind == LossKind.SQUARED
        resistant = spec.search is not None or spec.from_median
        self.design = Design(x, y, intercept, counts, precisions, resistant=resistant, plain=plain)
        self.dependent, self.clipped = self.design.dependent.tobytes(), self.design.clipped
        self.dominant_row = self.design.dominant_row
        self.continuous = self.design.continuous[:-1].tobytes()
        self.status: int = Status.COLLINEAR
        if self.design.dependent.any() or self.dominant_row >= 0:
            return
        rows = self.design.rows
        self.status = Status.UNUSABLE_SCALE
        if spec.vets_scale and not self._scale_suits(np.zeros(self.design.p)):
            return
        self.state, self.searched, status, self.n_iter, self.evidence = self._estimate(rows, seed)
        if spec.vets_scale and not (self._scale_suits(self.state.beta) and self._scale_holds_rows()):
            return
        self.status = status
        if self.status != Status.EXACT_FIT and self._scale_is_rounding():
            self.status, self.design.spread_noise = Status.EXACT_FIT, self.state.scale
        if self.status == Status.EXACT_FIT:
            # Least squares on the rows that lie on the plane, so that it passes through them all.
            within = Criterion(Loss(LossKind.TRUNCATED, 1), criterion.loss, ScaleRule.FIXED)
            start = self.state._replace(scale=64 * self.design.noise(self.state.beta))
            self.state = reweight(self.design, rows, within, start, 3)._replace(scale=0.0, objective=0.0)
        self.objective = self.state.objective * self.design.scale_unit
        if self.clipped and self.state.scale > 1e50 and not plain:
            # So many rows are far that they set the scale, and must not be clipped.
            vars(self).update(vars(Regression(x, y, intercept, counts, precisions, spec, seed, workers, plain=True)))
        elif criterion.shape >= Shape.FIXED_DF and spec.search and self.design.far_predictor:
            # The maximum that follows a far row needs a design that gives that row full weight.
            other = Regression(
                x,
                y,
                intercept,
                counts,
                precisions,
                spec._replace(stages=(Stage(Start.LEAST_SQUARES, criterion),)),
                seed,
                workers,
            )
            merit = self._merit(rows, self.state) if self.state.scale else math.inf
            if other.status == Status.OK and other._merit(other.design.rows, other.state) > merit - 1e-6:
                vars(self).update(vars(other), evidence=self.evidence, n_iter=self.n_iter)

    def _scale_suits(self, beta: Floats) -> bool:
        """Whether a given scale is clear of the rounding in these residuals, and in reach of the response."""
        scale = self.spec.scale / self.design.scale_unit
        return 16 * self.design.noise(beta) < scale < SCALE_REACH * max(self.design.largest_response, 1)

    def _scale_holds_rows(self) -> bool:
        """Whether a given scale leaves some row a weight, and is in reach of most residuals beyond the p least."""
        counts, u = self.design.rows.counts, np.abs(self.residuals(self.state)) / self.state.scale
        has_weight = counts @ (u <= 1) > 0 or counts @ (self.weights() * u * u) > 1e-9
        return bool(has_weight and counts @ (u > SCALE_REACH) <= (counts.sum() - self.design.p) / 2)

    def _scale_is_rounding(self) -> bool:
        """Whether a tiny scale is within the rounding of the largest rows that the fit follows."""
        rows, (beta, scale, _, _) = self.design.rows, self.state
        near = (np.abs(self.residuals(self.state)) <= 2 * scale) & (rows.counts > 0)
        noise = 8 * EPSILON * np.max(np.abs(rows.x[near]) @ np.abs(beta), initial=0)
        return not self.spec.scale and bool(scale <= min(1e-9, noise))

    def _finish(self, rows: Rows, state: State) -> tuple[State, Status, int]:
        if self.criterion.shape != Shape.FREE_DF:
            return converge(self.design, rows, self.criterion, state)
        state = state._replace(shape=min(state.shape, MAX_DF))
        state, status, n_iter = converge(self.design, rows, self.criterion, state)
        if state.shape == MAX_DF and status == Status.OK:
            normal = self.criterion._replace(shape=Shape.FIXED_DF)
            state, status, _ = converge(self.design, rows, normal, state._replace(shape=NORMAL_DF))
        return state, status, n_iter

    def _finish_from(self, rows: Rows, start: State) -> tuple[State, Status, int]:
        scale = self.spec.scale / self.design.scale_unit or start.scale
        return self._finish(rows, State(start.beta, scale, self.spec.df))

    def _log_likelihood(self, rows: Rows, state: State) -> float:
        u = ((rows.y - rows.x @ state.beta) / state.scale).clip(-1e140, 1e140)
        return float(rows.counts @ (log_density(state.shape, u * u, 1) - math.log(state.scale)))

    def _median(self, rows: Rows) -> State:
        beta, ones = np.zeros(self.design.p), rows.x[:, 0]
        if self.design.intercept:
            response = np.divide(rows.y, ones, out=np.zeros(len(ones)), where=ones != 0)
            beta[0] = quantile(response, rows.counts, rows.counts.sum() / 2)
        return State(beta)

    def _least_squares(self, rows: Rows) -> State:
        """A far response pulls no harder than one at FAR_RESPONSE."""
        weights = rows.counts * (FAR_RESPONSE / np.maximum(np.abs(rows.y), FAR_RESPONSE))
        return State(self.design.least_squares(rows.x, rows.y, weights))

    def at_floor(self, rows: Rows, state: State) -> bool:
        return df_at_floor(self.spec, state.shape, rows.counts.sum(), self.design.p)

    def _merit(self, rows: Rows, state: State) -> float:
        """To choose between two starts. A t fit at the floor of df may be only a spike on p rows."""
        if state.scale == 0:
            return -math.inf
        if self.criterion.shape < Shape.FIXED_DF:
            return -math.log10(state.scale)
        unit = rows.counts.sum() * math.log(self.design.scale_unit)
        return float(self._log_likelihood(rows, state) - unit - self.design.p * self.at_floor(rows, state))

    def _estimate(self, rows: Rows, seed: int) -> tuple[State, State, Status, int, tuple[int, float]]:
        spec, design = self.spec, self.design
        # Only least squares moves with the data when a plane is added to them, but a location needs no more than
        # a shift, and far responses would cost it digits and many steps.
        from_median = spec.from_median or (design.intercept and design.p == 1) or design.largest_response > FAR_RESPONSE
        usual, spare = (self._median, self._least_squares) if from_median else (self._least_squares, self._median)
        if spec.search is None:
            found, searched, n_iter, evidence = usual(rows), Status.OK, 0, (0, math.inf)
        else:
            found, searched, n_iter, evidence = search(design, rows, spec.search, spec.n_candidates, seed)
        if spec.final is None:
            return found, found, searched, n_iter, evidence
        state, status, steps = self._finish_from(rows, found)
        if spec.search is not None:
            again = spec.final.shape >= Shape.FIXED_DF and state.scale > 0 and not design.far_predictor
        elif from_median:
            # Ties at the median hold an iteration there, even if a convex loss has a solution with a positive scale.
            convex = spec.final.loss.kind in (LossKind.HUBER, LossKind.FAIR)
            again = convex if state.scale == 0 else self.at_floor(rows, state)
        else:
            # Gross outliers can hold a median scale at a fixed point near least squares, far above the proper one.
            again = spec.final.rule == ScaleRule.MEDIAN and state.scale > SUSPECT_SCALE
        if again:
            other, outcome, _ = self._finish_from(rows, (usual if spec.search else spare)(rows))
            # It must reach a higher likelihood, or a tenth of the scale.
            margin = 1e-6 if spec.final.shape >= Shape.FIXED_DF else 1
            if self._merit(rows, other) > self._merit(rows, state) + margin:
                state, status = other, outcome
        return state, found, max(status, searched) if self.is_mm else status, n_iter + steps, evidence

    def report(self, state: State) -> Floats:
        coefficients = self.design.to_user @ state.beta
        coefficients[0] += self.design.centre[-1]
        shape = state.shape if state.shape < NORMAL_DF else math.inf
        return np.array([*coefficients, state.scale * self.design.scale_unit, shape])

    @property
    def estimate(self) -> Floats:
        return self.report(self.state)

    @property
    def log_likelihood(self) -> float:
        rows = self.design.rows
        if self.state.scale == 0:
            return math.inf
        return float(self._log_likelihood(rows, self.state) - rows.counts.sum() * math.log(self.design.scale_unit))

    def residuals(self, state: State) -> Floats:
        return self.design.rows.y - self.design.rows.x @ state.beta

    def scaled_residuals(self) -> Floats:
        return self.residuals(self.state) * self.design.scale_unit

    def weights(self) -> Floats:
        r = self.residuals(self.state)
        if self.state.scale == 0:
            return self.design.on_plane(self.design.rows, self.state.beta, r, 16).astype(np.float64)
        return latent_weights(self.criterion, r / self.state.scale, self.state.shape)

    def centred_data(self) -> tuple[Floats, Floats]:
        design = self.design
        x, rounding = design.rows.x @ design.from_standard, 1e-14 * np.abs(design.rows.x) @ np.abs(design.from_standard)
        table = np.column_stack([np.where(np.abs(x) > rounding, x, 0), design.rows.y])  # a dummy's zeros stay zeros
        return table * design.unit * (design.scale_unit / design.unit[-1]), design.centre

    def linearise(self, correct_scale: bool) -> Linearised:
        return Linearised(self, correct_scale)

    def _from_estimate(self, rows: Rows) -> tuple[State, Status]:
        state, searched = self.state, Status.OK
        if self.is_mm and self.spec.search is not None:
            found, searched, _ = converge(self.design, rows, self.spec.search, self.searched)
            state = state._replace(scale=found.scale)
        state, status, _ = self._finish(rows, state)
        return state, max(status, searched)

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        values = np.full((len(counts), self.design.p + 2), np.nan)
        statuses = np.full(len(counts), Status.TOO_FEW_ROWS, np.uint8)
        drift = np.zeros((len(counts), self.design.p))
        for b, resample in enumerate(counts):
            rows = self.design.rows._replace(counts=resample.astype(np.float64))
            if rows.counts.sum() < self.spec.min_rows * (1 - 1e-9):
                continue
            if seed is None:
                state, statuses[b] = self._from_estimate(rows)
            else:
                state, _, statuses[b], _, _ = self._estimate(rows, child_key(seed, first + b))
            if statuses[b] == Status.OK:
                weights = latent_weights(self.criterion, self.residuals(state) / state.scale, state.shape)
                null = self.design.decompose(rows.x, rows.counts * weights)[1]
                values[b], drift[b] = self.report(state), self.design.drift(null)
                statuses[b] = Status.SINGULAR if null.size else Status.OK
        return Replicates(values, statuses, drift)
