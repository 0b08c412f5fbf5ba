"""A mixture estimator as both engines take it, and what they give back."""

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from robustboot._solve.protocol import Linearisation, Solution
from robustboot._solve.student import MIN_FREE_DF
from robustboot._types import Flags, Floats


class Covariance(IntEnum):
    FULL = 0
    TIED = 1
    DIAG = 2
    SPHERICAL = 3


class MixtureSpec(NamedTuple):
    """A mixture estimator. A multivariate t location is a mixture of one."""

    n_components: int
    covariance: Covariance
    df: float  # zero for normal components
    free_df: bool
    n_starts: int
    max_iter: int


def at_a_bound(spec: MixtureSpec, values: Floats) -> Flags:
    """Which of a mixture's values are an estimated df at its floor or at the normal limit."""
    is_df = np.arange(len(values)) >= len(values) - spec.n_components * spec.free_df
    return np.asarray(is_df & (np.isinf(values) | (values < MIN_FREE_DF * (1 + 1e-9))))


class MixtureLinearisation(Linearisation, Protocol):
    @property
    def jacobian(self) -> Floats:
        """Of the EM map, in whatever coordinates the engine uses."""

    def prepare(self) -> None:
        """Make the correction now, so that every worker gets the same one and none needs BLAS."""


class MixtureSolution(Solution, Protocol):
    """Its values are the proportions (of two or more), the means, the covariances, and any free df.

    A covariance is a lower triangle by rows, a diagonal, or one variance; a tied one appears once.
    """

    @property
    def out_of_range(self) -> int:
        """A column in which a variance leaves 1e-280 to 1e280, or a component lies beyond 1e80 spreads; else -1."""

    def linearise(self, correct_scale: bool) -> MixtureLinearisation: ...
