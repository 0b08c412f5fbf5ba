"""Misuse a private function in a way that only a checked build notices, to show that its checks are live."""

import sys

import numpy as np

from robustboot._kernels.draws import draw_counts


def index():
    draw_counts(0, 0, 1, np.zeros(0, np.int64))


def overrun():
    draw_counts(0, 0, 1, np.array([4000, 2000]))


def misaligned():
    bounds = np.frombuffer(bytes(1) + np.int64(8).tobytes(), np.uint8)[1:]
    draw_counts(0, 0, 1, memoryview(bounds).cast("q"))


{"index": index, "overrun": overrun, "misaligned": misaligned}[sys.argv[1]]()
