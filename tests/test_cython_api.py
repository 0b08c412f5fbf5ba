"""A separate extension, built against the installed package, gets the Python calls' numbers."""

import importlib.machinery
import importlib.util
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import contaminated

import robustboot as rb

N = 613
X, Y = contaminated(N, 3)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    shutil.copy(Path(__file__).with_name("client.pyx"), folder)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-3", "--inplace", "client.pyx"]
    built = subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    spec = importlib.machinery.PathFinder.find_spec("client", [str(folder)])
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_status_codes_are_pythons(client):
    assert {name: rb.Status[name] for name in client.STATUSES} == client.STATUSES


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (rb.mm_regression, {}),
        (rb.mm_regression, {"efficiency": 0.85, "intercept": False}),
        (rb.s_regression, {"n_candidates": 30}),
        (rb.tau_regression, {}),
        (rb.m_regression, {"loss": "cauchy"}),
        (rb.t_regression, {"df": None}),
        (rb.m_location, {"scale": "huber"}),
        (rb.t_location, {"df": None}),
    ],
)
def test_fit_and_frb(client, function, options):
    x = None if "location" in function.__name__ else X
    fit = function(*([Y] if x is None else [x, Y]), rng=4, **options)
    estimator = client.Client(function, 0 if x is None else 2, options | {"rng": 4})
    k = estimator.n_params
    params, again, errors, scale, replicates = *np.zeros((3, k)), np.zeros(1), np.zeros((70, k))
    assert estimator.fit(x, Y, N, params, scale, errors) == rb.Status.OK
    assert estimator.frb(x, Y, N, 70, again, replicates) == rb.Status.OK
    assert_array_equal([params, again], [fit.params] * 2)
    assert scale == fit.scale
    assert_allclose(errors**2, fit.covariance("adjusted").diagonal(), rtol=2e-12)
    assert_array_equal(replicates, fit.bootstrap(70, rng=4).replicates)


def test_a_partial_binds_options(client):
    params = np.zeros(3)
    estimator = client.Client(partial(rb.m_regression, loss="fair", tuning=9), 2, {"tuning": 2})
    assert estimator.fit(X, Y, N, params, np.zeros(1), np.zeros(3)) == rb.Status.OK
    assert_array_equal(params, rb.m_regression(X, Y, loss="fair", tuning=2).params)


@pytest.mark.parametrize("loss", ["huber", "tukey", "fair", "cauchy", "welsch", "squared"])
def test_weight_function(client, loss):
    u, outputs, alone = np.append(np.linspace(-9, 9, N - 1), np.nan), np.zeros((3, N)), np.zeros(N)
    estimator, function = client.Client(rb.m_location, 0, {"loss": loss}), rb.m_location(Y, loss=loss).loss
    assert estimator.weight_function(u, N, *outputs) == rb.Status.OK
    assert estimator.weight_function(u, N, None, alone, None) == rb.Status.OK
    assert_array_equal(outputs, [function.rho(u), function.weight(u), function.psi_prime(u)])
    assert_array_equal(alone, outputs[1])


@pytest.mark.parametrize("unit", [1, 1e-150, 1e150])
@pytest.mark.parametrize("function", [rb.s_regression, rb.tau_regression])
def test_m_scale(client, function, unit):
    fit, scale = function(X, Y), np.zeros(1)
    assert client.Client(function, 2, {}).m_scale(fit.residuals * unit, N, scale) == rb.Status.OK
    assert_allclose(scale, fit.scale * unit, rtol=1e-8)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_an_unusable_scale_gets_a_status(client, scale):
    estimator, params = client.Client(rb.m_regression, 2, {"scale": scale}), np.zeros(3)
    assert estimator.fit(X, Y, N, params, None, None) == rb.Status.UNUSABLE_SCALE
    assert np.isnan(params).all()


def test_bad_data_get_a_status(client):
    estimator, params, scale, errors = client.Client(rb.mm_regression, 2, {}), np.zeros(3), np.zeros(1), np.zeros(3)
    holed = np.append(Y[1:], np.nan)
    for x, y, n, status in [
        (X, holed, N, rb.Status.NOT_FINITE),
        (np.where(X > 10, np.inf, X), Y, N, rb.Status.NOT_FINITE),
        (X[:, :1].repeat(2, axis=1), Y, N, rb.Status.COLLINEAR),
        (X, Y, 3, rb.Status.TOO_FEW_ROWS),
        (X, Y, 0, rb.Status.TOO_FEW_ROWS),
    ]:
        params[:] = scale[:] = errors[:] = 0
        assert estimator.fit(x, y, n, params, scale, errors) == status
        assert np.isnan([*params, *scale, *errors]).all()
    assert estimator.fit(X, 1 + X @ [2, 3], N, params, scale, errors) == rb.Status.EXACT_FIT
    assert_allclose([*params, *scale, *errors], [1, 2, 3, 0, np.nan, np.nan, np.nan])
    assert estimator.m_scale(holed, N, scale) == rb.Status.NOT_FINITE
    assert estimator.m_scale(Y, 3, scale) == rb.Status.TOO_FEW_ROWS
    assert estimator.m_scale(np.where(np.arange(N) < 400, 0, Y), N, scale) == rb.Status.EXACT_FIT
    assert scale == 0


def test_bad_arguments(client):
    estimator, out = client.Client(rb.mm_regression, 2, {}), np.zeros(3)
    statuses = [
        estimator.fit(None, Y, N, out, None, None),
        estimator.fit(X, Y, -1, out, None, None),
        estimator.frb(X, Y, N, 5, out, None),
        estimator.frb(X, Y, N, -1, out, out),
        estimator.weight_function(None, 3, out, None, None),
        estimator.weight_function(Y, -1, out, None, None),
        estimator.m_scale(None, N, out),
        estimator.m_scale(Y, N, None),
        client.Client(rb.m_regression, 2, {}).m_scale(Y, N, out),
    ]
    assert statuses == [client.BAD_ARGUMENT] * len(statuses)
    for arguments, error, message in [
        ((rb.normal_mixture, 1, {}), TypeError, "estimator must be one of"),
        ((rb.mm_regression, 1, {"var_weights": Y}), TypeError, "no option 'var_weights'"),
        ((rb.mm_regression, 1, {"spread": "auto"}), TypeError, "no option 'spread'"),
        ((rb.mm_regression, 1, {"efficiency": 2}), ValueError, "efficiency"),
        ((rb.m_location, 1, {}), ValueError, "n_columns"),
    ]:
        with pytest.raises(error, match=message):
            client.Client(*arguments)
