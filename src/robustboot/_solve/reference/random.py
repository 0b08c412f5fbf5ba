"""The random numbers that both engines agree to use: outputs of SplitMix64, picked by index."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Integers

Words = NDArray[np.uint64]
HALF = np.uint64(32)


def random_words(key: int | Words, indices: Any) -> Words:
    steps = np.atleast_1d(indices).astype(np.uint64) + np.uint64(1)
    z = np.asarray(key, np.uint64) + steps * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> np.uint64(31)))


def child_key(key: int, index: int) -> int:
    return int(random_words(key, index)[0])


def uniforms(key: int, n: int) -> NDArray[np.float64]:
    return (random_words(key, np.arange(n)) >> np.uint64(11)) / 2.0**53


def below(words: Words, n: int) -> Integers:
    """Whole numbers under n, from the high halves of the words."""
    return ((words >> HALF) * np.uint64(n) >> HALF).astype(np.int64)


def draw_counts(seed: int, start: int, stop: int, bounds: Integers) -> NDArray[np.uint8]:
    """Within each stratum, draw as many units as it has, with replacement, and count them."""
    counts = np.zeros((stop - start, bounds[-1]), np.uint8)
    for resample, row in enumerate(counts, start):
        key = child_key(seed, resample)
        for first, end in zip([0, *bounds], bounds, strict=False):
            size = int(end - first)
            words = random_words(key, first + np.arange((size + 1) // 2))
            halves = np.column_stack([words << HALF, words]).ravel()[:size]
            row[first:end] = np.bincount(below(halves, size), minlength=size)
    return counts
