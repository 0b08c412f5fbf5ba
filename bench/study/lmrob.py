"""R's lmrob, with its default control, on many data sets of one shape in one R process."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..speed.peers import rscript
from ..speed.problems import Floats, Regression

ABSENT = (
    "lmrob was not run: R's robustbase is absent. Install it with `micromamba install -c conda-forge r-robustbase`, "
    "and put Rscript on PATH or name it in RSCRIPT."
)


class Fits(NamedTuple):
    """Each of shape (data sets, p). What lmrob did not give is NaN."""

    coefficients: Floats
    standard_errors: Floats
    s_coefficients: Floats


def is_installed() -> bool:
    return any(version.startswith("robustbase") for version in rscript.versions())


def fit_each(problems: Sequence[Regression], seeds: Sequence[int]) -> Fits:
    n, p = problems[0].shape
    with tempfile.TemporaryDirectory() as folder:
        data, answers = Path(folder, "data"), Path(folder, "answers")
        with data.open("wb") as file:
            for problem, seed in zip(problems, seeds, strict=True):
                np.concatenate([[seed], problem.y, problem.design.ravel(order="F")]).tofile(file)
        rscript.execute(Path(__file__).with_name("lmrob.R"), data, answers, len(problems), n, p)
        return Fits(*np.fromfile(answers).reshape(len(problems), 3, p).swapaxes(0, 1))
