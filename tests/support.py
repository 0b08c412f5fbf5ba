"""Data that many test modules use."""

from pathlib import Path

import numpy as np

import robustboot as rb

DATA = Path(__file__).parent / "fixtures"
METHODS = ("frb", "fixed", "warm", "full")


def published(name):
    """(X, y) of a bundled regression set, or of one in data/."""
    if name in rb.datasets.__all__:
        data = getattr(rb.datasets, name)()
        return data.X, data.y
    table = np.loadtxt(DATA / f"{name}.csv", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def contaminated(n, p, seed=0, share=0.1):
    """(X, y) for p coefficients: intercept 0, slopes 1, and the first rows bad leverage points."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p - 1))
    y = X.sum(axis=1) + rng.normal(size=n)
    X[: int(share * n), :1] += 10
    y[: int(share * n)] += 100
    return X, y
