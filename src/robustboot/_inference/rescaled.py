"""A calibration that takes the rows as independent, carried over to other units by the formula's design effect."""

from typing import NamedTuple

import numpy as np

from robustboot._types import Floats

from .calibration import Calibration
from .intervals import MIN_P_VALUE, Links, half_width, invert, student
from .units.influence import Moments


class Rescaled(NamedTuple):
    """A `Calibration`, for a family that has no better way. It only ever widens the formula's interval."""

    by_rows: Calibration
    estimates: Floats
    links: Links
    of_units: Moments  # with NaN errors where there is to be no interval
    of_rows: Moments

    @property
    def errors(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.of_units.error * np.maximum(self.by_rows.errors / self.of_rows.error, 1))

    def limits(self, tail: Floats) -> Floats:
        links, centre = self.links, self.links.forward(self.estimates)
        with np.errstate(all="ignore"):
            effect = half_width(self.of_units, tail) / half_width(self.of_rows, tail)
            scaled = links.inverse(centre + (links.forward(self.by_rows.limits(tail)) - centre) * effect)
            formula = student(self.estimates, self.of_units.error, self.of_units.dof, links)(tail)
        return np.array([np.minimum(scaled[0], formula[0]), np.maximum(scaled[1], formula[1])])

    def p_values(self, null: Floats) -> Floats:
        return invert(self.limits, null, MIN_P_VALUE)
