"""The errors and bootstrap bands of predictions, for any model that is linear in its parameters at a new row."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from robustboot._results import lazy
from robustboot._types import Floats

from . import intervals
from .calibration import overlay
from .model import FittedModel
from .units.gaps import Gaps
from .units.influence import CACHED_VALUES, Moments, satterthwaite
from .units.jackknife import shares_of
from .units.plans import Plan
from .units.shares import Shares
from .units.solved import influence_chunks

N_INFLUENTIAL = 256


def zero_incomplete(design: Floats) -> tuple[Floats, Floats]:
    """The design with its incomplete rows set to zero, and a term that puts NaN back in their places."""
    finite = np.isfinite(design)
    if finite.all():
        return design, np.zeros(len(design))
    complete = np.asarray(finite.all(axis=1))
    return np.where(complete[:, None], design, 0), np.where(complete, 0, np.nan)


class PooledInfluence(NamedTuple):
    """Enough of the influence of the independent units, rows or clusters or blocks, to judge any prediction.

    Exactly, the degrees of freedom would take every unit's influence on every prediction. Only the most influential
    can make them few, so the others count as equal units whose influence has the kurtosis of a product of two normals.
    """

    root: Floats  # of the covariance
    influential: Floats  # (coefficients, units)
    counts: Floats
    n_others: float
    max_dof: float
    shares: Shares | None = None  # of clusters in the design

    def dof(self, design: Floats, errors: Floats) -> Floats:
        fourths, step = np.empty(len(design)), CACHED_VALUES // 4 // N_INFLUENTIAL
        for start in range(0, len(design), step):
            span = slice(start, start + step)
            squares = (design[span] / np.where(errors[span] > 0, errors[span], np.nan)[:, None]) @ self.influential
            squares *= squares
            others = (1 - squares @ self.counts).clip(0)
            fourths[span] = np.square(squares, out=squares) @ self.counts + 9 * others**2 / self.n_others
        dof = np.minimum(satterthwaite(1.0, fourths), self.max_dof)
        return dof if self.shares is None else np.minimum(dof, self.shares.dof(design))

    def joint_fourths(self, whitened: Floats) -> float:
        """For combinations with independent errors of one: the sum over the units of their influence's fourth power."""
        q, squares = len(whitened), np.sum(np.square(whitened @ self.influential), axis=0)
        others = max(q - squares @ self.counts, 0)
        return float(np.square(squares) @ self.counts + 3 * (1 + 2 / q) * others**2 / self.n_others)


class PredictingModel(FittedModel):
    """What a family adds to the contract so that its bootstrap can `predict`."""

    @abstractmethod
    def design_at(self, new: Any) -> Floats:
        """Of new rows or, for None, of the rows first given. An incomplete row holds NaN."""

    @abstractmethod
    def combine(self, contrasts: Floats) -> Floats:
        """`contrasts @ params`, with NaN for what the data cannot estimate."""

    @abstractmethod
    def whitening(self) -> tuple[Callable[[Floats], Floats], Floats]:
        """A map of changes in the parameters (in columns) to well-scaled coordinates, and the matrix that undoes it."""

    @lazy
    def pooled_influence(self) -> PooledInfluence:
        return pool_influence(self, self.adjusted_plan)

    def half_widths(self, design: Floats, tail: float, kind: str) -> Floats:
        """Of the confidence intervals of the fit at these rows."""
        from scipy.special import stdtrit

        errors = self.errors("adjusted" if kind == "calibrated" else kind, design)
        dof = self.dof(kind) if kind == "sandwich" else self.pooled_influence.dof(design, errors)
        half_widths = np.asarray(-stdtrit(dof, tail) * errors)
        if kind != "calibrated" or (calibration := self.calibrate(design)) is None:
            return half_widths
        return overlay(half_widths, np.diff(calibration.limits(np.array(tail)), axis=0)[0] / 2)


