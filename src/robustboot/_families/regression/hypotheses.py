"""Wald and robust deviance tests of linear restrictions on a regression."""

from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.design import numbered
from robustboot._data.options import one_of
from robustboot._data.rows import UsedRows
from robustboot._data.scaling import centres_and_spreads, triangular_factor
from robustboot._errors import FitError
from robustboot._inference.influence import combine, satterthwaite
from robustboot._inference.model import COVARIANCES, influence_chunks
from robustboot._inference.table import Table
from robustboot._types import Floats

from .estimability import SOME_SHARE, WHOLE_SHARE, unit_rows
from .fitted import FittedRegression
from .losses import FAMILIES, WeightFunction, choose_weight_function
from .models import at_scale
from .restrictions import TermTests, restrictions, testable_terms

KINDS = ("wald", "deviance")


class Test(NamedTuple):
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        On the chi-square scale. NaN if the data cannot estimate a part of the hypothesis, or show its error.
    df : int
        The number of restrictions.
    p_value : float
        The chance of so large a statistic if the hypothesis holds.
    """

    statistic: float
    df: int
    p_value: float


class SingularHypothesisError(ValueError):
    """Some combination of the restrictions has a variance of zero."""


def _whitened(fit: FittedRegression, matrix: Floats, covariance: str) -> Floats | None:
    """The same restrictions, with independent errors of one; None if the error of any combination is unknown."""
    identified = fit.estimability
    lone, silent = identified.shares(matrix)
    if lone > SOME_SHARE or fit.lacks_estimate(matrix).any() or identified.is_open(matrix).any():
        return None
    if silent > WHOLE_SHARE and len(matrix) == 1:
        return None
    # First independent under equal variances, so that what is then singular is so in any coding.
    even = np.linalg.solve(triangular_factor((matrix @ identified.identification.root).T).T, matrix)
    vectors, errors, _ = np.linalg.svd(even @ fit.root(covariance), full_matrices=False)
    if silent > WHOLE_SHARE or errors[-1] <= 1e-7 * errors[0]:
        raise SingularHypothesisError(
            "the covariance of these restrictions is singular: some combination of them rests on tied rows, or on too "
            'few rows to show its error; test fewer, or use kind="deviance"'
        )
    return np.asarray((vectors / errors).T @ even)


def _wald(fit: FittedRegression, matrix: Floats, covariance: str) -> Test:
    from scipy.special import chdtrc, fdtrc

    q, whitened = len(matrix), _whitened(fit, matrix, covariance)
    if whitened is None:
        return Test(np.nan, q, np.nan)
    statistic = float(np.sum((whitened @ fit.coefficients) ** 2))
    if covariance == "sandwich":
        return Test(statistic, q, float(chdtrc(q, statistic)))
    # Hotelling's distribution, for a covariance with this many degrees of freedom.
    fourths = sum(
        np.sum(values**2, axis=0) ** 2 @ counts for values, counts in combine(whitened, influence_chunks([fit], True))
    )
    dof = float(satterthwaite(1.0, fourths, q))
    return Test(statistic, q, float(fdtrc(q, dof - q + 1, statistic * (dof - q + 1) / (dof * q))))


def _restricted(columns: Floats, matrix: Floats) -> Floats:
    """Combinations of the columns that span the fits which obey the restrictions."""
    spreads = centres_and_spreads(columns, False)[1]
    free = np.linalg.svd(unit_rows(matrix / spreads))[2][len(matrix) :]
    return np.asarray(columns / spreads @ free.T)


def _min_loss(fit: FittedRegression, x: Floats, y: Floats, intercept: bool) -> float:
    """Of the smaller model at the fit's scale. Its starts are not random, so no order or coding can change it."""

    def residuals(response: Floats, loss: WeightFunction, rows: UsedRows = fit.rows) -> Floats:
        model_for = partial(at_scale, loss, fit.scale)
        return fit.fit_alike(x, response, intercept, model_for, numbered(x.shape[1]), rows).residuals

    ends = [y]
    if x.shape[1] + intercept:
        huber, kept = choose_weight_function(fit.engine, "huber", None, None), fit.rows.counts_or_ones() * fit.kept()
        starts = [y]
        if FAMILIES[fit.loss.name].redescends:  # convex fits: to the rows that the larger model keeps, and to all
            starts = [residuals(y, huber, fit.rows._replace(counts=kept))]
            with suppress(FitError):  # a row may be too far out for any convex fit
                starts.append(residuals(y, huber))
        ends = [residuals(start, fit.loss) for start in starts]
    return min(float(fit.rows.counts_or_ones() @ fit.loss.rho(r * fit.root_precisions / fit.scale)) for r in ends)


