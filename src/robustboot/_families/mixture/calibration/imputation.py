"""The E step with draws in place of expectations, for many chains at once."""

import numpy as np
from numpy.random import Generator
from scipy.special import betaln, gammaln

from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._types import Flags, Floats

from .complete_data import Parameters, Sums
from .structures import Structure, times

BLOCK_VALUES = 2**16
MIN_BLOCK_ROWS = 64
CACHED_VALUES = 2**21


class Imputer:
    """Draws the labels and t weights of counted rows. `origins` are the fitted means."""

    def __init__(self, spec: MixtureSpec, structure: Structure, x: Floats, counts: Floats, origins: Floats) -> None:
        self.spec, self.structure, self.x, self.counts, self.origins = spec, structure, x, counts, origins
        self.repeats = bool((counts > 1).any())
        k, d = origins.shape
        self.min_rows = {Covariance.FULL: d + 1, Covariance.TIED: 1}.get(spec.covariance, 2)
        self.n_products = 1 + d + len(structure.pairs[0])
        self.cached = self._products(slice(None)) if k * self.n_products * len(x) <= CACHED_VALUES else None

    def _products(self, rows: slice) -> Floats:
        """Of order 0, 1 and 2 about the origins, as (components, products, rows). Distances are linear in them."""
        (a, b), centred = self.structure.pairs, np.ascontiguousarray(self.x[rows].T) - self.origins[..., None]
        return np.concatenate([np.ones_like(centred[:, :1]), centred, centred[:, a] * centred[:, b]], axis=1)

    def _density_terms(self, theta: Parameters) -> tuple[Floats, Floats]:
        """The squared distance's coefficients on the products, and the log density at a distance of zero."""
        (a, b), d = self.structure.pairs, self.x.shape[1]
        precisions, linear = self.structure.invert(theta.covariances, theta.means)
        constant = (linear * theta.means).sum(axis=2, keepdims=True)
        quadratic = self.structure.pack(precisions) * np.where(a == b, 1, 2)
        peaks = np.log(theta.proportions) - self.structure.log_det(theta.covariances) / 2
        if self.spec.df:
            peaks += gammaln(d / 2) - betaln(theta.df / 2, d / 2) - d / 2 * np.log(theta.df)
        return np.concatenate([constant, -2 * linear, quadratic], axis=2), peaks[..., None]

    def _members(self, densities: Floats, total: Floats, counts: Floats, rng: Generator) -> Floats:
        """How many of each row's copies fall to each component."""
        if len(densities) == 1:
            return densities * counts
        if self.repeats:
            drawn = rng.multinomial(counts.astype(np.int64), np.moveaxis(densities / total, 0, 2))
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
        step = max(MIN_BLOCK_ROWS, BLOCK_VALUES // (k * max(n_chains, self.n_products)))
        for start in range(0, len(self.x), step):
            rows = slice(start, start + step)
            products = self._products(rows) if self.cached is None else self.cached[..., rows]
            distances = coefficients @ products
            if self.spec.df:
                logs = np.log1p(np.abs(distances, out=distances) / df) * (-(df + d) / 2)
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
                members = 2 * rng.standard_gamma(members * ((df + d) / 2)) / (df + distances)
            packed += members @ products.swapaxes(1, 2)
        return log_likelihood, *self._sums(sizes, packed)

    def _sums(self, sizes: Floats, packed: Floats) -> tuple[Sums, Flags]:
        structure, d = self.structure, self.x.shape[1]
        weights = np.maximum(packed[..., 0], 1e-300)
        means, squares = packed[..., 1 : 1 + d] / weights[..., None], structure.unpack(packed[..., 1 + d :])
        scatters = structure.constrain(squares - structure.outer(times(np.sqrt(weights), means)))
        admitted = (sizes.min(axis=0) >= self.min_rows) & structure.is_regular(scatters, structure.constrain(squares))
        return Sums(sizes, weights, means, scatters), admitted
