"""A mixture as the inference sees it. A multivariate t is a mixture of one."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

import numpy as np

from robustboot._data.design import Columns
from robustboot._data.options import FIT_SEED, one_of
from robustboot._errors import Status
from robustboot._inference.calibration import Calibration, overlay
from robustboot._inference.intervals import Distribution, Links, student
from robustboot._inference.model import COVARIANCES, REJECTED, FittedModel
from robustboot._inference.units.influence import Moments
from robustboot._inference.units.solved import measure
from robustboot._results import frozen, lazy
from robustboot._solve.protocol import Linearisation
from robustboot._types import Flags, Floats

from .engines import routines
from .layout import ParameterLayout
from .spec import MixtureLinearisation, MixtureSolution, MixtureSpec

if TYPE_CHECKING:
    from .calibration.sampling import Draws

BARELY_IDENTIFIED = 0.95
# The formula needs this many rows' worth of information on each component, and so many more for each dimension.
ENOUGH_ROWS, ROWS_PER_DIMENSION = 25, 5
MAX_IN_DOUBT = 1e-3  # components lie apart if so few rows, beside the smallest one's, could belong to another
N_DIRECTIONS = 3  # of a doubtful component; more would put a 95% limit far beyond the last draws
# The errors come from a linear system. These keep it under 4 GB, and to minutes.
MAX_EQUATIONS = 10_000
MAX_MULTIPLICATIONS = 10**13


class MixtureParams(NamedTuple):
    proportions: Floats
    means: Floats
    covariances: Floats
    df: Floats  # infinite for a normal component


def largest_eigenvalue(matrix: Floats) -> float:
    """Of a matrix whose eigenvalues are real; zero if none is positive."""
    if len(matrix) <= 256:
        return float(np.linalg.eigvals(matrix).real.max(initial=0))
    from scipy.sparse.linalg import LinearOperator, eigs

    # Plus the identity, since Arnoldi's tolerance is relative and the matrix may be nil.
    shifted = LinearOperator(matrix.shape, lambda v: matrix @ v + v, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    return max(float(eigs(shifted, 1, which="LR", v0=start, tol=1e-10)[0][0].real) - 1, 0)


@dataclass(eq=False, repr=False)
class FittedDensity(FittedModel):
    """What mixtures and multivariate t fits share."""

    solution: MixtureSolution
    spec: MixtureSpec
    layout: ParameterLayout
    recipe: Columns
    x: Floats
    seed: int = field(default=FIT_SEED, kw_only=True)  # of the starts

    lone: ClassVar[bool] = False  # whether the parameters are named as one distribution's, not as components'
    why_undetermined: ClassVar[str] = "a df at a bound, or a mean that rests on one row, shows no error"

    def unpack(self, values: Floats) -> MixtureParams:
        """For one flat array, or for each of a stack."""
        k, d, stack = self.spec.n_components, len(self.recipe.columns), values.shape[:-1]
        first = k if k > 1 else 0
        return MixtureParams(
            values[..., :k] if k > 1 else np.ones((*stack, 1)),
            values[..., first : first + k * d].reshape(*stack, k, d),
            np.where(self.layout.covariance < 0, 0, values[..., self.layout.covariance]),
            values[..., -k:] if self.spec.free_df else np.full((*stack, k), self.spec.df or np.inf),
        )

    @lazy
    def components(self) -> MixtureParams:
        return MixtureParams(*map(frozen, self.unpack(self.params)))

    def memberships(self, x: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        return routines(self.engine).memberships(x, *map(np.ascontiguousarray, self.unpack(values)))

    @lazy
    def own_memberships(self) -> tuple[Floats, Floats, Floats]:
        return self.memberships(self.x, self.params)

    def t_weights(self) -> Floats:
        df, distances = np.minimum(self.components.df, 1e300), self.own_memberships[2]
        return np.asarray((df + len(self.recipe.columns)) / (df + np.fmin(distances, np.inf)))

    @property
    def log_likelihood(self) -> float:
        return self.solution.log_likelihood

    def objectives(self) -> dict[str, float]:
        return {"negative log likelihood": -self.log_likelihood}

    @property
    def model_dof(self) -> int:
        return min(self.n_free, self.n_rows - 1)

    @property
    def n_free(self) -> int:
        return len(self.params) - (self.spec.n_components > 1)

    @property
    def links(self) -> Links:
        return self.layout.links

    @property
    def why_no_errors(self) -> str | None:
        k, n, p = self.spec.n_components, self.rows.n_kept, len(self.params)
        # One for each parameter or, if those are fewer, for each unseen label and weight.
        equations = min(p, n * (k - 1 + k * (self.spec.df > 0)))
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
    def sandwich_moments(self) -> Moments:
        return measure([self], None, self.plan, adjusted=False)

    def errors(self, kind: str, contrasts: Floats | None = None) -> Floats:
        """From a pass over the rows, since a root of the covariance could hold the square of the parameters."""
        if contrasts is not None:
            return super().errors(kind, contrasts)
        adjusted = one_of("covariance", kind, COVARIANCES) != "sandwich"
        moments = self.adjusted_moments if adjusted else self.sandwich_moments
        # The variance of two rows has no influence at all, and an error of zero could not be rescaled.
        lost = self.undetermined | self.decided_by_one_unit(None)
        errors = np.where(lost, np.nan, np.maximum(moments.error, 1e-17 * np.abs(self.params)))
        return errors if kind != "calibrated" or self.calibration is None else overlay(errors, self.calibration.errors)

    @property
    def lost_to_overlap(self) -> float:
        """The share of the information that is missing, if there are labels to miss."""
        return 0.0

    @lazy
    def formula_suffices(self) -> bool:
        """Whether the smallest component has enough rows, after discounting them for the missing information.

        In many dimensions the t weights alone hide most of the information on a scale. The formula serves a lone t
        all the same, and so t components that lie apart get no discount.
        """
        rows = self.components.proportions.min() * self.n_rows
        needed = ENOUGH_ROWS + ROWS_PER_DIMENSION * len(self.recipe.columns)
        if rows * (1 - self.lost_to_overlap) >= needed:
            return True
        if rows < needed or not self.spec.df:
            return False
        in_doubt = self.rows.counts_or_ones() @ (1 - (self.own_memberships[1] ** 2).sum(axis=1))
        return bool(in_doubt < MAX_IN_DOUBT * rows)

    @lazy
    def draws(self) -> "Draws":
        """Of the parameters given the data, with this fit's labels."""
        from .calibration import complete_data, frame, labels, sampling  # on first use, to keep the import short

        fit = complete_data.Parameters(*self.components)
        own = frame.own_frame(self.x, self.rows.counts_or_ones(), fit)
        draws = sampling.sample(self.engine, self.spec, self.layout, own, self.lost_to_overlap)
        if draws.overlap:
            for part in np.array_split(draws.values, 1 + len(draws.values) * self.layout.covariance.size // 2**20):
                self.align(part)
            labels.order_look_alikes(draws.values, self.layout, fit)
        return draws

    def calibrate_rows(self, contrasts: Floats | None) -> Calibration | None:
        if self.why_no_errors or self.formula_suffices:
            return None
        from .calibration.intervals import DrawnCalibration

        draws, n_directions = (
            self.draws.values,
            N_DIRECTIONS if self.draws.doubtful and len(self.recipe.columns) > 1 else 1,
        )
        if contrasts is None:
            formula, errors = self.interval_rule("adjusted"), self.errors("adjusted")
            return DrawnCalibration(Distribution(draws), self.links, formula, errors, n_directions)
        moments, links = measure([self], contrasts, self.adjusted_plan, adjusted=True), self.links.through(contrasts)
        errors = np.where(self.lacks_error(contrasts), np.nan, moments.error)
        formula = student(self.values_of(contrasts), errors, moments.dof, links)
        return DrawnCalibration(Distribution(draws @ contrasts.T), links, formula, errors, n_directions)

    def covariance(self, kind: str) -> Floats:
        adjusted, p = one_of("covariance", kind, COVARIANCES) != "sandwich", len(self.params)
        self.require_errors()
        total = np.zeros((p, p))
        for values, counts in self.unit_influence(adjusted):
            values *= np.sqrt(counts)
            for start in range(0, p, 1024):  # in strips, between which Ctrl-C is heard
                total[start : start + 1024] += values[start : start + 1024] @ values.T
        lost = self.undetermined | self.decided_by_one_unit(None)
        total[lost] = total[:, lost] = np.nan
        return total

    def linearised_for(self, method: str, correct_scale: bool) -> Linearisation:
        linear = super().linearised_for(method, correct_scale)
        if method == "frb":
            self.require_errors()
            cast(MixtureLinearisation, linear).prepare()
        return linear

    def kept(self) -> Flags:
        from scipy.special import chdtrc, chdtri

        limit = chdtri(len(self.recipe.columns), chdtrc(1, REJECTED**2))
        return np.asarray((self.own_memberships[2] < limit).any(axis=1))

    def multiplications(self, method: str) -> float:
        row, n = self.spec.n_components * ((len(self.recipe.columns) + 2) ** 2 + 60), self.rows.n_kept + 100
        return row * {"warm": 50 * n, "full": 50 * n + 80 * self.spec.n_starts * min(n, 4096)}.get(method, n / 4)


@dataclass(eq=False, repr=False)
class FittedMixture(FittedDensity):
    @property
    def methods(self) -> tuple[str, ...]:
        return "warm", "frb", "full", "fixed"

    @property
    def collapsed(self) -> bool:
        return self.solution.status == Status.COLLAPSED

    @property
    def bic(self) -> float:
        return -2 * self.log_likelihood + self.n_free * math.log(self.n_rows)

    @lazy
    def icl(self) -> float:
        certainty, counts = np.log(self.own_memberships[1].max(axis=1)), self.rows.counts
        return self.bic - 2 * float(certainty.sum() if counts is None else certainty @ counts)

    @lazy
    def missing_information(self) -> float:
        self.require_errors()
        return largest_eigenvalue(cast(MixtureLinearisation, self.linear).jacobian)

    @property
    def lost_to_overlap(self) -> float:
        return self.missing_information if self.spec.n_components > 1 else 0.0

    @lazy
    def undetermined(self) -> Flags:
        k, d = self.components.means.shape
        lost = self.linear.undetermined.copy()
        if k > 1:
            lost[k : k + k * d] = np.repeat(self.components.proportions * self.n_rows < 1.5, d)
        return lost

    def align(self, replicates: Floats) -> None:
        """Match components by the Kullback-Leibler divergence of normals with their means and covariances."""
        k, d = self.components.means.shape
        if k == 1:
            return
        whiteners = np.linalg.inv(np.linalg.cholesky(self.components.covariances))
        precisions, log_sizes = (
            whiteners.transpose(0, 2, 1) @ whiteners,
            np.linalg.slogdet(self.components.covariances)[1],
        )
        valid = np.flatnonzero(~np.isnan(replicates[:, 0]))
        for rows in np.array_split(valid, 1 + len(valid) * k * d * (k + d) // 2**22):
            _, means, covariances, _ = self.unpack(replicates[rows])
            # As (the fit's components, replicates, their components), and short of the replicates' own log sizes.
            gaps = (means.reshape(-1, d) - self.components.means[:, None]) @ whiteners.transpose(0, 2, 1)
            traces = precisions.reshape(k, -1) @ covariances.reshape(-1, d * d).T
            costs = (np.einsum("ijk,ijk->ij", gaps, gaps) + traces + log_sizes[:, None]).reshape(k, -1, k)
            for i in np.flatnonzero((costs.argmin(axis=0) != np.arange(k)).any(axis=1)):
                from scipy.optimize import linear_sum_assignment

                # On a log scale, so that one stray component cannot dislodge those that match well.
                divergences = np.log1p(np.maximum(costs[:, i] - np.linalg.slogdet(covariances[i])[1] - d, 0))
                own, order = self.layout.own, linear_sum_assignment(divergences)[1]
                replicates[rows[i], own] = replicates[rows[i], own[order]]

    @property
    def label(self) -> str:
        return f"{'t' if self.spec.df else 'Normal'} mixture of {self.spec.n_components}"

    @property
    def title(self) -> str:
        return f"{self.label} ({self.spec.covariance.name.lower()} covariance)"

    def refusal(self) -> ValueError | None:
        reason = (
            "a component has collapsed onto too few distinct rows, where the likelihood has no bound; "
            "try fewer components, a tied covariance or t components"
        )
        return ValueError(reason) if self.collapsed else None

    def facts(self) -> dict[str, str]:
        facts = {"log likelihood": f"{self.log_likelihood:.8g}", "BIC": f"{self.bic:.7g}"}
        if not (self.collapsed or self.why_no_errors):
            facts["missing information"] = f"{self.missing_information:.1%}"
        return facts

    def notes(self) -> list[str]:
        notes = super().notes()
        if not (self.collapsed or self.why_no_errors) and self.missing_information > BARELY_IDENTIFIED:
            notes.append(
                f"The parameters are barely identified: the components overlap so much that "
                f"{self.missing_information:.1%} of the information is missing, so intervals may be very wide."
            )
        return notes
