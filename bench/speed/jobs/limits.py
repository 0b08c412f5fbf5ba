"""How near the machine's limits we run, and how the time grows with the rows."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import robustboot as rb

from .. import problems
from ..comparison import Agreement, Case, Job, PeerResult
from ..problems import Floats
from ..timing import best_time

CSRC = Path(__file__).parents[3] / "csrc"
FLAGS = {"avx512": "-mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma", "avx2": "-mavx2 -mfma", "baseline": ""}
LANES = 32
UNCHECKED = Agreement(True, "none to compare")


def build_kernels() -> Any:
    isa = rb.instruction_set
    sources = [Path(__file__).with_name("kernels.c"), *(path for path in CSRC.glob("*.c") if path.stem != "dispatch")]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = f"-O3 -ffp-contract=fast -shared -fPIC -DRB_ISA={isa} -DTABLE=rb_{isa}_table {FLAGS[isa]}".split()
        subprocess.run(["cc", *options, f"-I{CSRC}", *map(str, sources), "-o", f"{folder}/kernels.so"], check=True)
        run = ctypes.CDLL(f"{folder}/kernels.so").run
    size, pointer = ctypes.c_ssize_t, ctypes.c_void_p
    run.argtypes = [ctypes.c_int, size, pointer, size, size, size, pointer, pointer]
    return run


def aligned(size: int) -> Floats:
    memory = np.full(size + 8, 0.5)
    return memory[-memory.ctypes.data // 8 % 8 :][:size]


def kernel_cases(quick: bool) -> Iterator[Case]:
    """The peer's time is what the same useful work takes at dgemm's rate, or at that of a dot product in memory."""
    run, square, long = build_kernels(), np.ones((1500, 1500)), np.ones((2, 20_000_000))
    multiply_rate = 1500**3 / best_time(lambda: square @ square.copy())[0]
    read_rate = long.size / best_time(lambda: long[0] @ long[1])[0]
    in_cache = [
        *((0, "gram", 2048, p, 2048 * p * (p + 1) // 2) for p in (10, 50)),
        *((1, "lane_moments", 128, p, 128 * LANES * (p + 1) * (p + 2) // 2) for p in (10, 50)),
        (2, "product", 128, 10, 128 * LANES * 10),
    ]
    in_memory = [
        (0, "gram", 2_000_000, 10, 2_000_000 * 11),
        (3, "residuals", 2_000_000, 10, 2_000_000 * 11),
        (4, "project", 2_000_000, 10, 2_000_000 * 10),
        (5, "loss_sums", 10_000_000, 2, 10_000_000 * 2),
    ]
    for kernels, limit, rate, repeats in ((in_cache, "dgemm", multiply_rate, 100), (in_memory, "memory", read_rate, 1)):
        for which, name, n, p, work in kernels:
            arrays = aligned((n + 8) * p), aligned(max(n, 128 * LANES)), aligned(max(n, LANES * (p + 128) ** 2))
            z, scratch, out = (array.ctypes.data for array in arrays)
            seconds = best_time(partial(run, which, repeats, z, n + 8, p, n, scratch, out))[0] / repeats
            speed = f"{2 * rate / 1e9:.0f} GFlop/s" if limit == "dgemm" else f"{8 * rate / 1e9:.0f} GB/s"
            yield Case(f"{name}, n={n}, p={p}", seconds, (PeerResult(f"{limit}, {speed}", work / rate, UNCHECKED),))


def growth_calls(n: int) -> dict[str, Callable[[], Any]]:
    rows, plain = problems.bad_leverage(n, 10), problems.heavy_tailed(n, 10)
    fit, points = rb.mm_regression(rows.X, rows.y), problems.overlapping_normals(n, 3, 3).x
    return {
        "MM fit": partial(rb.mm_regression, rows.X, rows.y),
        "M fit": partial(rb.m_regression, plain.X, plain.y),
        "frb": partial(fit.bootstrap, 256, rng=0),
        "warm": partial(fit.bootstrap, 16, method="warm", rng=0),
        "normal mixture": partial(rb.normal_mixture, points, 3),
    }


def growth_cases(quick: bool) -> Iterator[Case]:
    sizes = (1000, 10_000) if quick else (10_000, 100_000, 1_000_000)
    times = [{label: best_time(call)[0] for label, call in growth_calls(n).items()} for n in sizes]
    for n, fewer, more in zip(sizes[1:], times, times[1:], strict=False):
        for label, seconds in more.items():
            yield Case(
                f"{label}, n={n}", seconds, (PeerResult("12 x a tenth of the rows", 12 * fewer[label], UNCHECKED),)
            )


JOBS = (
    Job("kernels", "hot kernels, as a share of the machine's rate", kernel_cases),
    Job("growth", "ten times the rows, in at most twelve times the time", growth_cases, target_each=1),
)
