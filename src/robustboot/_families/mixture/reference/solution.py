"""A mixture on counted rows, and its four bootstraps."""

from collections.abc import Callable

import numpy as np

from robustboot._errors import Status
from robustboot._families.mixture.spec import Covariance, MixtureSpec, at_a_bound
from robustboot._families.regression.reference.design import FARTHEST, Rows, locate
from robustboot._results import lazy
from robustboot._solve.protocol import Replicates
from robustboot._solve.reference.random import child_key
from robustboot._solve.reference.student import df_curvature, df_score
from robustboot._types import Counts, Floats

from .components import (
    Components,
    axes,
    constrain,
    describe,
    em_step,
    floored_factors,
    memberships,
    rounding,
    unconstrain,
)
from .em import best_of_starts, converge


class Mixture:
    """See `robustboot._engine.MixtureSolution`."""

    def __init__(self, x: Floats, counts: Floats | None, spec: MixtureSpec, seed: int, workers: int) -> None:
        c = np.ones(len(x)) if counts is None else counts
        self.spec = spec
        self.centre, self.unit, continuous = np.transpose([locate(column, counts, True) for column in x.T])
        if spec.covariance == Covariance.SPHERICAL:
            self.unit[:] = (self.unit * continuous).max() or self.unit.max()
        with np.errstate(over="ignore"):
            standard = ((x - self.centre) / self.unit).clip(-FARTHEST, FARTHEST)
        standard[c == 0] = 0  # a row that is never drawn may be far enough to overflow
        self.rows = Rows(standard, np.zeros(len(x)), c, np.zeros(len(x)))
        self.components, self.status, _, self.n_iter = best_of_starts(self.rows, spec, seed)
        with np.errstate(over="ignore", invalid="ignore"):  # see out_of_range
            self.estimate = self.report(self.components)
        self.log_likelihood = float(c @ (memberships(standard, *self.components)[0] - np.log(self.unit).sum()))

    @property
    def out_of_range(self) -> int:
        logs = np.log10([floored_factors(covariance)[1] for covariance in self.components.covariances])
        beyond = (np.abs(self.components.means) >= 1e80) | (logs >= 160) | (abs(logs + 2 * np.log10(self.unit)) >= 280)
        return int(min(np.nonzero(beyond)[1], default=-1))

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
        return Replicates(values, statuses)


def _slope(function: Callable[[float], Floats], step: float) -> Floats:
    """The derivative at zero, by a difference of fourth order."""
    near, far = function(step) - function(-step), function(2 * step) - function(-2 * step)
    return np.asarray((8 * near - far) / (12 * step))


class Linearised:
    """See `robustboot._engine.MixtureLinearisation`. Everything is a numerical derivative of g(theta; c)."""

    def __init__(self, fit: Mixture) -> None:
        self.fit, self.theta = fit, unconstrain(fit.spec, fit.components)
        self.axes, self.undetermined = axes(fit.spec, fit.components), at_a_bound(fit.spec, fit.estimate)
        distance = np.max(np.abs(fit.components.means) / np.sqrt(fit.components.covariances.diagonal(0, 1, 2)))
        self.step = min(2 * max(rounding(fit.components), 1e-16 * distance) ** (1 / 3), 0.05)

    def _g(self, theta: Floats, counts: Floats) -> tuple[Floats, bool]:
        spec, x = self.fit.spec, self.fit.rows.x
        components, collapsed, _ = em_step(x, counts, constrain(spec, x.shape[1], theta), spec)
        return unconstrain(spec, components), collapsed

    def _report(self, theta: Floats) -> Floats:
        return self.fit.report(constrain(self.fit.spec, self.fit.rows.x.shape[1], theta))

    def _along(self, function: Callable[[Floats], Floats], direction: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(_slope(lambda t: function(self.theta + t * direction), self.step))

    @lazy
    def jacobian(self) -> Floats:
        def g(theta: Floats) -> Floats:
            return self._g(theta, self.fit.rows.counts)[0]

        fixed = np.concatenate([np.zeros(len(self.theta) - len(self.undetermined), bool), self.undetermined])
        slopes = np.array([self._along(g, direction) * ~fixed for direction in (self.axes * ~fixed).T])
        return np.asarray(np.linalg.solve(self.axes, slopes.T), np.float64)

    def prepare(self) -> None:
        self.jacobian  # noqa: B018

    def _correct(self, change: Floats) -> Floats:
        """(I - J)^-1 change along the axes, for changes in columns."""
        along = np.linalg.solve(self.axes, change)
        return np.asarray(np.linalg.solve(np.eye(len(along)) - self.jacobian, along), np.float64)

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

        shown = np.array([self._along(self._report, direction) for direction in self.axes.T]).T
        return np.asarray(shown @ self._correct(np.array([by_counts(row) for row in basis]).T) @ basis)

    @lazy
    def _leverage(self) -> Floats:
        """Each row's on a typical coordinate's mean and variance, averaged over its components."""
        rows, components = self.fit.rows, self.fit.components
        _, probabilities, distances = memberships(rows.x, *components)
        weights = probabilities / (1 + distances / components.df)
        parts = weights * (1 + distances / rows.x.shape[1]) / (rows.counts @ weights)
        return np.asarray(np.minimum(np.sum(probabilities * parts, axis=1), 0.5))

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        values = self._influence[:, start:stop] * (self.fit.rows.counts[start:stop] > 0)
        return values / (1 - self._leverage[start:stop]) if adjusted else values

    def root(self, adjusted: bool) -> Floats:
        return self.influence(0, len(self.fit.rows.counts), adjusted) * np.sqrt(self.fit.rows.counts)

    def _goes_on_to_collapse(self, theta: Floats, resample: Counts) -> bool:
        """One step only begins a collapse, so a refit decides where a variance has fallen a hundredfold."""
        before = self.fit.components.covariances
        after = constrain(self.fit.spec, before.shape[1], theta).covariances
        old, new = (np.linalg.cholesky(covariances).diagonal(0, 1, 2) for covariances in (before, after))
        return bool((new < old / 10).any() and self.fit.refit(resample[None], None, 0)[1][0] == Status.COLLAPSED)

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        values, statuses = np.full((len(counts), len(self.undetermined)), np.nan), np.zeros(len(counts), np.uint8)
        for b, resample in enumerate(counts):
            theta, collapsed = self._g(self.theta, resample.astype(np.float64))
            collapsed = collapsed or self._goes_on_to_collapse(theta, resample)
            if corrected:
                theta = self.theta + self.axes @ self._correct(theta - self.theta)
            if collapsed:
                statuses[b] = Status.COLLAPSED
            else:
                values[b] = self._report(theta)
        return Replicates(values, statuses)
