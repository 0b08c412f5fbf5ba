"""The weight functions and their constants, and the number of candidates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from statsmodels.robust import norms

import robustboot as rb

# Nakamura and Tsuchiya's Table 1, with the published constants.
TABLE_1 = {
    "t": (4, lambda u, df: (df + 1) / (df + u**2)),
    "huber": (1.345, lambda u, k: np.minimum(1, k / np.abs(u))),
    "tukey": (4.685061, lambda u, c: np.where(np.abs(u) < c, (1 - (u / c) ** 2) ** 2, 0)),
    "fair": (1.3998, lambda u, c: 1 / (1 + np.abs(u) / c)),
    "cauchy": (2.3849, lambda u, c: 1 / (1 + (u / c) ** 2)),
    "welsch": (2.9846, lambda u, c: np.exp(-((u / c) ** 2))),
}
M_LOSSES = [name for name in TABLE_1 if name != "t"]
U = np.linspace(-12, 12, 202)


def normal_mean(function, kink):
    return 2 * integrate.quad(lambda u: function(u) * np.exp(-u * u / 2), 0, 12, points=[kink])[0] / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("name", TABLE_1)
def test_weights_are_those_of_table_1(api, name):
    constant, weight = TABLE_1[name]
    assert api.weight_function(name).tuning == constant
    assert_allclose(api.weight_function(name).weight(U), weight(U, constant), rtol=1e-12)
    assert_allclose(api.weight_function(name, tuning=0.9).weight(U), weight(U, 0.9), rtol=1e-12)


@pytest.mark.parametrize("name", [*TABLE_1, "squared"])
def test_derivatives(api, name):
    loss, h = api.weight_function(name), 1e-5
    assert loss.rho(0) == 0
    assert_allclose((loss.rho(U + h) - loss.rho(U - h)) / (2 * h), loss.psi(U), atol=1e-8)
    assert_allclose((loss.psi(U + h) - loss.psi(U - h)) / (2 * h), loss.psi_prime(U), atol=1e-8)


@pytest.mark.parametrize(("name", "norm"), [("huber", norms.HuberT(1.345)), ("tukey", norms.TukeyBiweight(4.685061))])
def test_against_statsmodels(api, name, norm):
    loss = api.weight_function(name)
    assert_allclose(loss.rho(U), norm.rho(U) - norm.rho(np.zeros(1)), atol=1e-12)
    assert_allclose(loss.psi(U), norm.psi(U), atol=1e-12)
    assert_allclose(loss.psi_prime(U), norm.psi_deriv(U), atol=1e-12)


def test_the_t_loss_is_the_log_density(api):
    assert_allclose(api.weight_function("t", tuning=2.5).rho(U), stats.t.logpdf(0, 2.5) - stats.t.logpdf(U, 2.5))


@pytest.mark.parametrize("name", TABLE_1)
def test_far_residuals_reach_the_limits(api, name):
    loss, far = api.weight_function(name), np.array([1e30, 1e200, 1e308, np.inf])
    limit = loss.tuning if name in ("huber", "fair") else 0
    assert_allclose(loss.psi([far, -far]), [[limit] * 4, [-limit] * 4], atol=1e-20)
    assert_allclose([loss.weight(far), loss.psi_prime(far)], 0, atol=1e-20)
    assert (loss.rho(far) >= loss.rho(1e3)).all()


def test_shapes_and_nan_are_kept(api):
    loss = api.weight_function("tukey")
    for function in (loss.rho, loss.psi, loss.psi_prime, loss.weight):
        assert_array_equal(np.isnan(function([[1, np.nan], [2, 9]])), [[False, True], [False, False]])
        assert function([]).shape == (0,)
        assert isinstance(function(1), float)


@pytest.mark.parametrize("name", M_LOSSES)
def test_published_constants_have_95_percent_efficiency(api, name):
    assert api.weight_function(name).efficiency == pytest.approx(0.95, abs=1e-5)


@pytest.mark.parametrize("name", M_LOSSES)
@pytest.mark.parametrize("efficiency", [0.7, 0.99])
def test_constants_solved_for_an_efficiency(api, name, efficiency):
    c, weight = api.weight_function(name, efficiency=efficiency).tuning, TABLE_1[name][1]
    slope, variance = (normal_mean(lambda u, k=k: u * u * weight(u, c) ** k, c) for k in (1, 2))
    assert slope**2 / variance == pytest.approx(efficiency, abs=1e-8)


@pytest.mark.parametrize(("breakdown", "constant"), [(0.5, 1.547), (0.4, 1.988), (0.25, 2.937), (0.1, 5.182)])
def test_tukeys_constants_are_those_of_rousseeuw_and_yohai(api, breakdown, constant):
    loss = api.weight_function("tukey", breakdown=breakdown)
    assert loss.tuning == pytest.approx(constant, abs=1e-3)
    assert loss.breakdown == pytest.approx(breakdown, abs=1e-5)


def test_welschs_breakdown_point_has_a_closed_form(api):
    assert api.weight_function("welsch", breakdown=0.3).tuning == pytest.approx(np.sqrt(2 / (0.7**-2 - 1)))
    assert api.weight_function("huber").breakdown == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("andrews", {}, "name must be one of"),
        ("huber", {"efficiency": 0.5}, "efficiency must be between 0.6"),
        ("huber", {"efficiency": 95}, "efficiency must be above 0 and below 1"),
        ("huber", {"breakdown": 0.5}, "a loss with a breakdown point must be one of 'tukey', 'welsch'"),
        ("tukey", {"breakdown": 0.6}, "at most 0.5"),
        ("tukey", {"tuning": 0}, "tuning must be above"),
        ("tukey", {"tuning": 3, "efficiency": 0.9}, "give one"),
        ("squared", {"tuning": 3}, "no tuning constant"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(ValueError, match=message):
        rb.weight_function(name, **options)


@pytest.mark.parametrize(("probability", "printed"), [(0.95, [10, 22, 94, 3066]), (0.99, [16, 34, 145, 4713])])
def test_candidates_are_muroumes_table_2_rounded_up(probability, printed):
    assert [rb.candidates_needed(p, probability) - 1 for p in (2, 3, 5, 10)] == printed


@pytest.mark.parametrize(("p", "expected"), [(2, 500), (7, 588), (10, 4714), (20, 1178), (40, 500)])
def test_the_default_number_of_candidates(p, expected):
    data = np.random.default_rng(0).normal(size=(4 * p, p))
    assert rb.s_regression(data[:, 1:], data[:, 0]).search.n_candidates == expected
