"""Every regression estimator, for counted rows."""

import math

import numpy as np

from robustboot._data.design import DesignData
from robustboot._errors import Status
from robustboot._families.regression.spec import LossKind, ScaleRule, Spec, Stage, Start
from robustboot._solve.reference.iterate import defining
from robustboot._solve.reference.solution import Solved
from robustboot._types import Floats

from .criterion import is_student
from .design import Design
from .design_scale import DesignScale, DesignScaleDerivatives
from .equations import Reweighting, State
from .linearise import RegressionLinearised, ReweightingDerivatives
from .search import Search
from .starts import LIKELIHOOD_MARGIN, Local

MAX_SCALE_RATIO = 1e6  # how many times too small or too large a given scale may be
SAME_MINIMUM = 1e-3  # the largest move between two searches that ended at one


def _equations(stage: Stage, counts: Floats, design: Design, spec: Spec) -> Reweighting:
    kind = Search if stage.start == Start.SEARCH else DesignScale if stage.criterion.rule == ScaleRule.DESIGN else Local
    return kind(counts, design, spec, stage.criterion, min_rows=spec.min_rows)


class Regression(Solved[State]):
    """A `RegressionSolution`."""

    stage: Reweighting

    def __init__(self, data: DesignData, spec: Spec, seed: int, workers: int, plain: bool = False) -> None:
        self.spec, self.counts = spec, data.rows.counts_or_ones()
        plain |= spec.criterion.loss.kind == LossKind.SQUARED
        resistant = spec.stages[0].start in (Start.SEARCH, Start.MEDIAN)
        self.design = design = Design(data, resistant=resistant, plain=plain)
        self.dependent, self.clipped = design.dependent.tobytes(), design.clipped
        self.dominant_row, self.continuous = design.dominant_row, design.continuous[:-1].tobytes()
        self._solve(seed)
        if self.status in (Status.COLLINEAR, Status.UNUSABLE_SCALE):
            return
        if self.clipped and self.theta.scale > 1e50 and not plain:
            # So many rows are far that they set the scale, and must not be clipped.
            vars(self).update(vars(Regression(data, spec, seed, workers, plain=True)))
        elif is_student(spec.criterion) and spec.searches and design.far_predictor and self.theta.scale:
            # The maximum that follows a far row needs a design that gives that row full weight.
            unsearched = spec._replace(stages=(Stage(Start.LEAST_SQUARES, spec.criterion),))
            other = Regression(data, unsearched, seed, workers)
            own = self.stage.objective(self.theta)
            if other.status == Status.OK and other.stage.objective(other.theta) < own + LIKELIHOOD_MARGIN:
                vars(self).update(vars(other), evidence=self.evidence, n_iter=self.n_iter)

    def _solve(self, seed: int) -> None:
        design, spec = self.design, self.spec
        if design.dependent.any() or design.dominant_row >= 0:
            self.status = Status.COLLINEAR
            return
        if spec.vets_scale and not self._scale_suits(np.zeros(design.p)):
            self.status = Status.UNUSABLE_SCALE
            return
        super().__init__([_equations(stage, self.counts, design, spec) for stage in spec.stages], seed)
        self.evidence = 0, self._runner_up()
        if spec.vets_scale and not (self._scale_suits(self.theta.beta) and self._scale_holds_rows()):
            self.status = Status.UNUSABLE_SCALE
        elif self.status != Status.EXACT_FIT and self._scale_is_rounding():
            self.status, design.spread_noise = Status.EXACT_FIT, self.theta.scale
        if self.status == Status.EXACT_FIT:
            beta, within = self.theta.beta, 64 * design.noise(self.theta.beta)
            for _ in range(3):  # iterative refinement, so that it passes through all its rows
                beta = self.stage.through_rows(beta, within)
            self.theta = self.theta._replace(beta=beta, scale=0.0)

    def _runner_up(self) -> float:
        """The objective of the search's second best minimum, over that of its best."""
        stage, best, _, _, rivals = self.runs[0]
        others = [stage.objective(rival) for rival in rivals if best.scale and stage.move(best, rival) > SAME_MINIMUM]
        return min(others) / stage.objective(best) if others else math.inf

    def _scale_suits(self, beta: Floats) -> bool:
        """Whether a given scale is clear of the rounding in these residuals, and not far above the response."""
        scale = self.spec.scale / self.design.scale_unit
        return 16 * self.design.noise(beta) < scale < MAX_SCALE_RATIO * max(self.design.largest_response, 1)

    def _scale_holds_rows(self) -> bool:
        """Whether a given scale leaves some row a weight, and is not far below most residuals beyond the p least."""
        counts, u = self.counts, np.abs(self.stage.standardised(self.theta))
        has_weight = counts @ (u <= 1) > 0 or counts @ (self.weights() * u * u) > 1e-9
        return bool(has_weight and counts @ (u > MAX_SCALE_RATIO) <= (counts.sum() - self.design.p) / 2)

    def _scale_is_rounding(self) -> bool:
        """Whether a tiny scale is within the rounding of the largest rows that the fit follows."""
        beta, scale, _ = self.theta
        near = (np.abs(self.design.residuals(beta)) <= 2 * scale) & (self.counts > 0)
        return not self.spec.scale and bool(scale <= min(1e-9, self.design.rounding(beta)[near].max(initial=0)))

    @property
    def objective(self) -> float:
        searched = isinstance(self.stage, Search)
        return (self.stage.objective(self.theta) if searched else self.theta.scale) * self.design.scale_unit

    @property
    def log_likelihood(self) -> float:
        return self.stage.log_likelihood(self.theta) if self.theta.scale else math.inf

    def scaled_residuals(self) -> Floats:
        return self.design.residuals(self.theta.beta) * self.design.scale_unit

    def weights(self) -> Floats:
        if self.theta.scale:
            return self.stage.weights(self.theta)
        return self.design.on_plane(self.theta.beta, self.design.residuals(self.theta.beta), 16).astype(np.float64)

    def min_curved_rows(self) -> float:
        return 0.0

    def centred_data(self) -> tuple[Floats, Floats]:
        design = self.design
        x, rounding = design.x @ design.from_standard, 1e-14 * np.abs(design.x) @ np.abs(design.from_standard)
        table = np.column_stack([np.where(np.abs(x) > rounding, x, 0), design.y])  # a dummy's zeros stay zeros
        return table * design.unit * (design.scale_unit / design.unit[-1]), design.centre

    def linearise(self, correct_scale: bool) -> RegressionLinearised:
        return RegressionLinearised(
            [
                DesignScaleDerivatives(run)
                if isinstance(run.stage, DesignScale)
                else ReweightingDerivatives(run, correct_scale)
                for run in defining(self.runs)
            ]
        )
