"""Wald and robust deviance tests of linear restrictions on a regression."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._engine import Floats
from .._input.arrays import read_numbers
from .._input.design import INTERCEPT, numbered
from .._input.options import one_of
from .._models.specs import at_scale, for_any_size
from .influence import combine, influence_blocks, satterthwaite
from .table import Table

if TYPE_CHECKING:
    from .._models.regression_fit import RegressionFit

KINDS = ("wald", "deviance")
ROUNDING = 1e-14


class Test(NamedTuple):
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        On the chi-square scale. NaN if the hypothesis involves an undetermined coefficient.
    df : int
        The number of restrictions.
    p_value : float
    """

    statistic: float
    df: int
    p_value: float


def _centres_and_spreads(columns: Floats, centred: bool) -> tuple[Floats, Floats]:
    """Neither follows a far row, and a rare dummy still has a spread."""
    centres = np.median(columns, axis=0) * centred
    sizes = np.abs(columns - centres).T
    return centres, np.array([np.quantile(size[size > 0], 0.75, method="lower") if size.any() else 1 for size in sizes])


def _same(own: Floats, other: Floats) -> bool:
    """To the rounding with which a fit gives back its data."""
    centres, spreads = _centres_and_spreads(own, True)
    return bool(np.allclose(own, other, ROUNDING, ROUNDING * np.abs(centres) + 1e-9 * spreads))


def _standardised(x: Floats, intercept: bool) -> tuple[Floats, Floats, Floats]:
    centres, spreads = _centres_and_spreads(x, intercept)
    centres[: int(intercept)] = 0
    return (x - centres) / spreads, centres, spreads


def _from_nested(fit: "RegressionFit", nested: "RegressionFit") -> Floats:
    """The restrictions that leave just the smaller design's span, however that is coded."""
    from scipy.linalg import null_space

    own, other = fit._data(), nested._data()
    if len(own) != len(other):
        raise ValueError(f"the two fits use {len(own)} and {len(other)} rows; drop the incomplete rows of both first")
    if not _same(own[:, -1:], other[:, -1:]):
        raise ValueError("the two fits have different responses")
    shared = [fit.param_names.index(name) for name in nested.param_names if name in fit.param_names]
    if len(shared) == len(nested.params) and _same(own[:, shared], other[:, :-1]):
        return np.delete(np.eye(len(fit.params)), shared, axis=0)
    x, centres, spreads = _standardised(own[:, :-1], fit._intercept)
    smaller, other_centres, other_spreads = _standardised(other[:, :-1], nested._intercept)
    # Offsets cost digits. Scaling the rows keeps the spans nested, and stops a far row from hiding the others.
    tolerance = 1e-11 + ROUNDING * np.abs(np.r_[centres / spreads, other_centres / other_spreads]).max()
    sizes = np.abs(x).max(axis=1, keepdims=True).clip(1)
    x, smaller = x / sizes, smaller / sizes
    coding = np.linalg.lstsq(x, smaller, rcond=None)[0]
    if np.abs(x @ coding - smaller).max() > tolerance * max(1, np.abs(coding).max()):
        raise ValueError("the model to test is not nested in this one; call test() on the larger fit")
    restrictions = null_space(coding.T).T
    restrictions[np.abs(restrictions) < tolerance] = 0
    return np.asarray(restrictions * spreads + restrictions[:, :1] * centres)


def _restrictions(fit: "RegressionFit", hypothesis: Any) -> Floats:
    p = len(fit.params)
    if isinstance(hypothesis, str | Iterator):
        hypothesis = [hypothesis] if isinstance(hypothesis, str) else list(hypothesis)
    if isinstance(hypothesis, type(fit)):
        matrix = _from_nested(fit, hypothesis)
    elif not isinstance(hypothesis, Iterable):
        raise TypeError(f"the hypothesis must be a nested fit, names of terms or a matrix, not {hypothesis!r}")
    elif all(isinstance(name, str) for name in hypothesis):
        known = {name: [j] for j, name in enumerate(fit.param_names)} | fit._recipe.terms
        matrix = np.eye(p)[sorted({j for name in hypothesis for j in known[one_of("a term", name, known)]})]
    else:
        matrix = np.atleast_2d(read_numbers("the hypothesis", hypothesis).values)
        if matrix.shape[1:] != (p,) or not np.isfinite(matrix).all():
            raise ValueError(f"the hypothesis must be finite, with {p} columns; its shape is {matrix.shape}")
        if np.linalg.matrix_rank(matrix / np.abs(matrix).max(axis=0).clip(1e-300)) < len(matrix):
            raise ValueError("the rows of the hypothesis are not independent")
    if not len(matrix):
        raise ValueError("the hypothesis restricts nothing")
    return matrix


