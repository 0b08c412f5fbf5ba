"""A fit's calibrated intervals, carried over to a bootstrap's scheme and to functions of the parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustboot._types import Flags, Floats

from .. import intervals
from ..calibration import Calibration, overlay
from ..contrasts.derived import Derivation
from ..intervals import Distribution, Links, Rule
from ..model import FittedModel
from ..units.gaps import Gaps
from ..units.plans import Plan
from ..units.solved import each_with_its_columns, measure

FEW_DOF = 3


class Part(NamedTuple):
    """The calibration of the results that depend on one fit alone."""

    calibration: Calibration
    results: Flags
    centres: Floats  # of its limits: for a function, its linear part


class PlanCalibration(NamedTuple):
    parts: list[Part]
    estimate: Floats
    links: Links
    curved: Flags
    of_few_clusters: Rule | None  # the t interval, for results whose replicates take too few values to show a skewness

    def over(self, formula: Rule, distribution: Distribution) -> Rule:
        links = self.links

        def limits(tail: Floats) -> Floats:
            known = np.full((2, len(self.estimate)), np.nan)
            if self.of_few_clusters is not None:
                known = self.of_few_clusters(tail)
            for calibration, results, centres in self.parts:
                calibrated = calibration.limits(tail[results]) + (self.estimate[results] - centres)
                known[:, results] = overlay(known[:, results], calibrated)
            if self.curved.any():  # only the replicates know a function's skewness and its range
                half = (known[1] - known[0]) / 2
                stretched = intervals.stretched(distribution, self.estimate, lambda _: half, links)
                bounded = intervals.within_replicates(stretched, distribution, self.curved)(tail)
                known = np.where(self.curved & ~np.isnan(half), bounded, known)
            return overlay(formula(tail), known)

        return limits


def _part(fit: FittedModel, columns: slice, gradient: Floats | None, size: int) -> Part | None:
    if gradient is None:
        results = (np.arange(size) >= columns.start) & (np.arange(size) < columns.stop)
        calibration, centres = fit.calibration, fit.params
    else:
        results = np.count_nonzero(gradient, axis=1) == np.count_nonzero(gradient[:, columns], axis=1)
        contrasts = gradient[results, columns]
        calibration, centres = fit.calibrate(contrasts), fit.values_of(contrasts)
    return None if calibration is None else Part(calibration, results, centres)


def calibrate_plan(
    fits: Sequence[FittedModel], plan: Plan, gaps: Gaps, derivation: Derivation | None, estimate: Floats, links: Links
) -> PlanCalibration | None:
    """None if the formula serves every result."""
    gradient = None if derivation is None else derivation.gradient
    found = (_part(fit.under(plan), columns, gradient, len(estimate)) for fit, columns in each_with_its_columns(fits))
    parts, student = [part for part in found if part is not None], None
    if np.any(few := plan.dof_of(gradient) < FEW_DOF):
        moments = measure(fits, gradient, plan, adjusted=True)
        errors = np.where(few & ~gaps.lacks_error(gradient), moments.error, np.nan)
        student = intervals.student(estimate, errors, moments.dof, links)
    if not parts and student is None:
        return None
    curved = np.zeros(len(estimate), bool) if derivation is None else derivation.curved
    return PlanCalibration(parts, estimate, links, curved, student)
