"""The result of many fits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._data.options import between, one_of
from robustboot._errors import Status
from robustboot._kernels.parallel import run_in_pieces
from robustboot._results import Result, lazy
from robustboot._types import Floats, Integers, Seeds, Statuses

from . import intervals
from .calibration import Calibration, overlay
from .group_batch import GroupAnalysis, Part
from .influence import Moments
from .intervals import Distribution, Links
from .replicates import check_execution
from .table import Table

CALIBRATION_SECONDS = 3e-3  # roughly, for a small group
STATUS_NAMES = np.array([status.name.lower() for status in Status])


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Result):
    """One fit for each group, in sorted order of the labels. What a group could not give is NaN.

    After ``axis=``, the leading shape of each array is that of the data without the axis.

    Attributes
    ----------
    groups : ndarray of shape (groups,)
        The labels.
    param_names : tuple of str
        The name of each column of `params`.
    params : ndarray of shape (groups, k)
        Each group's estimate.
    scale : ndarray of shape (groups,)
        Each group's scale; for a location of d columns, d of them.
    status : ndarray of shape (groups,)
        Each group's `Status`. An exact fit has its `params`, but no errors.
    n_rows : ndarray of shape (groups,)
        The rows used, counting frequency weights.
    replicates : ndarray of shape (groups, n_resamples, k)
        Each group's bootstrap replicates, if any were asked for.
    seeds : ndarray of shape (groups,)
        After a bootstrap, ``fit.bootstrap(n_resamples, method=method, rng=seeds[g])`` on a single call's fit gives
        the replicates of group g.
    """

    groups: NDArray[Any]
    param_names: tuple[str, ...]
    params: Floats
    scale: Floats
    status: Statuses
    n_rows: NDArray[np.int64]
    replicates: Floats
    seeds: Seeds
    _errors: Floats
    _dof: Floats
    _links: Links
    _analysis: GroupAnalysis
    _parts: list[Part]

    @lazy
    def _calibrations(self) -> list[tuple[Integers, Calibration]]:
        """Of each group that needs one, with the places of its parameters in the flattened `params`."""
        found = list[tuple[Integers, Calibration]]()
        for batch, groups, columns in self._parts:
            places = groups[:, None] * len(self.param_names) + columns
            for start, stop, own in run_in_pieces(
                lambda start, stop, batch=batch: partial(self._analysis.calibrate, batch.take(start, stop)),  # type: ignore[misc]
                len(groups),
                seconds_each=CALIBRATION_SECONDS,
                **check_execution(1),
            ):
                found += [pair for pair in zip(places[start:stop], own, strict=True) if pair[1] is not None]  # type: ignore[misc]
        return found

    def _overlaid(self, formula: Floats, covariance: str, read: Callable[[Calibration], Floats]) -> Floats:
        """`formula` has the flattened `params` along its last axis."""
        if one_of("covariance", covariance, ("calibrated", "adjusted")) == "adjusted":
            return formula
        values = formula.copy()
        for places, calibration in self._calibrations:
            values[..., places] = overlay(formula[..., places], read(calibration))
        return values

    def _standard_error(self, covariance: str) -> Floats:
        if self.replicates.shape[-2]:
            return intervals.spread(self._flat_replicates(), self.params.ravel())[0].reshape(self.params.shape)
        return self._overlaid(self._errors.ravel(), covariance, lambda own: own.errors).reshape(self.params.shape)

    def _flat_replicates(self) -> Floats:
        return np.moveaxis(self.replicates, -2, 0).reshape(self.replicates.shape[-2], -1)

    @lazy
    def standard_error(self) -> Floats:
        """Of shape (groups, k): the bootstrap's, if there was one, and otherwise each fit's own."""
        return self._standard_error("calibrated")

    def conf_int(self, level: float = 0.95, *, covariance: str = "calibrated") -> Floats:
        """Each group's default intervals, from its bootstrap if there was one.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        covariance : {"calibrated", "adjusted"}
            Calibration takes a few milliseconds for each small group. ``"adjusted"`` is the formula alone, which costs
            nothing but can be too short for few rows or unequal spread.

        Returns
        -------
        ndarray of shape (groups, k, 2)
            The lower and the upper limits.
        """
        tail, estimate = (1 - between("level", level, 0, 1)) / 2, self.params.ravel()
        links = Links(*(np.tile(flags, self.status.size) for flags in self._links))
        moments = Moments(self._errors.ravel(), np.zeros(0), self._dof.ravel())
        if not self.replicates.shape[-2]:
            rule = intervals.student(estimate, moments.error, moments.dof, links)
        elif self._analysis.method == "fixed":
            rule, covariance = intervals.percentile(Distribution(self._flat_replicates())), "adjusted"
        else:
            rule = intervals.adjusted(Distribution(self._flat_replicates()), estimate, moments, links)
        limits = self._overlaid(rule(np.full(len(estimate), tail)), covariance, lambda own: own.limits(np.array(tail)))
        return limits.T.reshape(*self.params.shape, 2)

    def summary(self, *, covariance: str = "calibrated") -> Table:
        """The status, the size and the scale of each group, and each estimate with its standard error.

        Parameters
        ----------
        covariance : {"calibrated", "adjusted"}
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each group.
        """
        n, k = self.status.size, len(self.param_names)
        columns = {"status": STATUS_NAMES[self.status.ravel()], "rows": self.n_rows.ravel()}
        if self.scale.size == n and self.param_names[1:2] != ("scale",):
            columns["scale"] = self.scale.ravel()
        taken, errors = set(columns) | {"group"}, self._standard_error(covariance)
        for j, name in enumerate(self.param_names):
            columns[f"{name} (estimate)" if name in taken else name] = self.params.reshape(n, k)[:, j]
            columns[f"{name} (s.e.)"] = errors.reshape(n, k)[:, j]
        names, counts = np.unique(columns["status"], return_counts=True)
        facts = dict(zip(names.tolist(), counts.tolist(), strict=True))
        n_lacking = sum(len(part.groups) for part in self._parts if len(part.columns) < k)
        notes = [
            f"{n_lacking} of the groups lack a level. Each is coded as it would be alone, so one that lacks the "
            "reference level compares the others with its own first."
        ]
        return Table(f"Fits of {n} groups", self.groups.ravel(), columns, facts, notes[:n_lacking], "group")

    def to_frame(self, backend: str = "pandas") -> Any:
        """The `summary` as a data frame.

        Parameters
        ----------
        backend : str
            ``"pandas"``, where the labels are the index, or another library that narwhals knows, such as
            ``"polars"``, where they are the first column.

        Returns
        -------
        data frame
            Of that library.
        """
        return self.summary().to_frame(backend)

    def __repr__(self) -> str:
        return f"<GroupFits: {self.status.size} groups, {np.count_nonzero(self.status == Status.OK)} of them ok>"
