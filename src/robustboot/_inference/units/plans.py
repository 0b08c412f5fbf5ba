"""Resampling schemes. Each is only a way to draw case counts; no row is ever copied.

The counts of resample b depend on the seed and on b alone.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from robustboot._data.labels import read_labels
from robustboot._data.options import flag
from robustboot._data.rows import Clusters, UsedRows
from robustboot._solve.protocol import Engine
from robustboot._types import Counts, Flags, Floats, Integers

from .small_strata import MANY_UNITS, SmallStrata

# Up to this many copies for each row, frequency weights are resampled exactly as the repeated rows would be.
MAX_COPIES_EACH = 32

# Influence values (k, rows) and counts (rows,) of consecutive rows, or of independent units.
InfluenceChunk = tuple[Floats, Floats]


class Plan(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def draws_independent_rows(self) -> bool:
        """Whether it takes the rows to be as the fit itself does: independent, and of one population."""

    @property
    def dof(self) -> float:
        """The most that a variance from its units can have; infinite if their influence alone decides."""

    @property
    def bytes_each(self) -> int:
        """Roughly, the memory that drawing one resample takes."""

    def dof_of(self, contrasts: Floats | None) -> Floats | float:
        """The same for each of these combinations, or for each parameter, if it knows the model's design."""

    def draw(self, start: int, stop: int) -> Counts:
        """The counts of these resamples, as (resamples, rows)."""

    def pool(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        """From the influence of the rows, that of the pieces which are drawn independently."""


def _uniforms(seed: int, start: int, stop: int, n_each: int) -> Floats:
    # One step of PCG64 makes one double, so skipping ahead finds any resample's numbers.
    return np.random.Generator(np.random.PCG64(seed).advance(start * n_each)).random((stop - start, n_each))


@dataclass(frozen=True)
class PlainRows:
    engine: Engine
    seed: int
    n_rows: int
    description: str = "rows"
    draws_independent_rows: ClassVar[bool] = True
    dof: ClassVar[float] = np.inf

    @property
    def bytes_each(self) -> int:
        return self.n_rows

    def dof_of(self, contrasts: Floats | None) -> Floats | float:
        return self.dof

    def draw(self, start: int, stop: int) -> Counts:
        return self.engine.draw_counts(self.seed, start, stop, np.array([self.n_rows], np.int64))

    def pool(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        return iter(chunks)


@dataclass(frozen=True)
class Units:
    """Units, which are rows or clusters, drawn within strata. The units of a stratum are consecutive."""

    engine: Engine
    seed: int
    description: str
    unit_of_row: Integers
    copies: Integers  # of each unit in the population
    unit_ends: Integers  # of each stratum
    multiplier: Floats | None  # of each row in a cluster
    clustered: bool
    bayesian: bool

    @property
    def draws_independent_rows(self) -> bool:
        return not self.clustered and len(self.unit_ends) == 1

    @cached_property
    def _stratum(self) -> Integers:
        """Of each unit."""
        return np.repeat(np.arange(len(self.unit_ends)), np.diff(self.unit_ends, prepend=0))

    @cached_property
    def _sizes(self) -> Integers:
        """Of each stratum, counting copies."""
        return np.diff(np.cumsum(self.copies)[self.unit_ends - 1], prepend=0)

    @cached_property
    def _in_small_strata(self) -> Integers:
        small = (self._sizes[self._stratum] < MANY_UNITS) & (self.copies > 0)
        return np.flatnonzero(small & (not self.draws_independent_rows))

    @property
    def dof_share(self) -> Floats:
        """For each unit, the share of its stratum's degrees of freedom that the stratum's mean leaves."""
        return np.where(self._sizes > 1, 1 - 1 / self._sizes.clip(1), 1)[self._stratum]

    @property
    def hides_leverage(self) -> bool:
        """Whether the replicates can miss a large cluster's error: if clusters are few, or none is ever left out."""
        return self.clustered and (self.bayesian or len(self._in_small_strata) > 0)

    @property
    def n_alone(self) -> int:
        """The strata of one unit."""
        return int(np.count_nonzero(self._sizes == 1))

    @property
    def dof(self) -> float:
        return np.inf if self.draws_independent_rows else float(self.copies @ self.dof_share)

    @property
    def _expands(self) -> bool:
        return bool(self.copies.sum() <= MAX_COPIES_EACH * len(self.copies))

    @property
    def bytes_each(self) -> int:
        return 8 * max(len(self.unit_of_row), int(self.copies.sum()) * self._expands)

    def _draw_copies(self, start: int, stop: int) -> Counts:
        ends = np.cumsum(self.copies)
        stratum_ends = ends[self.unit_ends - 1]
        drawn: Counts
        if self.bayesian:
            drawn = -np.log1p(-_uniforms(self.seed, start, stop, int(ends[-1])))
            sizes = np.diff(stratum_ends, prepend=0)
            sizes = sizes[sizes > 0]
            drawn *= np.repeat(sizes / np.add.reduceat(drawn, np.cumsum(sizes) - sizes, axis=1), sizes, axis=1)
        else:
            drawn = self.engine.draw_counts(self.seed, start, stop, stratum_ends)
        if (self.copies == 1).all():
            return drawn
        present = self.copies > 0
        if self.copies.max() == 1:  # some units are left out, and the counts can stay bytes
            return np.multiply(drawn.take((ends - 1).clip(0), axis=1), self.copies.astype(np.uint8))
        summed = np.zeros((stop - start, len(ends)))
        summed[:, present] = np.add.reduceat(drawn, (ends - self.copies)[present], axis=1, dtype=np.float64)
        return summed

    def _draw_totals(self, resample: int) -> Floats:
        generator = np.random.default_rng([self.seed, resample])
        drawn = np.zeros(len(self.copies))
        for first, stop in zip([0, *self.unit_ends], self.unit_ends, strict=False):
            copies = self.copies[first:stop]
            if (total := copies.sum()) and self.bayesian:
                gamma = generator.standard_gamma(copies)
                drawn[first:stop] = gamma * (total / gamma.sum())
            elif total:
                drawn[first:stop] = generator.multinomial(total, copies / total)
        return drawn

    def without(self, clusters: Integers) -> Floats:
        """For each of these clusters, the rows' weights when the rest of its stratum stands in for it."""
        same = self._stratum == self._stratum[clusters, None]
        kept = np.where(same, 1 / self.dof_share, 1.0)
        kept[np.arange(len(clusters)), clusters] = 0
        return kept.take(self.unit_of_row, axis=1)

    def _draw_small(self, start: int, stop: int) -> Floats:
        sizes, copies = self._sizes, self.copies[self._in_small_strata]
        drawn = SmallStrata(self.seed, sizes[(sizes > 0) & (sizes < MANY_UNITS)], self.bayesian).draw(start, stop)
        return drawn if copies.max() == 1 else np.add.reduceat(drawn, np.cumsum(copies) - copies, axis=1)

    def dof_of(self, contrasts: Floats | None) -> Floats | float:
        return self.dof

    def draw(self, start: int, stop: int) -> Counts:
        small = self._in_small_strata
        drawn: Counts
        if len(small) == len(self.copies):
            drawn = self._draw_small(start, stop)
        else:
            if self._expands:
                drawn = self._draw_copies(start, stop)
            else:
                drawn = np.array([self._draw_totals(resample) for resample in range(start, stop)])
            if len(small):
                drawn = drawn.astype(np.float64)
                drawn[:, small] = self._draw_small(start, stop)
        counts: Counts = drawn.take(self.unit_of_row, axis=1)
        return counts if self.multiplier is None else counts * self.multiplier

    def pool(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        return self._pool_rows(chunks) if self.draws_independent_rows else self._pool_units(chunks)

    def _pool_rows(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        first = 0
        for influence, counts in chunks:
            yield influence, self.copies[first : first + len(counts)].astype(np.float64)
            first += len(counts)

    def _pool_units(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        sums, first = None, 0
        for influence, counts in chunks:
            if sums is None:
                sums = np.zeros((len(influence), len(self.copies)))
            units = self.unit_of_row[first : first + len(counts)]
            for row, values in zip(sums, influence, strict=True):
                np.add.at(row, units, values * counts if self.clustered else values)
            first += len(counts)
        assert sums is not None
        totals = np.add.reduceat(sums * self.copies, np.append(0, self.unit_ends[:-1]), axis=1)
        means = np.where(self._sizes > 1, totals / self._sizes.clip(1), 0)
        yield (sums - means[:, self._stratum]) / np.sqrt(self.dof_share), self.copies.astype(np.float64)


@dataclass(frozen=True)
class MovingBlocks:
    """Runs of consecutive rows. They wrap around the end, so that every row's count has mean one."""

    seed: int
    n_rows: int
    length: int
    multiplier: Floats | None
    chosen: bool  # whether the length comes from the data
    draws_independent_rows: ClassVar[bool] = False
    dof: ClassVar[float] = np.inf

    @property
    def description(self) -> str:
        return f"moving blocks of {self.length} row{'s' * (self.length > 1)}" + ", chosen from the data" * self.chosen

    @property
    def bytes_each(self) -> int:
        return 4 * self.n_rows

    def dof_of(self, contrasts: Floats | None) -> Floats | float:
        return self.dof

    def draw(self, start: int, stop: int) -> Counts:
        n, m = self.n_rows, stop - start
        lengths = np.diff(np.arange(0, n, self.length), append=n)
        starts = (_uniforms(self.seed, start, stop, len(lengths)) * n).astype(np.int64)
        # Where the counts step up and down, over one lap and the overhang of a second. A count has mean one,
        # so bytes hold it, and their arithmetic modulo 256 does no harm.
        edges, one = np.zeros((m, n + self.length), np.uint8), np.uint8(1)
        starts += np.arange(m)[:, None] * edges.shape[1]
        np.add.at(edges.ravel(), starts.ravel(), one)
        np.subtract.at(edges.ravel(), (starts + lengths).ravel(), one)
        laps = np.cumsum(edges, axis=1, dtype=np.uint8)
        counts = laps[:, :n].copy()
        counts[:, : self.length] += laps[:, n:]
        return counts if self.multiplier is None else counts * self.multiplier

    def pool(self, chunks: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        influence = np.hstack([values * counts for values, counts in chunks])
        running = np.cumsum(np.hstack([influence, influence[:, : self.length]]), axis=1)
        yield running[:, self.length :] - running[:, : self.n_rows], np.full(self.n_rows, 1 / self.length)


def same_clusters(first: Clusters | None, second: Clusters | None) -> bool:
    """Whether they group the rows alike, whatever their labels."""
    if first is None or second is None:
        return first is second
    match = np.zeros(len(first.labels), np.int64)
    match[first.codes] = second.codes
    return len(first.labels) == len(second.labels) and np.array_equal(match[first.codes], second.codes)


def _choose_clusters(rows: UsedRows, given: Any) -> Clusters | None:
    if given is None:
        return rows.clusters
    clusters = Clusters(*read_labels("clusters", given, rows))
    if rows.clusters is not None and not same_clusters(rows.clusters, clusters):
        raise ValueError(
            f"the fit has {len(rows.clusters.labels)} clusters of its own, and these are others; leave clusters out, "
            "or fit again with these"
        )
    return rows.clusters or clusters


def make_plan(
    engine: Engine,
    seed: int,
    rows: UsedRows,
    *,
    clusters: Any = None,
    strata: Any = None,
    block_length: int | Callable[[], int] | None = None,
    bayesian: bool = False,
    eligible: Flags | None = None,
) -> Plan:
    """By default, of the rows' own clusters, if they have any.

    A `block_length` that is a function is called only once the options are known to agree.
    """
    n, counts = rows.n_kept, rows.counts
    bayesian = flag("bayesian", bayesian)
    if eligible is not None:
        counts = np.where(eligible, 1.0 if counts is None else counts, 0.0)
    if block_length is not None:
        if rows.clusters is not None:
            raise ValueError("block_length cannot be used on a fit that has clusters; fit again without them")
        if clusters is not None or strata is not None or bayesian:
            raise ValueError("block_length cannot be combined with clusters, strata or bayesian")
        length = block_length() if callable(block_length) else block_length
        if length > n // 2:
            raise ValueError(f"block_length is {length}, but {n} rows must hold at least two blocks")
        return MovingBlocks(seed, n, length, counts, callable(block_length))
    clusters = _choose_clusters(rows, clusters)
    if clusters is None and strata is None and counts is None and not bayesian:
        return PlainRows(engine, seed, n)

    description = "rows" if eligible is None else "the rows that the fit kept"
    stratum = np.zeros(n, np.int64) if strata is None else read_labels("strata", strata, rows)[1]
    unit = np.arange(n)
    copies = np.ones(n, np.int64) if counts is None else counts.astype(np.int64)
    if clusters is not None:
        labels, unit = clusters
        by_cluster = np.zeros(len(labels), np.int64)
        by_cluster[unit] = stratum
        if (straddles := by_cluster[unit] != stratum).any():
            raise ValueError(f"cluster {labels.tolist()[unit[straddles.argmax()]]!r} lies in more than one stratum")
        stratum, copies = by_cluster, (np.bincount(unit, copies) > 0).astype(np.int64)
        description = f"{copies.sum()} clusters" + ("" if eligible is None else f" of {description}")
    if np.bincount(stratum, copies).max() < 2:
        what = "row" if clusters is None else "cluster"
        raise ValueError(f"{'there is' if strata is None else 'each stratum has'} only one {what} to resample")
    order = np.argsort(stratum, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    unit_ends = np.cumsum(np.bincount(stratum))
    if strata is not None:
        description += f" within {len(unit_ends)} strata"
    if bayesian:
        description += ", by Bayesian weights"
    clustered = clusters is not None
    multiplier = counts if clustered else None
    return Units(engine, seed, description, place[unit], copies[order], unit_ends, multiplier, clustered, bayesian)
