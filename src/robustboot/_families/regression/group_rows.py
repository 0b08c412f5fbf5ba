"""The residuals and weights of many groups' rows, in one pass that needs only each group's estimate."""

import numpy as np

from robustboot._data.design import DesignData
from robustboot._inference.groups.batch import RowFigures
from robustboot._solve.protocol import Engine
from robustboot._solve.student import NORMAL_DF
from robustboot._types import Flags, Floats, Integers

from .engines import routines
from .fitted import FittedRegression
from .linear import FittedLinear
from .losses import FAR
from .models import Model
from .spec import Shape

# Terms that are this many times a residual, and the scale, leave it fewer than seven digits. The engine centres its
# columns, and so keeps more.
MAX_CANCELLATION = 1e9
ROUNDING = 8 * float(np.finfo(np.float64).eps)


def from_fit(fit: FittedLinear) -> RowFigures:
    fitted = fit.fitted_values if isinstance(fit, FittedRegression) else np.full(fit.rows.n_kept, fit.params[0])
    return RowFigures(fitted, fit.residuals, fit.standardised_residuals(), fit.weights)


def _weights(engine: Engine, model: Model, u: Floats, sizes: Integers, shape: Floats) -> Floats:
    """`shape` has each group's degrees of freedom, or its mixing weight."""
    criterion, evaluate, u = model.spec.criterion, routines(engine).evaluate_loss, u.clip(-FAR, FAR)
    if criterion.shape == Shape.FREE_DF:
        df = np.minimum(shape, NORMAL_DF).repeat(sizes)
        return np.asarray((df + 1) / (df + u * u))
    weights: Floats = evaluate(*criterion.loss, u)[1]
    if criterion.shape == Shape.TAU:
        mixing = shape.repeat(sizes)
        weights = (weights + mixing * evaluate(*criterion.scale_loss, u)[1]) / (1 + mixing)
    return weights


def _on_and_off(y: Floats, residuals: Floats, largest: Floats, sizes: Integers) -> tuple[Flags, Flags]:
    """For exact fits: the rows that are beyond doubt on the plane, and those as clearly off it."""
    starts, distances = np.cumsum(sizes) - sizes, np.abs(residuals)
    off = distances * MAX_CANCELLATION > np.maximum.reduceat(largest + distances, starts).repeat(sizes)
    # A response that is tied at zero has coefficients that are themselves rounding error.
    least = np.nan_to_num(np.minimum.reduceat(np.where(y == 0, np.inf, np.abs(y)), starts), posinf=0)
    return distances <= ROUNDING * (largest + (y == 0) * least.repeat(sizes)), off


def from_estimates(
    engine: Engine, model: Model, design: DesignData, sizes: Integers, params: Floats, scale: Floats, shape: Floats
) -> tuple[RowFigures, Flags]:
    """As `GroupAnalysis.row_figures_at_once`."""
    with np.errstate(all="ignore"):
        fitted = (params[:, 0] if design.intercept else np.zeros(len(params))).repeat(sizes)
        largest = np.abs(fitted)
        for column, slopes in zip(design.x.T, params.T[int(design.intercept) :], strict=True):
            term = slopes.repeat(sizes) * column
            fitted += term
            largest += np.abs(term, out=term)
        units = 1 / scale.repeat(sizes)
        if design.rows.precisions is not None:
            units *= np.sqrt(design.rows.precisions)
        residuals = design.y - fitted
        standardised = residuals * units
        weights = _weights(engine, model, standardised, sizes, shape)
        sound = largest * units < MAX_CANCELLATION * np.maximum(np.abs(standardised), 1)
        if (exact := scale == 0).any():
            rows = exact.repeat(sizes)
            on, off = _on_and_off(design.y[rows], residuals[rows], largest[rows], sizes[exact])
            standardised[rows] = np.where(on, 0, np.copysign(np.inf, residuals[rows]))
            weights[rows], sound[rows] = on, on | off
    return RowFigures(fitted, residuals, standardised, weights), ~sound
