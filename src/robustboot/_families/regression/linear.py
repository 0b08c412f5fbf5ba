"""The fits that the regression engine makes: regressions, and locations as regressions on a constant."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar, TypeVar, cast

import numpy as np

from robustboot._data.design import INTERCEPT, Design, Recipe
from robustboot._data.options import FIT_SEED, check_workers
from robustboot._data.rows import Rows, name_row
from robustboot._errors import ExactFitError, FitError, Status
from robustboot._inference.fit import Fit, describe_df
from robustboot._inference.intervals import Links
from robustboot._results import lazy
from robustboot._solve.protocol import Engine
from robustboot._types import Flags, Floats

from .aliasing import AliasedSolution, Aliases, find_aliases
from .losses import WeightFunction, normal_mean, rejection_point
from .models import Model, multiplications, proposal_2_share
from .spec import RegressionSolution, Shape, df_at_floor


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Fit):
    """What regressions and one-dimensional locations share."""

    _solution: RegressionSolution
    _model: Model
    _recipe: Recipe
    _response: str
    _intercept: bool
    _unclipped: Floats | None  # the design and the response, kept only if the engine could not hold them

    _why_undetermined: ClassVar[str] = "one row or only tied rows decide it, or the fit rejected every row that could"

    @property
    def _aliases(self) -> Aliases | None:
        return self._solution.aliases if isinstance(self._solution, AliasedSolution) else None

    @property
    def _n_spent(self) -> int:
        return len(self._coefficients) - (0 if self._aliases is None else len(self._aliases.changes))

    @property
    def _coefficients(self) -> Floats:
        """With zeros for the aliased ones."""
        return self._estimate[:-2]

    @property
    def scale(self) -> float:
        """The scale of the residuals, against which the weights are set; zero for an exact fit."""
        return float(self._estimate[-2])

    @property
    def exact_fit(self) -> bool:
        """Whether so many rows lie exactly on the fit that the scale is zero. Those rows have weight one."""
        return self._solution.status == Status.EXACT_FIT

    @property
    def loss(self) -> WeightFunction:
        """The weight function of the last stage."""
        loss = self._model.loss
        return WeightFunction("t", min(self.df, 1e15), self._engine) if loss.name == "t" else loss

    def _require(self, attribute: str, model: str) -> None:
        if self._model.name != model:
            raise AttributeError(f"only {model} fits have {attribute}, and this one is {self._model.name}")

    @property
    def df(self) -> float:
        """The degrees of freedom of a t model; infinite if they were estimated and the data look normal."""
        self._require("df", "Student t")
        return float(self._estimate[-1])

    @property
    def log_likelihood(self) -> float:
        """Of a t model."""
        self._require("log_likelihood", "Student t")
        counts, precisions = self._rows.counts, self._rows.precisions
        spread = 0.0 if precisions is None else np.sum(np.log(precisions) * (1 if counts is None else counts))
        return float(self._solution.log_likelihood + spread / 2)

    @property
    def tau_scale(self) -> float:
        """The efficient scale that a tau-estimate minimises, consistent under normal errors."""
        self._require("tau_scale", "tau")
        return self._solution.objective / math.sqrt(normal_mean(self.loss.rho, self.loss.tuning))

    @lazy
    def weights(self) -> Floats:
        """Each row's latent weight: 1 at a zero residual (more under a t model), and 0 if it is rejected."""
        weights = self._solution.weights()
        if self._model.name == "tau" and not self.exact_fit:
            weights /= 1 + self._estimate[-1]
        return weights

    @property
    def _root_precisions(self) -> Floats | float:
        return 1.0 if self._rows.precisions is None else np.sqrt(self._rows.precisions)

    @lazy
    def residuals(self) -> Floats:
        """The response less the fit, for each row used."""
        residuals = self._solution.scaled_residuals() / self._root_precisions
        if self._unclipped is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                plain = self._unclipped[:, -1] - self._unclipped[:, :-1] @ self._coefficients
                far = np.abs(residuals) / 1e30 > np.median(np.abs(residuals))
            residuals = np.where(far & ~np.isnan(plain), plain, residuals)
        return residuals

    def _standardised_residuals(self) -> Floats:
        if self.exact_fit:
            return np.where(self.weights > 0, 0, np.copysign(np.inf, self.residuals))
        with np.errstate(over="ignore"):
            return self.residuals / self.scale * self._root_precisions

    def _data(self) -> Floats:
        """The design, then the response, recovered to rounding from the engine's copy."""
        if self._unclipped is not None:
            return self._unclipped
        centred, centres = self._solution.centred_data()
        centred /= np.reshape(self._root_precisions, (-1, 1))
        return np.add(centred, centres, out=centred)

    def _refusal(self) -> ValueError | None:
        if not self.exact_fit:
            return None
        on_fit = self.weights.sum() if self._rows.counts is None else self.weights @ self._rows.counts
        return ExactFitError(
            f"{on_fit:.0f} of the {self.n_rows} rows lie exactly on the fit, so the scale is zero and the "
            "data show no error"
        )

    def _exact_fit_advice(self) -> str:
        counts, response = self._rows.counts_or_ones(), self._data()[:, -1]
        # The response comes back from the engine to rounding only.
        commonest = float(np.median(response[(self.weights > 0) & (counts > 0)]))
        size = np.abs(response - commonest)
        n_tied = counts @ (size <= 1e-12 * np.quantile(size, 0.95) + 1e-15 * abs(commonest))
        n_off = counts @ (self.weights == 0)
        if not n_off:
            return "Check that the response is not constant, or computed from the predictors"
        remedy = 'an M-estimate with loss="squared", or with a number for scale'
        if n_off > proposal_2_share() * (self.n_rows - self._n_spent):
            remedy = 'an M-estimate with scale="huber" or loss="squared"'
        if n_tied > self._n_spent and 2 * n_tied >= counts @ self.weights:
            return (
                f"{self._response} is tied at {commonest:.6g} in {n_tied:.0f} rows, and the fit ignores the rows off "
                f"it. For a mostly tied or a 0/1 response use a generalised linear model, or {remedy}"
            )
        return (
            "The fit ignores the other rows. If they are no outliers, as with few rows or a coarsely rounded "
            f"response, use {remedy}"
        )

    @property
    def _df_at_floor(self) -> bool:
        return not self.exact_fit and df_at_floor(self._model.spec, self._estimate[-1], self.n_rows, self._n_spent)

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self._df_at_floor:
            notes.append(
                f"The estimate of df stopped at its floor of {self.df:.4g}, with the likelihood still rising, so the "
                "fit may rest on a few rows. The errors treat df as known. Consider giving df."
            )
        return notes

    def _facts(self) -> dict[str, str]:
        facts = {"scale": f"{self.scale:.5g}"}
        if self._model.name == "Student t":
            facts["df"] = describe_df(self.df) + " (its floor)" * self._df_at_floor
            facts["log likelihood"] = f"{self.log_likelihood:.8g}"
        return facts

    @property
    def _rejection_point(self) -> float:
        return rejection_point(self._model.loss)

    def _kept(self) -> Flags:
        return np.abs(self._standardised_residuals()) < self._rejection_point

    def _multiplications(self, method: str) -> float:
        return multiplications(self._model.spec, self._rows.n_kept, self._n_spent, method)


