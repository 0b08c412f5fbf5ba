"""Fits a batch of consecutive groups: the unit of work that a thread or another machine gets."""

from typing import NamedTuple

import numpy as np

from .._engine import Engine, Floats, Integers, MixtureSpec, Status, Statuses
from .._errors import FitError
from .._inference.bootstrap import resample
from .._inference.influence import satterthwaite
from .._inference.intervals import Links
from .._inference.plans import make_plan
from .._inference.replicates import METHODS, MULTIPLICATIONS_A_SECOND
from .._input.design import Columns, Design
from .._input.options import FIT_SEED
from .._input.points import Points
from .._input.rows import Rows
from .linear import LinearFit, solve
from .mixture import solve_mixture
from .mixture_fit import ScatterFit
from .specs import Model, multiplications


class Analysis(NamedTuple):
    """What is done to every group."""

    engine: Engine
    model: Model
    names: tuple[str, ...]
    links: Links
    kind: type[LinearFit] = LinearFit
    scatter: MixtureSpec | None = None  # for a t location of several columns
    seed: int = FIT_SEED
    n_resamples: int = 0
    method: str = "frb"
    bootstrap_seed: int = 0

    def seconds(self, n: int, p: int) -> float:
        """Roughly, for one group."""
        fit, each = (multiplications(self.model.spec, n, p, method) for method in ("full", self.method))
        return (fit + self.n_resamples * each) * self.engine.slowness / MULTIPLICATIONS_A_SECOND


class Figures(NamedTuple):
    """Each has a row for each group."""

    params: Floats
    scale: Floats
    errors: Floats
    dof: Floats
    status: Statuses
    replicates: Floats


def take_rows(design: Design, chosen: slice | Integers) -> Design:
    """Only the numbers: an executor would pickle the labels and a formula's recipe with every task."""
    y, rows = design.y[chosen], design.rows
    counts, precisions = (None if weights is None else weights[chosen] for weights in (rows.counts, rows.precisions))
    columns = Columns(design.recipe.names[design.intercept :], False, design.intercept)
    return design._replace(x=design.x[chosen], y=y, rows=Rows(len(y), None, None, counts, precisions), recipe=columns)


def _fit_group(analysis: Analysis, design: Design) -> LinearFit | ScatterFit:
    if analysis.scatter is None:
        return solve(analysis.kind, analysis.engine, design, lambda _: analysis.model, analysis.seed)
    points = Points(design.x, design.rows, Columns(design.recipe.names, False, False))
    return solve_mixture(ScatterFit, analysis.engine, points, analysis.scatter, FIT_SEED, 1)


def _fit_one_by_one(analysis: Analysis, design: Design, bounds: Integers) -> Figures:
    n_groups, k, seed = len(bounds) - 1, len(analysis.names), analysis.bootstrap_seed
    params, errors, dof = np.full((3, n_groups, k), np.nan)
    scale = np.full((n_groups, design.x.shape[1]) if analysis.scatter else n_groups, np.nan)
    status = np.zeros(n_groups, np.uint8)
    replicates = np.full((n_groups, analysis.n_resamples, k), np.nan)
    for g in range(n_groups):
        own = take_rows(design, slice(bounds[g], bounds[g + 1]))
        try:
            fit = _fit_group(analysis, own)
        except FitError as error:
            status[g] = error.status
            continue
        params[g], scale[g] = fit.params, fit.scale
        status[g] = Status.EXACT_FIT if fit.exact_fit else fit._solution.status
        if fit._refusal() is not None:
            continue
        errors[g], dof[g] = fit.standard_error, fit._adjusted_dof
        if analysis.n_resamples:
            plan = make_plan(analysis.engine, seed, own.rows)
            replicates[g] = resample([fit], plan, analysis.method, seed, analysis.n_resamples).replicates
    return Figures(params, scale, errors, dof, status, replicates)


def fit_batch(analysis: Analysis, design: Design, bounds: Integers) -> Figures:
    """Group g is rows bounds[g] to bounds[g + 1]."""
    loop, rows = analysis.engine.fit_groups, design.rows
    # The compiled loop knows only regressions, and only plain resamples.
    if loop is None or analysis.scatter or not rows.n_kept or (analysis.n_resamples and rows.counts is not None):
        return _fit_one_by_one(analysis, design, bounds)
    params, scale, errors, fourths, status, replicates = loop(
        design.x,
        design.y,
        design.intercept,
        rows.counts,
        rows.precisions,
        bounds,
        analysis.model.spec,
        n_values=len(analysis.names),
        fit_seed=analysis.seed,
        n_resamples=analysis.n_resamples,
        method=METHODS.index(analysis.method),
        bootstrap_seeds=np.full(len(bounds) - 1, analysis.bootstrap_seed, np.uint64),
    )
    return Figures(params, scale, errors, satterthwaite(1.0, fourths), status, replicates)
