"""A user's `Equations` on given rows, with its parameters as one flat array that is free of bounds."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from robustboot._data.options import one_of
from robustboot._types import Floats

from .equations import Block, Equations

LINKS = ("identity", "log", "logit", "softmax")
MAX_PARAMETERS = 1000
MAX_STATISTICS = 2000
MAX_STARTS = 10_000
CHUNK_VALUES = 2**18
N_FOLDS = 8
MAX_ROUNDING = 1e-6


def _forward(link: str, values: Floats) -> Floats:
    if link == "identity":
        return values
    return np.log(values / (1 - values) if link == "logit" else values)


def _inverse(link: str, theta: Floats) -> Floats:
    if link == "softmax":
        return np.asarray(np.exp(theta - np.logaddexp.reduce(theta, axis=-1, keepdims=True)))
    if link == "logit":
        return 1 / (1 + np.exp(-theta))
    return np.exp(theta) if link == "log" else theta.copy()


def _places(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, tuple[slice, tuple[int, ...]]]:
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()]).tolist()
    return {
        name: (slice(end - math.prod(shape), end), shape)
        for (name, shape), end in zip(shapes.items(), ends, strict=True)
    }


def _check_blocks(model: Equations) -> list[Block]:
    blocks = list(getattr(model, "blocks", ()))
    if not blocks or not all(isinstance(block, Block) for block in blocks):
        raise TypeError(
            f"{type(model).__name__}.blocks must be a list of robustboot.Block, one for each named parameter"
        )
    if len({block.name for block in blocks}) < len(blocks):
        raise ValueError("two blocks have the same name")
    for block in blocks:
        one_of(f"the link of {block.name!r}", block.link, LINKS)
        if block.link == "softmax" and block.shape == ():
            raise ValueError(f"the proportions {block.name!r} need a shape")
    return [block._replace(shape=tuple(np.atleast_1d(block.shape).astype(int).tolist())) for block in blocks]


class FlatEquations:
    """Both engines drive this. A value that is not finite is passed on, and fails only its own start or replicate."""

    def __init__(self, model: Equations, data: Floats | dict[str, Floats], counts: Floats | None, seed: int) -> None:
        self.model, self.data, self.blocks = model, data, _check_blocks(model)
        self.n_rows = len(next(iter(data.values())) if isinstance(data, dict) else data)
        self.counts = np.ones(self.n_rows) if counts is None else counts
        self.places = _places({block.name: block.shape for block in self.blocks})  # type: ignore[misc]
        self.n_params = max(place.stop for place, _ in self.places.values())
        self.n_free = self.n_params - sum(math.prod(b.shape[:-1]) for b in self.blocks if b.link == "softmax")
        if not 0 < self.n_params <= MAX_PARAMETERS:
            raise ValueError(f"the model has {self.n_params:,} parameters; it needs 1 to {MAX_PARAMETERS:,}")
        starts = self.starts(self.counts, seed)
        self.n_starts, self.first_start = len(starts), starts[0]
        params, first_rows = self.unflatten(starts[0]), self.rows(slice(0, 2))
        with np.errstate(all="ignore"):
            statistics, self.has_objective = (
                model.statistics(params, first_rows),
                model.objective(params, first_rows) is not None,
            )
        if not isinstance(statistics, Mapping) or not statistics:
            raise TypeError(f"statistics() must return a dict of arrays, not {type(statistics).__name__}")
        self.sum_places = _places({name: np.shape(values)[1:] for name, values in statistics.items()})
        self.n_sums = max(place.stop for place, _ in self.sum_places.values())
        self.chunk_rows = max(CHUNK_VALUES // max(self.n_sums, self.n_params), 64)
        if self.n_sums > MAX_STATISTICS:
            raise ValueError(f"each row has {self.n_sums:,} statistics, over the limit of {MAX_STATISTICS:,}")
        if self.n_starts > 1 and not self.has_objective:
            raise ValueError("a model with several starts needs an objective() to choose among them")

    def rows(self, chosen: Any) -> Any:
        data = self.data
        return {name: column[chosen] for name, column in data.items()} if isinstance(data, dict) else data[chosen]

    def chunks(self) -> list[slice]:
        step = self.chunk_rows
        return [slice(start, min(start + step, self.n_rows)) for start in range(0, self.n_rows, step)]

    def unflatten(self, theta: Floats) -> dict[str, Floats]:
        with np.errstate(all="ignore"):
            return {
                block.name: _inverse(block.link, theta[place].reshape(shape))
                for block, (place, shape) in zip(self.blocks, self.places.values(), strict=True)
            }

    def flatten(self, params: Any, source: str) -> Floats:
        if not isinstance(params, Mapping) or params.keys() != self.places.keys():
            raise ValueError(f"{source}() must give a dict with the keys {list(self.places)}, not {params!r}")
        theta = np.empty(self.n_params)
        for block, (place, shape) in zip(self.blocks, self.places.values(), strict=True):
            if (values := np.asarray(params[block.name], np.float64)).shape != shape:
                raise ValueError(f"{source}() gave {block.name!r} the shape {values.shape}, not {shape}")
            with np.errstate(all="ignore"):
                values = values / values.sum(axis=-1, keepdims=True) if block.link == "softmax" else values
                theta[place] = _forward(block.link, values).ravel()
        return theta

    def report(self, theta: Floats) -> Floats:
        """The values that the user sees."""
        return np.concatenate([np.ravel(values) for values in self.unflatten(theta).values()])

    def starts(self, counts: Floats, seed: int) -> Floats:
        """As (starts, parameters)."""
        given = self.model.starts(self.rows(counts > 0), np.random.default_rng(seed))
        starts = [
            self.flatten(start, "starts")
            for start in islice([given] if isinstance(given, Mapping) else given, MAX_STARTS + 1)
        ]
        if not 0 < len(starts) <= MAX_STARTS:
            raise ValueError(f"starts() must give 1 to {MAX_STARTS:,} starts")
        return np.array(starts)

    def statistics(self, theta: Floats, rows: slice) -> Floats:
        """As (sums, rows). Those of a row that the data do not count are zero."""
        with np.errstate(all="ignore"):
            given, n = self.model.statistics(self.unflatten(theta), self.rows(rows)), rows.stop - rows.start
        table = np.empty((self.n_sums, n))
        for name, (place, shape) in self.sum_places.items():
            if (values := np.asarray(given[name], np.float64)).shape != (n, *shape):
                raise ValueError(f"statistics() gave {name!r} the shape {values.shape} for {n} rows, not {(n, *shape)}")
            table[place] = values.reshape(n, -1).T
        table[:, self.counts[rows] == 0] = 0
        return table

    def update(self, theta: Floats, sums: Floats) -> Floats:
        named = {name: sums[place].reshape(shape).copy() for name, (place, shape) in self.sum_places.items()}
        with np.errstate(all="ignore"):
            return self.flatten(self.model.update(self.unflatten(theta), named), "update")

    def objective(self, theta: Floats, counts: Floats) -> float:
        """Zero if the model has none."""
        total = 0.0
        for rows in self.chunks() if self.has_objective else ():
            with np.errstate(all="ignore"):
                losses = np.asarray(self.model.objective(self.unflatten(theta), self.rows(rows)), np.float64)
                if losses.shape != counts[rows].shape:
                    raise ValueError(f"objective() must give one number for each row, not shape {losses.shape}")
                total += float(np.where(counts[rows] > 0, losses, 0) @ counts[rows])
        return total

    def align(self, theta: Floats) -> Floats:
        return self.flatten(self.model.align(self.unflatten(theta)), "align")

    def units(self, theta: Floats) -> Floats:
        """For each parameter, about the change that one row's worth of noise would make.

        Tolerances and differences are in these units, so that those of the data do not matter. A linked parameter's
        is one, and the others' come from giving each of a few folds of the rows a little more weight.
        """
        folds = np.zeros((N_FOLDS, self.n_sums))
        with np.errstate(all="ignore"):
            for rows in self.chunks():
                member = np.arange(rows.start, rows.stop) % N_FOLDS == np.arange(N_FOLDS)[:, None]
                folds += (member * self.counts[rows]) @ self.statistics(theta, rows).T
            moved = np.array(
                [self.update(theta, folds.sum(axis=0) + 0.01 * (fold - folds.mean(axis=0))) for fold in folds]
            )
            spread = np.hypot.reduce(moved - moved.mean(axis=0)) * 100 * np.sqrt(self.counts.sum())
        units = np.fmax(np.where(np.isfinite(spread), spread, 0), 1e-4 * np.abs(theta))
        linked = np.concatenate(
            [
                [block.link != "identity"] * math.prod(shape)
                for block, (_, shape) in zip(self.blocks, self.places.values(), strict=True)
            ]
        )
        return np.where(linked | ~(units > 0), 1.0, units)

    def units_and_rounding(self, theta: Floats) -> Floats:
        """The units, and then the rounding error of a step in them: a second difference too short to show a curve."""
        units, steps = self.units(theta), []
        for point in (theta - 1e-9 * units, theta, theta + 1e-9 * units):
            with np.errstate(all="ignore"):
                sums = np.sum([self.statistics(point, rows) @ self.counts[rows] for rows in self.chunks()], axis=0)
            steps.append(self.update(point, sums))
        with np.errstate(all="ignore"):
            noise = np.abs(steps[0] - 2 * steps[1] + steps[2]) / units
        return np.append(units, np.clip(4 * np.nan_to_num(noise).max(), 1e-13, MAX_ROUNDING))
