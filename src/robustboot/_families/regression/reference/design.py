"""The data in units that cost no digits, and weighted least squares on them."""

from typing import NamedTuple

import numpy as np

from robustboot._kernels.parallel import check_stop
from robustboot._solve.reference.random import uniforms
from robustboot._types import Flags, Floats

EPSILON = float(np.finfo(np.float64).eps)
FARTHEST = 1e100
LONGEST_OCTAVES = 256
SMALLEST = float(np.finfo(np.float64).smallest_normal)


class Rows(NamedTuple):
    x: Floats
    y: Floats
    counts: Floats
    leverage: Floats


def quantile(values: Floats, counts: Floats, below: float) -> float:
    """The value with rows of total count `below` under it, or the mean of the two on either side."""
    order = np.argsort(values[counts > 0])
    ranked, reached = values[counts > 0][order], np.cumsum(counts[counts > 0][order])
    lower, upper = np.minimum([reached.searchsorted(below), reached.searchsorted(below, "right")], len(ranked) - 1)
    return float(ranked[lower] / 2 + ranked[upper] / 2)


def lower_median(values: Floats, counts: Floats) -> float:
    return quantile(values, counts, counts.sum() / 2 * (1 - 1e-9))


def _centre_and_spread(column: Floats, counts: Floats, centred: bool) -> tuple[float, float]:
    centre = lower_median(column, counts) if centred else 0.0
    return centre, lower_median(np.abs(column - centre), counts)


def _from_sample(column: Floats, centred: bool) -> tuple[float, float] | None:
    """The median and the median absolute deviation of 255 rows, if they leave no doubt and suit all the rows."""
    some = column[(np.arange(255) * 0.6180339887498949 % 1 * len(column)).astype(int)]
    centre, spread = _centre_and_spread(some, np.ones(255), centred)
    sizes, reach = np.abs(some - centre), spread if centred else spread / 100
    below = [np.mean(column < centre - reach), np.mean(column < centre), np.mean(column <= centre + reach)]
    fullest = np.diff([0, *below, 1]).max() if centred else below[2] - below[0]
    doubtful = max(np.mean(sizes <= spread / 100), np.mean(sizes > spread * 100)) > 0.3
    return None if doubtful or fullest >= 0.5 else (centre, spread)


def locate(column: Floats, counts: Floats | None, centred: bool) -> tuple[float, float, bool]:
    """A centre and a positive unit to precondition by, and whether no one value (or zero) fills half the rows."""
    if counts is None and len(column) > 255 and (sampled := _from_sample(column, centred)):
        return sampled[0], max(sampled[1], SMALLEST), True
    c = np.ones(len(column)) if counts is None else counts
    centre, spread = _centre_and_spread(column, c, centred)
    sizes = np.abs(column - centre)
    if spread == 0 and (away := c * (sizes > 0)).any():
        return centre, max(quantile(sizes, away, away.sum() / 4 * (1 - 1e-9)), SMALLEST), False
    top_fills_half = centred and c @ (column == column[c > 0].max()) >= c.sum() / 2
    return centre, max(spread or abs(centre) or 1.0, SMALLEST), spread > 0 and not top_fills_half


def _standardise(centred: Floats, unit: Floats, factor: Floats) -> tuple[Floats, bool]:
    """The table in these units, within reach of float64's squares, and whether any value had to be drawn in."""
    with np.errstate(over="ignore"):
        table = centred / unit * factor[:, None]
        if np.abs(table).max() <= FARTHEST:
            return table, False
        # A row with a far predictor is shortened whole: clipping its entries would change the planes through it.
        octaves = np.frexp(centred)[1] - np.frexp(unit)[1] + np.frexp(factor)[1][:, None]
        excess = np.max(octaves[:, :-1] - LONGEST_OCTAVES, axis=1, where=centred[:, :-1] != 0, initial=0)
        table = np.ldexp(centred, -excess[:, None]) / unit * factor[:, None]
    return table.clip(-FARTHEST, FARTHEST), True


