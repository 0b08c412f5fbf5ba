"""MM regression with the design-adaptive scale. See fixtures/README.md for R's values."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import DATA, published

import robustboot as rb
from robustboot._families.regression import design_scale

R_VALUES = json.loads((DATA / "loss_values.json").read_text())
LEVERAGES = np.array(R_VALUES["leverages"])

each_set = pytest.mark.parametrize("dataset", R_VALUES["ks2014"])
each_loss = pytest.mark.parametrize("name", R_VALUES["design"])


def assert_equals_lmrob(fit, expected):
    assert fit.converged
    assert fit.scale == pytest.approx(expected["scale"], rel=1e-4)
    assert_allclose(fit.params, expected["coefficients"], rtol=1e-4)


def tau(constants, leverages):
    a, b = constants
    return np.sqrt(1 - a * leverages) * (1 - b * leverages)


@each_set
def test_ks2014_equals_lmrob(api, dataset):
    fit = api.mm_regression(*published(dataset), loss="lqq", scale="design")
    assert_equals_lmrob(fit, R_VALUES["ks2014"][dataset])


@each_set
@pytest.mark.parametrize("name", R_VALUES["smdm"])
def test_other_losses_equal_lmrobs_smdm(api, name, dataset):
    """With the optimal loss, the scale's equation has three roots on stackloss and five on phones."""
    fit = api.mm_regression(*published(dataset), loss=name, scale="design")
    assert_equals_lmrob(fit, R_VALUES["smdm"][name][dataset])


def test_var_weights_are_lmrobs_weights(api):
    expected = R_VALUES["ks2014_weighted"]
    fit = api.mm_regression(*published("stackloss"), loss="lqq", scale="design", var_weights=expected["var_weights"])
    assert_equals_lmrob(fit, expected)


def test_a_row_with_a_leverage_of_one(api):
    X, y = published("stackloss")
    fit = api.mm_regression(np.column_stack([np.arange(len(y)) == 4, X]), y, loss="lqq", scale="design")
    assert_equals_lmrob(fit, R_VALUES["ks2014_lone_row"])


@each_loss
def test_the_scale_is_consistent_at_another_efficiency(name):
    rng = np.random.default_rng(0)
    errors = rng.permutation(stats.norm.ppf((np.arange(4000) + 0.5) / 4000))
    fit = rb.mm_regression(rng.normal(size=4000), 3 * errors, loss=name, efficiency=0.85, scale="design")
    assert fit.scale == pytest.approx(3, rel=0.005)


def test_an_unknown_scale_is_refused():
    with pytest.raises(ValueError, match="scale must be one of 's', 'design'"):
        rb.mm_regression(*published("stackloss"), scale="mad")


@each_loss
def test_the_default_constants_are_lmrobs(name):
    criterion, expected = design_scale.design_criterion(rb.weight_function(name)), R_VALUES["design"][name]
    assert criterion.level == pytest.approx(expected["kappa"], abs=1e-9)
    assert_allclose(tau(criterion.tau_constants, LEVERAGES), expected["tau"], atol=1e-9)


@each_loss
def test_derived_constants_are_near_lmrobs(api, name):
    loss, expected = api.weight_function(name), R_VALUES["design"][name]
    # lmrob's own integrals are rough for the two losses whose weights change most abruptly.
    tolerance = 0.015 if name in ("hampel", "optimal") else 0.001
    assert design_scale.kappa(loss) == pytest.approx(expected["kappa"], abs=tolerance)
    assert_allclose(tau(design_scale.fit_tau_constants(loss), LEVERAGES), expected["tau"], atol=tolerance)
    exact = [design_scale.exact_tau(loss, h) for h in LEVERAGES[:5]]
    assert_allclose(exact, expected["exact_tau"][:5], atol=tolerance)


@each_loss
@pytest.mark.parametrize(("efficiency", "tolerance"), [(0.7, 0.08), (0.85, 0.02), (0.99, 0.003)])
def test_tau_is_approximated_at_other_efficiencies(name, efficiency, tolerance):
    loss = rb.weight_function(name, efficiency=efficiency)
    constants = design_scale.design_criterion(loss).tau_constants
    exact = [design_scale.exact_tau(loss, h) for h in LEVERAGES[:5]]
    assert_allclose(tau(constants, LEVERAGES[:5]), exact, atol=tolerance)


@each_loss
@pytest.mark.parametrize("efficiency", [0.3, 0.6, 0.8, 0.999999])
def test_tau_is_positive_at_every_leverage(name, efficiency):
    constants = design_scale.design_criterion(rb.weight_function(name, efficiency=efficiency)).tau_constants
    assert tau(constants, LEVERAGES).min() > 0
