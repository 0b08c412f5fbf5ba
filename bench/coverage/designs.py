"""Regression designs drawn at random. A design fixes the predictors and the law of the errors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_COEFFICIENTS = 25
SPREADS = ("equal", "equal", "group", "predictor", "mean")
ERRORS = ("normal", "t(3)", "skewed")


class Design(NamedTuple):
    X: Floats
    focus: int  # the column whose slope is judged: the one that the spread follows, if any
    spread: str
    sd: Floats
    errors: str
    n_outliers: int
    outlier_size: float  # in the row's own standard deviations
    one_sided: bool
    clusters: NDArray[np.intp] | None

    @property
    def symmetric(self) -> bool:
        return self.errors != "skewed" and not (self.one_sided and self.n_outliers)

    def draw(self, rng: Generator) -> Floats:
        """A response. The estimators move with the coefficients, so those are all zero."""
        n = len(self.X)
        if self.errors == "skewed":
            errors = (rng.gamma(2, size=n) - 2) / math.sqrt(2)
        else:
            errors = rng.standard_t(3, n) if self.errors == "t(3)" else rng.standard_normal(n)
        if self.clusters is not None:
            errors += 0.7 * rng.standard_normal(self.clusters.max() + 1)[self.clusters]
        signs = 1 if self.one_sided else rng.choice([-1, 1], self.n_outliers)
        errors[rng.choice(n, self.n_outliers, replace=False)] += (
            signs * self.outlier_size * rng.uniform(1, 2, self.n_outliers)
        )
        return self.sd * errors

    def __str__(self) -> str:
        n, p = self.X.shape
        fold = f" {self.sd.max() / self.sd.min():.0f}x" * (self.spread != "equal")
        outliers = f", {self.n_outliers} outliers" * (self.n_outliers > 0)
        clusters = "" if self.clusters is None else f", {self.clusters.max() + 1} clusters"
        return f"{n} x {p + 1}, spread {self.spread}{fold}, {self.errors}{outliers}{clusters}"


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _uneven_labels(rng: Generator, n: int, n_levels: int) -> NDArray[np.intp]:
    """At least two rows a level."""
    sizes = 2 + rng.multinomial(n - 2 * n_levels, rng.dirichlet(np.ones(n_levels)))
    return np.repeat(np.arange(n_levels), sizes)


def _predictor(rng: Generator, shared: Floats) -> Floats:
    """Normal, uniform, skewed, or with one row of high leverage."""
    z, kind = 0.5 * shared + math.sqrt(0.75) * rng.standard_normal(len(shared)), rng.integers(4)
    if kind == 3:
        z[rng.integers(len(z))] = rng.uniform(4, 12)
    return [z, z.argsort().argsort() / len(z), np.exp(z), z][kind]


def _spread(rng: Generator, along: Floats) -> Floats:
    """Linear or exponential in `along`, and 2 to 100 times as large at one end as at the other."""
    fold, place = _log_uniform(rng, 2, 100), (along - along.min()) / np.ptp(along)
    return 1 + (fold - 1) * place if rng.random() < 0.5 else fold**place


def draw_design(rng: Generator) -> Design:
    n = round(_log_uniform(rng, 5, 5000))
    p = round(_log_uniform(rng, 2, min(MAX_COEFFICIENTS, n // 1.5)))
    spread = str(rng.choice(SPREADS))
    n_levels = int(rng.integers(2, min(p, n // 2) + 1)) if spread == "group" or rng.random() < 0.4 else 1
    n_levels = min(n_levels, p - 1) if spread == "predictor" else n_levels
    clusters = None
    if n >= 60 and rng.random() < 0.2:
        clusters = _uneven_labels(rng, n, round(_log_uniform(rng, 10, min(100, n // 4))))
    levels, shared = rng.permutation(_uneven_labels(rng, n, n_levels)), rng.standard_normal(n)
    if clusters is not None:
        shared = rng.standard_normal(clusters.max() + 1)[clusters]
    X = np.column_stack([np.eye(n_levels)[levels, 1:], *(_predictor(rng, shared) for _ in range(p - n_levels))])
    first, stop = {"group": (0, n_levels - 1), "predictor": (n_levels - 1, p - 1)}.get(spread, (0, p - 1))
    focus = int(rng.integers(first, stop))
    along = X @ (rng.standard_normal(p - 1) / X.std(axis=0)) if spread == "mean" else X[:, focus]
    sd = np.ones(n) if spread == "equal" else _spread(rng, along)
    # No estimator withstands outliers in half of the n - p spare rows.
    n_outliers = min(round(n * rng.uniform(0, 0.2)), (n - p) // 3) if rng.random() < 0.5 else 0
    errors, size = str(rng.choice(ERRORS)), _log_uniform(rng, 4, 50)
    return Design(X, focus, spread, sd, errors, n_outliers, size, bool(rng.random() < 0.5), clusters)
