"""A hypothesis, in any of the forms that users give, as a matrix whose product with the coefficients is zero."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from robustboot._data.names import Names
from robustboot._data.scaling import centres_and_spreads, scale_design, triangular_factor
from robustboot._inference.contrasts.expressions import Linear
from robustboot._inference.contrasts.hypotheses import of_parameters
from robustboot._inference.contrasts.reading import texts_in
from robustboot._inference.fit import Fit, fitted_model
from robustboot._inference.terms import TermModel
from robustboot._results import lazy
from robustboot._types import Flags, Floats

from .linear import FittedLinear

ROUNDING = 1e-14
NO_LENGTH = 1e-12  # of what is left of a unit vector that lies in a span
NOT_ZERO = 'the deviance tests only whether sums of coefficients are zero; use kind="wald"'


def _same(own: Floats, other: Floats) -> bool:
    """To the rounding with which a fit gives back its data."""
    centres, spreads = centres_and_spreads(own, True)
    return bool(np.allclose(own, other, ROUNDING, ROUNDING * np.abs(centres) + 1e-9 * spreads))


def _basis(columns: Floats, tolerance: float) -> Floats:
    """Orthonormal, of the span of columns that were of length one."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, lengths > tolerance])


class Spans:
    """Compares subspaces of a fit's design. Each is given by the coefficients of the scaled columns that span it."""

    def __init__(self, fit: FittedLinear) -> None:
        self.fit, self.scaled = fit, scale_design(fit.data()[:, :-1], fit.intercept)

    def coding(self, other: Floats, intercept: bool) -> Floats | None:
        """The coefficients that give these columns; None if they lie outside the design."""
        smaller, sizes = scale_design(other, intercept), self.scaled.row_sizes
        x, wanted = self.scaled.columns / sizes, smaller.columns / sizes
        coding = np.asarray(np.linalg.lstsq(x, wanted, rcond=None)[0], np.float64)
        tolerance = 1e-11 + ROUNDING * np.r_[self.scaled.offsets, smaller.offsets].max()  # offsets cost digits
        return coding if np.abs(x @ coding - wanted).max() <= tolerance * max(1, np.abs(coding).max()) else None

    def _metric(self, multipliers: Floats) -> Floats:
        return triangular_factor(self.scaled.columns * (multipliers * np.sqrt(self.fit.rows.counts_or_ones()))[:, None])

    @lazy
    def whole(self) -> Floats:
        """The root of the Gram matrix of all the rows, with far ones drawn in."""
        return self._metric(1 / self.scaled.row_sizes[:, 0])

    def _metric_of(self, rows: Flags) -> Floats:
        return self._metric(np.where(rows, self.fit.root_precisions, 0.0))

    @lazy
    def kept(self) -> Floats:
        """The same, of the rows that the fit does not reject."""
        return self._metric_of(self.fit.kept())

    @lazy
    def informative(self) -> Floats:
        """The same, less the rows whose fitted values have no error to show, such as a cell of one row."""
        lost = self.fit.lacks_error(self.fit.data()[:, :-1])
        return self._metric_of(self.fit.kept() & ~lost) if lost.any() else self.kept

    def beyond(self, inner: Floats, added: Floats, metric: Floats, recoded: bool = False) -> Floats:
        """The restrictions that the fit has no part in what `added` spans beyond `inner`."""
        # A relation that the user computed, unlike one among dummies, holds only to the digits that offsets leave.
        tolerance = NO_LENGTH + ROUNDING * self.scaled.offsets.max() * bool(recoded or self.fit.aliases)
        lengths = np.linalg.norm(metric, axis=0)
        inner, added = (metric @ part / (lengths @ np.abs(part)).clip(1e-300) for part in (inner, added))
        known = _basis(inner, tolerance)
        restrictions = _basis(added - known @ (known.T @ added), tolerance).T @ metric
        restrictions[np.abs(restrictions) < ROUNDING * lengths] = 0
        return self.scaled.unscale_contrasts(restrictions)

    @lazy
    def of_terms(self) -> dict[str, Floats]:
        """Each term with a dummy for every level, so that its span is the same whichever is the reference."""
        recipe, p = self.fit.recipe, len(self.fit.params)
        if (spans := recipe.spans()) is None:
            return {term: np.eye(p)[:, columns] for term, columns in recipe.terms.items()}
        coding = self.coding(np.hstack(list(spans.values())), False)
        if coding is None:
            raise ValueError("the formula no longer gives the design that was fitted")
        ends = np.cumsum([columns.shape[1] for columns in spans.values()])
        return dict(zip(spans, np.split(coding, ends[:-1], axis=1), strict=True))


