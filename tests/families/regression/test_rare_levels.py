"""Factors with many levels of one to three rows."""

import numpy as np
import pytest
from estimators import BOUNDED_INFLUENCE, REGRESSIONS, on_both_engines, regress
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS, published

import robustboot as rb

OUTLIER = 3  # the first row of level 2, which has three


def factor_data(n, n_levels, rare_reference=False, outlier=1e6):
    """A slope of one, then dummies. Level j has j % 3 + 1 rows, but the last two share all the rest."""
    rng, rare = np.random.default_rng(n), np.arange(n_levels - 2)
    levels = np.repeat(rare, rare % 3 + 1)
    levels = np.concatenate([levels, n_levels - 2 + np.arange(n - len(levels)) % 2])
    dummies = np.eye(n_levels)[levels]
    x = rng.normal(size=n)
    y = x + 5 * rng.normal(size=n_levels)[levels] + rng.normal(size=n)
    y[OUTLIER] += outlier
    return np.column_stack([x, dummies[:, 1:] if rare_reference else dummies[:, :-1]]), y, levels


@pytest.mark.parametrize(("n", "n_levels"), [(60, 12), (200, 55), (2000, 52), (2100, 52), (100_000, 6)])
@pytest.mark.parametrize("rare_reference", [False, True])
def test_a_full_rank_design_fits_for_every_seed(n, n_levels, rare_reference):
    X, y, levels = factor_data(n, n_levels, rare_reference)
    for seed in range(5 if n < 100 else 2):
        fit = rb.mm_regression(X, y, rng=seed)
        assert fit.converged
        assert abs(fit.params[1] - 1) < 3 * fit.standard_error[1] < 6 / np.sqrt(n)
        assert fit.residuals[OUTLIER] == pytest.approx(1e6, abs=5)
        assert_allclose(fit.residuals[np.bincount(levels)[levels] == 1], 0, atol=1e-8)


@pytest.mark.parametrize(("api", "name"), on_both_engines(REGRESSIONS), indirect=["api"])
def test_a_level_of_one_row_is_named_and_gets_no_interval(api, name):
    X, y, _ = factor_data(50, 3, outlier=0)
    fit = regress(api, name, X, y)
    assert fit.undetermined == ("x2",)
    assert "No interval for x2" in str(fit.summary())
    for limits in (fit.conf_int(), fit.bootstrap(40, rng=0).conf_int(0.8)):
        assert_array_equal(np.isnan(limits).any(axis=1), [False, False, True, False])


def test_a_level_whose_rows_are_too_far_apart_to_weigh_gets_no_interval(api):
    X, y, _ = factor_data(50, 4, outlier=0)
    y[1:3] += [1e5, -1e5]
    assert regress(api, "mm", X, y).undetermined == ("x2", "x3")


@pytest.mark.parametrize("name", ["mm", "huber", "t"])
def test_a_level_of_tied_rows_gets_no_interval_of_zero_width(api, name):
    levels = np.arange(30) % 3
    y = np.where(levels == 0, 2, np.random.default_rng(0).normal(size=30))
    fit = regress(api, name, np.eye(3)[levels], y, intercept=False)
    assert np.isnan(fit.conf_int(covariance="adjusted")[0]).all()
    assert 0.99 * fit.scale / np.sqrt(10) < fit.standard_error[0] < 2 * fit.standard_error[1]


@pytest.mark.parametrize("gap", [30, 1e3, 1e5])
def test_fair_loss_settles_midway_between_two_far_rows(api, gap):
    X, y, _ = factor_data(50, 4, outlier=0)
    y[1] += gap
    fit = regress(api, "fair", X, y)
    assert fit.residuals[1] == pytest.approx(-fit.residuals[2], rel=1e-6)


@pytest.mark.parametrize("name", BOUNDED_INFLUENCE)
@pytest.mark.parametrize("method", METHODS)
def test_lost_levels_leave_the_slope_its_interval(name, method):
    X, y, _ = factor_data(150, 12)
    fit = regress(rb, name, X, y, n_candidates=32)
    boot = fit.bootstrap(40 if method == "full" else 100, method=method, rng=0)
    assert boot.failures["singular"] > 0.9 * boot.n_resamples
    assert np.isfinite(boot.replicates[:, 1]).all()
    assert 0.04 < boot.standard_error[1] < (0.4 if name == "s" else 0.2)


@pytest.mark.parametrize("name", ["huber", "fair", "cauchy", "t"])
@pytest.mark.parametrize("outlier", [30, 1e3, 1e6])
def test_an_outlier_left_alone_in_its_level_moves_no_other_coefficient(name, outlier):
    X, y, _ = factor_data(80, 5, outlier=outlier)
    y[OUTLIER + 1] = y[OUTLIER + 2] + X[OUTLIER + 1, 0] - X[OUTLIER + 2, 0] + 0.1  # or the S scale ties on any one row
    fast, slow = (regress(api, name, X, y, n_candidates=500) for api in (rb, rb.reference))
    frb, warm = (fast.bootstrap(200, method=method, rng=0) for method in ("frb", "warm"))
    assert frb.standard_error[1] == pytest.approx(warm.standard_error[1], rel=0.25)
    assert_allclose(slow.bootstrap(200, rng=0).replicates, frb.replicates, rtol=1e-6, atol=1e-6)


def test_wagner_growth_converges_for_every_seed(r_values):
    X, y = published("wagner_growth")
    fits = [rb.mm_regression(X, y, rng=seed) for seed in range(20)]
    assert all(fit.converged for fit in fits)
    # The lowest scale that lmrob found in 200 seeds; 18 of them reached it.
    lowest = r_values["lmrob"]["wagner_growth"]["scale"]
    assert sum(fit.scale <= lowest * (1 + 1e-6) for fit in fits) >= 15
