"""The location estimators."""

from functools import partial
from typing import Any

from robustboot._data.options import FIT_SEED, Seed, fit_seed
from robustboot._data.points import on_a_constant, read_points
from robustboot._families.mixture.solve import scatter_spec, solve_mixture
from robustboot._families.regression.models import m_model, t_model
from robustboot._families.regression.solve import solve
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.groups.fits import GroupFits
from robustboot._inference.model import warn_of_trouble

from .fit import FittedLocation, FittedScatter, LocationFit, ScatterFit
from .groups import LocationAnalysis, fit_along_axis


def _refuse_clusters(clusters: Any) -> None:
    if clusters is not None:
        raise ValueError("clusters cannot be combined with axis; fit each slice by itself")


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
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> LocationFit | GroupFits:
    """An M-estimate of location, iterated from the median.

    Parameters
    ----------
    x : array or series of shape (n,)
        The sample or, with `axis`, an array of any shape.
    loss : {"huber", "fair", "squared", "tukey", "cauchy", "welsch", "lqq", "hampel", "optimal"}
        The first three are convex. The others redescend. ``"squared"`` is least squares, whose scale is the usual
        root mean square.
    efficiency : float, optional
        Under normal errors; it sets the loss's constant. The default is 0.95.
    tuning : float, optional
        The loss's constant itself, in place of `efficiency`.
    scale : {"mad", "huber"} or float
        The median absolute residual over 0.6745, or Huber's proposal 2, each solved together with the location; or
        a known scale.
    axis : int, optional
        Fit each one-dimensional slice of `x` along this axis, in one compiled loop.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. The default is to raise.
    rng : int or numpy.random.Generator, optional
        Accepted as by the other estimators, though nothing here is random.
    workers : int
        Threads, for the slices along `axis`. They change no bit of the result.

    Returns
    -------
    LocationFit or GroupFits
        The latter if `axis` is given.

    References
    ----------
    - Rousseeuw and Leroy (1987). *Robust Regression and Outlier Detection*. Wiley.
    - Muroume. *The bootstrap and its application to robust estimation*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> round(rb.m_location([1, 2, 3, 4, 90]).location, 2)
    3.0
    >>> rb.m_location([[1, 2, 3, 4, 90], [5, 6, 7, 8, 9]], axis=1).params.round(2).tolist()
    [[3.0], [7.0]]
    """
    model_for = partial(m_model, ENGINE, True, loss, efficiency, tuning, scale, None)
    if axis is not None:
        _refuse_clusters(clusters)
        analysis = LocationAnalysis(engine=ENGINE, model_for=model_for)
        return fit_along_axis(analysis, x, axis, freq_weights, missing, workers)
    points = read_points(x, freq_weights, missing, clusters)
    if points.x.shape[1] > 1:
        raise ValueError(f"x has {points.x.shape[1]} columns; give axis=0 to fit each, or use t_location")
    fitted = solve(FittedLocation, ENGINE, on_a_constant(points), model_for, fit_seed(rng), workers)
    return LocationFit(warn_of_trouble(fitted))


@entry_point(groups=LocationAnalysis.of(t_model, location=True, n_candidates=None))
def t_location(
    x: Any,
    *,
    df: float | None = 4,
    axis: int | None = None,
    freq_weights: Any = None,
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> LocationFit | ScatterFit | GroupFits:
    """The location and scale of a Student t, in one or many dimensions, by maximum likelihood.

    Parameters
    ----------
    x : array or data frame of shape (n,) or (n, d)
        The sample or, with `axis`, an array of any shape.
    df : float or None
        The degrees of freedom; None estimates them.
    axis : int, optional
        Fit each one-dimensional slice of `x` along this axis, in one compiled loop.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. The default is to raise.
    rng : int or numpy.random.Generator, optional
        Accepted as by the other estimators, though nothing here is random.
    workers : int
        Threads, for the slices along `axis`. They change no bit of the result.

    Returns
    -------
    LocationFit, ScatterFit or GroupFits
        For one column, for several, or if `axis` is given.

    References
    ----------
    - Lange, Little and Taylor (1989). Robust statistical modeling using the t distribution. *Journal of the
      American Statistical Association* 84, 881-896.
    - Nakamura and Tsuchiya. *An Efficient Parameter Estimation for Statistical Models Associated with Latent
      Variables*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> fit = rb.t_location(rb.datasets.stars().columns["log_light"])
    >>> fit.param_names
    ('location', 'scale')
    >>> fit.params.round(2).tolist()
    [5.02, 0.5]
    """
    model_for = partial(t_model, ENGINE, True, df, None)
    if axis is not None:
        _refuse_clusters(clusters)
        analysis = LocationAnalysis(engine=ENGINE, model_for=model_for)
        return fit_along_axis(analysis, x, axis, freq_weights, missing, workers)
    points = read_points(x, freq_weights, missing, clusters)
    if points.x.shape[1] == 1:
        fitted = solve(FittedLocation, ENGINE, on_a_constant(points), model_for, fit_seed(rng), workers)
        return LocationFit(warn_of_trouble(fitted))
    spec = scatter_spec(df)
    return ScatterFit(warn_of_trouble(solve_mixture(FittedScatter, ENGINE, points, spec, FIT_SEED, workers)))
