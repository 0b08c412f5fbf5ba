"""The package is a safe guest in another program."""

import ctypes
import gc
import io
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import contaminated

import robustboot as rb
from robustboot._families.regression.compiled.solution import fit_groups
from robustboot._kernels import parallel

X, Y = contaminated(50, 2)
FIT = rb.mm_regression(X, Y)
CLUSTERS = rb.datasets.faithful().X[:60]
CALLS = [
    lambda: rb.mm_regression(X, Y).standard_error,
    lambda: rb.tau_regression(X, Y, n_candidates=20).params,
    lambda: rb.t_location(Y, df=None).params,
    lambda: FIT.bootstrap(40, rng=0).replicates,
    lambda: FIT.bootstrap(2, method="warm", rng=0).replicates,
    lambda: FIT.bootstrap(2, method="full", rng=0).replicates,
    lambda: rb.normal_mixture(CLUSTERS, 2, n_starts=2).bootstrap(2, rng=0).replicates,
    lambda: rb.fit_groups(rb.m_regression, X, Y, groups=np.minimum(np.arange(50), 1), n_resamples=2, rng=0).replicates,
]


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_concurrent_calls():
    expected = [call() for call in CALLS] * 30
    with ThreadPoolExecutor(16) as pool:
        for result, wanted in zip(pool.map(lambda call: call(), CALLS * 30), expected, strict=True):
            assert_array_equal(result, wanted)


def test_threads_share_a_new_fit():
    fit = rb.mm_regression(X, Y)
    with ThreadPoolExecutor(8) as pool:
        for limits in pool.map(lambda _: fit.bootstrap(500, rng=0).conf_int(), range(16)):
            assert_array_equal(limits, FIT.bootstrap(500, rng=0).conf_int())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_use_after_fork():
    run_python("""
import os, signal, numpy as np, robustboot as rb
X = np.random.default_rng(0).normal(size=(20000, 10))
def job():
    fit = rb.mm_regression(X[:, 1:], X[:, 0], workers=2)
    groups = rb.fit_groups(rb.mm_regression, X[:, 1], X[:, 0], groups=np.arange(20000) % 400, workers=2)
    return fit.bootstrap(300, rng=0, workers=2).replicates.tobytes() + groups.params.tobytes()
before = job()
if os.fork() == 0:
    signal.alarm(120)
    os._exit(job() != before)
assert os.wait()[1] == 0
""")


def test_the_host_is_left_as_it_was():
    code = """
import os, signal, numpy as np, scipy.linalg, scipy.special, threadpoolctl
def state():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    subnormal = float.fromhex("0x1p-1030") / 2 > 0
    return dict(os.environ), pools, np.geterr(), np.random.get_state()[1].tolist(), signal.getsignal(2), subnormal
before = state()
import robustboot as rb
data = rb.datasets.hbk()
rb.mm_regression(data.X, data.y).bootstrap(workers=2).summary()
rb.normal_mixture(rb.datasets.faithful().X, 2).bootstrap(20, workers=2).summary()
rb.m_location(data.X, axis=0, workers=2).summary()
assert state() == before
"""
    assert run_python(code, OPENBLAS_NUM_THREADS="2") == ""


def test_a_progress_bar_leaves_no_thread_and_no_start_method():
    shown = run_python("""
import multiprocessing, threading, robustboot as rb
rb.m_location(range(50)).bootstrap(77, progress=True)
assert threading.active_count() == 1
multiprocessing.set_start_method("spawn")
""")
    assert "/77" in shown


class Log:
    def write(self, text):
        return len(text)


def closed_stream():
    with io.TextIOWrapper(io.BytesIO()) as stream:
        return stream


