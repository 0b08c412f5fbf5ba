"""The estimators as scikit-learn's, for its pipelines and searches.

A ``sample_weight`` says how much a row counts. Whole numbers are repetitions, exactly as ``freq_weights``. If any
weight is a fraction, all are shares: they are rescaled to average one over the rows that have any, so that their
unit does not matter. Neither is an inverse variance; for those, use an estimator's own ``var_weights``.
"""

import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np

from . import m_regression, mm_regression, s_regression, t_regression, tau_regression
from ._data.arrays import read_vector
from ._data.design import Columns, DesignData, name_columns
from ._data.inputs import spread_of_columns
from ._data.options import Seed, fit_seed, flag, one_of
from ._data.points import Points
from ._data.rows import UsedRows, settle_rows
from ._data.spread import is_formula
from ._errors import FitError, Status, import_extra
from ._families.mixture.fit import MixtureFit
from ._families.mixture.fitted import FittedMixture
from ._families.mixture.solve import MAX_ITER, mixture_spec, solve_mixture
from ._families.regression.fit import RegressionFit
from ._families.regression.fitted import FittedRegression
from ._families.regression.groups import RegressionAnalysis
from ._families.regression.spread.solution import solve_with_spread
from ._inference.entry_points import ENGINE, group_analysis
from ._inference.model import warn_of_trouble
from ._types import Floats, Integers

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, DensityMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["MMRegressor", "MRegressor", "RobustMixture", "SRegressor", "TRegressor", "TauRegressor"]


def _weighted_rows(n: int, sample_weight: Any) -> UsedRows:
    if sample_weight is None:
        return UsedRows(n, None, None, None, None)
    given = np.full(n, sample_weight) if isinstance(sample_weight, numbers.Real) else sample_weight
    weights = np.array(read_vector("sample_weight", given).values)
    if len(weights) != n:
        raise ValueError(f"X has {n} rows, but sample_weight has {len(weights)}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    if (weights == np.floor(weights)).all():
        return settle_rows({}, weights, None, "raise")
    weights /= weights.max()
    # On a binary grid, so that sums are exact: the total is a whole number, and equal weights are ones.
    total = np.count_nonzero(weights)
    shares = np.round(weights * (total / weights.sum()) * 2**24) / 2**24
    shares[shares.argmax()] += total - shares.sum()
    return UsedRows(n, None, None, shares, None)


def _columns(estimator: Any, intercept: bool) -> Columns:
    names = getattr(estimator, "feature_names_in_", None)
    keys = None if names is None else {name: name for name in names}
    return name_columns(keys, estimator.n_features_in_, intercept, "fit_intercept")


def _read_new(estimator: Any, X: Any) -> Any:
    check_is_fitted(estimator)
    return validate_data(estimator, X, dtype=np.float64, reset=False)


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
        rows, recipe = _weighted_rows(len(X), sample_weight), _columns(self, intercept)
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
        return np.asarray(_read_new(self, X) @ self.coef_ + self.intercept_)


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


@dataclass(eq=False, repr=False)
class RobustMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """`robustboot.t_mixture` or `robustboot.normal_mixture`, in the manner of ``GaussianMixture``.

    Parameters
    ----------
    n_components : int
        The number of components.
    family : {"t", "normal"}
        The distribution of the components.
    df : float or None
        Of t components; None estimates them.
    covariance_type : {"full", "tied", "diag", "spherical"}
        Each component's own matrix, one matrix for all, each its own diagonal, or each one variance.
    n_init : int, optional
        The number of starts; by default, as `robustboot.t_mixture` chooses.
    max_iter : int
        The cap on EM's passes from one start.
    random_state : int, RandomState or Generator, optional
        Without it, the same data give the same fit.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The proportions.
    means_ : ndarray of shape (n_components, n_features)
        The components' means.
    covariances_ : ndarray of shape (n_components, n_features, n_features)
        Whole matrices, whatever their type. For t components, the scale matrices.
    converged_ : bool
        Whether EM ended before its cap.
    n_iter_ : int
        The passes over the data from the chosen start.
    fit_ : MixtureFit
        The underlying fit, with its BIC, summary and bootstrap.
    """

    n_components: int = 1
    _: KW_ONLY
    family: str = "t"
    df: float | None = 4
    covariance_type: str = "full"
    n_init: int | None = None
    max_iter: int = MAX_ITER
    random_state: Seed = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array of shape (n,), optional
            How much each row counts; see the module's note.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        normal = one_of("family", self.family, ("t", "normal")) == "normal"
        spec = mixture_spec(self.n_components, self.covariance_type, self.df, self.n_init, self.max_iter, normal=normal)
        points = Points(X, _weighted_rows(len(X), sample_weight), _columns(self, False))
        solved = solve_mixture(FittedMixture, ENGINE, points, spec, fit_seed(self.random_state), 1)
        fit = MixtureFit(warn_of_trouble(solved))
        self.weights_, self.means_, self.covariances_ = map(np.array, (fit.proportions, fit.means, fit.covariances))
        self.fit_, self.converged_, self.n_iter_ = fit, fit.converged, fit.n_iter
        return self

    def predict(self, X: Any) -> Integers:
        """Assign each row to a component.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of int, of shape (n,)
            Each row's likeliest component.
        """
        X = _read_new(self, X)
        return self.fit_.predict(X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Integers:
        """`fit`, then `predict` on the same rows.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array of shape (n,), optional
            How much each row counts; see the module's note.

        Returns
        -------
        ndarray of int, of shape (n,)
            Each row's likeliest component.
        """
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each component.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n, n_components)
            Each row sums to one.
        """
        X = _read_new(self, X)
        return self.fit_.predict_proba(X)

    def score_samples(self, X: Any) -> Floats:
        """Evaluate the mixture's density.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n,)
            The log density at each row.
        """
        X = _read_new(self, X)
        return self.fit_.log_density(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure how well the mixture fits these rows.

        Parameters
        ----------
        X : array or data frame of shape (n, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array of shape (n,), optional
            How much each row counts; see the module's note.

        Returns
        -------
        float
            The mean log density.
        """
        densities = self.score_samples(X)
        return float(np.average(densities, weights=_weighted_rows(len(densities), sample_weight).counts))