def _from_nested(fit: FittedLinear, nested: FittedLinear) -> Floats:
    """The restrictions that leave just the smaller design's span, however that is coded."""
    own, other = fit.data(), nested.data()
    if len(own) != len(other):
        raise ValueError(f"the two fits use {len(own)} and {len(other)} rows; drop the incomplete rows of both first")
    if not _same(own[:, -1:], other[:, -1:]):
        raise ValueError("the two fits have different responses")
    shared = [fit.param_names.index(name) for name in nested.param_names if name in fit.param_names]
    if fit.aliases is None and len(shared) == len(nested.params) and _same(own[:, shared], other[:, :-1]):
        return np.delete(np.eye(len(fit.params)), shared, axis=0)
    spans = Spans(fit)
    if (coding := spans.coding(other[:, :-1], nested.intercept)) is None:
        raise ValueError("the model to test is not nested in this one; call test() on the larger fit")
    return spans.beyond(coding, np.eye(len(fit.params)), spans.whole, recoded=True)


class TermTests:
    """Type II hypotheses: the terms add nothing to all the others that do not contain them."""

    def __init__(self, fit: FittedLinear, needs_errors: bool) -> None:
        self.fit, self.needs_errors = fit, needs_errors
        self.factors = {term: set(factors) for term, factors in fit.recipe.factors.items()}
        self.coded_simply = fit.aliases is None and fit.recipe.is_hierarchical

    @lazy
    def spans(self) -> Spans:
        return Spans(self.fit)

    def containing(self, terms: Collection[str]) -> list[str]:
        own = [self.factors[term] for term in terms]
        return [term for term, parts in self.factors.items() if term not in terms and any(f < parts for f in own)]

    def restrictions(self, terms: Collection[str]) -> Floats:
        fit, above = self.fit, self.containing(terms)
        if self.coded_simply and not above:
            return np.eye(len(fit.params))[sorted({j for term in terms for j in fit.recipe.terms[term]})]
        spans, nothing = self.spans, np.zeros((len(fit.params), 0))
        added = np.hstack([spans.of_terms[term] for term in terms])
        others = np.hstack([nothing, *(span for term, span in spans.of_terms.items() if term not in [*terms, *above])])
        matrix = spans.beyond(others, added, spans.whole)
        if above:
            # The term is averaged over those that contain it, and rows that tell nothing must not enter the average.
            averaged = spans.beyond(others, added, spans.informative if self.needs_errors else spans.kept)
            return averaged if len(averaged) == len(matrix) else matrix
        return matrix


def testable_terms(fit: FittedLinear) -> list[str]:
    return list(fit.recipe.terms)[fit.intercept :]


def _bare_names(texts: list[str], known: list[str]) -> list[str] | None:
    """None if there is anything but names and commas."""
    from robustboot._inference.contrasts.parsing import parse

    names, found = Names(known), []
    for sides in (sides for text in texts for sides in parse(text, names)):
        program = sides[0].program
        if len(sides) > 1 or len(program) > 1 or not isinstance(program[0], int):
            return None
        found.append(known[program[0]])
    return found


def _of_names(fit: FittedLinear, texts: list[str], needs_errors: bool) -> Floats | None:
    known = {name: [j] for j, name in enumerate(fit.param_names)} | fit.recipe.terms
    names = _bare_names(texts, list(known))
    if names is None:
        return None
    if set(names) <= set(testable_terms(fit)):
        return TermTests(fit, needs_errors).restrictions(names)
    return np.eye(len(fit.params))[sorted({j for name in names for j in known[name]})]


def of_terms(fit: FittedLinear, hypothesis: Any, needs_errors: bool) -> Floats | None:
    """For a nested fit, or for names of terms and coefficients that are zero. None for anything else."""
    if isinstance(hypothesis, Fit):
        if not (isinstance(nested := fitted_model(hypothesis), FittedLinear) and isinstance(nested, TermModel)):
            raise TypeError(f"the nested fit must be a regression, not the {nested.title}")
        matrix: Floats | None = _from_nested(fit, nested)
    else:
        matrix = None if (texts := texts_in(hypothesis)) is None else _of_names(fit, texts, needs_errors)
    if matrix is not None and not len(matrix):
        raise ValueError("the hypothesis restricts nothing" + ", or only what other terms span too" * bool(fit.aliases))
    return matrix


def restrictions(fit: FittedLinear, hypothesis: Any, needs_errors: bool) -> Floats:
    hypothesis = list(hypothesis) if isinstance(hypothesis, Iterator) else hypothesis
    if (matrix := of_terms(fit, hypothesis, needs_errors)) is not None:
        return matrix
    func, null = of_parameters(fit.param_names, hypothesis, None)
    if not isinstance(func, Linear) or (null != func.offsets).any():
        raise ValueError(NOT_ZERO)
    return func.matrix
