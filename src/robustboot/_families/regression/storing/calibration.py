"""A regression's calibration in a file: which combinations need it, and the draws that give it."""

from typing import Any

from robustboot._storage.record import Document, Record
from robustboot._types import Flags, Floats

from ..calibration.calibrator import Calibrator
from ..calibration.chain import Draws
from ..calibration.curvature import Curvature
from ..calibration.sampling import Posterior


class SavedCalibrator(Calibrator):
    """It starts with all that a calibrator computes from the rows."""

    def __init__(
        self,
        solution: Any,
        estimable: Flags,
        curvature: tuple[Curvature, Floats],
        for_intervals: Posterior | None,
        for_tests: Posterior | None,
    ) -> None:
        self.solution, self.estimable = solution, estimable
        vars(self).update(curvature=curvature, for_intervals=for_intervals, for_tests=for_tests or for_intervals)


def _write_posterior(posterior: Posterior | None) -> Document | None:
    if posterior is None:
        return None
    draws = {"means": posterior.draws.means, "roots": posterior.draws.roots, "spreads": posterior.draws.spreads}
    return draws | {
        "basis": posterior.basis,
        "lone": posterior.lone,
        "dof": posterior.dof,
        "leeway": posterior.leeway,
    }


def _read_posterior(record: Record, rank: int) -> Posterior:
    means = record["means"].floats(None, rank)
    record["means"].require(len(means), "at least one draw")
    spreads = record["spreads"].floats(len(means))
    draws = Draws(means, record["roots"].floats(len(means), rank, rank), spreads, spreads[:0])
    basis, lone = record["basis"].floats(rank, rank), record["lone"].floats(None, rank)
    return Posterior(draws, basis, lone, record["dof"].whole(1), record["leeway"].number(), suits_joint_tests=True)


def write_calibrator(calibrator: Calibrator) -> Document:
    curvature, centres = calibrator.curvature
    for_intervals, for_tests = calibrator.for_intervals, calibrator.for_tests
    return {
        "centres": centres,
        "curvature": {
            "rows": curvature.rows,
            "inverse": curvature.inverse,
            "units": curvature.units,
            "min_rows": curvature.min_rows,
        },
        "for_intervals": _write_posterior(for_intervals),
        "for_tests": _write_posterior(None if for_tests is for_intervals else for_tests),
    }


def _read_curvature(record: Record, rank: int) -> Curvature:
    return Curvature(
        record["rows"].floats(None, rank),
        record["inverse"].floats(rank, rank),
        record["units"].floats(rank),
        record["min_rows"].number(),
    )


def read_calibrator(record: Record, solution: Any, estimable: Flags) -> Calibrator:
    rank = int(estimable.sum())
    curvature = _read_curvature(record["curvature"], rank), record["centres"].floats(len(estimable))
    posteriors = (
        record[key].optional(lambda entry: _read_posterior(entry, rank)) for key in ("for_intervals", "for_tests")
    )
    return SavedCalibrator(solution, estimable, curvature, *posteriors)
