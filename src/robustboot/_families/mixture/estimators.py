"""The mixture estimators."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from robustboot._data.options import Seed, fit_seed, one_of
from robustboot._data.points import read_points
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.model import warn_of_trouble

from .fit import MixtureFit
from .fitted import FittedMixture
from .selection import ComponentSelection, compare_mixtures, list_candidates
from .solve import MAX_ITER, mixture_spec, solve_mixture

DEFAULT_DF = 4


@entry_point()
def normal_mixture(
    x: Any,
    n_components: int,
    *,
    covariance: str = "full",
    n_starts: int | None = None,
    max_iter: int = MAX_ITER,
    freq_weights: Any = None,
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> MixtureFit:
    """A mixture of normal components, by maximum likelihood.

    Parameters
    ----------
    x : array or data frame of shape (n,) or (n, d)
        The sample.
    n_components : int
        The number of components.
    covariance : {"full", "tied", "diag", "spherical"}
        Each component's own matrix, one matrix for all, each its own diagonal, or each one variance.
    n_starts : int, optional
        By default 8 for each component, up to 96. Half are k-means, and the rest build on the best so far. The
        highest likelihood wins, but a collapsed solution only if all collapse.
    max_iter : int
        The cap on EM's passes from one start.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. The default is to raise.
    rng : int or numpy.random.Generator, optional
        For the starts. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    MixtureFit
        The components and the rows' memberships, with errors and the bootstrap.

    References
    ----------
    - Nakamura and Tsuchiya. *An Efficient Parameter Estimation for Statistical Models Associated with Latent
      Variables*. In Japanese.
    - Louis (1982). Finding the observed information matrix when using the EM algorithm. *Journal of the Royal
      Statistical Society B* 44, 226-233.

    Examples
    --------
    >>> import robustboot as rb
    >>> round(rb.normal_mixture(rb.datasets.faithful().X, 2).log_likelihood, 3)
    -1130.264
    """
    spec = mixture_spec(n_components, covariance, None, n_starts, max_iter, normal=True)
    points = read_points(x, freq_weights, missing, clusters)
    return MixtureFit(warn_of_trouble(solve_mixture(FittedMixture, ENGINE, points, spec, fit_seed(rng), workers)))


@entry_point()
def t_mixture(
    x: Any,
    n_components: int,
    *,
    df: float | None = DEFAULT_DF,
    covariance: str = "full",
    n_starts: int | None = None,
    max_iter: int = MAX_ITER,
    freq_weights: Any = None,
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> MixtureFit:
    """A mixture of Student t components, whose tails absorb outliers.

    Parameters
    ----------
    x : array or data frame of shape (n,) or (n, d)
        The sample.
    n_components : int
        The number of components.
    df : float or None
        The degrees of freedom; None estimates them for each component, and infinity gives normal components.
    covariance : {"full", "tied", "diag", "spherical"}
        Each component's own matrix, one matrix for all, each its own diagonal, or each one variance.
    n_starts : int, optional
        By default 8 for each component, up to 96. Half are k-means, and the rest build on the best so far. The
        highest likelihood wins, but a collapsed solution only if all collapse.
    max_iter : int
        The cap on EM's passes from one start.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. The default is to raise.
    rng : int or numpy.random.Generator, optional
        For the starts. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    MixtureFit
        The components and the rows' memberships, with errors and the bootstrap.

    References
    ----------
    - Lange, Little and Taylor (1989). Robust statistical modeling using the t distribution. *Journal of the
      American Statistical Association* 84, 881-896.
    - Louis (1982). Finding the observed information matrix when using the EM algorithm. *Journal of the Royal
      Statistical Society B* 44, 226-233.

    Examples
    --------
    >>> import robustboot as rb
    >>> rb.t_mixture(rb.datasets.faithful().X, 2).proportions.round(2).tolist()
    [0.35, 0.65]
    """
    spec = mixture_spec(n_components, covariance, df, n_starts, max_iter)
    points = read_points(x, freq_weights, missing, clusters)
    return MixtureFit(warn_of_trouble(solve_mixture(FittedMixture, ENGINE, points, spec, fit_seed(rng), workers)))


def select_components(
    x: Any,
    n_components: Iterable[int] = range(1, 7),
    *,
    family: str = "normal",
    df: float | None = DEFAULT_DF,
    covariance: str | Iterable[str] = "full",
    n_starts: int | None = None,
    n_resamples: int = 200,
    method: str = "warm",
    freq_weights: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> ComponentSelection:
    """Compare numbers of components and covariance structures by BIC, ICL and the bootstrap's criterion, EIC.

    EIC is ``-2 log_likelihood + 2 bias``, where the bootstrap estimates the likelihood's optimism. Like AIC it aims
    at prediction, and tends to more components than BIC. Resamples in which a component collapses overfit the most,
    yet cannot be counted: where over 5% fail, the EIC shown is only a lower bound, and cannot win.

    Parameters
    ----------
    x : array or data frame of shape (n,) or (n, d)
        The sample.
    n_components : iterable of int
        The numbers to compare.
    family : {"normal", "t"}
        The distribution of the components.
    df : float or None
        As for `t_mixture`. It is an error to set it for the family ``"normal"``.
    covariance : {"full", "tied", "diag", "spherical", "all"}, or a list
        As for `normal_mixture`. ``"all"`` or a list compares each structure with each number, and the rows' labels are
        then pairs such as ``(3, "tied")``.
    n_starts : int, optional
        By default 8 for each component, up to 96. Half are k-means, and the rest build on the best so far. The
        highest likelihood wins, but a collapsed solution only if all collapse.
    n_resamples : int
        For each number, all on the same resamples. Zero leaves EIC out.
    method : {"warm", "full", "frb", "fixed"}
        The bootstrap. ``"fixed"`` understates the bias, and ``"frb"`` is erratic for needless components.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. The default is to raise.
    rng : int or numpy.random.Generator, optional
        For the starts and the resamples. Without it, a fixed seed is used.
    workers : int
        Threads. They change no bit of the result.

    Returns
    -------
    ComponentSelection
        A table of the criteria, with the fits.

    References
    ----------
    - Konishi and Kitagawa (1996). Generalised information criteria in model selection. *Biometrika* 83, 875-890.
    - Nakamura and Tsuchiya. *An Efficient Parameter Estimation for Statistical Models Associated with Latent
      Variables*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> table = rb.select_components(rb.datasets.faithful().X, [1, 2, 3], n_resamples=0)
    >>> len(table.best("BIC").proportions)
    2
    """
    normal, seed = one_of("family", family, ("normal", "t")) == "normal", fit_seed(rng)
    if normal and not np.array_equal(np.asarray(df), DEFAULT_DF):
        raise ValueError(f'df applies to the family "t", not to "normal"; give family="t" with df={df!r}')
    if not isinstance(n_components, Iterable):
        raise TypeError(f"n_components must list the numbers to compare, such as range(1, 7), not {n_components!r}")
    specify = partial(mixture_spec, df=df, n_starts=n_starts, max_iter=MAX_ITER, normal=normal)
    specs = list_candidates(n_components, covariance, specify)
    points = read_points(x, freq_weights, missing)
    solve = partial(solve_mixture, FittedMixture, ENGINE, points, seed=seed, workers=workers)
    return compare_mixtures(specs, solve, n_resamples, method, seed, workers)
