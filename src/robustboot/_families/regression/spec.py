"""A regression estimator as both engines take it, and what they give back."""

from enum import IntEnum
from typing import NamedTuple, Protocol

from robustboot._solve.protocol import Linearisation, Solution
from robustboot._solve.student import MIN_FREE_DF
from robustboot._types import Floats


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
    LQQ = 9  # with Koller and Stahel's constants (b, c, s)
    HAMPEL = 10  # with the corners (a, b, r) of psi
    OPTIMAL = 11


class Loss(NamedTuple):
    kind: LossKind
    tuning: float
    second: float = 0.0  # further constants, for the losses that have three
    third: float = 0.0


class ScaleRule(IntEnum):
    FIXED = 0  # the given scale or, without one, the previous stage's
    MEDIAN = 1  # median |r| / 0.6745
    SOLVED = 2  # sum c rho(r / s) = level (n - p), or level n
    DESIGN = 3  # Koller and Stahel's, with kappa as the level. Its stage holds the previous stage's coefficients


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
    # For the design-adaptive scale: (a, b) of tau = sqrt(1 - a h) (1 - b h), at the leverage h.
    tau_constants: tuple[float, float] = (0.0, 0.0)


class Start(IntEnum):
    SEARCH = 0  # the best of many random subsets
    PREVIOUS = 1  # the previous stage's result
    LEAST_SQUARES = 2  # or, for a location, the median
    MEDIAN = 3  # for a redescending loss without a search


class Stage(NamedTuple):
    start: Start
    criterion: Criterion


class Spec(NamedTuple):
    """A regression estimator: its stages, solved in order. The last one's result is the estimate."""

    stages: tuple[Stage, ...]
    min_rows: int
    n_candidates: int = 0
    scale: float = 0.0  # if given
    df: float = 0.0  # of a t model: given, or to start from
    vets_scale: bool = False  # whether to refuse a given scale that is out of all proportion to the data

    @property
    def criterion(self) -> Criterion:
        """The last stage's."""
        return self.stages[-1].criterion

    @property
    def searches(self) -> bool:
        return self.stages[0].start == Start.SEARCH


def min_df(n_rows: float, p: int) -> float:
    """The floor of a regression's estimated df. Much lower, and p rows fitted exactly make the likelihood unbounded."""
    return max(MIN_FREE_DF, 2 * p / (n_rows - p))


def df_at_floor(spec: Spec, df: float, n_rows: float, p: int) -> bool:
    return spec.criterion.shape == Shape.FREE_DF and bool(df <= min_df(n_rows, p) * (1 + 1e-9))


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


class RegressionSolution(Solution, Protocol):
    """Its values are the coefficients, the scale, and the shape."""

    @property
    def dependent(self) -> bytes:
        """If the status is COLLINEAR, which columns are at fault."""

    @property
    def continuous(self) -> bytes:
        """The columns in which no one value fills half the rows; without an intercept, in which zero does not."""

    @property
    def evidence(self) -> tuple[int, float]:
        """How many deterministic starts were tried, and the runner-up's objective over the winner's."""

    @property
    def clipped(self) -> bool:
        """Whether a value was so far out (1e100 spreads) that the engine holds a nearer one."""

    @property
    def dominant_row(self) -> int:
        """If the status is COLLINEAR only because one row is huge in two columns, that row; otherwise -1."""

    def linearise(self, correct_scale: bool) -> RegressionLinearisation: ...

    def scaled_residuals(self) -> Floats:
        """Times the roots of the precisions."""

    def weights(self) -> Floats: ...

    def min_curved_rows(self) -> float:
        """A lower bound on the rows that the curvature of any combination rests on. Zero will do."""

    def centred_data(self) -> tuple[Floats, Floats]:
        """The design and the response, less their centres and times the roots of the precisions; the centres."""
