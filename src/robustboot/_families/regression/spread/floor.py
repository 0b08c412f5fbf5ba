"""A calibration takes the precisions as known. Where they were fitted, it may only widen the formula's interval."""

from typing import NamedTuple

import numpy as np

from robustboot._inference.calibration import Calibration
from robustboot._types import Floats


class AtLeastFormula(NamedTuple):
    """A `Calibration`. It is NaN wherever the inner one is."""

    calibration: Calibration
    estimates: Floats
    formula_errors: Floats
    dof: Floats | float

    @property
    def errors(self) -> Floats:
        own = self.calibration.errors
        return np.where(self.formula_errors > own, self.formula_errors, own)

    def limits(self, tail: Floats) -> Floats:
        from scipy.special import stdtrit

        own, signs = self.calibration.limits(tail), np.array([[-1.0], [1.0]])
        formula = self.estimates - signs * stdtrit(self.dof, tail) * self.formula_errors
        return np.where(signs * formula > signs * own, formula, own)

    def p_values(self, null: Floats) -> Floats:
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            formula = 2 * stdtr(self.dof, -np.abs(self.estimates - null) / self.formula_errors)
        own = self.calibration.p_values(null)
        return np.where(formula > own, formula, own)
