"""Wald and robust deviance tests of linear restrictions on a regression."""

from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from robustboot._data.design import numbered
from robustboot._data.options import one_of
from robustboot._data.rows import UsedRows
from robustboot._data.scaling import centres_and_spreads
from robustboot._errors import FitError
from robustboot._inference.contrasts.joint import Test, calibrated_test, joint_test
from robustboot._inference.model import COVARIANCES, SingularHypothesisError
from robustboot._inference.tables.table import Table
from robustboot._types import Floats

from .estimability import unit_rows
from .fitted import FittedRegression
from .losses import FAMILIES, WeightFunction, choose_weight_function
from .models import at_scale
from .restrictions import TermTests, restrictions, testable_terms

KINDS = ("wald", "deviance")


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
    if not fit.plan.draws_independent_rows:
        raise ValueError(
            'the deviance test takes the rows as independent, so it cannot allow for clusters; use kind="wald"'
        )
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


def _test(fit: FittedRegression, matrix: Floats, kind: str, covariance: str) -> Test:
    """Where the curvature rests on few rows, neither statistic has its large-sample distribution."""
    if kind == "wald":
        return joint_test(fit, matrix, 0.0, covariance)
    one_of("covariance", covariance, COVARIANCES)
    deviance = _deviance(fit, matrix)
    calibrated = calibrated_test(fit, matrix, np.zeros(len(matrix))) if covariance == "calibrated" else None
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
    crowded = []
    for term in terms:
        matrix = hypotheses.restrictions([term])
        tests.append(Test(np.nan, len(matrix), np.nan))
        if len(matrix) > fit.plan.dof + 0.5:
            crowded.append(term)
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
    if crowded:
        notes.append(f"No test of {', '.join(crowded)}: {fit.plan.description} are too few for so many coefficients.")
    failed = [term for term, outcome in zip(terms, tests, strict=True) if outcome.df and np.isnan(outcome.statistic)]
    if untested := [term for term in failed if term not in crowded]:
        lost = (
            ", ".join(compress(fit.param_names, fit.without_interval & ~np.isnan(fit.params)))
            or "a combination of its levels"
        )
        advice = ' kind="deviance" does without it.' * fit.plan.draws_independent_rows
        notes.append(f"No test of {', '.join(untested)}: the error of {lost} is unknown.{advice}")
    name = "Robust deviance" if kind == "deviance" else f"Wald ({covariance} covariance)"
    return Table(
        f"{name} type II tests of each term in the {fit.title}", terms, columns, fit.unit_facts(), notes, "term"
    )
