"""The one-step bootstraps equal their definitions, with each map g written here and differentiated numerically."""

import numpy as np
import pytest
from linear_models import LOCATIONS, MODELS, counts_of, fit_model, skewed
from numpy.testing import assert_allclose
from scipy import special, stats

import robustboot as rb

N = 90
X, Y = skewed(N, 3)
QUARTILE = stats.norm.ppf(0.75)
TRUNCATED_MEAN = stats.norm.expect(lambda u: min(u * u, 1.345**2))


def fitted(api, model):
    return fit_model(api, model, X, Y, **({} if model in LOCATIONS else {"n_candidates": 8}))


def design_of(model):
    return np.ones((N, 1)) if model in LOCATIONS else np.column_stack([np.ones(N), X])


def weighted_solve(x, weights):
    return np.linalg.solve((x.T * weights) @ x, (x.T * weights) @ Y)


def s_equation(robust, breakdown, p):
    """It is zero at the S scale of the standardised residuals u."""
    return lambda u, c: c @ robust.rho(u) / robust.rho(1e9) / (breakdown * (N - p)) - 1


def mm_map(fit, x, options):
    p, shared = x.shape[1], {name: options[name] for name in ("loss", "breakdown") if name in options}
    s = rb.s_regression(X, Y, n_candidates=8, **shared)
    equation = s_equation(s.loss, options.get("breakdown", 0.5), p)

    def g(theta, c):
        scale = theta[-1]
        u, v = (Y - x @ theta[:p]) / scale, (Y - x @ theta[p:-1]) / scale
        steps = weighted_solve(x, c * fit.loss.weight(u)), weighted_solve(x, c * s.loss.weight(v))
        return np.hstack([*steps, scale * (1 + equation(v, c))])

    return g, np.hstack([fit.params, s.params, s.scale])


def tau_map(fit, x, options):
    robust, efficient = rb.weight_function("tukey", breakdown=0.5), fit.loss
    equation = s_equation(robust, 0.5, x.shape[1])

    def mixing_terms(u):
        return 2 * efficient.rho(u) - u * efficient.psi(u), u * robust.psi(u)

    def g(theta, c):
        scale, mixing = theta[-2:]
        u = (Y - x @ theta[:-2]) / scale
        above, below = mixing_terms(u)
        beta = weighted_solve(x, c * (mixing * robust.weight(u) + efficient.weight(u)))
        return np.hstack([beta, scale * (1 + equation(u, c)), mixing + c @ (above - mixing * below) / N])

    above, below = mixing_terms(fit.residuals / fit.scale)
    return g, np.hstack([fit.params, fit.scale, above.sum() / below.sum()])


def m_map(fit, x, equation):
    def g(theta, c):
        u = (Y - x @ theta[:-1]) / theta[-1]
        scale = fit.scale if equation is None else theta[-1] * (1 + equation(u, c))
        return np.hstack([weighted_solve(x, c * fit.loss.weight(u)), scale])

    return g, np.hstack([fit.params, fit.scale])


def s_map(fit, x, options):
    return m_map(fit, x, s_equation(fit.loss, 0.5, x.shape[1]))


def scale_rule_map(fit, x, options):
    rule = None if fit.loss.name == "squared" else options.get("scale", "mad")
    at_estimate = fit.residuals / fit.scale

    def smooth_share_beyond(u):
        # A median has no derivative, so a biweight kernel stands in for the density.
        return stats.beta.cdf((np.abs(u) - QUARTILE) / (3 * N**-0.2) + 0.5, 3, 3).mean()

    def mad(u, c):
        side = np.sign(np.round(np.abs(at_estimate) - QUARTILE, 9)) / 2
        return (c - 1) @ side / N + smooth_share_beyond(u) - smooth_share_beyond(at_estimate)

    def proposal_2(u, c):
        return c @ np.minimum(u * u, 1.345**2) / (TRUNCATED_MEAN * (N - x.shape[1])) - 1

    return m_map(fit, x, {"mad": mad, "huber": proposal_2}.get(rule))


