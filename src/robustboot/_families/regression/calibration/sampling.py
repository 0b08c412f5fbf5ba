"""From a fit's rows to draws of its error. No order of the rows, and no coding of the columns, changes them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustboot._data.design import Recipe
from robustboot._types import Flags, Floats, Integers

from ..estimability import SOME_SHARE, unit_rows
from .chain import N_LEVEL_STEPS, Chain, Draws
from .laws import laws
from .priors import patterns_and_priors, starting_effects
from .skewness import evidence_of_skewness, target_shift

RESOLUTION = 0.1  # in the fit's scales
FAR = 1e4  # a row whose residual is more scales than this is left out, so that its exact size cannot matter
N_DRAWS = 128
BURN_IN = 48
MAX_ROOT_VALUES = 2**24
GOLDEN = (5**0.5 - 1) / 2


class Rows(NamedTuple):
    """A fit's rows, as its calibration takes them."""

    design: Floats  # the user's, but for its centres
    centred: Floats  # its estimable columns, less their centres, times the roots of the precisions
    residuals: Floats  # in scales
    counts: Floats
    weight: Callable[[Floats], Floats]  # the estimator's


class Posterior(NamedTuple):
    draws: Draws
    basis: Floats  # from a combination of the centred coefficients to one of the chain's, in scales
    lone: Floats  # the whitened rows that each fix their own fitted value
    dof: float
    # The patterns fit the spread only roughly, while the formula assumes none. So the more uneven the spread, the
    # further the formula may widen an interval. It needs this bound, since under high leverage it is far too wide.
    leeway: float
    suits_joint_tests: bool  # it has no extra caution for a small level

    def lacks_error(self, whitened: Floats) -> Flags:
        """Whether each combination rests in part on such a row."""
        return np.asarray(np.sum((unit_rows(whitened) @ self.lone.T) ** 2, axis=1) > SOME_SHARE)


def _canonical_order(orthonormal: Floats, residuals: Floats) -> Integers:
    """By the size of the residual, and where those tie by what the rows share with the others."""
    sizes = np.arcsinh(np.abs(residuals))
    keys = np.array([np.sum(orthonormal**2, axis=1), *(orthonormal @ (orthonormal.T @ sizes**k) for k in (1, 2))])
    return np.lexsort(np.round([residuals, *keys, sizes], 5))


def _length(n_rows: int, has_small_level: bool) -> tuple[int, int]:
    """The draws to keep, and the sweeps for each. With more rows the chain mixes sooner and its draws vary less."""
    if n_rows < 400:
        return N_DRAWS, 6 if n_rows < 75 else 3 if n_rows < 150 else 2
    return N_DRAWS // (2 if n_rows < 10_000 or has_small_level else 4), 1


def draw_posterior(sample: Callable[[Chain], Draws], rows: Rows, recipe: Recipe, cautious: bool) -> Posterior | None:
    """None if the rows that say anything are too few.

    An interval must be `cautious`, since it may rest on one small level. A joint test rests on many.
    """
    used = np.repeat(np.arange(len(rows.counts)), rows.counts.astype(np.intp) * (np.abs(rows.residuals) < FAR))
    centred, residuals, (n, p) = rows.centred[used], rows.residuals[used], (len(used), rows.centred.shape[1])
    weighted = centred / np.hypot(1, residuals)[:, None]
    units = np.abs(weighted).max(axis=0, initial=1e-300)
    orthonormal, triangle = np.linalg.qr(weighted / units)
    if n <= p or np.abs(triangle.diagonal()).min() < 1e-13:
        return None
    # Negating the response must only negate the draws, so the sign of the largest residuals is made positive.
    sign = 1.0 if np.sum(np.tanh(residuals / 3) ** 3) >= 0 else -1.0
    order, generator = _canonical_order(orthonormal, sign * residuals), np.random.default_rng(0)
    # Axes that depend only on the span of the columns: those of a fixed random matrix, projected on it.
    rotation, upper = np.linalg.qr(orthonormal[order].T @ generator.standard_normal((n, p)))
    rotation *= np.sign(upper.diagonal())
    basis = np.linalg.solve(triangle, rotation) / units[:, None]
    leverages = np.sum(orthonormal**2, axis=1)
    patterns, priors, has_small_level = patterns_and_priors(
        rows.design[used[order]], leverages[order], recipe, cautious
    )

    n_draws, thinning = _length(n, has_small_level)
    n_kept = min(n_draws, max(MAX_ROOT_VALUES // p**2, 8))
    n_sweeps, n_steps = BURN_IN + n_kept * thinning, N_LEVEL_STEPS + 2 * len(patterns)
    chain = Chain(
        np.ascontiguousarray((centred[order] @ basis).T),
        sign * residuals[order],
        RESOLUTION,
        patterns,
        starting_effects(patterns, residuals[order]),
        priors,
        laws(),
        generator.standard_normal((n_sweeps, n_steps + p)),
        generator.random((n_sweeps, n_steps, 2)),
        generator.chisquare(n - p, n_sweeps),
        n_kept,
        thinning,
    )
    lone = orthonormal[leverages > 1 - 0.1 / FAR**2] @ rotation  # even a far row beside one lowers its leverage more
    draws = sample(chain)
    about_centre = chain.residuals - draws.means.mean(axis=0) @ chain.design
    spreads = np.exp(draws.log_spreads)
    if skewness := evidence_of_skewness(about_centre / spreads):
        # The shift is known only roughly, so the draws take from none of it to twice as much.
        shift = skewness * target_shift(chain.design, about_centre, spreads, rows.weight)
        draws.means[:] += np.outer(2 * (np.arange(n_kept) * GOLDEN % 1), shift)
    by_row = np.full(len(rows.counts), np.inf)  # in the fit's own order; a row that was left out has no weight
    by_row[used[order]] = draws.log_spreads
    leeway = float(np.exp(draws.log_spreads.std() / 2))
    return Posterior(
        draws._replace(log_spreads=by_row), sign * basis, lone, n - p, leeway, not (cautious and has_small_level)
    )
