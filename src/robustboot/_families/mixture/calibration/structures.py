"""The algebra of a stack of covariances: matrices where the columns may correlate, and else their diagonals.

Arrays lead with (components, chains).
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from robustboot._families.mixture.spec import Covariance
from robustboot._types import Flags, Floats, Integers

SINGULAR = 1e-10  # a variance below this share of the fitted one has collapsed
ROUNDING = 1e-13


def times(factors: Floats, values: Floats) -> Floats:
    """Along the leading axes."""
    return factors.reshape(factors.shape + (1,) * (values.ndim - factors.ndim)) * values


class Structure(ABC):
    """`fitted` holds the fitted covariances, and `pairs` the rows and columns of a covariance's distinct entries."""

    fitted: Floats
    pairs: tuple[Integers, Integers]

    def __init__(self, kind: Covariance) -> None:
        self.kind = kind

    def constrain(self, covariances: Floats) -> Floats:
        """Summed over the components if tied, or averaged over the columns if spherical."""
        if self.kind == Covariance.TIED:
            return np.broadcast_to(covariances.sum(axis=0), covariances.shape)
        if self.kind == Covariance.SPHERICAL:
            return np.broadcast_to(covariances.mean(axis=2, keepdims=True), covariances.shape)
        return covariances

    @abstractmethod
    def outer(self, vectors: Floats) -> Floats: ...

    @abstractmethod
    def pack(self, covariances: Floats) -> Floats:
        """The entries at `pairs`."""

    @abstractmethod
    def unpack(self, entries: Floats) -> Floats: ...

    @abstractmethod
    def invert(self, covariances: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        """The inverses, and their products with the vectors."""

    @abstractmethod
    def log_det(self, covariances: Floats) -> Floats: ...

    @abstractmethod
    def is_regular(self, covariances: Floats, squares: Floats) -> Flags:
        """For each chain, whether all are positive definite, beyond the rounding of the `squares` they came from."""

    @abstractmethod
    def draw(self, scatters: Floats, dof: Floats, rng: Generator, marginal: bool) -> tuple[Floats, Floats]:
        """Inverse Wishart covariances, and a normal vector with each. See `complete_data.draw` for `marginal`."""


class Matrices(Structure):
    def __init__(self, kind: Covariance, fitted: Floats) -> None:
        super().__init__(kind)
        self.fitted, self.d = fitted, fitted.shape[1]
        a, b = np.tril_indices(self.d)
        self.pairs = a, b
        self.whiteners = np.linalg.inv(np.linalg.cholesky(fitted))[:, None]

    def outer(self, vectors: Floats) -> Floats:
        return vectors[..., :, None] * vectors[..., None, :]

    def pack(self, covariances: Floats) -> Floats:
        return covariances[..., self.pairs[0], self.pairs[1]]

    def unpack(self, entries: Floats) -> Floats:
        (a, b), matrices = self.pairs, np.empty((*entries.shape[:-1], self.d, self.d))
        matrices[..., a, b] = matrices[..., b, a] = entries
        return matrices

    def invert(self, covariances: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        precisions = np.linalg.inv(covariances)
        precisions = (precisions + precisions.swapaxes(2, 3)) / 2
        return precisions, (precisions @ vectors[..., None])[..., 0]

    def log_det(self, covariances: Floats) -> Floats:
        return np.asarray(np.linalg.slogdet(covariances)[1])

    def is_regular(self, covariances: Floats, squares: Floats) -> Flags:
        safe = covariances - ROUNDING * squares * np.eye(self.d)
        sizes = np.linalg.eigvalsh(self.whiteners @ safe @ self.whiteners.swapaxes(2, 3))
        return np.asarray((sizes[..., 0] > np.maximum(SINGULAR, ROUNDING * sizes[..., -1])).all(axis=0))

    def draw(self, scatters: Floats, dof: Floats, rng: Generator, marginal: bool) -> tuple[Floats, Floats]:
        d, shape = self.d, scatters.shape
        if self.kind == Covariance.TIED:
            dof, scatters = dof.sum(axis=0, keepdims=True), scatters[:1]
        # Bartlett's decomposition. An inverse Wishart's variances have d - 1 degrees of freedom fewer than it has.
        factors = np.tril(rng.standard_normal(scatters.shape), -1)
        factors[..., range(d), range(d)] = np.sqrt(rng.chisquare(dof[..., None] + marginal * (d - 1) - np.arange(d)))
        roots = np.linalg.cholesky(scatters) @ np.linalg.inv(factors).swapaxes(2, 3)
        vectors = (roots @ rng.standard_normal((*shape[:-1], 1)))[..., 0]
        return np.broadcast_to(roots @ roots.swapaxes(2, 3), shape), vectors


class Diagonals(Structure):
    def __init__(self, kind: Covariance, fitted: Floats) -> None:
        super().__init__(kind)
        self.fitted = fitted
        self.pairs = np.arange(fitted.shape[1]), np.arange(fitted.shape[1])

    def outer(self, vectors: Floats) -> Floats:
        return vectors**2

    def pack(self, covariances: Floats) -> Floats:
        return covariances

    def unpack(self, entries: Floats) -> Floats:
        return entries

    def invert(self, covariances: Floats, vectors: Floats) -> tuple[Floats, Floats]:
        return 1 / covariances, vectors / covariances

    def log_det(self, covariances: Floats) -> Floats:
        return np.asarray(np.log(covariances).sum(axis=2))

    def is_regular(self, covariances: Floats, squares: Floats) -> Flags:
        return np.asarray((covariances > ROUNDING * squares + SINGULAR * self.fitted[:, None]).all(axis=(0, 2)))

    def draw(self, scatters: Floats, dof: Floats, rng: Generator, marginal: bool) -> tuple[Floats, Floats]:
        d = scatters.shape[2]
        if self.kind == Covariance.SPHERICAL:
            variances = scatters * d / rng.chisquare(d * dof)[..., None]
        elif self.kind == Covariance.TIED:
            variances = scatters / rng.chisquare(dof.sum(axis=0)[:, None], scatters.shape[1:])
        else:
            variances = scatters / rng.chisquare(dof[..., None], scatters.shape)
        return variances, np.sqrt(variances) * rng.standard_normal(scatters.shape)


def structure_of(kind: Covariance, fitted: Floats) -> Structure:
    """From the fitted covariances, as (components, d, d)."""
    if kind <= Covariance.TIED and fitted.shape[1] > 1:
        return Matrices(kind, fitted)
    return Diagonals(kind, fitted.diagonal(0, 1, 2).copy())
