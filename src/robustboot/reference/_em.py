"""Plain EM, and k-means starts for it."""

import math
from typing import NamedTuple

import numpy as np

from .._engine import Covariance, Floats, MixtureSpec, Status
from ._components import Components, em_step, unconstrain, widths
from ._design import Rows, quantile
from ._random import child_key, uniforms
from ._starts import sample
from ._student import MOST_DF, NORMAL_DF

UNACCELERATED = 10  # how many more passes than the compiled engine's this one may take


class Run(NamedTuple):
    components: Components
    status: Status
    log_likelihood: float
    n_iter: int


def _iterate(rows: Rows, spec: MixtureSpec, components: Components, tolerance: float, max_iter: int) -> Run:
    """Steps that shrink at a steady rate have the last one over (1 - rate) still to go (Aitken)."""
    theta, last = unconstrain(spec, components), math.nan
    for n_iter in range(1, UNACCELERATED * max_iter + 1):
        unit = widths(spec, components)
        components, collapsed, log_likelihood = em_step(rows.x, rows.counts, components, spec)
        before, theta = theta, unconstrain(spec, components)
        change = np.abs((theta - before) / unit).max()
        if change < 1e-13 or change < tolerance * (1 - change / last) or (collapsed and change < 1e-5):
            return Run(components, Status.COLLAPSED if collapsed else Status.OK, log_likelihood, n_iter)
        last = change
    return Run(components, Status.COLLAPSED if collapsed else Status.NOT_CONVERGED, log_likelihood, n_iter)


def converge(rows: Rows, spec: MixtureSpec, start: Components, tolerance: float, max_iter: int) -> Run:
    if not spec.free_df:
        return _iterate(rows, spec, start, tolerance, max_iter)
    run = _iterate(rows, spec, start._replace(df=np.minimum(start.df, MOST_DF)), tolerance, max_iter)
    df = run.components.df
    if run.status != Status.OK or df.max() < MOST_DF:
        return run
    return _iterate(rows, spec, run.components._replace(df=np.where(df < MOST_DF, df, NORMAL_DF)), tolerance, max_iter)


def _distances(rows: Rows, centres: Floats) -> Floats:
    return np.asarray(np.sum((rows.x - centres[:, None]) ** 2, axis=2))


def _far(rows: Rows, nearest: Floats) -> float:
    return 1e-12 + 25 * quantile(nearest, rows.counts, rows.counts.sum() / 2)


def _seeds(rows: Rows, k: int, greedy: bool, key: int) -> Floats:
    """k-means++: the best of three draws for each centre, or else one draw with outliers' chances capped."""
    chances = uniforms(key, 3 * k)

    def draw(weights: Floats, chance: float) -> Floats:
        return rows.x[[min(np.cumsum(weights).searchsorted(chance * weights.sum(), "right"), len(weights) - 1)]]

    centres = draw(rows.counts, chances[0])
    for j in range(1, k):
        nearest = _distances(rows, centres).min(axis=0)
        weights = rows.counts * (nearest if greedy else np.minimum(nearest, _far(rows, nearest)))
        trials = [
            np.vstack([centres, draw(weights, chance)]) for chance in chances[3 * j : 3 * j + (3 if greedy else 1)]
        ]
        centres = min(trials, key=lambda trial: float(rows.counts @ _distances(rows, trial).min(axis=0)))
    return centres


def _start(rows: Rows, spec: MixtureSpec, index: int, key: int) -> Components:
    """Round components about the centres of k-means. A t model discounts far rows."""
    k, d = spec.n_components, rows.x.shape[1]
    centres = _seeds(rows, k, index % 2 == 0, key)
    for _ in range(10 if index % 4 < 2 else 1):
        distances = _distances(rows, centres)
        nearest = distances.min(axis=0)
        label = (distances * (1 - 1e-12) <= nearest).argmax(axis=0)
        discount = np.maximum(1, nearest / _far(rows, nearest)) if spec.df else 1
        weights = rows.counts / discount * (label == np.arange(k)[:, None])
        sizes, spreads = weights.sum(axis=1), weights @ nearest
        centres[sizes > 0] = weights[sizes > 0] @ rows.x / sizes[sizes > 0, None]
    pooled = spreads.sum() / rows.counts.sum()
    variances = np.full(k, pooled) if spec.covariance == Covariance.TIED else (spreads + pooled) / (sizes + 1)
    covariances = (variances / d + 1e-16)[:, None, None] * np.eye(d)
    return Components((sizes + 1) / (sizes + 1).sum(), centres, covariances, np.full(k, spec.df or np.inf))


def best_of_starts(rows: Rows, spec: MixtureSpec, seed: int) -> Run:
    """The highest likelihood, but a collapsed solution only if there is no other."""
    if spec.n_components == 1:  # one maximum, and the data are already centred and scaled by medians
        d = rows.x.shape[1]
        unit = Components(np.ones(1), np.zeros((1, d)), np.eye(d)[None], np.array([spec.df or np.inf]))
        return converge(rows, spec, unit, 1e-11, spec.max_iter)
    size = len(unconstrain(spec, _start(Rows(*(column[rows.counts > 0][:1] for column in rows)), spec, 2, 0)))
    pool = sample(rows, max(4096, 20 * size), child_key(seed, 0))
    starts = [_start(pool, spec, index, child_key(seed, 1 + index)) for index in range(spec.n_starts)]
    if len(starts) > 1:
        rough = [converge(pool, spec, start, 1e-3, min(spec.max_iter, 100)) for start in starts]
        rough.sort(key=lambda run: (run.status == Status.COLLAPSED, -run.log_likelihood))
        starts = [run.components for run in rough if run.status != Status.COLLAPSED] or [rough[0].components]
    runs = []
    for start in starts:
        runs.append(converge(rows, spec, start, 1e-11, spec.max_iter))
        if runs[-1].status != Status.COLLAPSED:
            break
    best = max(runs, key=lambda run: (run.status != Status.COLLAPSED, run.log_likelihood))
    order = np.argsort(best.components.means[:, 0], kind="stable")
    return best._replace(components=Components(*(part[order] for part in best.components)))
