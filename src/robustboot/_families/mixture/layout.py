"""The names, links and places of a mixture's parameters."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robustboot._inference.intervals import Links
from robustboot._types import Integers

from .spec import Covariance


class ParameterLayout(NamedTuple):
    """Where each component's parameters stand in the flat array."""

    names: tuple[str, ...]
    links: Links
    own: Integers  # (k, m): the places that move with a component
    covariance: Integers  # (k, d, d); -1 for an entry that is zero


@lru_cache(64)
def lay_out(k: int, columns: tuple[str, ...], covariance: Covariance, free_df: bool, lone: bool) -> ParameterLayout:
    d, tied = len(columns), covariance == Covariance.TIED
    if covariance <= Covariance.TIED:
        entries = [(a, b) for a in range(d) for b in range(a + 1)]
    else:
        entries = [(a, a) for a in range(d if covariance == Covariance.DIAG else 1)]

    def name(what: str, *indices: object) -> str:
        inside = ", ".join(str(index) for index in indices if index is not None)
        return f"{what}[{inside}]" if inside else what

    def scatter(j: int | None, a: int, b: int) -> str:
        if lone:
            return name("scatter", columns[a], columns[b])
        if a == b:
            return name("variance", j, columns[a] if len(entries) > 1 else None)
        return name("covariance", j, columns[a], columns[b])

    labels = [None] if lone else range(k)
    runs = [
        [(name("proportion", j), "%") for j in labels if k > 1],
        [(name("location" if lone else "mean", j, c if d > 1 else None), "-") for j in labels for c in columns],
        [(scatter(j, a, b), "+" if a == b else "-") for j in ([None] if tied else labels) for a, b in entries],
        [(name("df", j), "+") for j in labels if free_df],
    ]
    places = np.split(np.arange(sum(map(len, runs))), np.cumsum([len(run) for run in runs[:-1]]))
    matrix = np.full((k, d, d), -1)
    for (a, b), own in zip(entries, places[2].reshape(-1, len(entries)).T, strict=True):
        matrix[:, a, b] = matrix[:, b, a] = own
    if covariance == Covariance.SPHERICAL:
        matrix[:, range(d), range(d)] = matrix[:, :1, 0]
    moving = np.hstack([run.reshape(k, -1) for j, run in enumerate(places) if not (tied and j == 2)])
    names, links = zip(*(pair for run in runs for pair in run), strict=True)
    return ParameterLayout(names, Links.of("".join(links)), moving, matrix)
