"""The degrees of freedom that the design leaves a variance from clusters, whatever the residuals.

If a few clusters decide an estimate, the fit leans towards them, and their residuals can be small by chance. The
residuals' own count of degrees of freedom then misses them. This is Bell and McCaffrey's (2002) count instead, from
each cluster's share of the variance that rows of one spread, and slightly correlated within clusters, would give
(Imbens and Kolesar 2016).
"""

from typing import NamedTuple

import numpy as np

from robustboot._types import Floats, Integers

MIN_LEVERAGE = 0.05  # what a cluster holds of the design in any lesser direction is spread over all the clusters
CORRELATION = 0.03  # fixed, since few clusters could not show it; even so little makes the large ones count for more
CACHED_VALUES = 2**16


def dof_of_shares(shares: Floats, n_clusters: int) -> Floats:
    """Exact for a weighted mean. The last axis holds some clusters' shares, and the rest is spread over all."""
    even = (1 - shares.sum(axis=-1, keepdims=True)).clip(0) / n_clusters
    shares = np.concatenate([shares + even, even], axis=-1).clip(0, 1 - 1e-6)
    copies = np.append(np.ones(shares.shape[-1] - 1), n_clusters - shares.shape[-1] + 1)
    squares = shares * shares
    leaning = squares / (1 - shares)
    return np.asarray(np.maximum(1 / (squares @ copies + (leaning @ copies) ** 2 - leaning**2 @ copies), 1))


def dof_of_sizes(sizes: Floats) -> float:
    """Of a mean of clusters with so many rows."""
    variances = sizes * (1 + CORRELATION * sizes)
    return float(dof_of_shares(variances / variances.sum(), len(sizes)))


def _axes(rows: Floats) -> tuple[Floats, Floats]:
    """Those that the rows span, in columns, and the rows' length along each."""
    values, vectors = np.linalg.eigh(rows.T @ rows)
    present = values > 1e-12 * values[-1]
    return vectors[:, present], np.sqrt(values[present])


class Shares(NamedTuple):
    """Of a linear model's design, for any combination of its coefficients. It has at most 20 columns for each."""

    root: Floats  # of the coefficients' covariance
    directions: Floats  # (coefficients, directions): each cluster's part of that root, end to end
    starts: Integers  # of the clusters that have any
    n_clusters: int

    @staticmethod
    def of(rows: Floats, counts: Floats, root: Floats, cluster: Integers, n_clusters: int) -> "Shares":
        """`rows` is the weighted design times `root`, which need only make it well conditioned."""
        rows = rows / np.abs(rows).max(initial=1e-300)
        totals = np.array([np.bincount(cluster, column * counts) for column in rows.T]).T
        rows = rows * np.sqrt(counts)[:, None]
        axes, lengths = _axes(rows)
        # What a cluster's rows share acts as one more row.
        rows, root = np.vstack([rows, np.sqrt(CORRELATION) * totals]) @ (axes / lengths), root @ (axes / lengths)
        cluster = np.append(cluster, np.arange(len(totals)))
        axes, lengths = _axes(rows)
        rows, root = rows @ (axes / lengths), root @ (axes * lengths)
        large = np.bincount(cluster, np.einsum("ij,ij->i", rows, rows)) > MIN_LEVERAGE
        order = np.flatnonzero(large[cluster])
        order = order[np.argsort(cluster[order], kind="stable")]
        parts = [np.zeros((rows.shape[1], 0))]
        for members in np.split(order, np.flatnonzero(np.diff(cluster[order])) + 1) if len(order) else ():
            _, lengths, axes = np.linalg.svd(rows[members], full_matrices=False)
            # A soft threshold, so that a leverage on the cut cannot make the result jump.
            kept = lengths * np.sqrt((lengths**2 / MIN_LEVERAGE - 1).clip(0, 1))
            if kept.any():
                parts.append((axes.T * kept)[:, kept > 0])
        starts = np.cumsum([part.shape[1] for part in parts])[:-1]
        return Shares(root, root @ np.hstack(parts), starts, n_clusters)

    def dof(self, contrasts: Floats) -> Floats:
        dof = np.full(len(contrasts), np.inf)
        if not len(self.starts):
            return dof
        step = CACHED_VALUES // self.directions.shape[1] + 1
        for start in range(0, len(contrasts), step):
            some = contrasts[start : start + step]
            errors = np.hypot.reduce(some @ self.root, axis=1, keepdims=True).clip(1e-300)
            shares = np.add.reduceat(np.square(some @ self.directions / errors), self.starts, axis=1)
            dof[start : start + step] = dof_of_shares(shares, self.n_clusters)
        return dof

    def independent(self, matrix: Floats) -> Floats:
        """Contrasts that span these, some of which may be zero or repeat others."""
        errors = np.hypot.reduce(matrix @ self.root, axis=1)
        scaled = matrix[errors > 0] / errors[errors > 0, None]
        vectors, lengths, _ = np.linalg.svd(scaled @ self.root, full_matrices=False)
        return np.asarray(vectors[:, lengths > 1e-10].T @ scaled)

    def weakest(self, matrix: Floats) -> Floats:
        """For each cluster, the combination of these contrasts that rests most on it."""
        whitened = np.linalg.solve(np.transpose(np.linalg.qr((matrix @ self.root).T, mode="r")), matrix)
        parts = np.split(whitened @ self.directions, self.starts[1:], axis=1) if len(self.starts) else []
        axes = [np.linalg.svd(part, full_matrices=False)[0][:, 0] for part in parts]
        return np.asarray(np.reshape(axes, (-1, len(matrix))) @ whitened)
