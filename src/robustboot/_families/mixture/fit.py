"""The fits that the EM engine makes: mixtures, and a multivariate t as a mixture of one."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from robustboot._data.design import Columns
from robustboot._data.options import one_of
from robustboot._errors import ExactFitError, Status
from robustboot._inference.fit import COVARIANCES, REJECTED, Fit, describe_df
from robustboot._inference.influence import Moments, influence_blocks
from robustboot._inference.intervals import Links
from robustboot._results import lazy
from robustboot._solve.protocol import Linearisation
from robustboot._types import Flags, Floats, Integers

from .spec import Covariance, MixtureLinearisation, MixtureSolution, MixtureSpec

BARELY_IDENTIFIED = 0.95
# The errors come from a linear system. These keep it under 4 GB, and to minutes.
MAX_EQUATIONS = 10_000
MAX_MULTIPLICATIONS = 10**13


class Components(NamedTuple):
    proportions: Floats
    means: Floats
    covariances: Floats
    df: Floats  # infinite for a normal component


class Layout(NamedTuple):
    """Where each component's parameters stand in the flat array."""

    names: tuple[str, ...]
    links: Links
    own: Integers  # (k, m): the places that move with a component
    covariance: Integers  # (k, d, d); -1 for an entry that is zero


@lru_cache(64)
def lay_out(k: int, columns: tuple[str, ...], covariance: Covariance, free_df: bool, lone: bool) -> Layout:
    d, tied = len(columns), covariance == Covariance.TIED
    if covariance <= Covariance.TIED:
        entries = [(a, b) for a in range(d) for b in range(a + 1)]
    else:
        entries = [(a, a) for a in range(d if covariance == Covariance.DIAG else 1)]

    def name(what: str, *indices: object) -> str:
        inside = ", ".join(str(index) for index in indices if index is not None)
        return f"{what}[{inside}]" if inside else what

    def scatter(j: int | None, a: int, b: int) -> str:
        if lone:
            return name("scatter", columns[a], columns[b])
        if a == b:
            return name("variance", j, columns[a] if len(entries) > 1 else None)
        return name("covariance", j, columns[a], columns[b])

    labels = [None] if lone else range(k)
    runs = [
        [(name("proportion", j), "%") for j in labels if k > 1],
        [(name("location" if lone else "mean", j, c if d > 1 else None), "-") for j in labels for c in columns],
        [(scatter(j, a, b), "+" if a == b else "-") for j in ([None] if tied else labels) for a, b in entries],
        [(name("df", j), "+") for j in labels if free_df],
    ]
    places = np.split(np.arange(sum(map(len, runs))), np.cumsum([len(run) for run in runs[:-1]]))
    matrix = np.full((k, d, d), -1)
    for (a, b), own in zip(entries, places[2].reshape(-1, len(entries)).T, strict=True):
        matrix[:, a, b] = matrix[:, b, a] = own
    if covariance == Covariance.SPHERICAL:
        matrix[:, range(d), range(d)] = matrix[:, :1, 0]
    moving = np.hstack([run.reshape(k, -1) for j, run in enumerate(places) if not (tied and j == 2)])
    names, links = zip(*(pair for run in runs for pair in run), strict=True)
    return Layout(names, Links.of("".join(links)), moving, matrix)


