"""A mixture's parameters given every row's label and t weight, where the normal theory is exact.

Arrays lead with (components, chains). Each component has its own origin, at its fitted mean.
"""

from typing import NamedTuple

from numpy.random import Generator

from robustboot._families.mixture.spec import Covariance
from robustboot._types import Floats

from .structures import Structure, times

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
    scatters: Floats  # sums of squares and products about the means, constrained as the covariances are


def draw(
    structure: Structure,
    sums: Sums,
    df: Floats,
    rng: Generator,
    *,
    prior_rows: Floats | float = PRIOR_ROWS,
    added_dof: int = 0,
    marginal: bool = False,
) -> Parameters:
    """From the posterior under Jeffreys's priors or, if `marginal`, from Geisser and Cornfield's distribution.

    The first is right for a covariance as a whole, and so for imputing labels and weights. The second gives each
    mean its exact t interval, and each variance its exact chi-squared one.
    """
    shares = rng.standard_gamma(sums.sizes + prior_rows)
    covariances, errors = structure.draw(sums.scatters, sums.sizes - 1 + added_dof, rng, marginal)
    return Parameters(shares / shares.sum(axis=0), sums.means + times(sums.weights**-0.5, errors), covariances, df)


def to_moments(structure: Structure, theta: Parameters) -> Parameters:
    """Each component's part in the mixture's moments of order 0, 1 and 2."""
    second = structure.constrain(times(theta.proportions, theta.covariances + structure.outer(theta.means)))
    return theta._replace(means=times(theta.proportions, theta.means), covariances=second)


def from_moments(structure: Structure, moments: Parameters) -> Parameters:
    shares = moments.proportions
    means = times(1 / shares, moments.means)
    within = moments.covariances - structure.constrain(times(shares, structure.outer(means)))
    tied = structure.kind == Covariance.TIED
    return moments._replace(means=means, covariances=within if tied else times(1 / shares, within))
