"""One run of a study. Its figures depend on the seed and the sizes, and not on the number of workers."""

import argparse
import math
import multiprocessing
import os
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..speed.__main__ import THREAD_COUNTS
from ..speed.problems import Floats
from .page import Page

SEED = 2029
QUICK_FRACTION = 0.02

Trial = Callable[[Generator], ArrayLike]
Batch = Callable[[list[Generator]], ArrayLike]  # a result for each generator


def _generator(seed: int, label: str, index: int) -> Generator:
    return np.random.default_rng([seed, zlib.crc32(label.encode()), index])


def _run_batch(batch: Batch, seed: int, label: str, indices: Sequence[int]) -> Floats:
    return np.asarray(batch([_generator(seed, label, index) for index in indices]), np.float64)


def _one_by_one(trial: Trial, generators: list[Generator]) -> Floats:
    return np.array([trial(rng) for rng in generators], np.float64)


@dataclass(frozen=True)
class Study:
    page: Page
    seed: int
    fraction: float
    workers: int
    pool: Executor

    def size(self, full: int) -> int:
        """How many of `full` repetitions this run makes."""
        return max(2, math.ceil(full * self.fraction))

    def generator(self, label: str) -> Generator:
        return _generator(self.seed, label, 0)

    def simulate(self, label: str, trial: Trial, count: int) -> Floats:
        """The results of `count` trials, stacked. Under one label, trial i always gets the same random numbers."""
        return self.simulate_batches(label, partial(_one_by_one, trial), count, batches_a_worker=8)

    def simulate_batches(self, label: str, batch: Batch, count: int, batches_a_worker: int = 1) -> Floats:
        """As `simulate`, for work that is slow to start, such as R."""
        pieces = np.array_split(np.arange(count), min(count, batches_a_worker * self.workers))
        run = partial(_run_batch, batch, self.seed, label)
        return np.concatenate(list(self.pool.map(run, (piece.tolist() for piece in pieces))))


def run_study(name: str, description: str, parts: Sequence[Callable[[Study], None]]) -> None:
    """Run each part, and rewrite docs/`name`.md. A missed target is only reported."""
    parser = argparse.ArgumentParser(prog=f"python -m bench.{name}", description=description)
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--fraction", type=float, default=1.0, help="of the full number of data sets (default: 1)")
    sizes.add_argument(
        "--quick", dest="fraction", action="store_const", const=QUICK_FRACTION, help=f"--fraction {QUICK_FRACTION}"
    )
    parser.add_argument("--workers", type=int, default=2, help="processes (default: 2)")
    parser.add_argument("--seed", type=int, default=SEED, help=f"of all the data (default: {SEED})")
    arguments = parser.parse_args()
    if not 0 < arguments.fraction < math.inf or arguments.workers < 1 or arguments.seed < 0:
        parser.error("--fraction and --workers must be positive, and --seed must not be negative")

    page = Page(name)
    os.environ.update(dict.fromkeys(THREAD_COUNTS, "1"))  # for the spawned workers, and their R
    with ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn")) as pool:
        study = Study(page, arguments.seed, arguments.fraction, arguments.workers, pool)
        for part in parts:
            part(study)
    page.finish(study.seed, study.fraction, study.workers)
