"""The priors under which labels and weights are imputed. None has a location or a scale to choose."""

import numpy as np
from numpy.random import Generator

from robustboot._families.mixture.spec import Covariance
from robustboot._solve.student import MIN_FREE_DF
from robustboot._types import Floats

from . import complete_data
from .complete_data import PRIOR_ROWS, Parameters, Sums
from .structures import Structure, times

MEDIAN_DF = 4
MAX_DF = 1e6
EVEN_ROWS = 4  # a Dirichlet prior under which components are not emptied


def log_density_of_log_df(df: Floats) -> Floats:
    """Uniform in df / (df + 4), which has the tail of Jeffreys's prior."""
    inside = (df >= MIN_FREE_DF) & (df <= MAX_DF)
    return np.asarray(np.where(inside, np.log(df / (df + MEDIAN_DF) ** 2), -np.inf).sum(axis=0))


class Prior:
    """Jeffreys's for each component, with a weak pull on the shapes of several full covariances.

    Some few rows always lie near a plane, and without the pull they would draw a component onto it. So each covariance
    is inverse Wishart, with d degrees of freedom, about an unknown multiple of the pooled one.

    Where the data hardly show two components, Jeffreys's prior on the proportions all but empties one, and gives
    even shares less than the likelihood would. So half of the chains have a prior that favours those.
    """

    def __init__(self, structure: Structure, fit: Parameters, n_chains: int) -> None:
        k, d = fit.means.shape
        self.structure = structure
        self.shape_dof = d if structure.kind == Covariance.FULL and k > 1 and d > 1 else 0
        self.pooled = times(fit.proportions, structure.fitted).sum(axis=0)
        self.rows = np.where(np.arange(n_chains) // 2 % 2, max(EVEN_ROWS, 1 + d / 2), PRIOR_ROWS)

    def adapt(self, sums: Sums) -> None:
        """Pool the chains' own scatters, so that neither a chance clump nor the fit's last digits stay in the prior."""
        self.pooled = sums.scatters.sum(axis=(0, 1)) / sums.sizes.sum()

    def _traces(self, theta: Parameters) -> Floats:
        return np.asarray((np.linalg.inv(theta.covariances) * self.pooled).sum(axis=(2, 3)))

    def draw_posterior(self, theta: Parameters, sums: Sums, rng: Generator) -> Parameters:
        """The next parameters of a Gibbs sampler."""
        if self.shape_dof:
            multiples = rng.chisquare(self.shape_dof * len(self.pooled), sums.sizes.shape) / self._traces(theta)
            sums = sums._replace(scatters=sums.scatters + multiples[..., None, None] * self.pooled)
        return complete_data.draw(self.structure, sums, theta.df, rng, prior_rows=self.rows, added_dof=self.shape_dof)

    def log_density_of_moments(self, theta: Parameters) -> Floats:
        """In the coordinates of `to_moments`, whose Jacobian is a power of the proportions."""
        k, _, d = theta.means.shape
        power, n_entries = {
            Covariance.FULL: ((d + 1 + self.shape_dof) / 2, d * (d + 1) // 2),
            Covariance.TIED: ((d + 1) / 2 / k, 0),
            Covariance.DIAG: (1, d),
            Covariance.SPHERICAL: (1 / d, 1),
        }[self.structure.kind]
        logs = (self.rows - 1 - d - n_entries) * np.log(theta.proportions)
        logs -= power * self.structure.log_det(theta.covariances)
        if self.shape_dof:
            logs -= self.shape_dof * d / 2 * np.log(self._traces(theta))
        return np.asarray(logs.sum(axis=0))
