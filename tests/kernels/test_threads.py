"""Workers change no bit; a long run hears Ctrl-C, and shows its progress only to someone who is watching."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from linear_models import fit_model, skewed
from numpy.testing import assert_array_equal
from support import METHODS, contaminated

import robustboot as rb
from robustboot._kernels import parallel

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")
X, Y = skewed(150, 3)


class Remote(ThreadPoolExecutor):
    """Like a pool of processes, it works on pickled copies."""

    def submit(self, task):
        return super().submit(pickle.loads(pickle.dumps(task)))


@pytest.fixture
def threads_started(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    return started


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["mm", "tau", "huber-mad", "t-free"])
@pytest.mark.parametrize("scheme", [{}, {"bayesian": True, "clusters": np.arange(150) // 3}, {"block_length": 4}])
def test_workers_change_no_bit_of_a_bootstrap(model, method, scheme, monkeypatch, threads_started):
    fit, n_resamples = fit_model(rb, model, X, Y, n_candidates=20), {"warm": 21, "full": 9}.get(method, 333)
    expected = fit.bootstrap(n_resamples, method=method, rng=0, **scheme).replicates
    monkeypatch.setattr(parallel, "TASK_SECONDS", 1e-9)
    assert_array_equal(fit.bootstrap(n_resamples, method=method, rng=0, workers=2, **scheme).replicates, expected)
    assert threads_started
    with Remote(2) as remote:
        assert_array_equal(
            fit.bootstrap(n_resamples, method=method, rng=0, executor=remote, **scheme).replicates, expected
        )


@pytest.mark.parametrize("model", ["mm", "tau", "huber-mad", "t-free"])
def test_workers_change_no_bit_of_a_large_fit(model, threads_started):
    data = contaminated(70_001, 9)
    one, two = (fit_model(rb, model, *data, workers=workers) for workers in (1, 2))
    assert threads_started
    for name in ("params", "scale", "weights", "standard_error", "n_iter"):
        assert_array_equal(getattr(one, name), getattr(two, name))


def test_threads_can_share_a_fit():
    def analyse(fit, seed):
        return fit.bootstrap(100, method=METHODS[seed % 3], rng=seed).conf_int()

    shared, own = rb.mm_regression(X, Y), rb.mm_regression(X, Y)
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(analyse, [shared] * 9, range(9))), [analyse(own, seed) for seed in range(9)])


PRELUDE = """
import signal, numpy as np, robustboot as rb
signal.signal(signal.SIGINT, signal.default_int_handler)
data = np.random.default_rng(0).normal(size=(20_000, 10))
X, y = data[:, 1:], data[:, 0]
fit = rb.mm_regression(X, y)
print(flush=True)
"""


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "fit.bootstrap(10**6)",
        "fit.bootstrap(10**6, method='warm', workers=2)",
        "fit.bootstrap(10**6, method='full')",
        "rb.mm_regression(X, y, n_candidates=10**7)",
        "rb.mm_regression(X, y, n_candidates=10**7, workers=2)",
    ],
)
def test_ctrl_c_ends_the_process_within_a_second(call):
    with subprocess.Popen([sys.executable, "-c", PRELUDE + call], stdout=-1, stderr=-1, text=True) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=1)[1]
        finally:
            process.kill()
    assert errors.endswith("KeyboardInterrupt\n")


def shown_on_a_terminal(monkeypatch, **options):
    import termios

    screen, device = os.openpty()
    termios.tcsetwinsize(device, (24, 80))
    with open(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        rb.mm_regression(X, Y).bootstrap(777, method="warm", **options)
        print("done", file=terminal, flush=True)
        shown = b""
        while b"done" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    return shown.decode().partition("done")[0]


@posix_only
def test_a_terminal_gets_a_bar_for_a_long_run_only(monkeypatch):
    monkeypatch.setattr(parallel, "TASK_SECONDS", 1e-3)
    monkeypatch.setattr(parallel, "QUIET_SECONDS", 1000)
    assert not shown_on_a_terminal(monkeypatch)
    monkeypatch.setattr(parallel, "QUIET_SECONDS", 0)
    assert "/777" in shown_on_a_terminal(monkeypatch)
    assert not shown_on_a_terminal(monkeypatch, progress=False)


def test_a_pipeline_gets_a_bar_only_on_request(monkeypatch, capfd):
    monkeypatch.setattr(parallel, "TASK_SECONDS", 1e-3)
    monkeypatch.setattr(parallel, "QUIET_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    fit = rb.mm_regression(X, Y)
    fit.bootstrap(777, method="warm")
    assert capfd.readouterr() == ("", "")
    fit.bootstrap(33, progress=True)
    assert "/33" in capfd.readouterr().err
