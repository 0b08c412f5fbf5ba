"""Sums over the influence values, from which intervals take their corrections. The rows are streamed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from robustboot._types import Floats

from .plans import InfluenceChunk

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


def hotelling_dof(fourths: float, q: int, max_dof: float) -> float:
    """The same for a joint test, from the fourth powers of whitened influence values, among units that have `max_dof`.

    The values of clusters have been inflated for their leverage, so they give up one degree less than rows do.
    """
    if max_dof == np.inf or q == 1:
        return min(float(satterthwaite(1.0, fourths, q)), max_dof)
    return min(max(q * (q + 1) / fourths - 1, q + 1), max_dof)


def combine(contrasts: Floats, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
    """The influence on `contrasts` of the parameters, in chunks that stay small however many those are."""
    step = max(16, CACHED_VALUES // len(contrasts))
    for values, counts in chunks:
        for start in range(0, len(counts), step):
            yield contrasts @ values[:, start : start + step], counts[start : start + step]


def accumulate_moments(chunks: Iterable[InfluenceChunk], size: int) -> Moments:
    unit, (squares, cubes, fourths) = np.full(size, 1e-300), np.zeros((3, size))
    for values, counts in chunks:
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
