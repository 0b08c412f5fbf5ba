"""The one rule for timing a call. The R peers are handed these same constants."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

MIN_RUNS = 3
MIN_SECONDS = 0.25
MAX_SECONDS = 3.0

Result = TypeVar("Result")


def best_time(call: Callable[[], Result]) -> tuple[float, Result]:
    """Return the shortest time of `call` in seconds, and its result.

    The call repeats for at least MIN_RUNS runs and MIN_SECONDS, but no run starts after MAX_SECONDS.
    """
    best, spent, runs = math.inf, 0.0, 0
    while True:
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
        best, spent, runs = min(best, seconds), spent + seconds, runs + 1
        if spent >= MAX_SECONDS or (runs >= MIN_RUNS and spent >= MIN_SECONDS):
            return best, result
