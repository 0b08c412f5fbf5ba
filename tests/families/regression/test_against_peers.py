"""Estimates equal those of statsmodels and SciPy, or the optimum that a general search finds."""

import numpy as np
import pytest
import statsmodels.api as sm
from linear_models import skewed
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import published

import robustboot as rb


@pytest.mark.parametrize("name", ["stackloss", "salinity"])
def test_huber_equals_statsmodels(api, name):
    X, y = published(name)
    expected = sm.RLM(y, sm.add_constant(X), sm.robust.norms.HuberT(1.345)).fit(conv="coefs", tol=1e-13, maxiter=2000)
    fit = api.m_regression(X, y)
    assert_allclose(fit.params, expected.params, rtol=1e-7)
    assert_allclose(fit.weights, expected.weights, rtol=1e-7)
    assert fit.scale == pytest.approx(expected.scale, rel=1e-7)


def test_tukey_equals_statsmodels(api):
    X, y = skewed(200, 3)
    model = sm.RLM(y, sm.add_constant(X), sm.robust.norms.TukeyBiweight(4.685061))
    expected = model.fit(conv="coefs", tol=1e-13, maxiter=2000)
    assert_allclose(api.m_regression(X, y, loss="tukey", n_candidates=8).params, expected.params, rtol=1e-7)


@pytest.mark.parametrize("precisions", [None, np.linspace(0.2, 3, 21)])
def test_the_squared_loss_is_least_squares(api, precisions):
    X, y = published("stackloss")
    expected = sm.WLS(y, sm.add_constant(X), 1.0 if precisions is None else precisions).fit()
    fit = api.m_regression(X, y, loss="squared", var_weights=precisions)
    assert_allclose(fit.params, expected.params, rtol=1e-10)
    assert_allclose(fit.residuals, expected.resid, atol=1e-9)
    assert_allclose(fit.covariance("sandwich"), expected.cov_HC0, rtol=1e-7)
    assert fit.scale**2 == pytest.approx(expected.scale)


@pytest.mark.parametrize(("true_df", "df"), [(4, 4), (4, None), (1, 4), (1, 1), (0.6, None), (10, None)])
def test_t_location_equals_scipy(api, true_df, df):
    x = 3 + 2 * np.random.default_rng(0).standard_t(true_df, 200)

    def tight(function, start, args, disp):
        return optimize.fmin(function, start, args, xtol=1e-8, ftol=1e-11, maxfun=2000, disp=disp)

    expected = stats.t.fit(x, true_df, loc=3, scale=2, optimizer=tight, **({"fdf": df} if df else {}))
    fit = api.t_location(x, df=df)
    assert fit.log_likelihood == pytest.approx(stats.t.logpdf(x, fit.df, fit.location, fit.scale).sum(), abs=1e-9)
    assert fit.log_likelihood >= stats.t.logpdf(x, *expected).sum() - 1e-9
    assert_allclose([fit.df, fit.location, fit.scale], expected, rtol=1e-5)


@pytest.mark.parametrize("df", [4, None])
def test_t_regression_maximises_the_likelihood(api, df):
    (X, y), root = skewed(80, 3), np.linspace(0.7, 1.5, 80)

    def deviance(theta):
        return -stats.t.logpdf(y, df or np.exp(theta[4]), theta[0] + X @ theta[1:3], np.exp(theta[3]) / root).sum()

    best = optimize.minimize(deviance, np.ones(5), method="BFGS", jac="3-point")
    fit = api.t_regression(X, y, df=df, var_weights=root**2, n_candidates=8)
    assert -best.fun - 1e-9 <= fit.log_likelihood <= -best.fun + 1e-6
    assert_allclose([*fit.params, np.log(fit.scale)], best.x[:4], atol=1e-4)


def tukey_rho(u, c):
    return 1 - (1 - np.minimum((u / c) ** 2, 1)) ** 3


def objectives(lines, x, y, tau_tuning):
    """The S scale and the tau scale, up to its constant, of each line (intercept, slope)."""
    r = y - lines[:, :1] - lines[:, 1:] * x
    scale = np.median(np.abs(r), axis=1, keepdims=True)
    for _ in range(80):
        scale *= np.sqrt(tukey_rho(r / scale, 1.54764).sum(axis=1, keepdims=True) / (0.5 * (len(y) - 2)))
    return scale[:, 0], scale[:, 0] * np.sqrt(tukey_rho(r / scale, tau_tuning).mean(axis=1))


@pytest.mark.parametrize("name", ["phones", "stars"])
def test_no_line_through_two_rows_leads_to_a_lower_s_or_tau_objective(name):
    X, y = published(name)
    x, s, tau = X[:, 0], rb.s_regression(X, y), rb.tau_regression(X, y)
    c = tau.loss.tuning
    assert c == pytest.approx(6.08, abs=0.05)  # Yohai and Zamar's, for 95% efficiency
    i, j = np.nonzero(x[:, None] < x)
    slopes = (y[j] - y[i]) / (x[j] - x[i])
    lines = np.column_stack([y[i] - slopes * x[i], slopes])
    reported = s.scale, tau.tau_scale * np.sqrt(stats.norm.expect(lambda u: tukey_rho(u, c)))
    for which, (fit, values) in enumerate(zip((s, tau), objectives(lines, x, y, c), strict=True)):

        def objective(line, which=which):
            return objectives(line[None], x, y, c)[which][0]

        best = optimize.minimize(objective, lines[values.argmin()], method="Nelder-Mead", tol=1e-7)
        assert objective(fit.params) == pytest.approx(reported[which], rel=1e-7)
        assert reported[which] <= best.fun * (1 + 1e-7)
        assert_allclose(fit.params, best.x, rtol=1e-4)
