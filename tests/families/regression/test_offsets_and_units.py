"""Results follow shifts and rescalings, and nearly collinear columns cost no more digits than in QR."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from estimators import LOCATIONS, REGRESSIONS, figures, locate, on_both_engines, regress, whole_numbers
from numpy.testing import assert_allclose

every_regression = pytest.mark.parametrize(("api", "name"), on_both_engines(REGRESSIONS), indirect=["api"])


@cache
def plain_figures(api, name):
    return figures(regress(api, name, *whole_numbers()))


@every_regression
@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (1.7e18, 256)], ids=["seconds", "nanoseconds"])
def test_timestamps(api, name, offset, unit):
    X, y = whole_numbers()
    fit = regress(api, name, X * unit + offset, y * unit + offset)
    assert_allclose(figures(fit)[:, 1:], plain_figures(api, name)[:, 1:], atol=1e-6)


@every_regression
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e150, 1e-150), (1e-150, 1e150)])
def test_units(api, name, x_unit, y_unit):
    X, y = whole_numbers()
    fit = regress(api, name, X * [x_unit, 1e12], y * y_unit)
    assert_allclose(figures(fit) / (y_unit / np.array([1, x_unit, 1e12])), plain_figures(api, name), atol=1e-5)


@pytest.mark.parametrize(("api", "name"), on_both_engines(LOCATIONS), indirect=["api"])
@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-150), (0, 1e150)])
def test_location(api, name, offset, unit):
    x = np.round(64 * np.random.default_rng(0).standard_t(2, 60))
    moved, plain = (figures(locate(api, name, values))[:, 0] for values in (x * unit + offset, x))
    assert_allclose((moved - offset) / unit, plain, atol=1e-5)


def test_subnormal_units(api):
    X, y = whole_numbers()
    tiny, plain = regress(api, "huber", X * 2.0**-1035, y * 2.0**-1035), regress(api, "huber", X, y)
    assert_allclose(tiny.params[1:], plain.params[1:], rtol=1e-9)


def exact_least_squares(design, y):
    table = np.vectorize(Fraction, otypes=[object])(np.column_stack([design, y]))
    normal = table[:, :-1].T @ table
    for j in range(len(normal)):
        pivot = normal[j] / normal[j, j]
        normal = normal - np.outer(normal[:, j], pivot)
        normal[j] = pivot
    return normal[:, -1].astype(float)


YEARS = np.arange(1950.0, 2021)
TREND = 10 * np.sin((YEARS - 1950) / 20) + np.random.default_rng(0).normal(size=len(YEARS))


@pytest.mark.parametrize("degree", [2, 3, 4, 5])
def test_raw_polynomial_has_the_accuracy_of_qr(api, degree):
    design = np.vander(YEARS, degree + 1, increasing=True)
    limit = np.finfo(float).eps * np.linalg.cond(design / np.linalg.norm(design, axis=0))
    assert_allclose(regress(api, "squared", design[:, 1:], TREND).params, exact_least_squares(design, TREND), limit)


@every_regression
def test_raw_polynomial_fits_like_a_centred_one(api, name):
    raw, centred = (regress(api, name, np.vander(t, 5)[:, :-1], TREND) for t in (YEARS, YEARS - 1985))
    assert_allclose(raw.residuals, centred.residuals, atol=1e-6)
    assert raw.covariance("adjusted")[1, 1] == pytest.approx(centred.covariance("adjusted")[1, 1], rel=2e-5, abs=0)
