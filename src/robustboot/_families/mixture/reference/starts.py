"""Where EM starts: k-means from the seeds of k-means++ (Arthur and Vassilvitskii 2007), or rows at random."""

import numpy as np

from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._solve.reference.quantiles import median
from robustboot._solve.reference.random import uniforms
from robustboot._types import Floats

from .components import Components

N_TRIALS = 3  # draws for each seed, of which the best is kept
N_LLOYD_STEPS = 10


def _distances(x: Floats, centres: Floats) -> Floats:
    return np.asarray(np.sum((x - centres[:, None]) ** 2, axis=2))


def _draw(x: Floats, weights: Floats, chances: Floats) -> Floats:
    rows = np.cumsum(weights).searchsorted(chances * weights.sum(), "right")
    return np.asarray(x[rows.clip(max=len(x) - 1)])


def _round_components(spec: MixtureSpec, sizes: Floats, centres: Floats, variances: Floats) -> Components:
    covariances = (variances + 1e-16)[:, None, None] * np.eye(centres.shape[1])
    return Components(sizes / sizes.sum(), centres, covariances, np.full(len(sizes), spec.df or np.inf))


def k_means(x: Floats, counts: Floats, spec: MixtureSpec, key: int) -> Components:
    k = spec.n_components
    chances = uniforms(key, N_TRIALS * k).reshape(k, N_TRIALS)
    centres = _draw(x, counts, chances[0, :1])
    for own in chances[1:]:
        nearest = _distances(x, centres).min(axis=0)
        trials = _draw(x, counts * nearest, own)
        centres = np.vstack([centres, trials[np.argmin(np.minimum(_distances(x, trials), nearest) @ counts)]])
    for _ in range(N_LLOYD_STEPS):
        distances = _distances(x, centres)
        members = counts * (distances.argmin(axis=0) == np.arange(k)[:, None])
        sizes, squares = members.sum(axis=1), members @ distances.min(axis=0)
        centres[sizes > 0] = members[sizes > 0] @ x / sizes[sizes > 0, None]
    pooled = squares.sum() / counts.sum()
    variances = np.full(k, pooled) if spec.covariance == Covariance.TIED else (squares + pooled) / (sizes + 1)
    return _round_components(spec, sizes + 1, centres, variances / x.shape[1])


def random_rows(x: Floats, counts: Floats, spec: MixtureSpec, key: int) -> Components:
    """k-means++ gives each far outlier a component of its own, and this does not."""
    centres, ones = _draw(x, counts, uniforms(key, spec.n_components)), np.ones(spec.n_components)
    variance = median(_distances(x, centres).min(axis=0), counts) / x.shape[1]
    return _round_components(spec, ones, centres, (variance or 1) * ones)


def medians(x: Floats, counts: Floats, spec: MixtureSpec) -> Components:
    """For one component. Under one degree of freedom it can have several maxima, and this start chooses one."""
    centres = np.array([median(column, counts) for column in x.T])
    spreads = np.array([median(sizes, counts) for sizes in np.abs(x - centres).T])
    variances = np.where(spreads > 1e-9, spreads**2, 1)
    return Components(np.ones(1), centres[None], np.diag(variances)[None], np.array([spec.df or np.inf]))
