"""A mixture's whitened coordinates, in which its complete-data information is diagonal.

They stand in theta's order: the log proportions; m, for a mean moved by R m; the distinct entries of S, for a
covariance R (I + S) R'; and any log df. R is the fitted covariance's Cholesky factor. Changes are held in columns.
"""

from typing import TYPE_CHECKING

import numpy as np

from robustboot._families.mixture.spec import Covariance
from robustboot._types import Floats

if TYPE_CHECKING:
    from .solution import Mixture


class Axes:
    def __init__(self, mixture: "Mixture") -> None:
        spec, self.theta, self.whiteners = mixture.spec, mixture.theta, mixture.whiteners()
        self.k, self.d, _ = k, d, _ = self.whiteners.shape
        self.covariance, self.triangular = spec.covariance, spec.covariance <= Covariance.TIED
        self.n_scatters = 1 if spec.covariance == Covariance.TIED else k
        pattern = np.tri(d) if self.triangular else np.eye(d if spec.covariance == Covariance.DIAG else 1)
        self.a, self.b = np.nonzero(pattern)
        self.diagonal = self.a == self.b
        self.means = slice(k, k + k * d)
        self.scatters = slice(self.means.stop, self.means.stop + self.n_scatters * len(self.a))
        self.dfs = slice(self.scatters.stop, len(self.theta))

        # Each component's own coordinates are 1 + d + its scatter's + any df, at these places among all.
        every = np.arange(len(self.theta))
        scatters = np.resize(every[self.scatters], (k, len(self.a)))
        runs = every[:k, None], every[self.means].reshape(k, d), scatters, every[self.dfs].reshape(k, -1)
        self.places, self.own_scatter = np.hstack(runs), slice(1 + d, 1 + d + len(self.a))

        self.estimate = self._with_proportions(mixture.estimate)
        self.roots: Floats = np.linalg.inv(self.whiteners) * np.tri(d)
        variances = self.estimate[scatters[0, self.diagonal]]
        self.unit: Floats = np.sqrt(variances) / np.linalg.norm(self.roots[0], axis=1)  # of the user's columns

    def _with_proportions(self, values: Floats) -> Floats:
        """A lone component reports no proportion."""
        return values if self.k > 1 else np.concatenate([np.ones_like(values[:1]), values])

    def pool(self, own: Floats) -> Floats:
        """From (components, own coordinates, columns) to all coordinates."""
        pooled = np.empty((len(self.theta), own.shape[2]))
        pooled[self.places] = own
        if self.covariance == Covariance.TIED:
            pooled[self.scatters] = own[:, self.own_scatter].sum(axis=0)
        return pooled

    def products(self, rows: Floats) -> Floats:
        """Half the derivative of z'Sz by the entries of S, for rows z as (components, d, rows)."""
        if self.covariance == Covariance.SPHERICAL:
            return np.asarray(np.sum(rows * rows, axis=1, keepdims=True) / 2)
        products = rows.take(self.a, axis=1) * rows.take(self.b, axis=1)
        products[:, self.diagonal] /= 2
        return products

    def _lower(self, changes: Floats) -> Floats:
        """The scatters' entries as lower triangles, of shape (scatters, d, d, columns)."""
        lower = np.zeros((self.n_scatters, self.d, self.d, changes.shape[1]))
        lower[:, self.a, self.b] = changes[self.scatters].reshape(self.n_scatters, len(self.a), -1)
        return lower

    def _times(self, factors: Floats, matrices: Floats) -> Floats:
        return (factors[: self.n_scatters] @ matrices.reshape(self.n_scatters, self.d, -1)).reshape(matrices.shape)

    def _shear(self, factors: Floats, changes: Floats) -> Floats:
        """theta holds a covariance as log D and L of L D L'. Then dlog D = diag(S) and dL = R tril(S, -1) / sqrt(D)."""
        moved, m = changes.copy(), changes.shape[1]
        moved[self.means] = (factors @ changes[self.means].reshape(self.k, self.d, m)).reshape(-1, m)
        if self.triangular:
            lower, each = self._lower(changes), np.arange(self.d)
            logs, lower[:, each, each] = lower[:, each, each], 0
            lower = self._times(factors, lower) / factors[: self.n_scatters, None, each, each, None]
            lower[:, each, each] = logs
            moved[self.scatters] = lower[:, self.a, self.b].reshape(-1, m)
        return moved

    def to_theta(self, changes: Floats) -> Floats:
        return self._shear(self.roots, changes)

    def from_theta(self, changes: Floats) -> Floats:
        return self._shear(self.whiteners, changes)

    def to_values(self, changes: Floats) -> Floats:
        """The changes in what the user sees."""
        k, m, roots = self.k, changes.shape[1], self.unit[:, None] * self.roots
        values = changes * np.where(np.isinf(self.estimate), 0, self.estimate)[:, None]  # for those held as logarithms
        values[:k] -= self.estimate[:k, None] * values[:k].sum(axis=0)
        values[self.means] = (roots @ changes[self.means].reshape(k, self.d, m)).reshape(-1, m)
        if self.triangular:
            entries = np.empty((self.d, self.d), np.intp)
            entries[self.a, self.b] = entries[self.b, self.a] = np.arange(len(self.a))
            symmetric = changes[self.scatters].reshape(self.n_scatters, -1, m).take(entries, axis=1)
            covariances = roots[: self.n_scatters, None] @ self._times(roots, symmetric)
            values[self.scatters] = covariances[:, self.a, self.b].reshape(-1, m)
        return values[k == 1 :]
