"""A regression's fixed point, by plain reweighting: theta <- g(theta; c) until it stops moving."""

import math
from typing import NamedTuple

import numpy as np

from robustboot._errors import Status
from robustboot._families.regression.spec import Criterion, Loss, LossKind, ScaleRule, Shape, min_df
from robustboot._kernels.parallel import check_stop
from robustboot._solve.reference.student import climb_df, df_score
from robustboot._types import Floats

from .design import Design, Rows, quantile
from .losses import rho, weight

NORMAL_QUARTILE = 0.6744897501960817


class State(NamedTuple):
    beta: Floats
    scale: float = 0.0
    shape: float = 0.0  # tau's mixing weight W, or the degrees of freedom
    objective: float = 0.0


def latent_weights(criterion: Criterion, u: Floats, shape: float) -> Floats:
    if criterion.shape >= Shape.FIXED_DF:
        return weight(Loss(LossKind.T, shape), u)
    own = weight(criterion.loss, u)
    return own + shape * weight(criterion.scale_loss, u) if criterion.shape == Shape.TAU else own


def scale_terms(criterion: Criterion, u: Floats, shape: float) -> Floats:
    """The rows' terms of the scale equation, whose mean is `level`; for a t model, of its likelihood equation."""
    if criterion.shape >= Shape.FIXED_DF:
        return np.asarray(latent_weights(criterion, u, shape) * np.minimum(np.abs(u), 1e140) ** 2)
    return rho(criterion.scale_loss, u)


def _scale(design: Design, rows: Rows, criterion: Criterion, state: State, r: Floats) -> float:
    from scipy.optimize import brentq

    c, total = rows.counts, rows.counts.sum()
    off_plane = c @ ~design.on_plane(rows, state.beta, r)
    if criterion.rule == ScaleRule.MEDIAN:
        return 0.0 if off_plane < total / 2 else quantile(np.abs(r), c, total / 2) / NORMAL_QUARTILE
    target, ceiling = criterion.level * (total - design.p * criterion.spends_coefficients), criterion.ceiling
    if criterion.shape >= Shape.FIXED_DF:
        target, ceiling = total, state.shape + 1
    if off_plane <= target / ceiling * (1 + 1e-12):
        return 0.0

    def excess(log_scale: float) -> float:
        return float(c @ scale_terms(criterion, r / math.exp(log_scale), state.shape) - target)

    guess, reach = math.log(state.scale or 1), 0.1
    while not excess(guess - reach) >= 0 >= excess(guess + reach) and reach < 400:
        reach *= 4
    return math.exp(brentq(excess, guess - reach, guess + reach, xtol=1e-15))


def _df(design: Design, rows: Rows, criterion: Criterion, state: State, r: Floats) -> float:
    """The nearest maximum in df of the likelihood at these residuals, each df with its own best scale."""

    def score(df: float) -> float:
        scale = _scale(design, rows, criterion, state._replace(shape=df), r)
        return float(rows.counts @ df_score(df, (r / scale).clip(-1e140, 1e140) ** 2, 1)) if scale else -1.0

    return climb_df(score, state.shape, min_df(rows.counts.sum(), design.p))


def profile(design: Design, rows: Rows, criterion: Criterion, state: State, r: Floats | None = None) -> State:
    """The scale, shape and objective that go with the state's coefficients."""
    check_stop()
    r = rows.y - rows.x @ state.beta if r is None else r
    if criterion.shape == Shape.FREE_DF:
        state = state._replace(shape=_df(design, rows, criterion, state, r))
    scale = state.scale if criterion.rule == ScaleRule.FIXED else _scale(design, rows, criterion, state, r)
    if criterion.shape != Shape.TAU or scale == 0:
        return state._replace(scale=scale, objective=scale)
    c, u = rows.counts, (r / scale).clip(-1e140, 1e140)
    efficient = rho(criterion.loss, u)
    mixing = (
        c
        @ (2 * efficient - weight(criterion.loss, u) * u * u)
        / max(c @ (weight(criterion.scale_loss, u) * u * u), 1e-30)
    )
    return State(state.beta, scale, float(mixing), scale * math.sqrt(c @ efficient / c.sum()))


