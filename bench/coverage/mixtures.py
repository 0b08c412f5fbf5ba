"""Two normal components of unit variance, further or less far apart."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import robustboot as rb

from ..speed.problems import Floats
from ..study.command import Study
from ..study.page import span
from ..study.tally import coverage, describe_size

N_ROWS = 300
N_RESAMPLES = 499
METHODS = ("warm", "frb", "fixed")


class Mixture(NamedTuple):
    gap: float
    share: float  # of the second component
    n_data_sets: int
    has_target: bool = True

    @property
    def truth(self) -> list[float]:
        """The parameters, without the first proportion."""
        return [self.share, 0, self.gap, 1, 1]


MIXTURES = (Mixture(4, 0.5, 2000), Mixture(4, 0.1, 2000), Mixture(3, 0.5, 2000), Mixture(2, 0.5, 200, False))


def _trial(mixture: Mixture, rng: Generator) -> Floats:
    """The missing information, then the limits of the five parameters under each method and without resampling."""
    x = rng.standard_normal(N_ROWS) + mixture.gap * (rng.random(N_ROWS) < mixture.share)
    fit = rb.normal_mixture(x, 2)
    boots = (fit.bootstrap(N_RESAMPLES, method=method, rng=rng, progress=False) for method in METHODS)
    return np.append(fit.missing_information, [*(boot.conf_int()[1:] for boot in boots), fit.conf_int()[1:]])


def run(study: Study) -> None:
    rows = []
    for mixture in MIXTURES:
        label, count = f"gap {mixture.gap}, share {mixture.share:.0%}", study.size(mixture.n_data_sets)
        results = study.simulate(label, partial(_trial, mixture), count)
        scores = coverage(results[:, 1:].reshape(count, -1, 5, 2), mixture.truth)
        rows.append([label, f"{np.median(results[:, 0]):.2f}", *map(span, scores), describe_size(count)])
        if mixture.has_target:
            study.page.target_range(f"mixture, {label}: coverage", scores[0], 91, 98)
    columns = ["mixture", "missing information", '`"warm"` (default)', '`"frb"`', '`"fixed"`', "`fit.conf_int()`"]
    study.page.table("mixtures", [*columns, "size"], rows, f"{N_RESAMPLES} resamples.")