def _wald(fit: "RegressionFit", matrix: Floats, covariance: str) -> Test:
    from scipy.special import chdtrc, fdtrc

    q, errors = len(matrix), fit._errors(covariance, matrix)
    if not (errors > 0).all():
        return Test(np.nan, q, np.nan)
    matrix = matrix / errors[:, None]
    whitened = np.linalg.solve(np.asarray(np.linalg.qr((matrix @ fit._root(covariance)).T, mode="r")).T, matrix)
    statistic = float(np.sum((whitened @ fit.params) ** 2))
    if covariance == "sandwich":
        return Test(statistic, q, float(chdtrc(q, statistic)))
    # Hotelling's distribution, for a covariance with this many degrees of freedom.
    fourths = sum(
        np.sum(values**2, axis=0) ** 2 @ counts for values, counts in combine(whitened, influence_blocks([fit], True))
    )
    dof = float(satterthwaite(1.0, fourths, q))
    return Test(statistic, q, float(fdtrc(q, dof - q + 1, statistic * (dof - q + 1) / (dof * q))))


def _deviance(fit: "RegressionFit", matrix: Floats) -> Test:
    from scipy.linalg import null_space
    from scipy.special import chdtrc

    if fit._model.name == "tau":
        raise ValueError('a tau fit minimises no sum of one loss, so it has no deviance; use kind="wald"')
    fit._require_inference()
    data, loss, touched = fit._data(), fit.loss, np.asarray(matrix.any(axis=0))
    intercept = bool(fit._intercept and not touched[0])
    x = np.hstack([data[:, :-1][:, ~touched][:, intercept:], data[:, :-1][:, touched] @ null_space(matrix[:, touched])])
    residuals = data[:, -1]
    if x.shape[1] + intercept:
        model_for = for_any_size(at_scale, fit._engine, loss, fit.scale)
        residuals = fit._fit_alike(x, data[:, -1], intercept, model_for, numbered(x.shape[1])).residuals
    u, counts = fit._standardised_residuals(), fit._rows.counts_or_ones()
    lost = counts @ (loss.rho(residuals * fit._root_precisions / fit.scale) - loss.rho(u))
    statistic = max(float(2 * lost * (counts @ loss.psi_prime(u)) / (counts @ loss.psi(u) ** 2)), 0.0)
    return Test(statistic, len(matrix), float(chdtrc(len(matrix), statistic)))


def test(fit: "RegressionFit", hypothesis: Any, kind: str, covariance: str) -> Test:
    matrix = _restrictions(fit, hypothesis)
    return _wald(fit, matrix, covariance) if one_of("kind", kind, KINDS) == "wald" else _deviance(fit, matrix)


def term_by_term(fit: "RegressionFit", kind: str, covariance: str) -> Table:
    one_of("kind", kind, KINDS)
    factors = fit._recipe.factors
    terms = [term for term in fit._recipe.terms if term != INTERCEPT]
    tests = [test(fit, term, kind, covariance) for term in terms]
    columns = {
        name: np.array([outcome[j] for outcome in tests]) for j, name in enumerate(("statistic", "df", "p-value"))
    }
    notes = []
    if inside := [term for term in terms if any(factors[term].keys() < other.keys() for other in factors.values())]:
        notes.append(f"{', '.join(inside)}: tested where the other parts of their interactions are zero.")
    if untested := [term for term, outcome in zip(terms, tests, strict=True) if np.isnan(outcome.statistic)]:
        notes.append(
            f"No test of {', '.join(untested)}: the error of {', '.join(fit.undetermined)} is unknown. "
            'kind="deviance" does without it.'
        )
    name = "Robust deviance" if kind == "deviance" else f"Wald ({covariance} covariance)"
    return Table(f"{name} tests of each term in the {fit._title}", terms, columns, {}, notes, "term")
