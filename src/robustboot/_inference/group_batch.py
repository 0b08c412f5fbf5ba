"""Fits a batch of consecutive groups: the unit of work that a thread or another machine gets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustboot._data.design import Columns, Design
from robustboot._data.options import FIT_SEED
from robustboot._data.points import Points
from robustboot._data.rows import Rows
from robustboot._errors import FitError, Status
from robustboot._families.mixture.estimators import solve_mixture
from robustboot._families.mixture.fit import ScatterFit
from robustboot._families.mixture.spec import MixtureSpec
from robustboot._families.regression.fit import RegressionFit
from robustboot._families.regression.linear import LinearFit, solve
from robustboot._families.regression.models import Model, multiplications
from robustboot._solve.protocol import Engine
from robustboot._types import Floats, Integers, Seeds, Statuses

from .bootstrap import resample
from .influence import satterthwaite
from .plans import make_plan
from .replicates import METHODS, MULTIPLICATIONS_A_SECOND


class Analysis(NamedTuple):
    """What is done to every group."""

    engine: Engine
    model_for: Callable[[int], Model]  # a number of coefficients
    kind: type[LinearFit] = RegressionFit
    scatter: MixtureSpec | None = None  # for a t location of several columns
    seed: int = FIT_SEED
    n_resamples: int = 0
    method: str = "frb"

    def seconds(self, n: int, p: int) -> float:
        """Roughly, for one group."""
        spec = self.model_for(1 if self.scatter else p).spec
        fit, each = (multiplications(spec, n, p, method) for method in ("full", self.method))
        return (fit + self.n_resamples * each) * self.engine.slowness / MULTIPLICATIONS_A_SECOND


def take_rows(design: Design, chosen: slice | Integers) -> Design:
    """Only the numbers: an executor would pickle the labels and a formula's recipe with every task."""
    y, rows = design.y[chosen], design.rows
    counts, precisions = (None if weights is None else weights[chosen] for weights in (rows.counts, rows.precisions))
    columns = Columns(design.recipe.names[design.intercept :], None, design.intercept)
    return design._replace(x=design.x[chosen], y=y, rows=Rows(len(y), None, None, counts, precisions), recipe=columns)


class Batch(NamedTuple):
    """Groups with the same parameters. The rows of the g-th are bounds[g] to bounds[g + 1]."""

    design: Design
    bounds: Integers
    seeds: Seeds  # of each group's resamples
    n_params: int

    def take(self, start: int, stop: int) -> "Batch":
        bounds = self.bounds[start : stop + 1]
        design = take_rows(self.design, slice(bounds[0], bounds[-1]))
        return Batch(design, bounds - bounds[0], self.seeds[start:stop], self.n_params)


class Figures(NamedTuple):
    """Each has a row for each group."""

    params: Floats
    scale: Floats
    errors: Floats
    dof: Floats
    status: Statuses
    replicates: Floats

    @staticmethod
    def blank(analysis: Analysis, n_groups: int, n_params: int, n_columns: int) -> "Figures":
        params, errors, dof = np.full((3, n_groups, n_params), np.nan)
        scale = np.full((n_groups, n_columns) if analysis.scatter else n_groups, np.nan)
        status = np.full(n_groups, Status.TOO_FEW_ROWS, np.uint8)
        return Figures(params, scale, errors, dof, status, np.full((n_groups, analysis.n_resamples, n_params), np.nan))


def _fit_group(analysis: Analysis, design: Design) -> LinearFit | ScatterFit:
    if analysis.scatter is None:
        return solve(analysis.kind, analysis.engine, design, analysis.model_for, analysis.seed)
    points = Points(design.x, design.rows, Columns(design.recipe.names, None, False))
    return solve_mixture(ScatterFit, analysis.engine, points, analysis.scatter, FIT_SEED, 1)


def _fit_one_by_one(analysis: Analysis, batch: Batch, groups: Integers, figures: Figures) -> None:
    for g in groups:
        own, seed = batch.take(g, g + 1).design, int(batch.seeds[g])
        try:
            fit = _fit_group(analysis, own)
        except FitError as error:
            figures.status[g] = error.status
            continue
        figures.params[g], figures.scale[g] = fit.params, fit.scale
        figures.status[g] = Status.EXACT_FIT if fit.exact_fit else fit._solution.status
        if fit._refusal() or fit._too_large:
            continue
        figures.errors[g], figures.dof[g] = fit.standard_error, fit._adjusted_moments.dof
        if analysis.n_resamples:
            plan = make_plan(analysis.engine, seed, own.rows)
            figures.replicates[g] = resample([fit], plan, analysis.method, seed, analysis.n_resamples).replicates


def fit_batch(analysis: Analysis, batch: Batch) -> Figures:
    loop, design, rows = analysis.engine.fit_groups, batch.design, batch.design.rows
    # The compiled loop knows only regressions of full rank, and only plain resamples.
    if loop is None or analysis.scatter or not rows.n_kept or (analysis.n_resamples and rows.counts is not None):
        figures = Figures.blank(analysis, len(batch.seeds), batch.n_params, design.x.shape[1])
        _fit_one_by_one(analysis, batch, np.arange(len(batch.seeds)), figures)
        return figures
    params, scale, errors, fourths, status, replicates = loop(
        design.x,
        design.y,
        design.intercept,
        rows.counts,
        rows.precisions,
        batch.bounds,
        analysis.model_for(len(design.recipe.names)).spec,
        n_values=batch.n_params,
        fit_seed=analysis.seed,
        n_resamples=analysis.n_resamples,
        method=analysis.method,
        bootstrap_seeds=batch.seeds,
    )
    figures = Figures(params, scale, errors, satterthwaite(1.0, fourths), status, replicates)
    if design.may_alias:
        refused = (status == Status.COLLINEAR) | (status == Status.TOO_FEW_ROWS)
        _fit_one_by_one(analysis, batch, np.flatnonzero(refused), figures)
    return figures


def fit_batches(analysis: Analysis, batches: list[Batch]) -> list[Figures]:
    return [fit_batch(analysis, batch) for batch in batches]
