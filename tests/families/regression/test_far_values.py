"""Missing-value codes: a fit that can reject one stops changing once it is far."""

import numpy as np
import pytest
from estimators import (
    BOUNDED_INFLUENCE,
    HIGH_BREAKDOWN,
    figures,
    locate,
    on_both_engines,
    regress,
    whole_numbers,
)
from numpy.testing import assert_allclose

import robustboot as rb

CODES = (1e12, 1e300, float(np.finfo(float).max))
ROW = 7
WEIGHTS = {"var_weights": np.linspace(0.5, 2, 48), "freq_weights": 1 + np.arange(48) % 2}
# The columns of [X, y] that hold the code, and the options.
PLACES = {
    "one predictor": ([0], {}),
    "every predictor": ([0, 1], {}),
    "a predictor and the response": ([0, 2], {}),
    "the whole row": ([0, 1, 2], {}),
    "no intercept": ([0, 1], {"intercept": False}),
    "weights": ([0, 2], WEIGHTS),
}


def with_code(code, columns):
    table = np.column_stack(whole_numbers())
    table[ROW, columns] = code
    return table[:, :-1], table[:, -1]


def codes_for(api):
    return CODES if api is rb else CODES[1:2]


@pytest.mark.parametrize(("api", "name"), on_both_engines(BOUNDED_INFLUENCE), indirect=["api"])
@pytest.mark.parametrize("options", [{}, WEIGHTS], ids=["plain", "weights"])
def test_code_in_the_response(api, name, options):
    expected = figures(regress(api, name, *with_code(1e10, [2]), **options))
    for code in codes_for(api):
        fit = regress(api, name, *with_code(code, [2]), **options)
        assert_allclose(figures(fit), expected, atol=1e-3)
        assert fit.residuals[ROW] == pytest.approx(code)


@pytest.mark.parametrize(("api", "name"), on_both_engines(HIGH_BREAKDOWN), indirect=["api"])
@pytest.mark.parametrize("place", PLACES)
def test_code_in_the_predictors(api, name, place):
    columns, options = PLACES[place]
    methods = ("frb", "fixed", "warm", "full") if api is rb else ("frb",)
    expected = figures(regress(api, name, *with_code(1e8, columns), **options), methods)
    for code in codes_for(api):
        fit = regress(api, name, *with_code(code, columns), **options)
        assert_allclose(figures(fit, methods), expected, atol=1e-6)
        assert fit.weights[ROW] == 0


def test_a_row_of_codes_is_no_good_leverage_point(api):
    # The slope is close to the ratio of the spreads, which is where clipping both entries would put the row.
    x = np.linspace(-1, 1, 41)
    y = 5 * x + 0.01 * np.random.default_rng(0).normal(size=41)
    x[ROW] = y[ROW] = 1e300
    fit = regress(api, "mm", x, y, n_candidates=32)
    assert fit.weights[ROW] == 0
    assert fit.residuals[ROW] == pytest.approx(-4e300, rel=0.01)


@pytest.mark.parametrize(("api", "name"), on_both_engines(HIGH_BREAKDOWN), indirect=["api"])
@pytest.mark.parametrize("column", [0, 2, 3], ids=["predictor", "dummy", "response"])
def test_code_inside_a_rare_level(api, name, column):
    X, y = whole_numbers()
    rare = np.isin(np.arange(48), range(ROW, ROW + 6))
    fits = []
    for code in (1e8, 1e300):
        table = np.column_stack([X, rare, y + 2000 * rare])
        table[ROW, column] = code
        fits.append(regress(api, name, table[:, :-1], table[:, -1]))
    assert_allclose(figures(fits[1], ["frb"]), figures(fits[0], ["frb"]), atol=1e-5)
    assert fits[1].params[-1] == pytest.approx(2000, abs=150)


@pytest.mark.parametrize("name", ["huber", "tukey", "t"])
def test_code_in_a_location(api, name):
    expected = figures(locate(api, name, with_code(1e10, [2])[1]))
    for code in codes_for(api):
        assert_allclose(figures(locate(api, name, with_code(code, [2])[1])), expected, atol=1e-3)


@pytest.mark.parametrize(("name", "n_codes"), [("huber", 24), ("t", 15)])
def test_too_many_codes_carry_the_estimate_with_them(api, name, n_codes):
    y = whole_numbers()[1]
    fits = [locate(api, name, np.r_[y[n_codes:], np.full(n_codes, code)]) for code in (1e20, 1e300)]
    assert_allclose(fits[1].params / 1e300, fits[0].params / 1e20)


@pytest.mark.parametrize("code", CODES[:2])
def test_least_squares_follows_the_code(api, code):
    X, y = with_code(code, [2])
    fit = regress(api, "squared", X, y)
    assert_allclose(fit.params / code, np.linalg.lstsq(np.c_[np.ones(48), X], y / code, rcond=None)[0])


@pytest.mark.parametrize("name", ["huber", "squared"])
@pytest.mark.parametrize("code", CODES[:2])
def test_a_convex_loss_gives_no_interval_for_the_slope_that_a_code_decides(api, name, code):
    X, y = with_code(code, [0])
    fit = regress(api, name, X, y)
    assert fit.fitted[ROW] == pytest.approx(y[ROW], abs=1e-3)
    assert fit.undetermined == ("x1",)
    assert fit.params[1] == pytest.approx(0, abs=1e-8)
    assert fit.residuals[ROW] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("name", ["huber", "squared", "t"])
def test_a_fit_that_follows_a_code_in_two_predictors_keeps_its_digits(api, name):
    X, y = whole_numbers()
    y -= 3 * X.sum(axis=1)  # the slopes are now 2 and -2, so the row lies nearly in the plane
    fits = [regress(api, name, with_code(code, [0, 1])[0], y) for code in (1e9, 1e12)]
    assert fits[1].params[1] == pytest.approx(-fits[1].params[2])
    assert fits[1].params[1] == pytest.approx(2, abs=0.7)
    assert_allclose(fits[1].params, fits[0].params, atol=1e-3)


def test_groups_treat_a_code_as_single_fits_do():
    X, y = with_code(1e12, [0])
    assert_allclose(rb.fit_groups(rb.t_regression, X, y, groups=np.zeros(48)).params[0], rb.t_regression(X, y).params)


@pytest.mark.parametrize("name", ["huber", "squared"])
@pytest.mark.parametrize("columns", [[0, 1], [0, 2]])
@pytest.mark.parametrize("code", [1e20, 1e300])
def test_a_convex_loss_names_the_row_that_drowns_the_rest(api, name, columns, code):
    with pytest.raises(rb.FitError, match="row 7 is so far out"):
        regress(api, name, *with_code(code, columns))
