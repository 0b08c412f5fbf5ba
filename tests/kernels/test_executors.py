"""Threads, processes and a cluster give the bits of a local run, from a few tasks."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from support import METHODS, contaminated

import robustboot as rb

X, Y = contaminated(600, 3)


def bootstraps(**how):
    fits = rb.mm_regression(X, Y, n_candidates=20), rb.normal_mixture(rb.datasets.faithful().X, 2, n_starts=2)
    boots = [fit.bootstrap(70, method=method, rng=0, **how) for fit in fits for method in METHODS]
    return np.hstack([boot.replicates for boot in boots])


def one_bootstrap(**how):
    return rb.mm_regression(X, Y).bootstrap(2000, rng=0, **how).replicates


def grouped(**how):
    labels = np.arange(600) % 20
    labels[0] = -1  # too small to fit
    fits = rb.fit_groups(rb.mm_regression, X, Y, groups=labels, n_resamples=40, rng=0, **how)
    parts = fits.params, fits.scale, fits.status, fits.replicates, fits.conf_int()
    return np.concatenate([part.ravel() for part in parts])


@pytest.mark.parametrize("job", [bootstraps, grouped])
def test_threads(job):
    assert_array_equal(job(workers=2), job())
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(job(executor=pool), job())


def test_processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for job in (bootstraps, grouped):
            assert_array_equal(job(executor=pool), job())


class Counting(ThreadPoolExecutor):
    n_tasks = 0

    def submit(self, task):
        self.n_tasks += 1
        return super().submit(task)


@pytest.mark.parametrize("job", [one_bootstrap, grouped])
def test_tasks_are_few(job):
    with Counting(1) as default, Counting(1) as chosen:
        job(executor=default)
        job(executor=chosen, workers=3)
    assert 1 < default.n_tasks <= 8
    assert chosen.n_tasks == 3


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "silence_logs": 50}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class KillsAWorker:
    """An executor whose third task, the first time that it runs, ends its worker's process."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.n_tasks = executor, marker, 0

    def submit(self, task):
        marker = self.marker

        def fatal():
            with suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os._exit(1)
            return task()

        self.n_tasks += 1
        return self.executor.submit(fatal if self.n_tasks == 3 else task)


def test_dask(client, tmp_path):
    # One test, so that parallel test runs start one cluster.
    executor = client.get_executor()
    for job in (bootstraps, grouped):
        assert_array_equal(job(executor=executor), job())
    for job in (one_bootstrap, grouped):
        client.wait_for_workers(2, timeout=120)
        marker = tmp_path / job.__name__
        assert_array_equal(job(executor=KillsAWorker(executor, marker)), job())
        assert marker.exists()
    client.wait_for_workers(2, timeout=120)
