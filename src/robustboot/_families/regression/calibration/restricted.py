"""The calibrated test of several restrictions, with any null values."""

import numpy as np

from robustboot._types import Floats

from .calibrator import Calibrator
from .tails import joint_test


def restricted_test(own: Calibrator, matrix: Floats, null: Floats, lacks_error: bool) -> tuple[float, float] | None:
    """The statistic and the p-value of `matrix @ coefficients = null`. None if the formula must serve."""
    lengths, estimate = np.hypot.reduce(matrix, axis=1), own.solution.estimate
    centred = own._centred(unit := matrix / lengths[:, None])
    if (not lacks_error and own._curvature[0].serves_jointly(centred)) or (posterior := own._for_tests) is None:
        return None
    axes, triangle = np.linalg.qr((centred @ posterior.basis).T)
    if posterior.lacks_error(axes.T).any():
        return None
    errors = (null / lengths - unit @ estimate[:-2]) / estimate[-2]
    return joint_test(posterior, axes.T, np.linalg.solve(triangle.T, errors))