def _step(design: Design, rows: Rows, criterion: Criterion, state: State, r: Floats) -> Floats:
    weights = rows.counts * latent_weights(criterion, r / state.scale, state.shape)
    return design.least_squares(rows.x, r, weights)


def reweight(design: Design, rows: Rows, criterion: Criterion, state: State, n_steps: int) -> State:
    state = profile(design, rows, criterion, state)
    for _ in range(n_steps):
        if state.scale > 0:
            beta = state.beta + _step(design, rows, criterion, state, rows.y - rows.x @ state.beta)
            state = profile(design, rows, criterion, state._replace(beta=beta))
    return state


def largest_move(rows: Rows, before: Floats, after: Floats, scale: float) -> float:
    relative = np.abs(after - before) / (scale + np.minimum(np.abs(before), np.abs(after)))
    return float(relative[rows.counts > 0].max())


def _fair_newton_step(design: Design, rows: Rows, criterion: Criterion, state: State, r: Floats) -> Floats:
    """Reweighting creeps if a level's rows lie far apart. Fair's loss has one minimum, and psi' = w^2."""
    w = weight(criterion.loss, r / state.scale)
    step = design.least_squares(rows.x, r / w, rows.counts * w * w)
    relative = np.abs(rows.x @ step) / (state.scale + np.abs(r))
    return np.asarray(step / (1 + relative[rows.counts > 0].max()))


def _plane(design: Design, rows: Rows, criterion: Criterion, state: State) -> State | None:
    """Least squares on the near rows, if that is an exact fit. Reweighting can approach one very slowly."""
    r = rows.y - rows.x @ state.beta
    beta = state.beta + design.least_squares(rows.x, r, rows.counts * (np.abs(r) <= state.scale))
    moved = profile(design, rows, criterion, state._replace(beta=beta))
    return None if moved.scale else moved


def converge(
    design: Design, rows: Rows, criterion: Criterion, state: State, tolerance: float = 1e-12
) -> tuple[State, Status, int]:
    r = rows.y - rows.x @ state.beta
    state = profile(design, rows, criterion, state, r)
    move, swing, damping, fresh_scale = math.inf, 0.0, 1.0, 0.0
    for n_iter in range(20_000):
        # With ties at exactly df / (df + 1) of the rows, a t likelihood flattens out as the scale vanishes.
        if move < tolerance and criterion.shape >= Shape.FIXED_DF and 0 < state.scale < 1e-4:
            state = _plane(design, rows, criterion, state) or state
        if state.scale == 0 or move < tolerance:
            return state, Status.OK if state.scale else Status.EXACT_FIT, n_iter
        if criterion.shape == Shape.TAU and state.shape > 1e6 and (exact := _plane(design, rows, criterion, state)):
            return exact, Status.EXACT_FIT, n_iter
        if criterion.loss.kind == LossKind.FAIR and n_iter > 300:
            step = _fair_newton_step(design, rows, criterion, state, r)
        else:
            step = _step(design, rows, criterion, state, r)
        # Late steps update the residuals, so that fresh rounding errors cannot keep them moving. But the
        # rounding that they held at a much larger scale would stop a collapse short of zero.
        if (move < 1e-3 or n_iter > 300) and state.scale > fresh_scale / 16:
            new_r = r - rows.x @ step
        else:
            new_r, fresh_scale = rows.y - rows.x @ (state.beta + step), state.scale
        new = profile(design, rows, criterion, state._replace(beta=state.beta + step), new_r)
        if criterion.rule == ScaleRule.MEDIAN and new.scale > 0:  # which can swing to and fro for ever
            if n_iter > 30:
                damping = damping / 2 if (new.scale - state.scale) * swing < 0 else min(1, damping * 1.02)
            swing = new.scale - state.scale
            new = new._replace(scale=state.scale + damping * swing)
        move = max(largest_move(rows, r, new_r, state.scale), abs(new.scale / state.scale - 1))
        if criterion.shape == Shape.FREE_DF:
            move = max(move, abs(1 / new.shape - 1 / state.shape) / 10)
        state, r = new, new_r
    exact = _plane(design, rows, criterion, state)
    return exact or state, Status.EXACT_FIT if exact else Status.NOT_CONVERGED, n_iter
