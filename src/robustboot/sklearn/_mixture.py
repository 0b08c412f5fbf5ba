"""The mixtures as one scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import validate_data

from robustboot._data.options import Seed, fit_seed, one_of
from robustboot._data.points import Points
from robustboot._families.mixture.fit import MixtureFit
from robustboot._families.mixture.fitted import FittedMixture
from robustboot._families.mixture.solve import MAX_ITER, mixture_spec, solve_mixture
from robustboot._inference.entry_points import ENGINE
from robustboot._inference.model import warn_of_trouble
from robustboot._types import Floats, Integers

from ._inputs import columns_of, read_new, weighted_rows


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
        points = Points(X, weighted_rows(len(X), sample_weight), columns_of(self, False))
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
        X = read_new(self, X)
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
        X = read_new(self, X)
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
        X = read_new(self, X)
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
        return float(np.average(densities, weights=weighted_rows(len(densities), sample_weight).counts))
