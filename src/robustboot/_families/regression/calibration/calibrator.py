"""One fit's calibration: which combinations need it, and their intervals and tests."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustboot._data.design import Recipe
from robustboot._results import lazy
from robustboot._types import Flags, Floats

from ..estimability import unit_rows
from ..spec import RegressionSolution
from .chain import Chain, Draws
from .curvature import Curvature
from .sampling import Posterior, Rows, draw_posterior
from .tails import Tails, joint_test, tabulate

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

    @lazy
    def _curvature(self) -> tuple[Curvature, Floats]:
        data, centres = self.solution.centred_data()
        columns = data[:, :-1] if self.estimable.all() else data[:, :-1][:, self.estimable]
        _, weights, psi_primes = self.loss(self.residuals)
        psis = weights * self.residuals.clip(-1e100, 1e100)
        return Curvature.of(columns, psi_primes, psis, self.counts), centres[:-1]

    @lazy
    def _for_intervals(self) -> Posterior | None:
        return self._draw(cautious=True)

    @lazy
    def _for_tests(self) -> Posterior | None:
        return self._draw(cautious=False)

    def _draw(self, cautious: bool) -> Posterior | None:
        if self.counts.sum() > len(self.counts) + MAX_COPIES:
            return None
        data = self.solution.centred_data()[0]
        design = data[:, :-1] / np.reshape(self.root_precisions, (-1, 1))
        for name, columns in self.recipe.terms.items():  # an aliased copy of a predictor adds no pattern
            if not all(self.recipe.factors.get(name, {}).values()):
                design[:, columns] *= self.estimable[columns]
        rows = Rows(design, data[:, :-1][:, self.estimable], self.residuals, self.counts, lambda u: self.loss(u)[1])
        return draw_posterior(self.sample, rows, self.recipe, cautious)

    def _centred(self, contrasts: Floats) -> Floats:
        """Only a model with an intercept has centres, and that is its first coefficient."""
        return np.asarray((contrasts - contrasts[:, :1] * self._curvature[1])[:, self.estimable])

    def tails(
        self, contrasts: Floats, lacks_error: Flags, lacks_estimate: Flags, formula_errors: Callable[[], Floats]
    ) -> Tails | None:
        """Of those that the formula serves badly or, as `lacks_error` says, not at all."""
        centred, estimate = self._centred(contrasts), self.solution.estimate
        chosen = (lacks_error | ~self._curvature[0].serves(centred)) & ~lacks_estimate & centred.any(axis=1)
        if not chosen.any() or (posterior := self._for_intervals) is None:
            return None
        whitened = centred @ posterior.basis
        whitened[~chosen | posterior.lacks_error(whitened)] = np.nan
        tails = tabulate(posterior, whitened, contrasts @ estimate[:-2], estimate[-2])
        # Tied rows show no spread of their own, so they get at least the error that the fit's scale implies.
        floors = lacks_error * np.hypot.reduce(whitened, axis=1) * estimate[-2]
        distances = tails.distances * np.fmax(floors / tails.errors, 1)[:, None]
        # The patterns fit the spread only roughly, while the formula assumes none. So the more uneven the spread,
        # the further the formula may widen an interval. Under high leverage it can be far too wide.
        formula = np.minimum(formula_errors()[:, None] * tails.deviates, distances * np.exp(posterior.unevenness / 2))
        return tails._replace(distances=np.fmax(distances, formula))

    def joint_test(self, contrasts: Floats, lacks_error: bool) -> tuple[float, float] | None:
        """The statistic and the p-value, that they are all zero. None if the formula must serve."""
        centred, estimate = self._centred(unit := unit_rows(contrasts)), self.solution.estimate
        if (not lacks_error and self._curvature[0].serves_jointly(centred)) or (posterior := self._for_tests) is None:
            return None
        axes, triangle = np.linalg.qr((centred @ posterior.basis).T)
        if posterior.lacks_error(axes.T).any():
            return None
        return joint_test(posterior, axes.T, np.linalg.solve(triangle.T, -unit @ estimate[:-2] / estimate[-2]))
