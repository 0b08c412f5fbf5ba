"""Choosing the number of a mixture's components."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from robustboot._data.options import MAX_RESAMPLES, check_replicates, draw_seed, one_of, whole_number
from robustboot._inference.bootstrap import Bootstrap, resample
from robustboot._inference.model import METHODS
from robustboot._inference.plans import Plan, make_plan
from robustboot._inference.replicates import check_execution
from robustboot._inference.table import Table
from robustboot._types import Floats

from .fit import MixtureFit
from .fitted import FittedMixture

MAX_FAILED = 0.05  # the share of failed resamples beyond which an EIC is only a lower bound


@dataclass(frozen=True, eq=False, repr=False)
class ComponentSelection(Table):
    """A `Table` with a row for each number of components. Lower criteria are better.

    Attributes
    ----------
    fits : mapping of int to MixtureFit
        By their numbers of components.
    """

    fits: Mapping[int, MixtureFit] = field(default_factory=dict)
    _lower_bounds: tuple[int, ...] = ()  # the numbers of components whose EIC is no more than that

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
        scores = self[one_of("criterion", criterion, [c for c in ("BIC", "ICL", "EIC") if c in self.columns])]
        lowest = _lowest(self.labels, scores)
        if lowest is None:
            raise ValueError(f"no mixture has a {criterion}: each collapsed, in the data or in its resamples")
        if criterion == "EIC" and lowest in self._lower_bounds:
            raise ValueError(
                f"EIC cannot decide: its lowest value, for {lowest} components, is only a lower bound because too "
                "many resamples failed; use BIC or ICL, fewer components, or a tied covariance"
            )
        return self.fits[lowest]


def _lowest(numbers: list[int], scores: Floats) -> int | None:
    return None if np.isnan(scores).all() else numbers[np.nanargmin(scores)]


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


def compare_mixtures(
    candidates: Iterable[FittedMixture], n_resamples: int, method: str, seed: int, workers: int
) -> ComponentSelection:
    n_resamples = whole_number("n_resamples", n_resamples, 0, MAX_RESAMPLES)
    one_of("method", method, METHODS)
    models = {fit.spec.n_components: fit for fit in candidates}
    fits, rows, notes, seed = {k: MixtureFit(fit) for k, fit in models.items()}, [], [], draw_seed(seed)
    for k, fit in models.items():
        row = [fit.n_free, *[np.nan] * 7]
        if not fit.collapsed:
            row[1:4] = fit.log_likelihood, fit.bic, fits[k].icl
        if n_resamples and not fit.collapsed:
            check_replicates(n_resamples, len(fit.params))
            plan = make_plan(fit.engine, seed, fit.rows)
            boot = resample([fit], plan, method, seed, n_resamples, execution=check_execution(workers))
            bias, error = _optimism(fit, plan, boot)
            row[4:] = 2 * (bias - fit.log_likelihood), bias, 2 * error, boot.n_failed
        if fit.collapsed or not fit.converged:
            notes.append(f"With {k} components, {'one collapsed' if fit.collapsed else 'EM did not converge'}.")
        rows.append(row)
    names = ("parameters", "log likelihood", "BIC", "ICL", "EIC", "bias", "MC error (EIC)", "failed")
    columns = dict(zip(names[: 8 if n_resamples else 4], np.array(rows).T, strict=False))
    lowest = {name: _lowest(list(fits), columns[name]) for name in ("BIC", "ICL", "EIC") if name in columns}
    facts: dict[str, int | str] = {f"lowest {name}": k for name, k in lowest.items() if k is not None}
    bounds = tuple(k for k, row in zip(fits, rows, strict=True) if row[-1] > MAX_FAILED * n_resamples)
    if bounds:
        notes.append(
            f"With {', '.join(map(str, bounds))} components, over {MAX_FAILED:.0%} of the resamples failed. Those "
            "overfit most and cannot be counted, so the bias and the EIC shown there are only lower bounds."
        )
    if lowest.get("EIC") in bounds:
        facts["lowest EIC"] = "undecided"
    if n_resamples and method == "fixed":
        notes.append('"fixed" understates the bias, so its EIC favours too many components.')
    return ComponentSelection(
        "Number of components", list(fits), columns, facts, notes, "components", fits=fits, _lower_bounds=bounds
    )
