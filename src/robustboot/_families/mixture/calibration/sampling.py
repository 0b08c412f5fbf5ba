"""Draws of a fit's parameters: where the chains start, and how long they run."""

from typing import NamedTuple

import numpy as np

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
from .rivals import SEED, STARTING_DF, has_doubtful_component, tied_rival
from .structures import structure_of, times

# Gibbs steps alone mix slowly above this missing information, or this chance that two labellings part a row.
SLOW_INFORMATION, SLOW_DISAGREEMENT = 0.6, 0.05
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
    doubtful: bool  # whether the data hardly need one of the components


def _schedule(slow: bool, k: int, n_rows: int, n_params: int) -> Schedule:
    """Long chains where they mix slowly, and fewer where rows or parameters make each step dear."""
    n_chains, n_discarded, n_kept = (32, 50, 100) if slow else (48, 10, 40) if k > 1 else (40, 8, 20)
    n_chains = min(n_chains, max(8, 50_000 // n_rows), max(16, 1000 // n_params))
    n_draws = max(MIN_DRAWS, MAX_STORED_VALUES // n_params)
    return Schedule(min(n_chains, n_draws // n_kept), n_discarded, n_kept)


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
    doubtful = has_doubtful_component(engine, spec, frame)
    starts, slow = [frame.fit], doubtful or missing_information > SLOW_INFORMATION
    if (rival := tied_rival(engine, spec, frame)) is not None:
        starts.append(rival[0])
        slow |= rival[1] > SLOW_DISAGREEMENT
    plan = _schedule(slow, spec.n_components, len(frame.x), len(layout.names))
    chains = _start(spec, frame, starts, plan.n_chains)
    states: list[Parameters] = []
    draws = np.empty((plan.n_kept, plan.n_chains, len(layout.names)))
    for sweep in range(-plan.n_discarded, plan.n_kept):
        if sweep < 0:
            chains.prior.adapt(chains.sums)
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
    return Draws(draws.reshape(-1, len(layout.names)), slow, doubtful)
