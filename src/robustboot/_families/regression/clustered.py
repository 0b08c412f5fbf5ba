"""A regression whose rows are not independent: what its design and its calibration say beyond the formula."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from robustboot._data.design import DesignData
from robustboot._errors import FitError
from robustboot._inference.calibration import Calibration, JointCalibration
from robustboot._inference.prediction import PredictingModel
from robustboot._inference.units.shares import Shares
from robustboot._results import lazy
from robustboot._types import Flags, Floats, Integers

from .calibration.clusters import DesignEffect, working_rows
from .calibration.restricted import restricted_test
from .linear import FittedLinear
from .models import m_model
from .solve import solve


@dataclass(eq=False, repr=False)
class ClusteredRegression(FittedLinear, PredictingModel):
    """The units of its plan may be clusters, rows within strata, or blocks."""

    def shares(self, cluster: Integers, n_clusters: int) -> Shares:
        weights = np.sqrt(self.weights) * self.root_precisions
        root, design = self.estimability.identification.root, self.data()[:, :-1]
        rows = np.where(weights[:, None] > 0, design, 0) * weights[:, None] @ root
        return Shares.of(rows, self.rows.counts_or_ones(), root, cluster, n_clusters)

    def _least_squares(self, response: Floats, precisions: Floats) -> "ClusteredRegression | None":
        """On the same design and plan. A row with no precision is moved to the middle, where it can do no harm."""
        x, used = np.array(self.data()[:, self.intercept : -1]), precisions > 0
        if not used.all():
            x[~used], precisions = np.median(x[used], axis=0), np.where(used, precisions, precisions[used].min())
        rows = self.rows._replace(precisions=precisions, clusters=None)
        design = DesignData(x, response, self.intercept, rows, self.recipe, self.response, self.aliases is not None)
        model_for = partial(m_model, self.engine, False, "squared", None, None, "mad", None)
        try:
            fit = solve(type(self), self.engine, design, model_for)
        except FitError:
            return None
        return None if fit.exact_fit else fit.under(self.plan)

    @lazy
    def design_effect(self) -> DesignEffect | None:
        if (posterior := self.calibrator.for_intervals) is None:
            return None
        centred = self.solution.centred_data()[0][:, :-1][:, self.calibrator.estimable]
        residuals, precisions = working_rows(posterior, centred, self.calibrator.residuals)
        working = self._least_squares(residuals / self.root_precisions, precisions * np.square(self.root_precisions))
        return None if working is None else DesignEffect(working.pooled_influence, working.by_rows.pooled_influence)

    @lazy
    def _unweighted(self) -> "ClusteredRegression | None":
        return self._least_squares(np.tanh(self.standardised_residuals()), np.ones(self.rows.n_kept))

    def _lone(self, contrasts: Floats | None) -> tuple[Flags, Flags]:
        """What one unit decides only because the fit rejected the others' rows, and what it decides by design."""
        lone = by_design = self.decided_by_one_unit(contrasts)
        if lone.any() and self._unweighted is not None:
            by_design = lone & self._unweighted.decided_by_one_unit(contrasts)
        return lone & ~by_design, by_design

    def calibrate(self, contrasts: Floats | None) -> Calibration | None:
        if self.plan.draws_independent_rows:
            return super().calibrate(contrasts)
        by_rejection, by_design = self._lone(contrasts)
        if self.formula_serves_all and not by_rejection.any():
            return None
        matrix, lacks_error, left_out = self.what_is_lacking(contrasts)
        formula = partial(self.errors, "adjusted", contrasts)

        def widening(dof: float) -> tuple[Floats, Floats] | None:
            return None if self.design_effect is None else self.design_effect.of(matrix, dof)

        return self.calibrator.tails(matrix, lacks_error | by_rejection, left_out | by_design, formula, widening)

    def calibrate_jointly(self, matrix: Floats, null: Floats) -> JointCalibration | None:
        if self.plan.draws_independent_rows:
            return super().calibrate_jointly(matrix, null)
        by_rejection, by_design = self._lone(matrix)
        if by_design.any() or (self.formula_serves_all and not by_rejection.any()):
            return None
        lacks_error = self.jointly_lack_error(matrix) or bool(by_rejection.any())
        root = self.root("adjusted")
        outcome = restricted_test(self.calibrator, matrix, null, lacks_error, root, lambda: self.design_effect)
        return None if outcome is None else JointCalibration(*outcome, self.has_fitted_spread and not lacks_error)
