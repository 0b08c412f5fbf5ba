"""Gathering a bootstrap's replicates, one resample at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robustboot._errors import Status
from robustboot._kernels.parallel import check_stop
from robustboot._solve.protocol import Replicates
from robustboot._types import Floats


class Replicate(NamedTuple):
    status: Status
    values: Floats | None = None  # None if it failed
    drift: Floats | None = None


def gather(replicates: Iterable[Replicate], n_resamples: int, n_values: int, n_drifting: int) -> Replicates:
    values, statuses = np.full((n_resamples, n_values), np.nan), np.zeros(n_resamples, np.uint8)
    drifts = np.zeros((n_resamples, n_drifting))
    for b, replicate in enumerate(replicates):
        check_stop()
        statuses[b] = replicate.status
        if replicate.values is not None:
            values[b] = replicate.values
        if replicate.drift is not None:
            statuses[b], drifts[b] = Status.SINGULAR, replicate.drift
    return Replicates(values, statuses, drifts if n_drifting else None)
