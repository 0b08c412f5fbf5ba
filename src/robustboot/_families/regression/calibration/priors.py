"""How the spread might vary over a design's rows, before the residuals are seen."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustboot._data.design import Recipe
from robustboot._inference.model import REJECTED
from robustboot._types import Floats

from ..patterns import Shape, find_patterns


class Prior(NamedTuple):
    """Of a pattern's effect on the log spread."""

    odds: float  # that it is not zero, if the design has no other pattern of this shape
    mean: float
    deviation: float
    odds_alone: float = 0  # further odds, if one row makes the pattern: the data cannot show that row's spread
    fading: float = 0  # the power of its number of rows by which those odds fall


# A level or a far row is much more often noisy than quiet. A trend of 0.9 is a fiftyfold spread over 50 rows.
PRIORS = {
    Shape.LEVEL: Prior(0.3, 2.6, 1.8, odds_alone=2, fading=1.25),
    Shape.TREND: Prior(0.5, 0, 0.9),
    Shape.BOTH_ENDS: Prior(0.3, 0.5, 0.5),
    Shape.DISTANCE: Prior(0.03, 2, 0.6, odds_alone=7, fading=3),
}
# A predictor's far rows as a level of their own, so that bad leverage points need not pass for a trend in the rest.
FAR_ROWS = Prior(0.03, 4, 1.5)
FAR_MADS = 5
SMALL_LEVEL = 9.7  # rows
# Doubting a far row widens an interval at most to that of the other rows alone. Where that is over about twelve
# times as wide, the row is doubted less, so that the interval stays within about five times.
UNCHECKED = 1 / 12**2  # one less the row's leverage
TRUST = 0.7  # the share of the prior's effect that is then given up


def _signed(values: Floats) -> Floats:
    """With the sign that makes a sum with irregular weights positive."""
    return -values if values @ np.sqrt(np.arange(len(values)) + 2.0) < 0 else values


def _candidates(design: Floats, recipe: Recipe) -> Iterator[tuple[Prior, Floats]]:
    """Each is centred so that a jump in its effect leaves most rows as they were."""
    n = len(design)
    for pattern in find_patterns(design, np.ones(n), recipe):
        prior, values = PRIORS[pattern.shape], pattern.at(design)
        if pattern.shape == Shape.DISTANCE:
            median = np.sort(values)[n // 2]
            yield prior, values - median
            if np.count_nonzero(far := values > FAR_MADS * median + 1e-9) > 1:
                yield FAR_ROWS, far.astype(np.float64)
        elif pattern.shape == Shape.LEVEL and 2 * values.sum() < n:
            yield prior, values
        else:
            centred = values - values.sum() / n
            yield prior, _signed(centred) if pattern.shape == Shape.TREND else centred


def patterns_and_priors(
    design: Floats, leverages: Floats, recipe: Recipe, cautious: bool
) -> tuple[Floats, Floats, bool]:
    """As a `Chain` takes them, in an order that no coding of the columns changes; and whether a level is small."""
    found = list(_candidates(design, recipe))
    patterns, priors = np.empty((len(found), len(design))), np.empty((len(found), 3))
    n_alike, has_small_level = Counter(prior for prior, _ in found), False
    for j, (prior, values) in enumerate(found):
        odds, size, greatest = prior.odds / n_alike[prior] ** 0.5, 1.0, values.max()
        share = greatest**2 / max(values @ values, 1e-300)  # of the row that counts most
        has_small_level |= (is_small_level := prior is PRIORS[Shape.LEVEL] and share * SMALL_LEVEL > 1)
        if prior is PRIORS[Shape.DISTANCE] or (cautious and is_small_level):
            odds += prior.odds_alone * share**prior.fading
        if prior is PRIORS[Shape.DISTANCE]:
            size -= TRUST * UNCHECKED / (UNCHECKED + 1 - leverages[values > greatest - 1e-9].max())
        patterns[j], priors[j] = values, (np.log(odds), size * prior.mean, size * prior.deviation)
    order = np.lexsort([*np.round(priors.T, 6), np.round(patterns @ np.cos(np.arange(len(design))), 6)])
    return patterns[order], priors[order], bool(has_small_level)


def starting_effects(patterns: Floats, residuals: Floats) -> Floats:
    """A level of which the fit rejects half or more starts as noisy, for the chain is slow to find that state."""
    effects, sizes = np.zeros(len(patterns)), np.abs(residuals)
    is_level = np.all((patterns == 0) | (patterns == 1), axis=1) & patterns.any(axis=1)
    for j in np.flatnonzero(is_level & (patterns @ np.where(sizes > REJECTED, 1, -1) >= 0)):
        unexplained = np.sort((sizes / np.exp(effects @ patterns))[patterns[j] == 1])
        effects[j] = np.log(max(unexplained[len(unexplained) // 2], 1))
    return effects
