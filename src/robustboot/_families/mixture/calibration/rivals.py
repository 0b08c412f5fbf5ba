"""Simpler mixtures, which show how far a fit's components may be the work of chance."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from robustboot._errors import Status
from robustboot._families.mixture.engines import routines
from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._solve.protocol import Engine

from .complete_data import Parameters
from .frame import Frame

SEED = 0
STARTING_DF = 100.0  # at most: from the normal limit a random walk would take long to return
CLUMP = 10  # for each dimension, the deviance allowed for a chance clump of rows


def _own_entries(spec: MixtureSpec, d: int) -> int:
    """The parameters of a component's covariance that it shares with no other."""
    return {Covariance.FULL: d * (d + 1) // 2, Covariance.TIED: 0, Covariance.DIAG: d}.get(spec.covariance, 1)


def _deviance(engine: Engine, frame: Frame, log_likelihood: float) -> float:
    return 2 * float(frame.counts @ routines(engine).memberships(frame.x, *frame.fit)[0] - log_likelihood)


def has_doubtful_component(engine: Engine, spec: MixtureSpec, frame: Frame) -> bool:
    """Whether one component fewer does nearly as well: by BIC for its place and share, and by AIC for its shape."""
    k, d = frame.fit.means.shape
    if k == 1:
        return False
    fewer = spec._replace(n_components=k - 1, n_starts=spec.n_starts if k > 2 else 1)
    solution = routines(engine).solve(frame.x, frame.counts, fewer, SEED, 1)
    penalty = (d + 1) * np.log(frame.counts.sum()) + 2 * _own_entries(spec, d)
    return bool(solution.status != Status.COLLAPSED and _deviance(engine, frame, solution.log_likelihood) < penalty)


def tied_rival(engine: Engine, spec: MixtureSpec, frame: Frame) -> tuple[Parameters, float] | None:
    """The fit with one covariance for all, if BIC nearly prefers it; and the chance that two labellings part a row.

    Where components overlap, the highest maximum is often a chance clump of a few rows, and chains leave it slowly.
    """
    fit, x, counts = frame.fit, frame.x, frame.counts
    k, d = fit.means.shape
    if k == 1 or spec.covariance == Covariance.TIED or counts.sum() < k * (d + 1):
        return None
    tied = spec._replace(covariance=Covariance.TIED, free_df=False, df=spec.df and min(fit.df.min(), STARTING_DF))
    solution = routines(engine).solve(x, counts, tied, SEED, 1)
    if solution.status == Status.COLLAPSED:
        return None
    n_saved = k * _own_entries(spec, d) - d * (d + 1) // 2
    if not _deviance(engine, frame, solution.log_likelihood) < max(n_saved, 1) * np.log(counts.sum()) + CLUMP * d:
        return None
    proportions, means, entries = np.split(solution.estimate, [k, k + k * d])
    means, covariances = means.reshape(k, d), np.empty((k, d, d))
    a, b = np.tril_indices(d)
    covariances[:, a, b] = covariances[:, b, a] = entries
    order = linear_sum_assignment(((fit.means[:, None] - means) ** 2).sum(axis=2))[1]
    rival = Parameters(proportions[order], means[order], covariances, np.full(k, tied.df or np.inf))
    probabilities = routines(engine).memberships(x, *rival)[1]
    return rival, float(counts @ (1 - (probabilities**2).sum(axis=1)) / counts.sum())
