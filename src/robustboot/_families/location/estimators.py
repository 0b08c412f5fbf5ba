"""The location estimators, written once and bound to an engine."""

from dataclasses import dataclass
from typing import Any

from robustboot._data.options import FIT_SEED, Seed, fit_seed
from robustboot._data.points import Points, on_a_constant, read_points
from robustboot._families.mixture.estimators import scatter_spec, solve_mixture
from robustboot._families.mixture.fit import ScatterFit
from robustboot._families.regression.linear import LocationFit, solve
from robustboot._families.regression.models import Model, m_model, t_model
from robustboot._inference.fit import warn_of_trouble
from robustboot._inference.group_fits import GroupFits
from robustboot._inference.groups import fit_along_axis
from robustboot._solve.protocol import Engine


@dataclass(frozen=True, repr=False)
class Locations:
    engine: Engine

    def _solve(self, points: Points, model: Model, rng: Seed, workers: int) -> LocationFit:
        return solve(LocationFit, self.engine, on_a_constant(points), lambda _: model, fit_seed(rng), workers)

    def m_location(
        self,
        x: Any,
        *,
        loss: str = "huber",
        efficiency: float | None = None,
        tuning: float | None = None,
        scale: str | float = "mad",
        axis: int | None = None,
        freq_weights: Any = None,
        missing: str | None = None,
        rng: Seed = None,
        workers: int = 1,
    ) -> LocationFit | GroupFits:
        """An M-estimate of location, iterated from the median.

        Parameters
        ----------
        x : array or series of shape (n,)
        loss, efficiency, tuning, scale
            As for `m_regression`.
        axis : int, optional
            Fit each one-dimensional slice of `x` along this axis, in one compiled loop.
        freq_weights, missing
            As for `mm_regression`.
        rng, workers
            Only `axis` has a use for threads, and nothing here is random.

        Returns
        -------
        LocationFit
            Or `GroupFits`, if `axis` is given.
        """
        model = m_model(self.engine, 1, True, loss, efficiency, tuning, scale, None)
        if axis is not None:
            return fit_along_axis(self.engine, model, x, axis, freq_weights, missing, workers)
        points = read_points(x, freq_weights, missing)
        if points.x.shape[1] > 1:
            raise ValueError(f"x has {points.x.shape[1]} columns; give axis=0 to fit each, or use t_location")
        return warn_of_trouble(self._solve(points, model, rng, workers))

    def t_location(
        self,
        x: Any,
        *,
        df: float | None = 4,
        axis: int | None = None,
        freq_weights: Any = None,
        missing: str | None = None,
        rng: Seed = None,
        workers: int = 1,
    ) -> LocationFit | ScatterFit | GroupFits:
        """The location and scale of a Student t, in one or many dimensions, by maximum likelihood.

        Parameters
        ----------
        x : array or data frame of shape (n,) or (n, d)
        df : float or None
            The degrees of freedom; None estimates them.
        axis, freq_weights, missing, rng, workers
            As for `m_location`.

        Returns
        -------
        LocationFit
            Or `ScatterFit`, for several columns; or `GroupFits`, if `axis` is given.
        """
        model = t_model(self.engine, 1, True, df, None)
        if axis is not None:
            return fit_along_axis(self.engine, model, x, axis, freq_weights, missing, workers)
        points = read_points(x, freq_weights, missing)
        if points.x.shape[1] == 1:
            return warn_of_trouble(self._solve(points, model, rng, workers))
        spec = scatter_spec(df)
        return warn_of_trouble(solve_mixture(ScatterFit, self.engine, points, spec, FIT_SEED, workers))
