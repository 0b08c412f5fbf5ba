"""A mixture's fixed point: plain EM."""

import math
from dataclasses import dataclass

import numpy as np

from robustboot._errors import Status
from robustboot._families.mixture.spec import Covariance, MixtureSpec
from robustboot._solve.reference.equations import Stage
from robustboot._solve.reference.iterate import best_first, converge, iterate
from robustboot._solve.reference.random import child_key
from robustboot._solve.reference.student import MAX_DF, NORMAL_DF, df_curvature, df_information, df_score
from robustboot._solve.student import MIN_FREE_DF
from robustboot._types import Floats

from .components import Components, constrain, describe, floored_factors, memberships, rounding, unconstrain
from .starts import k_means, medians, random_rows

SHORT_RUN = 1e-3, 100  # the tolerance and the steps with which starts are compared


def _next_df(df: float, d: int, size: float, score: float, curvature: float) -> float:
    """A scoring step in log df on the likelihood itself."""
    if df > 2 * MAX_DF:
        return df
    step = np.clip(score / max(curvature, size * df_information(df, d)), -1, 1)
    return float(np.clip(df * math.exp(step), MIN_FREE_DF, MAX_DF))


@dataclass(frozen=True, eq=False)
class EM(Stage[Components]):
    x: Floats  # less the centre, and in the unit
    centre: Floats
    unit: Floats
    spec: MixtureSpec

    n_finalists = 1

    def memberships(self, theta: Components) -> tuple[Floats, Floats, Floats]:
        return memberships(self.x, theta.proportions, theta.means, theta.covariances, theta.df)

    def statistics(self, theta: Components) -> Floats:
        """The E step: by component, the share, the weighted moments about the mean, and any terms for df."""
        n, d = self.x.shape
        a, b = np.tril_indices(d + 1)
        _, probabilities, distances = self.memberships(theta)
        statistics = []
        for mean, df, share, distance in zip(theta.means, theta.df, probabilities.T, distances.T, strict=True):
            centred = np.vstack([np.ones(n), (self.x - mean).T])
            weighted = centred * (share * (df + d) / (df + distance) if self.spec.df else share)
            statistics += [share, weighted[a] * centred[b]]
            if self.spec.free_df:
                statistics += [share * df_score(df, distance, d), share * df_curvature(df, distance, d)]
        return np.vstack(statistics)

    def update(self, theta: Components, sums: Floats) -> Components:
        """The M step. A component with no rows stays where it is."""
        spec, (k, d) = self.spec, theta.means.shape
        a, b = np.tril_indices(d + 1)
        sums, moments = sums.reshape(k, -1), np.zeros((k, d + 1, d + 1))
        sizes = sums[:, 0]
        moments[:, a, b] = moments[:, b, a] = sums[:, 1 : 1 + len(a)]
        alive = sizes > 1e-12 * sizes.sum()
        means, covariances, df = theta.means.copy(), theta.covariances.copy(), theta.df.copy()
        for j in np.flatnonzero(alive):
            shift = moments[j, 0, 1:] / moments[j, 0, 0]
            means[j] += shift
            # A little less is taken from the diagonal, so that a long shift's rounding leaves it positive definite.
            moved = moments[j, 0, 0] * np.outer(shift, shift) * (1 - 1e-14 * np.eye(d))
            covariances[j] = (moments[j, 1:, 1:] - moved) / sizes[j]
            df[j] = _next_df(df[j], d, sizes[j], *sums[j, -2:]) if spec.free_df else df[j]
        if spec.covariance == Covariance.TIED:
            covariances[:] = np.average(covariances, axis=0, weights=sizes * alive)
        elif spec.covariance == Covariance.DIAG:
            covariances *= np.eye(d)
        elif spec.covariance == Covariance.SPHERICAL:
            covariances = np.trace(covariances, axis1=1, axis2=2)[:, None, None] / d * np.eye(d)
        collapsed = sizes.min() < 0.5 + {Covariance.FULL: d, Covariance.TIED: int(spec.df > 0)}.get(spec.covariance, 1)
        for covariance in covariances:
            lower, variances, floored = floored_factors(covariance)
            if floored:
                covariance[:], collapsed = lower * variances @ lower.T, True
        return Components(np.maximum(sizes / sizes.sum(), 1e-12), means, covariances, df, bool(collapsed))

    def link(self, theta: Components) -> Floats:
        return unconstrain(self.spec, theta)

    def unlink(self, coordinates: Floats) -> Components:
        return constrain(self.spec, self.x.shape[1], coordinates)

    def report(self, theta: Components) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # see `out_of_range`
            return describe(self.spec, theta, self.centre, self.unit)

    def status(self, theta: Components) -> Status:
        return Status.COLLAPSED if theta.collapsed else Status.OK

    def align(self, theta: Components) -> Components:
        order = np.argsort(theta.means[:, 0], kind="stable")
        proportions, means, covariances, df, collapsed = theta
        return Components(proportions[order], means[order], covariances[order], df[order], collapsed)

    def move(self, before: Components, after: Components) -> float:
        """In widths of the components."""
        whiteners = np.linalg.inv(np.linalg.cholesky(after.covariances))
        with np.errstate(over="ignore", invalid="ignore"):
            changes = [
                np.log(after.proportions / before.proportions),
                whiteners @ (after.means - before.means)[:, :, None],
                whiteners @ (after.covariances - before.covariances) @ whiteners.transpose(0, 2, 1),
            ]
        if self.spec.free_df:
            changes.append(np.log(after.df / before.df) / np.maximum(1, after.df / 100))
        move = float(np.max([np.abs(change).max() for change in changes]))
        return 0.0 if move < max(rounding(after), 1e-5 * after.collapsed) else move

    def boundary(self, theta: Components, status: Status) -> Components | None:
        if not self.spec.free_df or status != Status.OK or theta.df.max() < MAX_DF:
            return None
        return theta._replace(df=np.where(theta.df < MAX_DF, theta.df, NORMAL_DF))

    def starts(self, seed: int) -> list[Components]:
        """The ends of short runs, the best first (Biernacki, Celeux and Govaert 2003)."""
        if self.spec.n_components == 1:
            return [medians(self.x, self.counts, self.spec)]
        starts = (
            (random_rows if index % 2 else k_means)(self.x, self.counts, self.spec, child_key(seed, 1 + index))
            for index in range(self.spec.n_starts)
        )
        return [run.theta for run in best_first(iterate(self, start, *SHORT_RUN) for start in starts)]

    def objective(self, theta: Components) -> float:
        return -float(self.counts @ (self.memberships(theta)[0] - np.log(self.unit).sum()))

    def warm_start(self, estimate: Components) -> Components:
        return estimate._replace(df=np.minimum(estimate.df, MAX_DF)) if self.spec.free_df else estimate

    def step_status(self, estimate: Components, stepped: Components) -> Status:
        """One step only begins a collapse, so a refit decides where a variance has fallen a hundredfold."""
        old, new = (np.linalg.cholesky(theta.covariances).diagonal(0, 1, 2) for theta in (estimate, stepped))
        if not stepped.collapsed and (new < old / 10).any():
            stepped = converge(self, self.warm_start(estimate)).theta
        return self.status(stepped)
