"""A regression's predictions, with their intervals."""

from typing import Any

import numpy as np

from robustboot._data.options import one_of
from robustboot._inference.model import REJECTED
from robustboot._inference.prediction import zero_incomplete
from robustboot._types import Floats

from .fitted import FittedRegression


def _noise(fit: FittedRegression, level: float, covariance: str) -> float:
    """How many scales a new response strays from the true line."""
    from scipy.special import stdtrit

    # A t model's new response has its own tails, not the normal's.
    tails = 1 / fit.df if fit.is_t else 0
    modelled = float(stdtrit(1 / (1 / (fit.n_rows - fit.model_dof) + tails), (1 + level) / 2))
    sizes = np.abs(fit.standardised_residuals())
    if covariance == "sandwich" or not (kept := sizes < REJECTED).any():  # the interval is not for outliers
        return modelled
    # A robust scale sees only the middle of the errors, so heavy tails must be read from the residuals.
    sizes = sizes[kept]
    order = np.argsort(sizes)
    cumulative = np.cumsum(np.ones(len(sizes)) if fit.rows.counts is None else fit.rows.counts[kept][order])
    return max(modelled, float(sizes[order[np.searchsorted(cumulative, level * cumulative[-1])]]))


def predict(fit: FittedRegression, new: Any, interval: str | None, level: float, covariance: str) -> Floats:
    design, blanks = zero_incomplete(fit.design_at(new))
    values = fit.combine(design) + blanks
    if interval is None:
        return values
    from scipy.special import stdtrit

    one_of("interval", interval, ("confidence", "prediction"))
    upper = (1 + level) / 2
    errors, residual_dof = fit.errors(covariance, design), fit.n_rows - fit.model_dof
    dof = fit.pooled_influence.dof(design, errors) if covariance != "sandwich" else residual_dof
    if interval == "confidence":
        half = errors * stdtrit(dof, upper)
    else:
        half = np.hypot(errors * stdtrit(dof, upper), fit.scale * _noise(fit, level, covariance))
    return np.column_stack([values, values - half, values + half])
