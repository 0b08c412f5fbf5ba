"""Every kind of regression and one-dimensional location, for tests that hold for them all."""

import numpy as np

REGRESSIONS = {
    "mm": ("mm_regression", {}),
    "mm-welsch": ("mm_regression", {"loss": "welsch", "efficiency": 0.85, "breakdown": 0.3}),
    "s": ("s_regression", {}),
    "tau": ("tau_regression", {}),
    "huber-mad": ("m_regression", {}),
    "huber-proposal2": ("m_regression", {"scale": "huber"}),
    "fair-known": ("m_regression", {"loss": "fair", "scale": 1.2}),
    "tukey-mad": ("m_regression", {"loss": "tukey"}),
    "cauchy-proposal2": ("m_regression", {"loss": "cauchy", "scale": "huber"}),
    "welsch-known": ("m_regression", {"loss": "welsch", "scale": 1.2}),
    "squared": ("m_regression", {"loss": "squared"}),
    "t": ("t_regression", {}),
    "t-free": ("t_regression", {"df": None}),
}
LOCATIONS = {
    "huber-location": ("m_location", {}),
    "tukey-location": ("m_location", {"loss": "tukey", "scale": "huber"}),
    "cauchy-location": ("m_location", {"loss": "cauchy", "scale": 1.2}),
    "t-location": ("t_location", {}),
    "t-free-location": ("t_location", {"df": None}),
}
MODELS = REGRESSIONS | LOCATIONS


def fit_model(api, model, X, y, **options):
    """A location is of y alone."""
    estimator, own = MODELS[model]
    if model in LOCATIONS:
        return getattr(api, estimator)(y, **own | options)
    return getattr(api, estimator)(X, y, **own | options)


def skewed(n, p, seed=0):
    """(X, y) with a long right tail of errors, so that the scale's term of a correction matters."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p - 1))
    return X, 1 + X.sum(axis=1) / 4 + rng.standard_t(3, n) / 2 + rng.lognormal(0, 0.9, n)


def counts_of(boot):
    """How often each resample drew each row, as (resamples, rows)."""
    return boot._plan.draw(0, boot.n_resamples).astype(float)
