"""Regression data whose first rows are planted outliers. Every clean slope is 1, before any mixing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..speed.problems import Floats, Regression

Predictors = Callable[[Generator, int, int], Floats]
Plant = Callable[[Generator, Floats, Floats], None]  # changes the outliers' rows of X and y in place


def _normal(rng: Generator, n: int, m: int) -> Floats:
    return rng.standard_normal((n, m))


def _heavy_tailed(rng: Generator, n: int, m: int) -> Floats:
    return rng.standard_t(2, (n, m))


def _skewed(rng: Generator, n: int, m: int) -> Floats:
    return rng.lognormal(size=(n, m))


def _discrete(rng: Generator, n: int, m: int) -> Floats:
    return rng.poisson(1, (n, m)).astype(np.float64)


def _with_dummies(rng: Generator, n: int, m: int) -> Floats:
    """Half the columns are those of one factor, whose levels are equally common."""
    levels = rng.permutation(n) % (m // 2 + 1)
    return np.column_stack([_normal(rng, n, m - m // 2), np.eye(m // 2 + 1)[levels, 1:]])


def _shift(rng: Generator, X: Floats, y: Floats) -> None:
    X[:, 0] += 10
    y += 100


def _near_shift(rng: Generator, X: Floats, y: Floats) -> None:
    X[:, 0] += 4
    y -= 25


def _vertical(rng: Generator, X: Floats, y: Floats) -> None:
    y += 30


def _point_mass(rng: Generator, X: Floats, y: Floats) -> None:
    direction = rng.standard_normal(X.shape[1])
    X[:] = 8 * direction / np.linalg.norm(direction)
    y[:] = X.sum(axis=1) + 150


def _clusters(rng: Generator, X: Floats, y: Floats) -> None:
    """Four, each in a random direction, and above and below the plane in turn."""
    cluster, directions = np.arange(len(y)) % 4, rng.standard_normal((4, X.shape[1]))
    moves = (10 * directions / np.linalg.norm(directions, axis=1, keepdims=True))[cluster]
    X += moves
    y += moves.sum(axis=1) + 80 * (-1) ** cluster


def _second_plane(rng: Generator, X: Floats, y: Floats) -> None:
    X[:, 0] += 5
    y += 10 * X[:, 0]


PATTERNS: dict[str, tuple[Predictors, Plant]] = {
    "shift": (_normal, _shift),
    "point mass": (_normal, _point_mass),
    "four clusters": (_normal, _clusters),
    "near shift": (_normal, _near_shift),
    "second plane": (_normal, _second_plane),
    "vertical": (_normal, _vertical),
    "t(2) predictors": (_heavy_tailed, _shift),
    "lognormal predictors": (_skewed, _shift),
    "Poisson predictors": (_discrete, _shift),
    "dummies": (_with_dummies, _shift),
}


class Cell(NamedTuple):
    pattern: str
    n: int
    p: int  # with the intercept
    share: float
    mixed: bool = False

    @property
    def n_outliers(self) -> int:
        return round(self.share * self.n)

    def draw(self, rng: Generator) -> Regression:
        predictors, plant = PATTERNS[self.pattern]
        X = predictors(rng, self.n, self.p - 1)
        y = X.sum(axis=1) + rng.standard_normal(self.n)
        plant(rng, X[: self.n_outliers], y[: self.n_outliers])
        return Regression(X @ _normal(rng, self.p - 1, self.p - 1) if self.mixed else X, y)
