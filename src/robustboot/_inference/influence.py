"""Sums over the influence values, from which intervals take their corrections. The rows are streamed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._engine import Floats
from .plans import Block, Plan

if TYPE_CHECKING:
    from .._models.fit import Fit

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
    # In units of about one standard error, or fourth powers would overflow for extreme data.
    unit = np.concatenate([np.abs(fit._root("adjusted")).max(axis=1) for fit in fits])
    blocks = plan.pool(influence_blocks(fits, adjusted))
    if contrasts is not None:
        unit, blocks = np.abs(contrasts) @ unit, combine(contrasts, blocks)
    unit[unit == 0] = 1
    squares, cubes, fourths = np.zeros((3, len(unit)))
    for values, counts in blocks:
        values /= unit[:, None]
        squared = values * values
        squares += squared @ counts
        cubes += np.multiply(squared, values, out=values) @ counts
        fourths += np.multiply(squared, squared, out=values) @ counts
    acceleration = cubes / (6 * np.where(squares > 0, squares, 1) ** 1.5)
    return Moments(np.sqrt(squares) * unit, acceleration, satterthwaite(squares, fourths))
