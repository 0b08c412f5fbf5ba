"""Data and plain formulas that the mixture tests share."""

import numpy as np
from scipy import special, stats

COVARIANCES = ("full", "tied", "diag", "spherical")
FAMILIES = {"normal": ("normal_mixture", {}), "t": ("t_mixture", {}), "free t": ("t_mixture", {"df": None})}


def fit_family(api, family, x, k, **options):
    name, own = FAMILIES[family]
    return getattr(api, name)(x, k, **own, **options)


def two_groups(gap=5.0, df=None, seed=0):
    """60 rows about the origin, then 40 about (gap, gap)."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(100, 2)) @ [[1, 0.4], [0, 1]]
    if df is not None:
        x /= np.sqrt(rng.chisquare(df, (100, 1)) / df)
    x[60:] += gap
    return x


def log_terms(x, proportions, means, covariances, df=np.inf):
    """log(proportion * density), as (components, rows)."""
    parts = zip(means, covariances, np.broadcast_to(df, len(means)), strict=True)
    laws = [stats.multivariate_t(m, c, df=v) if v < np.inf else stats.multivariate_normal(m, c) for m, c, v in parts]
    return np.log(proportions)[:, None] + [law.logpdf(x) for law in laws]


def log_density(x, *components):
    return special.logsumexp(log_terms(x, *components), axis=0)


def resample_counts(boot):
    return boot._plan.draw(0, boot.n_resamples).astype(float)
