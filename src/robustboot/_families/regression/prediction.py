"""A regression's predictions, with their intervals and bootstrap bands."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robustboot._data.options import one_of
from robustboot._inference import intervals
from robustboot._inference.influence import CACHED_VALUES, Moments, influence_blocks, satterthwaite
from robustboot._inference.plans import Plan
from robustboot._types import Floats

if TYPE_CHECKING:
    from robustboot._inference.bootstrap import Bootstrap

    from .fit import RegressionFit

GROSS = 4.685061  # in scales: a prediction interval is not meant to hold rows beyond this
WEIGHTIEST = 256


def _complete(design: Floats) -> tuple[Floats, Floats]:
    """The design with its incomplete rows set to zero, and a term that puts NaN back in their places."""
    finite = np.isfinite(design)
    if finite.all():
        return design, np.zeros(len(design))
    complete = np.asarray(finite.all(axis=1))
    return np.where(complete[:, None], design, 0), np.where(complete, 0, np.nan)


class PooledInfluence(NamedTuple):
    """Enough of the influence of the independent units, rows or clusters or blocks, to judge any prediction.

    Exactly, the degrees of freedom would take every unit's influence on every prediction. Only the weightiest units
    can make them few, so the others count as equal units whose influence has the kurtosis of a product of two normals.
    """

    root: Floats  # of the covariance
    weightiest: Floats  # (coefficients, units)
    counts: Floats
    n_others: float

    def dof(self, design: Floats, errors: Floats) -> Floats:
        fourths, step = np.empty(len(design)), CACHED_VALUES // 4 // WEIGHTIEST
        for start in range(0, len(design), step):
            span = slice(start, start + step)
            squares = (design[span] / np.where(errors[span] > 0, errors[span], np.nan)[:, None]) @ self.weightiest
            squares *= squares
            others = (1 - squares @ self.counts).clip(0)
            fourths[span] = np.square(squares, out=squares) @ self.counts + 9 * others**2 / self.n_others
        return satterthwaite(1.0, fourths)


def pool_influence(fit: "RegressionFit", plan: Plan) -> PooledInfluence:
    p, whiten = len(fit.params), fit._estimability.whitener(fit.scale)
    root = fit._estimability.identification.root * fit.scale
    standardiser = np.linalg.pinv(whiten(fit._root("adjusted")), 1e-7)
    meat, top, counts, sizes, total = np.zeros((p, p)), np.zeros((p, 0)), np.zeros(0), np.zeros(0), 0.0
    for influence, more in plan.pool(influence_blocks([fit], True)):
        values = whiten(influence)
        meat, total = meat + (values * more) @ values.T, total + more.sum()
        own_sizes = np.sum((standardiser @ values) ** 2, axis=0) * (more > 0)
        top, counts, sizes = np.hstack([top, values]), np.append(counts, more), np.append(sizes, own_sizes)
        order = np.argpartition(-sizes, min(WEIGHTIEST, len(sizes) - 1))[: WEIGHTIEST + 1]
        top, counts, sizes = top[:, order], counts[order], sizes[order]
    # Units that tie at the cut all go, or the order of the rows would choose among them.
    clear = sizes > (sizes.min() * (1 + 1e-6) if len(sizes) > WEIGHTIEST else 0)
    variances, axes = np.linalg.eigh(meat)
    n_others = max(total - counts[clear].sum(), 1)
    return PooledInfluence(root @ axes * np.sqrt(variances.clip(0)), root @ top[:, clear], counts[clear], n_others)


def _noise(fit: "RegressionFit", level: float, covariance: str) -> float:
    """How many scales a new response strays from the true line."""
    from scipy.special import stdtrit

    # A t model's new response has its own tails, not the normal's.
    tails = 1 / fit.df if fit._model.name == "Student t" else 0
    modelled = float(stdtrit(1 / (1 / (fit.n_rows - fit._n_spent) + tails), (1 + level) / 2))
    sizes = np.abs(fit._standardised_residuals())
    if covariance != "adjusted" or not (kept := sizes < GROSS).any():
        return modelled
    # A robust scale sees only the middle of the errors, so heavy tails must be read from the residuals.
    sizes = sizes[kept]
    order = np.argsort(sizes)
    reached = np.cumsum(np.ones(len(sizes)) if fit._rows.counts is None else fit._rows.counts[kept][order])
    return max(modelled, float(sizes[order[np.searchsorted(reached, level * reached[-1])]]))


def predict(fit: "RegressionFit", design: Floats, interval: str | None, level: float, covariance: str) -> Floats:
    design, blanks = _complete(design)
    values = fit._combine(design) + blanks
    if interval is None:
        return values
    from scipy.special import stdtrit

    one_of("interval", interval, ("confidence", "prediction"))
    upper = (1 + level) / 2
    errors, residual_dof = fit._errors(covariance, design), fit.n_rows - fit._n_spent
    dof = fit._pooled_influence.dof(design, errors) if covariance == "adjusted" else residual_dof
    if interval == "confidence":
        half = errors * stdtrit(dof, upper)
    else:
        half = np.hypot(errors * stdtrit(dof, upper), fit.scale * _noise(fit, level, covariance))
    return np.column_stack([values, values - half, values + half])


def bootstrap_band(boot: "Bootstrap", new: Any, level: float, simultaneous: bool) -> Floats:
    from .fit import RegressionFit  # which imports this module

    fit = boot._fits[0]
    if len(boot._fits) > 1 or boot._derivation is not None or not isinstance(fit, RegressionFit):
        raise TypeError("predict needs the untransformed bootstrap of one regression")
    design, blanks = _complete(fit._design_at(new))
    values, limits, largest = fit._combine(design), np.empty((len(design), 2)), np.zeros(boot.n_resamples)
    pooled, step = pool_influence(fit, boot._plan), max(1, 2**20 // boot.n_resamples)
    for start in range(0, len(design), step):
        span = slice(start, start + step)
        rows, centres = design[span], values[span]
        replicates = boot._gaps.blank((rows @ boot._unmasked[1].T).T, rows)
        distribution = intervals.Distribution(replicates)
        if boot.method == "fixed":
            rule = intervals.percentile(distribution)
        else:
            errors = np.hypot.reduce(rows @ pooled.root, axis=1)
            moments = Moments(errors, np.zeros(0), pooled.dof(rows, errors))
            rule = intervals.adjusted(distribution, centres, moments, intervals.Links.of("-" * len(rows)))
        with np.errstate(invalid="ignore", divide="ignore"):
            limits[span] = rule(np.full(len(rows), (1 - level) / 2)).T
            if simultaneous:
                studentised = np.abs(replicates - centres) / intervals.spread(replicates, centres)[0]
                largest = np.fmax(largest, np.fmax.reduce(studentised, axis=1))
    if simultaneous and largest.any():
        # The sup-t band, as the factor by which the largest deviation outruns a single one.
        from scipy.special import ndtri

        factor = max(1.0, float(np.quantile(largest[largest > 0], level) / ndtri((1 + level) / 2)))
        limits = values[:, None] + factor * (limits - values[:, None])
    return np.asarray(np.column_stack([values, limits]) + blanks[:, None])
