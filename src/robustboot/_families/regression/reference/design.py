"""The data in units that cost no digits, and weighted least squares on them."""

import numpy as np

from robustboot._data.design import DesignData
from robustboot._solve.reference.quantiles import FARTHEST, locate, lower_median
from robustboot._solve.reference.random import uniforms
from robustboot._types import Flags, Floats

EPSILON = float(np.finfo(np.float64).eps)
LONGEST_OCTAVES = 256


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

    def __init__(self, data: DesignData, *, resistant: bool, plain: bool) -> None:
        intercept, counts, precisions = data.intercept, data.rows.counts_or_ones(), data.rows.precisions
        table = np.column_stack([np.ones((len(counts), int(intercept))), data.x, data.y])
        self.p: int = table.shape[1] - 1
        p = self.p
        self.intercept = intercept
        self.spread_noise = 0.0  # the rounding that large rows of an exact fit pass on to the rest
        self.centre, self.unit, self.continuous = np.zeros(p + 1), np.ones(p + 1), np.zeros(p + 1, bool)
        self.far_predictor, huge = False, np.full(p + 1, 1e13)
        for j in range(intercept, p + 1):
            self.centre[j], self.unit[j], self.continuous[j] = locate(table[:, j], counts, intercept)
            farthest = np.abs(table[counts > 0, j] - self.centre[j]).max()
            if plain and farthest / (FARTHEST / 2) > self.unit[j]:
                huge[j] *= self.unit[j] / farthest
                self.unit[j] = farthest
                self.far_predictor |= j < p
        roots = np.ones(len(counts)) if precisions is None else np.sqrt(precisions)
        typical = lower_median(roots, counts)
        self.scale_unit = float(self.unit[p] * typical)
        table, self.clipped = _standardise(table - self.centre, self.unit, roots / typical)
        self.largest_response = float(np.abs(table[:, p]).max())
        self.far_predictor |= bool(np.abs(table[:, :p]).max() > 1e4)
        # To pass near a row that is huge in two columns, their terms must cancel to more digits than there are.
        dominant = (np.sum(np.abs(table) > huge, axis=1) > 1) & (counts > 0)
        self.dominant_row = int(dominant.argmax()) if dominant.any() and not resistant else -1

        # Far rows are shortened, so that they cannot hide a dependence or feign one.
        shortened = 1e4 / np.maximum(np.sum(table[:, :p] ** 2, axis=1) * resistant, 1e4)
        weighted = table[:, :p] * np.sqrt(counts * shortened / counts.sum())[:, None]
        triangle = np.asarray(np.linalg.qr(np.vstack([weighted, np.zeros((p, p))]), mode="r"))
        triangle *= np.where(np.diag(triangle) < 0, -1, 1)[:, None]
        lengths = np.linalg.norm(weighted, axis=0)
        self.from_standard = np.eye(p)
        self.dependent = self._find_dependent(triangle, lengths)
        if self.dependent.any() or self.dominant_row >= 0:
            return
        whiten = (np.diag(triangle) < 1e-2 * lengths).any()
        self.from_standard = triangle if whiten else np.eye(p)
        self.metric_root = np.eye(p) if whiten else triangle
        self.metric = self.metric_root.T @ self.metric_root
        self.to_standard = np.linalg.inv(self.from_standard)
        self.to_user = (self.unit[p] / self.unit[:p])[:, None] * self.to_standard
        self.to_user[0] -= self.centre[:p] @ self.to_user
        self.x = np.linalg.solve(triangle.T, table[:, :p].T).T if whiten else table[:, :p]
        self.y = table[:, p]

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
        return self._exact_direction(self.to_standard @ null @ (1 + uniforms(0, null.shape[1])))

    def noise(self, beta: Floats) -> float:
        """The residual that rounding in the user's numbers could leave in a typical row."""
        offsets = np.abs(self.centre / self.unit)
        # Offsets are subtracted exactly, so they bring the user's rounding alone, and none of ours.
        sizes = np.abs([*self.to_standard @ beta, 1])
        return float(EPSILON * (8 + 8 * sizes[:-1] @ self.continuous[:-1] + sizes @ offsets) + self.spread_noise)

    def rounding(self, beta: Floats) -> Floats:
        """Of each fitted value."""
        return np.asarray(8 * EPSILON * np.abs(self.x) @ np.abs(beta))

    def residuals(self, beta: Floats) -> Floats:
        return self.y - self.x @ beta

    def on_plane(self, beta: Floats, residuals: Floats, slack: float = 1) -> Flags:
        return np.asarray(np.abs(residuals) <= slack * (self.noise(beta) + self.rounding(beta)))

    def gram(self, weights: Floats) -> Floats:
        return (self.x.T * weights) @ self.x

    def decompose(self, gram: Floats) -> tuple[Floats, Floats]:
        """B with B' G B = I, and the null space of G: orthonormal in the design's metric, and orthogonal to B."""
        lengths = np.sqrt(np.maximum(np.diag(gram), 1e-10 * np.diag(self.metric)))
        values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
        full, vectors = values > 1e-12, vectors / lengths[:, None]
        basis, null = vectors[:, full] / np.sqrt(values[full]), vectors[:, ~full]
        if null.size:
            null = np.linalg.solve(self.metric_root, np.linalg.qr(self.metric_root @ null)[0])
            basis = basis - null @ (null.T @ self.metric @ basis)
        return basis, null

    def solve(self, gram: Floats, score: Floats) -> Floats:
        """G^-1 score; where that is not unique, the solution that moves the fitted values least."""
        basis, _ = self.decompose(gram)
        return basis @ (basis.T @ score)

    def least_squares(self, r: Floats, weights: Floats) -> Floats:
        return self.solve(self.gram(weights), self.x.T @ (weights * r))
