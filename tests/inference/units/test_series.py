"""Block lengths chosen from the data, and the intervals of dependent series."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import robustboot as rb


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def autoregression(rng, n, rho):
    return lfilter([1], [1, -rho], rng.normal(size=n + 100))[100:]


def chosen_length(fit):
    described = fit.bootstrap(20, rng=0, block_length="auto").summary().facts["resamples"]
    return int(re.fullmatch(r"20, of moving blocks of (\d+) rows?, chosen from the data", described)[1])


@pytest.mark.parametrize("rho", [-0.5, 0.5, 0.9])
def test_the_length_for_an_autoregression_is_the_formulas(rng, rho):
    fit = rb.m_location(autoregression(rng, 20_000, rho), loss="squared")
    assert chosen_length(fit) == pytest.approx(np.sqrt(20_000 * 2 * abs(rho) / (1 - rho**2)), rel=0.1)


def test_dependence_that_skips_the_first_lag_is_found(rng):
    shocks = rng.normal(size=1004)
    assert chosen_length(rb.m_location(shocks)) < 12
    assert chosen_length(rb.m_location(shocks[4:] + 0.9 * shocks[:-4])) > 40


def test_dependence_is_found_wherever_the_predictor_has_its_origin(rng):
    x, y = rng.normal(size=500), autoregression(rng, 500, 0.8)
    near, far = (chosen_length(rb.m_regression(x + shift, y)) for shift in (0, 1000))
    assert far == pytest.approx(near, rel=0.1)


def test_auto_draws_as_its_length_does_in_any_units_and_either_engine(api, rng):
    y = autoregression(rng, 100, 0.6)
    auto = api.m_location(y * 1e150).bootstrap(30, rng=0, block_length="auto")
    given = rb.m_location(y).bootstrap(30, rng=0, block_length=chosen_length(rb.m_location(y)))
    assert_allclose(auto.replicates / 1e150, given.replicates, rtol=1e-6)
    assert_allclose(auto.conf_int() / 1e150, given.conf_int(), rtol=1e-6)
    assert auto.standard_error / 1e150 > 1.001 * given.standard_error


@pytest.mark.parametrize("n", [2, 3, 5, 12])
def test_very_short_series(n):
    boot = rb.m_location(np.arange(n) ** 2.0, loss="squared").bootstrap(50, rng=0, block_length="auto")
    assert_array_equal(np.sign(boot.conf_int() - boot.estimate), [[-1, 1]])


@pytest.mark.parametrize("length", ["auto", 6])
def test_a_persistent_series_is_covered_even_with_short_blocks(length):
    def covers(rng):
        fit = rb.m_regression(np.linspace(-1, 1, 200), autoregression(rng, 200, 0.8))
        return fit.bootstrap(99, rng=rng, block_length=length).conf_int().prod(axis=1) < 0

    assert np.mean([covers(np.random.default_rng(seed)) for seed in range(300)], axis=0).min() >= 0.93


def test_independent_rows_lose_little():
    def ratio(rng):
        fit = rb.m_regression(*rng.normal(size=(2, 200)))
        return np.diff(fit.bootstrap(199, rng=rng, block_length="auto").conf_int()) / np.diff(fit.conf_int())

    assert 0.97 < np.median([ratio(np.random.default_rng(seed)) for seed in range(50)]) < 1.1


def test_a_slow_decay_under_noise_gets_long_blocks(rng):
    series = lfilter([1, -0.7], [1, -0.95], rng.normal(size=(100, 300)))[:, 100:]
    assert np.median([chosen_length(rb.m_location(y)) for y in series]) > 35


def test_a_short_persistent_series_gets_the_longest_blocks(rng):
    assert np.mean([chosen_length(rb.m_location(autoregression(rng, 50, 0.9))) == 16 for _ in range(100)]) > 0.7


def test_the_error_of_a_trend_allows_for_the_leverage_of_its_ends(rng):
    fits = [rb.m_regression(np.arange(50), autoregression(rng, 50, 0.8)) for _ in range(400)]
    errors = [fit.bootstrap(50, rng=0, block_length="auto").standard_error[1] for fit in fits]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(np.std([fit.params[1] for fit in fits]), rel=0.12)


@pytest.mark.parametrize("first", [90, 95])
def test_an_event_within_one_block_has_no_interval(api, rng, first):
    row = np.arange(200)
    X = np.column_stack([(row >= first) & (row < first + 10), row >= 150])
    boot = api.m_regression(X, autoregression(rng, 200, 0.8)).bootstrap(30, rng=0, block_length=20)
    assert np.isnan(boot.conf_int()).any(axis=1).tolist() == [False, True, False]
    assert "x1: one block alone" in boot.summary().notes[0]
