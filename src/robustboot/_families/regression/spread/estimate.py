"""The spread and the coefficients, each fitted in turn given the other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from robustboot._data.design import DesignData
from robustboot._data.spread import SpreadDesign
from robustboot._errors import FitError, Status
from robustboot._inference.model import REJECTED
from robustboot._results import Result, lazy
from robustboot._types import Floats

from ..linear import FittedLinear
from ..models import Model
from ..solve import solve
from .choice import choose_terms
from .equation import whitener
from .model import LogSpread, fit_terms
from .noise import Forecaster, ObservedSizes, RelativeSpread, Rivals
from .residuals import Residuals, studentise
from .terms import Terms, formula_terms, pattern_terms

ROUNDS = 3
FAR = 12  # spreads; a row beyond them is plainly an outlier
MIN_ROWS_A_COLUMN = 3  # residual degrees of freedom, for each coefficient of a spread's formula

Outcome = TypeVar("Outcome")


class Trial(NamedTuple, Generic[Outcome]):
    """A fit at given spreads."""

    outcome: Outcome
    residuals: Floats
    spreads: Floats  # at a `var_weights` of one; zero or NaN, if the fit shows none


class Problem(NamedTuple):
    """A regression's rows with only the user's own weights, and the terms that its spread may have."""

    data: DesignData
    design: Floats  # with the intercept
    model: Model
    terms: Terms

    @property
    def var_weights(self) -> Floats:
        precisions = self.data.rows.precisions
        return np.ones(len(self.design)) if precisions is None else precisions

    def weighted(self, relative: Floats) -> DesignData:
        """The data, with the precisions that these relative spreads give."""
        return self.data._replace(rows=self.data.rows._replace(precisions=self.var_weights / np.square(relative)))

    def studentise(self, counts: Floats, residuals: Floats, spreads: Floats) -> Residuals:
        levels = self.terms.levels
        return studentise(self.design, self.data.intercept, counts, self.var_weights, levels, residuals, spreads)


@dataclass(frozen=True, eq=False)
class Spread(Result):
    """A fitted spread."""

    problem: Problem
    residuals: Residuals  # to which it was fitted
    model: LogSpread

    @lazy
    def curve(self) -> RelativeSpread:
        terms = self.problem.terms
        centre = np.average(self.model.at(terms.values), weights=self.problem.data.rows.counts)
        return RelativeSpread(terms, self.model, float(centre))

    @lazy
    def forecaster(self) -> Forecaster:
        values = self.problem.terms.values
        rivals = Rivals.of(self.residuals, values, self.model)
        return Forecaster(self.curve, rivals, ObservedSizes.of(self.residuals, self.model.at(values)))

    def relative(self) -> Floats:
        """In the rows used, over which its geometric mean is one."""
        return self.curve.at(self.problem.terms.values)

    def describe(self) -> str:
        if not self.model.chosen:
            return "equal (no pattern found)"
        names, relative = self.problem.terms.names, self.relative()[self.problem.data.rows.counts_or_ones() > 0]
        slopes = zip(self.model.chosen, self.model.slopes, strict=True)
        terms = ", ".join(f"{slope:+.3g} for {names[j]}" for j, slope in slopes)
        return f"{relative.min():.3g} to {relative.max():.3g} scales; its log is {terms}"


def _takes_in_outliers(problem: Problem, counts: Floats, first: Trial[Outcome], last: Trial[Outcome]) -> bool:
    """Whether the last fit keeps a row that is far from the first by either's spread, and so is at another minimum."""
    with np.errstate(over="ignore"):
        before, after = (np.abs(trial.residuals) * np.sqrt(problem.var_weights) for trial in (first, last))
    far = before > FAR * np.maximum(first.spreads, last.spreads)
    return bool((far & (after < REJECTED * last.spreads) & (counts > 0)).any())


def alternate(
    problem: Problem,
    counts: Floats,
    first: Trial[Outcome],
    refit: Callable[[Floats], Trial[Outcome]],
    chosen: list[int] | None,
    rounds: int,
) -> tuple[Spread, Outcome]:
    """`refit` takes relative spreads. Without `chosen` terms each round chooses anew, or keeps the last round's.

    The first round's choice may be tentative. It then serves only to give the next round better residuals.
    """
    trial, values, extrapolate = first, problem.terms.values, problem.terms.formula is not None
    choosing, tentative = chosen is None, False
    for _ in range(rounds):
        residuals, model = problem.studentise(counts, trial.residuals, trial.spreads), None
        if choosing:
            model, tentative = choose_terms(residuals, values, trial is first)
        if model is None or (chosen and not model.chosen):
            model = fit_terms(residuals, values, chosen or [], extrapolate, np.log(trial.spreads))
        spread, chosen = Spread(problem, residuals, model), [] if tentative else model.chosen
        if not model.chosen:
            return spread if trial is first else equal_spread(problem, counts, first), first.outcome
        trial = refit(spread.relative())
        if not trial.spreads.min() > 0:
            break
    if choosing and _takes_in_outliers(problem, counts, first, trial):
        return equal_spread(problem, counts, first), first.outcome
    return spread, trial.outcome


def equal_spread(problem: Problem, counts: Floats, trial: Trial[Outcome]) -> Spread:
    residuals = problem.studentise(counts, trial.residuals, trial.spreads)
    return Spread(problem, residuals, fit_terms(residuals, problem.terms.values, [], False))


def _check_size(fit: FittedLinear, formula: SpreadDesign) -> None:
    columns = np.column_stack([np.ones(len(formula.x)), formula.x - np.median(formula.x, axis=0)])
    needed = fit.model_dof + MIN_ROWS_A_COLUMN * whitener(columns, fit.rows.counts_or_ones()).shape[1]
    if fit.n_rows < needed:
        raise FitError(
            f"spread={formula.text!r} needs at least {needed} rows beside this model, but there are {fit.n_rows}",
            Status.TOO_FEW_ROWS,
        )


Linear = TypeVar("Linear", bound=FittedLinear)


def estimate_spread(
    fit: Linear, formula: SpreadDesign | None, seed: int, workers: int, table: Floats | None = None
) -> tuple[Spread, Linear]:
    """From a fit that is not exact: the spread, by a formula or from the patterns, and the fit that it weights.

    `table` has the design and the response, if they are known more exactly than the fit can recover them.
    """
    table = fit.data() if table is None else table
    design, counts = table[:, :-1], fit.rows.counts_or_ones()
    x, may_alias = design[:, fit.intercept :], fit.aliases is not None
    data = DesignData(x, table[:, -1], fit.intercept, fit.rows, fit.recipe, fit.response, may_alias)
    if formula is not None:
        _check_size(fit, formula)
    terms = pattern_terms(fit, design) if formula is None else formula_terms(fit, formula)
    problem = Problem(data, design, fit.model, terms)

    def refit(relative: Floats) -> Trial[Linear]:
        weighted = solve(type(fit), fit.engine, problem.weighted(relative), lambda _: fit.model, seed, workers)
        return Trial(weighted, weighted.residuals, weighted.scale * relative)

    first = Trial(fit, fit.residuals, np.full(len(design), fit.scale))
    if formula is not None:
        return alternate(problem, counts, first, refit, list(range(len(terms.names))), ROUNDS)
    try:
        spread, weighted = alternate(problem, counts, first, refit, None, ROUNDS)
    except FitError:  # the weights left too little of some column
        return equal_spread(problem, counts, first), fit
    return (equal_spread(problem, counts, first), fit) if weighted.exact_fit else (spread, weighted)
