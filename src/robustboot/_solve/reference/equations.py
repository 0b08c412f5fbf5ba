"""What the reference drivers need of a model: one set of estimating equations for each of its stages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np

from robustboot._errors import Status
from robustboot._types import Counts, Floats

Theta = TypeVar("Theta")

ROUNDING = 1e-15  # of a parameter, in one step
UNACCELERATED = 10  # how many plain steps may be taken for each pass that a user's `max_iter` allows


@dataclass(frozen=True, eq=False)
class Stage(ABC, Generic[Theta]):
    """The equations `theta = g(theta; c)` for one set of counts, given what the stage before has found.

    An estimator is a list of stages. The parameters may be of any type, since only `link` needs them flat.
    If they are a flat array, free of bounds, a model need give only `statistics`, `update` and `starts`.
    """

    counts: Floats
    previous: Theta | None = field(default=None, kw_only=True)
    max_iter: int = field(default=20_000, kw_only=True)
    min_rows: int = field(default=0, kw_only=True)  # that a resample must count

    n_finalists: ClassVar[int | None] = None  # how many starts to iterate, not counting any that fail, if not all

    def given(self, counts: Counts, previous: Theta | None) -> Self:
        return replace(self, counts=counts.astype(float), previous=previous)

    # The map.

    @abstractmethod
    def statistics(self, theta: Theta) -> Floats:
        """As (sums, rows)."""

    def sums(self, theta: Theta, counts: Floats) -> Floats:
        return self.statistics(theta) @ counts

    @abstractmethod
    def update(self, theta: Theta, sums: Floats) -> Theta: ...

    def g(self, theta: Theta) -> Theta:
        return self.update(theta, self.sums(theta, self.counts))

    @property
    def depends_on_previous(self) -> bool:
        """Whether the equations do. Otherwise the stage before only gives a start."""
        return False

    # The parameters.

    def link(self, theta: Theta) -> Floats:
        """In flat coordinates that are free of bounds."""
        return cast(Floats, theta)

    def unlink(self, coordinates: Floats) -> Theta:
        return cast(Theta, coordinates)

    def units(self, theta: Theta) -> Floats:
        """For each coordinate, a change as large as the data's own spread."""
        return np.ones(len(self.link(theta)))

    def report(self, theta: Theta) -> Floats:
        """The values that the user sees."""
        return cast(Floats, theta)

    def status(self, theta: Theta) -> Status:
        """OK, or how these parameters are degenerate."""
        finite = np.isfinite(self.link(theta)).all() and np.isfinite(self.report(theta)).all()
        return Status.OK if finite else Status.NOT_FINITE

    def align(self, theta: Theta) -> Theta:
        """In a standard order, if relabelling gives the same model."""
        return theta

    # The iteration.

    def move(self, before: Theta, after: Theta) -> float:
        """The size of a step, free of units. Zero if further steps are of no use."""
        start, end = self.link(before), self.link(after)
        if not np.isfinite([start, end]).all():
            return 0.0
        units = self.units(after)
        beyond_rounding = np.abs(end - start) - ROUNDING * (np.abs(end) + 100 * units)
        return float(np.max(beyond_rounding / units, initial=0))

    def steps(self, theta: Theta) -> Iterator[tuple[Theta, float]]:
        """Each iterate and its move. An override may take any path to the same fixed point."""
        while True:
            before, theta = theta, self.g(theta)
            yield theta, self.move(before, theta)

    def boundary(self, theta: Theta, status: Status) -> Theta | None:
        """A point at the edge of the parameter space, if an iteration that ended so was only approaching it."""
        return None

    # The starts.

    @abstractmethod
    def starts(self, seed: int) -> Iterable[Theta]: ...

    def objective(self, theta: Theta) -> float:
        """The start that ends at the least wins."""
        return 0.0

    def second_start(self, theta: Theta) -> tuple[Theta, float] | None:
        """If this solution is in doubt, one more start, and by how much its objective must be lower."""
        return None

    def warm_start(self, estimate: Theta) -> Theta:
        return estimate

    # The replicates.

    def step_status(self, estimate: Theta, stepped: Theta) -> Status:
        """Of the replicate that takes one step from the estimate."""
        return self.status(stepped)

    def drift(self, theta: Theta) -> Floats:
        """As for `Replicates`: zeros, unless the rows, weighted as at theta, leave some values open."""
        return np.zeros(0)


class Run(NamedTuple, Generic[Theta]):
    """Where a stage's iteration ended."""

    stage: Stage[Theta]
    theta: Theta
    status: Status
    n_iter: int
    rivals: tuple[Theta, ...] = ()  # where its other starts did
