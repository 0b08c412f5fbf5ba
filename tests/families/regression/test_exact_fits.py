"""Rows exactly on a plane give that plane, a scale of zero, and no inference."""

import numpy as np
import pytest
from estimators import HIGH_BREAKDOWN, LOCATIONS, REGRESSIONS, locate, on_both_engines, regress
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS

import robustboot as rb

pytestmark = pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")

N = 41
MIN_ON_PLANE = 23  # (n + p) / 2, rounded up
KINDS = ("plain", "whole numbers", "timestamps", "dummies", "constant", "orders of magnitude", "years")


def plane(kind, n_on, seed=0, n=N):
    rng = np.random.default_rng(seed)
    X, beta = rng.normal(size=(n, 3)), rng.normal(size=4)
    match kind:
        case "whole numbers":
            X, beta = np.round(3 * X), np.round(3 * beta)
        case "timestamps":
            X[:, 0] = 1.7e9 + 1e3 * X[:, 0]
        case "dummies":
            X[:, 1:] = np.eye(3)[np.arange(n) % 3, 1:]
        case "constant":
            beta[1:] = 0
        case "orders of magnitude":
            X = np.exp(4 * X)
        case "years":
            X = np.vander(rng.integers(1980, 2020, n), 4)[:, :-1].astype(float)
    y = beta[0] + X @ beta[1:]
    y[n_on:] += 100 * rng.normal(size=n - n_on)
    return X, y, beta


def assert_exact(fit, n_on):
    assert fit.exact_fit
    assert fit.converged
    assert fit.scale == 0
    assert_array_equal(fit.weights, np.arange(len(fit.weights)) < n_on)


@pytest.mark.parametrize(("api", "name"), on_both_engines(REGRESSIONS), indirect=["api"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_row_on_the_plane(api, name, kind):
    X, y, beta = plane(kind, N)
    fit = regress(api, name, X, y)
    assert_exact(fit, N)
    assert_allclose(fit.params[1:], beta[1:], atol=1e-3 if kind == "years" else 1e-8)


@pytest.mark.parametrize("name", HIGH_BREAKDOWN)
@pytest.mark.parametrize("kind", KINDS)
def test_just_enough_rows_on_the_plane(name, kind):
    for seed in range(5):
        X, y, _ = plane(kind, MIN_ON_PLANE, seed)
        assert_exact(regress(rb, name, X, y), MIN_ON_PLANE)


@pytest.mark.parametrize("kind", KINDS)
def test_most_rows_on_the_plane(api, kind):
    X, y, _ = plane(kind, 28)
    assert_exact(regress(api, "mm", X, y, n_candidates=32), 28)


def test_one_row_too_few_is_no_exact_fit():
    X, y, _ = plane("plain", MIN_ON_PLANE - 1)
    assert rb.mm_regression(X, y).scale > 0.01


def test_many_rows():
    X, y, _ = plane("timestamps", 2600, n=5001)
    assert_exact(rb.mm_regression(X, y), 2600)


@pytest.mark.parametrize(("api", "name"), on_both_engines(REGRESSIONS), indirect=["api"])
def test_tiny_errors_are_no_exact_fit(api, name):
    X, y, _ = plane("plain", N)
    errors = np.random.default_rng(1).normal(size=N)
    assert regress(api, name, X, y + 1e-11 * errors).scale / 1e-11 == pytest.approx(
        regress(api, name, X, y + errors).scale, rel=0.01
    )


@pytest.mark.parametrize("name", LOCATIONS)
@pytest.mark.parametrize("others", [[], [1, 9]])
def test_tied_values(api, name, others):
    fit = locate(api, name, [0.1] * 12 + others)
    assert_exact(fit, 12)
    assert fit.location == pytest.approx(0.1, rel=1e-15)


@pytest.mark.parametrize(("name", "x"), [("huber", [1, 2, 3.5]), ("tau", [0.3, 1.1, 0.8, 2.9, 1.7, 0.1, 7.5])])
def test_a_resample_that_nears_a_tie_slowly_is_an_exact_fit(name, x):
    statuses = regress(rb, name, np.empty((len(x), 0)), x).bootstrap(200, method="warm", rng=0).status
    assert set(statuses) == {rb.Status.OK, rb.Status.EXACT_FIT}


def test_inference_is_refused_with_the_reason(api):
    X, y, _ = plane("plain", 35)
    fit, reason = regress(api, "mm", X, y), "35 of the 41 rows lie exactly on the fit"
    assert reason in " ".join(str(fit.summary()).split())
    for ask in (fit.conf_int, fit.covariance, lambda: fit.standard_error):
        with pytest.raises(rb.ExactFitError, match=reason):
            ask()
    for method in METHODS:
        with pytest.raises(rb.ExactFitError, match=reason):
            fit.bootstrap(10, method=method)


@pytest.mark.parametrize("loss", ["huber", "tukey"])
def test_a_median_scale_does_not_collapse_on_the_rows_that_any_plane_fits(api, loss):
    rng, n_replaced = np.random.default_rng(0), 0
    for X, y in zip(rng.normal(size=(12, 5, 2)), rng.normal(size=(12, 5)), strict=True):
        fit = api.m_regression(X, y, loss=loss, n_candidates=10)
        assert fit.scale > 0
        assert np.isfinite(fit.conf_int()).all()
        if "scale huber" in repr(fit):
            n_replaced += 1
            assert np.array_equal(fit.params, api.m_regression(X, y, loss=loss, scale="huber", n_candidates=10).params)
    assert n_replaced


def test_groups_take_the_same_scale_when_a_median_collapses():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 5, 2)), rng.normal(size=(12, 5))
    fits = rb.fit_groups(rb.m_regression, X.reshape(60, 2), y.ravel(), groups=np.arange(60) // 5)
    assert fits.scale == pytest.approx([rb.m_regression(*group).scale for group in zip(X, y, strict=True)])
