"""Runs a job over a range of items: inline, on threads, or on the caller's executor.

No item's result depends on how the range is cut, so all three give the same bits.

Only the main thread hears Ctrl-C, and only while it runs Python. So long work goes to other threads, and the one
that waits for them sets their stop flag as it leaves.
"""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Result = TypeVar("Result")

TASK_SECONDS = 0.02
QUIET_SECONDS = 1.0
WAKE_SECONDS = 0.1
EXECUTOR_TASKS = 8
QUEUED_TASKS = 64  # for each worker

# One byte, which the thread that waits for a task sets when it gives up, as on Ctrl-C. The engines read it
# between blocks of work, and raise Stopped.
STOP: ContextVar[bytearray | None] = ContextVar("stop", default=None)


class Stopped(Exception):
    """Ends a task for which nobody waits any more."""


def check_stop() -> None:
    if (flag := STOP.get()) and flag[0]:
        raise Stopped


class _Task(Generic[Result]):
    """A call that ends soon after `stop` is set."""

    def __init__(self, call: Callable[[], Result], stop: bytearray | None = None) -> None:
        self.call, self.stop = call, stop

    def __call__(self) -> Result:
        token = STOP.set(self.stop)
        try:
            check_stop()
            return self.call()
        finally:
            STOP.reset(token)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Task, (self.call,)  # nobody could set a copy of the flag


def _wait_for(future: "Future[Result]") -> Result:
    """In short waits, since Ctrl-C does not break one on Windows, or when it comes from `interrupt_main`."""
    while True:
        try:
            return future.result(WAKE_SECONDS)
        except TimeoutError:
            if future.done():
                return future.result()


def attend(call: Callable[..., Result], *arguments: object) -> Result:
    """Make a long compiled call on a thread of its own, so that this one hears Ctrl-C and can stop it."""
    from concurrent.futures import ThreadPoolExecutor

    stop = bytearray(1)
    task = _Task(partial(call, *arguments), stop)
    with ThreadPoolExecutor(1) as pool:
        try:
            try:
                future = pool.submit(task)
            except RuntimeError:  # no thread is to be had, as while the interpreter exits
                return task()
            return _wait_for(future)
        finally:
            stop[0] = True


def _someone_is_watching() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, OSError, ValueError):  # the host has replaced or closed it
        return False


def _open_bar(stack: ExitStack, total: int, done: int) -> Callable[[int], object]:
    """The function that advances a new progress bar."""
    if sys.stderr is None or getattr(sys.stderr, "closed", False):
        return lambda _: None

    from tqdm import tqdm

    # Left to itself, tqdm starts a thread that never ends, and makes a lock that fixes multiprocessing's start method.
    own = {"monitor_interval": 0, "_lock": getattr(tqdm, "_lock", None) or threading.RLock()}
    bar = stack.enter_context(type("Bar", (tqdm,), own)(total=total, initial=done, leave=False, miniters=1))
    advance: Callable[[int], object] = bar.update
    return advance


def run_in_pieces(
    piece: Callable[[int, int], Callable[[], Result]],
    n_items: int,
    *,
    seconds_each: float,
    multiple: int = 1,
    workers: int,
    executor: "Executor | None",
    progress: bool | None,
) -> Iterator[tuple[int, int, Result]]:
    """Yield (start, stop, result) in order. `piece(start, stop)` makes the call that an executor may pickle."""
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    within_a_task = STOP.get() is not None
    if executor is None and not progress and (within_a_task or n_items * seconds_each < TASK_SECONDS / workers):
        yield 0, n_items, piece(0, n_items)()
        return

    from concurrent.futures import ThreadPoolExecutor

    if executor is None:
        # Short tasks keep the threads level, and the progress bar moving.
        size = min(TASK_SECONDS / seconds_each, n_items / (4 * workers))
    else:
        # Each task takes the data with it, so there are few.
        size = n_items / (workers if workers > 1 else EXECUTOR_TASKS)
    step = math.ceil(size / multiple) * multiple
    spans = ((start, min(start + step, n_items)) for start in range(0, n_items, step))
    began, advance, stop_flag = time.monotonic(), None, bytearray(1)
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(workers))
        stack.callback(stop_flag.__setitem__, 0, True)
        submitted = ((*span, executor.submit(_Task(piece(*span), stop_flag))) for span in spans)
        queue: deque[tuple[int, int, Future[Result]]] = deque()
        stack.callback(lambda: [future.cancel() for *_, future in queue])
        queue.extend(islice(submitted, QUEUED_TASKS * workers))
        while queue:
            start, stop, future = queue[0]
            result = _wait_for(future)
            queue.popleft()
            queue.extend(islice(submitted, 1))
            yield start, stop, result
            long = progress is None and time.monotonic() - began > QUIET_SECONDS and _someone_is_watching()
            if advance is not None:
                advance(stop - start)
            elif progress or long:
                advance = _open_bar(stack, n_items, stop)
