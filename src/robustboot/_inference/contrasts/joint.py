"""The Wald test of linear restrictions on the parameters of any model."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robustboot._data.options import one_of
from robustboot._types import Floats

from ..model import COVARIANCES, FittedModel, SingularHypothesisError
from ..units.influence import combine, hotelling_dof
from ..units.jackknife import weakest_dof
from ..units.plans import InfluenceChunk, Plan

SINGULAR = 1e-7  # the least error of any combination of the restrictions, over the greatest


class Test(NamedTuple):
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        On the chi-square scale. NaN if the data cannot estimate a part of the hypothesis, or show its error.
    df : int
        The number of restrictions.
    p_value : float
        The chance of so large a statistic if the hypothesis holds.
    """

    statistic: float
    df: int
    p_value: float


def _whitening(fit: FittedModel, matrix: Floats, covariance: str) -> Floats | None:
    """What recombines the restrictions to have independent errors of one; None if any one's error is unknown."""
    root = fit.root(covariance)
    if fit.decided_by_one_unit(matrix).any() or (even := fit.evening(matrix)) is None:
        return None
    vectors, errors, _ = np.linalg.svd(even @ matrix @ root, full_matrices=False)
    if len(matrix) > min(len(errors), fit.plan.dof + 0.5):
        raise SingularHypothesisError(f"{fit.plan.description} are too few to test {len(matrix)} restrictions at once")
    if errors[-1] <= SINGULAR * errors[0]:
        raise SingularHypothesisError
    return np.asarray((vectors / errors).T @ even)


def least_p_value(statistic: float, dof: float) -> float:
    """A Wald statistic is no less than the squared t of any one combination, which may have these few degrees."""
    from scipy.special import stdtr

    return float(2 * stdtr(dof, -np.sqrt(statistic)))


def fourth_powers(units: Iterable[InfluenceChunk]) -> float:
    """The sum of those of the lengths of the units' influence."""
    return float(sum(np.sum(values**2, axis=0) ** 2 @ counts for values, counts in units))


def hotelling_p_value(statistic: float, q: int, dof: float) -> float:
    """Of q restrictions, whose covariance has this many degrees of freedom."""
    from scipy.special import fdtrc

    return float(fdtrc(q, dof - q + 1, statistic * (dof - q + 1) / (dof * q)))


def adjusted_test(
    statistic: float, matrix: Floats, whitened: Iterable[InfluenceChunk], plan: Plan, max_dof: float
) -> Test:
    """From the units' `whitened` influence on the restrictions, of one fit or several. `plan` is the adjusted one."""
    q = len(matrix)
    p_value = hotelling_p_value(statistic, q, hotelling_dof(fourth_powers(whitened), q, max_dof))
    return Test(statistic, q, max(p_value, least_p_value(statistic, weakest_dof(plan, matrix))))


def _wald(fit: FittedModel, matrix: Floats, null: Floats, covariance: str) -> Test:
    from scipy.special import chdtrc, fdtrc

    q, whitening = len(matrix), _whitening(fit, matrix, covariance)
    if whitening is None:
        return Test(np.nan, q, np.nan)
    statistic = float(np.sum((whitening @ (fit.values_of(matrix) - null)) ** 2))
    if covariance == "sandwich":
        dof = fit.plan.dof
        return Test(statistic, q, float(fdtrc(q, dof, statistic / q) if dof < np.inf else chdtrc(q, statistic)))
    whitened = combine(whitening @ matrix, fit.unit_influence(adjusted=True))
    return adjusted_test(statistic, matrix, whitened, fit.adjusted_plan, fit.plan.dof)


def _of_bounded_parameter(fit: FittedModel, row: Floats, null: float, covariance: str) -> Test:
    """On the scale where it has no bounds, as its own interval is."""
    j = int(np.flatnonzero(row)[0])
    value = null / row[j]
    statistic = ((fit.params[j] - value) / fit.errors(covariance)[j]) ** 2
    return Test(float(statistic), 1, float(fit.p_values(np.full(len(row), value), covariance)[j]))


def calibrated_test(fit: FittedModel, matrix: Floats, null: Floats) -> Test | None:
    """None if the formula is good enough, or if the calibration can do no better."""
    fit.require_errors()
    if fit.lacks_estimate(matrix).any():
        return None
    if len(matrix) == 1:
        if (calibration := fit.calibrate(matrix)) is None or np.isnan(error := calibration.errors[0]):
            return None
        statistic = ((fit.values_of(matrix) - null)[0] / error) ** 2
        return Test(float(statistic), 1, float(calibration.p_values(null)[0]))
    outcome = fit.calibrate_jointly(matrix, null)
    if outcome is None:
        return None
    calibrated = Test(outcome.statistic, len(matrix), outcome.p_value)
    if not outcome.needs_formula:
        return calibrated
    try:
        formula = _wald(fit, matrix, null, "adjusted")
    except SingularHypothesisError:
        return calibrated
    return calibrated._replace(p_value=max(calibrated.p_value, formula.p_value))


def joint_test(fit: FittedModel, matrix: Floats, null: Floats | float, covariance: str) -> Test:
    """Of `matrix @ params = null`, for a matrix with independent rows. It allows for the units of `fit.plan`."""
    nulls = np.broadcast_to(np.asarray(null, np.float64), len(matrix))
    one_of("covariance", covariance, COVARIANCES)
    if np.count_nonzero(matrix) == 1 and fit.links.bounded[matrix[0] != 0].any():
        return _of_bounded_parameter(fit, matrix[0], nulls[0], covariance)
    calibrated = calibrated_test(fit, matrix, nulls) if covariance == "calibrated" else None
    return calibrated or _wald(fit, matrix, nulls, covariance)
