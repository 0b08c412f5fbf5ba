"""Nakamura and Tsuchiya's Tables 3 and 4, with the true variance and each method's coverage added."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from ..speed.problems import Floats
from ..study.command import Study
from ..study.tally import coverage, describe_size
from .samples import METHODS, bootstrap_each, count_batches, draw_batch, draw_seed


class Printed(NamedTuple):
    fixed_mean: float
    fixed_variance: float
    warm_mean: float
    warm_variance: float
    variance_ratio: float
    error_ratio: float


TABLE_3 = {
    "t(4)": Printed(-0.0001, 0.0073, -0.0002, 0.0154, 0.47, 0.68),
    "Huber": Printed(-0.0014, 0.0144, -0.0015, 0.0185, 0.78, 0.88),
    "Tukey": Printed(-0.0039, 0.0128, -0.0041, 0.0174, 0.74, 0.85),
    "Fair": Printed(-0.0032, 0.0089, -0.0029, 0.0130, 0.68, 0.83),
    "Cauchy": Printed(-0.0009, 0.0118, -0.0008, 0.0167, 0.70, 0.84),
    "Welsch": Printed(-0.0048, 0.0012, -0.0047, 0.0017, 0.71, 0.85),
}
TABLE_4 = {
    "t(4)": Printed(-0.0017, 0.0014, -0.0016, 0.0028, 0.50, 0.71),
    "Huber": Printed(-0.0023, 0.0029, -0.0024, 0.0037, 0.77, 0.88),
    "Tukey": Printed(-0.0014, 0.0026, -0.0013, 0.0035, 0.72, 0.85),
    "Fair": Printed(-0.0014, 0.0018, -0.0013, 0.0026, 0.68, 0.82),
    "Cauchy": Printed(-0.0014, 0.0024, -0.0013, 0.0034, 0.70, 0.83),
    "Welsch": Printed(-0.0053, 0.0025, -0.0055, 0.0034, 0.71, 0.84),
}
COLUMNS = ("mean, fixed", "variance, fixed", "mean, warm", "variance, warm", "variance ratio", "s.e. ratio")
DIGITS = (4, 4, 4, 4, 2, 2)


def _batch(model: str, n: int, n_resamples: int, rng: Generator) -> Floats:
    """Of shape (samples, methods, 3): the estimate, and the mean and variance of its replicates."""
    samples, seed, results = draw_batch(rng, n), draw_seed(rng), []
    for method in METHODS:
        fits = bootstrap_each(samples, model, n_resamples, method, seed)
        results.append([fits.params[:, 0], np.nanmean(fits.replicates[..., 0], axis=1), fits.standard_error[:, 0] ** 2])
    return np.transpose(results, (2, 0, 1))


def _reproduce(study: Study, name: str, table: dict[str, Printed], n: int, n_resamples: int) -> None:
    beside, added = [], []
    for model, printed in table.items():
        batches = study.simulate(name, partial(_batch, model, n, n_resamples), count_batches(study))
        estimates, means, variances = np.moveaxis(np.concatenate(batches), 2, 0)
        mean, variance = means.mean(axis=0), variances.mean(axis=0)
        ratio = variance[0] / variance[1]
        ours = (mean[0], variance[0], mean[1], variance[1], ratio, np.sqrt(ratio))
        beside.append([model, *(f"{a:.{d}f} ({b:.{d}f})" for a, b, d in zip(ours, printed, DIGITS, strict=True))])
        limits = estimates[..., None] + np.sqrt(variances)[..., None] * stdtrit(n_resamples - 1, [0.025, 0.975])
        scores = (f"{own:.4f}, {covered:.1f}%" for own, covered in zip(variance, coverage(limits, 0), strict=True))
        added.append([model, f"{estimates[:, 0].var(ddof=1):.4f}", *scores])
    study.page.table(name, ["model", *COLUMNS], beside, "Ours, and in brackets the printed figure.")
    study.page.table(
        f"{name}-added",
        ["model", "true variance", *(f'`"{method}"`' for method in METHODS)],
        added,
        f"Each method's mean variance, and its coverage in {describe_size(len(estimates))}.",
    )


def run(study: Study) -> None:
    _reproduce(study, "nt-table-3", TABLE_3, n=100, n_resamples=100)
    _reproduce(study, "nt-table-4", TABLE_4, n=500, n_resamples=20)
