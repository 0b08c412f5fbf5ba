"""A mixture on counted rows, and its four bootstraps."""

from collections.abc import Callable

import numpy as np

from .._engine import Counts, Covariance, Floats, MixtureSpec, Replicates, Status
from .._results import lazy
from ._components import Components, constrain, describe, em_step, memberships, unconstrain, widths
from ._design import FARTHEST, Rows, locate
from ._em import best_of_starts, converge
from ._random import child_key
from ._student import df_curvature, df_score


class Mixture:
    """See `robustboot._engine.MixtureSolution`."""

    def __init__(self, x: Floats, counts: Floats | None, spec: MixtureSpec, seed: int, workers: int) -> None:
        c = np.ones(len(x)) if counts is None else counts
        self.spec = spec
        self.centre, self.unit, _ = np.transpose([locate(column, counts, True) for column in x.T])
        if spec.covariance == Covariance.SPHERICAL:
            self.unit[:] = self.unit.max()
        with np.errstate(over="ignore"):
            standard = ((x - self.centre) / self.unit).clip(-FARTHEST, FARTHEST)
        self.rows = Rows(standard, np.zeros(len(x)), c, np.zeros(len(x)))
        self.components, self.status, _, self.n_iter = best_of_starts(self.rows, spec, seed)
        self.estimate = self.report(self.components)
        self.log_likelihood = float(c @ (memberships(standard, *self.components)[0] - np.log(self.unit).sum()))

    def report(self, components: Components) -> Floats:
        return describe(self.spec, components, self.centre, self.unit)

    def linearise(self, correct_scale: bool) -> "Linearised":
        return Linearised(self)

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        values, statuses = np.full((len(counts), len(self.estimate)), np.nan), np.zeros(len(counts), np.uint8)
        for b, resample in enumerate(counts):
            rows = self.rows._replace(counts=resample.astype(np.float64))
            if seed is None:
                run = converge(rows, self.spec, self.components, 1e-11, self.spec.max_iter)
            else:
                run = best_of_starts(rows, self.spec, child_key(seed, first + b))
            statuses[b] = run.status
            if run.status == Status.OK:
                values[b] = self.report(run.components)
        return values, statuses


def _slope(function: Callable[[float], Floats], step: float) -> Floats:
    """The derivative at zero, by a difference of fourth order."""
    near, far = function(step) - function(-step), function(2 * step) - function(-2 * step)
    return np.asarray((8 * near - far) / (12 * step))


class Linearised:
    """See `robustboot._engine.MixtureLinearisation`. Everything is a numerical derivative of g(theta; c)."""

    def __init__(self, fit: Mixture) -> None:
        self.fit, self.theta = fit, unconstrain(fit.spec, fit.components)
        self.widths, self.undetermined = widths(fit.spec, fit.components), np.isinf(fit.estimate)

    def _g(self, theta: Floats, counts: Floats) -> tuple[Floats, bool]:
        spec, x = self.fit.spec, self.fit.rows.x
        components, collapsed, _ = em_step(x, counts, constrain(spec, x.shape[1], theta), spec)
        return unconstrain(spec, components), collapsed

    def _report(self, theta: Floats) -> Floats:
        return self.fit.report(constrain(self.fit.spec, self.fit.rows.x.shape[1], theta))

    def _along(self, function: Callable[[Floats], Floats], direction: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(_slope(lambda t: function(self.theta + t * direction), 1e-4))

    @lazy
    def jacobian(self) -> Floats:
        def g(theta: Floats) -> Floats:
            return self._g(theta, self.fit.rows.counts)[0]

        fixed = np.concatenate([np.zeros(len(self.theta) - len(self.undetermined), bool), self.undetermined])
        directions = np.diag(self.widths * ~fixed)
        return np.array([self._along(g, direction) * ~fixed for direction in directions]).T / self.widths[:, None]

    def prepare(self) -> None:
        self.jacobian  # noqa: B018

    def _correct(self, change: Floats) -> Floats:
        """(I - J)^-1 change, for changes in columns."""
        widths = self.widths[:, None]
        return np.linalg.solve(np.eye(len(widths)) - self.jacobian, change / widths) * widths

    @lazy
    def _influence(self) -> Floats:
        # g feels the counts only through these sums, so it is enough to move them along each.
        rows, spec, components = self.fit.rows, self.fit.spec, self.fit.components
        _, probabilities, distances = memberships(rows.x, *components)
        d, statistics = rows.x.shape[1], []
        a, b = np.tril_indices(d + 1)
        for mean, df, share, distance in zip(
            components.means, components.df, probabilities.T, distances.T, strict=True
        ):
            centred = np.vstack([(rows.x - mean).T, np.ones(len(share))])
            statistics += [share, *(share * centred[a] / (1 + distance / df) * centred[b])]
            if spec.free_df:
                statistics += [share * df_score(df, distance, d), share * df_curvature(df, distance, d)]
        basis = np.linalg.qr(np.transpose(statistics))[0].T

        def by_counts(direction: Floats) -> Floats:
            return _slope(lambda t: self._g(self.theta, rows.counts + t * direction)[0], 1e-3)

        shown = np.array([self._along(self._report, direction) for direction in np.diag(self.widths)]).T
        return np.asarray(shown / self.widths @ self._correct(np.array([by_counts(row) for row in basis]).T) @ basis)

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        return self._influence[:, start:stop].copy()

    def root(self, adjusted: bool) -> Floats:
        return self._influence * np.sqrt(self.fit.rows.counts)

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        values, statuses = (
            np.full((len(counts), len(self.undetermined)), np.nan),
            np.zeros(len(counts), np.uint8),
        )
        for b, resample in enumerate(counts):
            theta, collapsed = self._g(self.theta, resample.astype(np.float64))
            if corrected:
                theta = self.theta + self._correct((theta - self.theta)[:, None])[:, 0]
            if collapsed:
                statuses[b] = Status.COLLAPSED
            else:
                values[b] = self._report(theta)
        return values, statuses
