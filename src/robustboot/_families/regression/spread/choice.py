"""The score tests by which spread="auto" chooses its terms."""

import math
from typing import NamedTuple

import numpy as np

from robustboot._types import Flags, Floats

from .equation import bounded_squares
from .model import LOG_CUT, LogSpread, fit_counted, fit_terms
from .residuals import Residuals

FALSE_CHOICES = 0.1  # Bonferroni's bound on the chance of choosing any pattern under equal spread
ROWS_A_TERM = 8  # residual degrees of freedom
LOG_GAP = math.log(2)  # between the sizes of successive residuals; beyond the first such gap they are outliers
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
    ordered = np.append(min(log_sizes[counted].max(), LOG_CUT), np.sort(log_sizes[others]))
    return np.asarray(others & (log_sizes <= ordered[np.argmax(np.diff(ordered, append=np.inf) > LOG_GAP)]))


def _evidence_with_tail(residuals: Residuals, values: Floats, wider: LogSpread, tail: Flags) -> Floats:
    """None for a term unless the tail bears it out both above the fit and below it, as noise would."""
    scores, rows = score_terms(residuals, values, wider), wider.counted
    weights, positive = (residuals.weights * tail)[rows], residuals.positive[rows]
    sides = np.array([weights * positive, weights * (1 - positive)]) @ scores.remainders * np.sign(scores.statistics)
    return np.asarray(np.abs(scores.statistics) * (sides.min(axis=0) > MIN_EACH_SIDE * np.abs(sides).sum(axis=0)))


def choose_terms(residuals: Residuals, values: Floats) -> LogSpread:
    """Forward selection. A steep trend puts much of its evidence in the tail, so each term is tested with that too."""
    from scipy.special import ndtri

    model = fit_terms(residuals, values, [], False)
    for _ in range(min(values.shape[1], int(residuals.weights.sum() / ROWS_A_TERM + 1e-6))):
        critical, start = -ndtri(FALSE_CHOICES / 2 / values.shape[1]), model.at(values)
        evidence, rows = np.abs(score_terms(residuals, values, model).statistics), model.counted
        if (tail := _tail(residuals, start, model.counted)).any():
            wider = fit_counted(residuals, values, model.chosen, False, rows | tail, start)
            if (more := _evidence_with_tail(residuals, values, wider, tail)).max() > evidence.max():
                evidence, rows = more, wider.counted
        if evidence.max() < critical:
            break
        best = int(np.argmax(evidence > evidence.max() * (1 - 1e-6)))  # rounding must not choose between equals
        chosen = [*model.chosen, best]
        start = fit_counted(residuals, values, chosen, False, rows, start).at(values)
        model = fit_terms(residuals, values, chosen, False, start)
    return model
