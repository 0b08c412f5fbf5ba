"""A mixture's parameters given every row's label and t weight, where the normal theory is exact.

Arrays lead with (components, chains). Each component has its own origin, at its fitted mean.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from robustboot._families.mixture.spec import Covariance
from robustboot._types import Floats

PRIOR_ROWS = 0.5  # Jeffreys's Dirichlet prior on the proportions


class Parameters(NamedTuple):
    proportions: Floats
    means: Floats
    covariances: Floats
    df: Floats  # infinite for a normal component


class Sums(NamedTuple):
    """The sufficient statistics of rows with labels and weights."""

    sizes: Floats
    weights: Floats
    means: Floats
    scatters: Floats  # sums of squares and products about the means, in the model's structure


def outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


def structured(kind: Covariance, matrices: Floats) -> Floats:
    """Summed over components if tied, or cut to a diagonal, or to its mean."""
    d = matrices.shape[-1]
    if kind == Covariance.TIED:
        return np.broadcast_to(matrices.sum(axis=0), matrices.shape)
    if kind == Covariance.SPHERICAL:
        return np.asarray(np.trace(matrices, axis1=2, axis2=3)[..., None, None] / d * np.eye(d))
    return matrices * np.eye(d) if kind == Covariance.DIAG else matrices


def _covariance_roots(kind: Covariance, sums: Sums, rng: Generator, marginal: bool) -> Floats:
    k, n_chains, d = sums.means.shape
    dof, scatters = sums.sizes[..., None] - 1, sums.scatters
    if kind == Covariance.DIAG:
        return np.sqrt(scatters / rng.chisquare(dof, (k, n_chains, d))[..., None])
    if kind == Covariance.SPHERICAL:
        return np.sqrt(scatters * d / rng.chisquare(d * dof)[..., None])
    if kind == Covariance.TIED:
        dof, scatters = dof.sum(axis=0, keepdims=True), scatters[:1]
    # Bartlett's decomposition of an inverse Wishart, whose variances have d - 1 degrees of freedom fewer than it.
    factors = np.tril(rng.standard_normal(scatters.shape), -1)
    factors[..., range(d), range(d)] = np.sqrt(rng.chisquare(dof + marginal * (d - 1) - np.arange(d)))
    roots = np.linalg.cholesky(scatters) @ np.linalg.inv(factors).swapaxes(2, 3)
    return np.broadcast_to(roots, (k, n_chains, d, d))


def draw(kind: Covariance, sums: Sums, df: Floats, rng: Generator, *, marginal: bool = False) -> Parameters:
    """From the posterior under Jeffreys's priors or, if `marginal`, from Geisser and Cornfield's distribution.

    The first is right for a covariance as a whole, and so for imputing labels and weights. The second gives each
    mean its exact t interval, and each variance its exact chi-squared one.
    """
    shares, roots = rng.standard_gamma(sums.sizes + PRIOR_ROWS), _covariance_roots(kind, sums, rng, marginal)
    shifts = (roots @ rng.standard_normal((*sums.means.shape, 1)))[..., 0] / np.sqrt(sums.weights)[..., None]
    return Parameters(shares / shares.sum(axis=0), sums.means + shifts, roots @ roots.swapaxes(2, 3), df)


def to_moments(kind: Covariance, theta: Parameters) -> Parameters:
    """Each component's part in the mixture's moments of order 0, 1 and 2."""
    shares = theta.proportions[..., None]
    second = structured(kind, shares[..., None] * (theta.covariances + outer(theta.means)))
    return theta._replace(means=shares * theta.means, covariances=second)


def from_moments(kind: Covariance, moments: Parameters) -> Parameters:
    shares = moments.proportions[..., None]
    means = moments.means / shares
    within = moments.covariances - structured(kind, shares[..., None] * outer(means))
    return moments._replace(means=means, covariances=within if kind == Covariance.TIED else within / shares[..., None])


def log_prior_of_moments(kind: Covariance, theta: Parameters) -> Floats:
    """Jeffreys's priors, as a density in the coordinates of `to_moments`."""
    k, _, d = theta.means.shape
    power, n_own = {
        Covariance.FULL: ((d + 1) / 2, d * (d + 1) // 2),
        Covariance.TIED: ((d + 1) / 2 / k, 0),
        Covariance.DIAG: (1, d),
        Covariance.SPHERICAL: (1 / d, 1),
    }[kind]
    log_sizes = np.linalg.slogdet(theta.covariances)[1]
    return np.asarray(((PRIOR_ROWS - 1 - d - n_own) * np.log(theta.proportions) - power * log_sizes).sum(axis=0))
