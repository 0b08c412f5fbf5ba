"""The regressions as scikit-learn's estimators."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from robustboot._data.arrays import read_vector
from robustboot._data.design import DesignData
from robustboot._data.inputs import spread_of_columns
from robustboot._data.options import Seed, fit_seed, flag
from robustboot._data.spread import is_formula
from robustboot._errors import FitError, Status
from robustboot._families.regression.estimators import (
    m_regression,
    mm_regression,
    s_regression,
    t_regression,
    tau_regression,
)
from robustboot._families.regression.fit import RegressionFit
from robustboot._families.regression.fitted import FittedRegression
from robustboot._families.regression.groups import RegressionAnalysis
from robustboot._families.regression.spread.solution import solve_with_spread
from robustboot._inference.entry_points import ENGINE, group_analysis
from robustboot._inference.model import warn_of_trouble
from robustboot._types import Floats

from ._inputs import columns_of, read_new, weighted_rows


@dataclass(kw_only=True, eq=False, repr=False)
class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    _function: ClassVar[Callable[..., RegressionFit]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.
        y : array of shape (n,)
            The response.
        sample_weight : array of shape (n,), optional
            How much each row counts; see the module's note.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        known = self._function.__kwdefaults__ or {}  # a subclass may have more parameters
        options = {field.name: getattr(self, field.name) for field in fields(self) if field.name in known}
        intercept, seed = flag("fit_intercept", self.fit_intercept), fit_seed(self.random_state)
        rows, recipe = weighted_rows(len(X), sample_weight), columns_of(self, intercept)
        design = DesignData(X, read_vector("y", y).values, intercept, rows, recipe, "y")
        model_for = cast(RegressionAnalysis, group_analysis(self._function, options)[0]).model_for
        spread = spread_of_columns(self.spread, design) if is_formula(self.spread) else self.spread
        try:
            fitted = solve_with_spread(FittedRegression, ENGINE, design, spread, model_for, seed)
            self.fit_ = RegressionFit(warn_of_trouble(fitted))
        except FitError as error:
            if error.status == Status.COLLINEAR:
                error.add_note('After a OneHotEncoder, use its drop="first".')
            raise
        self.coef_ = np.array(self.fit_.params[intercept:])
        self.intercept_ = float(self.fit_.params[0]) if intercept else 0.0
        self.scale_, self.n_iter_ = self.fit_.scale, self.fit_.n_iter
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the response.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n,)
            The fit at each row.
        """
        return np.asarray(read_new(self, X) @ self.coef_ + self.intercept_)


@dataclass(kw_only=True, eq=False, repr=False)
class _EfficientRegressor(_Regressor):
    """The parameters that MM and tau share."""

    loss: str = "tukey"
    efficiency: float = 0.95
    breakdown: float = 0.5
    n_candidates: int | None = None
    spread: str = "equal"
    fit_intercept: bool = True
    random_state: Seed = None


class MMRegressor(_EfficientRegressor):
    """`robustboot.mm_regression`, whose options these are.

    `score` is scikit-learn's usual R squared, which outliers among the test rows dominate. In a search, prefer
    ``scoring="neg_median_absolute_error"``.

    Parameters
    ----------
    loss : {"tukey", "welsch", "lqq", "hampel", "optimal"}
        The bounded loss; see `robustboot.weight_function`.
    efficiency : float
        Under normal errors, against least squares.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    n_candidates : int, optional
        The number of random subsets.
    spread : str
        ``"equal"``, ``"auto"``, or a formula for the log spread in the features' names, which for an array are
        ``x1``, ``x2`` and so on.
    fit_intercept : bool
        Whether to add an intercept.
    random_state : int, RandomState or Generator, optional
        Without it, the same data give the same fit.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients, without the intercept.
    intercept_ : float
        Zero without `fit_intercept`.
    scale_ : float
        The scale of the residuals.
    n_iter_ : int
        The passes over the data from the chosen start.
    fit_ : RegressionFit
        The underlying fit, with its summary, diagnostics and bootstrap. Those take weights for counts of rows, so
        they are not the errors of a survey design.
    """

    _function = staticmethod(mm_regression)


