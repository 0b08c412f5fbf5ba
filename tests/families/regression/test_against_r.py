"""Regressions and locations equal robustbase's and MASS's. See data/README.md."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import published

import robustboot as rb

SETS = ("stackloss", "phones", "stars", "hbk", "nox_emissions", "coleman", "salinity", "wood", "aircraft", "delivery")


def assert_equals_lmrob(fit, expected):
    assert fit.scale == pytest.approx(expected["scale"], rel=1e-6)
    assert_allclose(fit.params, expected["coefficients"], rtol=1e-5)
    covariance, errors = fit.covariance("sandwich"), np.array(expected["standard_errors"])
    assert_allclose(np.sqrt(np.diag(covariance)), errors, rtol=1e-5)
    assert_allclose((covariance - expected["covariance"]) / np.outer(errors, errors), 0, atol=2e-5)
    if "robustness_weights" in expected:
        assert_allclose(fit.weights, expected["robustness_weights"], atol=1e-5)


@pytest.mark.parametrize("name", SETS)
def test_mm_and_s_equal_lmrob(r_values, name):
    expected = r_values["lmrob"][name]
    assert_equals_lmrob(rb.mm_regression(*published(name)), expected)
    s = rb.s_regression(*published(name))
    assert s.scale == pytest.approx(expected["scale"], rel=1e-6)
    assert_allclose(s.params, expected["s_coefficients"], rtol=1e-5)


def test_the_scale_is_no_higher_than_lmrobs_among_tied_minima(r_values):
    fit = rb.mm_regression(*published("wagner_growth"))
    assert fit.converged
    assert fit.scale <= r_values["lmrob"]["wagner_growth"]["scale"] * (1 + 1e-6)


def test_var_weights_are_lmrobs_weights(api, r_values):
    expected = r_values["lmrob_weighted"]
    fit = api.mm_regression(*published("stackloss"), var_weights=expected["var_weights"], n_candidates=150)
    assert_equals_lmrob(fit, expected)


def test_sandwich_intervals_use_t_with_n_less_p(r_values):
    expected = r_values["lmrob"]["stackloss"]
    limits = stats.t.interval(0.9, 21 - 4, expected["coefficients"], expected["standard_errors"])
    assert_allclose(rb.mm_regression(*published("stackloss")).conf_int(0.9, covariance="sandwich").T, limits, 1e-5)


RLM_FITS = ("huber_mad", "huber_proposal2", "tukey_proposal2_from_mm")


@pytest.mark.parametrize(("name", "key"), [*product(["stackloss", "hbk"], RLM_FITS), ("hbk", "tukey_mad_from_mm")])
def test_m_regression_equals_rlm(api, r_values, name, key):
    expected, (loss, scale, *_) = r_values["rlm"][name][key], key.split("_")
    fit = api.m_regression(*published(name), loss=loss, scale="mad" if scale == "mad" else "huber", n_candidates=60)
    # rlm rounds the normal quartile to 0.6745.
    tolerance = 1e-4 if scale == "mad" else 1e-7
    assert fit.scale == pytest.approx(expected["scale"], rel=tolerance)
    assert_allclose((fit.params - expected["coefficients"]) / expected["standard_errors"], 0, atol=tolerance)


def test_tukey_with_a_mad_has_two_solutions_on_stackloss(api, r_values):
    """rlm's start leads to one, and the S-estimate to another with a lower scale."""
    (X, y), expected = published("stackloss"), r_values["rlm"]["stackloss"]["tukey_mad"]
    at_its_scale = api.m_regression(X, y, loss="tukey", scale=expected["scale"], n_candidates=60)
    assert_allclose(at_its_scale.params, expected["coefficients"], rtol=1e-7)
    fit = api.m_regression(X, y, loss="tukey", n_candidates=60)
    assert fit.scale < expected["scale"]
    assert fit.scale == pytest.approx(np.median(np.abs(fit.residuals)) / stats.norm.ppf(0.75))
    assert_allclose(fit.loss.psi(fit.residuals / fit.scale) @ np.column_stack([np.ones(21), X]), 0, atol=1e-5)


@pytest.mark.parametrize("name", ["stackloss", "galaxies"])
@pytest.mark.parametrize(("key", "rule"), [("huber", None), ("rlm_mad", "mad"), ("rlm_proposal2", "huber")])
def test_m_location_equals_mass(api, r_values, name, key, rule):
    expected = r_values["location"][name][key]
    x = rb.datasets.stackloss().y if name == "stackloss" else rb.datasets.galaxies().X
    fit, tolerance = api.m_location(x, scale=rule or expected["scale"]), 1e-4 if rule == "mad" else 1e-6
    assert fit.location == pytest.approx(expected["location"], abs=tolerance * fit.scale)
    assert fit.scale == pytest.approx(expected["scale"], rel=tolerance)
