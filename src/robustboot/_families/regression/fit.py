"""A regression's fit, and the analyses that start from it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from robustboot._data.design import Columns, Design
from robustboot._data.options import Seed, between, one_of
from robustboot._data.rows import Rows
from robustboot._inference.fit import COVARIANCES, warn_of_trouble
from robustboot._inference.plans import PlainRows
from robustboot._inference.table import Table
from robustboot._results import lazy
from robustboot._types import Flags, Floats

from . import cautions, diagnostics, hypotheses, prediction, selection
from .estimability import Estimability
from .linear import LinearFit, solve
from .losses import normal_mean
from .models import Model, guarded_contamination
from .spec import RegressionLinearisation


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
        support two stories; infinite, every finalist led to the estimate.
    """

    n_candidates: int
    n_deterministic: int
    contamination: float
    runner_up: float

    def __str__(self) -> str:
        starts = f" and {self.n_deterministic} deterministic starts" if self.n_deterministic else ""
        rival = f"runner-up {self.runner_up - 1:.1%} worse" if self.runner_up < math.inf else "no distinct runner-up"
        return f"{self.n_candidates} subsets (enough for {self.contamination:.0%} outliers){starts}; {rival}"


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(LinearFit):
    """A linear regression. `params` holds the coefficients, the intercept first."""

    _zero_is_a_hypothesis: ClassVar[bool] = True

    @lazy
    def params(self) -> Floats:
        """The coefficients. An aliased one is NaN."""
        return (
            self._coefficients if self._aliases is None else np.where(self._aliases.aliased, np.nan, self._coefficients)
        )

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns of a formula that depend on earlier ones, as an empty cell's does. The fit leaves them out."""
        return () if self._aliases is None else tuple(compress(self.param_names, self._aliases.aliased))

    @lazy
    def _estimability(self) -> Estimability:
        return Estimability(cast(RegressionLinearisation, self._linear).identification())

    def _lacks_estimate(self, contrasts: Floats) -> Flags:
        return super()._lacks_estimate(contrasts) if self._aliases is None else self._aliases.bear_on(contrasts)

    def _lacks_error(self, contrasts: Floats) -> Flags:
        return self._lacks_estimate(contrasts) | self._estimability.lacks_error(contrasts)

    def _moves(self, contrasts: Floats, drift: Floats) -> Flags:
        return self._estimability.moves(contrasts, drift)

    def _combine(self, contrasts: Floats) -> Floats:
        """`contrasts @ params`, wherever that does not depend on which aliased columns were left out."""
        values = contrasts @ self._coefficients
        return values if self._aliases is None else np.where(self._lacks_estimate(contrasts), np.nan, values)

    @property
    def search(self) -> SearchReport | None:
        """The evidence of the search; None for a convex loss, which needs none."""
        n_candidates = self._model.spec.n_candidates
        if not n_candidates:
            return None
        n_starts, runner_up = self._solution.evidence
        guarded = guarded_contamination(self._n_spent, n_candidates)
        return SearchReport(n_candidates, n_starts, guarded, max(runner_up, 1))

    @lazy
    def fitted(self) -> Floats:
        """The fit at each row used."""
        data = self._data()
        with np.errstate(over="ignore", invalid="ignore"):  # at a missing-value code such as 1e308
            fitted = self._combine(data[:, :-1])
        if self._unclipped is None:
            return fitted
        # A slope that passes through a row at 1e300 is known only to be nil, not well enough to multiply it.
        return np.where(self._kept(), data[:, -1] - self.residuals, fitted)

    @lazy
    def r_squared(self) -> float:
        """The robust R squared of Renaud and Victoria-Feser (2010), as in R's ``lmrob``."""
        rows, loss = self._rows, self.loss
        weights = self.weights * (1 if rows.counts is None else rows.counts) * np.square(self._root_precisions)
        weights, fitted, residuals = (values[weights > 0] for values in (weights, self.fitted, self.residuals))
        explained = fitted - self._intercept * np.average(fitted, weights=weights)
        model, error = (np.hypot.reduce(values * np.sqrt(weights)) for values in (explained, residuals))
        if self.exact_fit or not model:
            return float(self.exact_fit)
        consistency = normal_mean(loss.weight, loss.tuning) / normal_mean(loss.psi_prime, loss.tuning)
        return float((model / math.hypot(model, math.sqrt(consistency) * error)) ** 2)

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * (self.n_rows - self._intercept) / (self.n_rows - self._n_spent)

    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        covariance: str = "adjusted",
    ) -> Floats:
        """The fit at new rows. An incomplete row gives NaN in its place.

        Parameters
        ----------
        new : array or data frame, optional
            Frames are matched by column name. By default, the rows first given, dropped ones included.
        interval : {"confidence", "prediction"}, optional
            For the line, or for a new response that is no gross outlier and has a ``var_weights`` of one. By
            default the latter widens if the residuals within 4.685 scales have heavier tails than the model's.
        level, covariance
            As for `conf_int`.

        Returns
        -------
        ndarray of shape (m,) or, with an interval, (m, 3): the fit, the lower and the upper limit.
        """
        between("level", level, 0, 1)
        one_of("covariance", covariance, COVARIANCES)
        if new is None and interval is None:
            return np.array(self._rows.expand(self.fitted))
        return prediction.predict(self, self._design_at(new), interval, level, covariance)

    def _design_at(self, new: Any) -> Floats:
        """Of new rows or, for None, of the rows first given."""
        if new is None:
            return np.asarray(self._rows.expand(self._data()[:, :-1]))
        return self._recipe.read(new)

    @lazy
    def _pooled_influence(self) -> prediction.PooledInfluence:
        return prediction.pool_influence(self, PlainRows(self._engine, 0, self._rows.n_kept))

    def test(self, hypothesis: Any, *, kind: str = "wald", covariance: str = "adjusted") -> hypotheses.Test:
        """Test a smaller model against this one.

        Parameters
        ----------
        hypothesis : RegressionFit, str, list of str, or array of shape (q, p)
            A nested fit of the same rows; terms, tested as in `anova`; coefficients that are zero; or a matrix
            whose product with `params` is zero.
        kind : {"wald", "deviance"}
            The robust deviance test refits the smaller model at this fit's scale. Unlike Wald's, it needs
            errors of one variance.
        covariance : {"adjusted", "sandwich"}
            For Wald's test. The default refers it to an F distribution, so that for one coefficient it agrees
            with `conf_int`; ``"sandwich"`` refers it to chi-square, as R does.
        """
        return hypotheses.test(self, hypothesis, kind, covariance)

    def anova(self, *, kind: str = "wald", covariance: str = "adjusted") -> Table:
        """A `test` of each term, after all the others that do not contain it.

        These are type II tests, which no coding or relabelling of a factor changes. A term within an interaction is
        averaged over the rows that the fit does not reject.
        """
        return hypotheses.term_by_term(self, kind, covariance)

    def diagnostics(self) -> Table:
        """For each row first given: its residual, its weight, its robust leverage and a verdict.

        The leverage is a robust distance in the continuous predictors, after the factors' effects on them are
        taken out. After a formula, powers, splines and products count as the variables they are made of.
        A row is an outlier beyond 2.5 scales, and a leverage point beyond the 97.5% point of the
        distance. The verdicts are ``"regular"``, ``"vertical outlier"``, ``"good leverage"``,
        ``"bad leverage"`` and ``"dropped"``.
        """
        return diagnostics.by_row(self)

    @lazy
    def _leverage(self) -> tuple[Floats, float]:
        return diagnostics.robust_leverage(self)

    def select_terms(
        self,
        candidates: Iterable[Iterable[str]] | None = None,
        *,
        n_resamples: int = 200,
        resample_size: int | None = None,
        rng: Seed = None,
    ) -> selection.TermSelection:
        """Rank submodels by robust prediction error, estimated by the fast and robust bootstrap.

        The criterion is that of Salibian-Barrera and Van Aelst (2008), at this fit's scale.

        Parameters
        ----------
        candidates : list of lists of str, optional
            The terms of each submodel; the intercept always stays. By default, every subset of up to six
            terms, and backward elimination for more. An interaction keeps its parts.
        n_resamples : int
        resample_size : int, optional
            By default half the rows: with all of them, needless terms are kept too often.
        rng : int or numpy.random.Generator, optional
            Without it, a fixed seed is used.
        """
        return selection.select_terms(self, candidates, n_resamples, resample_size, rng)

    def _fit_alike(
        self,
        x: Floats,
        y: Floats,
        intercept: bool,
        model_for: Callable[[int], Model],
        names: tuple[str, ...],
        rows: Rows,
    ) -> "RegressionFit":
        """Another regression on this one's rows."""
        design = Design(x, y, intercept, rows, Columns(names, None, intercept), self._response, may_alias=True)
        return warn_of_trouble(solve(RegressionFit, self._engine, design, model_for))

    @property
    def _title(self) -> str:
        return f"{self._model.name} regression of {self._response} ({self._model.settings})"

    def _notes(self) -> list[str]:
        notes = super()._notes() + cautions.curvature_notes(self)
        if self.aliased:
            notes.append(
                f"Aliased, and so left out: {', '.join(self.aliased)}. Each is zero or a combination of earlier "
                "columns, whose coefficients take up its effect."
            )
        return notes

    def _facts(self) -> dict[str, str]:
        facts = super()._facts()
        if not self.exact_fit:
            facts["robust R squared"] = f"{self.r_squared:.4f} (adjusted {self.adjusted_r_squared:.4f})"
        if (cut := self._rejection_point) < math.inf:
            facts[f"rows beyond {cut:.2f} scales"] = f"{self._rows.counts_or_ones() @ ~self._kept():.0f}"
        return facts if self.search is None else facts | {"search": str(self.search)}
