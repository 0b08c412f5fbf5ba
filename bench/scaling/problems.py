"""The data of each size, under the names that the calls use."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import robustboot as rb

from ..speed.problems import bad_leverage, t_sample

GROUP_ROWS = 50


class Size(NamedTuple):
    rows: int = 5000
    columns: int = 5  # a regression's coefficients
    levels: int = 5
    dimensions: int = 2
    components: int = 2
    resamples: int = 100
    label_length: int = 5  # of one label among short ones


class StudentRegression(rb.Equations):
    """A user's own model, with four degrees of freedom."""

    def __init__(self, n_columns: int) -> None:
        self.blocks = (rb.Block("beta", n_columns), rb.Block("scale", link="log"))

    def statistics(self, params: Any, data: Any) -> dict[str, Any]:
        x, r = data["X"], data["y"] - data["X"] @ params["beta"]
        w = 5 / (4 + (r / params["scale"]) ** 2)
        gram = w[:, None, None] * x[:, :, None] * x[:, None]
        return {"gram": gram, "score": x * (w * r)[:, None], "squares": w * r * r, "w": w}

    def update(self, params: Any, sums: Any) -> dict[str, Any]:
        beta = params["beta"] + np.linalg.solve(sums["gram"], sums["score"])
        return {"beta": beta, "scale": np.sqrt(sums["squares"] / sums["w"])}

    def starts(self, data: Any, rng: np.random.Generator) -> list[dict[str, Any]]:
        return [{"beta": np.zeros(data["X"].shape[1]), "scale": data["y"].std()}]


def prepare(setup: str, size: Size) -> dict[str, Any]:
    """The names that a call can use: the data, and whatever `setup` assigns."""
    data = bad_leverage(size.rows, size.columns)
    row, predictors = np.arange(size.rows), [f"x{j}" for j in range(1, size.columns)]
    levels = np.random.default_rng(0).integers(size.levels, size=size.rows)
    labels = np.array([f"level {level}" for level in levels], object)
    labels[levels == 0] = "a" * size.label_length
    names = {
        "rb": rb,
        "np": np,
        "X": data.X,
        "y": data.y,
        "frame": pd.DataFrame(data.X, columns=predictors).assign(y=data.y, level=labels),
        "formula": "y ~ level + " + " + ".join(predictors),
        "labels": labels,
        "groups": row // GROUP_ROWS,  # more rows make more of these, but no more labels
        "points": t_sample(size.rows, size.dimensions) + 8 * (row % size.components)[:, None],
        "equations": StudentRegression(data.X.shape[1]),
        "k": size.components,
        "B": size.resamples,
    }
    exec(setup, names)
    return names
