"""The location estimators."""

from typing import Any

from robustboot._data.options import FIT_SEED, Seed, fit_seed
from robustboot._data.points import on_a_constant, read_points
from robustboot._families.mixture.solve import scatter_spec, solve_mixture
from robustboot._families.regression.models import m_model, t_model
from robustboot._families.regression.solve import solve
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.group_fits import GroupFits
from robustboot._inference.model import warn_of_trouble

from .fit import FittedLocation, FittedScatter, LocationFit, ScatterFit
from .groups import LocationAnalysis, fit_along_axis


@entry_point(groups=LocationAnalysis.of(m_model, location=True, n_candidates=None))
def m_location(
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
    settings = True, loss, efficiency, tuning, scale, None
    model = m_model(ENGINE, 1, *settings)
    if axis is not None:
        analysis = LocationAnalysis(engine=ENGINE, build=m_model, settings=settings)
        return fit_along_axis(analysis, x, axis, freq_weights, missing, workers)
    points = read_points(x, freq_weights, missing)
    if points.x.shape[1] > 1:
        raise ValueError(f"x has {points.x.shape[1]} columns; give axis=0 to fit each, or use t_location")
    fitted = solve(FittedLocation, ENGINE, on_a_constant(points), lambda _: model, fit_seed(rng), workers)
    return LocationFit(warn_of_trouble(fitted))


@entry_point(groups=LocationAnalysis.of(t_model, location=True, n_candidates=None))
def t_location(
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
    settings = True, df, None
    model = t_model(ENGINE, 1, *settings)
    if axis is not None:
        analysis = LocationAnalysis(engine=ENGINE, build=t_model, settings=settings)
        return fit_along_axis(analysis, x, axis, freq_weights, missing, workers)
    points = read_points(x, freq_weights, missing)
    if points.x.shape[1] == 1:
        fitted = solve(FittedLocation, ENGINE, on_a_constant(points), lambda _: model, fit_seed(rng), workers)
        return LocationFit(warn_of_trouble(fitted))
    spec = scatter_spec(df)
    return ScatterFit(warn_of_trouble(solve_mixture(FittedScatter, ENGINE, points, spec, FIT_SEED, workers)))
