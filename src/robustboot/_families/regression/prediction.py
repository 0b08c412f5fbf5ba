"""A regression's predictions, with their intervals."""

from numbers import Real
from typing import Any

import numpy as np

from robustboot._data.arrays import collect_together, read_vector
from robustboot._data.options import one_of
from robustboot._inference.prediction import zero_incomplete
from robustboot._types import Floats

from .fitted import FittedRegression
from .spread.estimate import Spread
from .spread.noise import Forecast


def _read_var_weights(fit: FittedRegression, new: Any, given: Any, n_rows: int) -> Floats | float:
    if given is None:
        if fit.var_weights is not None and new is not None:
            raise ValueError(
                "the fit has var_weights, so a prediction interval needs those of the new rows: pass var_weights="
            )
        return 1.0 if fit.var_weights is None else fit.rows.expand(fit.var_weights)
    if isinstance(given, str):
        from robustboot._data.frames import as_frame  # on first use, to keep the import short

        if new is None or (frame := as_frame("new", new)) is None:
            raise TypeError(f"var_weights={given!r} names a column, so new must be a data frame")
        given = frame.named(given)
    weights = read_vector("var_weights", np.full(n_rows, given) if isinstance(given, Real) else given).values
    if len(weights) != n_rows:
        raise ValueError(f"there are {n_rows} rows to predict, but var_weights has {len(weights)}")
    if (bad := (weights < 0) | np.isinf(weights)).any():
        raise ValueError(f"var_weights is negative or infinite in row {bad.argmax()}")
    return weights


def _noise_half_widths(fit: FittedRegression, new: Any, design: Floats, level: float, covariance: str) -> Floats:
    """How far a new response with a `var_weights` of one strays from the true line."""
    from scipy.special import stdtrit

    def terms_of(spread: Spread) -> Floats:
        return np.asarray(
            fit.rows.expand(spread.problem.terms.values) if new is None else spread.curve.terms.at(new, design)
        )

    # A t model's new response has its own tails, not the normal's.
    tails = 1 / fit.df if fit.is_t else 0
    modelled = fit.scale * float(stdtrit(1 / (1 / (fit.n_rows - fit.model_dof) + tails), (1 + level) / 2))
    own = fit.spread_model
    if covariance == "sandwich":
        return modelled * (np.ones(len(design)) if own is None else own.curve.at(terms_of(own)))
    chosen = fit.chosen_spread
    means, variances = chosen.forecaster.forecast(terms_of(chosen))
    if own is not None and own is not chosen:  # a formula, on top of which the patterns were chosen
        values = terms_of(own)
        means, variances = means + np.log(own.curve.at(values)), variances + own.curve.log_variances(values)
    # One scale overstates the typical row's if the spread varies, and the fit does not allow for that.
    at_least = modelled if fit.is_t and (own is chosen or not chosen.model.chosen) else 0.0
    return chosen.forecaster.half_widths(Forecast(means, variances), level, at_least)


def predict(
    fit: FittedRegression, new: Any, interval: str | None, level: float, covariance: str, var_weights: Any
) -> Floats:
    if interval == "prediction":
        new, var_weights = collect_together(new, var_weights)
    design, blanks = zero_incomplete(fit.design_at(new))
    values = fit.combine(design) + blanks
    if interval is None:
        return values
    one_of("interval", interval, ("confidence", "prediction"))
    half = fit.half_widths(design, (1 - level) / 2, covariance)
    if interval == "prediction":
        weights = _read_var_weights(fit, new, var_weights, len(design))
        noise = _noise_half_widths(fit, new, design, level, covariance)
        with np.errstate(divide="ignore"):
            half = np.hypot(half, noise / np.sqrt(weights))
    return np.column_stack([values, values - half, values + half])
