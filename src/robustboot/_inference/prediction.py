"""A regression's predictions, with their intervals and bootstrap bands."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine import Floats
from .._input.options import between, one_of
from .derived import Derivation
from .influence import CACHED_VALUES, influence_blocks, satterthwaite
from .plans import Block

if TYPE_CHECKING:
    from .._models.regression_fit import RegressionFit
    from .bootstrap import Bootstrap

WEIGHTIEST = 256


def _complete(design: Floats) -> tuple[Floats, Floats]:
    """The design with its incomplete rows set to zero, and a term that puts NaN back in their places."""
    finite = np.isfinite(design)
    if finite.all():
        return design, np.zeros(len(design))
    complete = np.asarray(finite.all(axis=1))
    return np.where(complete[:, None], design, 0), np.where(complete, 0, np.nan)


def weightiest_rows(fit: "RegressionFit") -> Block:
    """The influence values and counts of the rows that move the estimate most."""
    unit = np.nan_to_num(fit.standard_error, nan=1.0).clip(1e-300)
    inverse = np.linalg.pinv(fit._root("adjusted") / unit[:, None]) / unit
    top, counts = np.zeros((len(fit.params), 0)), np.zeros(0)
    for values, more in influence_blocks([fit], None, True):
        top, counts = np.hstack([top, values]), np.append(counts, more)
        sizes = np.sum((inverse @ top) ** 2, axis=0) * (counts > 0)
        order = np.argpartition(-sizes, min(WEIGHTIEST, len(sizes) - 1))[:WEIGHTIEST]
        top, counts = top[:, order], counts[order]
    return top, counts


def _dof(fit: "RegressionFit", design: Floats, errors: Floats) -> Floats:
    """Of each prediction's variance.

    Exactly, that would take every row's influence on every prediction. Only the weightiest rows can make it
    small, so the others count as equal rows whose influence has the kurtosis of a product of two normals.
    """
    top, counts = fit._weightiest_rows
    n_others, step = max(fit.n_rows - counts.sum(), 1), CACHED_VALUES // 4 // WEIGHTIEST
    fourths = np.empty(len(design))
    for start in range(0, len(design), step):
        span = slice(start, start + step)
        squares = (design[span] / errors[span, None].clip(1e-300)) @ top
        squares *= squares
        others = (1 - squares @ counts).clip(0)
        fourths[span] = np.square(squares, out=squares) @ counts + 9 * others**2 / n_others
    return satterthwaite(1.0, fourths)


def _noise(fit: "RegressionFit", level: float, covariance: str) -> float:
    """How many scales a new response strays from the true line."""
    from scipy.special import stdtrit

    # A t model's new response has its own tails, not the normal's.
    tails = 1 / fit.df if fit._model.name == "Student t" else 0
    modelled = float(stdtrit(1 / (1 / (fit.n_rows - len(fit.params)) + tails), (1 + level) / 2))
    if covariance != "adjusted" or not (kept := fit._kept()).any():
        return modelled
    # A robust scale sees only the middle of the errors, so heavy tails must be read from the residuals.
    sizes = np.abs(fit._standardised_residuals()[kept])
    order = np.argsort(sizes)
    reached = np.cumsum(np.ones(len(sizes)) if fit._rows.counts is None else fit._rows.counts[kept][order])
    return max(modelled, float(sizes[order[np.searchsorted(reached, level * reached[-1])]]))


def predict(fit: "RegressionFit", design: Floats, interval: str | None, level: float, covariance: str) -> Floats:
    design, blanks = _complete(design)
    values = design @ fit.params + blanks
    if interval is None:
        return values
    from scipy.special import stdtrit

    one_of("interval", interval, ("confidence", "prediction"))
    upper = (1 + between("level", level, 0, 1)) / 2
    errors, residual_dof = fit._errors(covariance, design), fit.n_rows - len(fit.params)
    dof = _dof(fit, design, errors) if covariance == "adjusted" else residual_dof
    if interval == "confidence":
        half = errors * stdtrit(dof, upper)
    else:
        half = np.hypot(errors * stdtrit(dof, upper), fit.scale * _noise(fit, level, covariance))
    return np.column_stack([values, values - half, values + half])


def _project(design: Floats, replicates: Floats) -> Floats:
    """A replicate's missing coefficient spoils only the predictions that use it."""
    missing = np.isnan(replicates)
    if not missing.any():
        return replicates @ design.T
    return np.where(missing @ (design != 0).T.astype(np.float64), np.nan, np.where(missing, 0, replicates) @ design.T)


def bootstrap_band(boot: "Bootstrap", new: Any, level: float, simultaneous: bool) -> Floats:
    from .._models.regression_fit import RegressionFit  # which imports this module

    fit = boot._fits[0]
    if len(boot._fits) > 1 or boot._derivation is not None or not isinstance(fit, RegressionFit):
        raise TypeError("predict needs the untransformed bootstrap of one regression")
    design, blanks = _complete(fit._design_at(new))
    values, limits = design @ fit.params, np.empty((len(design), 2))
    errors, largest = np.empty(len(design)), np.zeros(boot.n_resamples)
    step = max(1, 2**22 // boot.n_resamples)
    for start in range(0, len(design), step):
        span = slice(start, start + step)
        linear = Derivation(design[span], (partial(_project, design[span]),), np.zeros(len(values[span]), bool))
        derived = boot._derive(linear, values[span], ())
        limits[span] = derived.conf_int(level)
        if simultaneous:
            errors[span] = derived.standard_error
            with np.errstate(invalid="ignore", divide="ignore"):
                studentised = np.abs(derived.replicates - values[span]) / errors[span]
            largest = np.fmax(largest, np.fmax.reduce(studentised, axis=1))
    if simultaneous and largest.any():
        # The sup-t band, as the factor by which the largest deviation outruns a single one.
        from scipy.special import ndtri

        factor = max(1.0, float(np.quantile(largest[largest > 0], level) / ndtri((1 + level) / 2)))
        limits = values[:, None] + factor * (limits - values[:, None])
    return np.asarray(np.column_stack([values, limits]) + blanks[:, None])
