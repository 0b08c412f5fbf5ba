"""The contract between a family and the inference: a model, solved on its rows.

A family subclasses `FittedModel`, and its public `Fit` holds one. Intervals, tests and bootstraps see nothing else.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar, TypeVar

import numpy as np

from robustboot._data.options import one_of
from robustboot._data.rows import UsedRows
from robustboot._errors import ConvergenceWarning, ExactFitError, ExactFitWarning, FitError, Status
from robustboot._results import Result, lazy
from robustboot._solve.protocol import Engine, Linearisation, Solution
from robustboot._types import Flags, Floats

from .calibration import Calibration, overlay
from .influence import CACHED_VALUES, Moments, accumulate_moments, combine
from .intervals import Links, Rule, student
from .plans import InfluenceChunk, PlainRows, Plan

METHODS = ("frb", "warm", "full", "fixed")
COVARIANCES = ("calibrated", "adjusted", "sandwich")
REJECTED = 4.685061  # in scales: where Tukey's weight, at 95% efficiency, reaches zero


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
        if self.refusal() is None and (lost := self.without_interval & ~np.isnan(self.params)).any():
            notes.append(f"No interval for {', '.join(compress(self.param_names, lost))}: {self.why_undetermined}.")
        return notes

    def kept(self) -> Flags:
        """The rows that the fit does not reject."""
        raise ValueError(f"kept_only needs a model that rejects rows, and the {self.title} does not say which")

    def multiplications(self, method: str) -> float:
        """Roughly, for one replicate. It only sizes chunks of work."""
        return self.rows.n_kept * (len(self.params) ** 2 + 20) * {"warm": 30, "full": 300}.get(method, 1)

    def align(self, replicates: Floats) -> None:
        """Give refitted replicates, in place, the labels of this fit."""

    def calibrate(self, contrasts: Floats | None) -> Calibration | None:
        """Of these combinations or, for None, of the parameters. None if the formula serves them all."""
        return None

    def linearised_for(self, method: str, correct_scale: bool) -> Linearisation:
        """For the one-step method "frb" or "fixed"."""
        if not correct_scale:
            raise ValueError("correct_scale=False applies to regressions and to locations in one dimension")
        return self.linear

    # What the data cannot show. `contrasts` has a row for each linear combination of the parameters.

    @lazy
    def undetermined(self) -> Flags:
        """The parameters to which the formula gives no error."""
        unbounded = np.isinf(self.params)
        return self.linear.undetermined[: len(self.params)] | unbounded if self.smooth else unbounded

    @lazy
    def without_interval(self) -> Flags:
        """Those of them to which the calibration gives none either."""
        if not self.undetermined.any() or self.why_no_errors or self.calibration is None:
            return self.undetermined
        return self.undetermined & np.isnan(self.calibration.errors)

    def lacks_estimate(self, contrasts: Floats) -> Flags:
        return np.zeros(len(contrasts), bool)

    def lacks_error(self, contrasts: Floats) -> Flags:
        return np.asarray(contrasts[:, self.undetermined].any(axis=1))

    def moves(self, contrasts: Floats, drift: Floats) -> Flags:
        """Whether each combination changes along each drift, as (drifts, combinations)."""
        return np.asarray((drift != 0) @ (contrasts != 0).T)

    # What follows.

    @lazy
    def estimate(self) -> Floats:
        """All the solution's values."""
        return self.solution.estimate

    @lazy
    def params(self) -> Floats:
        return self.estimate[: len(self.param_names)]

    @property
    def converged(self) -> bool:
        return self.solution.status != Status.NOT_CONVERGED

    @property
    def n_rows(self) -> int:
        return self.rows.total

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

    @lazy
    def linear(self) -> Linearisation:
        self.require_inference()
        return self.solution.linearise(True)

    @lazy
    def _adjusted_root(self) -> Floats:
        return self.linear.root(True)[: len(self.params)]

    @lazy
    def _sandwich_root(self) -> Floats:
        return self.linear.root(False)[: len(self.params)]

    def root(self, kind: str) -> Floats:
        """R, with R R' the formula's covariance of this kind. That of "calibrated" is the adjusted one."""
        self.require_errors()
        return self._sandwich_root if one_of("covariance", kind, COVARIANCES) == "sandwich" else self._adjusted_root

    @lazy
    def calibration(self) -> Calibration | None:
        self.require_errors()
        return self.calibrate(None)

    def covariance(self, kind: str) -> Floats:
        root = self.root(kind)
        root = np.where(self.undetermined[:, None], np.nan, root)
        return root @ root.T

    def errors(self, kind: str, contrasts: Floats | None = None) -> Floats:
        """The standard errors of the parameters, or of `contrasts @ params`."""
        root, lost = self.root(kind), self.undetermined
        if contrasts is not None:
            root, lost = contrasts @ root, self.lacks_error(contrasts)
        errors: Floats = np.where(lost, np.nan, np.hypot.reduce(root, axis=1))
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

    @property
    def plan(self) -> Plan:
        """The independent units of the fit's own errors."""
        return PlainRows(self.engine, 0, self.rows.n_kept)

    @lazy
    def adjusted_moments(self) -> Moments:
        return measure([self], None, self.plan, adjusted=True)

    def dof(self, kind: str) -> Floats | float:
        """Of the t distribution that goes with `errors`."""
        return float(self.n_rows - self.model_dof) if kind == "sandwich" else self.adjusted_moments.dof


def influence_chunks(fits: Sequence[FittedModel], adjusted: bool) -> Iterator[InfluenceChunk]:
    """For the fits' parameters end to end."""
    rows = fits[0].rows
    step = max(256, CACHED_VALUES // sum(len(fit.params) for fit in fits) // 8 * 8)
    for start in range(0, rows.n_kept, step):
        stop = min(start + step, rows.n_kept)
        parts = [fit.influence(start, stop, adjusted) for fit in fits]
        counts = np.ones(stop - start) if rows.counts is None else rows.counts[start:stop]
        yield parts[0] if len(parts) == 1 else np.vstack(parts), counts


def measure(fits: Sequence[FittedModel], contrasts: Floats | None, plan: Plan, *, adjusted: bool) -> Moments:
    """The moments of the influence of the plan's units on the parameters, or on `contrasts` of them."""
    chunks = plan.pool(influence_chunks(fits, adjusted))
    if contrasts is None:
        return accumulate_moments(chunks, sum(len(fit.params) for fit in fits))
    return accumulate_moments(combine(contrasts, chunks), len(contrasts))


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
