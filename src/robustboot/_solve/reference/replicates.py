"""Gathering a bootstrap's replicates, one resample at a time."""

from collections.abc import Iterable

import numpy as np

from robustboot._errors import Status
from robustboot._solve.protocol import Replicates

from .equations import Run, Theta


def gather(runs: Iterable[Run[Theta]], n_resamples: int, fit: Run[Theta], *, refitted: bool) -> Replicates:
    """A refit gives the rows its own latent weights, and one step gives them the fit's."""
    values, drifts = (np.zeros((n_resamples, len(f(fit.theta)))) for f in (fit.stage.report, fit.stage.drift))
    statuses = np.zeros(n_resamples, np.uint8)
    for b, run in enumerate(runs):
        if run.status == Status.OK:
            values[b], drifts[b] = run.stage.report(run.theta), run.stage.drift(run.theta if refitted else fit.theta)
        else:
            values[b] = np.nan
        statuses[b] = Status.SINGULAR if drifts[b].any() else run.status
    return Replicates(values, statuses, drifts if drifts.size else None)
