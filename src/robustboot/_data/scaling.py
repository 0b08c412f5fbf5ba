"""A design's columns at a common size, so that offsets, units and far rows cannot decide a question of rank."""

from typing import NamedTuple

import numpy as np

from robustboot._types import Floats

BLOCK_VALUES = 2**21


def centres_and_spreads(columns: Floats, centred: bool) -> tuple[Floats, Floats]:
    """Neither follows a far row, and a rare dummy still has a spread."""
    centres = np.median(columns, axis=0) * centred
    sizes = np.abs(columns - centres).T
    return centres, np.array([np.quantile(size[size > 0], 0.75, method="lower") if size.any() else 1 for size in sizes])


class Scaled(NamedTuple):
    """The design is `columns * spreads + centres`. With an intercept, that is the first column."""

    columns: Floats
    centres: Floats
    spreads: Floats

    @property
    def row_sizes(self) -> Floats:
        """Dividing by these keeps every linear relation among the columns, and stops a far row hiding the others."""
        return np.asarray(np.abs(self.columns).max(axis=1, keepdims=True, initial=1))

    @property
    def offsets(self) -> Floats:
        """In spreads. The user's numbers have lost that many digits to them."""
        return np.abs(self.centres / self.spreads)

    def unscale_contrasts(self, contrasts: Floats) -> Floats:
        """Combinations of the scaled columns' coefficients, in rows, as combinations of the design's."""
        return np.asarray(contrasts * self.spreads + contrasts[:, :1] * self.centres)

    def unscale_changes(self, changes: Floats) -> Floats:
        """Changes in the scaled columns' coefficients, in rows, as changes in the design's."""
        changes = changes / self.spreads
        changes[:, 0] -= changes @ self.centres
        return changes


def scale_design(design: Floats, intercept: bool) -> Scaled:
    centres, spreads = centres_and_spreads(design, intercept)
    centres[: int(intercept)] = 0
    with np.errstate(over="ignore"):
        return Scaled(((design - centres) / spreads).clip(-1e300, 1e300), centres, spreads)


def triangular_factor(columns: Floats) -> Floats:
    """The R of a QR decomposition, a block of rows at a time."""
    p = columns.shape[1]
    factor, step = np.zeros((1, p)), max(2 * p, BLOCK_VALUES // p)
    for start in range(0, len(columns), step):
        factor = np.asarray(np.linalg.qr(np.vstack([factor, columns[start : start + step]]), mode="r"))
    return factor
