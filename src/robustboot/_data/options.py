"""Checks on scalar options, and the limits on the size of a job."""

import math
import numbers
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None"

MAX_ROWS = 500_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000_000
MAX_CANDIDATES = 10_000_000
MAX_RESAMPLES = 10_000_000
MAX_REPLICATE_CELLS = 1_000_000_000
MAX_WORKERS = 1024
MAX_COMPONENTS = 100
MAX_MIXTURE_PARAMETERS = 20_000

# Any constant would do: it makes the same data give the same fit.
FIT_SEED = 0x2545F4914F6CDD1D


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def whole_number(name: str, value: object, minimum: int, maximum: int) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {number}")
    if number > maximum:
        raise ValueError(f"{name} is {number:,}, over the limit of {maximum:,}")
    return number


def between(name: str, value: object, low: float, high: float = math.inf, *, up_to: bool = False) -> float:
    """A real number strictly between the bounds, or `up_to` and including the upper one."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (low < number < high or (up_to and number == high)):
        upper = "finite" if high == math.inf and not up_to else f"{'at most' if up_to else 'below'} {high:g}"
        raise ValueError(f"{name} must be above {low:g} and {upper}, not {value!r}")
    return number


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_progress(progress: object) -> bool | None:
    return None if progress is None else flag("progress", progress)


def check_workers(workers: object) -> int:
    return whole_number("workers", workers, 1, MAX_WORKERS)


def check_size(name: str, shape: tuple[int, ...], max_columns: int = MAX_COLUMNS) -> None:
    n_rows, n_columns = (*shape, 1, 1)[:2]
    for what, count, limit in (
        ("rows", n_rows, MAX_ROWS),
        ("columns", n_columns, max_columns),
        ("values", math.prod(shape), MAX_CELLS),
    ):
        if count > limit:
            raise ValueError(f"{name} has {count:,} {what}, over the limit of {limit:,}")


def check_replicates(n_replicates: int, n_params: int) -> None:
    if n_replicates * n_params > MAX_REPLICATE_CELLS:
        raise ValueError(
            f"{n_replicates:,} replicates of {n_params} parameters are over the limit of {MAX_REPLICATE_CELLS:,} values"
        )


def draw_seed(rng: Any) -> int:
    """The one number that a call takes from `rng`. Everything random in the call is a function of it."""
    if isinstance(rng, np.random.RandomState):  # which default_rng takes only from NumPy 2.2
        return int(rng.randint(2**64, dtype=np.uint64)) >> 1
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a non-negative integer, a Generator or None, not {rng!r}") from error
    return int(generator.integers(2**63))


def fit_seed(rng: Seed) -> int:
    return FIT_SEED if rng is None else draw_seed(rng)
