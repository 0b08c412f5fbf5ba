"""A compiled mixture to first order, by central differences of its compiled E and M steps.

Each difference is a fraction of the component's own width, so the Jacobian is good to about 1e-10 in any
units. An analytic one would cost as much: both grow as the rows times the square of the parameters.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .._engine import Counts, Flags, Floats, Replicates
from .._results import lazy

if TYPE_CHECKING:
    from .mixture import Mixture

STEP = 2e-5


def _differentiate(function: Callable[[Floats], Floats], point: Floats, directions: Floats) -> Floats:
    """One column for each row of `directions`."""
    return np.array([function(point + step) - function(point - step) for step in STEP * directions]).T / (2 * STEP)


class MixtureLinearised:
    """See `robustboot._engine.MixtureLinearisation`."""

    def __init__(self, mixture: "Mixture") -> None:
        self.mixture, self.theta, self.units = mixture, mixture.theta, mixture.units()
        self.undetermined: Flags = np.isinf(mixture.estimate)

    @lazy
    def jacobian(self) -> Floats:
        """In natural units."""
        mixture = self.mixture
        slopes = _differentiate(lambda at: mixture.maximise(at, mixture.sums(at)), self.theta, np.diag(self.units))
        # A df at the normal limit stays there: it is no parameter.
        fixed = np.concatenate([np.zeros(len(self.theta) - len(self.undetermined), bool), self.undetermined])
        slopes[fixed] = slopes[:, fixed] = 0
        return slopes / self.units[:, None]

    @lazy
    def _correction(self) -> Floats:
        """(I - J)^-1"""
        inverse = np.linalg.inv(np.eye(len(self.theta)) - self.jacobian)
        return np.asfortranarray(inverse * self.units[:, None] / self.units)

    def prepare(self) -> None:
        self._correction  # noqa: B018

    def _statistics(self, start: int, stop: int) -> Floats:
        """The rows' sufficient statistics, as (sums, rows)."""
        terms = self.mixture.row_terms(start, stop)
        d = terms.shape[1] - 4
        columns = np.concatenate([terms[:, :d], np.ones_like(terms[:, :1])], axis=1)
        a, b = np.tril_indices(d + 1)
        moments = (columns * terms[:, d, None])[:, a] * columns[:, b]
        return np.concatenate([moments, terms[:, d + 1 :]], axis=1).reshape(-1, stop - start)

    @lazy
    def _by_sums(self) -> Floats:
        """The derivatives of the user's values by the sums, through the fixed point."""
        mixture, k = self.mixture, self.mixture.spec.n_components
        sums, d = mixture.sums(self.theta), mixture.row_terms(0, 1).shape[1] - 4
        widths = np.column_stack([self.units[k : k + k * d].reshape(k, d), np.ones(k)])
        a, b = np.tril_indices(d + 1)
        # The likelihood is flat in a large df, so its score must move by little.
        flat = np.exp(-2 * self.theta[-k:].clip(0, 10)) if mixture.spec.free_df else np.ones(k)
        sizes = np.column_stack([widths[:, a] * widths[:, b], np.ones(k), flat, flat])
        sizes = (sizes * sums.reshape(k, -1)[:, [-3]]).ravel()
        step = _differentiate(lambda at: mixture.maximise(self.theta, at), sums, np.diag(sizes)) / sizes
        with np.errstate(invalid="ignore"):
            shown = _differentiate(lambda at: mixture.describe(at[None])[0], self.theta, np.diag(self.units))
        return np.where(self.undetermined[:, None], 0, shown / self.units) @ self._correction @ step

    def influence(self, start: int, stop: int, adjusted: bool = False) -> Floats:
        return self._by_sums @ self._statistics(start, stop)

    @lazy
    def _root(self) -> Floats:
        counts, k = self.mixture.counts, len(self._by_sums)
        root, step = np.zeros((k, k)), max(4 * k, 2**18 // k)
        for start in range(0, len(counts), step):
            roots = np.sqrt(counts[start : start + step])
            root = np.asarray(
                np.linalg.qr(np.vstack([root, (self.influence(start, start + len(roots)) * roots).T]), mode="r")
            )
        return root.T

    def root(self, adjusted: bool) -> Floats:
        return self._root

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        return self.mixture.one_step(counts, self._correction.T if corrected else None)
