"""Sums over the influence values, from which intervals take their corrections. The rows are streamed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustboot._types import Floats

from .plans import Block, Plan

if TYPE_CHECKING:
    from .fit import Fit

CACHED_VALUES = 2**16


class Moments(NamedTuple):
    error: Floats
    acceleration: Floats  # BCa's
    dof: Floats


def satterthwaite(squares: Floats | float, fourths: Floats | float, q: int = 1) -> Floats:
    """The degrees of freedom of a variance that is a sum of squares, from the sum of their squares.

    Less two, which brings a level of two or three rows close to its exact t. For q contrasts at once, `fourths`
    is about the squared lengths of their whitened influence values (Pustejovsky and Tipton 2018).
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.fmax(q * (q + 1) * np.square(squares) / fourths - 2, q + 1))


def influence_blocks(fits: Sequence["Fit"], adjusted: bool) -> Iterator[Block]:
    """For the fits' parameters end to end."""
    rows = fits[0]._rows
    step = max(256, CACHED_VALUES // sum(len(fit.params) for fit in fits) // 8 * 8)
    for start in range(0, rows.n_kept, step):
        stop = min(start + step, rows.n_kept)
        parts = [fit._influence(start, stop, adjusted) for fit in fits]
        counts = np.ones(stop - start) if rows.counts is None else rows.counts[start:stop]
        yield parts[0] if len(parts) == 1 else np.vstack(parts), counts


def combine(contrasts: Floats, blocks: Iterable[Block]) -> Iterator[Block]:
    """The influence on `contrasts` of the parameters, in blocks that stay small however many those are."""
    step = max(16, CACHED_VALUES // len(contrasts))
    for values, counts in blocks:
        for start in range(0, len(counts), step):
            yield contrasts @ values[:, start : start + step], counts[start : start + step]


def measure(fits: Sequence["Fit"], contrasts: Floats | None, plan: Plan, *, adjusted: bool) -> Moments:
    blocks = plan.pool(influence_blocks(fits, adjusted))
    size = sum(len(fit.params) for fit in fits) if contrasts is None else len(contrasts)
    unit, (squares, cubes, fourths) = np.full(size, 1e-300), np.zeros((3, size))
    for values, counts in blocks if contrasts is None else combine(contrasts, blocks):
        # In units of the largest value so far, or fourth powers would overflow for extreme data.
        values *= counts > 0
        previous, unit = unit, np.maximum(unit, np.maximum(values.max(axis=1), -values.min(axis=1)))
        values *= (1 / unit)[:, None]
        squared, shrink = values * values, previous / unit
        squares = squares * shrink**2 + squared @ counts
        cubes = cubes * shrink**3 + np.multiply(squared, values, out=values) @ counts
        fourths = fourths * shrink**4 + np.multiply(squared, squared, out=values) @ counts
    acceleration = cubes / (6 * np.where(squares > 0, squares, 1) ** 1.5)
    return Moments(np.sqrt(squares) * unit, acceleration, satterthwaite(squares, fourths))
