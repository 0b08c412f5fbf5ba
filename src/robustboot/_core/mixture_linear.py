"""A compiled mixture to first order, by central differences of its compiled E and M steps.

Each difference is a fraction of the component's width along one of its own axes, so the Jacobian is good to about
1e-10 in any units. An analytic one would cost as much: both grow as the rows times the square of the parameters.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .._engine import Counts, Covariance, Flags, Floats, Replicates, at_a_bound
from .._results import lazy

if TYPE_CHECKING:
    from .mixture import Mixture


def _differentiate(function: Callable[[Floats], Floats], point: Floats, directions: Floats, step: float) -> Floats:
    """One column for each row of `directions`."""
    return np.array([function(point + move) - function(point - move) for move in step * directions]).T / (2 * step)


class MixtureLinearised:
    """See `robustboot._engine.MixtureLinearisation`."""

    def __init__(self, mixture: "Mixture") -> None:
        self.mixture, self.theta, self.counts = mixture, mixture.theta, mixture.counts
        self.whiteners = mixture.whiteners()
        self.undetermined: Flags = at_a_bound(mixture.spec, mixture.estimate)

    @lazy
    def roots(self) -> Floats:
        """The Cholesky factors of the covariances."""
        return np.asarray(np.tril(np.linalg.inv(self.whiteners)), np.float64)

    @lazy
    def _step(self) -> float:
        """It balances curvature against rounding, which grows for a thin or a distant component."""
        k, d, _ = self.roots.shape
        sizes = np.abs(self.whiteners)
        thinness = (sizes @ np.abs(self.roots)).max()
        distance = (sizes @ np.abs(self.theta[k : k + k * d]).reshape(k, d, 1)).max()
        return float(np.clip(1e-16 * max(thinness**2, distance), 1e-14, 1e-4) ** (1 / 3))

    @lazy
    def _axes(self) -> Floats:
        """In columns, a change for each parameter that moves a component by about its own width."""
        spec, (k, d, _) = self.mixture.spec, self.roots.shape
        axes, (a, b), first = np.eye(len(self.theta)), np.tril_indices(d), k + k * d
        for j, root in enumerate(self.roots):
            means = slice(k + j * d, k + (j + 1) * d)
            axes[means, means] = root
            if spec.covariance == Covariance.FULL or (spec.covariance == Covariance.TIED and j == 0):
                scatter = slice(first + j * len(a), first + (j + 1) * len(a))
                shears = (b[:, None] == b) * root[a[:, None], a] / root[b, b]
                axes[scatter, scatter] = np.where(a == b, np.eye(len(a)), shears)
        if spec.free_df:  # a large df matters only through its inverse
            sizes = np.maximum(1, np.exp(self.theta[-k:]) / 100)
            axes[-k:, -k:] = np.diag(np.where(self.undetermined[-k:], 1, sizes))
        return axes

    @lazy
    def _onto_axes(self) -> Floats:
        return np.asarray(np.linalg.inv(self._axes), np.float64)

    @lazy
    def jacobian(self) -> Floats:
        """Along the axes."""
        mixture = self.mixture
        slopes = _differentiate(lambda at: mixture.maximise(at, mixture.sums(at)), self.theta, self._axes.T, self._step)
        # A df at a bound stays there: it is no parameter.
        fixed = np.concatenate([np.zeros(len(self.theta) - len(self.undetermined), bool), self.undetermined])
        slopes[fixed] = slopes[:, fixed] = 0
        return self._onto_axes @ slopes

    @lazy
    def _correction(self) -> Floats:
        """(I - J)^-1"""
        return np.asfortranarray(self._axes @ np.linalg.solve(np.eye(len(self.theta)) - self.jacobian, self._onto_axes))

    def prepare(self) -> None:
        self._correction  # noqa: B018

    @lazy
    def _sums(self) -> Floats:
        """As (components, sums): the moments, whose last is the total weight, and then three extra."""
        return self.mixture.sums(self.theta).reshape(self.mixture.spec.n_components, -1)

    @lazy
    def _by_statistics(self) -> Floats:
        """The derivatives of the user's values by the sums of whitened rows, through the fixed point."""
        mixture, (k, d, _) = self.mixture, self.roots.shape
        a, b = np.tril_indices(d + 1)
        # The likelihood is flat in a large df, so its score must move by little.
        flat = np.exp(-2 * self.theta[-k:].clip(0, 10)) if mixture.spec.free_df else np.ones(k)
        sizes = np.column_stack([np.ones((k, len(a) + 1)), flat, flat]) * self._sums[:, [-3]]
        directions = np.zeros((*sizes.shape, *sizes.shape))
        for j in range(k):
            root, own = np.eye(d + 1), np.eye(len(a) + 3)
            root[:d, :d] = self.roots[j]
            own[:-3, :-3] = (root[a][:, a] * root[b][:, b] + (a != b) * root[a][:, b] * root[b][:, a]).T
            directions[j, :, j] = own * sizes[j, :, None]
        step = _differentiate(
            lambda at: mixture.maximise(self.theta, at),
            self._sums.ravel(),
            directions.reshape(sizes.size, -1),
            self._step,
        )
        with np.errstate(invalid="ignore"):
            shown = _differentiate(lambda at: mixture.describe(at[None])[0], self.theta, self._axes.T, self._step)
        shown[self.undetermined] = 0
        return np.asarray(shown @ self._onto_axes @ self._correction @ step / sizes.ravel())

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        terms = self.mixture.row_terms(start, stop) * (self.counts[start:stop] > 0)  # one never drawn may overflow
        d = self.roots.shape[1]
        whitened, weights, extra = self.whiteners @ terms[:, :d], terms[:, d, None], terms[:, d + 1 :]
        columns = np.concatenate([whitened, np.ones_like(weights)], axis=1)
        a, b = np.tril_indices(d + 1)
        statistics = np.concatenate([(columns * weights)[:, a] * columns[:, b], extra], axis=1)
        values = self._by_statistics @ statistics.reshape(-1, stop - start)
        if adjusted:
            # A row's leverage on a typical coordinate's mean and variance, averaged over its components.
            parts = weights[:, 0] * (1 + np.mean(whitened**2, axis=1)) * extra[:, 0]
            values /= 1 - np.minimum((1 / self._sums[:, -4]) @ parts, 0.5)
        return values

    def _root(self, adjusted: bool) -> Floats:
        k = len(self._by_statistics)
        root, step = np.zeros((k, k)), max(4 * k, 2**18 // k)
        for start in range(0, len(self.counts), step):
            roots = np.sqrt(self.counts[start : start + step])
            scores = self.influence(start, start + len(roots), adjusted) * roots
            root = np.asarray(np.linalg.qr(np.vstack([root, scores.T]), mode="r"))
        return root.T

    @lazy
    def _plain_root(self) -> Floats:
        return self._root(False)

    @lazy
    def _adjusted_root(self) -> Floats:
        return self._root(True)

    def root(self, adjusted: bool) -> Floats:
        return self._adjusted_root if adjusted else self._plain_root

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        return self.mixture.one_step(counts, self._correction.T if corrected else None)