@dataclass(frozen=True, eq=False, repr=False)
class LocationFit(LinearFit):
    """A location. Under a t model, `params` also holds the scale, and the degrees of freedom if estimated."""

    _why_undetermined: ClassVar[str] = "it is at a bound, only tied rows decide it, or the fit rejected every row"

    @property
    def location(self) -> float:
        return float(self._estimate[0])

    @property
    def _links(self) -> Links:
        return location_links(self.param_names)

    @property
    def _title(self) -> str:
        return f"{self._model.name} location ({self._model.settings})"


def location_names(model: Model) -> tuple[str, ...]:
    final = model.spec.criterion
    if final.shape == Shape.FREE_DF:
        return "location", "scale", "df"
    return ("location", "scale") if final.shape == Shape.FIXED_DF else ("location",)


def location_links(names: tuple[str, ...]) -> Links:
    """The location is free, and any scale and df are positive."""
    return Links.of("-++"[: len(names)])


def _collinear(solution: RegressionSolution, names: tuple[str, ...]) -> FitError:
    involved = [name for name, marked in zip(names, solution.dependent, strict=True) if marked]
    others = [name for name in involved if name != INTERCEPT]
    message = f"columns {', '.join(map(repr, involved))} are collinear; drop one"
    if len(involved) == 1:
        message = f"column {involved[0]!r} is zero in every row used"
    elif len(others) == 1:
        message = f"column {others[0]!r} is constant, and so collinear with the intercept"
    return FitError(message, Status.COLLINEAR)


