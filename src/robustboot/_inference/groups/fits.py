"""The result of many fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustboot._data.arrays import collect_together
from robustboot._data.keys import Key
from robustboot._data.options import between, one_of
from robustboot._errors import FitError, Status, import_extra
from robustboot._results import Result, frozen, lazy
from robustboot._types import Flags, Floats, Integers, Seeds, Statuses

from .. import intervals
from ..calibration import Calibration, overlay
from ..intervals import Distribution, Links, Rule
from ..model import COVARIANCES, OUTLYING, warn_of_trouble
from ..tables.notebook import MAX_GROUPS, is_quick
from ..tables.table import Table
from ..units.influence import Moments
from .batch import RowFigures
from .parts import FittedGroups
from .rows import beyond, row_figures

CALIBRATION_SECONDS = 3e-3  # roughly, for a small group
STATUS_NAMES = np.array([status.name.lower() for status in Status])


def _with_several_keys(table: Table, keys: tuple[Key, ...], backend: str) -> Any:
    """The table's frame, with a level of the index or a column for each key."""
    import narwhals.stable.v2 as nw

    names = list[str]()
    for key in keys:
        names.append(f"{key.name} (key)" if key.name in (*table.columns, *names) else key.name)
    if backend == "pandas":
        index = import_extra("pandas", "formula").MultiIndex.from_arrays([key.values for key in keys], names=names)
        return replace(table, labels=index).to_frame(backend)
    tables = [Table("", key.values, {}, label_name=name) for key, name in zip(keys[:-1], names, strict=False)]
    tables.append(replace(table, labels=keys[-1].values, label_name=names[-1]))
    return nw.concat([nw.from_native(own.to_frame(backend)) for own in tables], how="horizontal").to_native()


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Result):
    """One fit for each group or window, in sorted order of the labels. What a group could not give is NaN.

    Whatever belongs to the rows comes in the order in which they were given, dropped ones included. A row that
    several windows hold takes its figures from the first of them.

    After ``axis=``, the leading shape of each array is that of the data without the axis, and whatever belongs to the
    rows has the shape of the data.

    Attributes
    ----------
    groups : ndarray of shape (groups,)
        The labels: tuples, for several keys or for windows within groups.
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
    _links: Links
    _fitted: FittedGroups

    @lazy
    def _calibrations(self) -> list[tuple[Integers, Calibration]]:
        """Of each group that needs one, with the places of its parameters in the flattened `params`."""
        fitted = self._fitted

        def calibrate(g: int) -> Calibration | None:
            fit = fitted.solve(g)
            return None if fit.refusal() or fit.why_no_errors else fit.calibration

        chosen = np.flatnonzero(fitted.has_estimate & (self.status.ravel() != Status.EXACT_FIT))
        return [
            (g * len(self.param_names) + fitted.parts[fitted.homes[g, 0]].columns, calibration)
            for g, calibration in fitted.each(calibrate, chosen, CALIBRATION_SECONDS)
            if calibration is not None
        ]

    def _overlaid(self, formula: Floats, covariance: str, read: Callable[[Calibration, Integers], Floats]) -> Floats:
        """`formula` has the flattened `params` along its last axis, and `read` gets a group's places among those."""
        is_fixed = self._fitted.analysis.method == "fixed"  # chosen to show the shortfall that calibration would hide
        if one_of("covariance", covariance, ("calibrated", "adjusted")) == "adjusted" or is_fixed:
            return formula
        values = formula.copy()
        for places, calibration in self._calibrations:
            values[..., places] = overlay(formula[..., places], read(calibration, places))
        return values

    def _standard_error(self, covariance: str) -> Floats:
        if self.replicates.shape[-2]:
            return intervals.spread(self._flat_replicates(), self.params.ravel())[0].reshape(self.params.shape)
        errors = self._overlaid(self._fitted.figures.errors.ravel(), covariance, lambda own, _: own.errors)
        return errors.reshape(self.params.shape)

    @property
    def _flat_links(self) -> Links:
        return Links(*(np.tile(flags, self.status.size) for flags in self._links))

    def _formula(self) -> Rule:
        """The intervals of the flattened `params`, before any calibration."""
        figures, estimate = self._fitted.figures, self.params.ravel()
        moments = Moments(figures.errors.ravel(), np.zeros(0), figures.dof.ravel())
        if not self.replicates.shape[-2]:
            return intervals.student(estimate, moments.error, moments.dof, self._flat_links)
        if self._fitted.analysis.method == "fixed":
            return intervals.percentile(Distribution(self._flat_replicates()))
        return intervals.adjusted(Distribution(self._flat_replicates()), estimate, moments, self._flat_links)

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
        tail = np.array((1 - between("level", level, 0, 1)) / 2)
        formula = self._formula()(np.full(self.params.size, tail))
        return self._overlaid(formula, covariance, lambda own, _: own.limits(tail)).T.reshape(*self.params.shape, 2)

    def p_values(self, null: Any = 0.0, *, covariance: str = "calibrated") -> Floats:
        """Each group's two-sided p-values: each is below ``1 - level`` just when `conf_int` excludes `null`.

        They make no allowance for the number of groups. After a bootstrap none is less than ``1 / (n_resamples + 1)``.

        Parameters
        ----------
        null : float or array of shape (k,)
            The value under the null hypothesis, for all parameters or for each.
        covariance : {"calibrated", "adjusted"}
            As for `conf_int`.

        Returns
        -------
        ndarray of shape (groups, k)
            The p-value of each parameter.
        """
        nulls, least = np.tile(intervals.read_null(null, self.param_names), self.status.size), 0.0
        with np.errstate(all="ignore"):
            if n_resamples := self.replicates.shape[-2]:
                formula = intervals.invert(self._formula(), nulls, least := 1 / (n_resamples + 1))
            else:
                from scipy.special import stdtr

                links, estimate, figures = self._flat_links, self.params.ravel(), self._fitted.figures
                distance = np.abs(links.forward(estimate) - links.forward(nulls)) / links.derivative(estimate)
                formula = 2 * stdtr(figures.dof.ravel(), -distance / figures.errors.ravel())
        p_values = self._overlaid(formula, covariance, lambda own, places: own.p_values(nulls[places]))
        return np.maximum(p_values, least).reshape(self.params.shape)

    def fit(self, label: Any) -> Any:
        """One group's whole fit: what the single call on its rows returns, or raises.

        Parameters
        ----------
        label : object
            One of `groups`. A date may be ISO 8601 text.

        Returns
        -------
        Fit
            Of the estimator's own class. It is computed afresh.
        """
        g = self._fitted.find(label)
        try:
            return self._fitted.analysis.fit_class(warn_of_trouble(self._fitted.solve_alone(g)))
        except FitError as error:
            raise FitError(f"{self._fitted.describe(g)} cannot be fitted: {error}", error.status) from error

    @lazy
    def _rows(self) -> RowFigures:
        return RowFigures(*(frozen(self._fitted.grouping.as_given(frozen(own))) for own in row_figures(self._fitted)))

    @property
    def fitted(self) -> Floats:
        """Each given row's value on its group's fit; NaN if the row was dropped or the group has no estimate."""
        return self._rows.fitted

    @property
    def residuals(self) -> Floats:
        """The response less `fitted`, for each row given."""
        return self._rows.residuals

    @property
    def weights(self) -> Floats:
        """Each given row's latent weight in its group's fit; NaN where `fitted` is."""
        return self._rows.weights

    def outliers(self, cutoff: float = OUTLYING) -> Flags:
        """Which of the given rows lie far from their group's fit.

        Parameters
        ----------
        cutoff : float
            In the row's own scale, which allows for `var_weights` and `spread`. The default is that of a single fit's
            `diagnostics`, and flags about 1.2% of normal rows in large groups. For a location of several columns, it
            becomes the distance that normal rows exceed as rarely.

        Returns
        -------
        ndarray of shape (n,)
            False where the residual is NaN. In an exact fit, every row off the fit is flagged.
        """
        cutoff = between("cutoff", cutoff, 0)
        return beyond(self._rows.standardised, cutoff, self.scale.size // self.status.size)

    def diagnostics(self, cutoff: float = OUTLYING) -> Table:
        """For each row given: its fit, its residual plain and in scales, its weight, and whether it is an outlier.

        A location of several columns has the row's distance in place of the first three.

        Parameters
        ----------
        cutoff : float
            As for `outliers`.

        Returns
        -------
        Table
            With the rows' own labels, so that its frame joins the data.
        """
        rows, outliers = self._rows, self.outliers(cutoff)
        columns = {"fitted": rows.fitted, "residual": rows.residuals, "standardised": rows.standardised}
        if self.scale.size > self.status.size:
            columns = {"distance": rows.standardised}
        flat = {name: own.ravel() for name, own in (columns | {"weight": rows.weights, "outlier": outliers}).items()}
        facts = {"outliers": int(outliers.sum()), "without a fit": int(np.isnan(rows.weights).sum()), "cutoff": cutoff}
        return Table(f"Rows of {self._count}", self._fitted.grouping.rows.given_labels(), flat, facts, label_name="row")

    def predict(
        self,
        new: Any = None,
        *,
        groups: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        var_weights: Any = None,
        covariance: str = "calibrated",
        unknown: str = "raise",
    ) -> Floats:
        """Each row's prediction from its own group's regression; for rolling windows, from that group's last.

        A row gives NaN if it is incomplete, lacks a label, or belongs to a group that has no estimate.

        Parameters
        ----------
        new : array or data frame, optional
            As for a single fit. By default, the rows first given, as in `fitted`.
        groups : array of shape (m,), data frame or list, optional
            The labels of the new rows, as for `fit_groups`. If that was given names, they are looked up in `new`.
        interval : {"confidence", "prediction"}, optional
            As for a single fit. Each group that has rows here is fitted again, and calibrated if it needs that.
        level : float
            The confidence level, between 0 and 1.
        var_weights : float or array of shape (m,), optional
            Of the new rows, for a prediction interval; or a column's name. Needed if the fit had them.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for a single fit.
        unknown : {"raise", "nan"}
            What to do with a row of a group that the data lacked, or with a level that its group lacked.

        Returns
        -------
        ndarray of shape (m,) or (m, 3)
            The fit and, with an interval, its lower and upper limits.
        """
        from .prediction import intervals_of_given_rows, predict_new  # on first use, to keep the import short

        if not self._fitted.analysis.predicts:
            raise TypeError("only regressions predict; `fitted` has the estimate for each row given")
        between("level", level, 0, 1)
        one_of("covariance", covariance, COVARIANCES)
        strict = one_of("unknown", unknown, ("raise", "nan")) == "raise"
        if interval is not None:
            one_of("interval", interval, ("confidence", "prediction"))
        if var_weights is not None and interval != "prediction":
            raise ValueError('var_weights bear only on interval="prediction"')
        new, groups, var_weights = collect_together(new, groups, var_weights)
        options = {"interval": interval, "level": level, "var_weights": var_weights, "covariance": covariance}
        if new is not None:
            return predict_new(self._fitted, new, groups, strict, options)
        if groups is not None:
            raise ValueError("groups are the labels of new rows, so they need new")
        return self.fitted.copy() if interval is None else intervals_of_given_rows(self._fitted, options)

    @property
    def _count(self) -> str:
        return f"{self.status.size} {'windows' if self._fitted.grouping.rolling else 'groups'}"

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
        return self._table(self._standard_error(covariance))

    def _table(self, errors: Floats | None) -> Table:
        n, k = self.status.size, len(self.param_names)
        columns = {"status": STATUS_NAMES[self.status.ravel()], "rows": self.n_rows.ravel()}
        if self.scale.size == n and self.param_names[1:2] != ("scale",):
            columns["scale"] = self.scale.ravel()
        taken = set(columns) | {"group", "end"}
        for j, name in enumerate(self.param_names):
            columns[f"{name} (estimate)" if name in taken else name] = self.params.reshape(n, k)[:, j]
            if errors is not None:
                columns[f"{name} (s.e.)"] = errors.reshape(n, k)[:, j]
        names, counts = np.unique(columns["status"], return_counts=True)
        facts = dict(zip(names.tolist(), counts.tolist(), strict=True))
        notes = []
        if n_lacking := sum(len(part.groups) for part in self._fitted.parts if len(part.columns) < k):
            notes.append(
                f"{n_lacking} of the groups lack a level. Each is coded as it would be alone, so one that lacks the "
                "reference level compares the others with its own first."
            )
        if ((self.status.ravel() == Status.NOT_FINITE) & (self._fitted.homes[:, 0] < 0)).any():
            notes.append('A missing or infinite value makes its group not_finite; missing="drop" leaves such rows out.')
        if errors is None:
            notes.append("These are the estimates alone. summary() computes their errors.")
        label_name = "end" if self._fitted.grouping.rolling and len(self._fitted.grouping.keys) == 1 else "group"
        return Table(f"Fits of {self._count}", self.groups.ravel(), columns, facts, notes, label_name)

    def to_frame(self, backend: str = "pandas", *, covariance: str = "calibrated") -> Any:
        """The `summary` as a data frame.

        Parameters
        ----------
        backend : str
            ``"pandas"``, where the labels are the index, or another library that narwhals knows, such as
            ``"polars"``, where they are the first column. Several keys get a level or a column each.
        covariance : {"calibrated", "adjusted"}
            As for `conf_int`.

        Returns
        -------
        data frame
            Of that library.
        """
        table, keys = self.summary(covariance=covariance), self._fitted.grouping.keys
        return table.to_frame(backend) if len(keys) < 2 else _with_several_keys(table, keys, backend)

    def __repr__(self) -> str:
        return f"<GroupFits: {self._count}, {np.count_nonzero(self.status == Status.OK)} of them ok>"

    def _repr_html_(self) -> str:
        n_rows, n_resamples = int(self.n_rows.sum()), self.status.size * self.replicates.shape[-2]
        quick = self.status.size <= MAX_GROUPS and is_quick(len(self.param_names), n_rows, n_resamples)
        return (self.summary() if quick else self._table(None))._repr_html_()