def _deviance(fit: FittedRegression, matrix: Floats) -> Test:
    from scipy.special import chdtrc

    if fit.is_tau:
        raise ValueError('a tau fit minimises no sum of one loss, so it has no deviance; use kind="wald"')
    fit.require_inference()
    if fit.lacks_estimate(matrix).any():
        return Test(np.nan, len(matrix), np.nan)
    data, loss, used = fit.data(), fit.loss, ~np.isnan(fit.params)
    touched = matrix.any(axis=0) & used
    intercept = bool(fit.intercept and not touched[0])
    x = np.hstack(
        [data[:, :-1][:, used & ~touched][:, intercept:], _restricted(data[:, :-1][:, touched], matrix[:, touched])]
    )
    u, counts = fit.standardised_residuals(), fit.rows.counts_or_ones()
    lost = _min_loss(fit, x, data[:, -1], intercept) - counts @ loss.rho(u)
    statistic = max(float(2 * lost * (counts @ loss.psi_prime(u)) / (counts @ loss.psi(u) ** 2)), 0.0)
    return Test(statistic, len(matrix), float(chdtrc(len(matrix), statistic)))


def _calibrated(fit: FittedRegression, matrix: Floats) -> Test | None:
    """None if the formula is good enough, or if the calibration can do no better."""
    if fit.formula_serves_all or fit.lacks_estimate(matrix).any():
        return None
    if len(matrix) > 1:
        identified = fit.estimability
        lacks_error = max(identified.shares(matrix)) > SOME_SHARE or bool(identified.is_open(matrix).any())
        outcome = fit.calibrator.joint_test(matrix, lacks_error)
        if outcome is None:
            return None
        statistic, p_value = outcome
        if fit.spread_model is not None and fit.spread_model.model.chosen and not lacks_error:
            # Only the formula allows for the spread's own error.
            with suppress(SingularHypothesisError):
                p_value = max(p_value, _wald(fit, matrix, "adjusted").p_value)
        return Test(statistic, len(matrix), p_value)
    if (calibration := fit.calibrate(matrix)) is None or np.isnan(error := calibration.errors[0]):
        return None
    return Test(float((matrix[0] @ fit.coefficients / error) ** 2), 1, float(calibration.p_values(np.zeros(1))[0]))


def _test(fit: FittedRegression, matrix: Floats, kind: str, covariance: str) -> Test:
    """Where the curvature rests on few rows, neither statistic has its large-sample distribution."""
    calibrated = _calibrated(fit, matrix) if one_of("covariance", covariance, COVARIANCES) == "calibrated" else None
    if kind == "wald":
        return calibrated or _wald(fit, matrix, covariance)
    deviance = _deviance(fit, matrix)
    return deviance if calibrated is None else deviance._replace(p_value=calibrated.p_value)


def test(fit: FittedRegression, hypothesis: Any, kind: str, covariance: str) -> Test:
    one_of("kind", kind, KINDS)
    matrix = restrictions(fit, hypothesis, kind == "wald")
    if not len(matrix):
        raise ValueError("the hypothesis restricts nothing" + ", or only what other terms span too" * bool(fit.aliased))
    return _test(fit, matrix, kind, covariance)


def term_by_term(fit: FittedRegression, kind: str, covariance: str) -> Table:
    one_of("kind", kind, KINDS)
    terms, hypotheses, tests = testable_terms(fit), TermTests(fit, kind == "wald"), []
    for term in terms:
        matrix = hypotheses.restrictions([term])
        tests.append(Test(np.nan, len(matrix), np.nan))
        with suppress(SingularHypothesisError):
            tests[-1] = _test(fit, matrix, kind, covariance) if len(matrix) else tests[-1]
    columns = {
        name: np.array([outcome[j] for outcome in tests]) for j, name in enumerate(("statistic", "df", "p-value"))
    }
    notes = []
    if inside := [term for term in terms if hypotheses.containing([term])]:
        notes.append(f"{', '.join(inside)}: averaged over the rows, since the effect varies within an interaction.")
    if spanned := [term for term, outcome in zip(terms, tests, strict=True) if not outcome.df]:
        notes.append(f"No test of {', '.join(spanned)}: aliased with the other terms.")
    if untested := [term for term, own in zip(terms, tests, strict=True) if own.df and np.isnan(own.statistic)]:
        lost = (
            ", ".join(compress(fit.param_names, fit.without_interval & ~np.isnan(fit.params)))
            or "a combination of its levels"
        )
        notes.append(
            f'No test of {", ".join(untested)}: the error of {lost} is unknown. kind="deviance" does without it.'
        )
    name = "Robust deviance" if kind == "deviance" else f"Wald ({covariance} covariance)"
    return Table(f"{name} type II tests of each term in the {fit.title}", terms, columns, {}, notes, "term")
