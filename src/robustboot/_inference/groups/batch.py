"""Fits a batch of consecutive groups: the unit of work that a thread or another machine gets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from robustboot._data.design import DesignData, outline
from robustboot._data.grouping import CodedRows, Grouping, GroupOptions
from robustboot._data.options import FIT_SEED
from robustboot._data.rows import Clusters, UsedRows
from robustboot._errors import ExactFitError, FitError, Status
from robustboot._kernels.parallel import check_stop
from robustboot._solve.protocol import Engine
from robustboot._types import Flags, Floats, Integers, Seeds, Statuses

from ..bootstrap.replicates import MULTIPLICATIONS_A_SECOND
from ..bootstrap.result import resample
from ..fit import Fit
from ..intervals import Links
from ..model import FittedModel
from ..units.plans import make_plan

FILLED_AT_ONCE = 2**20  # fresh memory is slow to touch, and Ctrl-C is answered only between NumPy calls


def take_rows(design: DesignData, chosen: slice | Integers) -> DesignData:
    """Only the numbers and the terms."""
    y, rows = design.y[chosen], design.rows
    clusters = None if rows.clusters is None else rows.clusters._replace(codes=rows.clusters.codes[chosen])
    counts, precisions = (None if weights is None else weights[chosen] for weights in (rows.counts, rows.precisions))
    rows = UsedRows(len(y), None, None, counts, precisions, clusters)
    return design._replace(x=design.x[chosen], y=y, rows=rows, recipe=outline(design.recipe))


class GroupBatch(NamedTuple):
    """Groups with the same parameters. The rows of the g-th are spans[g, 0] to spans[g, 1]."""

    design: DesignData
    spans: Integers  # neither column decreases, but they may overlap
    seeds: Seeds  # of each group's resamples
    n_params: int

    def take(self, start: int, stop: int) -> "GroupBatch":
        spans = self.spans[start:stop]
        design = take_rows(self.design, slice(spans[0, 0], spans[-1, 1]))
        return GroupBatch(design, spans - spans[0, 0], self.seeds[start:stop], self.n_params)

    def design_of(self, g: int) -> DesignData:
        """With its own clusters alone, or a `FitError` if it has only one."""
        design = take_rows(self.design, slice(*self.spans[g]))
        if (clusters := design.rows.clusters) is None:
            return design
        present, codes = np.unique(clusters.codes, return_inverse=True)
        if np.count_nonzero(np.bincount(codes, design.rows.counts)) < 2:
            raise FitError("its rows are all of one cluster, and its errors need at least two", Status.TOO_FEW_ROWS)
        return design._replace(rows=design.rows._replace(clusters=Clusters(clusters.labels[present], codes)))


class RowFigures(NamedTuple):
    """Each has a value for each row; the first two, one for each of a group's scales."""

    fitted: Floats
    residuals: Floats
    standardised: Floats  # in scales; for several columns, the distance
    weights: Floats


class Figures(NamedTuple):
    """Each array has a row for each group."""

    params: Floats
    scale: Floats
    shape: Floats  # a further parameter of the weights, where a compiled loop gives one
    errors: Floats
    dof: Floats
    status: Statuses
    replicates: Floats
    rows: dict[int, RowFigures]  # of the groups fitted one by one, less any rows that an earlier window holds


class GroupedData(NamedTuple):
    analysis: "GroupAnalysis"
    coded: list[CodedRows]  # each group's complete rows are all in one
    grouping: Grouping


