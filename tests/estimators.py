"""Every regression and location estimator under a short name, and what a user reads from a fit."""

import numpy as np
from support import METHODS

import robustboot as rb

REGRESSIONS = {
    "mm": ("mm_regression", {}),
    "s": ("s_regression", {}),
    "tau": ("tau_regression", {}),
    "huber": ("m_regression", {}),
    "proposal 2": ("m_regression", {"scale": "huber"}),
    "tukey": ("m_regression", {"loss": "tukey"}),
    "fair": ("m_regression", {"loss": "fair"}),
    "cauchy": ("m_regression", {"loss": "cauchy", "scale": "huber"}),
    "welsch": ("m_regression", {"loss": "welsch"}),
    "squared": ("m_regression", {"loss": "squared"}),
    "t": ("t_regression", {}),
    "t, df free": ("t_regression", {"df": None}),
}
LOCATIONS = {
    "huber": ("m_location", {}),
    "tukey": ("m_location", {"loss": "tukey", "scale": "huber"}),
    "t": ("t_location", {}),
    "t, df free": ("t_location", {"df": None}),
}
HIGH_BREAKDOWN = ("mm", "s", "tau", "tukey", "welsch")
# A far response does change the degrees of freedom.
BOUNDED_INFLUENCE = tuple(name for name in REGRESSIONS if name not in ("squared", "t, df free"))
# One of each kind of iteration, for the slow engine.
FEW = ("mm", "tau", "huber", "t")


def on_both_engines(names):
    """(engine, name) pairs, for parametrising with `indirect=["api"]`."""
    return [("fast", name) for name in names] + [("reference", name) for name in names if name in FEW]


def regress(api, name, X, y, **options):
    function, defaults = REGRESSIONS[name]
    fewer = {} if api is rb else {"n_candidates": 8}
    return getattr(api, function)(X, y, **defaults | fewer | options)


def locate(api, name, x):
    function, options = LOCATIONS[name]
    return getattr(api, function)(x, **options)


def whole_numbers(n=48, seed=1):
    """(X, y) with four outliers, in whole numbers, so that shifting them loses nothing."""
    rng = np.random.default_rng(seed)
    X = np.round(64 * rng.normal(size=(n, 2)))
    y = np.round(X @ [5, 1] + 64 * rng.normal(size=n))
    y[:4] += 1000
    return X, y


def figures(fit, methods=METHODS):
    """Rows of numbers in the units of `params`: the estimate, its limits, and replicates by each method."""
    assert "nan" not in str(fit.summary())
    assert np.isfinite(fit.weights).all()
    assert not np.isnan(fit.residuals).any()
    rows = [fit.params, *fit.conf_int().T]
    for method in methods:
        if method in ("frb", "fixed"):
            boot = fit.bootstrap(20, method=method, rng=0)
            rows += [*boot.replicates, *boot.conf_int(0.8).T]
        else:
            rows += [*fit.bootstrap(4 if fit._fitted.engine.compiled else 1, method=method, rng=0).replicates]
    return np.array(rows)
