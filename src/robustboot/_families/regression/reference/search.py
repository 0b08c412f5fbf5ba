"""The search for the least S or tau objective: many starts, a few steps each, and the best few to the end."""

import math
from collections.abc import Iterable

import numpy as np

from robustboot._errors import Status
from robustboot._families.regression.spec import Criterion
from robustboot._solve.reference.random import child_key
from robustboot._types import Floats

from .design import Design, Rows
from .iterate import State, converge, largest_move, profile, reweight
from .losses import rho
from .starts import deterministic_starts, random_candidate, sample


def _ranked(states: Iterable[State]) -> list[State]:
    return sorted(states, key=lambda state: state.objective)


def _distance(rows: Rows, first: State, second: State) -> float:
    return largest_move(rows, rows.y - rows.x @ first.beta, rows.y - rows.x @ second.beta, max(first.scale, 1e-8))


def _best_distinct(rows: Rows, states: Iterable[State]) -> list[State]:
    kept: list[State] = []
    for state in _ranked(states):
        if len(kept) < 5 and all(_distance(rows, other, state) >= 0.15 for other in kept):
            kept.append(state)
    return kept


def _survivors(design: Design, pool: Rows, criterion: Criterion, n_candidates: int, seed: int) -> list[State]:
    """The best 16 random candidates. If the pool is large, the best two of eight heats, each on a sample."""
    size = max(256, 10 * design.p)
    n_heats = 8 if len(pool.y) > size else 1
    edges = [min(n_candidates, math.ceil(n_candidates / 32) * heat // n_heats * 32) for heat in range(n_heats + 1)]
    survivors = []
    for heat in range(n_heats):
        rows, best = sample(pool, size, child_key(seed, 2 + heat)), list[State]()
        for index in range(edges[heat], edges[heat + 1]):
            state = random_candidate(design, rows, criterion, child_key(seed, 1), index)
            if all(abs(state.objective - other.objective) > 1e-9 * state.objective for other in best):
                best = _ranked([*best, state])[: 16 // n_heats]
        survivors += best
    return survivors


def _reseat_levels(design: Design, rows: Rows, criterion: Criterion, state: State) -> Floats:
    """Shift each small level, alone, to the best of its residuals and their midpoints."""
    beta, x, everyone = state.beta, rows.x, design.rows.counts
    seen = np.zeros(len(x), bool)

    def loss(residuals: Floats, counts: Floats) -> float:
        return float(counts @ rho(criterion.scale_loss, residuals / state.scale))

    for row in np.flatnonzero(rows.leverage * 32 >= 1.001):
        r = rows.y - x @ beta
        if seen[row] or abs(r[row]) <= state.scale:
            continue
        follows = x @ np.linalg.solve(design.metric, x[row])
        level = np.flatnonzero(follows > 0.501 * follows[row])
        if len(level) > 32:
            continue
        seen[level] = True
        best, least = 0.0, loss(r[level], rows.counts[level])
        for shift in np.add.outer(r[level], r[level])[np.tril_indices(len(level))] / 2:
            if (shifted := loss(r[level] - shift, rows.counts[level])) < least - 1e-3 * criterion.ceiling:
                best, least = shift, shifted
        step = best * np.linalg.solve(design.metric, everyone[level] @ x[level] / everyone.sum())
        if loss(r - x @ step, rows.counts) < loss(r, rows.counts):
            beta = beta + step
    return beta


def search(
    design: Design, rows: Rows, criterion: Criterion, n_candidates: int, seed: int
) -> tuple[State, Status, int, tuple[int, float]]:
    """The minimum, how its iteration ended, in how many steps, and the evidence for it."""
    pool_size = max(2048, 40 * design.p)
    pool = sample(rows, pool_size, child_key(seed, 0))
    extra = list(deterministic_starts(design, pool)) if design.p > 4 else []
    starts = _survivors(design, pool, criterion, n_candidates, seed) + extra
    finalists = _best_distinct(pool, (reweight(design, pool, criterion, start, 2) for start in starts))
    finalists = _best_distinct(pool, (converge(design, pool, criterion, state, 1e-6)[0] for state in finalists))
    if len(finalists) > 1 and len(rows.y) > pool_size:
        finalists = [profile(design, rows, criterion, state) for state in finalists]
        lead = min(state.objective for state in finalists)
        finalists = [
            converge(design, rows, criterion, state, 1e-6)[0] if state.objective <= 1.03 * lead else state
            for state in finalists
        ]

    best, status, n_iter = converge(design, rows, criterion, _ranked(finalists)[0])
    has_levels = not design.continuous[design.intercept : -1].all()
    for _ in range(10):
        if not has_levels or best.scale == 0 or (beta := _reseat_levels(design, rows, criterion, best)) is best.beta:
            break
        moved, outcome, steps = converge(design, rows, criterion, best._replace(beta=beta))
        if moved.objective >= best.objective:
            break
        best, status, n_iter = moved, outcome, n_iter + steps
    rivals = [state.objective for state in finalists if _distance(pool, best, state) >= 0.5]
    runner_up = min(rivals) / best.objective if len(finalists) > 1 and rivals and best.objective else math.inf
    return best, status, n_iter, (len(extra), runner_up)
