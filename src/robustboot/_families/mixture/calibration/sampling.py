"""Draws of a fit's parameters, which depend on the data and not on how they were laid out."""

from typing import NamedTuple

import numpy as np

from robustboot._families.mixture.layout import ParameterLayout
from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._solve.student import MIN_FREE_DF
from robustboot._types import Floats, Integers

from .chains import Chains
from .complete_data import Parameters, Sums, structured, to_moments
from .imputation import FARTHEST, Imputer

SEED = 0
STARTING_DF = 100  # at most: from the normal limit a random walk would take long to return
SLOW = 0.6  # missing information, above which Gibbs steps alone mix slowly
MAX_STORED_VALUES = 2**24
MIN_DRAWS = 200


class Schedule(NamedTuple):
    n_chains: int
    n_discarded: int
    n_kept: int
    follow_ridges: bool


def schedule(spec: MixtureSpec, n_rows: int, n_params: int, missing_information: float) -> Schedule:
    """Long chains where they mix slowly, and fewer where rows or parameters make each step dear."""
    slow = spec.n_components > 1 and missing_information > SLOW
    n_discarded, n_kept = (50, 100) if slow else (15, 35)
    n_chains = min(32 if slow else 64, max(8, 50_000 // n_rows))
    n_draws = max(MIN_DRAWS, MAX_STORED_VALUES // n_params)
    n_chains = max(4, min(n_chains, n_draws // n_kept))
    return Schedule(n_chains, n_discarded, min(n_kept, -(-n_draws // n_chains)), slow)


def _own_frame(x: Floats, counts: Floats, fit: Parameters) -> tuple[Floats, Integers, Integers]:
    """The columns' units, and an order for the columns and the components, that the data alone decide."""
    unit = np.exp(np.log(fit.covariances.diagonal(0, 1, 2)).mean(axis=0) / 2)
    with np.errstate(over="ignore"):  # any bounded function without symmetry tells the columns apart
        columns = np.argsort(counts @ np.arctan((x - fit.proportions @ fit.means) / unit + 1))
    return unit[columns], columns, np.lexsort(fit.means[:, columns].T)


def _distinct_rows(x: Floats, counts: Floats) -> tuple[Floats, Floats]:
    order = np.flatnonzero(counts)
    order = order[np.lexsort(x[order].T)]
    x = x[order]
    firsts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
    return x[firsts], np.add.reduceat(counts[order], firsts)


def _start(spec: MixtureSpec, imputer: Imputer, fit: Parameters, n_chains: int) -> Chains:
    df = fit.df.clip(MIN_FREE_DF, STARTING_DF) if spec.free_df else fit.df
    start = fit._replace(means=np.zeros_like(fit.means), df=df)
    theta = Parameters(*(np.repeat(values[:, None], n_chains, axis=1) for values in start))
    sizes = theta.proportions * imputer.counts.sum()
    scatters = structured(spec.covariance, sizes[..., None, None] * theta.covariances)
    return Chains(imputer, theta, Sums(sizes, sizes, theta.means, scatters), np.random.default_rng(SEED))


def _join(states: list[Parameters]) -> Parameters:
    return Parameters(*(np.concatenate(values, axis=1) for values in zip(*states, strict=True)))


def sample(
    spec: MixtureSpec, layout: ParameterLayout, x: Floats, counts: Floats, fit: Parameters, missing_information: float
) -> Floats:
    """As (draws, parameters). Components that overlap may have swapped their labels."""
    unit, columns, components = _own_frame(x, counts, fit)
    x, counts = _distinct_rows(x[:, columns], counts)
    with np.errstate(over="ignore"):
        x = (x / unit).clip(-FARTHEST, FARTHEST)
    origins = fit.means[np.ix_(components, columns)] / unit
    covariances = fit.covariances[np.ix_(components, columns, columns)] / np.outer(unit, unit)
    start = Parameters(fit.proportions[components], origins, covariances, fit.df[components])

    plan = schedule(spec, len(x), len(layout.names), missing_information)
    chains = _start(spec, Imputer(spec, x, counts, origins, covariances), start, plan.n_chains)
    states: list[Parameters] = []
    history, draws = None, np.empty((plan.n_kept, plan.n_chains, len(layout.names)))
    k, d = origins.shape
    mean_places = (k if k > 1 else 0) + d * components[:, None] + columns
    covariance_places = layout.covariance[np.ix_(components, columns, columns)]
    free = covariance_places >= 0
    for sweep in range(-plan.n_discarded, plan.n_kept):
        chains.gibbs_step()
        if spec.free_df:
            chains.df_step()
        if plan.follow_ridges:
            if sweep <= 0:  # the proposals stop adapting once draws are kept
                states.append(to_moments(spec.covariance, chains.theta))
                history = _join(states[len(states) // 2 :][-8:])
            chains.ridge_step(history)
        if sweep >= 0:
            theta, values = Parameters(*(own.swapaxes(0, 1) for own in chains.report())), draws[sweep]
            if k > 1:
                values[:, components] = theta.proportions
            values[:, mean_places] = (theta.means + origins) * unit
            values[:, covariance_places[free]] = (theta.covariances * np.outer(unit, unit))[:, free]
            if spec.free_df:
                values[:, components - k] = theta.df
    return draws.reshape(-1, len(layout.names))
