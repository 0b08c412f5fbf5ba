"""Estimates, errors and replicates follow changes of coordinates."""

import numpy as np
import pytest
from linear_models import LOCATIONS, MODELS, REGRESSIONS, counts_of, fit_model, skewed
from numpy.testing import assert_allclose
from support import METHODS, contaminated

import robustboot as rb

X, Y = skewed(80, 3)


def in_units(model, factor):
    """A known scale is in the units of y."""
    known = MODELS[model][1].get("scale")
    return {"scale": known * abs(factor)} if isinstance(known, float) else {}


def replicates(fit, method):
    return fit.bootstrap(6, method=method, rng=0).replicates


@pytest.mark.parametrize("model", REGRESSIONS)
@pytest.mark.parametrize(
    ("mixing", "factor", "shift"),
    [
        (np.eye(3), 1, [40, -7, 3]),
        (np.eye(3), -1e6, [0, 0, 0]),
        ([[1, 100, -5], [0, 2, 30], [0, -1, 0.5]], 1, [0, 0, 0]),
    ],
    ids=["regression", "scale", "affine"],
)
def test_regressions_are_equivariant(model, mixing, factor, shift):
    design = np.column_stack([np.ones(len(Y)), X])
    fit = fit_model(rb, model, X, Y)
    moved = fit_model(rb, model, (design @ mixing)[:, 1:], factor * Y + design @ shift, **in_units(model, factor))
    back = np.transpose(mixing) / factor
    offset = np.divide(shift, factor)
    assert_allclose(moved.params @ back - offset, fit.params, atol=1e-7)
    assert moved.scale / abs(factor) == pytest.approx(fit.scale, rel=1e-7)
    assert_allclose(moved.weights, fit.weights, atol=1e-7)
    for kind in ("adjusted", "sandwich"):
        assert_allclose(back.T @ moved.covariance(kind) @ back, fit.covariance(kind), atol=1e-8)
    for method in METHODS:
        assert_allclose(replicates(moved, method) @ back - offset, replicates(fit, method), atol=1e-7)


@pytest.mark.parametrize("model", LOCATIONS)
@pytest.mark.parametrize("factor", [1e-150, 3, 1e150])
def test_locations_and_their_intervals_are_equivariant(model, factor):
    fit, moved = fit_model(rb, model, X, Y), fit_model(rb, model, X, factor * (Y + 50), **in_units(model, factor))
    k = len(fit.params)
    unit, offset = np.array([factor, factor, 1])[:k], np.array([50, 0, 0])[:k]
    assert_allclose(moved.conf_int().T / unit - offset, fit.conf_int().T, rtol=1e-6)
    for method in METHODS:
        assert_allclose(replicates(moved, method) / unit - offset, replicates(fit, method), rtol=1e-6)
    boot, moved_boot = fit.bootstrap(199, rng=0), moved.bootstrap(199, rng=0)
    for kind in ("calibrated", "adjusted", "percentile", "basic", "bca", "normal"):
        assert_allclose(moved_boot.conf_int(kind=kind).T / unit - offset, boot.conf_int(kind=kind).T, rtol=1e-6)


@pytest.mark.parametrize("model", REGRESSIONS)
def test_var_weights_multiply_rows_by_their_roots(model):
    root = np.linspace(0.5, 2, len(Y))
    weighted = fit_model(rb, model, X, Y, var_weights=root**2)
    scaled = fit_model(rb, model, np.column_stack([root, X * root[:, None]]), Y * root, intercept=False)
    assert_allclose(weighted.conf_int(covariance="adjusted"), scaled.conf_int(covariance="adjusted"), atol=1e-7)
    for method in METHODS:
        assert_allclose(replicates(weighted, method), replicates(scaled, method), atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_a_full_replicate_is_a_fit_to_the_resampled_rows(model):
    boot = fit_model(rb, model, X, Y).bootstrap(3, method="full", rng=0)
    for counts, replicate in zip(counts_of(boot).astype(int), boot.replicates, strict=True):
        refit = fit_model(rb, model, X.repeat(counts, axis=0), Y.repeat(counts))
        assert_allclose(replicate, refit.params, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("model", ["mm", "s", "tau"])
def test_only_full_follows_the_outliers_when_a_resample_has_too_many(model):
    fit = fit_model(rb, model, *contaminated(100, 2, share=0.42))
    slopes = {method: fit.bootstrap(60, method=method, rng=0).replicates[:, 1] for method in ("frb", "full")}
    assert fit.params[1] == pytest.approx(1, abs=0.5)
    assert slopes["frb"].max() < 3
    assert slopes["full"].max() > 8


def test_fixed_has_half_the_variance_for_t4_and_frb_restores_it():
    fit = rb.t_location(np.random.default_rng(0).standard_t(4, 5000))
    fixed, frb, warm = (fit.bootstrap(200, method=m, rng=0).standard_error[0] ** 2 for m in ("fixed", "frb", "warm"))
    assert fixed / warm == pytest.approx((5 / 7) ** 2, abs=0.02)
    assert frb / warm == pytest.approx(1, abs=0.02)