def largest_eigenvalue(matrix: Floats) -> float:
    """Of a matrix whose eigenvalues are real; zero if none is positive."""
    if len(matrix) <= 256:
        return float(np.linalg.eigvals(matrix).real.max(initial=0))
    from scipy.sparse.linalg import LinearOperator, eigs

    # Plus the identity, since Arnoldi's tolerance is relative and the matrix may be nil.
    shifted = LinearOperator(matrix.shape, lambda v: matrix @ v + v, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    return max(float(eigs(shifted, 1, which="LR", v0=start, tol=1e-10)[0][0].real) - 1, 0)


@dataclass(frozen=True, eq=False, repr=False)
class DensityFit(Fit):
    """What mixtures and multivariate t fits share."""

    _solution: MixtureSolution
    _spec: MixtureSpec
    _layout: Layout
    _recipe: Columns
    _x: Floats

    _why_undetermined: ClassVar[str] = "a df at a bound, or a mean that rests on one row, shows no error"

    def _unpack(self, values: Floats) -> Components:
        """For one flat array, or for each of a stack."""
        k, d, stack = self._spec.n_components, self._x.shape[1], values.shape[:-1]
        first = k if k > 1 else 0
        return Components(
            values[..., :k] if k > 1 else np.ones((*stack, 1)),
            values[..., first : first + k * d].reshape(*stack, k, d),
            np.where(self._layout.covariance < 0, 0, values[..., self._layout.covariance]),
            values[..., -k:] if self._spec.free_df else np.full((*stack, k), self._spec.df or np.inf),
        )

    def _memberships(self, x: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        return self._engine.memberships(x, *map(np.ascontiguousarray, self._unpack(values)))

    @lazy
    def _own_memberships(self) -> tuple[Floats, Floats, Floats]:
        return self._memberships(self._x, self.params)

    def _t_weights(self) -> Floats:
        df, distances = np.minimum(self._unpack(self.params).df, 1e300), self._own_memberships[2]
        return np.asarray((df + self._x.shape[1]) / (df + np.fmin(distances, np.inf)))

    @property
    def log_likelihood(self) -> float:
        return self._solution.log_likelihood

    @property
    def _n_spent(self) -> int:
        return min(self._n_free, self.n_rows - 1)

    @property
    def _n_free(self) -> int:
        return len(self.params) - (self._spec.n_components > 1)

    @property
    def _links(self) -> Links:
        return self._layout.links

    @property
    def _too_large(self) -> str | None:
        k, n, p = self._spec.n_components, self._rows.n_kept, len(self.params)
        # One for each parameter or, if those are fewer, for each unseen label and weight.
        equations = min(p, n * (k - 1 + k * (self._spec.df > 0)))
        for count, what, limit in (
            (equations, "equations", MAX_EQUATIONS),
            (n * p * equations, "multiplications", MAX_MULTIPLICATIONS),
        ):
            if count > limit:
                return (
                    f"the errors of {p:,} parameters from {n:,} rows need {count:,} {what}, over the limit of "
                    f'{limit:,}; use a simpler model, or bootstrap(method="warm") with kind="percentile"'
                )
        return None

    @lazy
    def _sandwich_moments(self) -> Moments:
        return self._measure(adjusted=False)

    def _errors(self, kind: str, contrasts: Floats | None = None) -> Floats:
        """From a pass over the rows, since a root of the covariance could hold the square of the parameters."""
        if contrasts is not None:
            return super()._errors(kind, contrasts)
        adjusted = one_of("covariance", kind, COVARIANCES) == "adjusted"
        return np.where(
            self._undetermined, np.nan, (self._adjusted_moments if adjusted else self._sandwich_moments).error
        )

    def covariance(self, kind: str = "adjusted") -> Floats:
        """The covariance matrix of `params`: ``"sandwich"``, or ``"adjusted"`` also for each row's leverage."""
        adjusted, p = one_of("covariance", kind, COVARIANCES) == "adjusted", len(self.params)
        self._require_errors()
        total = np.zeros((p, p))
        for values, counts in influence_blocks([self], adjusted):
            values *= np.sqrt(counts)
            for start in range(0, p, 1024):  # in strips, between which Ctrl-C is heard
                total[start : start + 1024] += values[start : start + 1024] @ values.T
        total[self._undetermined] = total[:, self._undetermined] = np.nan
        return total

    def _linearised_for(self, method: str, correct_scale: bool) -> Linearisation:
        if not correct_scale:
            raise ValueError("correct_scale=False applies to regressions and to locations in one dimension")
        if method == "frb":
            self._require_errors()
            cast(MixtureLinearisation, self._linear).prepare()
        return self._linear

    def _kept(self) -> Flags:
        from scipy.special import chdtrc, chdtri

        limit = chdtri(self._x.shape[1], chdtrc(1, REJECTED**2))
        return np.asarray((self._own_memberships[2] < limit).any(axis=1))

    def _multiplications(self, method: str) -> float:
        row, n = self._spec.n_components * ((len(self._recipe.columns) + 2) ** 2 + 60), self._rows.n_kept + 100
        return row * {"warm": 50 * n, "full": 50 * n + 80 * self._spec.n_starts * min(n, 4096)}.get(method, n / 4)


@dataclass(frozen=True, eq=False, repr=False)
class ScatterFit(DensityFit):
    """A t model in several dimensions. `params` is the location, the scatter's lower triangle, and any df."""

    @property
    def location(self) -> Floats:
        return np.asarray(self._unpack(self.params).means[0])

    @lazy
    def scatter(self) -> Floats:
        """The scale matrix: the covariance is ``df / (df - 2)`` times it."""
        return np.asarray(self._unpack(self.params).covariances[0])

    @lazy
    def scale(self) -> Floats:
        """The square roots of the scatter's diagonal."""
        return np.sqrt(np.diag(self.scatter))

    @property
    def df(self) -> float:
        """Infinite if they were estimated and the data look normal."""
        return float(self._unpack(self.params).df[0])

    @lazy
    def weights(self) -> Floats:
        """Each row's latent weight, ``(df + d) / (df + distance ** 2)``."""
        return self._t_weights()[:, 0]

    @property
    def exact_fit(self) -> bool:
        """Whether so many rows lie on one point or plane that the scatter is singular."""
        return self._solution.status == Status.COLLAPSED

    @property
    def _title(self) -> str:
        return f"Student t location ({'df estimated' if self._spec.free_df else f'df {self.df:g}'})"

    def _refusal(self) -> ValueError | None:
        reason = "too many rows lie exactly on one point or plane, so the scatter is singular"
        return ExactFitError(reason) if self.exact_fit else None

    def _facts(self) -> dict[str, str]:
        return {"df": describe_df(self.df), "log likelihood": f"{self.log_likelihood:.8g}"}


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit(DensityFit):
    """A normal or t mixture, its components in order of their means' first coordinate.

    `params` is the proportions (of two or more components), the means, the distinct entries of the covariances,
    and any estimated degrees of freedom.
    """

    _default_method: ClassVar[str] = "warm"

    @lazy
    def proportions(self) -> Floats:
        return self._unpack(self.params).proportions

    @lazy
    def means(self) -> Floats:
        """Of shape (components, d)."""
        return self._unpack(self.params).means

    @lazy
    def covariances(self) -> Floats:
        """Of shape (components, d, d), whatever their type. For t components, the scale matrices."""
        return self._unpack(self.params).covariances

    @lazy
    def scale(self) -> Floats:
        """The square roots of the covariances' diagonals, of shape (components, d)."""
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    @lazy
    def df(self) -> Floats:
        """Of each component; infinite for a normal one."""
        return self._unpack(self.params).df

    @lazy
    def weights(self) -> Floats:
        """The latent weights, as (rows, components): each probability, times the t weight if there is one."""
        return self._own_memberships[1] * (self._t_weights() if self._spec.df else 1)

    @property
    def collapsed(self) -> bool:
        """Whether every start led to a component on too few distinct rows to have a variance."""
        return self._solution.status == Status.COLLAPSED

    @property
    def bic(self) -> float:
        """``-2 log_likelihood + parameters * log(rows)``; lower is better."""
        return -2 * self.log_likelihood + self._n_free * math.log(self.n_rows)

    @property
    def icl(self) -> float:
        """`bic`, less twice the log probabilities of the rows' likeliest components; lower is better."""
        certainty = np.log(self._own_memberships[1].max(axis=1))
        return self.bic - 2 * float(certainty.sum() if self._rows.counts is None else certainty @ self._rows.counts)

    @lazy
    def missing_information(self) -> float:
        """The largest share of the information lost by not seeing the labels. It is EM's rate of convergence."""
        self._require_errors()
        return largest_eigenvalue(cast(MixtureLinearisation, self._linear).jacobian)

    def _at(self, new: Any) -> tuple[Floats, Floats]:
        if new is None:
            density, probabilities, _ = self._own_memberships
            return self._rows.expand(density.copy()), self._rows.expand(probabilities.copy())
        x = self._recipe.read(new)
        incomplete = ~np.isfinite(x).all(axis=1)
        x[incomplete] = 0
        density, probabilities, _ = self._memberships(x, self.params)
        density[incomplete] = probabilities[incomplete] = np.nan
        return density, probabilities

    def predict_proba(self, new: Any = None) -> Floats:
        """Each row's probability of each component; NaN for an incomplete row. By default, for the data."""
        return self._at(new)[1]

    def predict(self, new: Any = None) -> Integers:
        """Each row's likeliest component; -1 for an incomplete row."""
        density, probabilities = self._at(new)
        return np.where(np.isnan(density), -1, probabilities.argmax(axis=1))

    def log_density(self, new: Any = None) -> Floats:
        """Of the mixture at each row; NaN for an incomplete row."""
        return self._at(new)[0]

    @lazy
    def _undetermined(self) -> Flags:
        k, d = self.means.shape
        lost = self._linear.undetermined.copy()
        if k > 1:
            lost[k : k + k * d] = np.repeat(self.proportions * self.n_rows < 1.5, d)
        return lost

    def _align(self, replicates: Floats) -> None:
        """Match components by the Kullback-Leibler divergence of normals with their means and covariances."""
        k, d = self.means.shape
        if k == 1:
            return
        whiteners = np.linalg.inv(np.linalg.cholesky(self.covariances))
        precisions, log_sizes = whiteners.transpose(0, 2, 1) @ whiteners, np.linalg.slogdet(self.covariances)[1]
        valid = np.flatnonzero(~np.isnan(replicates[:, 0]))
        for rows in np.array_split(valid, 1 + len(valid) * k * d * (k + d) // 2**22):
            _, means, covariances, _ = self._unpack(replicates[rows])
            # As (the fit's components, replicates, their components), and short of the replicates' own log sizes.
            gaps = (means.reshape(-1, d) - self.means[:, None]) @ whiteners.transpose(0, 2, 1)
            traces = precisions.reshape(k, -1) @ covariances.reshape(-1, d * d).T
            costs = (np.einsum("ijk,ijk->ij", gaps, gaps) + traces + log_sizes[:, None]).reshape(k, -1, k)
            for i in np.flatnonzero((costs.argmin(axis=0) != np.arange(k)).any(axis=1)):
                from scipy.optimize import linear_sum_assignment

                # On a log scale, so that one stray component cannot dislodge those that match well.
                divergences = np.log1p(np.maximum(costs[:, i] - np.linalg.slogdet(covariances[i])[1] - d, 0))
                own, order = self._layout.own, linear_sum_assignment(divergences)[1]
                replicates[rows[i], own] = replicates[rows[i], own[order]]

    @property
    def _title(self) -> str:
        family = "t" if self._spec.df else "Normal"
        return f"{family} mixture of {self._spec.n_components} ({self._spec.covariance.name.lower()} covariance)"

    def _refusal(self) -> ValueError | None:
        reason = (
            "a component has collapsed onto too few distinct rows, where the likelihood has no bound; "
            "try fewer components, a tied covariance or t components"
        )
        return ValueError(reason) if self.collapsed else None

    def _facts(self) -> dict[str, str]:
        facts = {"log likelihood": f"{self.log_likelihood:.8g}", "BIC": f"{self.bic:.7g}"}
        if not (self.collapsed or self._too_large):
            facts["missing information"] = f"{self.missing_information:.1%}"
        return facts

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if not (self.collapsed or self._too_large) and self.missing_information > BARELY_IDENTIFIED:
            notes.append(
                f"The parameters are barely identified: the components overlap so much that "
                f"{self.missing_information:.1%} of the information is missing, and any interval may be too narrow."
            )
        return notes
