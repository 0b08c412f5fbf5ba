"""The length of block that a series needs, from its influence values.

Blocks of L rows lose the share q / L of a variance, where q = sum |k| gamma_k / sum gamma_k over the autocovariances,
and leave it about n / L degrees of freedom. The first costs an interval coverage and the second width, and
L = sqrt(q n) makes the two shares equal. That is longer than the length which is best for the variance alone.
"""

import math

import numpy as np

from robustboot._types import Floats

MIN_BLOCKS = 3


def _autoregressions(covariances: Floats, n: int) -> list[Floats]:
    """The polynomials 1 - a_1 z - ... of each order that the series supports, by Levinson's recursion.

    BIC decides whether there is any dependence. If so AIC chooses the last order, since BIC's cuts off a slow decay.
    """
    polynomials, variances = [np.ones(1)], [covariances[0]]
    for order in range(1, len(covariances)):
        partial = polynomials[-1] @ covariances[order:0:-1] / variances[-1]
        extended = np.append(polynomials[-1], 0)
        polynomials.append(extended - partial * extended[::-1])
        variances.append(variances[-1] * max(1 - partial**2, 1e-12))
    deviances, orders = n * np.log(variances), np.arange(len(variances))
    dependent = np.argmin(deviances + math.log(n) * orders) > 0
    return polynomials[1 : np.argmin(deviances + 2 * orders) + 1] if dependent else []


def _memory_of(polynomial: Floats, covariances: Floats) -> float:
    """q, of an autoregression. The sum of gamma_k z^k over k >= 0 is a ratio of polynomials, here taken at z = 1."""
    numerator, powers = np.convolve(polynomial, covariances)[: len(polynomial)], np.arange(len(polynomial))
    total = numerator.sum() / polynomial.sum()
    derivative = (powers @ numerator - total * (powers @ polynomial)) / polynomial.sum()
    return float(2 * derivative / max(2 * total - covariances[0], covariances[0]))


def _memory(series: Floats) -> float:
    """q, of a series with mean zero. It swings from one order of autoregression to the next, so take the greatest."""
    n = len(series)
    max_order = max(1, min(int(10 * math.log10(n)), n // 4))
    covariances = np.array([series[lag:] @ series[: n - lag] for lag in range(max_order + 1)])
    rho = covariances[1] / covariances[0]
    rho += (1 + 4 * rho) / n  # Kendall's correction: a short series looks less persistent than it is
    if abs(rho) >= 1:
        return math.inf
    squared = max(rho**2 - (1 - rho**2) / n, 0)  # less its own variance, or noise alone would lengthen the blocks
    first_order = 2 * math.sqrt(squared) / (1 - squared)
    return max([first_order, *(_memory_of(polynomial, covariances) for polynomial in _autoregressions(covariances, n))])


def _most_persistent(influence: Floats) -> list[Floats]:
    """The combination of the parameters with the greatest autocorrelation, if that is more than noise would give.

    With predictors far from zero, the fit at their mean can be persistent though no coefficient is.
    """
    n = influence.shape[1]
    variances, axes = np.linalg.eigh(influence @ influence.T)
    varies = variances > 1e-13 * variances[-1]
    whitened = (axes[:, varies] / np.sqrt(variances[varies])).T @ influence
    lagged = whitened[:, 1:] @ whitened[:, :-1].T
    correlations, directions = np.linalg.eigh((lagged + lagged.T) / 2)
    noise = math.sqrt(2 * len(whitened) / n) + 1 / math.sqrt(n)  # the edge of a random symmetric matrix's spectrum
    return [directions[:, -1] @ whitened] if correlations[-1] > noise else []


def choose_block_length(influence: Floats) -> int:
    """For the parameter that needs the longest. `influence` is (parameters, rows), in time order."""
    n, sizes = influence.shape[1], np.abs(influence).max(axis=1)
    usable = (sizes > 0) & np.isfinite(sizes)
    if not usable.any():
        return 1
    influence = influence[usable] / sizes[usable, None]
    memory = max(map(_memory, [*influence, *_most_persistent(influence)]))
    return max(1, math.ceil(min(math.sqrt(memory * n), n // MIN_BLOCKS)))
