"""What a bootstrap cannot show: which replicates of a parameter, or of a combination of them, must be NaN."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robustboot._errors import Status
from robustboot._types import Counts, Flags, Floats, Integers

from .plans import MovingBlocks, Plan, Units
from .solved import Solved, each_with_its_columns

FOLDS = 32


def _leaving_out(cluster: Integers, multiplier: Floats | None) -> Iterator[Counts]:
    """Sets of counts. In each set, every cluster is left out once, in other company than in the other sets."""
    while True:
        folds = np.arange(min(FOLDS, cluster.max() + 1))[:, None]
        kept = (cluster % FOLDS != folds).view(np.uint8)
        yield kept if multiplier is None else kept * multiplier
        if cluster.max() < FOLDS:
            return
        cluster = cluster // FOLDS


def _partitions(plan: Plan) -> list[Iterator[Counts]]:
    """A series is cut into blocks in two ways, so that any run of half a block lies whole within one."""
    if isinstance(plan, MovingBlocks) and plan.length > 1:
        row = np.arange(plan.n_rows)
        return [_leaving_out((row + shift) // plan.length, plan.multiplier) for shift in (0, plan.length // 2)]
    return [_leaving_out(plan.unit_of_row, plan.multiplier)] if isinstance(plan, Units) and plan.clustered else []


def _drift_without_clusters(fit: Solved, partition: Iterator[Counts]) -> list[Floats]:
    """For each set of folds, the drift of those that are singular. Empty if no one cluster decides anything."""
    if "fixed" not in fit.methods:
        return []
    sets = []
    for counts in partition:
        _, statuses, drift = fit.linear.one_step(counts, False)
        if drift is None or Status.SINGULAR not in statuses:
            return []
        sets.append(np.pad(drift[statuses == Status.SINGULAR], ((0, 0), (0, len(fit.params) - drift.shape[1]))))
    return sets


def _moves(fit: Solved, contrasts: Floats | None, drift: Floats) -> Flags:
    return drift != 0 if contrasts is None else fit.moves(contrasts, drift)


class Gaps(NamedTuple):
    """`contrasts` has a row for each combination of the fits' parameters, or is None for the parameters."""

    fits: Sequence[Solved]
    drift: Floats | None  # of the replicates
    cluster_drift: Sequence[list[list[Floats]]]  # of each fit, for each partition

    @staticmethod
    def of(fits: Sequence[Solved], plan: Plan, drift: Floats | None) -> "Gaps":
        without = [[_drift_without_clusters(fit, partition) for partition in _partitions(plan)] for fit in fits]
        return Gaps(fits, drift, without)

    def _parts(self, contrasts: Floats | None) -> Iterator[tuple[Solved, slice, Floats | None, slice]]:
        """Each fit, its columns, its part of the contrasts, and the results that it bears on."""
        for fit, columns in each_with_its_columns(self.fits):
            yield (
                (fit, columns, None, columns) if contrasts is None else (fit, columns, contrasts[:, columns], np.s_[:])
            )

    def lacks_estimate(self, contrasts: Floats) -> Flags:
        lost = [fit.lacks_estimate(contrasts[:, columns]) for fit, columns in each_with_its_columns(self.fits)]
        return np.asarray(np.any(lost, axis=0))

    def decided_by_one_cluster(self, contrasts: Floats | None) -> Flags:
        """What is lost when a single cluster, or block, is left out. Resampling those shows nothing of its error."""
        lost = np.zeros(sum(len(fit.params) for fit in self.fits) if contrasts is None else len(contrasts), bool)
        for (fit, _, own, results), partitions in zip(self._parts(contrasts), self.cluster_drift, strict=True):
            for sets in filter(None, partitions):
                lost[results] |= np.all([_moves(fit, own, drift).any(axis=0) for drift in sets], axis=0)
        return lost

    def lacks_error(self, contrasts: Floats | None) -> Flags:
        lost = self.decided_by_one_cluster(contrasts)
        for fit, _, own, results in self._parts(contrasts):
            # An infinite df has no error, but its replicates say how often it stays so.
            lost[results] |= fit.undetermined & ~np.isinf(fit.params) if own is None else fit.lacks_error(own)
        return lost

    def blank(self, replicates: Floats, contrasts: Floats | None = None) -> Floats:
        """The replicates with NaN in their gaps: a copy, if there are any."""
        lost = self.lacks_error(contrasts)
        if self.drift is None:
            return np.where(lost, np.nan, replicates) if lost.any() else replicates
        gaps = np.tile(lost, (len(replicates), 1))
        for fit, columns, own, results in self._parts(contrasts):
            singular = np.flatnonzero(self.drift[:, columns].any(axis=1))
            gaps[singular, results] |= _moves(fit, own, self.drift[singular, columns])
        return np.where(gaps, np.nan, replicates)
