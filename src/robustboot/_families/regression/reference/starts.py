"""Where the search starts: exact fits to random subsets, and fits to halves that are likely to be clean."""

from collections.abc import Iterator

import numpy as np

from robustboot._families.regression.spec import Criterion, Loss, LossKind, ScaleRule
from robustboot._solve.reference.random import below, child_key, random_words, uniforms
from robustboot._types import Floats

from .design import Design, Rows, quantile
from .iterate import State, profile, reweight
from .losses import weight


def sample(rows: Rows, wanted: int, key: int) -> Rows:
    """The counted rows, or about `wanted` of them; those of high leverage more often, and counted for less."""
    total, p = rows.counts.sum(), rows.x.shape[1]
    if np.count_nonzero(rows.counts) <= wanted:
        return Rows(*(column[rows.counts > 0] for column in rows))
    chance = np.minimum(1, rows.counts * wanted * np.maximum(1 / total, rows.leverage / (2 * p)))
    taken, shrink = uniforms(key, len(chance)) < chance, wanted / total
    return Rows(
        rows.x[taken],
        rows.y[taken],
        rows.counts[taken] * (shrink / chance[taken]),
        rows.leverage[taken] / shrink,
    )


def _subset(rows: Rows, key: int) -> list[int]:
    """Rows drawn in proportion to their counts, then taken in turn; each is kept if it raises the rank."""
    n, p = rows.x.shape
    tickets = below(random_words(key, np.arange(3 * p + 8)), 2 * n)
    drawn = (np.cumsum(rows.counts) * (4 * n)).searchsorted((2 * tickets + 1) * rows.counts.sum()).clip(max=n - 1)
    span, subset = np.zeros((0, p)), list[int]()
    for i in [*drawn, *(drawn[-1] + 1 + np.arange(n)) % n]:
        fresh = rows.x[i] - span @ rows.x[i] @ span
        if fresh @ fresh > 1e-14 * (rows.x[i] @ rows.x[i]):
            span, subset = np.vstack([span, fresh / np.linalg.norm(fresh)]), [*subset, i]
        if len(subset) == p:
            break
    return subset


def random_candidate(design: Design, rows: Rows, criterion: Criterion, key: int, index: int) -> State:
    """The exact fit to one subset, reweighted once at a rough scale: the median residual, to half an octave."""
    subset = _subset(rows, child_key(key, index))
    lengths = np.linalg.norm(rows.x[subset], axis=1)
    beta = np.linalg.lstsq(rows.x[subset] / lengths[:, None], rows.y[subset] / lengths, rcond=None)[0]
    r = rows.y - rows.x @ beta
    median = quantile(np.abs(r), rows.counts, (rows.counts.sum() + design.p) / 2 * (1 - 1e-12))
    half_octaves = np.clip(np.floor(2 * np.log2(max(median, 1e-300) / np.log(3))), -96, 31)
    scale = np.log(3) * 2 ** ((half_octaves + 0.5) / 2) / 0.6745
    step = design.least_squares(rows.x, r, rows.counts * weight(criterion.scale_loss, r / scale))
    return profile(design, rows, criterion, State(beta + step))


def _whiten(cloud: Floats, counts: Floats) -> Floats:
    """The rows, centred and made spherical by the counted ones."""
    augmented = np.column_stack([np.ones(len(cloud)), cloud])
    moments = (augmented.T * counts) @ augmented
    moments += 1e-9 * np.diag(np.diag(moments) + counts.sum())
    return np.linalg.solve(np.linalg.cholesky(moments), augmented.T).T[:, 1:]


def _along_skew(cloud: Floats, counts: Floats) -> Floats:
    """Distances from the median in the most skewed direction, where a one-sided cluster shows."""
    u = _whiten(cloud, counts)
    size = np.sum(u * u, axis=1)
    for _ in range(6):
        direction = (counts * size) @ u
        projection = u @ direction / max(float(np.linalg.norm(direction)), 1e-150)
        size = projection**2
    return np.asarray(np.abs(projection - quantile(projection, counts, counts.sum() / 2)))


def deterministic_starts(design: Design, rows: Rows) -> Iterator[State]:
    """Huber fits to four halves of the rows, each tightened by concentration steps, and to all of them."""
    c, table = rows.counts, np.column_stack([rows.x @ design.from_standard, rows.y])
    lengths = np.sum(table**2, axis=1)
    cloud = table[:, [*np.flatnonzero(design.continuous[:-1]), design.p]].clip(-1e3, 1e3)

    def nearest(distance: Floats) -> Floats:
        return c * (distance <= quantile(distance, c, (c.sum() + design.p) / 2) * (1 + 1e-9))

    def mahalanobis(half: Floats) -> Floats:
        return np.asarray(np.sum(_whiten(cloud, half) ** 2, axis=1))

    halves = [nearest(d) for d in (lengths, np.abs(rows.y), mahalanobis(c), _along_skew(cloud, c))]
    for _ in range(3):
        halves = [nearest(mahalanobis(half)) for half in halves]
    huber = Criterion(Loss(LossKind.HUBER, 1), Loss(LossKind.HUBER, 1), ScaleRule.MEDIAN)
    for half in [*halves, c]:
        # The other rows keep a trace of weight, which settles any level that the half lacks.
        counts = np.where(half > 0, half, c * 1e-3 / (1 + lengths / design.p))
        yield reweight(design, rows._replace(counts=counts), huber, State(np.zeros(design.p)), 4)
