"""What a job is and what it yields: our run beside each peer's, with a verdict on the answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Answer = Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    """One side's best time, and the named numbers by which its answer is checked."""

    name: str
    seconds: float
    answer: Answer


@dataclass(frozen=True)
class Agreement:
    holds: bool
    note: str = ""


class MissingPeerError(Exception):
    """Raised by an adapter whose peer is not installed."""

    def __init__(self, name: str, install: str) -> None:
        super().__init__(f"{name}: `{install}`")


@dataclass(frozen=True)
class PeerResult:
    name: str
    seconds: float
    agreement: Agreement


@dataclass(frozen=True)
class Case:
    """One problem: our time, the peers from fastest to slowest, and those that were absent."""

    label: str
    seconds: float
    peers: tuple[PeerResult, ...] = ()
    absent: tuple[str, ...] = ()

    @property
    def ratio(self) -> float | None:
        """How many times faster we were than the fastest peer."""
        return self.peers[0].seconds / self.seconds if self.peers else None

    @property
    def agrees(self) -> bool:
        return all(peer.agreement.holds for peer in self.peers)


@dataclass(frozen=True)
class Job:
    """A family of cases, and the least ratio wanted on each of them and as their geometric mean."""

    name: str
    title: str
    cases: Callable[[bool], Iterator[Case]]  # called with `quick`
    target_each: float | None = None
    target_mean: float | None = None


def compare(
    label: str, ours: Run, peers: Iterable[Callable[[], Run]], check: Callable[[Answer, Answer], Agreement]
) -> Case:
    """Run each peer that is installed, and judge its answer by ``check(ours, theirs)``."""
    results, absent = [], []
    for run_peer in peers:
        try:
            theirs = run_peer()
        except MissingPeerError as missing:
            absent.append(str(missing))
        else:
            results.append(PeerResult(theirs.name, theirs.seconds, check(ours.answer, theirs.answer)))
    return Case(label, ours.seconds, tuple(sorted(results, key=lambda peer: peer.seconds)), tuple(absent))
