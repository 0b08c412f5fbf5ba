"""What clusters, strata or blocks do to the draws, which take the rows as independent.

The estimator's error is its distance from the centre of the draws, which is known, plus that centre's own error. The
centre is nearly a weighted least squares estimate, with the spreads that the draws found. So its error grows by that
working estimate's design effect, which stays sound where the estimator's own formula does not, as when it rejects
a whole noisy level.
"""

from typing import NamedTuple

import numpy as np

from robustboot._inference.prediction import PooledInfluence
from robustboot._inference.units.influence import hotelling_dof
from robustboot._types import Floats

from .chain import Draws
from .sampling import Posterior

WELSCH = 2.985  # in a row's own spreads; it keeps 95% of the efficiency
LEAST_WEIGHT = 1e-8
MAX_DISTANCE = 20  # in spreads: a row beyond it has the least weight, and its exact place cannot matter


def working_rows(posterior: Posterior, centred: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """The residuals about the centre of the draws, and their precisions. A row that the draws left out gets zeros."""
    draws = posterior.draws
    used = np.isfinite(draws.log_spreads)
    spreads, (about_centre, precisions) = np.exp(draws.log_spreads[used]), np.zeros((2, len(used)))
    distances = (residuals[used] - centred[used] @ (posterior.basis @ draws.means.mean(axis=0))) / spreads
    distances = distances.clip(-MAX_DISTANCE, MAX_DISTANCE)
    about_centre[used] = distances * spreads
    precisions[used] = (np.exp(-np.square(distances / WELSCH)) + LEAST_WEIGHT) / spreads**2
    return about_centre, precisions


def _beyond_rows(of_units: Floats | float, of_rows: Floats | float, dof: float) -> Floats:
    """The degrees of freedom of the widened draws, which have `dof` and already allow for what the rows leave unknown.

    The rows' count stops at two where the design's goes down to one.
    """
    return np.asarray(1 / (np.maximum(1 / of_units - 1 / (of_rows - 1), 0) + 1 / dof)).clip(1)


class DesignEffect(NamedTuple):
    """The working estimate's influence, by the plan's units and by rows."""

    units: PooledInfluence
    rows: PooledInfluence

    def of(self, contrasts: Floats, dof: float) -> tuple[Floats, Floats]:
        """The factor on the error of each one's centre, and its degrees of freedom if the draws have `dof`."""
        of_units, of_rows = (np.hypot.reduce(contrasts @ own.root, axis=1) for own in self)
        ratios = np.divide(of_units, of_rows, out=np.ones(len(contrasts)), where=(of_rows > 0) & (of_units > 0))
        return ratios, _beyond_rows(self.units.dof(contrasts, of_units), self.rows.dof(contrasts, of_rows), dof)

    def least_dof(self, matrix: Floats, dof: float) -> float:
        """Of the combinations of these that rest most on one cluster."""
        if self.units.shares is None or not len(weakest := self.units.shares.weakest(matrix)):
            return np.inf
        of_rows = self.rows.dof(weakest, np.hypot.reduce(weakest @ self.rows.root, axis=1))
        return float(_beyond_rows(self.units.shares.dof(weakest), of_rows, dof).min())

    def widen(self, posterior: Posterior, axes: Floats, matrix: Floats) -> Posterior | None:
        """The draws of `matrix @ coefficients` alone, which are `axes` of the chain's. None for too few units."""
        q, draws = len(matrix), posterior.draws
        root = np.transpose(np.linalg.qr((matrix @ self.rows.root).T, mode="r"))
        whitened = np.linalg.solve(root, matrix)
        vectors, ratios, _ = np.linalg.svd(whitened @ self.units.root, full_matrices=False)
        if q > self.units.max_dof + 0.5 or ratios[-1] <= 1e-7 * ratios[0]:
            return None
        of_units = hotelling_dof(self.units.joint_fourths((vectors / ratios).T @ whitened), q, self.units.max_dof)
        of_rows = hotelling_dof(self.rows.joint_fourths(whitened), q, np.inf)
        # The noise that both covariances share cancels, as far as the rows' makes up the units'.
        dof = max(1 / max(1 / of_units - 1 / of_rows / max(np.mean(ratios**2), 1), 1e-9), q)
        stretch = (root @ (vectors * ratios) @ np.linalg.solve(root.T, vectors).T @ axes).T
        centre = draws.means.mean(axis=0)
        # Hotelling's distribution is that of a multivariate t with these degrees of freedom and this scale.
        own_dof, factor = 1 / (1 / (dof - q + 1) + 1 / posterior.dof), np.sqrt(dof / (dof - q + 1))
        means, roots = axes @ centre + (draws.means - centre) @ stretch * factor, draws.roots @ stretch * factor
        return posterior._replace(draws=Draws(means, roots, *draws[2:]), dof=own_dof)
