"""What the reference drivers need of a model: one set of estimating equations for each of its stages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from robustboot._errors import Status
from robustboot._types import Counts, Floats

Theta = TypeVar("Theta")

UNACCELERATED = 10  # how many plain steps may be taken for each pass that a user's `max_iter` allows


@dataclass(frozen=True, eq=False)
class Stage(ABC, Generic[Theta]):
    """The equations `theta = g(theta; c)` for one set of counts, given what the stage before has found.

    An estimator is a list of stages. The parameters may be of any type, since only `link` needs them flat.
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

    @abstractmethod
    def link(self, theta: Theta) -> Floats:
        """In flat coordinates that are free of bounds."""

    @abstractmethod
    def unlink(self, coordinates: Floats) -> Theta: ...

    @abstractmethod
    def report(self, theta: Theta) -> Floats:
        """The values that the user sees."""

    @abstractmethod
    def status(self, theta: Theta) -> Status:
        """OK, or how these parameters are degenerate."""

    def align(self, theta: Theta) -> Theta:
        """In a standard order, if relabelling gives the same model."""
        return theta

    # The iteration.

    @abstractmethod
    def move(self, before: Theta, after: Theta) -> float:
        """The size of a step, free of units. Zero if further steps are of no use."""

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

    @abstractmethod
    def objective(self, theta: Theta) -> float:
        """The start that ends at the least wins."""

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
