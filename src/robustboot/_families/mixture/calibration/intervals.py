"""Intervals from draws of the parameters."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr

from robustboot._inference.intervals import MIN_P_VALUE, Distribution, Links, Rule, invert
from robustboot._types import Flags, Floats

ONE_SD = 0.15865525393145707  # the normal tail beyond one standard deviation
MIN_TAIL_DRAWS = 10


class DrawnCalibration(NamedTuple):
    """Equal-tailed intervals, widened to hold the formula's: the draws trust the model's shape, and it does not."""

    draws: Distribution
    links: Links
    formula: Rule
    formula_errors: Floats  # NaN where there is to be no interval
    # A component that the data hardly need could lie in any direction, and the best fitting is partly chance. Limits
    # then hold for so many directions at once, in the manner of Scheffe.
    n_directions: int

    @property
    def _lost(self) -> Flags:
        return np.isnan(self.formula_errors)

    def _quantiles(self, tail: Floats | float) -> Floats:
        return self.draws.quantile(np.array([tail, 1 - tail]).reshape(2, -1))

    def _drawn_limits(self, tail: Floats) -> Floats:
        """Beyond the last few draws the tails are taken to fall as a power, which errs on the wide side."""
        if self.n_directions > 1:
            tail = ndtr(-np.sqrt(chdtri(self.n_directions, 2 * tail)))
        last = MIN_TAIL_DRAWS / self.draws.ordered.shape[1]
        if np.all(tail >= last):
            return self._quantiles(tail)
        centre, inner, outer = (self.links.forward(self._quantiles(own)) for own in (0.5, 4 * last, last))
        with np.errstate(all="ignore"):
            growth = ((outer - centre) / (inner - centre)) ** (np.log(last / tail) / np.log(4))
            extended = self.links.inverse(centre + (outer - centre) * growth)
        return np.where(tail >= last, self._quantiles(tail), extended)

    @property
    def errors(self) -> Floats:
        lower, upper = self._drawn_limits(np.array(ONE_SD))
        return np.asarray(np.maximum((upper - lower) / 2, self.formula_errors))

    def limits(self, tail: Floats) -> Floats:
        drawn, formula = self._drawn_limits(tail), self.formula(tail)
        return np.where(self._lost, np.nan, [np.fmin(drawn[0], formula[0]), np.fmax(drawn[1], formula[1])])

    def p_values(self, null: Floats) -> Floats:
        return invert(self.limits, null, MIN_P_VALUE)
