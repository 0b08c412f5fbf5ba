"""Every regression estimator, for counted rows."""

import math

import numpy as np

from .._engine import Counts, Criterion, Floats, Loss, LossKind, Replicates, ScaleRule, Shape, Spec, Status
from ._design import EPSILON, Design, Rows
from ._iterate import State, converge, latent_weights, reweight
from ._linearise import Linearised
from ._random import child_key
from ._search import search
from ._student import MOST_DF, NORMAL_DF, log_density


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
        self.design = Design(x, y, intercept, counts, precisions, resistant=spec.search is not None, plain=plain)
        self.dependent, self.clipped = self.design.dependent.tobytes(), self.design.clipped
        self.drowning_row = self.design.drowning_row
        self.continuous = self.design.continuous[:-1].tobytes()
        self.status: int = Status.COLLINEAR
        if self.design.dependent.any() or self.drowning_row >= 0:
            return
        rows = self.design.rows
        self.state, self.searched, self.status, self.n_iter, self.evidence = self._estimate(rows, seed)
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
            other = Regression(x, y, intercept, counts, precisions, spec._replace(search=None), seed, workers)
            if other.status == Status.OK and other.log_likelihood > self.log_likelihood - 1e-6:
                vars(self).update(vars(other), evidence=self.evidence, n_iter=self.n_iter)

    def _scale_is_rounding(self) -> bool:
        """Whether a tiny scale is within the rounding of the largest rows that the fit follows."""
        rows, (beta, scale, _, _) = self.design.rows, self.state
        near = (np.abs(self.residuals(self.state)) <= 2 * scale) & (rows.counts > 0)
        noise = 8 * EPSILON * np.max(np.abs(rows.x[near]) @ np.abs(beta), initial=0)
        return not self.spec.scale and bool(scale <= min(1e-9, noise))

    def _finish(self, rows: Rows, state: State) -> tuple[State, Status, int]:
        if self.criterion.shape != Shape.FREE_DF:
            return converge(self.design, rows, self.criterion, state)
        state = state._replace(shape=min(state.shape, MOST_DF))
        state, status, n_iter = converge(self.design, rows, self.criterion, state)
        if state.shape == MOST_DF and status == Status.OK:
            normal = self.criterion._replace(shape=Shape.FIXED_DF)
            state, status, _ = converge(self.design, rows, normal, state._replace(shape=NORMAL_DF))
        return state, status, n_iter

    def _finish_from(self, rows: Rows, start: State) -> tuple[State, Status, int]:
        scale = self.spec.scale / self.design.scale_unit or start.scale
        return self._finish(rows, State(start.beta, scale, self.spec.df))

    def _log_likelihood(self, rows: Rows, state: State) -> float:
        u = ((rows.y - rows.x @ state.beta) / state.scale).clip(-1e140, 1e140)
        return float(rows.counts @ (log_density(state.shape, u * u, 1) - math.log(state.scale)))

    def _estimate(self, rows: Rows, seed: int) -> tuple[State, State, Status, int, tuple[int, float]]:
        spec, median = self.spec, State(np.zeros(self.design.p))
        if spec.search is None:
            state, status, n_iter = self._finish_from(rows, median)
            return state, state, status, n_iter, (0, math.inf)
        found, searched, n_iter, evidence = search(self.design, rows, spec.search, spec.n_candidates, seed)
        if spec.final is None:
            return found, found, searched, n_iter, evidence
        state, status, steps = self._finish_from(rows, found)
        if self.is_mm:
            status = max(status, searched)
        elif spec.final.shape >= Shape.FIXED_DF and state.scale > 0 and not self.design.far_predictor:
            other, outcome, _ = self._finish_from(rows, median)
            if other.scale > 0 and self._log_likelihood(rows, other) > self._log_likelihood(rows, state) + 1e-6:
                state, status = other, outcome
        return state, found, status, n_iter + steps, evidence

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
        table = np.column_stack([design.rows.x @ design.from_standard, design.rows.y])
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
            if rows.counts.sum() < self.spec.fewest_rows * (1 - 1e-9):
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
