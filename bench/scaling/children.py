"""Forked children, so that each call starts from the same state and a runaway one harms nothing else."""

import multiprocessing
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

MEMORY_CAP = 4 * 10**9
CPU_SECONDS_CAP = 20


class ChildError(Exception):
    """The child raised, or died."""


def cpu_seconds() -> float:
    """Under a cap on it, `time.process_time` moves only in ticks."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def _run(job: Callable[[Connection], None], pipe: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))
    try:
        job(pipe)
    except Exception as error:
        pipe.send(ChildError(f"{type(error).__name__}: {error}"[:60].splitlines()[0]))


@contextmanager
def child(job: Callable[[Connection], None]) -> Iterator[tuple[int, Connection]]:
    """The child's process id, and the pipe to which `job` writes."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(job, writer))
    process.start()
    writer.close()
    try:
        yield process.pid, reader
    finally:
        process.kill()
        process.join()
        reader.close()


def receive(pipe: Connection) -> Any:
    try:
        message = pipe.recv()
    except EOFError:
        raise ChildError(f"crashed, or took over {CPU_SECONDS_CAP} s") from None
    if isinstance(message, ChildError):
        raise message
    return message


def in_child(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result, or a `ChildError` in its place."""
    with child(lambda pipe: pipe.send(function(*arguments))) as (_, pipe):
        try:
            return receive(pipe)
        except ChildError as error:
            return error