def t_map(fit, x, options):
    """The scale and the degrees of freedom are corrected as logarithms, so that they stay positive."""
    p, free = x.shape[1], "df" in options

    def g(theta, c):
        df = np.exp(theta[-1]) if free else fit.df
        u = (Y - x @ theta[:p]) / np.exp(theta[p])
        w = (df + 1) / (df + u * u)
        score = special.digamma((df + 1) / 2) - special.digamma(df / 2) - np.log1p(u * u / df) + (w * u * u - 1) / df
        steps = np.array([c @ (w * u * u - 1), c @ score])[: 1 + free] / N
        return np.hstack([weighted_solve(x, c * w), theta[p:] + steps])

    return g, np.hstack([fit.params[:p], np.log([fit.scale, fit.df])[: 1 + free]])


MAPS = {"mm": mm_map, "s": s_map, "tau": tau_map, "m": scale_rule_map, "t": t_map}


def jacobian(g, theta):
    ones = np.ones(N)
    return np.column_stack([(g(theta + h, ones) - g(theta - h, ones)) / 2e-6 for h in 1e-6 * np.eye(len(theta))])


@pytest.mark.parametrize("model", MODELS)
def test_frb_is_the_linearly_corrected_step(api, model):
    fit, x, (estimator, options) = fitted(api, model), design_of(model), MODELS[model]
    g, theta = MAPS[estimator.split("_")[0]](fit, x, options)
    assert_allclose(g(theta, np.ones(N)), theta, atol=1e-8)
    boot = fit.bootstrap(8, rng=0)
    steps = np.array([g(theta, c) - theta for c in counts_of(boot)])
    expected = theta + np.linalg.solve(np.eye(len(theta)) - jacobian(g, theta), steps.T).T
    expected[:, x.shape[1] :] = np.exp(expected[:, x.shape[1] :])
    assert_allclose(boot.replicates, expected[:, : len(fit.params)], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_fixed_is_muroumes_equation_11(api, model):
    fit, x = fitted(api, model), design_of(model)
    boot = fit.bootstrap(8, method="fixed", rng=0)
    for c, replicate in zip(counts_of(boot), boot.replicates, strict=True):
        beta = weighted_solve(x, c * fit.weights)
        assert_allclose(replicate[: len(beta)], beta, atol=1e-10)
        if "scale" in fit.param_names:  # Nakamura and Tsuchiya's equation 2
            assert replicate[1] ** 2 == pytest.approx(c @ (fit.weights * (Y - beta) ** 2) / N)


def test_without_the_scales_term_frb_is_muroumes_equation_13(api):
    fit, x = fitted(api, "mm"), design_of("mm")
    u = fit.residuals / fit.scale
    correction = np.linalg.solve((x.T * fit.loss.psi_prime(u)) @ x, (x.T * fit.loss.weight(u)) @ x)
    expected = fit.params + (fit.bootstrap(8, method="fixed", rng=0).replicates - fit.params) @ correction.T
    assert_allclose(fit.bootstrap(8, rng=0, correct_scale=False).replicates, expected, atol=1e-7)
    assert np.abs(fit.bootstrap(8, rng=0).replicates - expected).max() > 0.01


def test_frb_with_a_design_scale_is_mms_formula_with_that_scales_change(api):
    fit, x = api.mm_regression(X, Y, loss="lqq", scale="design", n_candidates=40), design_of("mm")
    u = fit.residuals / fit.scale
    curved, gram = x.T * fit.loss.psi_prime(u), (x.T * fit.weights) @ x
    boot = fit.bootstrap(3, rng=0)
    for c, replicate in zip(counts_of(boot), boot.replicates, strict=True):
        more, fewer = (
            fit._fitted.solution.refit(1 + nudge * (c[None] - 1), None, 0)[0][0, -2] for nudge in (1e-3, -1e-3)
        )
        step = weighted_solve(x, c * fit.weights) - fit.params
        change = np.linalg.solve(curved @ x, gram @ step - curved @ u * (more - fewer) / 2e-3)
        assert_allclose(replicate, fit.params + change, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_frb_tracks_refits_under_skewed_errors(model):
    fit = fit_model(rb, model, *skewed(3000, 2))
    quick, refits = (fit.bootstrap(100, method=method, rng=0) for method in ("frb", "warm"))
    assert_allclose(quick.standard_error, refits.standard_error, rtol=0.05)
    assert ((quick.replicates - refits.replicates).std(axis=0) < 0.15 * refits.standard_error).all()