class TauRegressor(_EfficientRegressor):
    """`robustboot.tau_regression`, whose options these are. The attributes are those of `MMRegressor`.

    Parameters
    ----------
    loss : {"tukey", "welsch", "lqq", "hampel", "optimal"}
        The bounded loss; see `robustboot.weight_function`.
    efficiency : float
        Under normal errors, against least squares.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    n_candidates : int, optional
        The number of random subsets.
    spread : str
        ``"equal"``, ``"auto"``, or a formula for the log spread in the features' names, which for an array are
        ``x1``, ``x2`` and so on.
    fit_intercept : bool
        Whether to add an intercept.
    random_state : int, RandomState or Generator, optional
        Without it, the same data give the same fit.
    """

    _function = staticmethod(tau_regression)


@dataclass(kw_only=True, eq=False, repr=False)
class SRegressor(_Regressor):
    """`robustboot.s_regression`, whose options these are. The attributes are those of `MMRegressor`.

    Parameters
    ----------
    loss : {"tukey", "welsch", "lqq", "hampel", "optimal"}
        The bounded loss; see `robustboot.weight_function`.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    n_candidates : int, optional
        The number of random subsets.
    spread : str
        ``"equal"``, ``"auto"``, or a formula for the log spread in the features' names, which for an array are
        ``x1``, ``x2`` and so on.
    fit_intercept : bool
        Whether to add an intercept.
    random_state : int, RandomState or Generator, optional
        Without it, the same data give the same fit.
    """

    _function = staticmethod(s_regression)

    loss: str = "tukey"
    breakdown: float = 0.5
    n_candidates: int | None = None
    spread: str = "equal"
    fit_intercept: bool = True
    random_state: Seed = None


@dataclass(kw_only=True, eq=False, repr=False)
class MRegressor(_Regressor):
    """`robustboot.m_regression`, whose options these are. The attributes are those of `MMRegressor`.

    Parameters
    ----------
    loss : {"huber", "fair", "squared", "tukey", "cauchy", "welsch", "lqq", "hampel", "optimal"}
        The first three are convex. The others redescend, and so start from an S-estimate. ``"squared"`` is least
        squares, whose scale is the usual root mean square.
    efficiency : float, optional
        Under normal errors; it sets the loss's constant. The default is 0.95.
    tuning : float, optional
        The loss's constant itself, in place of `efficiency`.
    scale : {"mad", "huber"} or float
        The median absolute residual over 0.6745, or Huber's proposal 2, each solved together with the coefficients;
        or a known scale.
    n_candidates : int, optional
        The number of random subsets.
    spread : str
        ``"equal"``, ``"auto"``, or a formula for the log spread in the features' names, which for an array are
        ``x1``, ``x2`` and so on.
    fit_intercept : bool
        Whether to add an intercept.
    random_state : int, RandomState or Generator, optional
        Without it, the same data give the same fit.
    """

    _function = staticmethod(m_regression)

    loss: str = "huber"
    efficiency: float | None = None
    tuning: float | None = None
    scale: str | float = "mad"
    n_candidates: int | None = None
    spread: str = "equal"
    fit_intercept: bool = True
    random_state: Seed = None


@dataclass(kw_only=True, eq=False, repr=False)
class TRegressor(_Regressor):
    """`robustboot.t_regression`, whose options these are. The attributes are those of `MMRegressor`.

    Parameters
    ----------
    df : float or None
        The degrees of freedom; None estimates them.
    n_candidates : int, optional
        The number of random subsets.
    spread : str
        ``"equal"``, ``"auto"``, or a formula for the log spread in the features' names, which for an array are
        ``x1``, ``x2`` and so on.
    fit_intercept : bool
        Whether to add an intercept.
    random_state : int, RandomState or Generator, optional
        Without it, the same data give the same fit.
    """

    _function = staticmethod(t_regression)

    df: float | None = 4
    n_candidates: int | None = None
    spread: str = "equal"
    fit_intercept: bool = True
    random_state: Seed = None
