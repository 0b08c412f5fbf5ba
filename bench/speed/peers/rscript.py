"""Run one of the calls in calls.R. Arrays cross as raw doubles, and R keeps its own clock."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .. import timing
from ..comparison import MissingPeerError, Run

PACKAGES = ("robustbase", "MASS", "mclust", "boot", "emmeans")
CALLS = Path(__file__).with_name("calls.R")


def _executable() -> str | None:
    return shutil.which(os.environ.get("RSCRIPT", "Rscript"))


def execute(*arguments: object) -> str:
    command = [str(_executable()), "--vanilla", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{finished.stderr}")
    return finished.stdout


@cache
def _installed() -> dict[str, str]:
    """The versions of R and of those PACKAGES that it has."""
    if _executable() is None:
        return {}
    listing = execute(
        "-e",
        'cat("R", format(getRversion()), ""); for (name in commandArgs(TRUE)) '
        'if (nzchar(system.file(package = name))) cat(name, packageDescription(name)$Version, "")',
        *PACKAGES,
    ).split()
    return dict(zip(listing[::2], listing[1::2], strict=True))


def versions() -> list[str]:
    return [f"{name} {version}" for name, version in _installed().items()]


def run(name: str, package: str, call: str, **inputs: ArrayLike) -> Run:
    """Time ``calls[[call]](inputs)``, and report it as the peer `name`. Answers come back flat."""
    if package not in _installed():
        install = f"micromamba install -c conda-forge r-{package.lower()}"
        raise MissingPeerError(f"R's {package} (Rscript on PATH, or named by RSCRIPT)", install)
    with tempfile.TemporaryDirectory() as folder:
        for key, value in inputs.items():
            array = np.asarray(value, dtype=np.float64)
            columns = array.shape[1] if array.ndim == 2 else 0
            array.ravel(order="F").tofile(Path(folder, f"{key}.{columns}"))
        output = execute(CALLS, package, call, folder, timing.MIN_RUNS, timing.MIN_SECONDS, timing.MAX_SECONDS)
    lines = (line.split() for line in output.splitlines())
    answer = {key: np.array(values, dtype=np.float64) for key, *values in lines}
    return Run(name, answer.pop("seconds").item(), answer)