@dataclass(frozen=True, kw_only=True)
class GroupAnalysis(ABC):
    """What is done to every group. A family's subclass, which must pickle, lets `fit_groups` take its estimators."""

    engine: Engine
    seed: int = FIT_SEED
    n_resamples: int = 0
    method: str = "frb"

    fit_class: ClassVar[type[Fit]] = Fit  # what the estimator returns
    predicts: ClassVar[bool] = False  # whether that has a regression's `predict`

    def read(self, X: Any, y: Any, groups: GroupOptions, options: dict[str, Any]) -> GroupedData:
        """What the estimator, with all these options, would make of the data. Incomplete rows are dropped.

        The analysis that an entry point declares must give this. It may hand the work to another that suits the data.
        """
        raise NotImplementedError

    @abstractmethod
    def solve(self, design: DesignData) -> FittedModel:
        """One group's fit, or a `FitError`."""

    @abstractmethod
    def multiplications(self, n: int, p: int, method: str) -> float:
        """Roughly, for one replicate of n rows and p columns. That of "full" is also a fit's."""

    def param_names(self, design: DesignData) -> tuple[str, ...]:
        return design.recipe.names

    def links(self, design: DesignData, names: tuple[str, ...]) -> Links:
        """`names` has the parameters of all the designs, of which this is one."""
        return Links.of("-" * len(names))

    def scale_shape(self, design: DesignData) -> tuple[int, ...]:
        return ()

    def for_tasks(self) -> Self:
        """Without whatever fitting does not need, since an executor pickles it with every task."""
        return self

    def row_figures(self, fit: Any) -> RowFigures | None:
        """Of the rows used by a fit that `solve` gave; None if the family has none."""
        return None

    def row_figures_at_once(
        self, design: DesignData, sizes: Integers, params: Floats, scale: Floats, shape: Floats
    ) -> tuple[RowFigures, Flags]:
        """The same from the estimates alone, for groups of these sizes end to end. A compiled loop needs it.

        The flags mark any rows whose figures may be wrong. Their groups are then fitted again.
        """
        raise TypeError("this estimator gives its rows no residuals or weights")

    def predict(self, design: Floats, params: Floats) -> Floats:
        """Each row of the design has its own row of `params`. Where this gives NaN, the group's own fit is asked."""
        return np.asarray(np.einsum("ij,ij->i", design, params))

    def fit_batch(self, batch: GroupBatch) -> Figures:
        """A family may override this with a compiled loop."""
        figures = self.blank(batch.design, len(batch.seeds), batch.n_params)
        self.fit_one_by_one(batch, np.arange(len(batch.seeds)), figures)
        return figures

    def fit_one_by_one(self, batch: GroupBatch, groups: Integers, figures: Figures) -> None:
        for g in groups:
            check_stop()
            try:
                fit = self.solve(design := batch.design_of(g))
            except FitError as error:
                figures.status[g] = error.status
                continue
            figures.params[g], figures.scale[g], refusal = fit.params, fit.scale, fit.refusal()
            figures.status[g] = Status.EXACT_FIT if isinstance(refusal, ExactFitError) else fit.solution.status
            if (own := self.row_figures(fit)) is not None:
                first = max(batch.spans[g - 1, 1] - batch.spans[g, 0], 0) if g else 0
                figures.rows[int(g)] = RowFigures(*(values[first:].copy() for values in own))
            if refusal or (fit.smooth and fit.why_no_errors):
                continue
            if fit.smooth:
                figures.errors[g], figures.dof[g] = fit.errors("adjusted"), fit.dof("adjusted")
            if self.n_resamples:
                plan = make_plan(self.engine, seed := int(batch.seeds[g]), design.rows)
                figures.replicates[g] = resample([fit], plan, self.method, seed, self.n_resamples).replicates

    def fit_batches(self, batches: list[GroupBatch]) -> list[Figures]:
        return [self.fit_batch(batch) for batch in batches]

    def blank(self, design: DesignData, n_groups: int, n_params: int) -> Figures:
        params, errors, dof = np.full((3, n_groups, n_params), np.nan)
        scale = np.full((n_groups, *self.scale_shape(design)), np.nan)
        status = np.full(n_groups, Status.TOO_FEW_ROWS, np.uint8)
        replicates = np.empty((n_groups, self.n_resamples, n_params))
        for start in range(0, replicates.size, FILLED_AT_ONCE):
            replicates.reshape(-1)[start : start + FILLED_AT_ONCE] = np.nan
        return Figures(params, scale, np.full(n_groups, np.nan), errors, dof, status, replicates, {})

    def seconds(self, n: int, p: int) -> float:
        """Roughly, for one group."""
        fit, each = (self.multiplications(n, p, method) for method in ("full", self.method))
        return (fit + self.n_resamples * each) * self.engine.slowness / MULTIPLICATIONS_A_SECOND
