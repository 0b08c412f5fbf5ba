"""The calibrated test of several restrictions, with any null values."""

from collections.abc import Callable

import numpy as np

from robustboot._inference.contrasts.joint import least_p_value
from robustboot._types import Floats

from .calibrator import Calibrator
from .clusters import DesignEffect
from .tails import joint_test


def restricted_test(
    own: Calibrator,
    matrix: Floats,
    null: Floats,
    lacks_error: bool,
    root: Floats,
    design_effect: Callable[[], DesignEffect | None] | None = None,
) -> tuple[float, float] | None:
    """The statistic and the p-value of `matrix @ coefficients = null`. None if the formula must serve.

    `root` is that of the formula's covariance, and `design_effect` is given unless the rows are independent.
    """
    lengths, estimate = np.hypot.reduce(matrix, axis=1), own.solution.estimate
    centred = own.centred(unit := matrix / lengths[:, None])
    if (not lacks_error and own.curvature[0].serves_jointly(centred)) or (posterior := own.for_tests) is None:
        return None
    axes, triangle = np.linalg.qr((centred @ posterior.basis).T)
    if posterior.lacks_error(axes.T).any():
        return None
    errors = np.linalg.solve(triangle.T, (null / lengths - unit @ estimate[:-2]) / estimate[-2])
    along_axes = np.linalg.solve(triangle.T, unit)
    if design_effect is None:
        return joint_test(posterior, axes.T, errors, along_axes @ root[: len(unit.T)] / estimate[-2])
    if (effect := design_effect()) is None or (widened := effect.widen(posterior, axes.T, along_axes)) is None:
        return None
    statistic, p_value = joint_test(widened, np.eye(len(matrix)), errors)
    return statistic, max(p_value, least_p_value(statistic, effect.least_dof(along_axes, posterior.dof)))
