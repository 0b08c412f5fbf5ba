"""Whether the large-sample formula is good enough for a combination of the coefficients.

The formula divides by the curvature of the loss along that combination, `sum a^2 psi'`, with `a` each row's leverage
on it. Its square over `sum a^4 m^2` counts the rows that the formula rests on, where `m` is what a row adds to the
curvature or to the variance: the greater of `|psi'|` and `psi^2`, up to one. They are few in a small sample, in a small
level, under high leverage, for a narrow loss, and where the rows that matter are noisier than the rest.
"""

from typing import NamedTuple

import numpy as np

from robustboot._types import Flags, Floats

MIN_ROWS = 20  # the curvature is then known to within a quarter of itself
MIN_ROWS_FOR_LOCATION = 8  # which has no spread to vary, and no leverage
MIN_ROWS_EACH = 5  # in all, for each coefficient: with fewer, the fit has shaped its own residuals
HIGH_LEVERAGE = 0.3
MIN_SUMMED = 256  # beyond these, a row is left out if its leverage is too small to make the count few
CACHED_VALUES = 2**16


class Curvature(NamedTuple):
    rows: Floats  # those of most leverage, each times the root of m and the fourth root of its count
    inverse: Floats  # of the Hessian
    units: Floats  # of the columns
    min_rows: float

    @staticmethod
    def of(centred: Floats, psi_primes: Floats, psis: Floats, counts: Floats) -> "Curvature":
        """`centred` is overwritten."""
        sizes, p = np.maximum(np.abs(psi_primes), np.minimum(psis * psis, 1)), centred.shape[1]
        rows = np.multiply(centred, np.sqrt(sizes * np.sqrt(counts))[:, None], out=centred)
        units = np.maximum(rows.max(axis=0), -rows.min(axis=0)).clip(1e-300)
        rows /= units
        values, vectors = np.linalg.eigh((rows.T * (psi_primes / sizes.clip(1e-300) * np.sqrt(counts))) @ rows)
        inverse = vectors / values.clip(1e-14 * np.abs(values).max(initial=1e-100)) @ vectors.T
        leverages = np.einsum("ij,ij->i", rows @ inverse, rows)
        min_rows = MIN_ROWS if p > 1 else MIN_ROWS_FOR_LOCATION
        if (leverages > HIGH_LEVERAGE * np.sqrt(counts)).any():  # a few rows then set every combination's leverages
            min_rows *= 4
        if len(rows) > MIN_SUMMED:
            rows = rows[leverages > min(np.partition(leverages, -MIN_SUMMED)[-MIN_SUMMED], 0.5 / min_rows)]
        return Curvature(rows, inverse, units, min_rows if counts.sum() >= MIN_ROWS_EACH * p else np.inf)

    def serves(self, contrasts: Floats) -> Flags:
        """Each combination of the centred coefficients."""
        rows, scaled = self.rows, contrasts / self.units
        scaled /= np.abs(scaled).max(axis=1, keepdims=True).clip(1e-300)
        directions, fourths = scaled @ self.inverse, np.empty(len(scaled))
        for start in range(0, len(scaled), step := CACHED_VALUES // (len(rows) + 1) + 1):
            squares = np.square(directions[start : start + step] @ rows.T)
            fourths[start : start + step] = np.einsum("ij,ij->i", squares, squares)
        return np.asarray(np.einsum("ij,ij->i", directions, scaled) ** 2 > self.min_rows * fourths.clip(1e-300))

    def serves_jointly(self, contrasts: Floats) -> bool:
        axes = np.linalg.qr((contrasts / self.units).T)[0]
        values, vectors = np.linalg.eigh(axes.T @ self.inverse @ axes)
        leverages = np.sum(np.square(self.rows @ (self.inverse @ axes @ vectors / np.sqrt(np.abs(values)))), axis=1)
        return bool(len(contrasts) > self.min_rows * (leverages @ leverages).clip(1e-300))
