"""The lqq, Hampel and optimal losses, and the fits that use them. See fixtures/README.md for R's values."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from support import DATA, contaminated, published

import robustboot as rb

R_VALUES = json.loads((DATA / "loss_values.json").read_text())
NAMES = ("lqq", "hampel", "optimal")
TUNINGS = {"efficiency": 0.95, "breakdown": 0.5}

each_loss = pytest.mark.parametrize("name", NAMES)
each_tuning = pytest.mark.parametrize("target", TUNINGS)


def tuned(api, name, target):
    return api.weight_function(name, **{target: TUNINGS[target]})


def normal_mean(function):
    """By a rule that does not know where the pieces meet."""
    u = np.linspace(-9, 9, 100_001)
    return integrate.simpson(function(u) * stats.norm.pdf(u), x=u)


@each_loss
@each_tuning
def test_values_are_robustbases(api, name, target):
    loss, expected, u = tuned(api, name, target), R_VALUES["losses"][name][target], R_VALUES["u"]
    for function in ("rho", "psi", "psi_prime", "weight"):
        assert_allclose(getattr(loss, function)(u), expected[function], atol=1e-12, err_msg=function)
    assert_allclose(loss.rho(u) / loss.rho(np.inf), expected["chi"], atol=1e-12)


@each_loss
@each_tuning
def test_derivatives(api, name, target):
    loss, u, h = tuned(api, name, target), np.linspace(-9, 9, 602), 1e-6
    assert_allclose((loss.rho(u + h) - loss.rho(u - h)) / (2 * h), loss.psi(u), atol=1e-8)
    assert_allclose((loss.psi(u + h) - loss.psi(u - h)) / (2 * h), loss.psi_prime(u), atol=1e-8)


@each_loss
@pytest.mark.parametrize("tuning", [1e-5, 0.3, 1, 7, 1e12])
def test_the_engines_agree(name, tuning):
    fast, reference = (api.weight_function(name, tuning=tuning) for api in (rb, rb.reference))
    u = tuning * np.linspace(-7, 7, 1002)
    assert_allclose(fast.rho(u), reference.rho(u), rtol=1e-12)
    assert_allclose(fast.weight(u), reference.weight(u), atol=1e-12)
    assert_allclose(fast.psi_prime(u), reference.psi_prime(u), atol=1e-11)


@each_loss
@each_tuning
def test_weights_fall_from_one_to_zero(api, name, target):
    """So the sum of rho is concave in 1 / s^2, as the scale's solver assumes, and reweighting never raises it."""
    weights = tuned(api, name, target).weight(np.linspace(0, 9, 9001))
    assert (weights[0], weights[-1]) == (1, 0)
    assert np.diff(weights).max() <= 1e-13
    assert weights.min() == 0


@each_loss
def test_far_residuals_reach_the_limits(api, name):
    loss, far = api.weight_function(name), np.array([10, 1e30, -1e200, 1e308, np.inf, -np.inf])
    assert_array_equal([loss.psi(far), loss.weight(far), loss.psi_prime(far)], 0)
    assert_array_equal(loss.rho(far), loss.rho(9))


@each_loss
@each_tuning
def test_published_constants_meet_their_targets(api, name, target):
    assert getattr(tuned(api, name, target), target) == pytest.approx(TUNINGS[target], abs=1e-4)


@each_loss
def test_constants_are_solved_for(api, name):
    psi, rho = api.weight_function(name, efficiency=0.85).psi, api.weight_function(name, breakdown=0.3).rho
    assert normal_mean(lambda u: u * psi(u)) ** 2 / normal_mean(lambda u: psi(u) ** 2) == pytest.approx(0.85, abs=1e-7)
    assert normal_mean(rho) / rho(np.inf) == pytest.approx(0.3, abs=1e-7)


def test_the_tuning_constant_scales_the_shape():
    assert rb.weight_function("lqq", tuning=3).constants == (3, 2, 1.5)
    assert rb.weight_function("hampel", tuning=1.5).constants == (1.5, 3.5, 8)
    assert rb.weight_function("optimal", tuning=2).constants == (2,)


def test_all_the_constants_are_shown():
    shown = "WeightFunction(name='lqq', tuning=1.4734061, constants=(1.4734061, 0.9822707, 1.5))"
    assert repr(rb.weight_function("lqq")) == shown
    assert repr(rb.weight_function("optimal")) == "WeightFunction(name='optimal', tuning=1.060158)"


@each_loss
@pytest.mark.parametrize("dataset", R_VALUES["mm"]["lqq"])
def test_mm_equals_lmrob(api, name, dataset):
    expected, fit = R_VALUES["mm"][name][dataset], api.mm_regression(*published(dataset), loss=name)
    assert fit.scale == pytest.approx(expected["scale"], rel=1e-7)
    assert_allclose(fit.params, expected["coefficients"], rtol=1e-6)


@each_loss
def test_r_squared_equals_lmrobs(name):
    fit = rb.mm_regression(*published("stackloss"), loss=name)
    assert fit.r_squared == pytest.approx(R_VALUES["mm"][name]["stackloss"]["r_squared"], abs=1e-5)


@each_loss
@pytest.mark.parametrize("estimator", ["mm_regression", "s_regression", "tau_regression", "m_regression"])
def test_regressions_reject_bad_leverage_points_in_both_engines(name, estimator):
    X, y = contaminated(200, 3)
    fast, reference = (getattr(api, estimator)(X, y, loss=name, n_candidates=40) for api in (rb, rb.reference))
    assert_array_equal(fast.weights[:20], 0)
    assert_allclose(fast.params, [0, 1, 1], atol=0.4)
    assert_allclose(fast.params, reference.params, atol=1e-8)
    assert_allclose(fast.covariance(), reference.covariance(), rtol=1e-6)
    assert_allclose(fast.bootstrap(5, rng=0).replicates, reference.bootstrap(5, rng=0).replicates, atol=1e-7)


@each_loss
def test_a_location_solves_its_equation(api, name):
    x = np.append(rb.datasets.galaxies().X, 100)
    fit = api.m_location(x, loss=name)
    assert fit.weights[-1] == 0
    assert fit.loss.psi((x - fit.location) / fit.scale).sum() == pytest.approx(0, abs=1e-7)
