"""What functions of the parameters are called, and what they are tested against."""

import math

import numpy as np
import pytest

import robustboot as rb


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    return rb.m_regression("y ~ x", {"x": x, "y": 1 + 0.1 * x + rng.normal(size=300)})


@pytest.mark.parametrize(
    ("func", "null"),
    [
        ("exp(x)", 1),
        ("10 ** (x - Intercept)", 1),
        ("expit(x)", 0.5),
        (lambda params: math.exp(params[1]), 1),
        ("100 * (exp(x) - 1)", 0),
        ("exp(x) - 2", 0),
        ("x * Intercept - 1", 0),
        ("x / Intercept", 0),
        ("x + 1", 0),
        ("(x - 0.3) ** 2", 0),
    ],
)
def test_the_table_states_its_null(fit, func, null):
    for result in (fit.transform(func), fit.bootstrap(99, rng=0).transform(func)):
        table = result.summary()
        assert table.facts["null values"] == f"{null:g}"
        np.testing.assert_array_equal(result.p_values(), result.p_values(null))
        np.testing.assert_allclose(table["p-value"], result.p_values(null), 0.05)


def test_a_ratio_of_one_is_a_coefficient_of_zero(fit):
    ratios = fit.transform(np.exp)
    assert ratios.param_names == ("exp(Intercept)", "exp(x)")
    assert ratios.summary()["p-value"][1] == pytest.approx(fit.p_values()[1], 1e-4)
    assert ratios.summary(null=ratios.estimate)["p-value"] == pytest.approx(1, 1e-3)
    assert fit.transform(np.cumsum).param_names == ("f1", "f2")
    assert fit.contrast("exp(x)").facts["null values"] == "0"


def test_notebooks_show_transforms_and_groups(fit):
    assert fit.transform(np.exp)._repr_html_() == fit.transform(np.exp).summary()._repr_html_()
    few, many = (rb.fit_groups(rb.m_location, fit.residuals, window=window) for window in (298, 100))
    assert few._repr_html_() == few.summary()._repr_html_()
    assert "estimates alone" in many._repr_html_()
    assert "s.e." not in many._repr_html_()


# One large cluster sets a floor on the p-value, from each fit's own part of the hypothesis.
@pytest.mark.parametrize(("sizes", "tolerance"), [([10] * 8, 1e-6), ([40, *[5] * 8], 0.5)])
def test_one_rule_serves_one_fit_and_several(sizes, tolerance):
    rng = np.random.default_rng(2)
    clusters, x = np.repeat(range(len(sizes)), sizes), rng.normal(size=(80, 2))
    y = x @ [1, 0.6] + rng.normal(size=80) + rng.normal(size=9)[clusters]
    fit = rb.m_regression(x, y, clusters=clusters)
    a, b = fit.param_names[1:]
    both = rb.bootstrap([fit, fit], n_resamples=999, rng=0)
    within = both.test(f"{a} [0] = 0, {b} [0] = 0", kind="adjusted")
    across = both.test(f"{a} [0] = 0, {b} [1] = 0", kind="adjusted")
    assert across.statistic == pytest.approx(within.statistic)
    assert across.p_value == pytest.approx(within.p_value, tolerance)
