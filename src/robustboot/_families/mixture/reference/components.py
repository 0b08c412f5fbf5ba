"""A mixture's parameters: their density, and their coordinates."""

import math
from typing import NamedTuple

import numpy as np

from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._solve.reference.student import MAX_DF, log_density
from robustboot._types import Floats


class Components(NamedTuple):
    proportions: Floats
    means: Floats
    covariances: Floats
    df: Floats  # infinite for a normal component
    collapsed: bool = False


def memberships(
    x: Floats, proportions: Floats, means: Floats, covariances: Floats, df: Floats
) -> tuple[Floats, Floats, Floats]:
    """The rows' log densities, and by component their probabilities and squared Mahalanobis distances."""
    d = x.shape[1]
    roots = np.linalg.cholesky(covariances)
    with np.errstate(over="ignore", invalid="ignore"):
        whitened = np.linalg.inv(roots) @ (x - means[:, None]).transpose(0, 2, 1)
        distances = np.fmin(np.sum(whitened**2, axis=1), 1e290)
    logs = np.array(
        [
            log_density(own, distance, d) if own < math.inf else -(distance + d * math.log(2 * math.pi)) / 2
            for own, distance in zip(df, distances, strict=True)
        ]
    )
    logs += (np.log(proportions) - np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1))[:, None]
    densities = np.exp(logs - logs.max(axis=0))
    return (
        logs.max(axis=0) + np.log(densities.sum(axis=0)),
        (densities / densities.sum(axis=0)).T,
        distances.T,
    )


def floored_factors(covariance: Floats) -> tuple[Floats, Floats, bool]:
    """L and D of L D L', with each conditional variance in D kept above its floor; and whether any met it."""
    d, rest = len(covariance), covariance.copy()
    floors = np.maximum(1e-18, 1e-11 * np.diag(covariance))
    lower, variances = np.eye(d), np.zeros(d)
    for a in range(d):
        variances[a] = max(rest[a, a], floors[a])
        lower[a + 1 :, a] = rest[a + 1 :, a] / variances[a]
        rest -= np.outer(lower[:, a], lower[:, a]) * variances[a]
    return lower, variances, bool((variances == floors).any())


def _distinct(spec: MixtureSpec, matrices: Floats) -> Floats:
    a, b = np.tril_indices(matrices.shape[1])
    entries = matrices[: 1 if spec.covariance == Covariance.TIED else None, a, b]
    if spec.covariance <= Covariance.TIED:
        return entries.ravel()
    return entries[:, a == b][:, : 1 if spec.covariance == Covariance.SPHERICAL else None].ravel()


def describe(spec: MixtureSpec, components: Components, centre: Floats, unit: Floats) -> Floats:
    """The values that the user sees."""
    proportions, means, covariances, df, _ = components
    return np.concatenate(
        [
            proportions if len(proportions) > 1 else [],
            (centre + unit * means).ravel(),
            _distinct(spec, covariances * np.outer(unit, unit)),
            np.where(df < 2 * MAX_DF, df, np.inf) if spec.free_df else [],
        ]
    )


def unconstrain(spec: MixtureSpec, components: Components) -> Floats:
    """Coordinates in which every point is a valid mixture: logarithms, and log D and L for L D L'."""
    factors = [floored_factors(covariance) for covariance in components.covariances]
    scatters = np.array([np.tril(lower, -1) + np.diag(np.log(variances)) for lower, variances, _ in factors])
    free = np.log(components.df) if spec.free_df else np.zeros(0)
    return np.concatenate([np.log(components.proportions), components.means.ravel(), _distinct(spec, scatters), free])


def constrain(spec: MixtureSpec, d: int, theta: Floats) -> Components:
    k = spec.n_components
    logs, means, scatters, free = np.split(theta, [k, k + k * d, len(theta) - k * spec.free_df])
    matrices = np.zeros((k, d, d))
    a, b = np.tril_indices(d) if spec.covariance <= Covariance.TIED else np.diag_indices(d)
    matrices[:, a, b] = scatters.reshape(1 if spec.covariance == Covariance.TIED else k, -1)
    lower, variances = np.tril(matrices, -1) + np.eye(d), np.exp(np.diagonal(matrices, axis1=1, axis2=2))
    return Components(
        np.exp(logs - np.logaddexp.reduce(logs)),
        means.reshape(k, d),
        lower * variances[:, None] @ lower.transpose(0, 2, 1),
        np.exp(np.minimum(free, 40)) if spec.free_df else np.full(k, spec.df or np.inf),
    )


def axes(spec: MixtureSpec, components: Components) -> Floats:
    """In columns, unconstrained changes that each move a component by about its width along its own axes."""
    from scipy.linalg import block_diag

    k, d = components.means.shape
    roots, below = np.linalg.cholesky(components.covariances), np.tril_indices(d)

    def change(root: Floats, a: int, b: int) -> Floats:
        factor = np.zeros((d, d))
        factor[:, b] = np.eye(d)[a] if a == b else root[:, a] / root[b, b]
        return factor[below]

    scatters = [np.transpose([change(root, int(a), int(b)) for a, b in zip(*below, strict=True)]) for root in roots]
    if spec.covariance != Covariance.FULL:
        plain = np.eye(len(_distinct(spec, components.covariances)))
        scatters = [scatters[0] if spec.covariance == Covariance.TIED else plain]
    df_sizes = np.where(components.df < 2 * MAX_DF, np.maximum(1, components.df / 100), 1)
    free = [np.diag(df_sizes)] if spec.free_df else []
    return np.asarray(block_diag(np.eye(k), *roots, *scatters, *free))


def rounding(components: Components) -> float:
    """The error of an EM step, in widths of a component. It grows with collinearity, and far from the origin."""
    whiteners = np.linalg.inv(np.linalg.cholesky(components.covariances))
    condition = np.max(whiteners**2 * components.covariances.diagonal(0, 1, 2)[:, None])
    distance = np.abs(whiteners * components.means[:, None]).max()
    return 1e-15 * float(max(100, condition / 5, distance))
