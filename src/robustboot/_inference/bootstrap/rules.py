"""The choice of an interval's rule, and what each rule needs of the replicates and of the fits."""

from dataclasses import dataclass

import numpy as np

from robustboot._data.options import one_of
from robustboot._results import frozen, lazy
from robustboot._types import Floats

from .. import intervals
from ..contrasts.derived import Derivation
from ..contrasts.simultaneous import Adjustment
from ..intervals import KINDS, Distribution, Links, Rule
from ..model import FittedModel
from ..units.gaps import Gaps
from ..units.influence import Moments
from ..units.jackknife import with_leverage
from ..units.plans import MovingBlocks, Plan, Units
from ..units.solved import measure
from .calibrated_plan import PlanCalibration, calibrate_plan

STRETCHED = ("calibrated", "adjusted")


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """Every kind of interval, for one bootstrap's replicates. Each part is computed on first use."""

    replicates: Floats
    estimate: Floats
    method: str
    fits: tuple[FittedModel, ...]
    plan: Plan
    gaps: Gaps
    derivation: Derivation | None

    @lazy
    def spread(self) -> tuple[Floats, Floats]:
        """The replicates' standard deviation, and its Monte Carlo error."""
        return intervals.spread(self.replicates, self.estimate)

    @lazy
    def least_error(self) -> Floats | float:
        """The formula's error, for the schemes whose replicates are known to fall short of it."""
        plan = self.plan
        short = plan.hides_leverage if isinstance(plan, Units) else isinstance(plan, MovingBlocks) and plan.chosen
        if not short or self.method == "fixed" or any(fit.why_no_errors for fit in self.fits):
            return 0.0
        return np.nan_to_num(self.adjusted_moments.error, posinf=0)

    @property
    def standard_error(self) -> Floats:
        return frozen(np.maximum(self.spread[0], self.least_error))

    @lazy
    def distribution(self) -> Distribution:
        return Distribution(self.replicates)

    @property
    def gradient(self) -> Floats | None:
        return None if self.derivation is None else self.derivation.gradient

    @property
    def smooth(self) -> bool:
        return all(fit.smooth for fit in self.fits)

    @lazy
    def plain_moments(self) -> Moments:
        return measure(self.fits, self.gradient, self.plan, adjusted=False)

    @lazy
    def adjusted_plan(self) -> Plan:
        return with_leverage(self.fits, self.plan)

    @lazy
    def adjusted_moments(self) -> Moments:
        moments = measure(self.fits, self.gradient, self.adjusted_plan, adjusted=True)
        if isinstance(self.plan, Units) and not self.plan.draws_independent_rows:
            return moments._replace(dof=np.minimum(moments.dof, self.plan.dof))
        return moments

    def kind(self, kind: str | None) -> str:
        """The one asked for, or else the default."""
        if kind is not None:
            return one_of("kind", kind, KINDS)
        # Stretching "fixed" would hide the very shortfall that it is chosen to show.
        return "percentile" if self.method == "fixed" or not self.smooth else "calibrated"

    def rule(self, kind: str | None, distribution: Distribution) -> Rule:
        match self.kind(kind):
            case "percentile":
                return intervals.percentile(distribution)
            case "basic":
                return intervals.basic(distribution, self.estimate)
            case "bca":
                return intervals.bca(distribution, self.estimate, self.plain_moments.acceleration)
            case "normal":
                spread = intervals.spread(distribution.ordered.T, self.estimate)[0]
                return intervals.normal(self.estimate, np.maximum(spread, self.least_error))
        formula = intervals.adjusted(distribution, self.estimate, self.adjusted_moments, self.links)
        if self.derivation is not None:
            formula = intervals.within_replicates(formula, distribution, self.derivation.curved)
        if self.kind(kind) == "adjusted" or self.calibrated is None:
            return formula
        return self.calibrated.over(formula, distribution)

    @property
    def links(self) -> Links:
        links = Links(*map(np.concatenate, zip(*(fit.links for fit in self.fits), strict=True)))
        if self.derivation is None:
            return links
        gradient, params = self.derivation.gradient, np.concatenate([fit.params for fit in self.fits])
        unchanged = (self.estimate == params[gradient.argmax(axis=1)]) & ~self.derivation.curved
        return links.through(gradient * unchanged[:, None])

    @lazy
    def calibrated(self) -> PlanCalibration | None:
        plan = self.adjusted_plan
        return calibrate_plan(self.fits, plan, self.gaps, self.derivation, self.estimate, self.links)

    def limits(self, tails: Floats, kind: str | None, distribution: Distribution) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.rule(kind, distribution)(tails).T

    def conf_int(self, level: float, kind: str | None) -> Floats:
        return self.limits(np.full(len(self.estimate), intervals.tail_of(level)), kind, self.distribution)

    def p_values(self, null: Floats, kind: str | None, adjustment: Adjustment) -> Floats:
        with np.errstate(invalid="ignore"):
            rule = self.rule(kind, self.distribution)
            return intervals.invert(lambda tails: rule(adjustment.tails(tails)), null, self.floor(kind, adjustment))

    def floor(self, kind: str | None, adjustment: Adjustment) -> float:
        """Of the p-values. Only the formula can carry a family's comparisons beyond the last replicate."""
        least = 1 / (len(self.replicates) + 1)
        if self.kind(kind) in (*STRETCHED, "normal"):
            return least
        return float(adjustment.p_values(np.full(len(self.estimate), least)).max())
