"""A regression's fit, and the analyses that start from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._data.options import Seed, between, one_of
from robustboot._inference.contrasts.joint import Test
from robustboot._inference.model import COVARIANCES
from robustboot._inference.tables.table import Table
from robustboot._inference.term_fit import TermFit
from robustboot._types import Floats

from . import diagnostics, hypotheses, prediction, selection
from .fitted import FittedRegression, SearchReport
from .linear import LinearFit
from .restrictions import NOT_ZERO


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(LinearFit, TermFit):
    """A linear regression. `params` holds the coefficients, the intercept first; an aliased one is NaN."""

    _fitted: FittedRegression

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns of a formula that depend on earlier ones, as an empty cell's does. The fit leaves them out."""
        return self._fitted.aliased

    @property
    def search(self) -> SearchReport | None:
        """The evidence of the search; None for a convex loss, which needs none."""
        return self._fitted.search

    @property
    def fitted(self) -> Floats:
        """The fit at each row used."""
        return self._fitted.fitted_values

    @property
    def spread(self) -> Floats:
        """The scale of each used row's error: `scale`, times what the `spread` model and any `var_weights` give."""
        return self._fitted.spreads

    @property
    def r_squared(self) -> float:
        """The robust R squared of Renaud and Victoria-Feser (2010), as in R's ``lmrob``."""
        return self._fitted.r_squared

    @property
    def adjusted_r_squared(self) -> float:
        """The robust R squared, adjusted for the number of coefficients."""
        return self._fitted.adjusted_r_squared

    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        var_weights: Any = None,
        covariance: str = "calibrated",
    ) -> Floats:
        """The fit at new rows. An incomplete row gives NaN in its place.

        Parameters
        ----------
        new : array or data frame, optional
            Frames are matched by column name. By default, the rows first given, dropped ones included.
        interval : {"confidence", "prediction"}, optional
            For the line, or for a new response that is no gross outlier. The latter follows the spread that the
            residuals show along the predictors, whatever the fit's `spread`, and widens if they have heavy tails.
        level : float
            The confidence level, between 0 and 1.
        var_weights : float or array of shape (m,), optional
            Of the new rows, for a prediction interval; or a column's name. Needed if the fit had them.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`. With ``"sandwich"`` a prediction interval takes the fit's own spread as known, as R does.

        Returns
        -------
        ndarray of shape (m,) or (m, 3)
            The fit and, with an interval, its lower and upper limits.
        """
        between("level", level, 0, 1)
        one_of("covariance", covariance, COVARIANCES)
        if var_weights is not None and interval != "prediction":
            raise ValueError('var_weights bear only on interval="prediction"')
        if new is None and interval is None:
            return np.array(self._fitted.rows.expand(self.fitted))
        return prediction.predict(self._fitted, new, interval, level, covariance, var_weights)

    def test(self, hypothesis: Any, *, null: Any = None, kind: str = "wald", covariance: str = "calibrated") -> Test:
        """Test a smaller model against this one.

        Parameters
        ----------
        hypothesis : RegressionFit, str, list of str, or array of shape (q, p)
            Equations in the coefficients' names, such as ``"a = b, c = 1"``; terms, tested as in `anova`; a nested
            fit of the same rows; or a matrix to multiply `params`.
        null : float or array of shape (q,), optional
            For a matrix, or for coefficients and expressions without an equals sign. By default zero.
        kind : {"wald", "deviance"}
            The robust deviance test refits the smaller model at this fit's scale. Unlike Wald's, it needs
            errors of one variance, and its null values are zero.
        covariance : {"calibrated", "adjusted", "sandwich"}
            For Wald's test. The default refers it to an F distribution, so that for one coefficient it agrees
            with `conf_int`; ``"sandwich"`` refers it to chi-square, as R does.

        Returns
        -------
        Test
            The statistic, its degrees of freedom and the p-value.
        """
        if one_of("kind", kind, hypotheses.KINDS) == "wald":
            return super().test(hypothesis, null=null, covariance=covariance)
        if np.any(null):
            raise ValueError(NOT_ZERO)
        return hypotheses.test(self._fitted, hypothesis, kind, covariance)

    def anova(self, *, kind: str = "wald", covariance: str = "calibrated") -> Table:
        """A `test` of each term, after all the others that do not contain it.

        These are type II tests, which no coding or relabelling of a factor changes. A term within an interaction is
        averaged over the rows that the fit does not reject.

        Parameters
        ----------
        kind : {"wald", "deviance"}
            As for `test`.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `test`.

        Returns
        -------
        Table
            A row for each term.
        """
        return hypotheses.term_by_term(self._fitted, kind, covariance)

    def diagnostics(self) -> Table:
        """For each row first given: its residual, its weight, its robust leverage and a verdict.

        The leverage is a robust distance in the continuous predictors, after the factors' effects on them are
        taken out. After a formula, powers, splines and products count as the variables they are made of.
        A row is an outlier beyond 2.5 scales, and a leverage point beyond the 97.5% point of the
        distance. The verdicts are ``"regular"``, ``"vertical outlier"``, ``"good leverage"``,
        ``"bad leverage"`` and ``"dropped"``.

        Returns
        -------
        Table
            A row for each row of the data.
        """
        return diagnostics.by_row(self._fitted)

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
            The number of replicates of each submodel.
        resample_size : int, optional
            By default half the rows: with all of them, needless terms are kept too often.
        rng : int or numpy.random.Generator, optional
            Without it, a fixed seed is used.

        Returns
        -------
        TermSelection
            The submodels, the best first.
        """
        return selection.select_terms(self._fitted, candidates, n_resamples, resample_size, rng)