def _drowned(solution: RegressionSolution, rows: Rows) -> FitError:
    row = int(rows.positions()[solution.dominant_row])
    return FitError(
        f"{name_row(row, rows.labels)} is so far out or so heavily weighted that beside it the other rows are "
        "rounding error; correct it, or use mm_regression, which can reject it",
        Status.COLLINEAR,
    )


def _unusable_scale(model: Model, response: str) -> FitError:
    return FitError(
        f"scale={model.spec.scale:g} is far too small or too large for {response}; give about the size of a typical "
        'residual, or use scale="mad"',
        Status.UNUSABLE_SCALE,
    )


def _too_few_rows(p: int, rows: Rows, model: Model) -> FitError:
    dropped = "" if rows.kept is None else f", after {rows.n_given - rows.n_kept} incomplete ones were dropped"
    coefficients = f"{p} coefficients" if p > 1 else f"{p} coefficient"
    return FitError(
        f"this {model.name} fit of {coefficients} needs at least {model.spec.min_rows} rows, "
        f"but has {rows.total}{dropped}",
        Status.TOO_FEW_ROWS,
    )


def _solve_full_rank(
    engine: Engine, design: Design, names: tuple[str, ...], model: Model, seed: int, workers: int
) -> RegressionSolution:
    rows = design.rows
    if rows.total < model.spec.min_rows:
        raise _too_few_rows(len(names), rows, model)
    solution = engine.regression(
        design.x, design.y, design.intercept, rows.counts, rows.precisions, model.spec, seed, check_workers(workers)
    )
    if solution.status == Status.COLLINEAR and solution.dominant_row >= 0:
        raise _drowned(solution, rows)
    if solution.status == Status.COLLINEAR:
        raise _collinear(solution, names)
    if solution.status == Status.UNUSABLE_SCALE:
        raise _unusable_scale(model, design.response)
    return solution


def _solve_without(
    aliases: Aliases, engine: Engine, design: Design, model: Model, seed: int, workers: int
) -> RegressionSolution:
    aliased, rows = aliases.aliased[design.intercept :], design.rows
    names = tuple(compress(design.recipe.names, ~aliases.aliased))
    solution = _solve_full_rank(engine, design._replace(x=design.x[:, ~aliased]), names, model, seed, workers)
    columns = design.x[:, aliased] * (1 if rows.precisions is None else np.sqrt(rows.precisions)[:, None])
    return cast(RegressionSolution, AliasedSolution(solution, aliases, columns, rows.total))


Made = TypeVar("Made", bound=LinearFit)


def solve(
    kind: type[Made],
    engine: Engine,
    design: Design,
    model_for: Callable[[int], Model],
    seed: int = FIT_SEED,
    workers: int = 1,
) -> Made:
    """`model_for` gives the estimator for a number of coefficients, which aliased columns may lower."""
    x, y, intercept, rows, recipe, response, may_alias = design
    model = model_for(len(recipe.names))
    try:
        solution = _solve_full_rank(engine, design, recipe.names, model, seed, workers)
    except FitError:
        aliases = find_aliases(design) if may_alias and rows.total else None
        if aliases is None or not 0 < (rank := np.count_nonzero(~aliases.aliased)) < min(len(recipe.names), rows.total):
            raise
        model = model_for(int(rank))
        solution = _solve_without(aliases, engine, design, model, seed, workers)
    unclipped = np.column_stack([np.ones((len(y), int(intercept))), x, y]) if solution.clipped else None
    names = location_names(model) if kind is LocationFit else recipe.names
    return kind(names, engine, solution, rows, model, recipe, response, intercept, unclipped)
