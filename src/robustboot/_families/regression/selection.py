"""Choosing a regression's terms by robust prediction error (Salibian-Barrera and Van Aelst 2008).

With s and rho those of the full model, and beta* the replicates of a submodel on resamples of m rows,

    prediction error = s^2 / n  E* sum rho((y - x'beta*) / s),
    penalised        = prediction error + s^2 / n  (sum rho((y - x'beta) / s) + p log n).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from robustboot._data.options import MAX_RESAMPLES, Seed, fit_seed, one_of, whole_number
from robustboot._inference.bootstrap.replicates import LANES
from robustboot._inference.tables.table import Table
from robustboot._types import Floats

from .fitted import FittedRegression
from .models import with_fewer_columns

MAX_TERMS_FOR_ALL_SUBSETS = 6
Submodel = tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class TermSelection(Table):
    """A `Table` of submodels, in order of penalised prediction error.

    Attributes
    ----------
    terms : tuple of tuple of str
        Of each submodel, without the intercept.
    """

    terms: tuple[Submodel, ...] = ()

    @property
    def best(self) -> Submodel:
        """The terms of the first submodel."""
        return self.terms[0]


class _Scorer:
    def __init__(self, fit: FittedRegression, n_resamples: int, size: int, seed: int) -> None:
        self.fit, self.data, self.scores = fit, fit.data(), dict[Submodel, tuple[float, float, float]]()
        self.n_resamples, self.size, self.seed = n_resamples, size, seed
        self.counts = fit.rows.counts_or_ones()
        self.first_draws = self._draw(0)

    def _draw(self, start: int) -> Floats:
        """Counts of `size` rows, scaled to the full total so that the scale equation keeps its level."""
        n, total = len(self.counts), self.fit.n_rows
        m = min(self.n_resamples - start, max(LANES, 2**22 // n))
        generator = np.random.default_rng([self.seed, start])
        return generator.multinomial(self.size, self.counts / total, m).astype(np.float64) * (total / self.size)

    def _loss(self, residuals: Floats) -> Floats:
        return self.fit.loss.rho(residuals * self.fit.root_precisions / self.fit.scale) @ self.counts

    def __call__(self, terms: Submodel) -> float:
        if terms not in self.scores:
            fit = self.fit
            columns = [j for term in terms for j in fit.recipe.terms[term]]
            p, names = len(columns) + fit.intercept, tuple(fit.param_names[j] for j in columns)
            sub = fit.fit_alike(
                self.data[:, columns],
                self.data[:, -1],
                fit.intercept,
                partial(with_fewer_columns, fit.model),
                names,
                fit.rows,
            )
            x, expected, done = self.data[:, [0] * fit.intercept + columns], 0.0, 0
            while done < self.n_resamples:
                counts = self._draw(done) if done else self.first_draws
                # What a resample cannot estimate moves the fitted values as little as it can.
                changes = sub.linear.one_step(counts, True).values[:, :p] - sub.coefficients
                expected += float(self._loss(sub.residuals - changes @ x.T).sum()) / self.n_resamples
                done += len(counts)
            penalised = expected + float(self._loss(sub.residuals)) + sub.model_dof * math.log(fit.n_rows)
            self.scores[terms] = (sub.model_dof, expected, penalised)
        return self.scores[terms][2]


def select_terms(
    fit: FittedRegression,
    candidates: Iterable[Iterable[str]] | None,
    n_resamples: int,
    size: int | None,
    rng: Seed,
) -> TermSelection:
    fit.require_inference()
    n, p, factors = fit.n_rows, fit.model_dof, fit.recipe.factors
    size = max(n // 2, min(n, 4 * p)) if size is None else whole_number("resample_size", size, p + 1, n)
    score = _Scorer(fit, whole_number("n_resamples", n_resamples, 1, MAX_RESAMPLES), size, fit_seed(rng))
    every = tuple(fit.recipe.terms)[fit.intercept :]

    def allowed(terms: Submodel) -> bool:
        left_out = [factors[term].keys() for term in every if term not in terms]
        return bool(terms or fit.intercept) and not any(
            part < factors[term].keys() for term in terms for part in left_out
        )

    if candidates is not None:
        for listed in candidates:
            chosen = {one_of("a term", term, every) for term in ([listed] if isinstance(listed, str) else listed)}
            if not (chosen or fit.intercept):
                raise ValueError("without an intercept, a candidate needs at least one term")
            score(tuple(term for term in every if term in chosen))
        if not score.scores:
            raise ValueError("candidates is empty")
    elif len(every) <= MAX_TERMS_FOR_ALL_SUBSETS:
        for k in range(len(every) + 1):
            for terms in filter(allowed, combinations(every, k)):
                score(terms)
    else:
        terms = every
        while terms and (smaller := list(filter(allowed, combinations(terms, len(terms) - 1)))):
            if score(best := min(smaller, key=score)) >= score(terms):
                break
            terms = best

    ranked = tuple(sorted(score.scores, key=score))
    sizes, expected, penalised = np.array([score.scores[terms] for terms in ranked]).T
    unit = fit.scale**2 / n
    columns = {
        "coefficients": sizes.astype(int),
        "prediction error": expected * unit,
        "penalised": penalised * unit,
    }
    labels = [" + ".join(terms) or "(intercept alone)" for terms in ranked]
    facts = {"resamples": f"{n_resamples}, of {size} rows"}
    return TermSelection(f"Submodels of the {fit.title}", labels, columns, facts, (), "terms", ranked)
