"""The score tests by which spread="auto" chooses its terms."""

import math
from typing import NamedTuple

import numpy as np

from robustboot._types import Flags, Floats, Integers

from .equation import bounded_squares, objective
from .model import LOG_CUT, LogSpread, fit_counted, fit_terms
from .residuals import Residuals

FALSE_CHOICES = 0.1  # Bonferroni's bound on the chance of choosing any pattern under equal spread
ROWS_A_TERM = 8  # residual degrees of freedom
N_FINALISTS = 3
LOG_GAP = math.log(3)  # between the sizes of successive residuals; beyond the first such gap they are outliers
ONE_SIDED_MARGIN = 1.0  # standard errors more, for a term that could excuse a tail on one side
MIN_EACH_SIDE = 0.15  # of the evidence that the tail gives


class Scores(NamedTuple):
    """The evidence for adding each term to a model, from the rows that it counts."""

    statistics: Floats  # standard normal, if the term has no effect
    remainders: Floats  # what the model leaves of the terms
    lengths: Floats  # of those
    overlaps: Floats  # of the terms with the model's basis


def score_terms(residuals: Residuals, values: Floats, model: LogSpread) -> Scores:
    values, weights = values[model.counted], residuals.weights[model.counted]
    basis = model.basis(values)
    scores = bounded_squares(residuals.log_sizes[model.counted] - basis @ model.coefficients)
    scores -= weights @ scores / weights.sum()
    overlaps = (basis.T * weights) @ values
    remainders = values - basis @ overlaps
    lengths = np.sqrt(weights @ np.square(remainders))
    lengths[lengths <= 1e-5 * np.linalg.norm(overlaps, axis=0)] = 0
    deviation = math.sqrt(max(weights @ np.square(scores) / weights.sum(), 1e-6))
    statistics = (weights * scores) @ remainders / np.where(lengths > 0, lengths * deviation, np.inf)
    return Scores(statistics, remainders, lengths, overlaps)


def _tail(residuals: Residuals, log_spreads: Floats, counted: Flags) -> Flags:
    """The rows that do not count, but whose residuals go on from the others' without a gap."""
    log_sizes, others = residuals.log_sizes - log_spreads, ~counted & (residuals.weights > 0)
    ordered = np.append(LOG_CUT, np.sort(log_sizes[others]))
    return np.asarray(others & (log_sizes <= ordered[np.argmax(np.diff(ordered, append=np.inf) > LOG_GAP)]))


class Evidence(NamedTuple):
    """For each term."""

    sizes: Floats  # of its statistic
    with_tail: Flags  # whether the tail counts towards it
    doubtful: Flags  # whether it does so from one side alone


def _weigh(residuals: Residuals, values: Floats, model: LogSpread, tail: Flags, tentative: bool) -> Evidence:
    """A steep trend puts much of its evidence in the tail, so each term is tested both without that and with it."""
    statistics = score_terms(residuals, values, model).statistics
    if not tail.any():
        return Evidence(np.abs(statistics), *np.zeros((2, len(statistics)), bool))
    rows = model.counted | tail
    wider = score_terms(residuals, values, fit_counted(residuals, values, model.chosen, False, rows, model.at(values)))
    weights, positive = (residuals.weights * tail)[rows], residuals.positive[rows]
    sides = np.array([weights * positive, weights * (1 - positive)]) @ wider.remainders * np.sign(wider.statistics)
    two_sided = sides.min(axis=0) > MIN_EACH_SIDE * np.abs(sides).sum(axis=0)
    # The two tests must agree in sign.
    # Where most rows are in the tail, the fit passes through the few others, which then look quiet.
    sizes = statistics * np.sign(wider.statistics) - ONE_SIDED_MARGIN * (~two_sided & (sides.sum(axis=0) > 0))
    doubtful = tentative & ~two_sided & (np.abs(wider.statistics) > sizes)
    with_tail = two_sided | doubtful
    return Evidence(np.maximum(sizes, np.abs(wider.statistics) * with_tail), with_tail, doubtful)


def statistics_with_tail(residuals: Residuals, values: Floats, model: LogSpread) -> Floats:
    """The score statistics, if the tail counts too."""
    start = model.at(values)
    rows = model.counted | _tail(residuals, start, model.counted)
    return score_terms(residuals, values, fit_counted(residuals, values, model.chosen, False, rows, start)).statistics


def _best_addition(
    residuals: Residuals, values: Floats, model: LogSpread, finalists: Integers, rows: Flags
) -> LogSpread:
    """A score test looks only near the present model, so it can prefer the wrong shape for a steep trend."""
    start, log_sizes, weights = model.at(values), residuals.log_sizes[rows], residuals.weights[rows]
    fits = [fit_counted(residuals, values, [*model.chosen, int(term)], False, rows, start) for term in finalists]
    objectives = np.array([objective(log_sizes, own.at(values)[rows], weights) for own in fits])
    return fits[np.argmax(objectives < objectives.min() + 1e-6)]  # rounding must not choose between equals


def _without_needless(residuals: Residuals, values: Floats, model: LogSpread, critical: float) -> LogSpread:
    """Drop any earlier term for which the newest can stand in."""
    for term in model.chosen[:-1]:
        others, start = [j for j in model.chosen if j != term], model.at(values)
        smaller = fit_counted(residuals, values, others, False, model.counted, start)
        if abs(score_terms(residuals, values, smaller).statistics[term]) < critical:
            model = fit_terms(residuals, values, others, False, smaller.at(values))
    return model


def choose_terms(residuals: Residuals, values: Floats, tentative: bool) -> tuple[LogSpread, bool]:
    """Stepwise selection.

    A tail on one side may be outliers, or may show only that the fit is off where the rows are noisy. It serves only
    for a `tentative` model, and the second result says whether it did.
    """
    from scipy.special import ndtri

    model, doubtful = fit_terms(residuals, values, [], False), False
    for _ in range(min(values.shape[1], int(residuals.weights.sum() / ROWS_A_TERM + 1e-6))):
        tail, critical = _tail(residuals, model.at(values), model.counted), -ndtri(FALSE_CHOICES / 2 / values.shape[1])
        evidence = _weigh(residuals, values, model, tail, tentative)
        bound = max(critical, np.sort(evidence.sizes)[-N_FINALISTS:][0] * (1 - 1e-6))
        if not len(finalists := np.flatnonzero(evidence.sizes >= bound)):
            break
        rows = model.counted | (tail & evidence.with_tail[finalists].all())
        best = _best_addition(residuals, values, model, finalists, rows)
        model = fit_terms(residuals, values, best.chosen, False, best.at(values))
        model = _without_needless(residuals, values, model, critical)
        doubtful |= bool(evidence.doubtful[best.chosen[-1]])
    return model, doubtful
