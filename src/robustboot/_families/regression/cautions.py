"""What a regression's residuals say against its model: that their spread varies, or that they are skewed."""

import math

import numpy as np

from robustboot._inference.model import REJECTED
from robustboot._types import Floats, Integers

from .linear import FittedLinear
from .spec import LossKind
from .spread.estimate import FAR, Spread
from .spread.residuals import lower_quantile

CLEAR_RATIO = 3  # between the spreads that bound the middle 95% of the rows
MIN_CORRELATION = 0.1  # of the squared residuals with a column; that ratio gives about 0.3
FALSE_ALARMS = 0.02  # how often, under equal spread, the screen lets the summary pay for a model
N_SCREENED = 2000  # rows
ONE_SIDE = 0.8  # of the rejected rows
MIN_REJECTED = 0.02  # of all the rows


def _correlates(columns: Floats, squares: Floats, counts: Floats, n_tests: int) -> bool:
    """Whether the squares clearly follow any of the columns, which are held in rows."""
    if (total := counts.sum()) < 2:
        return False
    scores = squares - squares @ counts / total
    weighted = scores * counts
    variances = np.square(columns) @ counts - np.square(columns @ counts) / total
    # The normal tail beyond z is under exp(-z^2 / 2) / 3 here.
    bound = max(MIN_CORRELATION**2, 2 * math.log(n_tests / 3 / FALSE_ALARMS) / total) * (weighted @ scores)
    return bool((np.square(columns @ weighted) > bound * np.where(variances > 1e-9 * total, variances, np.inf)).any())


def _screened_rows(sizes: Floats) -> Integers | slice:
    """Of many rows, a sample. The late digits of the residuals choose it, so that the rows' order does not."""
    if len(sizes) <= 2 * N_SCREENED:
        return np.s_[:]
    digits = 1024 * np.minimum(sizes, 1e9)
    return np.flatnonzero(digits - np.floor(digits) < N_SCREENED / len(sizes))


def spread_may_vary(fit: FittedLinear, standardised: Floats, fitted: Floats) -> bool:
    """A screen in a few passes over the design, so that a summary seldom has to fit the spread."""
    rows = _screened_rows(sizes := np.abs(standardised))
    columns, sizes, fitted = fit.solution.centred_data()[0].T[fit.intercept :, rows], sizes[rows], fitted[rows]
    counts = np.ones(len(sizes)) if fit.rows.counts is None else fit.rows.counts[rows]
    squares, near, n_tests = np.square(np.minimum(sizes, 2.5)), counts * (sizes < FAR), 2 * len(columns)
    if fit.rows.precisions is not None:
        columns /= np.sqrt(fit.rows.precisions[rows])
    if 0 in (continuous := fit.solution.continuous[fit.intercept :]):
        # Most of a noisy level may be far out, so all its rows count. The last is a factor's first level.
        levels = columns[:-1][np.frombuffer(continuous, np.uint8) == 0] != 0
        if _correlates(np.vstack([levels, levels.any(axis=0)]).astype(np.float64), squares, counts, n_tests):
            return True
    with np.errstate(all="ignore"):
        columns[-1] = fitted - fitted @ near / near.sum()  # in the response's place
        distances = np.abs(columns)
        columns /= distances + (distances @ near / near.sum())[:, None]  # bounded, as ranks would be
        return any(_correlates(own, squares, near, n_tests) for own in (columns, np.abs(columns)))


def spread_notes(spread: Spread) -> list[str]:
    relative, counts = spread.relative(), spread.problem.data.rows.counts_or_ones()
    ratio = -lower_quantile(-relative, counts, 0.025) / lower_quantile(relative, counts, 0.025)
    if ratio < CLEAR_RATIO:
        return []
    names = ", ".join(spread.problem.terms.names[j] for j in spread.model.chosen)
    return [
        f"The spread of the errors varies about {float(f'{ratio:.2g}'):g}-fold ({names}), and this fit gives them one "
        'scale. spread="auto" weights and judges each row by its own.'
    ]


def one_sided_notes(fit: FittedLinear, standardised: Floats) -> list[str]:
    if fit.model.spec.criterion.loss.kind == LossKind.SQUARED:  # it estimates the mean
        return []
    cut = fit.rejection_point if fit.rejection_point < math.inf else REJECTED
    counts = fit.rows.counts_or_ones()
    above, below = counts @ (standardised >= cut), counts @ (standardised <= -cut)
    most, total = max(above, below), above + below
    # The last is a sign test at 5%.
    if total < MIN_REJECTED * fit.n_rows or most < ONE_SIDE * total or abs(above - below) - 1 < 1.96 * math.sqrt(total):
        return []
    side, other = ("above", "below") if above > below else ("below", "above")
    return [
        f"Of the {total:.0f} rows beyond {cut:.2f} scales, {most:.0f} lie {side} the fit. If they are the tail of a "
        f"skewed outcome and not mistakes, the fit describes a typical row, and lies {other} the mean."
    ]
