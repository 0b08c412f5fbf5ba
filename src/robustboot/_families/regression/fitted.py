"""A regression as the inference and the analyses see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np

from robustboot._data.design import Columns, DesignData
from robustboot._data.options import FIT_SEED
from robustboot._data.predictors import Predictors, of_columns
from robustboot._data.rows import UsedRows
from robustboot._inference.calibration import Calibration
from robustboot._inference.model import shared, warn_of_trouble
from robustboot._inference.terms import TermModel
from robustboot._results import lazy
from robustboot._types import Flags, Floats

from .aliasing import AliasedSolution, Aliases
from .cautions import one_sided_notes, spread_may_vary, spread_notes
from .clustered import ClusteredRegression
from .leverage import robust_leverage
from .losses import normal_mean
from .models import Model, guarded_contamination
from .restrictions import of_terms
from .solve import solve
from .spread.estimate import Spread, estimate_spread
from .spread.floor import AtLeastFormula
from .spread.solution import SpreadSolution, spread_multiplications


class SearchReport(NamedTuple):
    """The evidence that a search found the global minimum.

    Attributes
    ----------
    n_candidates : int
        The random subsets tried.
    n_deterministic : int
        The covariance-based starts tried besides.
    contamination : float
        The share of outliers at which the subsets alone hold a clean one with probability 99%.
    runner_up : float
        The objective at the best distinctly different minimum, over that at the estimate. Near 1, the data
        support two different fits almost equally; infinite, every finalist led to the estimate.
    """

    n_candidates: int
    n_deterministic: int
    contamination: float
    runner_up: float

    def __str__(self) -> str:
        starts = f" and {self.n_deterministic} deterministic starts" if self.n_deterministic else ""
        second = f"runner-up {self.runner_up - 1:.1%} worse" if self.runner_up < math.inf else "no distinct runner-up"
        return f"{self.n_candidates} subsets (enough for {self.contamination:.0%} outliers){starts}; {second}"


@dataclass(eq=False, repr=False)
class FittedRegression(ClusteredRegression, TermModel):
    zero_is_a_hypothesis: ClassVar[bool] = True

    @lazy
    def params(self) -> Floats:
        """The coefficients. An aliased one is NaN."""
        return self.coefficients if self.aliases is None else np.where(self.aliases.aliased, np.nan, self.coefficients)

    @property
    def aliases(self) -> Aliases | None:
        solution = self.solution.solution if isinstance(self.solution, SpreadSolution) else self.solution
        return solution.aliases if isinstance(solution, AliasedSolution) else None

    @property
    def spread_model(self) -> Spread | None:
        """The one that the user asked for. `rows.precisions` has its precisions, times any `var_weights`."""
        return self.solution.spread if isinstance(self.solution, SpreadSolution) else None

    @property
    def has_fitted_spread(self) -> bool:
        return self.spread_model is not None and bool(self.spread_model.model.chosen)

    @lazy
    def chosen_spread(self) -> Spread:
        """What spread="auto" finds, beyond any `var_weights` and any formula. The fit must not be exact."""
        own = self.spread_model
        if own is not None and own.problem.terms.formula is None:
            return own
        return estimate_spread(self, None, FIT_SEED, 1)[0]

    @property
    def var_weights(self) -> Floats | None:
        return (self.rows if self.spread_model is None else self.spread_model.problem.data.rows).precisions

    @lazy
    def spreads(self) -> Floats:
        return np.asarray(np.full(self.rows.n_kept, self.scale) / self.root_precisions)

    def calibrate(self, contrasts: Floats | None) -> Calibration | None:
        calibration = super().calibrate(contrasts)
        if calibration is None or not self.has_fitted_spread:
            return calibration
        errors = self.errors("adjusted", contrasts)
        if contrasts is None:
            return AtLeastFormula(calibration, self.params, errors, self.dof("adjusted"))
        return AtLeastFormula(
            calibration, self.combine(contrasts), errors, self.pooled_influence.dof(contrasts, errors)
        )

    def multiplications(self, method: str) -> float:
        own = super().multiplications(method)
        return own if self.spread_model is None else spread_multiplications(own, method)

    @property
    def aliased(self) -> tuple[str, ...]:
        return () if self.aliases is None else tuple(compress(self.param_names, self.aliases.aliased))

    def lacks_estimate(self, contrasts: Floats) -> Flags:
        return super().lacks_estimate(contrasts) if self.aliases is None else self.aliases.bear_on(contrasts)

    def lacks_error(self, contrasts: Floats) -> Flags:
        return self.lacks_estimate(contrasts) | self.estimability.lacks_error(contrasts)

    def moves(self, contrasts: Floats, drift: Floats) -> Flags:
        return self.estimability.moves(contrasts, drift)

    def combine(self, contrasts: Floats) -> Floats:
        """`contrasts @ params`, wherever that does not depend on which aliased columns were left out."""
        values = contrasts @ self.coefficients
        return values if self.aliases is None else np.where(self.lacks_estimate(contrasts), np.nan, values)

    @property
    def search(self) -> SearchReport | None:
        n_candidates = self.model.spec.n_candidates
        if not n_candidates:
            return None
        n_starts, runner_up = self.solution.evidence
        guarded = guarded_contamination(self.model_dof, n_candidates)
        return SearchReport(n_candidates, n_starts, guarded, max(runner_up, 1))

    @lazy
    def fitted_values(self) -> Floats:
        data = self.data()
        with np.errstate(over="ignore", invalid="ignore"):  # at a missing-value code such as 1e308
            fitted = self.combine(data[:, :-1])
        if self.unclipped is None:
            return fitted
        # A slope that passes through a row at 1e300 is known only to be nil, not well enough to multiply it.
        return np.where(self.kept(), data[:, -1] - self.residuals, fitted)

    @lazy
    def r_squared(self) -> float:
        rows, loss = self.rows, self.loss
        weights = self.weights * (1 if rows.counts is None else rows.counts) * np.square(self.root_precisions)
        if not weights.any():
            return math.nan
        weights, fitted, residuals = (values[weights > 0] for values in (weights, self.fitted_values, self.residuals))
        explained = fitted - self.intercept * np.average(fitted, weights=weights)
        model, error = (np.hypot.reduce(values * np.sqrt(weights)) for values in (explained, residuals))
        if self.exact_fit or not model:
            return float(self.exact_fit)
        consistency = normal_mean(loss.weight, loss.tuning) / normal_mean(loss.psi_prime, loss.tuning)
        return float((model / math.hypot(model, math.sqrt(consistency) * error)) ** 2)

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * (self.n_rows - self.intercept) / (self.n_rows - self.model_dof)

    def design_at(self, new: Any) -> Floats:
        if new is None:
            return np.asarray(self.rows.expand(self.data()[:, :-1]))
        return self.recipe.read(new)

    @shared
    def predictors(self) -> Predictors:
        if isinstance(self.recipe, Columns):
            return of_columns(self.param_names, self.intercept, self.data(), self.rows.counts_or_ones())
        from robustboot._data.formula.predictors import of_formula

        return of_formula(self.recipe)

    def term_restrictions(self, hypothesis: Any) -> Floats | None:
        return of_terms(self, hypothesis, needs_errors=True)

    def whitening(self) -> tuple[Callable[[Floats], Floats], Floats]:
        return self.estimability.whitener(self.scale), self.estimability.identification.root * self.scale

    @lazy
    def leverage(self) -> tuple[Floats, float]:
        return robust_leverage(self)

    def fit_alike(
        self,
        x: Floats,
        y: Floats,
        intercept: bool,
        model_for: Callable[[int], Model],
        names: tuple[str, ...],
        rows: UsedRows,
    ) -> "FittedRegression":
        """Another regression on this one's rows."""
        design = DesignData(x, y, intercept, rows, Columns(names, None, intercept), self.response, may_alias=True)
        return warn_of_trouble(solve(FittedRegression, self.engine, design, model_for))

    def _cautions(self) -> list[str]:
        """Unequal spread comes first, since it can put the rejected rows on one side by itself."""
        standardised = self.standardised_residuals()
        may_vary = self.spread_model is None and spread_may_vary(self, standardised, self.fitted_values)
        return (spread_notes(self.chosen_spread) if may_vary else []) or one_sided_notes(self, standardised)

    def notes(self) -> list[str]:
        notes = super().notes()
        notes += [] if self.exact_fit else self._cautions()
        if self.aliased:
            notes.append(
                f"Aliased, and so left out: {', '.join(self.aliased)}. Each is zero or a combination of earlier "
                "columns, whose coefficients take up its effect."
            )
        return notes

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        if self.spread_model is not None:
            facts["spread"] = self.spread_model.describe()
        if not self.exact_fit:
            facts["robust R squared"] = f"{self.r_squared:.4f} (adjusted {self.adjusted_r_squared:.4f})"
        if (cut := self.rejection_point) < math.inf:
            facts[f"rows beyond {cut:.2f} scales"] = f"{self.rows.counts_or_ones() @ ~self.kept():.0f}"
        return facts if self.search is None else facts | {"search": str(self.search)}