class Design:
    """Columns centred and scaled by medians and, if they are nearly collinear, orthogonalised by QR."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        intercept: bool,
        counts: Floats | None,
        precisions: Floats | None,
        *,
        resistant: bool,
        plain: bool,
    ) -> None:
        table = np.column_stack([np.ones((len(y), int(intercept))), x, y])
        self.p = p = table.shape[1] - 1
        self.intercept = intercept
        self.spread_noise = 0.0  # the rounding that large rows of an exact fit pass on to the rest
        c = np.ones(len(y)) if counts is None else counts
        self.centre, self.unit, self.continuous = np.zeros(p + 1), np.ones(p + 1), np.zeros(p + 1, bool)
        self.far_predictor, huge = False, np.full(p + 1, 1e13)
        for j in range(intercept, p + 1):
            self.centre[j], self.unit[j], self.continuous[j] = locate(table[:, j], counts, intercept)
            farthest = np.abs(table[c > 0, j] - self.centre[j]).max()
            if plain and farthest / (FARTHEST / 2) > self.unit[j]:
                huge[j] *= self.unit[j] / farthest
                self.unit[j] = farthest
                self.far_predictor |= j < p
        roots = np.ones(len(y)) if precisions is None else np.sqrt(precisions)
        typical = lower_median(roots, c)
        self.scale_unit = float(self.unit[p] * typical)
        table, self.clipped = _standardise(table - self.centre, self.unit, roots / typical)
        self.largest_response = float(np.abs(table[:, p]).max())
        self.far_predictor |= bool(np.abs(table[:, :p]).max() > 1e4)
        # To pass near a row that is huge in two columns, their terms must cancel to more digits than there are.
        drowning = (np.sum(np.abs(table) > huge, axis=1) > 1) & (c > 0)
        self.dominant_row = int(drowning.argmax()) if drowning.any() and not resistant else -1

        # Far rows are shortened, so that they cannot hide a dependence or feign one.
        shortened = 1e4 / np.maximum(np.sum(table[:, :p] ** 2, axis=1) * resistant, 1e4)
        weighted = table[:, :p] * np.sqrt(c * shortened / c.sum())[:, None]
        triangle = np.asarray(np.linalg.qr(np.vstack([weighted, np.zeros((p, p))]), mode="r"))
        triangle *= np.where(np.diag(triangle) < 0, -1, 1)[:, None]
        lengths = np.linalg.norm(weighted, axis=0)
        self.from_standard = np.eye(p)
        self.dependent = self._find_dependent(triangle, lengths)
        if self.dependent.any() or self.dominant_row >= 0:
            return
        orthonormal = np.linalg.solve(triangle.T, table[:, :p].T).T
        whiten = (np.diag(triangle) < 1e-2 * lengths).any()
        self.from_standard = triangle if whiten else np.eye(p)
        self.metric = np.eye(p) if whiten else triangle.T @ triangle
        self.to_standard = np.linalg.inv(self.from_standard)
        self.to_user = (self.unit[p] / self.unit[:p])[:, None] * self.to_standard
        self.to_user[0] -= self.centre[:p] @ self.to_user
        leverage = shortened * np.sum(orthonormal**2, axis=1) / c.sum() * (c > 0)
        self.rows = Rows(orthonormal if whiten else table[:, :p], table[:, p], c, leverage)

    def _find_dependent(self, triangle: Floats, lengths: Floats) -> Flags:
        magnitudes = lengths + np.abs(self.centre / self.unit)[:-1]
        for j in range(self.p):
            relation = np.zeros(self.p)
            relation[: j + 1] = [*-np.linalg.solve(triangle[:j, :j], triangle[:j, j]), 1]
            if triangle[j, j] <= 16 * EPSILON * np.abs(relation) @ magnitudes:
                return np.asarray(self._exact_direction(relation) != 0)
        return np.zeros(self.p, bool)

    def _exact_direction(self, standard: Floats) -> Floats:
        """In the user's units, and exactly zero for a coefficient that changes by no more than rounding."""
        least = 1e-7 * np.abs(standard).max()
        change = np.where(np.abs(standard) > least, standard, 0)
        change[0] -= change @ (self.centre / self.unit)[:-1]
        return np.asarray(np.where(np.abs(change) > least, change, 0) * (self.unit[-1] / self.unit[:-1]))

    def drift(self, null: Floats) -> Floats:
        """An irregular mixture of these columns: whatever changes along any of them changes along it."""
        lengths = np.sqrt(np.sum(null * (self.metric @ null), axis=0))
        return self._exact_direction(self.to_standard @ null @ ((1 + uniforms(0, len(lengths))) / lengths))

    def noise(self, beta: Floats) -> float:
        """The residual that rounding in the user's numbers could leave in a typical row."""
        offsets = np.abs(self.centre / self.unit)
        # Offsets are subtracted exactly, so they bring the user's rounding alone, and none of ours.
        sizes = np.abs([*self.to_standard @ beta, 1])
        return float(EPSILON * (8 + 8 * sizes[:-1] @ self.continuous[:-1] + sizes @ offsets) + self.spread_noise)

    def on_plane(self, rows: Rows, beta: Floats, residuals: Floats, slack: float = 1) -> Flags:
        noise = self.noise(beta) + 8 * EPSILON * np.abs(rows.x) @ np.abs(beta)
        return np.asarray(np.abs(residuals) <= slack * noise)

    def decompose(self, x: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """B with B' X'WX B = I, and the null space of X'WX; the two are orthogonal in the design's metric."""
        check_stop()
        weighted = x * np.sqrt(weights)[:, None]
        lengths = np.maximum(np.linalg.norm(weighted, axis=0), 1e-5 * np.sqrt(np.diag(self.metric)))
        _, singular, vt = np.linalg.svd(np.vstack([weighted / lengths, np.zeros((self.p, self.p))]), False)
        full, v = singular > 1e-6, vt.T / lengths[:, None]
        basis, null = v[:, full] / singular[full], v[:, ~full]
        if null.size:
            basis = basis - null @ np.linalg.solve(null.T @ self.metric @ null, null.T @ self.metric @ basis)
        return basis, null

    def least_squares(self, x: Floats, r: Floats, weights: Floats) -> Floats:
        """(X'WX)^-1 X'Wr; where that is not unique, the solution that moves the fitted values least."""
        basis, _ = self.decompose(x, weights)
        return basis @ (basis.T @ (x.T @ (weights * r)))
