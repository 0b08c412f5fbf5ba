"""Which linear combinations of a regression's coefficients the data can give an error.

Each is judged by its share of the weighted rows' information, which no coding of the design changes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustboot._types import Flags, Floats

from .spec import Identification

SOME_SHARE = 1e-4  # of a combination's variance
WHOLE_SHARE = 1 - 1e-6
SOME_COSINE = 1e-6
ROUNDING = 1e-14


def unit_rows(matrix: Floats) -> Floats:
    """Each row over its length, whose square may overflow. A row of zeros stays so."""
    scaled = matrix / np.abs(matrix).max(axis=1, keepdims=True, initial=1e-300)
    return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(1))


class Estimability(NamedTuple):
    """A `contrasts` matrix has a row for each combination."""

    identification: Identification

    def whitener(self, scale: float = 1) -> Callable[[Floats], Floats]:
        """From changes in the coefficients, in columns, to coordinates where the weighted design is orthonormal.

        It solves, since an inverse would lose twice the digits that a column's offset costs.
        """
        from scipy.linalg import lu_factor, lu_solve

        root = self.identification.root
        sizes = np.abs(root).max(axis=1, keepdims=True)
        factors = lu_factor(root / sizes, check_finite=False)
        return lambda changes: np.asarray(lu_solve(factors, changes / sizes / scale, check_finite=False))

    def moves(self, contrasts: Floats, directions: Floats) -> Flags:
        """Whether each combination changes along each of these rows, as (directions, combinations)."""
        lengths = np.hypot.reduce(contrasts @ self.identification.root, axis=1)
        noise = SOME_COSINE * np.outer(np.hypot.reduce(self.whitener()(directions.T), axis=0), lengths)
        return np.asarray(
            np.abs(directions @ contrasts.T) > noise + ROUNDING * np.abs(directions) @ np.abs(contrasts.T)
        )

    def is_open(self, contrasts: Floats) -> Flags:
        drift = self.identification.drift
        return self.moves(contrasts, drift[None])[0] if drift.any() else np.zeros(len(contrasts), bool)

    def lacks_error(self, contrasts: Floats) -> Flags:
        """Whether the residuals cannot show its error.

        That is so if only rejected rows could decide it, if it rests in part on a row that fixes its own fitted
        value, or if it rests wholly on rows that lie exactly on the fit.
        """
        (root, lone, silent, _), lost = self.identification, self.is_open(contrasts)
        if silent.any():
            directions = unit_rows(contrasts @ root)
            lost |= np.sum(directions @ lone * directions, axis=1) > SOME_SHARE
            lost |= np.sum(directions @ silent * directions, axis=1) > WHOLE_SHARE
        return lost

    def shares(self, contrasts: Floats) -> tuple[float, float]:
        """Among all combinations of these, the largest shares of a variance from lone rows and from silent ones."""
        root, lone, silent, _ = self.identification
        if not silent.any():
            return 0.0, 0.0
        basis = np.linalg.qr(unit_rows(contrasts @ root).T)[0]
        lone_share, silent_share = (np.linalg.eigvalsh(basis.T @ part @ basis)[-1] for part in (lone, silent))
        return float(lone_share), float(silent_share)
