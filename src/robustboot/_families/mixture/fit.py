"""A mixture's fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._inference.fit import Fit
from robustboot._results import lazy
from robustboot._types import Floats, Integers

from .fitted import FittedMixture


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit(Fit):
    """A normal or t mixture, its components in order of their means' first coordinate.

    `params` is the proportions (of two or more components), the means, the distinct entries of the covariances,
    and any estimated degrees of freedom.
    """

    _fitted: FittedMixture

    @property
    def proportions(self) -> Floats:
        """The share of each component."""
        return self._fitted.components.proportions

    @property
    def means(self) -> Floats:
        """The components' means, of shape (components, d)."""
        return self._fitted.components.means

    @property
    def covariances(self) -> Floats:
        """Of shape (components, d, d), whatever their type. For t components, the scale matrices."""
        return self._fitted.components.covariances

    @lazy
    def scale(self) -> Floats:
        """The square roots of the covariances' diagonals, of shape (components, d)."""
        return np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))

    @property
    def df(self) -> Floats:
        """The degrees of freedom of each component; infinite for a normal one."""
        return self._fitted.components.df

    @lazy
    def weights(self) -> Floats:
        """The latent weights, as (rows, components): each probability, times the t weight if there is one."""
        return self._fitted.own_memberships[1] * (self._fitted.t_weights() if self._fitted.spec.df else 1)

    @property
    def collapsed(self) -> bool:
        """Whether every start led to a component on too few distinct rows to have a variance."""
        return self._fitted.collapsed

    @property
    def log_likelihood(self) -> float:
        """The log likelihood at the estimate."""
        return self._fitted.log_likelihood

    @property
    def bic(self) -> float:
        """``-2 log_likelihood + parameters * log(rows)``; lower is better."""
        return self._fitted.bic

    @property
    def icl(self) -> float:
        """`bic`, less twice the log probabilities of the rows' likeliest components; lower is better."""
        return self._fitted.icl

    @property
    def missing_information(self) -> float:
        """The largest share of the information lost by not seeing the labels. It is EM's rate of convergence."""
        return self._fitted.missing_information

    def _at(self, new: Any) -> tuple[Floats, Floats]:
        fit = self._fitted
        if new is None:
            density, probabilities, _ = fit.own_memberships
            return fit.rows.expand(density.copy()), fit.rows.expand(probabilities.copy())
        x = fit.recipe.read(new)
        incomplete = ~np.isfinite(x).all(axis=1)
        x[incomplete] = 0
        density, probabilities, _ = fit.memberships(x, self.params)
        density[incomplete] = probabilities[incomplete] = np.nan
        return density, probabilities

    def predict_proba(self, new: Any = None) -> Floats:
        """Give each row's probability of each component.

        Parameters
        ----------
        new : array or data frame of shape (m, d), optional
            Frames are matched by column name. By default, the rows first given, dropped ones included.

        Returns
        -------
        ndarray of shape (m, components)
            NaN for an incomplete row.
        """
        return self._at(new)[1]

    def predict(self, new: Any = None) -> Integers:
        """Give each row's likeliest component.

        Parameters
        ----------
        new : array or data frame of shape (m, d), optional
            Frames are matched by column name. By default, the rows first given, dropped ones included.

        Returns
        -------
        ndarray of int, of shape (m,)
            -1 for an incomplete row.
        """
        density, probabilities = self._at(new)
        return np.where(np.isnan(density), -1, probabilities.argmax(axis=1))

    def log_density(self, new: Any = None) -> Floats:
        """Give the mixture's log density at each row.

        Parameters
        ----------
        new : array or data frame of shape (m, d), optional
            Frames are matched by column name. By default, the rows first given, dropped ones included.

        Returns
        -------
        ndarray of shape (m,)
            NaN for an incomplete row.
        """
        return self._at(new)[0]
