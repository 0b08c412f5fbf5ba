"""What must not change a mixture's results."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from mixture_data import COVARIANCES, FAMILIES, fit_family, two_groups
from numpy.testing import assert_allclose, assert_array_equal
from support import METHODS

import robustboot as rb
from robustboot._kernels import isa

COUNTS = np.random.default_rng(1).integers(0, 4, 100)


def results(fit, n_resamples=3):
    replicates = [fit.bootstrap(n_resamples, method=method, rng=0).replicates for method in METHODS]
    return np.vstack([fit.params, fit.conf_int().T, fit._fitted.errors("sandwich"), *replicates])


def assert_agree(first, second):
    assert np.isfinite(first).mean() > 0.9
    assert_allclose(first, second, rtol=1e-7, atol=1e-7)


def every_model():
    x = two_groups(14, df=3)
    fits = [fit_family(rb, f, x, 2, covariance=c, freq_weights=COUNTS) for f in FAMILIES for c in COVARIANCES]
    return np.hstack([results(fit) for fit in [*fits, rb.t_location(x)]])


@pytest.mark.parametrize("name", [name for name in isa.available if name != isa.chosen])
def test_instruction_sets_agree(name, tmp_path):
    script = "import sys, numpy, test_mixture_engines as t; numpy.save(sys.argv[1], t.every_model())"
    environment = os.environ | {"ROBUSTBOOT_ISA": name, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, tmp_path / "values.npy"], env=environment, check=True)
    assert_agree(np.load(tmp_path / "values.npy"), every_model())


def test_a_far_row_with_no_count_changes_nothing(api):
    x = two_groups()
    fit = api.normal_mixture(np.vstack([x, [1e300, 0]]), 2, freq_weights=np.arange(101) < 100, n_starts=1)
    assert_agree(fit.conf_int(), api.normal_mixture(x, 2, n_starts=1).conf_int())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_results_follow_offsets_and_units(covariance, family):
    x, unit = two_groups(8, df=3), np.array([1e-12, 1e-12 if covariance == "spherical" else 1e12])
    fit = fit_family(rb, family, x, 2, covariance=covariance)
    moved = fit_family(rb, family, (x + np.array([1e6, -1e6])) * unit, 2, covariance=covariance)
    factor, shift = np.ones(len(fit.params)), np.zeros(len(fit.params))
    factor[2:6], shift[2:6] = np.tile(unit, 2), [1e6, -1e6] * 2
    places = fit._fitted.layout.covariance
    factor[places[places >= 0]] = np.broadcast_to(np.outer(unit, unit), places.shape)[places >= 0]
    expected, found = results(fit), results(moved) / factor
    found[np.arange(len(found)) != 3] -= shift  # all but the standard errors
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    assert moved.log_likelihood == pytest.approx(fit.log_likelihood - 100 * np.log(unit).sum())


@pytest.mark.parametrize("method", METHODS)
def test_workers_change_no_bit(method):
    x = np.vstack([two_groups(seed=seed) for seed in range(20)])  # enough for the starts to use the workers
    one, two = (rb.t_mixture(x, 2, workers=workers) for workers in (1, 2))
    assert_array_equal(one.params, two.params)
    n = {"full": 8, "warm": 200}.get(method, 3000)
    assert_array_equal(*(one.bootstrap(n, method=method, rng=0, workers=workers).replicates for workers in (1, 2)))


def test_pickles(api):
    x = two_groups(14, df=3)
    for fit in (api.normal_mixture(x, 2, n_starts=1), api.t_location(x)):
        assert_array_equal(results(pickle.loads(pickle.dumps(fit)), 1), results(fit, 1))
