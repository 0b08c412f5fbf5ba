"""What regressions share with locations, which are regressions on a constant."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, cast

import numpy as np

from robustboot._data.design import Recipe
from robustboot._data.options import FIT_SEED
from robustboot._data.scaling import triangular_factor
from robustboot._errors import ExactFitError, Status
from robustboot._inference.calibration import Calibration, JointCalibration
from robustboot._inference.fit import Fit
from robustboot._inference.model import FittedModel, SingularHypothesisError, describe_df, shared
from robustboot._results import lazy
from robustboot._solve.protocol import Linearisation
from robustboot._solve.student import NORMAL_DF
from robustboot._types import Flags, Floats

from .aliasing import AliasedSolution, Aliases
from .calibration.calibrator import Calibrator
from .calibration.curvature import MIN_ROWS
from .calibration.restricted import restricted_test
from .engines import routines
from .estimability import SOME_SHARE, WHOLE_SHARE, Estimability
from .losses import WeightFunction, normal_mean, rejection_point
from .models import Model, multiplications, proposal_2_share
from .spec import RegressionLinearisation, RegressionSolution, Shape, df_at_floor


@dataclass(eq=False, repr=False)
class FittedLinear(FittedModel):
    """The solution's values are the coefficients, the scale and the shape."""

    solution: RegressionSolution
    model: Model
    recipe: Recipe
    response: str
    intercept: bool
    unclipped: Floats | None  # the design and the response, kept only if the engine could not hold them
    seed: int = field(default=FIT_SEED, kw_only=True)  # of the search

    why_undetermined: ClassVar[str] = "one row alone decides it"

    @staticmethod
    def name_params(model: Model, coefficients: tuple[str, ...]) -> tuple[str, ...]:
        return coefficients

    @property
    def aliases(self) -> Aliases | None:
        return self.solution.aliases if isinstance(self.solution, AliasedSolution) else None

    @property
    def model_dof(self) -> int:
        return len(self.coefficients) - (0 if self.aliases is None else len(self.aliases.changes))

    @property
    def coefficients(self) -> Floats:
        """With zeros for the aliased ones."""
        return self.estimate[:-2]

    @property
    def scale(self) -> float:
        return float(self.estimate[-2])

    @property
    def exact_fit(self) -> bool:
        return self.solution.status == Status.EXACT_FIT

    @property
    def loss(self) -> WeightFunction:
        return WeightFunction("t", min(self.df, NORMAL_DF), self.engine) if self.is_t else self.model.loss

    @property
    def is_t(self) -> bool:
        return self.model.spec.criterion.shape in (Shape.FIXED_DF, Shape.FREE_DF)

    @property
    def is_tau(self) -> bool:
        return self.model.spec.criterion.shape == Shape.TAU

    @property
    def df(self) -> float:
        """Of a t model."""
        return float(self.estimate[-1])

    @property
    def log_likelihood(self) -> float:
        """Of a t model."""
        counts, precisions = self.rows.counts, self.rows.precisions
        spread = 0.0 if precisions is None else np.sum(np.log(precisions) * (1 if counts is None else counts))
        return float(self.solution.log_likelihood + spread / 2)

    @property
    def tau_scale(self) -> float:
        return self.solution.objective / math.sqrt(normal_mean(self.loss.rho, self.loss.tuning))

    def objectives(self) -> dict[str, float]:
        if self.is_t:
            return {"negative log likelihood": -self.log_likelihood}
        if self.is_tau:
            return {"tau scale": self.tau_scale}
        if not self.model.spec.searches:
            return {}
        mean_loss = np.average(self.loss.rho(self.standardised_residuals()), weights=self.rows.counts)
        return {"scale": self.solution.objective, "mean loss": float(mean_loss)}

    @property
    def title(self) -> str:
        return f"{self.model.name} regression of {self.response} ({self.model.settings})"

    @property
    def label(self) -> str:
        return self.model.name

    def linearised_for(self, method: str, correct_scale: bool) -> Linearisation:
        return self.linear if correct_scale else self.solution.linearise(False)

    def whole_loss(self, u: Floats) -> Floats:
        """rho, the weight and psi' of the fit's loss, which for a tau-estimate mixes two."""
        evaluate, flat = routines(self.engine).evaluate_loss, u.clip(-1e100, 1e100).ravel()
        table = evaluate(*self.loss._loss, flat)
        if self.is_tau:
            mixing = self.estimate[-1]
            table = (table + mixing * evaluate(*self.model.spec.criterion.scale_loss, flat)) / (1 + mixing)
        return table.reshape(3, *u.shape)

    @shared
    def calibrator(self) -> Calibrator:
        self.require_errors()
        return Calibrator(
            routines(self.engine).sample,
            self.solution,
            self.recipe,
            np.ones(len(self.coefficients), bool) if self.aliases is None else ~self.aliases.aliased,
            self.standardised_residuals(),
            self.rows.counts_or_ones(),
            self.root_precisions,
            self.whole_loss,
            self.is_tau,
        )

    @shared
    def formula_serves_all(self) -> bool:
        """A quick test, which a large and even design passes."""
        self.require_errors()
        is_large = self.n_rows > 5 * MIN_ROWS * self.model_dof
        return bool(is_large and not self.undetermined.any() and self.solution.min_curved_rows() > MIN_ROWS)

    def what_is_lacking(self, contrasts: Floats | None) -> tuple[Floats, Flags, Flags]:
        """The combinations of the coefficients, those that the formula gives no error, and those to leave to it."""
        p = len(self.coefficients)
        if contrasts is None:
            contrasts, lacks_error, left_out = np.eye(len(self.params)), self.undetermined, np.isnan(self.params)
        else:
            lacks_error, left_out = self.lacks_error(contrasts), self.lacks_estimate(contrasts)
        return contrasts[:, :p], lacks_error, left_out | contrasts[:, p:].any(axis=1)

    def calibrate_rows(self, contrasts: Floats | None) -> Calibration | None:
        """Of the coefficients alone. The formula serves the scale and the degrees of freedom of a location."""
        if self.formula_serves_all:
            return None
        return self.calibrator.tails(*self.what_is_lacking(contrasts), partial(self.errors, "adjusted", contrasts))

    @shared
    def estimability(self) -> Estimability:
        return Estimability(cast(RegressionLinearisation, self.linear).identification())

    def _has_nuisance(self, matrix: Floats) -> bool:
        """Whether it has columns for a location's scale or degrees of freedom."""
        return bool(matrix.shape[1] > len(self.coefficients))

    def evening(self, matrix: Floats) -> Floats | None:
        if self._has_nuisance(matrix):
            return super().evening(matrix)
        identified = self.estimability
        lone, silent = identified.shares(matrix)
        if lone > SOME_SHARE or self.lacks_estimate(matrix).any() or identified.is_open(matrix).any():
            return None
        if silent > WHOLE_SHARE:
            if len(matrix) == 1:
                return None
            raise SingularHypothesisError
        # Independent under equal variances, so that what is then singular is so in any coding.
        return np.asarray(np.linalg.inv(triangular_factor((matrix @ identified.identification.root).T).T))

    def jointly_lack_error(self, matrix: Floats) -> bool:
        return bool(max(self.estimability.shares(matrix)) > SOME_SHARE or self.estimability.is_open(matrix).any())

    @property
    def has_fitted_spread(self) -> bool:
        """Only the formula allows for the error of such a spread."""
        return False

    def calibrate_jointly(self, matrix: Floats, null: Floats) -> JointCalibration | None:
        if self._has_nuisance(matrix):
            return super().calibrate_jointly(matrix, null)
        if self.formula_serves_all:
            return None
        lacks_error = self.jointly_lack_error(matrix)
        outcome = restricted_test(self.calibrator, matrix, null, lacks_error, self.root("adjusted"))
        return None if outcome is None else JointCalibration(*outcome, self.has_fitted_spread and not lacks_error)

    @lazy
    def weights(self) -> Floats:
        weights = self.solution.weights()
        if self.is_tau and not self.exact_fit:
            weights /= 1 + self.estimate[-1]
        return weights

    @property
    def root_precisions(self) -> Floats | float:
        return 1.0 if self.rows.precisions is None else np.sqrt(self.rows.precisions)

    @lazy
    def residuals(self) -> Floats:
        residuals = self.solution.scaled_residuals() / self.root_precisions
        if self.unclipped is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                plain = self.unclipped[:, -1] - self.unclipped[:, :-1] @ self.coefficients
                far = np.abs(residuals) / 1e30 > np.median(np.abs(residuals))
            residuals = np.where(far & ~np.isnan(plain), plain, residuals)
        return residuals

    def standardised_residuals(self) -> Floats:
        if self.exact_fit:
            return np.where(self.weights > 0, 0, np.copysign(np.inf, self.residuals))
        with np.errstate(over="ignore"):
            return self.residuals / self.scale * self.root_precisions

    def data(self) -> Floats:
        """The design, then the response, recovered to rounding from the engine's copy."""
        if self.unclipped is not None:
            return self.unclipped
        centred, centres = self.solution.centred_data()
        centred /= np.reshape(self.root_precisions, (-1, 1))
        return np.add(centred, centres, out=centred)

    def refusal(self) -> ValueError | None:
        if not self.exact_fit:
            return None
        on_fit = self.weights.sum() if self.rows.counts is None else self.weights @ self.rows.counts
        return ExactFitError(
            f"{on_fit:.0f} of the {self.n_rows} rows lie exactly on the fit, so the scale is zero and the "
            "data show no error"
        )

    def exact_fit_advice(self) -> str:
        counts, response = self.rows.counts_or_ones(), self.data()[:, -1]
        # The response comes back from the engine to rounding only.
        commonest = float(np.median(response[(self.weights > 0) & (counts > 0)]))
        size = np.abs(response - commonest)
        n_tied = counts @ (size <= 1e-12 * np.quantile(size, 0.95) + 1e-15 * abs(commonest))
        n_off = counts @ (self.weights == 0)
        if not n_off:
            return "Check that the response is not constant, or computed from the predictors"
        remedy = 'an M-estimate with loss="squared", or with a number for scale'
        if n_off > proposal_2_share() * (self.n_rows - self.model_dof):
            remedy = 'an M-estimate with scale="huber" or loss="squared"'
        if n_tied > self.model_dof and 2 * n_tied >= counts @ self.weights:
            return (
                f"{self.response} is tied at {commonest:.6g} in {n_tied:.0f} rows, and the fit ignores the rows off "
                f"it. For a mostly tied or a 0/1 response use a generalised linear model, or {remedy}"
            )
        return (
            "The fit ignores the other rows. If they are no outliers, as with few rows or a coarsely rounded "
            f"response, use {remedy}"
        )

    @property
    def df_at_floor(self) -> bool:
        return not self.exact_fit and df_at_floor(self.model.spec, self.estimate[-1], self.n_rows, self.model_dof)

    def notes(self) -> list[str]:
        notes = super().notes()
        if self.df_at_floor:
            notes.append(
                f"The estimate of df stopped at its floor of {self.df:.4g}, with the likelihood still rising, so the "
                "fit may rest on a few rows. The errors treat df as known. Consider giving df."
            )
        return notes

    def facts(self) -> dict[str, str]:
        facts = {"scale": f"{self.scale:.5g}"}
        if self.is_t:
            facts["df"] = describe_df(self.df) + " (its floor)" * self.df_at_floor
            facts["log likelihood"] = f"{self.log_likelihood:.8g}"
        return facts

    @property
    def rejection_point(self) -> float:
        return rejection_point(self.model.loss)

    def kept(self) -> Flags:
        return np.abs(self.standardised_residuals()) < self.rejection_point

    def multiplications(self, method: str) -> float:
        return multiplications(self.model.spec, self.rows.n_kept, self.model_dof, method)


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Fit):
    """What regressions and one-dimensional locations share."""

    _fitted: FittedLinear

    @property
    def scale(self) -> float:
        """The scale of the residuals, against which the weights are set; zero for an exact fit."""
        return self._fitted.scale

    @property
    def exact_fit(self) -> bool:
        """Whether so many rows lie exactly on the fit that the scale is zero. Those rows have weight one."""
        return self._fitted.exact_fit

    @property
    def loss(self) -> WeightFunction:
        """The weight function of the last stage."""
        return self._fitted.loss

    @property
    def weights(self) -> Floats:
        """Each row's latent weight: 1 at a zero residual (more under a t model), and 0 if it is rejected."""
        return self._fitted.weights

    @property
    def residuals(self) -> Floats:
        """The response less the fit, for each row used."""
        return self._fitted.residuals

    def _require(self, has_it: bool, attribute: str, owners: str) -> None:
        if not has_it:
            raise AttributeError(f"only {owners} fits have {attribute}, and this one is {self._fitted.label}")

    @property
    def df(self) -> float:
        """The degrees of freedom of a t model; infinite if they were estimated and the data look normal."""
        self._require(self._fitted.is_t, "df", "Student t")
        return self._fitted.df

    @property
    def log_likelihood(self) -> float:
        """The log likelihood of a t model."""
        self._require(self._fitted.is_t, "log_likelihood", "Student t")
        return self._fitted.log_likelihood

    @property
    def tau_scale(self) -> float:
        """The efficient scale that a tau-estimate minimises, consistent under normal errors."""
        self._require(self._fitted.is_tau, "tau_scale", "tau")
        return self._fitted.tau_scale
