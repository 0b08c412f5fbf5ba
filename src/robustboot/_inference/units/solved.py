"""What the sums over units need of a model, and those sums. `FittedModel` is built on them, and is such a model."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from robustboot._data.rows import UsedRows
from robustboot._solve.protocol import Linearisation
from robustboot._types import Flags, Floats, Integers

from .influence import CACHED_VALUES, Moments, accumulate_moments, combine
from .plans import InfluenceChunk, Plan
from .shares import Shares


class Solved(Protocol):
    """The members of `FittedModel` that no plan changes, and which say how its rows bear on it."""

    @property
    def rows(self) -> UsedRows: ...
    @property
    def params(self) -> Floats: ...
    @property
    def estimate(self) -> Floats: ...
    @property
    def methods(self) -> tuple[str, ...]: ...
    @property
    def linear(self) -> Linearisation: ...
    @property
    def undetermined(self) -> Flags: ...
    def influence(self, start: int, stop: int, adjusted: bool) -> Floats: ...
    def lacks_estimate(self, contrasts: Floats) -> Flags: ...
    def lacks_error(self, contrasts: Floats) -> Flags: ...
    def moves(self, contrasts: Floats, drift: Floats) -> Flags: ...
    def shares(self, cluster: Integers, n_clusters: int) -> Shares | None: ...


Model = TypeVar("Model", bound=Solved)


def each_with_its_columns(fits: Sequence[Model]) -> Iterator[tuple[Model, slice]]:
    """Among the fits' parameters end to end."""
    first = 0
    for fit in fits:
        yield fit, slice(first, first + len(fit.params))
        first += len(fit.params)


def influence_chunks(fits: Sequence[Solved], adjusted: bool) -> Iterator[InfluenceChunk]:
    """For the fits' parameters end to end."""
    rows = fits[0].rows
    step = max(256, CACHED_VALUES // sum(len(fit.params) for fit in fits) // 8 * 8)
    for start in range(0, rows.n_kept, step):
        stop = min(start + step, rows.n_kept)
        parts = [fit.influence(start, stop, adjusted) for fit in fits]
        counts = np.ones(stop - start) if rows.counts is None else rows.counts[start:stop]
        yield parts[0] if len(parts) == 1 else np.vstack(parts), counts


def measure(fits: Sequence[Solved], contrasts: Floats | None, plan: Plan, *, adjusted: bool) -> Moments:
    """The moments of the influence of the plan's units on the parameters, or on `contrasts` of them."""
    chunks = plan.pool(influence_chunks(fits, adjusted))
    if contrasts is None:
        moments = accumulate_moments(chunks, sum(len(fit.params) for fit in fits))
    else:
        moments = accumulate_moments(combine(contrasts, chunks), len(contrasts))
    return moments._replace(dof=np.minimum(moments.dof, plan.dof_of(contrasts)))
