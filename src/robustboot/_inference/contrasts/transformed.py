"""Functions of a fit's parameters, as users get them: a result of their own, or a table of contrasts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._data.names import Names
from robustboot._data.options import one_of
from robustboot._results import Result, lazy
from robustboot._types import Floats

from ..intervals import read_null, tail_of
from ..model import COVARIANCES, FittedModel
from ..tables.notebook import summary_html
from ..tables.table import Table
from .delta import Delta, derive
from .derived import Derivation
from .nulls import stating, usual_nulls
from .reading import Contrasts, Heading
from .simultaneous import Adjustment


def _table(
    model: FittedModel, derivation: Derivation, estimate: Floats, heading: Heading, level: float, kind: str
) -> Table:
    tails = np.full(len(estimate), tail_of(level))
    columns, floors = {"estimate": estimate}, {}
    one_of("covariance", kind, COVARIANCES)
    facts, notes = {"rows": f"{model.n_rows}"}, [*heading.notes, *model.notes()]
    if (refusal := model.refusal() or model.why_no_errors) is not None:
        notes.append(f"No errors are given: {refusal}.")
    else:
        delta = Delta(model, derivation, estimate, kind)
        adjustment = Adjustment.of(heading.families, delta.limits, len(estimate))
        lower, upper = delta.limits(adjustment.tails(tails))
        columns |= {"standard error": delta.errors, "lower": lower, "upper": upper}
        if heading.null is not None:
            columns["p-value"] = adjustment.p_values(delta.p_values(heading.null))
            floors = {"p-value": delta.least_p_value} if delta.least_p_value else {}
        facts["intervals"] = f"{100 * level:g}%, {kind} covariance"
        if not model.plan.draws_independent_rows:
            facts["intervals"] += f", of {model.plan.description}"
        if n_lost := np.count_nonzero(np.isnan(lower) & ~np.isnan(estimate)):
            notes.append(f"The data cannot show the error of {n_lost} of these, which have no interval.")
    title = f"{heading.title} in the {model.title}"
    return Table(title, heading.labels, columns, {**facts, **heading.facts}, notes, heading.label_name, floors=floors)


def tabulate(model: FittedModel, contrasts: Contrasts, level: float, covariance: str) -> Table:
    return _table(model, *derive(model, contrasts.func), contrasts.heading, level, covariance)


@dataclass(frozen=True, eq=False, repr=False)
class Transformed(Result):
    """Functions of a fit's parameters, with errors by the delta method. ``result["name"]`` is an estimate.

    An interval follows the function's curve: that of ``exp(a - b)`` is the exponential of that of ``a - b``.

    Attributes
    ----------
    estimate : ndarray of shape (m,)
        NaN for what the data cannot estimate.
    param_names : tuple of str
        The name of each value.
    """

    estimate: Floats
    param_names: tuple[str, ...]
    _model: FittedModel
    _derivation: Derivation

    __iter__ = None

    def __getitem__(self, name: str) -> float:
        return float(self.estimate[Names(self.param_names).place(name)])

    def _delta(self, covariance: str) -> Delta:
        return Delta(self._model, self._derivation, self.estimate, covariance)

    @lazy
    def standard_error(self) -> Floats:
        """The standard error of each value, calibrated as the fit's are."""
        return self._delta("calibrated").errors

    def covariance(self, kind: str = "calibrated") -> Floats:
        """The covariance matrix of `estimate`.

        Parameters
        ----------
        kind : {"calibrated", "adjusted", "sandwich"}
            As for a fit.

        Returns
        -------
        ndarray of shape (m, m)
            NaN where the data cannot show it.
        """
        return self._delta(kind).covariance()

    def conf_int(self, level: float = 0.95, *, covariance: str = "calibrated") -> Floats:
        """Confidence intervals, without resampling.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for a fit.

        Returns
        -------
        ndarray of shape (m, 2)
            The lower and the upper limits.
        """
        return self._delta(covariance).limits(np.full(len(self.estimate), tail_of(level))).T

    def _nulls(self, null: Any) -> Floats:
        return usual_nulls(self._derivation, self._model.params) if null is None else read_null(null, self.param_names)

    def p_values(self, null: Any = None, *, covariance: str = "calibrated") -> Floats:
        """Two-sided p-values: each is below ``1 - level`` just when `conf_int` excludes `null`.

        Parameters
        ----------
        null : float, array of shape (m,) or mapping, optional
            The value under the null hypothesis: for all, for each, or by name with zero for the rest. By default it
            is zero; but for a monotone function that keeps its sign, such as ``exp(b)``, it is the function's value
            where the parameters are zero.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for a fit.

        Returns
        -------
        ndarray of shape (m,)
            The p-value of each.
        """
        return self._delta(covariance).p_values(self._nulls(null))

    def summary(self, level: float = 0.95, *, null: Any = None, covariance: str = "calibrated") -> Table:
        """The estimates with their errors, intervals and p-values.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        null : float, array of shape (m,) or mapping, optional
            As for `p_values`. The table states it.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for a fit.

        Returns
        -------
        Table
            A row for each value.
        """
        nulls = self._nulls(null)
        heading = Heading(self.param_names, nulls, "Functions of the parameters", "parameter", stating(nulls))
        return _table(self._model, self._derivation, self.estimate, heading, level, covariance)

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {value:.5g}" for name, value in zip(self.param_names, self.estimate, strict=True))
        return f"<Transformed: {values}>"

    def _repr_html_(self) -> str:
        model, title = self._model, "Functions of the parameters"
        return summary_html(self.summary, title, self.param_names, self.estimate, model.n_rows, 0, len(model.params))
