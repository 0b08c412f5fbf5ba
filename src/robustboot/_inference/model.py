"""The contract between a family and the inference: a model, solved on its rows.

A family subclasses `FittedModel`, and its public `Fit` holds one. Intervals, tests and bootstraps see nothing else.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import wraps
from itertools import compress
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from robustboot._data.options import one_of
from robustboot._data.rows import UsedRows
from robustboot._errors import ConvergenceWarning, ExactFitError, ExactFitWarning, FitError, Status
from robustboot._results import Result, lazy
from robustboot._solve.protocol import Engine, Linearisation, Solution
from robustboot._types import Flags, Floats, Integers

from .calibration import Calibration, JointCalibration, overlay
from .intervals import Links, Rule, student
from .rescaled import Rescaled
from .units.gaps import Gaps
from .units.influence import Moments
from .units.jackknife import Jackknifed, with_leverage
from .units.plans import InfluenceChunk, MovingBlocks, PlainRows, Plan, make_plan
from .units.shares import Shares
from .units.solved import influence_chunks, measure

METHODS = ("frb", "warm", "full", "fixed")
COVARIANCES = ("calibrated", "adjusted", "sandwich")
REJECTED = 4.685061  # in scales: where Tukey's weight, at 95% efficiency, reaches zero
OUTLYING = 2.5  # in scales (Rousseeuw and van Zomeren 1990)

Value = TypeVar("Value")


class SingularHypothesisError(ValueError):
    """Some combination of the restrictions has a variance of zero."""

    def __init__(
        self,
        cause: str = "some combination of them rests on tied rows, or on too few rows or clusters to show its error",
    ) -> None:
        super().__init__(cause)

    def __str__(self) -> str:
        return f"the covariance of these restrictions is singular: {self.args[0]}; test fewer"


def shared(compute: Callable[[Any], Value]) -> lazy[Value]:
    """A lazy value that no plan changes. A model computes it once, for itself and all that `under` makes of it."""

    @wraps(compute)
    def from_origin(fit: "FittedModel") -> Any:
        return compute(fit) if fit.origin is None else getattr(fit.origin, compute.__name__)

    return lazy(from_origin)


@dataclass(eq=False, repr=False)
class FittedModel(Result, ABC):
    """A model solved on its rows. It never changes, though it is not frozen, which would slow a small fit.

    A family must give `title`. The other members of the first two sections have defaults, and the last section
    follows from them.
    """

    param_names: tuple[str, ...]  # of the solution's leading values; any others are nuisance parameters
    engine: Engine
    solution: Solution
    rows: UsedRows
    # Only `under` sets these: another plan than the model's own, and the model that was solved.
    given_plan: Plan | None = field(default=None, kw_only=True)
    origin: Self | None = field(default=None, kw_only=True)

    # What a family says of itself.

    zero_is_a_hypothesis: ClassVar[bool] = False  # whether summaries show p-values
    why_undetermined: ClassVar[str] = "the data do not identify it"

    @property
    @abstractmethod
    def title(self) -> str:
        """The model and its settings, as tables and messages name it."""

    @property
    def label(self) -> str:
        """A short name, for a plot's legend."""
        return self.title

    @property
    def smooth(self) -> bool:
        """Whether the equations have derivatives. If not, only the "fixed" bootstrap asks for a linearisation."""
        return True

    @property
    def methods(self) -> tuple[str, ...]:
        """The bootstraps that the model supports, its default first."""
        return METHODS if self.smooth else ("warm", "full", "fixed")

    @property
    def links(self) -> Links:
        """The scales on which the parameters have no bounds."""
        return Links.of("-" * len(self.params))

    @property
    def model_dof(self) -> int:
        """The degrees of freedom that the fit takes from the rows."""
        return 1

    @property
    def scale(self) -> Floats | float:
        """Of the errors, for `fit_groups` to report."""
        return np.nan

    def objectives(self) -> dict[str, float]:
        """By name, what tells two local minima apart: lower is better, and a later one breaks ties.

        Empty if there is only one minimum.
        """
        return {}

    def refusal(self) -> ValueError | None:
        """Why there can be no inference at all, if so."""
        return None

    @property
    def why_no_errors(self) -> str | None:
        """Why there are no standard errors, if so. Refits need none, so it is no `refusal`."""
        if self.smooth:
            return None
        return 'the model is not smooth, so it has no standard errors; use bootstrap() with kind="percentile"'

    def exact_fit_advice(self) -> str:
        """For the warning, when the `refusal` is an `ExactFitError`."""
        return "Look for tied values, or for a column that is computed from the others"

    def facts(self) -> dict[str, str]:
        """For the head of the summary."""
        return {}

    def notes(self) -> list[str]:
        """For the foot of the summary, and of the bootstrap's."""
        notes = [] if self.converged else ["The iteration stopped at its cap, before it converged."]
        if self.refusal() is not None:
            return notes
        lost, lone = self.without_interval & ~np.isnan(self.params), self.decided_by_one_unit(None)
        piece = "block" if isinstance(self.plan, MovingBlocks) else "cluster"
        for which, why in ((lost & ~lone, self.why_undetermined), (lost & lone, f"one {piece} alone decides it")):
            if which.any():
                notes.append(f"No interval for {', '.join(compress(self.param_names, which))}: {why}.")
        return notes

    def kept(self) -> Flags:
        """The rows that the fit does not reject."""
        raise ValueError(f"kept_only needs a model that rejects rows, and the {self.title} does not say which")

    def multiplications(self, method: str) -> float:
        """Roughly, for one replicate. It only sizes chunks of work."""
        return self.rows.n_kept * (len(self.params) ** 2 + 20) * {"warm": 30, "full": 300}.get(method, 1)

    def align(self, replicates: Floats) -> None:
        """Give refitted replicates, in place, the labels of this fit."""

    def calibrate_rows(self, contrasts: Floats | None) -> Calibration | None:
        """Of these combinations or, for None, of the parameters. None if the formula serves them all.

        It may take the rows as independent: `calibrate` carries it over to clusters and blocks.
        """
        return None

    def calibrate_jointly(self, matrix: Floats, null: Floats) -> JointCalibration | None:
        """The test of `matrix @ params = null`. None if the formula serves. By default, Bonferroni's."""
        if (calibration := self.calibrate(matrix)) is None or np.isnan(calibration.errors).all():
            return None
        if (self.lacks_error(matrix) | self.decided_by_one_unit(matrix)).any():
            return None
        roots = matrix @ self.root("adjusted")
        correlated = roots / np.hypot.reduce(roots, axis=1, keepdims=True).clip(1e-300)
        distances = (self.values_of(matrix) - null) / self.errors("calibrated", matrix)
        statistic = float(np.sum(np.linalg.lstsq(correlated, distances, rcond=None)[0] ** 2))
        from scipy.special import stdtr

        formula = 2 * stdtr(measure([self], matrix, self.adjusted_plan, adjusted=True).dof, -np.abs(distances))
        least = float(overlay(formula, calibration.p_values(null)).min())
        return JointCalibration(statistic, min(1.0, len(matrix) * least), True)

    def linearised_for(self, method: str, correct_scale: bool) -> Linearisation:
        """For the one-step method "frb" or "fixed"."""
        if not correct_scale:
            raise ValueError("correct_scale=False applies to regressions and to locations in one dimension")
        return self.linear

    # What the data cannot show. `contrasts` has a row for each linear combination of the parameters.

    @shared
    def undetermined(self) -> Flags:
        """The parameters to which the formula gives no error."""
        unbounded = np.isinf(self.params)
        return self.linear.undetermined[: len(self.params)] | unbounded if self.smooth else unbounded

    @lazy
    def without_interval(self) -> Flags:
        """Those of them, and of those that one cluster or block decides, to which the calibration gives none either."""
        lost = self.undetermined | self.decided_by_one_unit(None)
        if lost.any() and not self.why_no_errors and self.calibration is not None:
            lost = lost & np.isnan(self.calibration.errors)
        return lost

    def lacks_estimate(self, contrasts: Floats) -> Flags:
        return np.zeros(len(contrasts), bool)

    def lacks_error(self, contrasts: Floats) -> Flags:
        return np.asarray(contrasts[:, self.undetermined].any(axis=1))

    def moves(self, contrasts: Floats, drift: Floats) -> Flags:
        """Whether each combination changes along each drift, as (drifts, combinations)."""
        return np.asarray((drift != 0) @ (contrasts != 0).T)

    def shares(self, cluster: Integers, n_clusters: int) -> Shares | None:
        """How the parameters rest on these clusters of the rows. None if their sizes tell that."""
        return None

    def evening(self, matrix: Floats) -> Floats | None:
        """What recombines these restrictions to have errors of like size; None if any one's error is unknown."""
        if self.lacks_error(matrix).any():
            return None
        return np.diag(1 / np.hypot.reduce(matrix @ self.by_rows.root("adjusted"), axis=1).clip(1e-300))

    # The independent units: rows, or else clusters, rows within strata, or blocks.

    @lazy
    def plan(self) -> Plan:
        """The independent units of the model's errors."""
        if self.given_plan is not None:
            return self.given_plan
        if self.rows.clusters is not None:
            return make_plan(self.engine, 0, self.rows)
        return PlainRows(self.engine, 0, self.rows.n_kept)

    def under(self, plan: Plan) -> Self:
        """The same solved model, with errors, intervals and tests that allow for this plan's units."""
        if isinstance(plan, Jackknifed):  # whose values may be those of several models
            plan = plan.plan
        if plan is self.plan or (isinstance(plan, PlainRows) and isinstance(self.plan, PlainRows)):
            return self
        return replace(self, given_plan=plan, origin=self.origin or self)

    @shared
    def _under_rows(self) -> Self:
        return self.under(PlainRows(self.engine, 0, self.rows.n_kept))

    @property
    def by_rows(self) -> Self:
        """With its rows taken as independent."""
        solved = self.origin or self
        return solved if isinstance(solved.plan, PlainRows) else solved._under_rows

    @lazy
    def adjusted_plan(self) -> Plan:
        """The plan, allowing for the leverage of whole clusters and blocks. It pools only adjusted influence."""
        return with_leverage([self], self.plan)

    def unit_facts(self) -> dict[str, str]:
        """For the head of a table whose errors allow for them."""
        clusters = self.rows.clusters
        if clusters is None:
            return {}
        return {"clusters": str(np.count_nonzero(np.bincount(clusters.codes, self.rows.counts)))}

    def unit_influence(self, adjusted: bool) -> Iterator[InfluenceChunk]:
        return (self.adjusted_plan if adjusted else self.plan).pool(influence_chunks([self], adjusted))

    @lazy
    def _gaps(self) -> Gaps:
        return Gaps.of([self], self.plan, None)

    def decided_by_one_unit(self, contrasts: Floats | None) -> Flags:
        """What is lost when a single cluster or block is left out, and so has no error."""
        if self.plan.draws_independent_rows or self.why_no_errors:
            return np.zeros(len(self.params if contrasts is None else contrasts), bool)
        return self._gaps.decided_by_one_cluster(contrasts)

    # What follows.

    @lazy
    def estimate(self) -> Floats:
        """All the solution's values."""
        return self.solution.estimate

    @lazy
    def params(self) -> Floats:
        return self.estimate[: len(self.param_names)]

    def values_of(self, contrasts: Floats) -> Floats:
        """`contrasts @ params`, in which an aliased or an infinite parameter counts as zero."""
        return np.asarray(contrasts @ np.nan_to_num(self.params, posinf=0))

    @property
    def converged(self) -> bool:
        return self.solution.status != Status.NOT_CONVERGED

    @property
    def n_rows(self) -> int:
        return self.rows.total

    @property
    def has_errors(self) -> bool:
        return self.refusal() is None and self.why_no_errors is None

    def require_inference(self) -> None:
        if (refusal := self.refusal()) is not None:
            raise refusal

    def require_errors(self) -> None:
        self.require_inference()
        if self.why_no_errors is not None:
            raise ValueError(self.why_no_errors)

    def require_method(self, method: str) -> None:
        if method not in self.methods:
            supported = " or ".join(f'"{name}"' for name in self.methods)
            raise ValueError(f'the {self.title} does not support the "{method}" bootstrap; use method={supported}')
        self.require_inference()

    @shared
    def linear(self) -> Linearisation:
        self.require_inference()
        return self.solution.linearise(True)

    def _root(self, adjusted: bool) -> Floats:
        if isinstance(self.plan, PlainRows):
            return self.linear.root(adjusted)[: len(self.params)]
        triangle = np.zeros((0, len(self.params)))
        for values, counts in self.unit_influence(adjusted):
            stacked = np.vstack([triangle, np.nan_to_num(values * np.sqrt(counts)).T])
            triangle = np.asarray(np.linalg.qr(stacked, mode="r"))
        return np.asarray(triangle.T)

    @lazy
    def _adjusted_root(self) -> Floats:
        return self._root(True)

    @lazy
    def _sandwich_root(self) -> Floats:
        return self._root(False)

    def root(self, kind: str) -> Floats:
        """R, with R R' the formula's covariance of this kind. That of "calibrated" is the adjusted one."""
        self.require_errors()
        return self._sandwich_root if one_of("covariance", kind, COVARIANCES) == "sandwich" else self._adjusted_root

    def calibrate(self, contrasts: Floats | None) -> Calibration | None:
        """As `calibrate_rows`, but for the plan's units. A family that knows a better way overrides it."""
        by_rows = self.by_rows.calibrate_rows(contrasts)
        if by_rows is None or self.plan.draws_independent_rows:
            return by_rows
        of_rows, of_units = (
            fit.adjusted_moments if contrasts is None else measure([self], contrasts, fit.adjusted_plan, adjusted=True)
            for fit in (self.by_rows, self)
        )
        of_units = of_units._replace(error=self.errors("adjusted", contrasts))
        if contrasts is None:
            return Rescaled(by_rows, self.params, self.links, of_units, of_rows)
        return Rescaled(by_rows, self.values_of(contrasts), self.links.through(contrasts), of_units, of_rows)

    @lazy
    def calibration(self) -> Calibration | None:
        self.require_errors()
        return self.calibrate(None)

    def covariance(self, kind: str) -> Floats:
        root = self.root(kind)
        root = np.where((self.undetermined | self.decided_by_one_unit(None))[:, None], np.nan, root)
        return root @ root.T

    def errors(self, kind: str, contrasts: Floats | None = None) -> Floats:
        """The standard errors of the parameters, or of `contrasts @ params`."""
        root, lost = self.root(kind), self.undetermined
        if contrasts is not None:
            root, lost = contrasts @ root, self.lacks_error(contrasts)
        errors: Floats = np.where(lost | self.decided_by_one_unit(contrasts), np.nan, np.hypot.reduce(root, axis=1))
        if kind != "calibrated":
            return errors
        calibration = self.calibration if contrasts is None else self.calibrate(contrasts)
        return errors if calibration is None else overlay(errors, calibration.errors)

    def interval_rule(self, kind: str) -> Rule:
        """Of the parameters."""
        formula = "adjusted" if kind == "calibrated" else kind
        rule = student(self.params, self.errors(formula), self.dof(formula), self.links)
        if kind != "calibrated" or (calibration := self.calibration) is None:
            return rule
        return lambda tail: overlay(rule(tail), calibration.limits(tail))

    def p_values(self, null: Floats, kind: str) -> Floats:
        from scipy.special import stdtr

        links, formula = self.links, "adjusted" if kind == "calibrated" else kind
        with np.errstate(all="ignore"):
            distance = np.abs(links.forward(self.params) - links.forward(null))
            statistic = distance / (self.errors(formula) * links.derivative(self.params))
        p_values = np.asarray(2 * stdtr(self.dof(formula), -statistic), np.float64)
        if kind != "calibrated" or self.calibration is None:
            return p_values
        return overlay(p_values, self.calibration.p_values(null))

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        """Of these rows on the parameters, as (parameters, rows)."""
        self.require_errors()
        return self.linear.influence(start, stop, adjusted)[: len(self.params)]

    @lazy
    def adjusted_moments(self) -> Moments:
        return measure([self], None, self.adjusted_plan, adjusted=True)

    def dof(self, kind: str) -> Floats | float:
        """Of the t distribution that goes with `errors`."""
        if kind == "sandwich":
            return min(float(self.n_rows - self.model_dof), self.plan.dof)
        return self.adjusted_moments.dof


def describe_df(df: float) -> str:
    return "inf (the normal limit)" if df == np.inf else f"{df:.4g}"


Fitted = TypeVar("Fitted", bound=FittedModel)


def warn_of_trouble(fit: Fitted) -> Fitted:
    """For an entry point to call itself, so that the warning points at its caller.

    A failure raises, unless the family keeps such a fit and explains it by a `refusal`.
    """
    status = fit.solution.status
    if status == Status.NOT_CONVERGED:
        warnings.warn("the iteration stopped at its cap, before it converged", ConvergenceWarning, stacklevel=3)
    elif status != Status.OK and isinstance(refusal := fit.refusal(), ExactFitError):
        warnings.warn(f"{refusal}. {fit.exact_fit_advice()}.", ExactFitWarning, stacklevel=3)
    elif status == Status.COLLAPSED and fit.refusal() is not None:
        warnings.warn(str(fit.refusal()), ConvergenceWarning, stacklevel=3)
    elif status not in (Status.OK, Status.SINGULAR):  # a singular fit's other values are valid
        raise FitError(f"the {fit.title} could not be fitted: its status is {Status(status).name}", Status(status))
    return fit
