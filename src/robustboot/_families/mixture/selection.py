"""Choosing the number of a mixture's components, and their covariance structure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from robustboot._data.options import MAX_RESAMPLES, check_replicates, draw_seed, one_of, whole_number
from robustboot._errors import FitError
from robustboot._inference.bootstrap.replicates import check_execution
from robustboot._inference.bootstrap.result import Bootstrap, resample
from robustboot._inference.model import METHODS
from robustboot._inference.tables.table import Table
from robustboot._inference.units.plans import Plan, make_plan
from robustboot._types import Floats

from .fit import MixtureFit
from .fitted import FittedMixture
from .solve import COVARIANCES
from .spec import MixtureSpec

MAX_FAILED = 0.05  # the share of failed resamples beyond which an EIC is only a lower bound
TIE = 1e-4  # criteria this close are of one model under two names, such as one component, full or tied
CRITERIA = ("BIC", "ICL", "EIC")
COLUMNS = ("parameters", "log likelihood", "BIC", "ICL", "EIC", "bias", "MC error (EIC)", "failed")

Candidate: TypeAlias = int | tuple[int, str]


@dataclass(frozen=True, eq=False, repr=False)
class ComponentSelection(Table):
    """A `Table` with a row for each mixture. Lower criteria are better.

    Attributes
    ----------
    fits : mapping to MixtureFit
        By the rows' labels: the numbers of components or, if several structures were compared, pairs such as
        ``(3, "tied")``. A mixture that could not be fitted is absent.
    """

    fits: Mapping[Any, MixtureFit] = field(default_factory=dict)
    _lower_bounds: tuple[Candidate, ...] = ()  # those whose EIC is no more than that

    def best(self, criterion: str = "BIC") -> MixtureFit:
        """Give the fit with the lowest criterion.

        Parameters
        ----------
        criterion : {"BIC", "ICL", "EIC"}
            The column that decides.

        Returns
        -------
        MixtureFit
            One of `fits`.
        """
        scores = self[one_of("criterion", criterion, [c for c in CRITERIA if c in self.columns])]
        lowest = _lowest(self.labels, scores)
        if lowest is None:
            raise ValueError(f"no mixture has a {criterion}: each collapsed, in the data or in its resamples")
        if criterion == "EIC" and lowest in self._lower_bounds:
            raise ValueError(
                f"EIC cannot decide: its lowest value, for {_describe([lowest])}, is only a lower bound because too "
                "many resamples failed; use BIC or ICL, fewer components, or a tied covariance"
            )
        return self.fits[lowest]


def _lowest(candidates: list[Candidate], scores: Floats) -> Candidate | None:
    return None if np.isnan(scores).all() else candidates[np.argmax(scores <= np.nanmin(scores) + TIE)]


def _describe(candidates: Iterable[Candidate]) -> str:
    return ", ".join(f"{c[0]} {c[1]}" if isinstance(c, tuple) else str(c) for c in candidates) + " components"


def list_candidates(
    n_components: Iterable[int], covariance: Any, specify: Callable[[int, str], MixtureSpec]
) -> dict[Candidate, MixtureSpec]:
    """Each number with each structure, by its label."""
    if not (numbers := list(n_components)):
        raise ValueError("n_components is empty")
    if isinstance(covariance, str) or not isinstance(covariance, Iterable):
        if one_of("covariance", covariance, [*COVARIANCES, "all"]) != "all":
            return {spec.n_components: spec for spec in (specify(k, covariance) for k in numbers)}
        covariance = COVARIANCES
    if not (structures := list(covariance)):
        raise ValueError("covariance is empty")
    specs = (specify(k, structure) for k in numbers for structure in structures)
    return {(spec.n_components, spec.covariance.name.lower()): spec for spec in specs}


def _optimism(fit: FittedMixture, plan: Plan, boot: Bootstrap) -> tuple[float, float]:
    """The bias of the log likelihood, and its Monte Carlo error.

    Each resample gives sum (c - 1) (log f(x; theta*) - log f(x; theta)). Subtracting the fit's own terms
    changes no expectation, and removes most of the variance (Konishi and Kitagawa 1996).
    """
    own, counts = fit.own_memberships[0], 1.0 if fit.rows.counts is None else fit.rows.counts
    replicates = np.where(np.isnan(boot.replicates), fit.params, boot.replicates)  # what shows no error stays put
    terms = [
        (plan.draw(b, b + 1)[0] - counts) @ (fit.memberships(fit.x, replicates[b])[0] - own)
        for b in map(int, np.flatnonzero(boot.status == 0))
    ]
    if len(terms) < 2:
        return np.nan, np.nan
    return float(np.mean(terms)), float(np.std(terms, ddof=1) / np.sqrt(len(terms)))


def _score(fit: FittedMixture, n_resamples: int, method: str, seed: int, workers: int) -> list[float]:
    """The first so many of COLUMNS."""
    if fit.collapsed:
        return [fit.n_free]
    row = [fit.n_free, fit.log_likelihood, fit.bic, MixtureFit(fit).icl]
    if not n_resamples:
        return row
    check_replicates(n_resamples, len(fit.params))
    plan = make_plan(fit.engine, seed, fit.rows)
    boot = resample([fit], plan, method, seed, n_resamples, execution=check_execution(workers))
    bias, error = _optimism(fit, plan, boot)
    return [*row, 2 * (bias - fit.log_likelihood), bias, 2 * error, boot.n_failed]


def _solve_all(
    specs: Mapping[Candidate, MixtureSpec], solve: Callable[[MixtureSpec], FittedMixture]
) -> tuple[dict[Candidate, FittedMixture], list[str]]:
    """The fits, and notes of any trouble. Data too few or too flat for one mixture may serve for a simpler one."""
    models, notes, refusals = {}, [], []
    for candidate, spec in specs.items():
        try:
            models[candidate] = fit = solve(spec)
        except FitError as error:
            refusals.append((candidate, error))
            continue
        if fit.collapsed or not fit.converged:
            trouble = "one collapsed" if fit.collapsed else "EM did not converge"
            notes.append(f"With {_describe([candidate])}, {trouble}.")
    if not models:
        raise refusals[0][1]
    for reason in dict.fromkeys(str(error) for _, error in refusals):
        notes.append(f"No fit with {_describe(c for c, error in refusals if str(error) == reason)}: {reason}.")
    return models, notes


def compare_mixtures(
    specs: Mapping[Candidate, MixtureSpec],
    solve: Callable[[MixtureSpec], FittedMixture],
    n_resamples: int,
    method: str,
    seed: int,
    workers: int,
) -> ComponentSelection:
    n_resamples = whole_number("n_resamples", n_resamples, 0, MAX_RESAMPLES)
    one_of("method", method, METHODS)
    candidates, (models, notes), seed = list(specs), _solve_all(specs, solve), draw_seed(seed)
    figures = np.full((len(COLUMNS), len(candidates)), np.nan)
    for candidate, fit in models.items():
        row = _score(fit, n_resamples, method, seed, workers)
        figures[: len(row), candidates.index(candidate)] = row
    columns = dict(zip(COLUMNS[: None if n_resamples else 4], figures, strict=False))
    lowest = {name: _lowest(candidates, columns[name]) for name in CRITERIA if name in columns}
    facts: dict[str, Any] = {f"lowest {name}": best for name, best in lowest.items() if best is not None}
    bounds = tuple(compress(candidates, figures[-1] > MAX_FAILED * n_resamples))
    if bounds:
        notes.append(
            f"With {_describe(bounds)}, over {MAX_FAILED:.0%} of the resamples failed. Those "
            "overfit most and cannot be counted, so the bias and the EIC shown there are only lower bounds."
        )
    if lowest.get("EIC") in bounds:
        facts["lowest EIC"] = "undecided"
    if n_resamples and method == "fixed":
        notes.append('"fixed" understates the bias, so its EIC favours too many components.')
    title, label_name = "Number of components", "components"
    if isinstance(candidates[0], tuple):
        title, label_name = "Number of components, and their covariance", "components, covariance"
    fits = {candidate: MixtureFit(fit) for candidate, fit in models.items()}
    return ComponentSelection(title, candidates, columns, facts, notes, label_name, fits, bounds)
