"""A regression of each of many groups."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from robustboot._data.design import DesignData, outline
from robustboot._data.grouping import CodedRows, Grouping, GroupOptions
from robustboot._data.inputs import read_with_spread
from robustboot._data.options import flag
from robustboot._data.rows import UsedRows
from robustboot._data.spread import SpreadDesign, is_formula
from robustboot._errors import Status
from robustboot._inference.entry_points import AnalysisMaker
from robustboot._inference.fit import Fit
from robustboot._inference.groups.batch import Figures, GroupAnalysis, GroupBatch, GroupedData, RowFigures
from robustboot._inference.units.influence import satterthwaite
from robustboot._solve.protocol import Engine
from robustboot._types import Flags, Floats, Integers

from .engines import routines
from .fit import RegressionFit
from .fitted import FittedRegression
from .group_rows import from_estimates, from_fit
from .linear import FittedLinear
from .models import Model, multiplications
from .solve import solve
from .spread.solution import solve_with_spread, spread_multiplications


@dataclass(frozen=True, kw_only=True)
class RegressionAnalysis(GroupAnalysis):
    model_for: Callable[[int], Model]  # the estimator, for a number of coefficients
    kind: ClassVar[type[FittedLinear]] = FittedRegression
    fit_class: ClassVar[type[Fit]] = RegressionFit
    predicts: ClassVar[bool] = True

    @classmethod
    def of(cls, build: Callable[..., Model], **fixed: Any) -> AnalysisMaker:
        """`build` takes the estimator's options of the same names, and the `fixed` ones."""

        def make(engine: Engine, options: dict[str, Any]) -> GroupAnalysis:
            names, known = list(inspect.signature(build).parameters)[1:-1], options | fixed
            return cls(engine=engine, model_for=partial(build, engine, *(known[name] for name in names)))

        return make

    def read(self, X: Any, y: Any, groups: GroupOptions, options: dict[str, Any]) -> GroupedData:
        counts, precisions, spread = options["freq_weights"], options["var_weights"], options["spread"]
        clusters = options["clusters"]
        if not isinstance(X, str):
            X, table = groups.split("X", X)
            design, spread = read_with_spread(X, y, options["intercept"], counts, precisions, spread, "drop", clusters)
            if isinstance(spread, SpreadDesign):
                spread = spread._replace(x=design.rows.expand(spread.x))
            return self._grouped([CodedRows(design)], spread, groups.read(design.rows, table))
        from robustboot._data.formula.groups import designs_by_group
        from robustboot._data.formula.reading import bind_formula
        from robustboot._data.formula.spread import bind_spread
        from robustboot._data.frames import require_frame

        frame, intercept = require_frame("the data", y), flag("intercept", options["intercept"])
        formula = bind_formula(X, frame.table, intercept, counts, precisions, *groups.names(frame), clusters=clusters)
        if is_formula(spread):
            formula, spread = bind_spread(spread, formula, "drop")
        grouping = groups.read(UsedRows(frame.n_rows, None, frame.index, None, None), frame)
        return self._grouped(designs_by_group(formula, grouping), spread, grouping)

    def _grouped(self, coded: Iterable[CodedRows], spread: SpreadDesign | str, grouping: Grouping) -> GroupedData:
        """A spread's formula has its columns in all the rows given."""
        if isinstance(spread, str):
            auto = SpreadAnalysis(engine=self.engine, model_for=self.model_for, spread=spread)
            return GroupedData(self if spread == "equal" else auto, list(coded), grouping)
        widened = [
            own._replace(design=own.design._replace(x=np.hstack([own.design.x, own.design.rows.keep(spread.x)])))
            for own in coded
        ]
        analysis = SpreadAnalysis(engine=self.engine, model_for=self.model_for, spread=spread._replace(x=np.zeros(0)))
        return GroupedData(analysis, widened, grouping)

    def solve(self, design: DesignData) -> FittedLinear:
        return solve(self.kind, self.engine, design, self.model_for, self.seed)

    def multiplications(self, n: int, p: int, method: str) -> float:
        return multiplications(self.model_for(p).spec, n, p, method)

    def row_figures(self, fit: FittedLinear) -> RowFigures:
        return from_fit(fit)

    def row_figures_at_once(
        self, design: DesignData, sizes: Integers, params: Floats, scale: Floats, shape: Floats
    ) -> tuple[RowFigures, Flags]:
        p = len(design.recipe.names)
        return from_estimates(self.engine, self.model_for(p), design, sizes, params[:, :p], scale, shape)

    def fit_batch(self, batch: GroupBatch) -> Figures:
        loop, design, rows = routines(self.engine).fit_groups, batch.design, batch.design.rows
        # The compiled loop knows only regressions of full rank, independent rows and plain resamples.
        if (
            loop is None
            or not rows.n_kept
            or rows.clusters is not None
            or (self.n_resamples and rows.counts is not None)
        ):
            return super().fit_batch(batch)
        model = self.model_for(len(design.recipe.names))
        params, nuisances, errors, fourths, status, replicates = loop(
            design.x,
            design.y,
            design.intercept,
            rows.counts,
            rows.precisions,
            batch.spans,
            model.spec,
            n_values=batch.n_params,
            fit_seed=self.seed,
            n_resamples=self.n_resamples,
            method=self.method,
            seeds=batch.seeds,
        )
        scale, shape = nuisances.T
        figures = Figures(params, scale, shape, errors, satterthwaite(1.0, fourths), status, replicates, {})
        refused = design.may_alias & ((status == Status.COLLINEAR) | (status == Status.TOO_FEW_ROWS))
        if model.fallback is not None and (exact := status == Status.EXACT_FIT).any():
            sizes = np.ptp(np.append(0, rows.counts_or_ones().cumsum())[batch.spans], axis=1)
            refused |= exact & (sizes <= 2 * len(design.recipe.names))
        if refused.any():
            self.fit_one_by_one(batch, np.flatnonzero(refused), figures)
        return figures


@dataclass(frozen=True, kw_only=True)
class SpreadAnalysis(GroupAnalysis):
    """Each group gets its own model of the spread. A formula's columns follow the predictors in `x`."""

    model_for: Callable[[int], Model]
    spread: SpreadDesign | str  # a formula without its columns, or "auto"
    fit_class: ClassVar[type[Fit]] = RegressionFit
    predicts: ClassVar[bool] = True

    def for_tasks(self) -> Self:
        if isinstance(self.spread, str):
            return self
        return replace(self, spread=self.spread._replace(recipe=outline(self.spread.recipe)))

    def row_figures(self, fit: FittedLinear) -> RowFigures:
        return from_fit(fit)

    def solve(self, design: DesignData) -> FittedLinear:
        x, columns = np.hsplit(design.x, [len(design.recipe.names) - design.intercept])
        design = design._replace(x=x)
        spread = self.spread if isinstance(self.spread, str) else self.spread._replace(x=columns)
        return solve_with_spread(FittedRegression, self.engine, design, spread, self.model_for, self.seed)

    def multiplications(self, n: int, p: int, method: str) -> float:
        return spread_multiplications(multiplications(self.model_for(p).spec, n, p, method), method)
