"""What the fit of a `TermModel` offers."""

from dataclasses import dataclass
from typing import Any

from .contrasts.transformed import tabulate
from .fit import Fit
from .tables.table import Table
from .terms import TermModel


@dataclass(frozen=True, eq=False, repr=False)
class TermFit(Fit):
    """A fit with marginal means."""

    _fitted: TermModel

    def marginal_means(
        self,
        factors: Any,
        level: float = 0.95,
        *,
        by: Any = None,
        at: Any = None,
        simultaneous: bool = False,
        covariance: str = "calibrated",
    ) -> Table:
        """The fit at each level of a factor, averaged equally over the other factors, with covariates at their means.

        Parameters
        ----------
        factors : str or list of str
            Columns of the data, or terms such as ``"C(dose)"``. Several give a mean for each combination.
        level : float
            The confidence level, between 0 and 1.
        by : str or list of str, optional
            Repeat it at each level of these.
        at : mapping, optional
            One or more values for any predictors, in place of a covariate's mean or of all a factor's levels.
        simultaneous : bool
            Whether the intervals hold together, within each group of `by`.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each level. One that an empty cell leaves unknown is NaN.
        """
        from .contrasts.marginal import marginal_means

        means = marginal_means(self._fitted, factors, by, at, simultaneous)
        return tabulate(self._fitted, means, level, covariance)

    def compare(
        self,
        factors: Any,
        level: float = 0.95,
        *,
        by: Any = None,
        at: Any = None,
        control: Any = None,
        simultaneous: bool = True,
        covariance: str = "calibrated",
    ) -> Table:
        """The differences between `marginal_means`, with simultaneous intervals and adjusted p-values.

        Parameters
        ----------
        factors : str or list of str
            Columns of the data, or terms such as ``"C(dose)"``. Several give differences between their combinations.
        level : float
            The confidence level, between 0 and 1.
        by : str or list of str, optional
            Repeat it at each level of these.
        at : mapping, optional
            One or more values for any predictors, in place of a covariate's mean or of all a factor's levels.
        control : level, or one for each factor, optional
            Compare the others with this, by Dunnett's method. By default, all pairs by Tukey's.
        simultaneous : bool
            Whether the intervals and p-values allow for the number of comparisons, within each group of `by`.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each difference.
        """
        from .contrasts.marginal import comparisons

        differences = comparisons(self._fitted, factors, by, at, control, simultaneous)
        return tabulate(self._fitted, differences, level, covariance)
