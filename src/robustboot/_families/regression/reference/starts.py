"""The stages that do not search: where each starts, and when it tries a second start."""

import math

import numpy as np

from robustboot._families.regression.spec import LossKind, ScaleRule, Start, df_at_floor
from robustboot._solve.reference.quantiles import median

from .criterion import is_student
from .equations import Reweighting, State

FAR_RESPONSE = 1e6  # in spreads from the median
SUSPECT_SCALE = 3  # in the same: twice what a flat fit at the median would have
LIKELIHOOD_MARGIN = 1e-6


class Local(Reweighting):
    def _median(self) -> State:
        beta, ones = np.zeros(self.design.p), self.design.x[:, 0]
        if self.design.intercept:
            beta[0] = median(np.divide(self.design.y, ones, out=np.zeros(len(ones)), where=ones != 0), self.counts)
        return State(beta, 0.0, self.spec.df)

    def _least_squares(self) -> State:
        """A far response has no more effect than one at FAR_RESPONSE."""
        weights = self.counts * (FAR_RESPONSE / np.maximum(np.abs(self.design.y), FAR_RESPONSE))
        return State(self.design.least_squares(self.design.y, weights), 0.0, self.spec.df)

    @property
    def _prefers_median(self) -> bool:
        # Only least squares moves with the data when a plane is added to them, but a location needs no more than
        # a shift, and far responses would cost it digits and many steps.
        is_location = self.design.intercept and self.design.p == 1
        return self.spec.stages[0].start == Start.MEDIAN or is_location or self.design.largest_response > FAR_RESPONSE

    def _usual_start(self) -> State:
        return self._median() if self._prefers_median else self._least_squares()

    def starts(self, seed: int) -> list[State]:
        return [self._usual_start() if self.previous is None else self.previous._replace(shape=self.spec.df)]

    def at_floor(self, theta: State) -> bool:
        return df_at_floor(self.spec, theta.shape, self.counts.sum(), self.design.p)

    def objective(self, theta: State) -> float:
        """A t fit at the floor of df may be only a spike on p rows."""
        if theta.scale == 0:
            return math.inf
        if is_student(self.criterion):
            return self.design.p * self.at_floor(theta) - self.log_likelihood(theta)
        return math.log10(theta.scale)

    def second_start(self, theta: State) -> tuple[State, float] | None:
        """It must reach a higher likelihood, or a tenth of the scale."""
        margin = LIKELIHOOD_MARGIN if is_student(self.criterion) else 1
        if self.previous is not None:
            in_doubt = is_student(self.criterion) and theta.scale > 0 and not self.design.far_predictor
            return (self._usual_start(), margin) if in_doubt else None
        if self._prefers_median:
            # Ties at the median hold an iteration there, even if a convex loss has a solution with a positive scale.
            convex = self.criterion.loss.kind in (LossKind.HUBER, LossKind.FAIR)
            in_doubt = convex if theta.scale == 0 else self.at_floor(theta)
            return (self._least_squares(), margin) if in_doubt else None
        # Gross outliers can hold a median scale at a fixed point near least squares, far above the proper one.
        in_doubt = self.criterion.rule == ScaleRule.MEDIAN and theta.scale > SUSPECT_SCALE
        return (self._median(), margin) if in_doubt else None
