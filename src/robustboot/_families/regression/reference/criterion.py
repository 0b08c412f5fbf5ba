"""A criterion's terms for each row, as functions of the standardised residuals u = r / s."""

import numpy as np

from robustboot._families.regression.spec import Criterion, Loss, LossKind, Shape
from robustboot._types import Floats

from .losses import FAR, rho, weight


def standardise(r: Floats, scale: Floats | float) -> Floats:
    return (r / scale).clip(-FAR, FAR)


def is_student(criterion: Criterion) -> bool:
    return criterion.shape in (Shape.FIXED_DF, Shape.FREE_DF)


def latent_weights(criterion: Criterion, u: Floats, shape: Floats | float) -> Floats:
    if is_student(criterion):
        return weight(Loss(LossKind.T, float(shape)), u)
    own = weight(criterion.loss, u)
    return own + shape * weight(criterion.scale_loss, u) if criterion.shape == Shape.TAU else own


def scale_terms(criterion: Criterion, u: Floats, shape: float) -> Floats:
    """The terms of the scale equation; for a t model, of its likelihood equation."""
    return latent_weights(criterion, u, shape) * u * u if is_student(criterion) else rho(criterion.scale_loss, u)


def scale_target(criterion: Criterion, total: float, p: int) -> float:
    """What they add up to."""
    return total if is_student(criterion) else criterion.level * (total - p * criterion.spends_coefficients)


def tau_mixing(criterion: Criterion, u: Floats, counts: Floats) -> Floats:
    """Yohai and Zamar's W: the weight of the scale's psi beside the efficient one."""
    efficient = (2 * rho(criterion.loss, u) - weight(criterion.loss, u) * u * u) @ counts
    return np.asarray(efficient / np.maximum((weight(criterion.scale_loss, u) * u * u) @ counts, 1e-30))


def objective_in_scales(criterion: Criterion, u: Floats, counts: Floats) -> Floats:
    """What a search minimises is the scale times this."""
    return np.sqrt(rho(criterion.loss, u) @ counts / counts.sum()) if criterion.shape == Shape.TAU else np.ones(())