def _whitening(fit: FittedModel) -> tuple[Callable[[Floats], Floats], Floats]:
    if isinstance(fit, PredictingModel):
        return fit.whitening()
    errors = np.hypot.reduce(np.nan_to_num(fit.by_rows.root("adjusted")), axis=1).clip(1e-300)
    return lambda changes: np.nan_to_num(changes) / errors[:, None], np.diag(errors)


def pool_influence(fit: FittedModel, plan: Plan) -> PooledInfluence:
    p, (whiten, root) = len(fit.params), _whitening(fit)
    standardiser = np.linalg.pinv(whiten(fit.by_rows.root("adjusted")), 1e-7)
    meat, top, counts, sizes, total = np.zeros((p, p)), np.zeros((p, 0)), np.zeros(0), np.zeros(0), 0.0
    for influence, more in plan.pool(influence_chunks([fit], True)):
        values = whiten(influence)
        meat, total = meat + (values * more) @ values.T, total + more.sum()
        own_sizes = np.sum((standardiser @ values) ** 2, axis=0) * (more > 0)
        top, counts, sizes = np.hstack([top, values]), np.append(counts, more), np.append(sizes, own_sizes)
        order = np.argpartition(-sizes, min(N_INFLUENTIAL, len(sizes) - 1))[: N_INFLUENTIAL + 1]
        top, counts, sizes = top[:, order], counts[order], sizes[order]
    # Units that tie at the cut all go, or the order of the rows would choose among them.
    clear = sizes > (sizes.min() * (1 + 1e-6) if len(sizes) > N_INFLUENTIAL else 0)
    variances, axes = np.linalg.eigh(meat)
    n_others = max(total - counts[clear].sum(), 1)
    pooled_root = root @ axes * np.sqrt(variances.clip(0))
    return PooledInfluence(pooled_root, root @ top[:, clear], counts[clear], n_others, plan.dof, shares_of(plan))


def bootstrap_band(
    fit: PredictingModel,
    plan: Plan,
    gaps: Gaps,
    unmasked: Floats,
    new: Any,
    level: float,
    stretched: bool,
    simultaneous: bool,
) -> Floats:
    """`unmasked` has the replicates with numbers in their gaps. The limits are adjusted ones if `stretched`."""
    design, blanks = zero_incomplete(fit.design_at(new))
    values, limits, largest = fit.combine(design), np.empty((len(design), 2)), np.zeros(len(unmasked))
    fit = fit.under(plan)
    pooled, step = fit.pooled_influence if stretched else None, max(1, 2**20 // len(unmasked))
    for start in range(0, len(design), step):
        span = slice(start, start + step)
        rows, centres = design[span], values[span]
        replicates = gaps.blank((rows @ unmasked.T).T, rows)
        distribution = intervals.Distribution(replicates)
        if pooled is None:
            rule = intervals.percentile(distribution)
        else:
            errors = np.hypot.reduce(rows @ pooled.root, axis=1)
            moments = Moments(errors, np.zeros(0), pooled.dof(rows, errors))
            rule = intervals.adjusted(distribution, centres, moments, intervals.Links.of("-" * len(rows)))
        with np.errstate(invalid="ignore", divide="ignore"):
            limits[span] = rule(tails := np.full(len(rows), (1 - level) / 2)).T
            if stretched and (calibration := fit.calibrate(rows)) is not None:
                limits[span] = overlay(limits[span], calibration.limits(tails).T)
            if simultaneous:
                studentised = np.abs(replicates - centres) / intervals.spread(replicates, centres)[0]
                largest = np.fmax(largest, np.fmax.reduce(studentised, axis=1))
    if simultaneous and largest.any():
        # The sup-t band, as the factor by which the largest deviation exceeds a single one.
        from scipy.special import ndtri

        factor = max(1.0, float(np.quantile(largest[largest > 0], level) / ndtri((1 + level) / 2)))
        limits = values[:, None] + factor * (limits - values[:, None])
    return np.asarray(np.column_stack([values, limits]) + blanks[:, None])