@pytest.mark.parametrize("progress", [None, True])
@pytest.mark.parametrize("stderr", [Log(), closed_stream(), None])
def test_any_stderr_will_do(monkeypatch, stderr, progress):
    expected = FIT.bootstrap(99, rng=0).replicates
    monkeypatch.setattr(parallel, "TASK_SECONDS", 1e-9)
    monkeypatch.setattr(parallel, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", stderr)
    assert_array_equal(FIT.bootstrap(99, rng=0, progress=progress).replicates, expected)


def test_import_and_a_fit_load_nothing_heavy():
    loaded = run_python(
        "import sys, robustboot; robustboot.mm_regression([1, 2, 3, 4, 5], [0, 2, 1, 5, 3]); print(*sys.modules)"
    )
    packages = {name.partition(".")[0] for name in loaded.split()}
    assert "numpy" in packages
    assert not packages & {"scipy", "pandas", "narwhals", "formulaic", "matplotlib", "sklearn", "tqdm"}
    on_first_use = (
        "storing",
        "tables.markup",
        "contrasts.parsing",
        "contrasts.marginal",
        "groups.fits",
        "side_by_side",
    )
    assert not {"robustboot._storage", *(f"robustboot._inference.{name}" for name in on_first_use)} & {*loaded.split()}


def longest_stall(job):
    """The largest share of the job's processor time in which another thread could not run Python."""
    worker = threading.Thread(target=job)
    times = [time.process_time()]
    worker.start()
    while worker.is_alive():
        times.append(time.process_time())
        time.sleep(0.0005)
    times.append(time.process_time())
    return np.diff(times).max() / (times[-1] - times[0])


@pytest.mark.parametrize("job", ["fit", "mixture", "bootstrap", "groups"])
def test_the_gil_is_released(job):
    # Each is one compiled call, far longer than the slices in which a busy machine pauses a thread.
    X, y = contaminated(100_000, 60)
    fit = rb.m_regression(X, y)
    jobs = {
        "fit": lambda: rb.mm_regression(X, y),
        "mixture": lambda: rb.t_mixture(X[:, :30], 2, n_starts=2),
        "bootstrap": lambda: fit.bootstrap(32),
        "groups": lambda: rb.fit_groups(rb.mm_regression, X, y, groups=np.zeros(len(y))),
    }
    assert min(longest_stall(jobs[job]) for _ in range(3)) < 0.5


@pytest.mark.skipif(sys.platform != "linux", reason="needs usleep, and a fine clock of processor time")
def test_a_compiled_loop_never_waits_for_the_gil():
    X, y = contaminated(40_000, 2)
    spans, spec = np.arange(0, len(y), 20)[:, None] + [0, 20], rb.mm_regression(X[:20], y[:20])._fitted.model.spec
    seeds = np.zeros(len(spans), np.uint64)
    arguments = (X, y, True, None, None, spans, spec, 2, 0, 32, "warm", seeds)
    loop = threading.Thread(target=fit_groups, args=arguments)
    loop.start()
    clock = time.pthread_getcpuclockid(loop.ident)
    while time.clock_gettime(clock) < 0.005:  # until it is inside the loop
        time.sleep(0.001)
    before = time.clock_gettime(clock)
    ctypes.PyDLL(None).usleep(100_000)  # holds the GIL throughout
    worked = time.clock_gettime(clock) - before
    loop.join()
    assert worked > 0.01


def test_a_held_gil_would_be_noticed():
    assert longest_stall(lambda: sum(range(10_000_000))) > 0.5


class HeapFigures(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))


@pytest.mark.skipif(sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
@pytest.mark.parametrize("call", CALLS)
def test_small_calls_leak_nothing(call):
    heap = ctypes.CFUNCTYPE(HeapFigures)(("mallinfo2", ctypes.CDLL(None)))
    n_calls, usage = 200, []
    for _ in range(4):
        for _ in range(n_calls):
            call()
        gc.collect()
        usage.append((heap().in_use, sys.getallocatedblocks()))
    # A leak grows in every round, and a cache only in some.
    n_bytes, n_objects = np.diff(usage, axis=0).min(axis=0) / n_calls
    assert n_bytes < 16
    assert n_objects < 0.5
