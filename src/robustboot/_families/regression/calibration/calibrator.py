"""One fit's calibration: which combinations need it, and their intervals and tests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustboot._data.design import Recipe
from robustboot._results import lazy
from robustboot._types import Flags, Floats

from ..spec import RegressionSolution
from .chain import Chain, Draws
from .curvature import Curvature
from .sampling import Posterior, Rows, draw_posterior
from .tails import Tails, tabulate

TAU_LEEWAY = 2  # under skewed errors a tau-estimate's mixing weight moves its intercept, which only the formula knows
MAX_COPIES = 2**20  # that frequency weights may add to the rows


@dataclass(eq=False)
class Calibrator:
    """`contrasts` has a row for each combination of the coefficients."""

    sample: Callable[[Chain], Draws]  # the engine's
    solution: RegressionSolution
    recipe: Recipe
    estimable: Flags  # the columns that are not aliased
    residuals: Floats  # in scales
    counts: Floats
    root_precisions: Floats | float
    loss: Callable[[Floats], Floats]  # gives rho, the weight and psi'
    is_tau: bool

    @lazy
    def curvature(self) -> tuple[Curvature, Floats]:
        data, centres = self.solution.centred_data()
        columns = data[:, :-1] if self.estimable.all() else data[:, :-1][:, self.estimable]
        _, weights, psi_primes = self.loss(self.residuals)
        psis = weights * self.residuals.clip(-1e100, 1e100)
        return Curvature.of(columns, psi_primes, psis, self.counts), centres[:-1]

    @lazy
    def for_intervals(self) -> Posterior | None:
        return self._draw(cautious=True)

    @lazy
    def for_tests(self) -> Posterior | None:
        own = self.for_intervals
        return own if own is None or own.suits_joint_tests else self._draw(cautious=False)

    def _draw(self, cautious: bool) -> Posterior | None:
        if self.counts.sum() > len(self.counts) + MAX_COPIES:
            return None
        data = self.solution.centred_data()[0]
        design = data[:, :-1] / np.reshape(self.root_precisions, (-1, 1))
        for name, columns in self.recipe.terms.items():  # an aliased copy of a predictor adds no pattern
            if not all(self.recipe.factors.get(name, {}).values()):
                design[:, columns] *= self.estimable[columns]
        rows = Rows(design, data[:, :-1][:, self.estimable], self.residuals, self.counts, lambda u: self.loss(u)[1])
        posterior = draw_posterior(self.sample, rows, self.recipe, cautious)
        if posterior is None or not self.is_tau:
            return posterior
        return posterior._replace(leeway=max(posterior.leeway, TAU_LEEWAY))

    def centred(self, contrasts: Floats) -> Floats:
        """Only a model with an intercept has centres, and that is its first coefficient."""
        return np.asarray((contrasts - contrasts[:, :1] * self.curvature[1])[:, self.estimable])

    def tails(
        self,
        contrasts: Floats,
        lacks_error: Flags,
        lacks_estimate: Flags,
        formula_errors: Callable[[], Floats],
        widen: Callable[[float], tuple[Floats, Floats] | None] | None = None,
    ) -> Tails | None:
        """Of those that the formula serves badly or, as `lacks_error` says, not at all.

        Under clusters, `widen` gives the design effect.
        """
        centred, estimate = self.centred(contrasts), self.solution.estimate
        chosen = (lacks_error | ~self.curvature[0].serves(centred)) & ~lacks_estimate & centred.any(axis=1)
        if not chosen.any() or (posterior := self.for_intervals) is None:
            return None
        if (widening := widen and widen(posterior.dof)) is None and widen is not None:
            return None
        whitened, ratios = centred @ posterior.basis, widening[0] if widening else 1.0
        whitened[~chosen | posterior.lacks_error(whitened)] = np.nan
        tails = tabulate(posterior, whitened, contrasts @ estimate[:-2], estimate[-2], widening)
        # Tied rows show no spread of their own, so they get at least the error that the fit's scale implies.
        floors = lacks_error * np.hypot.reduce(whitened, axis=1) * estimate[-2] * ratios
        distances = tails.distances * np.fmax(floors / tails.errors, 1)[:, None]
        deviates = tails.deviates
        if widening is not None:
            from scipy.special import ndtr, stdtrit

            deviates = -stdtrit(widening[1][:, None], ndtr(-deviates).clip(1e-100))
        formula = formula_errors()[:, None] * deviates
        return tails._replace(distances=np.fmax(distances, np.minimum(formula, distances * posterior.leeway)))
