"""Markov chains over a mixture's parameters, labels and t weights.

As in Wasserman (2000), labellings that would collapse a component are left out, which makes the posterior proper.
"""

from typing import TypeVar

import numpy as np
from numpy.random import Generator

from robustboot._types import Flags, Floats

from . import complete_data
from .complete_data import Parameters, Sums
from .imputation import Imputer
from .prior import Prior, log_density_of_log_df
from .structures import times

State = TypeVar("State", Parameters, Sums)


def _choose(chosen: Flags, new: State, old: State) -> State:
    """Chain by chain."""
    return type(old)(*(np.where(chosen.reshape(-1, *[1] * (a.ndim - 2)), a, b) for a, b in zip(new, old, strict=True)))


def join(states: list[Parameters]) -> Parameters:
    """As the state of more chains."""
    return Parameters(*(np.concatenate(values, axis=1) for values in zip(*states, strict=True)))


class Chains:
    """They start at `theta`, with `sums` to fall back on until a first draw of the labels is admitted."""

    def __init__(self, imputer: Imputer, prior: Prior, theta: Parameters, sums: Sums, rng: Generator) -> None:
        self.imputer, self.prior, self.structure, self.rng = imputer, prior, imputer.structure, rng
        self.theta, self.sums = theta, sums
        self._impute()

    def _is_regular(self, theta: Parameters) -> Flags:
        return self.structure.is_regular(theta.covariances, np.abs(theta.covariances))

    def _impute(self) -> None:
        self.log_likelihood, sums, admitted = self.imputer.impute(self.theta, self.rng)
        self.sums = _choose(admitted, sums, self.sums)

    def _metropolis(self, proposal: Parameters, log_prior_ratio: Floats) -> None:
        """The labels and weights are drawn afresh with the proposal, so they cancel from the ratio."""
        log_likelihood, sums, admitted = self.imputer.impute(proposal, self.rng)
        log_ratio = log_likelihood - self.log_likelihood + log_prior_ratio
        accepted = admitted & (log_ratio > -self.rng.standard_exponential(len(admitted)))
        self.theta, self.sums = _choose(accepted, proposal, self.theta), _choose(accepted, sums, self.sums)
        self.log_likelihood = np.where(accepted, log_likelihood, self.log_likelihood)

    def gibbs_step(self) -> None:
        """EM's two steps, with draws. Like EM, it is slow where much information is missing."""
        theta = self.prior.draw_posterior(self.theta, self.sums, self.rng)
        self.theta = _choose(self._is_regular(theta), theta, self.theta)
        self._impute()

    def df_step(self) -> None:
        """A random walk in one component's log df, with steps of many sizes."""
        df = self.theta.df.copy()
        k, n_chains = df.shape
        steps = self.rng.standard_normal(n_chains) * self.rng.uniform(0.2, 2, n_chains)
        df[self.rng.integers(k, size=n_chains), range(n_chains)] *= np.exp(steps)
        self._metropolis(self.theta._replace(df=df), log_density_of_log_df(df) - log_density_of_log_df(self.theta.df))

    def ridge_step(self, history: Parameters) -> None:
        """Move by part of the difference of two earlier states (ter Braak and Vrugt 2008), given as moments.

        Overlapping components can trade rows so long as the mixture keeps its mean and covariance. In the moments
        that ridge is straight, so differences lie along it.
        """
        structure, n_chains = self.structure, len(self.log_likelihood)
        first, second = self.rng.integers(history.df.shape[1], size=(2, n_chains))
        lengths = np.exp(self.rng.uniform(np.log(0.15), 0, n_chains))
        now = complete_data.to_moments(structure, self.theta)
        shares, means, squares = (
            own + times(lengths[None], past[:, first] - past[:, second])
            for own, past in zip(now[:3], history[:3], strict=True)
        )
        inside = np.asarray((shares > 0).all(axis=0))
        proposal = complete_data.from_moments(
            structure, _choose(inside, Parameters(shares, means, squares, now.df), now)
        )
        proposal = _choose(inside & self._is_regular(proposal), proposal, self.theta)
        new, old = (self.prior.log_density_of_moments(theta) for theta in (proposal, self.theta))
        self._metropolis(proposal, new - old)

    def report(self) -> Parameters:
        """One draw for each chain, of the kind that gives single parameters their intervals."""
        return complete_data.draw(self.structure, self.sums, self.theta.df, self.rng, marginal=True)
