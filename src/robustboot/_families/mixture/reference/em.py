"""Plain EM, and starts for it: k-means, then rounds that build on the best so far."""

import math
from typing import NamedTuple

import numpy as np

from robustboot._errors import Status
from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._families.regression.reference.design import Rows, quantile
from robustboot._families.regression.reference.starts import sample
from robustboot._solve.reference.random import child_key, uniforms
from robustboot._solve.reference.student import MAX_DF, NORMAL_DF
from robustboot._types import Floats

from .components import Components, em_step, floored_factors, memberships, rounding, unconstrain, widths

UNACCELERATED = 10  # how many more passes than the compiled engine's this one may take
ROUND = 4  # starts that build on the same leader


class Run(NamedTuple):
    components: Components
    status: Status
    log_likelihood: float
    n_iter: int


def _iterate(rows: Rows, spec: MixtureSpec, components: Components, tolerance: float, max_iter: int) -> Run:
    """Steps that shrink at a steady rate have the last one over (1 - rate) still to go (Aitken)."""
    theta, last = unconstrain(spec, components), math.nan
    for n_iter in range(1, UNACCELERATED * max_iter + 1):
        unit, noise = widths(spec, components), rounding(components)
        components, collapsed, log_likelihood = em_step(rows.x, rows.counts, components, spec)
        before, theta = theta, unconstrain(spec, components)
        change = np.abs((theta - before) / unit).max()
        if change < noise or change < tolerance * (1 - change / last) or (collapsed and change < 1e-5):
            return Run(components, Status.COLLAPSED if collapsed else Status.OK, log_likelihood, n_iter)
        last = change
    return Run(components, Status.COLLAPSED if collapsed else Status.NOT_CONVERGED, log_likelihood, n_iter)


def converge(rows: Rows, spec: MixtureSpec, start: Components, tolerance: float, max_iter: int) -> Run:
    if not spec.free_df:
        return _iterate(rows, spec, start, tolerance, max_iter)
    run = _iterate(rows, spec, start._replace(df=np.minimum(start.df, MAX_DF)), tolerance, max_iter)
    df = run.components.df
    if run.status != Status.OK or df.max() < MAX_DF:
        return run
    return _iterate(rows, spec, run.components._replace(df=np.where(df < MAX_DF, df, NORMAL_DF)), tolerance, max_iter)


def _distances(rows: Rows, centres: Floats) -> Floats:
    return np.asarray(np.sum((rows.x - centres[:, None]) ** 2, axis=2))


def _far(rows: Rows, nearest: Floats) -> float:
    return 1e-12 + 25 * quantile(nearest, rows.counts, rows.counts.sum() / 2)


def _draw(rows: Rows, weights: Floats, chance: float) -> Floats:
    return rows.x[[min(np.cumsum(weights).searchsorted(chance * weights.sum(), "right"), len(weights) - 1)]]


def _add_centre(rows: Rows, centres: Floats, greedy: bool, chances: Floats) -> Floats:
    """k-means++: the best of three draws, or else one draw with outliers' chances capped."""
    nearest = _distances(rows, centres).min(axis=0)
    weights = rows.counts * (nearest if greedy else np.minimum(nearest, _far(rows, nearest)))
    trials = [np.vstack([centres, _draw(rows, weights, chance)]) for chance in chances[: 3 if greedy else 1]]
    return min(trials, key=lambda trial: float(rows.counts @ _distances(rows, trial).min(axis=0)))


def _seeds(rows: Rows, k: int, greedy: bool, key: int) -> Floats:
    chances = uniforms(key, 3 * k).reshape(k, 3)
    centres = _draw(rows, rows.counts, chances[0, 0])
    for own in chances[1:]:
        centres = _add_centre(rows, centres, greedy, own)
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


def _in_order(components: Components) -> Components:
    order = np.argsort(components.means[:, 0], kind="stable")
    return Components(*(part[order] for part in components))


