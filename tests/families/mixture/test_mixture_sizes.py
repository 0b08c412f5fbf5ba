"""Errors and corrections with many parameters: the same numbers by every route, in bounded memory."""

import tracemalloc

import numpy as np
import pytest
from mixture_data import COVARIANCES, FAMILIES, fit_family
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb
from robustboot._families.mixture import fitted as mixture_fit
from robustboot._families.mixture.compiled import linearise as mixture_linear
from robustboot._families.mixture.compiled import tiled


def groups(n, d, k, gap=5.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    return x + gap * (np.arange(n) % k)[:, None]


def results(fit):
    replicates = fit.bootstrap(4, method="frb", rng=0).replicates
    rate = np.full(len(fit.params), getattr(fit, "missing_information", 0))
    return np.vstack([fit.conf_int(covariance="adjusted").T, fit.covariance("sandwich"), replicates, rate])


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_every_route_agrees_with_the_reference(covariance, family, monkeypatch):
    x, counts = groups(90, 2, 3, 9), np.random.default_rng(1).integers(0, 9, 90)
    options = {"covariance": covariance, "freq_weights": counts, "n_starts": 2}
    expected = results(fit_family(rb.reference, family, x, 3, **options))
    assert np.isfinite(expected).mean() > 0.7
    monkeypatch.setattr(mixture_linear, "MAX_DENSE", 0)
    for in_row_space in (False, True):
        monkeypatch.setattr(mixture_linear.MixtureLinearised, "_in_row_space", in_row_space)
        assert_allclose(results(fit_family(rb, family, x, 3, **options)), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("df", [4, None])
def test_more_parameters_than_rows_agree_with_the_reference(df):
    x, counts = groups(40, 8, 1), np.full(40, 5)
    fast, reference = (api.t_location(x, df=df, freq_weights=counts) for api in (rb, rb.reference))
    assert fast._fitted.linear._in_row_space
    assert_allclose(results(fast), results(reference), rtol=1e-7, atol=1e-7, equal_nan=False)


def test_tiles_and_blocks_of_rows_leave_the_routes_equal(monkeypatch):
    x, found = groups(600, 23, 2, 0.8), []
    for in_row_space in (False, True):
        monkeypatch.setattr(mixture_linear.MixtureLinearised, "_in_row_space", in_row_space)
        fit = rb.t_mixture(x, 2, df=None, n_starts=2)
        found.append(results(fit))
    assert len(fit.params) > tiled.TILE
    assert_allclose(*found, rtol=1e-7, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize(("n", "d"), [(5000, 2), (60, 12)])
@pytest.mark.parametrize("kind", ["adjusted", "sandwich"])
def test_the_root_the_covariance_and_the_errors_agree(kind, n, d):
    fit = rb.t_location(groups(n, d, 1), freq_weights=1 + np.arange(n) % 3)
    root, covariance = fit._fitted.root(kind), fit.covariance(kind)
    assert_allclose(root @ root.T, covariance, atol=1e-12)
    assert_allclose(fit._fitted.errors(kind) ** 2, covariance.diagonal())


def test_largest_eigenvalue_of_a_large_matrix():
    rows = np.random.default_rng(0).normal(size=(300, 400)) / 40
    assert mixture_fit.largest_eigenvalue(rows @ rows.T) == pytest.approx(np.linalg.norm(rows, 2) ** 2, abs=1e-9)
    assert mixture_fit.largest_eigenvalue(np.zeros((300, 300))) == pytest.approx(0, abs=1e-12)


def test_a_large_correction_changes_no_bit_with_the_workers():
    fit = rb.t_location(groups(300, 32, 1))
    one, two = (fit.bootstrap(300, rng=0, workers=workers).replicates for workers in (1, 2))
    assert np.isfinite(one).all()
    assert_array_equal(one, two)
    assert_array_equal(one[:5], fit.bootstrap(5, rng=0).replicates)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("covariance", ["diag", "spherical"])
def test_memory_of_a_simple_covariance_in_many_dimensions(covariance, family):
    fit = fit_family(rb, family, groups(600, 100, 2), 2, covariance=covariance, n_starts=1)
    assert peak_megabytes(lambda: (fit.summary(), fit.bootstrap(32, method="frb", rng=0))) < 50
    assert np.isfinite(fit.standard_error).all()


def test_memory_with_more_parameters_than_rows():
    fit = rb.t_location(groups(200, 80, 1), df=None)
    one_square_matrix = 8 * len(fit.params) ** 2 / 1e6
    assert peak_megabytes(lambda: (fit.summary(), fit.bootstrap(32, rng=0))) < one_square_matrix
    assert np.isfinite(fit.standard_error).all()


@pytest.mark.parametrize(("limit", "what"), [("MAX_EQUATIONS", "equations"), ("MAX_MULTIPLICATIONS", "multipl")])
def test_errors_over_a_limit_are_refused_and_the_rest_still_works(limit, what, monkeypatch):
    monkeypatch.setattr(mixture_fit, limit, 10)
    fit = rb.t_mixture(groups(100, 2, 2), 2)
    boot = fit.bootstrap(50, rng=0)
    for call in (
        fit.conf_int,
        fit.covariance,
        boot.conf_int,
        lambda: fit.standard_error,
        lambda: fit.missing_information,
        lambda: fit.bootstrap(5, method="frb"),
    ):
        with pytest.raises(ValueError, match=f"{what}.*over the limit of 10;"):
            call()
    summary = fit.summary()
    assert list(summary.columns) == ["estimate"]
    assert "over the limit" in summary.notes[-1]
    assert np.isfinite(boot.summary(kind="percentile")["lower"]).all()
    assert "jacobian" not in vars(fit._fitted.linear)
