"""``python -m bench.memory``: peak memory beside its bound, and growth over many small calls. Linux only.

Each job runs in a new process. Its peak is the resident memory above that before the data were made, so it
counts the input itself. The bound is three times the input plus 50 MB. A whole run rewrites the table in
docs/embedding.md.
"""

import argparse
import gc
import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import robustboot as rb

from .speed.report import rewrite, table

MB = 1e6
ALLOWANCE = 50 * MB
CHUNK = 10_000


class Job(NamedTuple):
    estimator: str
    n: int
    columns: int  # of the input: a regression's coefficients, or the dimensions of the rest
    n_resamples: int = 200
    method: str = "frb"


JOBS = (
    Job("mm_regression", 10_000_000, 10),
    Job("mm_regression", 1_000_000, 10, 4, "warm"),
    Job("mm_regression", 5_000_000, 2),
    Job("mm_regression", 100_000, 50),
    Job("s_regression", 1_000_000, 10),
    Job("tau_regression", 1_000_000, 10),
    Job("m_regression", 1_000_000, 10),
    Job("t_regression", 1_000_000, 10),
    Job("m_location", 10_000_000, 1),
    Job("t_location", 10_000_000, 1),
    Job("t_location", 2_000_000, 5),
    Job("normal_mixture", 2_000_000, 5, 4, "warm"),
    Job("t_mixture", 2_000_000, 5, 4, "warm"),
    Job("fit_groups", 1_000_000, 2, 0),
)


def memory(field: str) -> int:
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match is not None
    return 1024 * int(match[1])


def make_input(job: Job) -> tuple[Any, ...]:
    """A tenth of the rows lie far off. They are made in chunks, so that no temporary array sets the peak."""
    rng, regression = np.random.default_rng(0), job.estimator.endswith(("regression", "groups"))
    X = rng.standard_normal((job.n, job.columns - regression))
    if not regression:
        X[::10] += 10
        return (X,)
    y = rng.standard_normal(job.n)
    for first in range(0, job.n, CHUNK):
        y[first : first + CHUNK] += X[first : first + CHUNK].sum(axis=1)
    X[::10, 0] += 10
    y[::10] += 100
    return (X, y, rng.integers(job.n // 50, size=job.n)) if job.estimator == "fit_groups" else (X, y)


def peaks(job: Job) -> tuple[int, int, int]:
    """The input's size, the peak of the fit, and the peak once it has been bootstrapped too."""
    np.random.default_rng()  # loads the module
    before = memory("VmRSS")
    data = make_input(job)
    if job.estimator == "fit_groups":
        fit: Any = rb.fit_groups(rb.mm_regression, *data[:2], groups=data[2], progress=False)
    else:
        fit = getattr(rb, job.estimator)(*data, *[2] * job.estimator.endswith("mixture"))
    fitted = memory("VmHWM")
    if job.n_resamples:
        fit.bootstrap(job.n_resamples, method=job.method, rng=0, progress=False)
    return sum(part.nbytes for part in data), fitted - before, memory("VmHWM") - before


def growth(n_calls: int) -> int:
    """Of resident memory over small fits, each with standard errors and a bootstrap, once caches are warm."""
    X, y = make_input(Job("mm_regression", 50, 2))
    resident = []
    for count in (2000, n_calls):
        for _ in range(count):
            fit = rb.mm_regression(X, y)
            _ = fit.standard_error, fit.bootstrap(32, rng=0)
        gc.collect()
        resident.append(memory("VmRSS"))
    return resident[1] - resident[0]


def in_new_process(function: Callable[[Any], Any], argument: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, argument).result()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.memory", description=__doc__)
    parser.add_argument("--only", default="", help="the jobs whose estimator's name holds this, or 'growth'")
    only = parser.parse_args().only
    rows = []
    for job in JOBS:
        if only in job.estimator:
            size, fitted, resampled = in_new_process(peaks, job)
            cells = [f"`{job.estimator}`", f"{job.n:,}", str(job.columns), f"{size / MB:.0f}", f"{fitted / size:.2f}"]
            cells += ["yes" if fitted < 3 * size + ALLOWANCE else "**no**"]
            cells += [f"{job.n_resamples} {job.method}", f"{resampled / size:.2f}"] if job.n_resamples else ["", ""]
            rows.append(cells)
    columns = ["job", "n", "columns", "input, MB", "fit / input", "under 3x + 50 MB", "bootstrap", "with it / input"]
    text = table(columns, rows)
    if only in "growth":
        text += f"\n\nGrowth over 100,000 small fits and bootstraps: {in_new_process(growth, 100_000) / MB:.2f} MB."
    print(text)
    if not only:
        rewrite("embedding", {"memory": text})


if __name__ == "__main__":
    main()
