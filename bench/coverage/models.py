"""The default intervals of the other estimators, at n = 100."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size

N_DATA_SETS = 4000
N_RESAMPLES = 1999
N_ROWS, N_PREDICTORS = 100, 4

ERRORS: dict[str, Any] = {
    "normal": stats.norm(),
    "t(3)": stats.t(3),
    "chi-squared(4)": stats.chi2(4),
    "exponential": stats.expon(),
}
LOCATIONS = ("m_location", "t_location")
WITH_A_TARGET = (*LOCATIONS, "m_regression", "t_regression", "tau_regression", "mm_regression")
ESTIMATORS = (*WITH_A_TARGET, "s_regression")


def _limit(estimator: str, errors: str) -> float:
    """Where the intercept or location tends: the estimate on evenly spaced quantiles of the errors."""
    n = 100_000
    quantiles = ERRORS[errors].ppf((np.arange(n) + 0.5) / n)
    if estimator in LOCATIONS:
        return float(getattr(rb, estimator)(quantiles).location)
    return float(getattr(rb, estimator)(np.ones((n, 1)), quantiles, intercept=False).params[0])


def _trial(estimator: str, errors: str, rng: Generator) -> Floats:
    """Of shape (bootstrap or fit, the location or else the intercept and a slope, limits)."""
    noise = ERRORS[errors].rvs(N_ROWS, random_state=rng)
    if estimator in LOCATIONS:
        fit, k = getattr(rb, estimator)(noise), 1
    else:
        X = rng.standard_normal((N_ROWS, N_PREDICTORS))
        fit, k = getattr(rb, estimator)(X, X.sum(axis=1) + noise), 2
    return np.array([fit.bootstrap(N_RESAMPLES, rng=rng, progress=False).conf_int()[:k], fit.conf_int()[:k]])


def run(study: Study) -> None:
    rows, count = [], study.size(N_DATA_SETS)
    for estimator in ESTIMATORS:
        scores = []
        for errors in ERRORS:
            limits = study.simulate(f"{estimator}, {errors}", partial(_trial, estimator, errors), count)
            scores.append(coverage(limits, [_limit(estimator, errors), 1][: limits.shape[2]]))
            cells = [f"{value:.1f}" for value in scores[-1].T.ravel()]
            rows.append([f"`{estimator}`", errors, *cells, *[""] * (4 - len(cells))])
        if estimator in WITH_A_TARGET:
            study.page.target_range(f"`{estimator}`, n = {N_ROWS}: coverage", np.ravel(scores), 93, 97)
    columns = ["estimator", "errors", "intercept, `boot`", "intercept, `fit`", "slope, `boot`", "slope, `fit`"]
    study.page.table("models", columns, rows, f"{describe_size(count)} a row, and {N_RESAMPLES} resamples.")
