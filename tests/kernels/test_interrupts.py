"""Ctrl-C ends any long call within a second, and leaves no thread behind."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import METHODS

import robustboot as rb

RNG = np.random.default_rng(0)
WIDE, POINTS = RNG.normal(size=(3000, 1000)), RNG.normal(size=(100_000, 40))
Y, HALVES = RNG.normal(size=3000), np.arange(3000) % 2
SEARCHES = {"n_candidates": 10**7}


def seconds_to_answer(call):
    sent = []
    timer = threading.Timer(0.2, lambda: (sent.append(time.monotonic()), _thread.interrupt_main()))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
        return time.monotonic() - sent[0]
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)


def assert_stops(call):
    threads = set(threading.enumerate())
    assert seconds_to_answer(call) < 1
    assert set(threading.enumerate()) <= threads


CALLS = {
    "wide search": lambda **options: rb.mm_regression(WIDE, Y, **options),
    "nearly collinear": lambda **options: rb.m_regression(WIDE + 300 * WIDE[:, :1], Y, **options),
    "huge groups": lambda **options: rb.fit_groups(rb.mm_regression, WIDE[:, :500], Y, groups=HALVES, **options),
    "groups refitted": lambda **options: rb.fit_groups(
        rb.mm_regression, WIDE[:, :20], Y, groups=HALVES, n_resamples=9999, method="full", **options
    ),
    "groups one by one": lambda **options: rb.fit_groups(
        rb.mm_regression, WIDE[:, :20], Y, groups=HALVES, freq_weights=1 + HALVES, n_resamples=10**6, **options
    ),
    "reference groups": lambda **options: rb.reference.fit_groups(
        rb.reference.mm_regression, WIDE[:, :2], Y, groups=HALVES, **SEARCHES, **options
    ),
    "mixture": lambda **options: rb.t_mixture(POINTS, 10, **options),
}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", CALLS)
def test_a_fit_stops(name, workers):
    assert_stops(lambda: CALLS[name](workers=workers))


def test_calibrating_groups_stops():
    assert_stops(rb.fit_groups(rb.m_location, Y, window=10, workers=2).conf_int)


def test_linearising_stops():
    fit = rb.m_regression(WIDE, Y, loss="squared")
    assert_stops(lambda: fit.standard_error)
    assert_stops(lambda: fit.standard_error)  # nothing half done was kept


@pytest.fixture(scope="module")
def slow_fit():
    fit = rb.m_regression(WIDE[:, :500], Y)
    assert np.isfinite(fit.standard_error).all()
    return fit


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("method", METHODS)
def test_a_bootstrap_stops(slow_fit, method, workers):
    assert_stops(lambda: slow_fit.bootstrap(99_999, method=method, workers=workers))


def test_the_callers_own_threads_stop(slow_fit):
    with ThreadPoolExecutor(1) as pool:
        assert seconds_to_answer(lambda: slow_fit.bootstrap(999, method="full", executor=pool)) < 1
        assert pool.submit(int).result(timeout=1) == 0


def test_another_threads_call_goes_on():
    def job():
        return rb.mm_regression(POINTS[:, 1:], POINTS[:, 0], workers=2).bootstrap(99, rng=0).replicates

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(job)
        assert seconds_to_answer(lambda: rb.mm_regression(WIDE[:, :2], Y, **SEARCHES)) < 1
        assert_array_equal(other.result(), job())


def test_a_long_fit_needs_no_thread_at_exit():
    code = """
import atexit, concurrent.futures.thread, numpy as np, robustboot as rb
atexit.register(lambda: print(rb.m_location(np.arange(10**6 + 1)).location))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert float(done.stdout) == pytest.approx(500_000)
