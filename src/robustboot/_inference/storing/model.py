"""A model as a file gives it back: with what the rows had to say, in place of the rows.

A family's loaded model derives from `SavedModel` and from its own class, so that both answer through the same code.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.options import MAX_MIXTURE_PARAMETERS, MAX_ROWS, one_of
from robustboot._data.rows import UsedRows
from robustboot._data.storing import Trust, read_rows
from robustboot._errors import ExactFitError, Status
from robustboot._results import lazy
from robustboot._solve.engines import COMPILED, REFERENCE
from robustboot._storage.record import Document, Record
from robustboot._storage.stand_ins import Refit, stand_in
from robustboot._types import Flags, Floats

from ..intervals import Links
from ..model import COVARIANCES, FittedModel
from ..units.gaps import Gaps
from ..units.influence import Moments
from ..units.jackknife import Jackknifed
from ..units.plans import PlainRows, Plan
from .errors import Errors, Formula, errors_of, read_errors, units_like, write_errors

ENGINES = {engine.name: engine for engine in (COMPILED, REFERENCE)}
STATUSES = {status.name.lower(): status for status in Status}
LINKS = {"identity": "-", "log": "+", "logit": "%"}
SAME_ESTIMATE = 1e-3  # standard errors
N_SEEDS = 32


class Clustering(NamedTuple):
    description: str
    dof: float
    facts: dict[str, str]
    drift: list[Floats]  # as `Gaps` has it, for its one partition
    by_rows: Errors | None


class Findings(NamedTuple):
    """What every fit says of itself."""

    title: str
    label: str
    facts: dict[str, str]
    notes: tuple[str, ...]
    links: Links
    model_dof: int
    smooth: bool
    refusal: ValueError | None
    why_no_errors: str | None
    undetermined: Flags
    errors: Errors | None
    clustering: Clustering | None


@dataclass(eq=False, repr=False, kw_only=True)
class SavedModel(FittedModel):
    """Its `solution` and `rows` are stand-ins, so whatever reads the rows reaches the `refit` or is refused."""

    findings: Findings
    refit: Refit

    @property
    def title(self) -> str:
        return self.findings.title

    @property
    def label(self) -> str:
        return self.findings.label

    @property
    def links(self) -> Links:
        return self.findings.links

    @property
    def model_dof(self) -> int:
        return self.findings.model_dof

    @property
    def smooth(self) -> bool:
        return self.findings.smooth

    @property
    def why_no_errors(self) -> str | None:
        return self.findings.why_no_errors

    def refusal(self) -> ValueError | None:
        refusal = self.findings.refusal
        return None if refusal is None else type(refusal)(*refusal.args)

    def facts(self) -> dict[str, str]:
        return dict(self.findings.facts)

    def notes(self) -> list[str]:
        return list(self.findings.notes)

    @lazy
    def undetermined(self) -> Flags:
        self.require_inference()
        return self.findings.undetermined

    @property
    def saved_errors(self) -> Errors:
        self.require_errors()
        assert self.findings.errors is not None
        return self.findings.errors

    def formula(self, kind: str) -> Formula:
        is_sandwich = one_of("covariance", kind, COVARIANCES) == "sandwich"
        return self.saved_errors.formulas["sandwich" if is_sandwich else "adjusted"]

    def root(self, kind: str) -> Floats:
        return self.formula(kind).root

    def dof(self, kind: str) -> Floats | float:
        return self.formula(kind).dof

    def moments(self, kind: str) -> Moments:
        formula = self.formula(kind)
        return Moments(formula.errors, np.zeros(0), np.asarray(formula.dof))

    @lazy
    def adjusted_moments(self) -> Moments:
        return self.moments("adjusted")

    # The independent units.

    @lazy
    def plan(self) -> Any:
        if (own := self.findings.clustering) is None:
            return stand_in(self.refit, "plan", description="rows", dof=np.inf, draws_independent_rows=True)
        return stand_in(self.refit, "plan", description=own.description, dof=own.dof, draws_independent_rows=False)

    @lazy
    def adjusted_plan(self) -> Any:
        pooled = self.saved_errors.pooled
        shares = [] if pooled.shares is None else [(pooled.shares, slice(0, len(self.params)))]
        return Jackknifed(self.plan, *units_like(pooled), pooled.max_dof, shares)

    def unit_facts(self) -> dict[str, str]:
        return dict(self.findings.clustering.facts) if self.findings.clustering else {}

    @lazy
    def _gaps(self) -> Gaps:
        return Gaps([self], None, [[self.findings.clustering.drift] if self.findings.clustering else []])

    @lazy
    def _under_rows(self) -> Any:
        assert self.findings.clustering is not None
        findings = self.findings._replace(errors=self.findings.clustering.by_rows, clustering=None)
        return replace(self, findings=findings)

    @property
    def by_rows(self) -> Any:
        return self if self.findings.clustering is None else self._under_rows

    def under(self, plan: Plan) -> Any:
        if plan is self.plan:
            return self
        return self.by_rows if isinstance(plan, PlainRows) else self.refit.model.under(plan)


def has_errors(fit: FittedModel) -> bool:
    return fit.refusal() is None and fit.why_no_errors is None


def _write_errors(fit: FittedModel) -> Document | None:
    if not has_errors(fit):
        return None
    return write_errors(fit.saved_errors if isinstance(fit, SavedModel) else errors_of(fit))


def cluster_drift(fit: FittedModel) -> list[Floats]:
    """What is left open as each cluster is left out. Empty if no one cluster decides anything."""
    return [own for partition in fit._gaps.cluster_drift[0] for own in partition] if has_errors(fit) else []


def _write_clustering(fit: FittedModel) -> Document:
    return {
        "description": fit.plan.description,
        "dof": fit.plan.dof,
        "facts": fit.unit_facts(),
        "drift": cluster_drift(fit),
        "errors_by_rows": _write_errors(fit.by_rows),
    }


def write_model(fit: FittedModel) -> Document:
    """The part of a file that every family has."""
    refusal, links, k = fit.refusal(), fit.links, len(fit.params)
    return {
        "title": fit.title,
        "label": fit.label,
        "facts": fit.facts(),
        "notes": fit.notes(),
        "engine": fit.engine.name,
        "status": Status(fit.solution.status).name.lower(),
        "n_iter": fit.solution.n_iter,
        "n_given": fit.rows.n_given,
        "n_used": fit.rows.n_kept,
        "n_counted": fit.rows.total,
        "model_dof": fit.model_dof,
        "names": fit.param_names,
        "estimate": fit.estimate,
        "links": np.select([links.proportion, links.bounded], ["logit", "log"], "identity").tolist(),
        "smooth": fit.smooth,
        "refusal": refusal and {"reason": str(refusal), "exact_fit": isinstance(refusal, ExactFitError)},
        "why_no_errors": fit.why_no_errors,
        "undetermined": np.ones(k, bool) if refusal else fit.undetermined,
        "errors": _write_errors(fit),
        "clusters": None if fit.plan.draws_independent_rows else _write_clustering(fit),
    }


def _read_facts(record: Record) -> dict[str, str]:
    return {name: fact.text() for name, fact in record.entries().items()}


def read_drift(record: Record, k: int) -> list[Floats]:
    return [own.floats(None, k) for own in record.each(0, 64)]


def _read_clustering(record: Record, k: int, with_errors: bool) -> Clustering:
    facts, drift = _read_facts(record["facts"]), read_drift(record["drift"], k)
    by_rows = read_errors(record["errors_by_rows"], k) if with_errors else None
    return Clustering(record["description"].text(), record["dof"].number(), facts, drift, by_rows)


def _read_refusal(record: Record) -> ValueError:
    return (ExactFitError if record["exact_fit"].flag() else ValueError)(record["reason"].text())


def _read_findings(record: Record, k: int) -> Findings:
    refusal, why_no_errors = record["refusal"].optional(_read_refusal), record["why_no_errors"].optional(Record.text)
    with_errors = refusal is None and why_no_errors is None
    return Findings(
        record["title"].text(),
        record["label"].text(),
        _read_facts(record["facts"]),
        record["notes"].texts(),
        Links.of("".join(LINKS[link.choice(LINKS)] for link in record["links"].each(k, k))),
        record["model_dof"].whole(0, record["n_counted"].whole(1) - 1),
        record["smooth"].flag(),
        refusal,
        why_no_errors,
        record["undetermined"].flags(k),
        read_errors(record["errors"], k) if with_errors else None,
        record["clusters"].optional(lambda own: _read_clustering(own, k, with_errors)),
    )


class Loading:
    """What a family's reader starts from: the part of a file that every family has, checked."""

    def __init__(self, record: Record, trust: Trust) -> None:
        self.record, self.trust, self.refit = record, trust, Refit(None)
        self.names = record["names"].texts(1, 2 * MAX_MIXTURE_PARAMETERS)
        self.estimate = record["estimate"].floats(None)
        record["estimate"].require(len(self.estimate) >= len(self.names), "as long as the names")
        self.findings = _read_findings(record, len(self.names))
        self.engine = ENGINES[record["engine"].choice(ENGINES)]
        n_given = record["n_given"].whole(1, MAX_ROWS)
        sizes = {
            "n_given": n_given,
            "n_kept": record["n_used"].whole(1, n_given),
            "total": record["n_counted"].whole(1),
        }
        self.rows: UsedRows = stand_in(self.refit, "rows", **sizes)
        # As the user gave them, if the file kept them.
        self.given_rows = record["rows"].optional(lambda own: read_rows(own, self.rows))

    @property
    def has_errors(self) -> bool:
        return self.findings.errors is not None

    def refit_by(self, solve: Callable[[int], FittedModel], seed: int) -> None:
        """Say how the kept rows are fitted, given a seed for the search."""
        formula = self.findings.errors and self.findings.errors.formulas["sandwich"]
        errors = np.zeros(len(self.names)) if formula is None else np.nan_to_num(formula.errors)
        self.refit.solve = CheckedSolve(solve, seed, self.estimate[: len(errors)], errors)

    def fields(self, **of_solution: Any) -> dict[str, Any]:
        """Those of a `SavedModel`. The arguments are what else the file knows of the solution."""
        status, n_iter = STATUSES[self.record["status"].choice(STATUSES)], self.record["n_iter"].whole()
        solution = stand_in(self.refit, "solution", status=status, n_iter=n_iter, estimate=self.estimate, **of_solution)
        own = {"findings": self.findings, "refit": self.refit}
        return {"param_names": self.names, "engine": self.engine, "solution": solution, "rows": self.rows, **own}


@dataclass(frozen=True, eq=False)
class CheckedSolve:
    """Residuals and replicates must belong to the saved estimate."""

    solve: Callable[[int], FittedModel]
    seed: int
    params: Floats
    errors: Floats

    def _is_saved(self, params: Floats) -> bool:
        sizes = np.abs(np.nan_to_num(self.params, posinf=0))
        with np.errstate(invalid="ignore"):  # an infinite df
            gaps = np.abs(params - self.params)
        return not (gaps > SAME_ESTIMATE * self.errors + 1e-7 * sizes + 1e-12 * sizes.max()).any()

    def __call__(self) -> FittedModel:
        """Among equally good minima the search and rounding choose, so other seeds may find the saved one."""
        for seed in range(self.seed, self.seed + N_SEEDS):
            fit = self.solve(seed)
            if len(fit.params) == len(self.params) and self._is_saved(fit.estimate[: len(self.params)]):
                return fit
        raise ValueError(
            "this needs the saved rows to be fitted again, and that led to another estimate than the saved one. The "
            "data may have several minima; fit them anew"
        )
