"""A regression of each of many groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from robustboot._data.arrays import collect_together
from robustboot._data.design import DesignData
from robustboot._data.inputs import read_design
from robustboot._data.labels import read_labels
from robustboot._data.options import flag
from robustboot._data.rows import UsedRows
from robustboot._errors import Status
from robustboot._inference.entry_points import AnalysisMaker
from robustboot._inference.group_batch import Figures, GroupAnalysis, GroupBatch, GroupedData, take_rows
from robustboot._inference.influence import satterthwaite
from robustboot._solve.protocol import Engine

from .engines import routines
from .fitted import FittedRegression
from .linear import FittedLinear
from .models import Model, multiplications
from .solve import solve


@dataclass(frozen=True, kw_only=True)
class RegressionAnalysis(GroupAnalysis):
    model_for: Callable[[int], Model]  # the estimator, for a number of coefficients
    kind: ClassVar[type[FittedLinear]] = FittedRegression

    @classmethod
    def of(cls, build: Callable[..., Model], **fixed: Any) -> AnalysisMaker:
        """`build` takes the estimator's options of the same names, and the `fixed` ones."""

        def make(engine: Engine, options: dict[str, Any]) -> GroupAnalysis:
            names, known = list(inspect.signature(build).parameters)[1:-1], options | fixed
            return cls(engine=engine, model_for=partial(build, engine, *(known[name] for name in names)))

        return make

    def read(self, X: Any, y: Any, groups: Any, options: dict[str, Any]) -> GroupedData:
        X, y, counts, precisions = collect_together(X, y, options["freq_weights"], options["var_weights"])
        if not isinstance(X, str):
            design = read_design(X, y, options["intercept"], counts, precisions, "drop")
            return GroupedData(self, [design], *read_labels("groups", groups, design.rows._replace(kept=None)))
        from robustboot._data.formula.groups import designs_by_group
        from robustboot._data.formula.reading import bind_formula

        formula = bind_formula(X, y, flag("intercept", options["intercept"]), counts, precisions, groups)
        groups, frame = formula.frame.column(groups) if isinstance(groups, str) else groups, formula.frame
        labels, codes = read_labels("groups", groups, UsedRows(frame.n_rows, None, frame.index, None, None))
        # Without their recipes, which hold the formula's data: there may be one for each group.
        designs = [take_rows(own, np.s_[:])._replace(rows=own.rows) for own in designs_by_group(formula, codes)]
        return GroupedData(self, designs, labels, codes)

    def solve(self, design: DesignData) -> FittedLinear:
        return solve(self.kind, self.engine, design, self.model_for, self.seed)

    def multiplications(self, n: int, p: int, method: str) -> float:
        return multiplications(self.model_for(p).spec, n, p, method)

    def fit_batch(self, batch: GroupBatch) -> Figures:
        loop, design, rows = routines(self.engine).fit_groups, batch.design, batch.design.rows
        # The compiled loop knows only regressions of full rank, and only plain resamples.
        if loop is None or not rows.n_kept or (self.n_resamples and rows.counts is not None):
            return super().fit_batch(batch)
        params, scale, errors, fourths, status, replicates = loop(
            design.x,
            design.y,
            design.intercept,
            rows.counts,
            rows.precisions,
            batch.bounds,
            self.model_for(len(design.recipe.names)).spec,
            n_values=batch.n_params,
            fit_seed=self.seed,
            n_resamples=self.n_resamples,
            method=self.method,
            seeds=batch.seeds,
        )
        figures = Figures(params, scale, errors, satterthwaite(1.0, fourths), status, replicates)
        if design.may_alias:
            refused = (status == Status.COLLINEAR) | (status == Status.TOO_FEW_ROWS)
            self.fit_one_by_one(batch, np.flatnonzero(refused), figures)
        return figures
