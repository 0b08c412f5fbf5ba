"""A user's `Equations` on given rows, with its parameters as one flat array that is free of bounds."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import islice
from typing import Any

import numpy as np

from robustboot._data.options import one_of, whole_number
from robustboot._errors import FitError, Status
from robustboot._types import Floats

from .protocol import Block, Equations

LINKS = ("identity", "log", "logit", "softmax")
MAX_PARAMETERS = 1000
MAX_STATISTICS = 2000
MAX_STARTS = 10_000
CHUNK_VALUES = 2**18
N_FOLDS = 8
PROBED_ROWS = (7, 61)
MIN_ROUNDING, MAX_ROUNDING = 1e-13, 1e-6


def _unless_singular(strict: bool = False) -> "AbstractContextManager[None, bool | None]":
    return nullcontext() if strict else suppress(np.linalg.LinAlgError)


def _forward(link: str, values: Floats) -> Floats:
    if link == "identity":
        return values
    return np.log(values / (1 - values) if link == "logit" else values)


def _inverse(link: str, theta: Floats) -> Floats:
    if link == "softmax":
        return np.asarray(np.exp(theta - np.logaddexp.reduce(theta, axis=-1, keepdims=True)))
    if link == "logit":
        return np.asarray(1 / (1 + np.exp(-theta)))
    return np.array(np.exp(theta) if link == "log" else theta)


def block_places(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, tuple[slice, tuple[int, ...]]]:
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()]).tolist()
    return {
        name: (slice(end - math.prod(shape), end), shape)
        for (name, shape), end in zip(shapes.items(), ends, strict=True)
    }


def _check_blocks(model: Equations) -> list[Block]:
    blocks = list(getattr(model, "blocks", ()))
    if not blocks or not all(isinstance(block, Block) for block in blocks):
        raise TypeError(f"{type(model).__name__}.blocks must be a list of robustboot.Block, one for each parameter")
    if len({block.name for block in blocks}) < len(blocks):
        raise ValueError("two blocks have the same name")
    for block in blocks:
        one_of(f"the link of {block.name!r}", block.link, LINKS)
        if block.link == "softmax" and block.shape == ():
            raise ValueError(f"the proportions {block.name!r} need a shape")
    return blocks


def _shape(block: Block) -> tuple[int, ...]:
    lengths = block.shape if isinstance(block.shape, tuple | list) else (block.shape,)
    return tuple(whole_number(f"the shape of {block.name!r}", length, 1, MAX_PARAMETERS) for length in lengths)


class FlatEquations:
    """Both engines drive this. A value that is not finite is passed on, and fails only its own start or replicate.

    A LinAlgError in the model's code counts as such a value, unless a method is asked to be `strict`.
    """

    def __init__(self, model: Equations, data: Floats | dict[str, Floats], counts: Floats, seed: int) -> None:
        self.model, self.data, self.counts, self.n_rows = model, data, counts, len(counts)
        self.blocks = _check_blocks(model)
        shapes = {block.name: _shape(block) for block in self.blocks}
        self.places, self.n_params = block_places(shapes), sum(map(math.prod, shapes.values()))
        if self.n_params > MAX_PARAMETERS:
            raise ValueError(f"the model has {self.n_params:,} parameters, over the limit of {MAX_PARAMETERS:,}")
        self.names = tuple(
            f"{name}{list(index) or ''}" for name, shape in shapes.items() for index in np.ndindex(shape)
        )
        self.links = [block.link for block in self.blocks for _ in np.ndindex(shapes[block.name])]
        n_sets = sum(math.prod(shapes[block.name][:-1]) for block in self.blocks if block.link == "softmax")
        self.n_free = self.n_params - n_sets  # each set of proportions has one fewer than its size
        if counts.sum() <= self.n_free:
            message = f"{self.n_free} free parameters need more rows than that, but there are {counts.sum():.0f}"
            raise FitError(message, Status.TOO_FEW_ROWS)
        try:
            starts = self._given_starts(counts, seed)
        except np.linalg.LinAlgError as error:
            raise FitError(f"starts() raised {error!r}") from error
        usable = [theta for start in starts if np.isfinite(theta := self.flatten(start, "starts")).all()]
        if not usable:
            raise FitError(self.out_of_range(starts[0], "starts"))
        self.n_starts, self.first_start = len(starts), usable[0]
        for theta in usable:
            try:
                self._probe(self.unflatten(theta))
                return
            except np.linalg.LinAlgError as error:
                failure = error
        raise FitError(f"statistics() or objective() raised {failure!r} at every start") from failure

    def _probe(self, params: dict[str, Floats]) -> None:
        """Learn what the model's methods give, and check that a row's statistics are its own."""
        with np.errstate(all="ignore"):
            some, more = (self.model.statistics(params, self.rows(slice(0, n))) for n in PROBED_ROWS)
            self.has_objective = self.model.objective(params, self.rows(slice(0, PROBED_ROWS[0]))) is not None
        if not isinstance(some, Mapping) or not some:
            raise TypeError(f"statistics() must return a dict of arrays, not {type(some).__name__}")
        self.sum_places = block_places({name: np.shape(values)[1:] for name, values in some.items()})
        self.n_sums = max(place.stop for place, _ in self.sum_places.values())
        self.chunk_rows = max(CHUNK_VALUES // max(self.n_sums, self.n_params), 64)
        if self.n_sums > MAX_STATISTICS:
            raise ValueError(f"each row has {self.n_sums:,} statistics, over the limit of {MAX_STATISTICS:,}")
        if self.n_starts > 1 and not self.has_objective:
            raise ValueError("a model with several starts needs an objective() to choose among them")
        few, many = (
            self._table(given, min(n, self.n_rows)) for given, n in zip((some, more), PROBED_ROWS, strict=True)
        )
        for name, (place, _) in self.sum_places.items():
            rounding = 1e-9 * np.abs(many[place]).max(where=np.isfinite(many[place]), initial=0)
            if not np.allclose(few[place], many[place, : few.shape[1]], atol=rounding, equal_nan=True):
                raise ValueError(
                    f"statistics() gave a row's {name!r} different values among different rows. It sees only some rows "
                    "at a time, so whatever depends on them all, such as a mean or a median, must be a parameter"
                )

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

    def values(self, params: Mapping[str, Any]) -> Floats:
        """As the model gave them, end to end."""
        return np.concatenate([np.ravel(params[name]) for name in self.places], dtype=np.float64)

    def out_of_range(self, params: Mapping[str, Any], source: str) -> str:
        """Names the first of these that has no place on its link's scale."""
        j = int(np.isfinite(self.flatten(params, source)).argmin())
        value = self.values(params)[j]
        reason = f"is not inside the range of its {self.links[j]} link" if np.isfinite(value) else "is not finite"
        return f"{source}() gave {self.names[j]} the value {value:.6g}, which {reason}"

    def _given_starts(self, counts: Floats, seed: int) -> list[Any]:
        given = self.model.starts(self.rows(counts > 0), np.random.default_rng(seed))
        starts = list(islice([given] if isinstance(given, Mapping) else given, MAX_STARTS + 1))
        if not 0 < len(starts) <= MAX_STARTS:
            raise ValueError(f"starts() must give 1 to {MAX_STARTS:,} starts")
        return starts

    def starts(self, counts: Floats, seed: int) -> Floats:
        try:
            return np.array([self.flatten(start, "starts") for start in self._given_starts(counts, seed)])
        except np.linalg.LinAlgError:
            return np.full((1, self.n_params), np.nan)

    def _table(self, statistics: Mapping[str, Any], n: int) -> Floats:
        table = np.empty((self.n_sums, n))
        for name, (place, shape) in self.sum_places.items():
            if (values := np.asarray(statistics[name], np.float64)).shape != (n, *shape):
                raise ValueError(f"statistics() gave {name!r} the shape {values.shape} for {n} rows, not {(n, *shape)}")
            table[place] = values.reshape(n, -1).T
        return table

    def statistics(self, theta: Floats, rows: slice, *, strict: bool = False) -> Floats:
        """As (sums, rows). Those of a row that the data do not count are zero."""
        n = rows.stop - rows.start
        table = np.full((self.n_sums, n), np.nan)
        if not np.isnan(theta).any():
            with np.errstate(all="ignore"), _unless_singular(strict):
                table = self._table(self.model.statistics(self.unflatten(theta), self.rows(rows)), n)
        table[:, self.counts[rows] == 0] = 0
        return table

    def sums(self, theta: Floats, *, strict: bool = False) -> Floats:
        """With the data's own counts."""
        with np.errstate(all="ignore"):
            parts = [self.statistics(theta, rows, strict=strict) @ self.counts[rows] for rows in self.chunks()]
            return np.asarray(np.sum(parts, axis=0))

    def step(self, theta: Floats) -> Floats:
        """g, on the data's own counts."""
        return self.update(theta, self.sums(theta))

    def given_update(self, theta: Floats, sums: Floats) -> Mapping[str, Any]:
        """As the model gives it."""
        named = {name: sums[place].reshape(shape).copy() for name, (place, shape) in self.sum_places.items()}
        with np.errstate(all="ignore"):
            return self.model.update(self.unflatten(theta), named)

    def update(self, theta: Floats, sums: Floats) -> Floats:
        if np.isfinite(sums).all():
            with _unless_singular():
                return self.flatten(self.given_update(theta, sums), "update")
        return np.full(self.n_params, np.nan)

    def objective(self, theta: Floats, counts: Floats, *, strict: bool = False) -> float:
        """Zero if the model has none."""
        total = 0.0
        with np.errstate(all="ignore"), _unless_singular(strict):
            for rows in self.chunks() if self.has_objective else ():
                losses = np.asarray(self.model.objective(self.unflatten(theta), self.rows(rows)), np.float64)
                if losses.shape != counts[rows].shape:
                    raise ValueError(f"objective() must give one number for each row, not shape {losses.shape}")
                total += float(np.where(counts[rows] > 0, losses, 0) @ counts[rows])
            return total
        return math.nan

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
        units = np.where(np.isfinite(spread) & (spread > 0), np.fmax(spread, 1e-7 * np.abs(theta)), np.abs(theta))
        return np.where((np.array(self.links) != "identity") | ~(units > 0), 1.0, units)

    def rounding(self, theta: Floats, units: Floats, direction: Floats | float = 1.0) -> float:
        """The rounding error of a step, in the units: a second difference too short to show a curve."""
        below, at, above = (self.step(theta + side * 1e-9 * direction * units) for side in (-1, 0, 1))
        with np.errstate(all="ignore"):
            noise = np.nan_to_num((np.abs(below - 2 * at + above) + np.spacing(np.abs(theta))) / units)
            return float(np.clip(4 * noise.max(), MIN_ROUNDING, MAX_ROUNDING))

    def units_and_rounding(self, theta: Floats) -> Floats:
        units = self.units(theta)
        return np.append(units, self.rounding(theta, units))
