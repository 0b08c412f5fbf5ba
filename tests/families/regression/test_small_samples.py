"""Few rows, lopsided rows, and tails at either extreme."""

import warnings

import numpy as np
import pytest
from estimators import LOCATIONS, REGRESSIONS, locate, on_both_engines, regress
from numpy.testing import assert_allclose
from scipy import stats
from support import METHODS, published

import robustboot as rb

CLASSICS = ("stackloss", "phones", "stars", "hbk", "education", "aircraft", "coleman", "delivery", "salinity", "wood")


def awkward(kind, seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(5, 25), rng.integers(0, 4)
    X = rng.normal(size=(n, m))
    y = X.sum(axis=1) + rng.normal(size=n)
    match kind:
        case "lopsided":
            X, y = np.exp(2 * X), np.exp(2 * rng.normal(size=n))
        case "two groups":
            y[: n // 2] += rng.choice([5, 20, 1e3])
        case "heavy tails":
            y = X.sum(axis=1) + rng.standard_t(0.5, n)
    return X, y


@pytest.mark.parametrize(("api", "name"), on_both_engines(REGRESSIONS), indirect=["api"])
@pytest.mark.parametrize("kind", ["lopsided", "two groups", "heavy tails"])
def test_small_samples_converge(api, name, kind):
    for seed in range(300 if api is rb else 3):
        X, y = awkward(kind, seed)
        if len(y) > 2 * X.shape[1] + 2:
            fit = regress(api, name, X, y, n_candidates=64 if api is rb else 4)
            assert fit.converged
            assert fit.scale > 1e-7


@pytest.mark.parametrize("name", LOCATIONS)
@pytest.mark.parametrize("kind", ["lopsided", "two groups", "heavy tails"])
def test_small_locations_converge(api, name, kind):
    for seed in range(300 if api is rb else 2):
        x = awkward(kind, seed)[1]
        fit = locate(api, name, x)
        assert fit.converged
        assert x.min() < fit.location < x.max()


@pytest.mark.parametrize(("api", "name"), on_both_engines(REGRESSIONS), indirect=["api"])
def test_the_min_rows_fit_and_fewer_are_counted(api, name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9, 3)), rng.normal(size=9)
    fewest = {"t": 6, "t, df free": 9}.get(name, 5)
    with warnings.catch_warnings(action="ignore", category=rb.ExactFitWarning):
        fit = regress(api, name, X[:fewest], y[:fewest])
    # Any plane can pass through four of five rows, and a median scale then falls to zero.
    assert fit.scale > 1e-3 or (fit.exact_fit and name in ("huber", "fair", "tukey", "welsch"))
    for n in (0, 1, fewest - 1):
        with pytest.raises(rb.FitError, match=f"4 coefficients needs at least {fewest} rows, but has {n}"):
            regress(api, name, X[:n], y[:n])


@pytest.mark.parametrize("data", CLASSICS)
@pytest.mark.parametrize("name", ["mm", "s", "tau", "t"])
def test_seeds_agree_on_the_classics(data, name):
    X, y = published(data)
    params = np.array([regress(rb, name, X, y, rng=seed).params for seed in range(20)])
    assert_allclose(params, params[[0] * 20], rtol=1e-6)


@pytest.mark.parametrize("df", [0.3, 0.6])
def test_df_below_one(api, df):
    x = np.random.default_rng(0).standard_t(df, 200)
    fit = api.t_location(x, df=None)
    best = stats.t.fit(x, df, loc=0, scale=1)
    assert_allclose([fit.df, fit.location, fit.scale], best, atol=1e-3)
    line = np.linspace(-2, 2, 200)
    sloped = regress(api, "t, df free", line, 3 * line + x)
    assert_allclose([sloped.params[1], sloped.df], [3, fit.df], rtol=0.1)


def test_the_normal_limit_is_recognised(api):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 1)), rng.uniform(size=60)
    fit, location = regress(api, "t, df free", X, y), api.t_location(y, df=None)
    assert fit.df == location.df == np.inf
    assert "the normal limit" in str(fit.summary())
    assert_allclose(fit.params, np.polyfit(X[:, 0], y, 1)[::-1])
    assert_allclose(location.params[:2], [y.mean(), y.std()])
    for method in METHODS:
        assert np.isfinite(location.bootstrap(20, method=method, rng=0).conf_int(0.8)[:2]).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_resample_with_just_enough_rows_on_a_plane_is_an_exact_fit(seed):
    """Its scale equation is flat, so rounding must not choose where the iteration stops."""
    data = np.random.default_rng(seed).normal(size=(9, 3))
    fits = (api.mm_regression(data[:, :2], data[:, 2]) for api in (rb, rb.reference))
    fast, slow = (fit.bootstrap(30, method="warm", rng=0).status.tolist() for fit in fits)
    assert fast == slow
    assert rb.Status.EXACT_FIT in fast
