"""How far a new response strays from the true line, allowing for what the data leave unknown of its spread."""

from typing import NamedTuple

import numpy as np

from robustboot._inference.model import REJECTED
from robustboot._types import Floats, Integers

from .choice import score_terms, statistics_with_tail
from .model import LogSpread
from .residuals import Residuals
from .terms import Terms

PRIOR_VARIANCE = 1.0  # of the coefficient of a pattern that was not chosen, if it has one
MIN_DOF = 1.5  # with fewer, doubt about the pattern alone would widen an interval many times over
MAX_RANKS = 256  # of more rows, the residuals are tabulated at fixed levels
USUAL_LEVELS = (0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)


class RelativeSpread(NamedTuple):
    """A fitted spread, at any values of its terms. It reads none of the rows that `terms` and `model` may hold."""

    terms: Terms
    model: LogSpread
    centre: float  # the mean log spread in the rows used

    def at(self, values: Floats) -> Floats:
        return np.asarray(np.exp(self.model.at(values) - self.centre))

    def log_variances(self, values: Floats) -> Floats:
        """Of the logarithm of `at`."""
        slopes = self.model.basis(values)[:, 1:].clip(-1e50, 1e50)
        return np.asarray(self.model.variance * np.square(slopes).sum(axis=1))


class Rivals(NamedTuple):
    """The models with one more pattern than the chosen one, which a test can miss in a small sample."""

    patterns: Integers
    limits: Floats  # of those patterns in the rows that count: the lower, and the upper
    overlaps: Floats  # of the model's basis with each
    chances: Floats
    slopes: Floats
    variances: Floats  # of the slopes

    @staticmethod
    def of(residuals: Residuals, values: Floats, model: LogSpread) -> "Rivals":
        """Beforehand the chosen model is as likely as all the others together.

        Each other's Bayes factor and coefficient follow from its score statistic.
        """
        scores = score_terms(residuals, values, model)
        if not len(others := np.flatnonzero(scores.lengths > 0)):
            return Rivals(others, np.empty((2, 0)), scores.overlaps[:, others], *np.empty((3, 0)))
        information = scores.lengths[others] ** 2 / model.variance
        statistics = statistics_with_tail(residuals, values, model)[others]
        posterior = 1 / (information + 1 / PRIOR_VARIANCE)
        slopes = posterior * np.sqrt(information) * statistics
        log_odds = (slopes**2 / posterior + np.log(posterior / PRIOR_VARIANCE)) / 2 - np.log(len(others))
        chances = np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
        seen = values[model.counted]
        limits = np.array([seen.min(axis=0), seen.max(axis=0)])[:, others]
        return Rivals(others, limits, scores.overlaps[:, others], chances, slopes, posterior)


class ObservedSizes(NamedTuple):
    """How far out the residuals reach, in their own spreads. The interval is not for outliers, so it omits them."""

    total: float  # the degrees of freedom of those residuals
    levels: Floats  # increasing; each is the share of new rows that the size beside it would hold
    log_sizes: Floats

    @staticmethod
    def of(residuals: Residuals, log_spreads: Floats) -> "ObservedSizes":
        from scipy.special import erf

        log_sizes = residuals.log_sizes - log_spreads
        kept = np.flatnonzero((log_sizes < np.log(REJECTED)) & (residuals.weights > 0))
        kept = kept[np.argsort(log_sizes[kept])]
        ranks = np.cumsum(residuals.weights[kept])
        # A new row is as likely to take any rank among the others.
        every = ObservedSizes(float(ranks[-1]), ranks / (ranks[-1] + 1), log_sizes[kept])
        if every.total <= MAX_RANKS:
            return every
        levels = np.union1d(erf(np.linspace(0, 5, MAX_RANKS)[1:] / np.sqrt(2)), USUAL_LEVELS)
        return ObservedSizes(every.total, levels, every.at(levels))

    def at(self, level: Floats | float) -> Floats:
        return np.asarray(np.interp(level, self.levels, self.log_sizes))


class Forecast(NamedTuple):
    """Of the log spread at new rows."""

    means: Floats
    variances: Floats


class Forecaster(NamedTuple):
    """All that a prediction interval needs to know of the noise. Its size does not grow with the rows."""

    spread: RelativeSpread
    rivals: Rivals
    observed: ObservedSizes

    def forecast(self, values: Floats) -> Forecast:
        """Averaged over the chosen model and its rivals."""
        model, (patterns, limits, overlaps, chances, slopes, variances) = self.spread.model, self.rivals
        basis = model.basis(values)
        new = values[:, patterns].clip(*limits) - basis @ overlaps
        shifts, squares = new @ (chances * slopes), np.square(new) @ (chances * (slopes**2 + variances))
        return Forecast(model.at(values) + shifts, model.variance * np.square(basis).sum(axis=1) + squares - shifts**2)

    def half_widths(self, new: Forecast, level: float, at_least: float) -> Floats:
        """Student's limits, at the degrees of freedom of a normal sample whose log spread would be as uncertain.

        They widen if the residuals have heavier tails, or to be `at_least` so wide at a typical row.
        """
        from scipy.special import stdtrit

        overall_dof = max(0.5 * self.observed.total / self.spread.model.variance, 1)
        dof = np.maximum(0.5 / new.variances, min(MIN_DOF, overall_dof))
        modelled = stdtrit(overall_dof, (1 + level) / 2)
        widest = np.max([modelled, np.exp(self.observed.at(level)), at_least / np.exp(self.spread.centre)])
        return np.asarray(np.exp(new.means) * stdtrit(dof, (1 + level) / 2) * (widest / modelled))
