"""Ranking the starts in single precision changes no estimate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import robustboot as rb


def s_scales(X, y, **options):
    """Of each sample along the first axis."""
    n_samples, n = y.shape
    groups = np.arange(n_samples).repeat(n)
    return rb.fit_groups(rb.s_regression, X.reshape(y.size, -1), y.ravel(), groups=groups, **options).scale


@pytest.mark.parametrize("p", [2, 4])
@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-7])
def test_tiny_errors_about_a_plane_give_the_same_minimum(p, size):
    rng = np.random.default_rng(p)
    X, errors = rng.normal(size=(100, 30, p - 1)), rng.normal(size=(100, 30))
    X[:, :10, 0] += 5
    errors[:, :10] += 8
    assert_allclose(s_scales(X, X.sum(axis=2) + size * errors), size * s_scales(X, errors), rtol=1e-6)


def test_a_plane_with_just_enough_rows_is_found():
    """The other rows lie close, so the scale's equation flattens only gradually."""
    rng = np.random.default_rng(0)
    X, errors = rng.normal(size=(200, 20, 3)), rng.choice([-1.0, 1.0], size=(200, 20))
    errors[:, :12] = 0
    assert not s_scales(X, X.sum(axis=2) + errors).any()
