"""The 24 kinds of regression data. Every slope is 1."""

from typing import NamedTuple

from numpy.random import Generator

from ..speed.problems import Regression

SHAPES = ((20, 2), (30, 5), (50, 5), (100, 5), (100, 10), (200, 5))
ERRORS = ("normal", "t(3)", "unequal", "leverage")


class Cell(NamedTuple):
    n: int
    p: int  # with the intercept
    errors: str

    def draw(self, rng: Generator) -> Regression:
        X = rng.standard_normal((self.n, self.p - 1))
        errors = rng.standard_t(3, self.n) if self.errors == "t(3)" else rng.standard_normal(self.n)
        if self.errors == "unequal":
            errors *= 0.5 + abs(X[:, 0])
        y = X.sum(axis=1) + errors
        if self.errors == "leverage":
            X[: self.n // 5, 0] += 10
            y[: self.n // 5] += 100
        return Regression(X, y)


CELLS = tuple(Cell(n, p, errors) for n, p in SHAPES for errors in ERRORS)
