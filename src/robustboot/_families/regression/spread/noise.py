"""How far a new response strays from the true line, allowing for what the data leave unknown of its spread."""

from typing import NamedTuple

import numpy as np

from robustboot._inference.model import REJECTED
from robustboot._types import Floats

from .choice import score_terms, statistics_with_tail
from .estimate import Spread
from .residuals import lower_quantile

PRIOR_VARIANCE = 1.0  # of the coefficient of a pattern that was not chosen, if it has one
MIN_DOF = 1.0


class Forecast(NamedTuple):
    """Of the log spread at new rows."""

    means: Floats
    variances: Floats


def forecast(spread: Spread, values: Floats) -> Forecast:
    """Averaged over the chosen model and those with one more pattern, which a test can miss in a small sample.

    Beforehand the chosen model is as likely as all the others together. Each other's Bayes factor and coefficient
    follow from its score statistic.
    """
    model, own = spread.model, spread.problem.terms.values
    scores, basis = score_terms(spread.residuals, own, model), model.basis(values)
    means, variances = model.at(values), model.variance * np.square(basis).sum(axis=1)
    if not (others := scores.lengths > 0).any():
        return Forecast(means, variances)
    information = scores.lengths[others] ** 2 / model.variance
    statistics = statistics_with_tail(spread.residuals, own, model)[others]
    posterior = 1 / (information + 1 / PRIOR_VARIANCE)
    slopes = posterior * np.sqrt(information) * statistics
    log_odds = (slopes**2 / posterior + np.log(posterior / PRIOR_VARIANCE)) / 2 - np.log(others.sum())
    chances = np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
    seen = own[model.counted]
    new = (values.clip(seen.min(axis=0), seen.max(axis=0)) - basis @ scores.overlaps)[:, others]
    shifts = new @ (chances * slopes)
    return Forecast(means + shifts, variances + np.square(new) @ (chances * (slopes**2 + posterior)) - shifts**2)


def formula_variances(spread: Spread, values: Floats) -> Floats:
    """Of the log of a formula's relative spread."""
    return np.asarray(
        spread.model.variance * np.square(spread.model.basis(values)[:, 1:].clip(-1e50, 1e50)).sum(axis=1)
    )


def half_widths(spread: Spread, new: Forecast, level: float, at_least: float) -> Floats:
    """Student's limits, at the degrees of freedom of a normal sample whose log spread would be as uncertain.

    They widen if the residuals have heavier tails, or to be `at_least` so wide at a typical row.
    """
    from scipy.special import stdtrit

    def quantiles(variances: Floats | float) -> Floats:
        return np.asarray(stdtrit(np.maximum(0.5 / variances, MIN_DOF), (1 + level) / 2))

    residuals, model, values = spread.residuals, spread.model, spread.problem.terms.values
    log_sizes = residuals.log_sizes - model.at(values)
    kept = (log_sizes < np.log(REJECTED)) & (residuals.weights > 0)  # the interval is not for outliers
    total = residuals.weights[kept].sum()
    # A new row is as likely to take any rank among the others.
    observed = np.exp(lower_quantile(log_sizes[kept], residuals.weights[kept], level * (total + 1) / total))
    modelled = float(quantiles(model.variance / total))
    tails = max(modelled, observed, at_least / np.exp(spread.centre)) / modelled
    return np.asarray(np.exp(new.means) * quantiles(new.variances) * tails)
