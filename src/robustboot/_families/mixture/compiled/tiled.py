"""Dense algebra a tile at a time, since Ctrl-C cannot stop one long call of BLAS or LAPACK."""

import numpy as np

from robustboot._types import Floats

TILE = 512


def spans(n: int, step: int = TILE) -> list[slice]:
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


def product(left: Floats, right: Floats) -> Floats:
    if left.size * right.shape[1] <= TILE**3:
        return left @ right
    out = np.empty((len(left), right.shape[1]))
    for rows in spans(len(left)):
        for columns in spans(right.shape[1]):
            np.matmul(left[rows], right[:, columns], out=out[rows, columns])
    return out


def gram(rows: Floats) -> Floats:
    """rows @ rows.T"""
    out, tiles = np.empty((len(rows), len(rows))), spans(len(rows))
    for i, first in enumerate(tiles):
        for second in tiles[: i + 1]:
            out[first, second] = tile = rows[first] @ rows[second].T
            out[second, first] = tile.T
    return out


def invert(matrix: Floats) -> Floats:
    """In place, by Gauss-Jordan elimination. It pivots only within a tile, which is enough for a definite matrix."""
    tiles = spans(len(matrix))
    for own in tiles:
        pivot = np.linalg.inv(matrix[own, own])
        row = pivot @ matrix[own]
        row[:, own] = pivot
        for other in tiles:
            if other != own:
                factor = matrix[other, own].copy()
                matrix[other, own] = 0
                matrix[other] -= factor @ row
        matrix[own] = row
    return matrix
