"""Reading and checking the part of a file that every family has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._data.options import MAX_MIXTURE_PARAMETERS, MAX_ROWS
from robustboot._data.rows import UsedRows
from robustboot._data.storing import Trust, read_rows
from robustboot._errors import ExactFitError, Status
from robustboot._solve.engines import COMPILED, REFERENCE
from robustboot._storage.record import Record
from robustboot._storage.stand_ins import Refit, stand_in
from robustboot._types import Floats

from ..intervals import Links
from ..model import FittedModel
from .errors import read_errors
from .model import Clustering, Findings

ENGINES = {engine.name: engine for engine in (COMPILED, REFERENCE)}
STATUSES = {status.name.lower(): status for status in Status}
LINKS = {"identity": "-", "log": "+", "logit": "%"}
SAME_ESTIMATE = 1e-3  # standard errors
N_SEEDS = 32


def _read_facts(record: Record) -> dict[str, str]:
    return {name: fact.text() for name, fact in record.entries().items()}


def read_drift(record: Record, k: int) -> list[Floats]:
    return [entry.floats(None, k) for entry in record.each(0, 64)]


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
        record["clusters"].optional(lambda entry: _read_clustering(entry, k, with_errors)),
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
        self.given_rows = record["rows"].optional(lambda entry: read_rows(entry, self.rows))

    @property
    def has_errors(self) -> bool:
        return self.findings.errors is not None

    def refit_by(self, solve: Callable[[int], FittedModel], seed: int) -> None:
        """Say how the kept rows are fitted, given a seed for the search."""
        saved = self.findings.errors
        errors = np.zeros(len(self.names)) if saved is None else np.nan_to_num(saved.formulas["sandwich"].errors)
        self.refit.solve = CheckedSolve(solve, seed, self.estimate[: len(errors)], errors)

    def fields(self, **of_solution: Any) -> dict[str, Any]:
        """Those of a `SavedModel`. The arguments are what else the file knows of the solution."""
        status, n_iter = STATUSES[self.record["status"].choice(STATUSES)], self.record["n_iter"].whole()
        solution = stand_in(self.refit, "solution", status=status, n_iter=n_iter, estimate=self.estimate, **of_solution)
        return {
            "param_names": self.names,
            "engine": self.engine,
            "solution": solution,
            "rows": self.rows,
            "findings": self.findings,
            "refit": self.refit,
        }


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
