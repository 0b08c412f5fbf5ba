"""Ranking the starts in single precision changes no estimate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import robustboot as rb


def s_scales(X, y):
    """Of each sample along the first axis."""
    n_samples, n = y.shape
    groups = np.arange(n_samples).repeat(n)
    return rb.fit_groups(rb.s_regression, X.reshape(y.size, -1), y.ravel(), groups=groups).scale


@pytest.mark.parametrize("p", [2, 4])
@pytest.mark.parametrize("size", [1e-3, 1e-5, 1e-7])
def test_tiny_errors_about_a_plane_give_the_same_minimum(p, size):
    rng = np.random.default_rng(p)
    X, errors = rng.normal(size=(100, 30, p - 1)), rng.normal(size=(100, 30))
    X[:, :10, 0] += 5
    errors[:, :10] += 8
    assert_allclose(s_scales(X, X.sum(axis=2) + size * errors), size * s_scales(X, errors), rtol=1e-6)


def test_a_far_row_on_the_plane_keeps_its_weight():
    """Far enough out, the row only fixes its slope, so a longer reach cannot matter."""
    rng = np.random.default_rng(0)
    X, errors = rng.normal(size=(400, 12, 2)), rng.normal(size=(400, 12))
    scales = []
    for reach in (1e5, 1e9):
        X[:, 0, 0] = reach
        scales.append(s_scales(X, 0.7 * X.sum(axis=2) + errors))
    assert_allclose(*scales, rtol=1e-3)
