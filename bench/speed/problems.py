"""Every problem that is timed. All are seeded, and cached so that jobs can share one peer run."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from robustboot import datasets

Floats = NDArray[np.float64]
Shape = tuple[int, ...]

# (n, p), where p counts the intercept.
MM_SHAPES = (
    (50, 2),
    (100, 4),
    (1000, 10),
    (2000, 20),
    (10_000, 10),
    (10_000, 50),
    (100_000, 20),
    (1_000_000, 10),
)
SEARCH_SHAPES = MM_SHAPES[:5]
KS2014_SHAPES = ((100, 5), (1000, 10), (10_000, 20))
WIDE_SHAPES = ((3000, 100), (5000, 200))
ANALYSIS_SHAPES = ((100, 4), (100_000, 10))
ONE_STEP_BOOTSTRAP_SHAPES = ((100, 4), (1000, 10), (10_000, 10), (2000, 20), (10_000, 50))
IRLS_SHAPES = ((100, 4), (1000, 10), (100_000, 20))
T_REGRESSION_SHAPES = ((100, 4), (1000, 10), (10_000, 10))
# (n, d)
UNIVARIATE_SHAPES = ((100, 1), (10_000, 1))
MULTIVARIATE_SHAPES = ((1000, 3), (10_000, 5), (100_000, 5))
# (n, d, components)
MIXTURE_SHAPES = ((1000, 1, 2), (10_000, 3, 3), (5000, 2, 16), (5000, 20, 3), (100_000, 5, 4))
# (groups, rows in each, p)
GROUPS_SHAPE = (10_000, 50, 2)
QUICK_GROUPS_SHAPE = (500, 50, 2)

MOST_QUICK_CELLS = 100_000


def select(shapes: tuple[Shape, ...], quick: bool) -> list[Shape]:
    return [shape for shape in shapes if not quick or shape[0] * shape[1] <= MOST_QUICK_CELLS]


@dataclass(frozen=True, eq=False)
class Regression:
    X: Floats  # without the intercept
    y: Floats

    @cached_property
    def design(self) -> Floats:
        """`X` after a column of ones, made for the peers before their clocks start."""
        return np.column_stack([np.ones(len(self.y)), self.X])

    @cached_property
    def columns(self) -> dict[str, Floats]:
        return {"y": self.y, **{f"x{j + 1}": np.ascontiguousarray(column) for j, column in enumerate(self.X.T)}}

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join(list(self.columns)[1:])

    @property
    def computed_formula(self) -> str:
        """The same model, with a term that formulaic must evaluate. A plain sum of columns bypasses it."""
        return self.formula.replace("x1", "I(x1)", 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[1] + 1

    @property
    def label(self) -> str:
        return "n={}, p={}".format(*self.shape)


@dataclass(frozen=True, eq=False)
class Grouped:
    rows: Regression
    groups: NDArray[np.int64]
    label: str


@dataclass(frozen=True, eq=False)
class Mixture:
    x: Floats
    components: NDArray[np.int64]  # a good partition, from which the peers start
    label: str

    @property
    def n_components(self) -> int:
        return int(self.components.max()) + 1


@cache
def bad_leverage(n: int, p: int) -> Regression:
    """Standard normal data, with every tenth row moved by +10 in one predictor and +100 in y."""
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p - 1))
    y = 1 + X.sum(axis=1) + rng.standard_normal(n)
    X[::10, 0] += 10
    y[::10] += 100
    return Regression(X, y)


@cache
def heavy_tailed(n: int, p: int) -> Regression:
    """Errors from t(4), for the estimators that do not resist leverage points."""
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p - 1))
    return Regression(X, 1 + X.sum(axis=1) + rng.standard_t(4, n))


@cache
def untuned(quick: bool) -> dict[str, Regression]:
    """Shapes and kinds of data that played no part in tuning."""
    rng = np.random.default_rng(7)
    plain, heavy = bad_leverage(3000, 9), rng.standard_t(2, (1500, 7))
    crowded_x, crowded_y = rng.standard_normal((700, 5)), rng.standard_normal(700)
    crowded_x[:280, 0] += 10
    crowded_y[:280] += 100
    level = np.r_[np.arange(90) % 30, rng.geometric(0.15, 1910).clip(max=30) - 1]
    levels = np.column_stack([bad_leverage(2000, 4).X, np.eye(30)[level, 1:]])
    chosen = {
        **{"n={}, p={}".format(*shape): bad_leverage(*shape) for shape in ((15, 3), (333, 7), (777, 13), (5001, 31))},
        "n=2000, 30 uneven levels": Regression(levels, bad_leverage(2000, 4).y + level),
        "n=1500, p=8, t(2) predictors and Cauchy errors": Regression(heavy, heavy.sum(1) + rng.standard_cauchy(1500)),
        "n=700, p=6, 40% outliers": Regression(crowded_x, crowded_y),
        "n=3000, p=9, strided": Regression(np.repeat(plain.X, 3, axis=1)[::-1, ::3], plain.y[::-1]),
        "n=3000, p=9, float32": Regression(plain.X.astype(np.float32), plain.y.astype(np.float32)),
    }
    wide = {"n={}, p={}".format(*shape): bad_leverage(*shape) for shape in (() if quick else WIDE_SHAPES)}
    return chosen | wide


@cache
def grouped(n_groups: int, n: int, p: int) -> Grouped:
    groups = np.repeat(np.arange(n_groups, dtype=np.int64), n)
    return Grouped(bad_leverage(n_groups * n, p), groups, f"{n_groups} groups of n={n}, p={p}")


@cache
def t_sample(n: int, d: int) -> Floats:
    """Rows from the multivariate t(4), of shape (n, d)."""
    rng = np.random.default_rng([n, d])
    return 1 + rng.standard_normal((n, d)) / np.sqrt(rng.chisquare(4, (n, 1)) / 4)


@cache
def overlapping_normals(n: int, d: int, n_components: int) -> Mixture:
    """Unit normals in a row, 3.5 apart: near enough that EM's passes outweigh its set-up."""
    rng = np.random.default_rng([n, d, n_components])
    components = rng.integers(n_components, size=n)
    x = rng.standard_normal((n, d)) + 3.5 / np.sqrt(d) * components[:, None]
    return Mixture(x, components, f"n={n}, d={d}, k={n_components}")


@cache
def old_faithful() -> Mixture:
    x = datasets.faithful().X
    return Mixture(x, (x[:, 0] > 3).astype(np.int64), "Old Faithful: n=272, d=2, k=2")
