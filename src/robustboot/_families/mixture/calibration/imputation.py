"""The E step with draws in place of expectations, for many chains at once."""

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._types import Flags, Floats

from .complete_data import Parameters, Sums, outer, structured

BLOCK_VALUES = 2**16
MIN_BLOCK_ROWS = 64
CACHED_VALUES = 2**23
FARTHEST = 1e100  # its square is finite
SINGULAR = 1e-10  # a variance below this share of the fitted one has collapsed


class Imputer:
    """Draws the labels and t weights of counted rows. `origins` and `covariances` are the fitted components'."""

    def __init__(self, spec: MixtureSpec, x: Floats, counts: Floats, origins: Floats, covariances: Floats) -> None:
        self.spec, self.x, self.counts, self.origins = spec, x, counts.astype(np.int64), origins
        self.repeats = bool((counts > 1).any())
        k, d = origins.shape
        a, b = np.tril_indices(d + 1)
        needed = (b == 0) | (a == b) | (spec.covariance <= Covariance.TIED)
        self.pairs = a[needed], b[needed]
        self.whiteners = np.linalg.inv(np.linalg.cholesky(covariances))[:, None]
        self.cached = self._products(slice(None)) if k * needed.sum() * len(x) <= CACHED_VALUES else None

    def _products(self, rows: slice) -> Floats:
        """Of (1, x - origin) with itself, as (components, pairs, rows). Distances and sums are linear in them."""
        centred = (self.x[rows].T - self.origins[..., None]).clip(-FARTHEST, FARTHEST)
        padded = np.concatenate([np.ones_like(centred[:, :1]), centred], axis=1)
        return np.asarray(padded[:, self.pairs[0]] * padded[:, self.pairs[1]])

    def _density_terms(self, theta: Parameters) -> tuple[Floats, Floats]:
        """The squared distance's coefficients on the products, and the log density at a distance of zero."""
        (a, b), d = self.pairs, self.x.shape[1]
        roots = np.linalg.cholesky(theta.covariances)
        whiteners = np.linalg.inv(roots)
        affine = np.concatenate([-whiteners @ theta.means[..., None], whiteners], axis=3)
        peaks = np.log(theta.proportions) - np.log(roots.diagonal(0, 2, 3)).sum(axis=2)
        if self.spec.df:
            peaks += gammaln((theta.df + d) / 2) - gammaln(theta.df / 2) - d / 2 * np.log(theta.df)
        return (affine.swapaxes(2, 3) @ affine)[..., a, b] * np.where(a == b, 1, 2), peaks[..., None]

    def _members(self, densities: Floats, total: Floats, counts: Floats, rng: Generator) -> Floats:
        """How many of each row's copies fall to each component."""
        if len(densities) == 1:
            return densities * counts
        if self.repeats:
            drawn = rng.multinomial(counts, np.moveaxis(densities / total, 0, 2))
            return np.ascontiguousarray(np.moveaxis(drawn, 2, 0), float)
        left, beyond = rng.random(total.shape) * total, np.ones(total.shape, bool)
        for own in densities[:-1]:  # in place, which halves the time of a sweep
            left -= own
            own[:] = beyond & (left < 0)
            beyond = left >= 0
        densities[-1] = beyond
        return densities

    def impute(self, theta: Parameters, rng: Generator) -> tuple[Floats, Sums, Flags]:
        """For each chain: the log likelihood, the sums of one draw, and whether those leave no component collapsed."""
        (k, n_chains, d), df = theta.means.shape, theta.df[..., None]
        coefficients, peaks = self._density_terms(theta)
        log_likelihood, sizes, packed = np.zeros(n_chains), np.zeros((k, n_chains)), np.zeros(coefficients.shape)
        step = max(MIN_BLOCK_ROWS, BLOCK_VALUES // (k * n_chains))
        for start in range(0, len(self.x), step):
            rows = slice(start, start + step)
            products = self._products(rows) if self.cached is None else self.cached[..., rows]
            distances = coefficients @ products
            if self.spec.df:
                distances = np.abs(distances) + df
                logs = np.log(distances / df) * (-(df + d) / 2)
            else:
                logs = np.multiply(distances, -0.5, out=distances)
            logs += peaks
            highest = logs.max(axis=0)
            logs -= highest
            densities = np.exp(np.maximum(logs, -100, out=logs), out=logs)  # underflow is slow
            total = densities.sum(axis=0)
            log_likelihood += (highest + np.log(total)) @ self.counts[rows]
            members = self._members(densities, total, self.counts[rows], rng)
            sizes += members.sum(axis=2)
            if self.spec.df:
                members = 2 * rng.standard_gamma(members * ((df + d) / 2)) / distances
            packed += members @ products.swapaxes(1, 2)
        return log_likelihood, *self._sums(sizes, packed)

    def _sums(self, sizes: Floats, packed: Floats) -> tuple[Sums, Flags]:
        (a, b), d, kind = self.pairs, self.x.shape[1], self.spec.covariance
        moments = np.zeros((*sizes.shape, d + 1, d + 1))
        moments[..., a, b] = moments[..., b, a] = packed
        weights = np.maximum(moments[..., 0, 0], 1e-300)
        means, squares = moments[..., 0, 1:] / weights[..., None], moments[..., 1:, 1:]
        scatters = structured(kind, squares - outer(means * np.sqrt(weights)[..., None]))
        enough = sizes.min(axis=0) >= {Covariance.FULL: d + 1, Covariance.TIED: 1}.get(kind, 2)
        rounding = 1e-13 * structured(kind, squares * np.eye(d))
        return Sums(sizes, weights, means, scatters), enough & self.is_regular(scatters - rounding)

    def is_regular(self, matrices: Floats) -> Flags:
        """For each chain, whether every component's matrix is safely positive definite."""
        sizes = np.linalg.eigvalsh(self.whiteners @ matrices @ self.whiteners.swapaxes(2, 3))
        return np.asarray((sizes[..., 0] > np.maximum(SINGULAR, 1e-13 * sizes[..., -1])).all(axis=0))
