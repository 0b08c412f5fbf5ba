"""The terms that the log spread may have: the design's patterns, or the columns of a formula."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.design import Columns
from robustboot._data.spread import SpreadDesign
from robustboot._inference.model import REJECTED
from robustboot._types import Flags, Floats, Integers

from ..linear import FittedLinear
from ..patterns import Pattern, Shape, find_patterns

MIN_IN_LEVEL = 5
MAX_KNOTS = 256  # a predictor with more distinct values gets N_KNOTS on each side of its median
N_KNOTS = 24
SHAPE_NAMES = {Shape.TREND: "trend in {}", Shape.BOTH_ENDS: "both ends of {}", Shape.DISTANCE: "distance in {}"}


class Terms(NamedTuple):
    """`values` has a column for each term, in the rows used."""

    values: Floats
    names: tuple[str, ...]
    levels: list[Integers]  # the rows of each level that is large enough to show a spread
    patterns: list[Pattern]  # none, for a formula
    coefficients: Floats  # of the fit, along which the spread may vary too
    formula: SpreadDesign | None

    def at(self, new: Any, design: Floats) -> Floats:
        """`design` is the regression's, at the rows `new`."""
        if self.formula is not None:
            return self.formula.at(new, design)
        return _evaluate(self.patterns, _with_fit(design, self.coefficients))


def _with_fit(design: Floats, coefficients: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.column_stack([design, np.nan_to_num(design @ coefficients).clip(-1e300, 1e300)])


def _evaluate(patterns: list[Pattern], design: Floats) -> Floats:
    return np.reshape([pattern.at(design) for pattern in patterns], (len(patterns), len(design))).T


def _large_levels(patterns: list[Pattern], design: Floats, counts: Floats) -> list[tuple[Pattern, Integers]]:
    levels = [(level, np.flatnonzero(level.at(design))) for level in patterns if level.shape == Shape.LEVEL]
    # The smaller first, so that of a factor's two levels it is the one named.
    return sorted((own for own in levels if counts[own[1]].sum() >= MIN_IN_LEVEL), key=lambda own: counts[own[1]].sum())


def _name(pattern: Pattern, names: tuple[str, ...]) -> str:
    if pattern.shape != Shape.LEVEL:
        return SHAPE_NAMES[pattern.shape].format(names[pattern.columns[0]])
    own = [(names[j], knot) for j, knot in zip(pattern.columns, pattern.knots.round(9) + 0, strict=True)]
    if len(own) == 1:
        return f"{own[0][0]} = {own[0][1]:.4g}"
    if all(knot in (0, 1) for _, knot in own):
        return " and ".join(name for name, knot in own if knot) or f"the first level of {pattern.name}"
    return f"a level of {pattern.name}"


def _over_kept_rows(pattern: Pattern, design: Floats, kept: Flags) -> Pattern:
    """A distance in units of the greatest among these rows, and not of an outlier's."""
    if pattern.shape != Shape.DISTANCE or not (greatest := pattern.at(design).max(initial=0, where=kept)):
        return pattern
    return pattern._replace(heights=pattern.heights.clip(max=1e100 * greatest) / greatest)


def _with_few_knots(patterns: list[Pattern]) -> Iterator[Pattern]:
    """At even steps of the normal score, so that a fitted spread does not hold a copy of each predictor."""
    for pattern in patterns:
        if pattern.shape == Shape.LEVEL or len(pattern.knots) <= MAX_KNOTS:
            yield pattern
            continue
        if pattern.shape == Shape.TREND:  # the first of a predictor's patterns
            steps, scores = np.arange(-N_KNOTS, N_KNOTS + 1) / N_KNOTS, pattern.heights
            knots = np.interp(np.where(steps < 0, -scores[0], scores[-1]) * steps, scores, pattern.knots)
        yield pattern._replace(knots=knots, heights=np.interp(knots, pattern.knots, pattern.heights))


def pattern_terms(fit: FittedLinear, design: Floats) -> Terms:
    counts = fit.rows.counts_or_ones()
    extended, p = _with_fit(design, fit.coefficients), design.shape[1]
    found = list(_with_few_knots(find_patterns(design[counts > 0], counts[counts > 0], fit.recipe)))
    levels = _large_levels(found, design, counts)
    kept = (np.abs(fit.standardised_residuals()) < REJECTED) & (counts > 0)
    patterns = [level for level, _ in levels]
    patterns += [_over_kept_rows(pattern, design, kept) for pattern in found if pattern.shape != Shape.LEVEL]
    if fit.model_dof - fit.intercept > 1:  # with one predictor, the fit is that predictor
        along = find_patterns(extended[counts > 0, p:], counts[counts > 0], Columns(("the fit",), None, False))
        patterns += [
            pattern._replace(columns=[p]) for pattern in _with_few_knots(along) if pattern.shape == Shape.TREND
        ]
    names = tuple(_name(pattern, (*fit.recipe.names, "the fit")) for pattern in patterns)
    return Terms(_evaluate(patterns, extended), names, [rows for _, rows in levels], patterns, fit.coefficients, None)


def formula_terms(fit: FittedLinear, formula: SpreadDesign) -> Terms:
    counts, design = fit.rows.counts_or_ones(), np.column_stack([np.ones(len(formula.x)), formula.x])
    found = find_patterns(design[counts > 0], counts[counts > 0], formula.recipe)
    levels = [rows for _, rows in _large_levels(found, design, counts)]
    return Terms(formula.x, formula.recipe.names[1:], levels, [], fit.coefficients, formula)