def _follow(rows: Rows, spec: MixtureSpec, leader: Components, index: int, key: int) -> Components:
    """In the metric of the leader's pooled covariance: k-means, or the leader with a spare component moved."""
    k = spec.n_components
    lowers, variances, _ = zip(*map(floored_factors, leader.covariances), strict=True)
    root = np.tensordot(leader.proportions, lowers, 1) * np.exp(leader.proportions @ np.log(variances) / 2)
    whitener = np.linalg.inv(root)
    whitened = rows._replace(x=rows.x @ whitener.T)
    if index % 4 < 2:
        start = _start(whitened, spec, index, key)
        return start._replace(means=start.means @ root.T, covariances=root @ start.covariances @ root.T)
    worth = -rows.counts @ np.log(np.maximum(1 - memberships(rows.x, *leader)[1], 1e-8))
    moved = np.argsort(worth, kind="stable")[index // 4 % min(k, 3)]
    proportions, means, covariances, _ = map(np.copy, leader)
    means[moved] = root @ _add_centre(whitened, means @ whitener.T, index % 2 == 0, uniforms(key, 3))[-1]
    proportions[moved] = 1 / k
    covariances[slice(None) if spec.covariance == Covariance.TIED else moved] = root @ root.T
    return Components(proportions / proportions.sum(), means, covariances, np.full(k, spec.df or np.inf))


def _rough_runs(rows: Rows, spec: MixtureSpec, seed: int) -> list[Run]:
    """One from each start, the best first."""
    runs: list[Run] = []
    while (done := len(runs)) < spec.n_starts:
        leader = _in_order(runs[0].components) if runs and runs[0].status != Status.COLLAPSED else None
        for index in range(done, min(done + ROUND if done else (spec.n_starts + 1) // 2, spec.n_starts)):
            key = child_key(seed, 1 + index)
            start = _start(rows, spec, index, key) if leader is None else _follow(rows, spec, leader, index, key)
            runs.append(converge(rows, spec, start, 1e-3, min(spec.max_iter, 100)))
        runs.sort(key=lambda run: (run.status == Status.COLLAPSED, -run.log_likelihood))
    return runs


def _lone_start(rows: Rows, spec: MixtureSpec) -> Components:
    """From one degree of freedom up there is one maximum, and any start will do. Else, these very rows' medians."""
    centres, spreads, half = np.zeros(rows.x.shape[1]), np.ones(rows.x.shape[1]), rows.counts.sum() / 2
    if spec.free_df or 0 < spec.df < 1:
        centres = np.array([quantile(column, rows.counts, half) for column in rows.x.T])
        spreads = np.array([quantile(sizes, rows.counts, half) for sizes in np.abs(rows.x - centres).T])
    variances = np.where(spreads > 1e-9, spreads**2, 1)
    return Components(np.ones(1), centres[None], np.diag(variances)[None], np.array([spec.df or np.inf]))


def best_of_starts(rows: Rows, spec: MixtureSpec, seed: int) -> Run:
    """The highest likelihood, but a collapsed solution only if there is no other."""
    if spec.n_components == 1:
        return converge(rows, spec, _lone_start(rows, spec), 1e-11, spec.max_iter)
    size = len(unconstrain(spec, _start(Rows(*(column[rows.counts > 0][:1] for column in rows)), spec, 2, 0)))
    pool = sample(rows, max(4096, 20 * size), child_key(seed, 0))
    if spec.n_starts == 1:
        starts = [_start(pool, spec, 0, child_key(seed, 1))]
    else:
        rough = _rough_runs(pool, spec, seed)
        starts = [run.components for run in rough if run.status != Status.COLLAPSED] or [rough[0].components]
    runs = []
    for start in starts:
        runs.append(converge(rows, spec, start, 1e-11, spec.max_iter))
        if runs[-1].status != Status.COLLAPSED:
            break
    best = max(runs, key=lambda run: (run.status != Status.COLLAPSED, run.log_likelihood))
    return best._replace(components=_in_order(best.components))
