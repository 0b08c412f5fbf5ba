"""A model as a file gives it back: with what the rows had to say, in place of the rows.

A family's loaded model derives from `SavedModel` and from its own class, so that both answer through the same code.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.options import one_of
from robustboot._results import lazy
from robustboot._storage.stand_ins import Refit, stand_in
from robustboot._types import Flags, Floats

from ..intervals import Links
from ..model import COVARIANCES, FittedModel
from ..units.gaps import Gaps
from ..units.influence import Moments
from ..units.jackknife import Jackknifed
from ..units.plans import PlainRows, Plan
from .errors import Errors, Formula, units_like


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
        if (clustering := self.findings.clustering) is None:
            return stand_in(self.refit, "plan", description="rows", dof=np.inf, draws_independent_rows=True)
        return stand_in(
            self.refit, "plan", description=clustering.description, dof=clustering.dof, draws_independent_rows=False
        )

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
