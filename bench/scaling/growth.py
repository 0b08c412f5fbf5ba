"""Each call at its usual size and at ten times that."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..memory import MB, memory
from .calls import Axis, Case
from .children import ChildError, cpu_seconds, in_child
from .problems import Size, prepare

FACTOR = 10
# Room for caches, for more iterations and for noise. One power too many still misses by a factor of three.
TIME_SLACK, TIME_FLOOR = 3, 0.005
MEMORY_SLACK, MEMORY_ALLOWANCE = 2, 25 * MB
COLUMNS = ["after", "call", "ms", "10x", "growth", "needs", "MB", "10x", "growth", "needs", "verdict"]


class Cost(NamedTuple):
    seconds: float  # of the processor, which other jobs disturb less than they do the clock
    peak: int


def _cost(call: str, names: dict[str, Any]) -> Cost:
    """A forked child's peak starts again from what is resident."""
    before, started = memory("VmRSS"), cpu_seconds()
    eval(call, names)
    return Cost(cpu_seconds() - started, memory("VmHWM") - before)


def _costs(setup: str, calls: Sequence[str], size: Size) -> list[Cost | ChildError]:
    names = prepare(setup, size)
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or a call could reuse, unseen, what the setup freed
    return [in_child(_cost, call, names) for call in calls]


def _compare(axis: Axis, usual: Cost | ChildError, large: Cost | ChildError) -> tuple[list[str], str]:
    if isinstance(usual, ChildError) or isinstance(large, ChildError):
        return [""] * 8, str(usual if isinstance(usual, ChildError) else large)
    cells = []
    for first, second, unit, power in zip(usual, large, (1e-3, MB), (axis.time, axis.memory), strict=True):
        growth = second / max(first, unit / 10)
        cells += [f"{first / unit:.1f}", f"{second / unit:.1f}", f"{growth:.1f}", str(FACTOR**power)]
    missed = {
        "time": large.seconds > TIME_SLACK * FACTOR**axis.time * max(usual.seconds, TIME_FLOOR),
        "memory": large.peak > MEMORY_SLACK * FACTOR**axis.memory * usual.peak + MEMORY_ALLOWANCE,
    }
    return cells, " and ".join(what for what in missed if missed[what])


def measure(case: Case, axis: Axis) -> Iterator[tuple[list[str], str]]:
    """For each call, its cells and the bounds that it missed."""
    sizes = axis.usual, axis.usual._replace(**{axis.field: FACTOR * getattr(axis.usual, axis.field)})
    found = [in_child(_costs, case.setup, case.calls, size) for size in sizes]
    found = [[costs] * len(case.calls) if isinstance(costs, ChildError) else costs for costs in found]
    for call, usual, large in zip(case.calls, *found, strict=True):
        cells, missed = _compare(axis, usual, large)
        yield [case.setup and f"`{case.setup}`", f"`{call}`", *cells], missed
