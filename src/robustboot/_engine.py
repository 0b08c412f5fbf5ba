"""Where the two engines meet the rest of the package.

An engine holds numerics alone. Checking, resampling plans, intervals and results are written once, against
the types here. Every estimator is a fixed point `theta = g(theta; c)` for rows with case counts `c`.
"""

from collections.abc import Callable
from contextvars import ContextVar
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Statuses = NDArray[np.uint8]
Counts = NDArray[np.uint8] | Floats
Seeds = NDArray[np.uint64]

# One byte, which the thread that waits for a task sets when it gives up, as on Ctrl-C. The engines read it
# between blocks of work, and raise Stopped. See robustboot._inference.parallel.
STOP: ContextVar[bytearray | None] = ContextVar("stop", default=None)


class Stopped(Exception):
    """Ends a task for which nobody waits any more."""


def check_stop() -> None:
    if (flag := STOP.get()) and flag[0]:
        raise Stopped


class Replicates(NamedTuple):
    """A row for each resample. The values of one that failed are NaN.

    A SINGULAR one has numbers, but others would fit it as well. Its `drift` is a direction in which the leading
    values can move for free, chosen so that whatever the resample leaves open changes along it.
    """

    values: Floats
    statuses: Statuses
    drift: Floats | None = None


class Status(IntEnum):
    """How a fit, a group's fit or a bootstrap replicate ended."""

    OK = 0
    NOT_CONVERGED = 1
    """The iteration reached its cap."""
    EXACT_FIT = 2
    """So many rows lie on one plane that the scale is zero."""
    SINGULAR = 3
    """The weighted rows leave some coefficients open. Those are NaN, and the others are valid."""
    COLLAPSED = 4
    """A mixture component lost its rows or its variance."""
    COLLINEAR = 5
    TOO_FEW_ROWS = 6
    NOT_FINITE = 7
    UNUSABLE_SCALE = 8
    """The scale that was given is far too small or too large for these rows."""


class LossKind(IntEnum):
    SQUARED = 0
    HUBER = 1
    TUKEY = 2
    FAIR = 3
    CAUCHY = 4
    WELSCH = 5
    T = 6
    TRUNCATED = 7  # the scale equation of Huber's proposal 2
    GEMAN = 8  # the scale equation of a t likelihood


class Loss(NamedTuple):
    kind: LossKind
    tuning: float


class ScaleRule(IntEnum):
    FIXED = 0
    MEDIAN = 1  # median |r| / 0.6745
    SOLVED = 2  # sum c rho(r / s) = level (n - p), or level n


class Shape(IntEnum):
    """The one further parameter that a criterion may have."""

    NONE = 0
    TAU = 1  # the weight of the scale's psi beside the efficient one
    FIXED_DF = 2
    FREE_DF = 3


class Criterion(NamedTuple):
    """What a regression iterates: weights from `loss`, at a scale that follows `rule`."""

    loss: Loss
    scale_loss: Loss
    rule: ScaleRule
    shape: Shape = Shape.NONE
    level: float = 0.0
    ceiling: float = 0.0  # of the scale loss
    spends_coefficients: bool = False


class Spec(NamedTuple):
    """A regression estimator: a global search, a final iteration, or one after the other."""

    search: Criterion | None
    final: Criterion | None
    scale: float  # if given by the user; a fixed scale of zero is the search's
    df: float
    n_candidates: int
    fewest_rows: int
    vets_scale: bool = False  # whether to refuse a given scale that is out of all proportion to the data
    from_median: bool = False  # for a redescending loss without a search: start there, and resist far rows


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


LEAST_FREE_DF = 0.1  # below it, few rows already make the likelihood unbounded


def least_df(n_rows: float, p: int) -> float:
    """The floor of a regression's estimated df. Much lower, and p rows fitted exactly make the likelihood unbounded."""
    return max(LEAST_FREE_DF, 2 * p / (n_rows - p))


def df_at_floor(spec: Spec, df: float, n_rows: float, p: int) -> bool:
    estimated = spec.final is not None and spec.final.shape == Shape.FREE_DF
    return estimated and bool(df <= least_df(n_rows, p) * (1 + 1e-9))


def at_a_bound(spec: MixtureSpec, values: Floats) -> Flags:
    """Which of a mixture's values are an estimated df at its floor or at the normal limit."""
    is_df = np.arange(len(values)) >= len(values) - spec.n_components * spec.free_df
    return np.asarray(is_df & (np.isinf(values) | (values < LEAST_FREE_DF * (1 + 1e-9))))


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


class Identification(NamedTuple):
    """What a regression's rows can tell of its coefficients, in a form that does not depend on their coding.

    With G the weighted Gram matrix, the combination a'beta has the variance |root' a|^2 in units of the errors'.
    """

    root: Floats  # root root' is the inverse of G
    lone: Floats  # of root' G root, the part from rows that each fix their own fitted value
    silent: Floats  # the part from all the rows that have no residual
    drift: Floats  # as for `Replicates`: what the fit leaves open by rejecting rows


class RegressionLinearisation(Linearisation, Protocol):
    def identification(self) -> Identification: ...


class Solution(Protocol):
    """An estimator solved on one data set. It never changes."""

    @property
    def status(self) -> int: ...

    @property
    def n_iter(self) -> int: ...

    @property
    def estimate(self) -> Floats: ...

    @property
    def log_likelihood(self) -> float: ...

    def linearise(self, correct_scale: bool) -> Linearisation: ...

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        """The "warm" replicates or, with a seed for the searches of resamples `first` onward, the "full"."""


class RegressionSolution(Solution, Protocol):
    """Its values are the coefficients, the scale, and the shape."""

    @property
    def dependent(self) -> bytes:
        """If the status is COLLINEAR, which columns are at fault."""

    @property
    def continuous(self) -> bytes:
        """The columns in which no one value fills half the rows; without an intercept, in which zero does not."""

    @property
    def objective(self) -> float: ...

    @property
    def evidence(self) -> tuple[int, float]:
        """How many deterministic starts were tried, and the runner-up's objective over the winner's."""

    @property
    def clipped(self) -> bool:
        """Whether a value was so far out (1e100 spreads) that the engine holds a nearer one."""

    @property
    def drowning_row(self) -> int:
        """If the status is COLLINEAR only because one row is huge in two columns, that row; otherwise -1."""

    def linearise(self, correct_scale: bool) -> RegressionLinearisation: ...

    def scaled_residuals(self) -> Floats:
        """Times the roots of the precisions."""

    def weights(self) -> Floats: ...

    def centred_data(self) -> tuple[Floats, Floats]:
        """The design and the response, less their centres and times the roots of the precisions; the centres."""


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


class Engine(NamedTuple):
    name: str
    slowness: float  # beside the compiled engine; it only sizes chunks of work
    evaluate_loss: Callable[[int, float, Floats], Floats]
    draw_counts: Callable[[int, int, int, Integers], NDArray[np.uint8]]
    regression: Callable[[Floats, Floats, bool, Floats | None, Floats | None, Spec, int, int], RegressionSolution]
    mixture: Callable[[Floats, Floats | None, MixtureSpec, int, int], MixtureSolution]
    # (x, proportions, means, covariances, df) -> the rows' log densities, and by component their
    # probabilities and their squared Mahalanobis distances
    memberships: Callable[[Floats, Floats, Floats, Floats, Floats], tuple[Floats, Floats, Floats]]
    # Many regressions in one loop: see _core/groups.pyi. An engine without it fits them one by one.
    fit_groups: Callable[..., tuple[Floats, Floats, Floats, Floats, Statuses, Floats]] | None = None
