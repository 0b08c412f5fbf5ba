"""Choosing the number of a mixture's components."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._input.options import MOST_RESAMPLES, one_of, whole_number
from .replicates import METHODS
from .table import Table

if TYPE_CHECKING:
    from .._models.mixture_fit import MixtureFit
    from .bootstrap import Bootstrap


@dataclass(frozen=True, eq=False, repr=False)
class ComponentSelection(Table):
    """A `Table` with a row for each number of components. Lower criteria are better.

    Attributes
    ----------
    fits : mapping of int to MixtureFit
    """

    fits: Mapping[int, "MixtureFit"] = field(default_factory=dict)

    def best(self, criterion: str = "BIC") -> "MixtureFit":
        """The fit with the lowest ``"BIC"``, ``"ICL"`` or ``"EIC"``."""
        scores = self[one_of("criterion", criterion, [c for c in ("BIC", "ICL", "EIC") if c in self.columns])]
        if np.isnan(scores).all():
            raise ValueError("every mixture collapsed")
        return self.fits[self.labels[np.nanargmin(scores)]]


def _optimism(fit: "MixtureFit", boot: "Bootstrap") -> tuple[float, float]:
    """The bias of the log likelihood, and its Monte Carlo error.

    Each resample gives sum (c - 1) (log f(x; theta*) - log f(x; theta)). Subtracting the fit's own terms
    changes no expectation, and removes most of the variance (Konishi and Kitagawa 1996).
    """
    own, counts = fit._own_memberships[0], 1.0 if fit._rows.counts is None else fit._rows.counts
    terms = [
        (boot._plan.draw(b, b + 1)[0] - counts) @ (fit._memberships(fit._x, boot.replicates[b])[0] - own)
        for b in map(int, np.flatnonzero(boot.status == 0))
    ]
    if len(terms) < 2:
        return np.nan, np.nan
    return float(np.mean(terms)), float(np.std(terms, ddof=1) / np.sqrt(len(terms)))


def compare_mixtures(
    candidates: Iterable["MixtureFit"], n_resamples: int, method: str, seed: int, workers: int
) -> ComponentSelection:
    n_resamples, method = (
        whole_number("n_resamples", n_resamples, 0, MOST_RESAMPLES),
        one_of("method", method, METHODS),
    )
    fits, rows, notes = {fit._spec.n_components: fit for fit in candidates}, [], []
    for k, fit in fits.items():
        row = [fit._n_free, *[np.nan] * 7]
        if not fit.collapsed:
            row[1:4] = fit.log_likelihood, fit.bic, fit.icl
        if n_resamples and not fit.collapsed:
            boot = fit.bootstrap(n_resamples, method=method, rng=seed, workers=workers)
            bias, error = _optimism(fit, boot)
            row[4:] = 2 * (bias - fit.log_likelihood), bias, 2 * error, boot.n_failed
        if fit.collapsed or not fit.converged:
            notes.append(f"With {k} components, {'one collapsed' if fit.collapsed else 'EM did not converge'}.")
        rows.append(row)
    names = ("parameters", "log likelihood", "BIC", "ICL", "EIC", "bias", "MC error (EIC)", "failed")
    columns = dict(zip(names[: 8 if n_resamples else 4], np.array(rows).T, strict=False))
    facts = {
        f"lowest {name}": list(fits)[np.nanargmin(columns[name])]
        for name in ("BIC", "ICL", "EIC")
        if name in columns and not np.isnan(columns[name]).all()
    }
    if n_resamples and method == "fixed":
        notes.append('"fixed" understates the bias, so its EIC favours too many components.')
    return ComponentSelection("Number of components", list(fits), columns, facts, notes, "components", fits)
