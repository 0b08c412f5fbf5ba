"""Ctrl-C during the long calls: how soon it is answered, and whether the work then stops."""

import os
import signal
import threading
import time
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from .calls import METHODS, MM, OWN_MODEL
from .children import ChildError, child, cpu_seconds, receive
from .problems import Size, prepare

BOUND = 1.0  # in seconds, for the answer and then again for the work to stop
PATIENCE = 3.0
GLANCE = 0.1
COLUMNS = ["after", "call", "size", "answered in, s", "threads left", "cores busy", "verdict"]


class LongCall(NamedTuple):
    setup: str
    call: str
    size: Size
    delay: float = 0.4  # before the signal


WIDE, TALL, MANY = Size(3000, 800), Size(1_000_000, 20), Size(200_000, 10)
CLOUD = Size(200_000, dimensions=20, components=8)
QUICK_MIXTURE = "fit = rb.t_mixture(points, k, n_starts=1)"
LONG_CALLS = (
    *(LongCall("", f"rb.{name}_regression(X, y)", WIDE, 1) for name in ("mm", "s", "tau", "t")),
    LongCall("", "rb.mm_regression(X, y, workers=2)", WIDE, 1),
    LongCall("", "rb.m_regression(X, y)", Size(50_000, 600)),
    *(LongCall("", f"rb.{name}_regression(X, y)", TALL, 0.1) for name in ("mm", "m")),
    *(LongCall(MM, f"fit.bootstrap(10**6, method={method!r})", MANY) for method in METHODS),
    LongCall(MM, "fit.bootstrap(10**6, method='warm', workers=2)", MANY),
    LongCall("fit = rb.m_regression(X, y)", "fit.bootstrap(10**4)", Size(20_000, 400)),
    LongCall("fit = rb.mm_regression(X, y)", "fit.bootstrap(10**4, method='full')", Size(2000, 150)),
    LongCall("", "rb.fit_groups(rb.mm_regression, X, y, groups=groups)", Size(1_000_000, 10)),
    LongCall("", "rb.fit_groups(rb.mm_regression, X, y, groups=labels, n_resamples=9999, method='full')", Size()),
    LongCall("", "rb.t_mixture(points, 20)", CLOUD),
    LongCall("", "rb.normal_mixture(points, 20, workers=2)", CLOUD),
    LongCall("", "rb.select_components(points)", Size(100_000)),
    LongCall(QUICK_MIXTURE, "fit.summary()", CLOUD),
    *(LongCall(QUICK_MIXTURE, f"fit.bootstrap(9999, method={method!r})", CLOUD) for method in METHODS),
    LongCall("fit = rb.t_location(points)", "fit.summary()", Size(2000, dimensions=198)),
    LongCall("fit = rb.t_location(points)", "fit.covariance()", Size(8000, dimensions=70)),
    LongCall("fit = rb.m_regression(X, y)", "fit.diagnostics()", Size(20_000, 300)),
    LongCall(MM, "fit.select_terms()", Size(20_000, 20)),
    LongCall("", OWN_MODEL, Size(500_000, 20)),
    LongCall(f"fit = {OWN_MODEL}", "fit.bootstrap(10**6, method='warm')", Size()),
    LongCall("", "rb.validate(rb.mm_regression, X, y)", MANY),
)


def _work(long: LongCall, pipe: Connection) -> None:
    names = prepare(long.setup, long.size)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    try:
        pipe.send(None)
        eval(long.call, names)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        pipe.send(answered := time.monotonic())
    else:
        raise ChildError("ended before the signal")
    while True:
        before = cpu_seconds()
        time.sleep(GLANCE)
        threads, busy = threading.active_count() - 1, (cpu_seconds() - before) / GLANCE
        if (not threads and busy < 0.1) or time.monotonic() > answered + BOUND:
            return pipe.send((threads, busy))


def measure(long: LongCall) -> tuple[list[str], str]:
    """Its cells, and the bounds that it missed."""
    fields = long.size._asdict().items()
    size = ", ".join(f"{value:,} {name}" for name, value in fields if name == "rows" or value != getattr(Size(), name))
    cells = [long.setup and f"`{long.setup}`", f"`{long.call}`", size]
    with child(partial(_work, long)) as (pid, pipe):
        try:
            receive(pipe)
            time.sleep(long.delay)
            sent = time.monotonic()
            os.kill(pid, signal.SIGINT)
            if not pipe.poll(PATIENCE):
                return [*cells, f"over {PATIENCE:g}", "", ""], "no answer"
            seconds, (threads, busy) = receive(pipe) - sent, receive(pipe)
        except ChildError as error:
            return [*cells, "", "", ""], str(error)
    missed = {"late": seconds > BOUND, "still running": threads or busy >= 0.1}
    return [*cells, f"{seconds:.2f}", str(threads), f"{busy:.1f}"], " and ".join(key for key in missed if missed[key])
