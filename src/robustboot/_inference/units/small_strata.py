"""Counts for strata of few units, with the variance that makes a bootstrap's own unbiased.

Drawing n of a stratum's n units gives (n - 1) / n of the variance of its total, and flat Dirichlet weights give
(n - 1) / (n + 1). Here every count has mean one and variance one, which gives it all. Nothing is done to the
replicates, so every method and every function of the parameters gains alike.
"""

from dataclasses import dataclass

import numpy as np

from robustboot._types import Floats, Integers

MANY_UNITS = 30  # from here on, the plain draw loses under 2% of a standard error, and the Bayesian under 4%
LEAST_WEIGHT = 0.01  # Bayesian weights leave no unit out; this costs a stratum of two 1% of its standard error
BATCH_VALUES = 2**12


@dataclass(frozen=True)
class SmallStrata:
    seed: int
    sizes: Integers  # the units of each stratum, at least one
    bayesian: bool

    def draw(self, start: int, stop: int) -> Floats:
        """As (resamples, units). Resamples come in fixed batches, since a generator is slow to start."""
        batch = max(1, BATCH_VALUES // int(self.sizes.sum()))
        numbers = range(start // batch, (stop - 1) // batch + 1)
        drawn = np.vstack([self._draw(np.random.default_rng([self.seed, number, 1]), batch) for number in numbers])
        return drawn[start % batch :][: stop - start]

    def _draw(self, generator: np.random.Generator, n_resamples: int) -> Floats:
        starts, size = np.cumsum(self.sizes) - self.sizes, np.repeat(self.sizes, self.sizes)
        # Rao and Wu's bootstrap: n - 1 draws, each of which counts n / (n - 1).
        first, n = np.repeat(starts, self.sizes - 1), np.repeat(self.sizes, self.sizes - 1)
        chosen = first + (generator.random((n_resamples, len(n))) * n).astype(np.int64)
        chosen += len(size) * np.arange(n_resamples)[:, None]
        hits = np.bincount(chosen.ravel(), minlength=n_resamples * len(size)).reshape(n_resamples, -1)
        # With 32 binary places sums of counts are exact, so rounding never decides a weighted median.
        counts: Floats = hits * (np.ceil(2**32 * size / np.maximum(size - 1, 1)) / 2**32)
        # A unit alone in its stratum shows no spread. Measuring it from the fit errs on the wide side.
        alone = size == 1
        counts[:, alone] = 2 * generator.integers(2, size=(n_resamples, np.count_nonzero(alone)))
        if not self.bayesian:
            return counts
        # Dirichlet weights have variance one at the concentration (n - 2) / n. At n = 2 that is the draw above.
        gamma = generator.standard_gamma(np.where(size > 2, 1 - 2 / size, 1), counts.shape)
        gamma *= np.repeat(self.sizes / np.add.reduceat(gamma, starts, axis=1), self.sizes, axis=1)
        return LEAST_WEIGHT + (1 - LEAST_WEIGHT) * np.where(size > 2, gamma, counts)
