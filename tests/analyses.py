"""Every estimator as a call on a table, and the Hypothesis settings that these tests share."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import robustboot as rb

REGRESSIONS = {
    "mm": (rb.mm_regression, {}),
    "s": (rb.s_regression, {}),
    "tau": (rb.tau_regression, {}),
    "huber": (rb.m_regression, {}),
    "fair": (rb.m_regression, {"loss": "fair", "scale": "huber"}),
    "tukey": (rb.m_regression, {"loss": "tukey", "scale": "huber"}),
    "squared": (rb.m_regression, {"loss": "squared"}),
    "t": (rb.t_regression, {}),
    "t, df free": (rb.t_regression, {"df": None}),
}
LOCATIONS = {
    "huber location": (rb.m_location, {}),
    "tukey location": (rb.m_location, {"loss": "tukey"}),
    "t location": (rb.t_location, {}),
    "t location, df free": (rb.t_location, {"df": None}),
}
SEVERAL_COLUMNS = {
    "t scatter": (rb.t_location, {}),
    "normal mixture": (rb.normal_mixture, {"n_components": 2}),
    "t mixture": (rb.t_mixture, {"n_components": 2}),
}
ESTIMATORS = REGRESSIONS | LOCATIONS | SEVERAL_COLUMNS

seeds = st.integers(0, 2**32 - 1)


def examples(n):
    """The same ones on every run."""
    return settings(
        max_examples=n, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def call(name, *data, **options):
    estimator, own = ESTIMATORS[name]
    return estimator(*data, **own | options)


def columns(seed, n, tied=False):
    """A response with a few outliers; two measurements, a count and two factors."""
    rng = np.random.default_rng(seed)
    x, z, k = rng.normal(size=n), rng.uniform(1, 5, n), rng.integers(1, 5, n)
    g, h = rng.permutation(np.arange(n) % 3), rng.permutation(np.arange(n) % 2)
    y = x + z / 2 + g + 8 * h + rng.standard_t(5, n) + 15 * (rng.uniform(size=n) < 0.05)
    if tied:
        x, z, y = np.round(2 * x), np.round(z), np.round(4 * y)
    return {"y": y, "x": x, "z": z, "k": k, "g": np.array(list("abc"))[g], "h": np.array(list("uv"))[h]}
