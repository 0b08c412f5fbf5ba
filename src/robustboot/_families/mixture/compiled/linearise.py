"""A compiled mixture to first order, from its missing information (Louis 1982).

In whitened coordinates, scaled so that the complete-data information is I, EM's Jacobian J is symmetric, and a row's
influence is (I - J)^-1 times its score. With t a row's probability of a component, s its score there, u its t weight,
and u q the part of s that is proportional to u, each row adds to J

    the covariance of s over the components, under t        for its unseen label,
    2 t / (df + d) (u q)(u q)' for each component           for its unseen weight.

A free df adds one row and column. So J = U' diag(signs) U, where U has a few rows for each of the data's. Where those
are fewer than the parameters, Woodbury's identity gives (I - J)^-1 from U U', and J is never formed.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustboot._families.mixture.spec import Covariance, at_a_bound
from robustboot._results import lazy
from robustboot._solve.protocol import Replicates
from robustboot._types import Counts, Flags, Floats

from .axes import Axes
from .tiled import gram, invert, product, spans

if TYPE_CHECKING:
    from .solution import Mixture

MAX_DENSE = 512  # up to this many parameters, each linear map is kept as one matrix
BLOCK_VALUES = 2**15
RIDGE = 1e-14  # components that coincide get huge errors, not a singular matrix
WEIGHT, SHARE, DF_SCORE, DF_CURVATURE = range(-4, 0)  # the last of a component's sums


class Terms(NamedTuple):
    """Of some rows, each with the components first and the rows last."""

    shares: Floats  # t
    weights: Floats  # u
    distances: Floats  # squared
    moments: Floats  # u q
    scores: Floats  # s


class MixtureLinearised:
    """See `..spec.MixtureLinearisation`."""

    def __init__(self, mixture: "Mixture") -> None:
        self.mixture, self.spec, self.counts = mixture, mixture.spec, mixture.counts
        self.undetermined: Flags = at_a_bound(mixture.spec, mixture.estimate)
        k = self.spec.n_components
        self._size, self._rank = len(mixture.theta), len(self.counts) * (k - 1 + k * (self.spec.df > 0))

    @lazy
    def _axes(self) -> Axes:
        return Axes(self.mixture)

    @lazy
    def _sums(self) -> Floats:
        return self.mixture.sums(self.counts).reshape(self._axes.k, -1)

    @lazy
    def _df(self) -> Floats:
        axes = self._axes
        return np.exp(axes.theta[axes.dfs, None]) if self.spec.free_df else np.full((axes.k, 1), self.spec.df)

    @lazy
    def _free(self) -> Flags:
        """A df at a bound stays there: it is no parameter."""
        return ~self.undetermined[-self._axes.k :]

    def _df_information(self) -> Floats:
        """What the M step divides a df's score by, read from its step for a score that leads away from the bounds."""
        axes, sums = self._axes, self._sums.copy()
        sums[:, DF_SCORE] = np.copysign(sums[:, DF_CURVATURE] / 2, 30 - self._df[:, 0])
        steps = (self.mixture.maximise(sums.ravel()) - axes.theta)[axes.dfs]
        return np.asarray(np.divide(sums[:, DF_SCORE], steps, out=np.ones(axes.k), where=self._free & (steps != 0)))

    @lazy
    def _halves(self) -> Floats:
        """For each entry of a scatter, half the derivative of the log determinant."""
        axes = self._axes
        return np.asarray(axes.diagonal * (axes.d / 2 if axes.covariance == Covariance.SPHERICAL else 0.5))

    @lazy
    def _scale(self) -> Floats:
        """The complete-data information to the power -1/2, as a column."""
        axes, shares = self._axes, self._sums[:, [SHARE]]
        own = [shares, self._sums[:, [WEIGHT] * axes.d], shares * np.where(axes.diagonal, self._halves, 1)]
        if self.spec.free_df:
            own.append(self._df_information()[:, None])
        return axes.pool(np.hstack(own)[:, :, None]) ** -0.5

    def _terms(self, rows: slice) -> Terms:
        axes, d, df = self._axes, self._axes.d, self._df
        table = self.mixture.row_terms(rows.start, rows.stop) * (self.counts[rows] > 0)  # one never drawn may overflow
        whitened, shares = axes.whiteners @ table[:, :d], table[:, SHARE]
        distances = np.einsum("jai,jai->ji", whitened, whitened)
        weights = (df + d) / (df + distances) if self.spec.df else np.ones_like(shares)
        scale, moments = self._scale[axes.places], np.zeros((*axes.places.shape, shares.shape[1]))
        moments[:, 1 : 1 + d], moments[:, axes.own_scatter] = whitened, axes.products(whitened)
        if self.spec.df:
            moments *= weights[:, None]
        moments *= scale
        offsets = np.zeros_like(scale)
        offsets[:, 0], offsets[:, axes.own_scatter, 0] = 1, -self._halves
        scores = moments + offsets * scale
        if self.spec.free_df:
            np.divide(
                table[:, DF_SCORE] * scale[:, -1], shares, scores[:, -1], where=self._free[:, None] & (shares > 0)
            )
        return Terms(shares, weights, distances, moments, scores)

    def _blocks(self) -> list[slice]:
        return spans(len(self.counts), max(256, BLOCK_VALUES // self._axes.places.size // 8 * 8))

    def _weight_terms(self, terms: Terms, counts: Floats) -> Floats:
        return np.asarray(terms.moments * np.sqrt(terms.shares * counts * (2 / (self._df + self._axes.d)))[:, None])

    def _by_df(self, terms: Terms, counts: Floats) -> Floats:
        """The derivatives of these rows' scores by each component's log df."""
        factors = terms.shares * counts * (1 - terms.weights) * (self._df / (self._df + self._axes.d))
        return np.asarray(terms.moments @ factors[:, :, None])

    def _df_rows(self, by_df: Floats) -> Floats:
        """Rows of U for the dfs: the first half count negatively, as w e' + e w' is a difference of two squares."""
        axes, scale = self._axes, self._scale[self._axes.dfs, 0]
        own = by_df[:, :, 0] * scale[:, None]
        own[:, -1] = (1 - self._sums[:, DF_CURVATURE] * scale**2) / 2
        w, e = np.zeros((2, axes.k, self._size))
        w[np.arange(axes.k)[:, None], axes.places], e[:, axes.dfs] = own, np.eye(axes.k)
        return np.vstack([(w - e)[self._free], (w + e)[self._free]]) / 2**0.5

    def _sum_over_rows(self) -> Floats:
        """J itself. The covariance of s is taken as a mean square less a squared mean, of which only that is dense."""
        axes, jacobian = self._axes, np.zeros((self._size, self._size))
        by_df = np.zeros((*axes.places.shape, 1))
        for rows in self._blocks():
            terms, counts = self._terms(rows), self.counts[rows]
            parts = [self._weight_terms(terms, counts)] if self.spec.df else []
            if axes.k > 1:
                parts.append(terms.scores * np.sqrt(terms.shares * counts)[:, None])
                mean = axes.pool(parts[-1] * np.sqrt(terms.shares)[:, None])
                for tile in spans(self._size):
                    jacobian[tile] -= mean[tile] @ mean.T
            for places, *own in zip(axes.places, *parts, strict=True):
                for tile in spans(len(places)):
                    jacobian[places[tile, None], places] += sum(part[tile] @ part.T for part in own)
            if self.spec.free_df:
                by_df += self._by_df(terms, counts)
        if self.spec.free_df:
            negative, positive = np.split(self._df_rows(by_df), 2)
            for tile in spans(self._size):
                jacobian[tile] += positive.T[tile] @ positive - negative.T[tile] @ negative
        return jacobian

    def _label_terms(self, terms: Terms, counts: Floats) -> Iterator[Floats]:
        """The covariance of s as one square for each component after the first, by Welford's update."""
        mean, total = np.zeros((self._size, len(counts))), np.zeros(len(counts))
        for j, (places, shares, scores) in enumerate(zip(self._axes.places, terms.shares, terms.scores, strict=True)):
            gap, fraction = -mean, shares / np.maximum(total + shares, 1e-300)
            gap[places] += scores
            if j:
                yield gap * np.sqrt(counts * total * fraction)
            mean += gap * fraction
            total += shares

    @lazy
    def _factor(self) -> tuple[Floats, Floats]:
        """U and its signs. The negative rows come first, so that `invert` meets only definite tiles after them."""
        axes, n_free = self._axes, int(self._free.sum()) * self.spec.free_df
        factor, by_df = np.zeros((2 * n_free + self._rank, self._size)), np.zeros((*axes.places.shape, 1))
        for rows in self._blocks() if self._rank else []:
            terms, counts = self._terms(rows), self.counts[rows]
            slots = iter(factor[2 * n_free :].reshape(-1, len(self.counts), self._size)[:, rows])
            for columns in self._label_terms(terms, counts) if axes.k > 1 else []:
                next(slots)[:] = columns.T
            if self.spec.df:
                for places, own, slot in zip(axes.places, self._weight_terms(terms, counts), slots, strict=True):
                    slot[:, places] = own.T
            if n_free:
                by_df += self._by_df(terms, counts)
        if n_free:
            factor[: 2 * n_free] = self._df_rows(by_df)
        return factor, np.where(np.arange(len(factor)) < n_free, -1.0, 1.0)

    @property
    def _in_row_space(self) -> bool:
        return self._rank < self._size

    @lazy
    def jacobian(self) -> Floats:
        """J or, in row space, diag(signs) U U', which has the same eigenvalues but for zeros."""
        if not self._in_row_space:
            return self._sum_over_rows()
        factor, signs = self._factor
        reduced = gram(factor)
        reduced *= signs[:, None]
        return reduced

    @lazy
    def _inverse(self) -> Floats:
        matrix = np.empty_like(self.jacobian)
        for tile in spans(len(matrix)):
            matrix[tile] = -self.jacobian[tile]
        matrix.flat[:: len(matrix) + 1] += 1 + RIDGE
        return invert(matrix)

    def _solve(self, columns: Floats) -> Floats:
        """(I - J)^-1 columns, back in unscaled coordinates."""
        if not self._in_row_space:
            return product(self._inverse, columns) * self._scale
        factor, signs = self._factor
        solved = product(factor.T, product(self._inverse, signs[:, None] * product(factor, columns)))
        solved += columns
        return np.multiply(solved, self._scale, out=solved)

    def _correct(self, steps: Floats) -> Floats:
        """(I - J)^-1 steps, in theta's coordinates."""
        solved = self._solve(self._axes.from_theta(np.asarray(steps)) / self._scale)
        return np.ascontiguousarray(self._axes.to_theta(solved))

    @lazy
    def _correction(self) -> Floats:
        return self._correct(np.eye(self._size))

    @lazy
    def _by_scores(self) -> Floats:
        return self._axes.to_values(self._solve(np.eye(self._size)))

    def prepare(self) -> None:
        _ = self._correction if self._size <= MAX_DENSE else (self._inverse, self._scale)

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        axes, (shares, weights, distances, _, scores) = self._axes, self._terms(slice(start, stop))
        scores = axes.pool(np.multiply(scores, shares[:, None], out=scores))
        values = self._by_scores @ scores if self._size <= MAX_DENSE else axes.to_values(self._solve(scores))
        if adjusted:
            # A row's leverage on a typical coordinate's mean and variance, averaged over its components.
            parts = shares**2 * weights * (1 + distances / axes.d)
            values /= 1 - np.minimum((1 / self._sums[:, WEIGHT]) @ parts, 0.5)
        return values

    def root(self, adjusted: bool) -> Floats:
        parts: list[Floats] = []
        for rows in self._blocks():
            parts.append((self.influence(rows.start, rows.stop, adjusted) * np.sqrt(self.counts[rows])).T)
            if sum(map(len, parts)) > 3 * self._size:
                parts = [np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))]
        return np.vstack(parts).T

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        if not corrected:
            return self.mixture.one_step(counts, None)
        return self.mixture.one_step(counts, self._correction if self._size <= MAX_DENSE else self._correct)
