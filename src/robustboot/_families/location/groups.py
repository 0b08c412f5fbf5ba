"""A location of each of many groups, or of each slice of an array."""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np

from robustboot._data.arrays import read_numbers
from robustboot._data.design import Columns, DesignData
from robustboot._data.grouping import CodedRows, Grouping, GroupOptions
from robustboot._data.indexes import check_same_index
from robustboot._data.options import FIT_SEED, MAX_ROWS, whole_number
from robustboot._data.points import Points, on_a_constant, read_points
from robustboot._data.rows import UsedRows
from robustboot._families.mixture.layout import ParameterLayout, lay_out
from robustboot._families.mixture.solve import scatter_spec, solve_mixture
from robustboot._families.mixture.spec import MixtureSpec
from robustboot._families.regression.groups import RegressionAnalysis
from robustboot._families.regression.linear import FittedLinear
from robustboot._families.regression.models import Model, multiplications
from robustboot._inference.bootstrap.replicates import check_execution
from robustboot._inference.fit import Fit
from robustboot._inference.fit_groups import fit_grouped
from robustboot._inference.groups.batch import GroupAnalysis, GroupedData, RowFigures
from robustboot._inference.groups.fits import GroupFits
from robustboot._inference.intervals import Links

from .fit import FittedLocation, FittedScatter, LocationFit, ScatterFit, location_links, location_names


@dataclass(frozen=True, kw_only=True)
class LocationAnalysis(RegressionAnalysis):
    kind: ClassVar[type[FittedLinear]] = FittedLocation
    fit_class: ClassVar[type[Fit]] = LocationFit
    predicts: ClassVar[bool] = False

    def read(self, X: Any, y: Any, groups: GroupOptions, options: dict[str, Any]) -> GroupedData:
        if y is not None:
            raise TypeError("a location takes no y")
        X, table = groups.split("x", X)
        model, points = self.model_for(1), read_points(X, options["freq_weights"], "drop", options["clusters"])
        design, analysis = on_a_constant(points), cast(GroupAnalysis, self)
        if points.x.shape[1] > 1:
            if "df" not in options:
                raise ValueError(f"m_location takes one column, not {points.x.shape[1]}")
            design = design._replace(x=points.x, intercept=False, recipe=points.recipe)
            analysis = ScatterAnalysis(engine=self.engine, spec=scatter_spec(options["df"]), univariate=model)
        return GroupedData(analysis, [CodedRows(design)], groups.read(points.rows, table))

    def param_names(self, design: DesignData) -> tuple[str, ...]:
        return location_names(self.model_for(1))

    def links(self, design: DesignData, names: tuple[str, ...]) -> Links:
        return location_links(names)


@dataclass(frozen=True, kw_only=True)
class ScatterAnalysis(GroupAnalysis):
    """A t location of several columns, which stand in the design's x."""

    spec: MixtureSpec
    univariate: Model  # the same estimator of one column, by which the work is sized
    fit_class: ClassVar[type[Fit]] = ScatterFit

    def solve(self, design: DesignData) -> FittedScatter:
        points = Points(design.x, design.rows, cast(Columns, design.recipe))
        return solve_mixture(FittedScatter, self.engine, points, self.spec, FIT_SEED, 1)

    def multiplications(self, n: int, p: int, method: str) -> float:
        return multiplications(self.univariate.spec, n, p, method)

    def row_figures(self, fit: FittedScatter) -> RowFigures:
        location, distances = np.broadcast_to(fit.components.means[0], fit.x.shape), fit.own_memberships[2][:, 0]
        return RowFigures(location, fit.x - location, np.sqrt(np.fmin(distances, np.inf)), fit.t_weights()[:, 0])

    def _layout(self, design: DesignData) -> ParameterLayout:
        return lay_out(1, design.recipe.names, self.spec.covariance, self.spec.free_df, True)

    def param_names(self, design: DesignData) -> tuple[str, ...]:
        return self._layout(design).names

    def links(self, design: DesignData, names: tuple[str, ...]) -> Links:
        return self._layout(design).links

    def scale_shape(self, design: DesignData) -> tuple[int, ...]:
        return design.x.shape[1:]


def fit_along_axis(
    analysis: LocationAnalysis, x: Any, axis: int, freq_weights: Any, missing: str | None, workers: int
) -> GroupFits:
    values, keys, index = read_numbers("x", x, max_columns=MAX_ROWS)
    axis = whole_number("axis", axis, -values.ndim, values.ndim - 1) % values.ndim
    if not values.size:
        raise ValueError(f"x is empty: its shape is {values.shape}")
    slices = np.moveaxis(values, axis, -1)
    labels, n = np.arange(slices[..., 0].size).reshape(slices.shape[:-1]), slices.shape[-1]
    if freq_weights is not None:
        weights, _, own_index = read_numbers("freq_weights", freq_weights)
        if weights.shape != (n,):
            raise ValueError(f"freq_weights must have the axis's shape, ({n},), not {weights.shape}")
        check_same_index(
            "freq_weights", own_index, index if index is None or axis == 0 else getattr(x, "columns", None)
        )
        freq_weights = np.tile(weights, labels.size)
    design = on_a_constant(read_points(slices.ravel(), freq_weights, "drop"))
    spans = n * np.column_stack([labels.ravel(), labels.ravel() + 1])
    if keys is not None and values.ndim == 2 and axis == 0:
        labels = np.array(list(keys), object)
    grouping = Grouping(labels, spans, UsedRows(values.size, None, None, None, None), axis=axis)
    return fit_grouped(GroupedData(analysis, [CodedRows(design)], grouping), missing, check_execution(workers))
