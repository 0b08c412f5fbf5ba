"""What an engine hands to the rest of the package: a solution, its linearisation, and replicates.

Every estimator is a fixed point `theta = g(theta; c)` for rows with case counts `c`.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Counts, Flags, Floats, Integers, Statuses


class Replicates(NamedTuple):
    """A row for each resample. The values of one that failed are NaN.

    A SINGULAR one has numbers, but others would fit it as well. Its `drift` is a direction in which the leading
    values can move for free, chosen so that whatever the resample leaves open changes along it.
    """

    values: Floats
    statuses: Statuses
    drift: Floats | None = None


class Linearisation(Protocol):
    """A solution to first order in the counts."""

    @property
    def undetermined(self) -> Flags:
        """The values about whose error the data say nothing."""

    def root(self, adjusted: bool) -> Floats:
        """R, with R R' the sandwich covariance, plain or adjusted for leverage."""

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        """The derivatives of the values by these rows' counts, as (values, rows); inflated, if `adjusted`."""

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        """The "frb" replicates or, uncorrected, the "fixed" ones."""


class Solution(Protocol):
    """An estimator solved on one data set. It never changes."""

    @property
    def status(self) -> int: ...

    @property
    def n_iter(self) -> int: ...

    @property
    def estimate(self) -> Floats: ...

    @property
    def objective(self) -> float:
        """What the search minimises."""

    @property
    def log_likelihood(self) -> float: ...

    def sums(self, counts: Floats) -> Floats:
        """The rows' statistics at the estimate, added up with these counts. `g` feels the counts only through them."""

    def linearise(self, correct_scale: bool) -> Linearisation: ...

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        """The "warm" replicates or, with a seed for the searches of resamples `first` onward, the "full"."""


class Engine(NamedTuple):
    """The compiled numerics or the reference's. Each family keeps its own routines for both."""

    name: str
    compiled: bool
    slowness: float  # beside the compiled engine; it only sizes chunks of work
    draw_counts: Callable[[int, int, int, Integers], NDArray[np.uint8]]
