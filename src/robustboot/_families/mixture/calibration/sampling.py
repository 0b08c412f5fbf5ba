"""Draws of a fit's parameters: where the chains start, and how long they run."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from robustboot._errors import Status
from robustboot._families.mixture.engines import routines
from robustboot._families.mixture.layout import ParameterLayout
from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._solve.protocol import Engine
from robustboot._solve.student import MIN_FREE_DF
from robustboot._types import Floats

from .chains import Chains, join
from .complete_data import Parameters, Sums, to_moments
from .frame import Frame
from .imputation import Imputer
from .prior import Prior
from .structures import structure_of, times

SEED = 0
STARTING_DF = 100  # at most: from the normal limit a random walk would take long to return
# Gibbs steps alone mix slowly above this missing information, or this chance that two labellings part a row.
SLOW_INFORMATION, SLOW_DISAGREEMENT = 0.6, 0.05
CLUMP = 10  # for each dimension, about the most deviance that a chance clump of rows gains
HISTORY = 8  # sweeps whose states give the ridge steps their directions
MAX_STORED_VALUES = 2**20
MIN_DRAWS = 400


class Schedule(NamedTuple):
    n_chains: int
    n_discarded: int
    n_kept: int


class Draws(NamedTuple):
    values: Floats  # (draws, parameters)
    overlap: bool  # whether components may have swapped their labels


def _schedule(slow: bool, n_rows: int, n_params: int) -> Schedule:
    """Long chains where they mix slowly, and fewer where rows or parameters make each step dear."""
    n_chains, n_discarded, n_kept = (32, 50, 100) if slow else (48, 10, 40)
    n_chains = min(n_chains, max(8, 50_000 // n_rows), max(16, 1000 // n_params))
    n_draws = max(MIN_DRAWS, MAX_STORED_VALUES // n_params)
    return Schedule(min(n_chains, n_draws // n_kept), n_discarded, n_kept)


def _tied_rival(engine: Engine, spec: MixtureSpec, frame: Frame) -> tuple[Parameters, float] | None:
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
    own = counts @ routines(engine).memberships(x, *fit)[0]
    n_entries = {Covariance.FULL: d * (d + 1) // 2, Covariance.DIAG: d}.get(spec.covariance, 1)
    n_saved = k * n_entries - d * (d + 1) // 2
    if not 2 * (own - solution.log_likelihood) < max(n_saved, 1) * np.log(counts.sum()) + CLUMP * d:
        return None
    proportions, means, entries = np.split(solution.estimate, [k, k + k * d])
    means, covariances = means.reshape(k, d), np.empty((k, d, d))
    a, b = np.tril_indices(d)
    covariances[:, a, b] = covariances[:, b, a] = entries
    order = linear_sum_assignment(((fit.means[:, None] - means) ** 2).sum(axis=2))[1]
    rival = Parameters(proportions[order], means[order], covariances, np.full(k, tied.df or np.inf))
    probabilities = routines(engine).memberships(x, *rival)[1]
    return rival, float(counts @ (1 - (probabilities**2).sum(axis=1)) / counts.sum())


def _start(spec: MixtureSpec, frame: Frame, starts: list[Parameters], n_chains: int) -> Chains:
    """The chains take the starts in turn."""
    structure, origins = structure_of(spec.covariance, frame.fit.covariances), frame.fit.means
    starts = [own._replace(covariances=structure_of(spec.covariance, own.covariances).fitted) for own in starts]
    turns = np.arange(n_chains) % len(starts)
    proportions, means, covariances, df = (np.stack(own, axis=1)[:, turns] for own in zip(*starts, strict=True))
    means = means - origins[:, None]
    if spec.covariance == Covariance.SPHERICAL:
        covariances = structure.constrain(covariances)
    theta = Parameters(proportions, means, covariances, df.clip(MIN_FREE_DF, STARTING_DF) if spec.free_df else df)
    imputer = Imputer(spec, structure, frame.x, frame.counts, origins)
    sizes = np.maximum(proportions * frame.counts.sum(), imputer.min_rows)
    sums = Sums(sizes, sizes, means, structure.constrain(times(sizes, covariances)))
    return Chains(imputer, Prior(structure, frame.fit, n_chains), theta, sums, np.random.default_rng(SEED))


def sample(
    engine: Engine, spec: MixtureSpec, layout: ParameterLayout, frame: Frame, missing_information: float
) -> Draws:
    starts, slow = [frame.fit], missing_information > SLOW_INFORMATION
    if (rival := _tied_rival(engine, spec, frame)) is not None:
        starts.append(rival[0])
        slow |= rival[1] > SLOW_DISAGREEMENT
    plan = _schedule(slow, len(frame.x), len(layout.names))
    chains = _start(spec, frame, starts, plan.n_chains)
    states: list[Parameters] = []
    draws = np.empty((plan.n_kept, plan.n_chains, len(layout.names)))
    for sweep in range(-plan.n_discarded, plan.n_kept):
        chains.gibbs_step()
        if spec.free_df:
            chains.df_step()
        if slow:
            if sweep < 0:  # the proposals stop adapting once draws are kept
                states = [*states[1 - HISTORY :], to_moments(chains.structure, chains.theta)]
                history = join(states)
            chains.ridge_step(history)
        if sweep >= 0:
            frame.report(chains.report(), chains.structure, layout, spec.free_df, draws[sweep])
    return Draws(draws.reshape(-1, len(layout.names)), slow)
