"""Whether two answers agree. Each check takes ours, then the peer's.

The peers run at their default tolerances, which set how close an agreement can be asked for.
"""

import numpy as np
from numpy.typing import ArrayLike

from .comparison import Agreement, Answer

SCALE_TOLERANCE = 1e-4


def within(gap: ArrayLike, tolerance: float, what: str) -> Agreement:
    largest = float(np.max(np.abs(gap)))
    if largest <= tolerance:  # false for NaN
        return Agreement(True)
    return Agreement(False, f"{what} differ by {largest:.2g}")


def same_estimates(ours: Answer, theirs: Answer) -> Agreement:
    """For objectives with one optimum. Every problem has errors of scale about 1."""
    gaps = [np.ravel(ours[key] - theirs[key]) for key in theirs]
    return within(np.concatenate(gaps), 5e-3, "estimates")


def same_or_lower_scale(ours: Answer, theirs: Answer) -> Agreement:
    """For searches, whose coefficients are comparable only where they found the same minimum."""
    if "scale" not in theirs:  # another scale convention, which moves the coefficients a little
        return within(ours["coefficients"] - theirs["coefficients"], 0.05, "coefficients")
    excess = np.asarray(ours["scale"] / theirs["scale"] - 1).item()
    if excess < -SCALE_TOLERANCE:
        return Agreement(True, f"our scale is lower by {-excess:.2%}")
    if not excess <= SCALE_TOLERANCE:
        return Agreement(False, f"our scale is higher by {excess:.2%}")
    return within(ours["coefficients"] - theirs["coefficients"], 1e-3, "coefficients")


def same_standard_errors(ours: Answer, theirs: Answer) -> Agreement:
    """For bootstraps that draw different resamples: five Monte Carlo errors at 1000 resamples a side."""
    return within(ours["standard_errors"] / theirs["standard_errors"] - 1, 0.16, "relative standard errors")
