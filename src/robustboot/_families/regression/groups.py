"""A regression of each of many groups."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from robustboot._data.arrays import collect_together
from robustboot._data.design import Columns, DesignData, Recipe, outline
from robustboot._data.inputs import read_with_spread
from robustboot._data.labels import read_labels
from robustboot._data.options import flag
from robustboot._data.rows import UsedRows
from robustboot._data.spread import SpreadDesign, is_formula
from robustboot._errors import Status
from robustboot._inference.entry_points import AnalysisMaker
from robustboot._inference.group_batch import Figures, GroupAnalysis, GroupBatch, GroupedData, take_rows
from robustboot._inference.influence import satterthwaite
from robustboot._solve.protocol import Engine
from robustboot._types import Integers

from .engines import routines
from .fitted import FittedRegression
from .linear import FittedLinear
from .models import Model, multiplications
from .solve import solve
from .spread.solution import solve_with_spread, spread_multiplications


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
        spread = options["spread"]
        if not isinstance(X, str):
            design, spread = read_with_spread(X, y, options["intercept"], counts, precisions, spread, "drop")
            labels, codes = read_labels("groups", groups, design.rows._replace(kept=None))
            if isinstance(spread, SpreadDesign):
                spread = spread._replace(x=design.rows.expand(spread.x))
            return self._grouped([design], spread, labels, codes)
        from robustboot._data.formula.groups import designs_by_group
        from robustboot._data.formula.reading import bind_formula
        from robustboot._data.formula.spread import bind_spread

        formula = bind_formula(X, y, flag("intercept", options["intercept"]), counts, precisions, groups)
        if is_formula(spread):
            formula, spread = bind_spread(spread, formula, "drop")
        groups, frame = formula.frame.column(groups) if isinstance(groups, str) else groups, formula.frame
        labels, codes = read_labels("groups", groups, UsedRows(frame.n_rows, None, frame.index, None, None))
        return self._grouped(designs_by_group(formula, codes), spread, labels, codes)

    def _grouped(
        self, designs: Iterable[DesignData], spread: SpreadDesign | str, labels: NDArray[Any], codes: Integers
    ) -> GroupedData:
        """A spread's formula has its columns in all the rows given."""
        bare = []
        for design in designs:
            if isinstance(spread, SpreadDesign):
                design = design._replace(x=np.hstack([design.x, design.rows.keep(spread.x)]))
            if not isinstance(design.recipe, Columns):  # it holds the formula's data, and each group may have one
                design = take_rows(design, np.s_[:])._replace(rows=design.rows)
            bare.append(design)
        if spread == "equal":
            return GroupedData(self, bare, labels, codes)
        formula = (spread.text, outline(spread.recipe)) if isinstance(spread, SpreadDesign) else None
        analysis = SpreadAnalysis(engine=self.engine, model_for=self.model_for, formula=formula)
        return GroupedData(analysis, bare, labels, codes)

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


@dataclass(frozen=True, kw_only=True)
class SpreadAnalysis(GroupAnalysis):
    """Each group gets its own model of the spread. A formula's columns follow the predictors in `x`."""

    model_for: Callable[[int], Model]
    formula: tuple[str, Recipe] | None  # None for "auto"

    def solve(self, design: DesignData) -> FittedLinear:
        names = design.recipe.names
        x, columns = np.hsplit(design.x, [len(names) - design.intercept])
        design = design._replace(x=x)
        spread: SpreadDesign | str = "auto"
        if self.formula is not None:
            spread = SpreadDesign(self.formula[0], columns, self.formula[1], None)
        return solve_with_spread(FittedRegression, self.engine, design, spread, self.model_for, self.seed)

    def multiplications(self, n: int, p: int, method: str) -> float:
        return spread_multiplications(multiplications(self.model_for(p).spec, n, p, method), method)
