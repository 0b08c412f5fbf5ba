"""Runs a job over a range of items: inline, on threads, or on the caller's executor.

No item's result depends on how the range is cut, so all three give the same bits.
"""

import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from .._input.options import flag

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Result = TypeVar("Result")

TASK_SECONDS = 0.02
QUIET_SECONDS = 1.0
EXECUTOR_TASKS = 8
QUEUED_TASKS = 64  # for each worker


def _someone_is_watching() -> bool:
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules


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
    progress = None if progress is None else flag("progress", progress)
    if executor is None and not progress and n_items * seconds_each < TASK_SECONDS / workers:
        yield 0, n_items, piece(0, n_items)()
        return

    from concurrent.futures import ThreadPoolExecutor

    if executor is None:
        # Short tasks keep the threads level, and let Ctrl-C through to this one, which only waits.
        size = min(TASK_SECONDS / seconds_each, n_items / (4 * workers))
    else:
        # Each task takes the data with it, so there are few.
        size = n_items / (workers if workers > 1 else EXECUTOR_TASKS)
    step = math.ceil(size / multiple) * multiple
    spans = ((start, min(start + step, n_items)) for start in range(0, n_items, step))
    began, bar = time.monotonic(), None
    with ExitStack() as stack:
        if executor is None:
            executor = ThreadPoolExecutor(workers)
            stack.callback(executor.shutdown, wait=False)
        submitted = ((*span, executor.submit(piece(*span))) for span in spans)
        queue: deque[tuple[int, int, Future[Result]]] = deque()
        stack.callback(lambda: [future.cancel() for *_, future in queue])
        queue.extend(islice(submitted, QUEUED_TASKS * workers))
        while queue:
            start, stop, future = queue[0]
            result = future.result()
            queue.popleft()
            queue.extend(islice(submitted, 1))
            yield start, stop, result
            long = progress is None and time.monotonic() - began > QUIET_SECONDS and _someone_is_watching()
            if bar is not None:
                bar.update(stop - start)
            elif progress or long:
                from tqdm import tqdm

                bar = stack.enter_context(tqdm(total=n_items, initial=stop, leave=False))
