"""The regression estimators."""

from typing import Any

from robustboot._data.inputs import read_design
from robustboot._data.options import Seed, fit_seed
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.model import warn_of_trouble

from .fit import RegressionFit
from .fitted import FittedRegression
from .groups import RegressionAnalysis
from .models import for_any_size, m_model, mm_model, s_model, t_model, tau_model
from .solve import solve


@entry_point(groups=RegressionAnalysis.of(mm_model))
def mm_regression(
    X: Any,
    y: Any,
    *,
    loss: str = "tukey",
    efficiency: float = 0.95,
    breakdown: float = 0.5,
    scale: str = "s",
    n_candidates: int | None = None,
    intercept: bool = True,
    freq_weights: Any = None,
    var_weights: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """MM regression: an S-estimate for resistance, then an M step at its scale for efficiency.

    Parameters
    ----------
    X : array or data frame of shape (n, m), or str
        The predictors, or a formula such as ``"y ~ x + group"``. A formula is run as code, so never
        build one from untrusted text.
    y : array or series of shape (n,), or data frame
        The response or, after a formula, the data.
    loss : {"tukey", "welsch"}
    efficiency : float
        Under normal errors, against least squares.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    n_candidates : int, optional
        The number of random subsets. By default `candidates_needed`, but at least 500; above ten
        coefficients, ``4714 * (10 / p) ** 2``, and again at least 500.
    intercept : bool
        Whether to add one, as the first coefficient.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred. After a formula, it may be a column's name.
    var_weights : array of shape (n,), optional
        The inverse variance of each row's error, as ``weights`` in R's ``lmrob``; or a column's name.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. By default arrays raise; formulas drop rows with
        a missing value, and raise for the rest.
    rng : int or numpy.random.Generator, optional
        For the subsets. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    RegressionFit

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> rb.mm_regression(data.X, data.y).params.round(3).tolist()
    [-41.525, 0.939, 0.58, -0.113]
    """
    design = read_design(X, y, intercept, freq_weights, var_weights, missing)
    model_for = for_any_size(mm_model, ENGINE, loss, efficiency, breakdown, scale, n_candidates)
    return RegressionFit(warn_of_trouble(solve(FittedRegression, ENGINE, design, model_for, fit_seed(rng), workers)))


@entry_point(groups=RegressionAnalysis.of(s_model))
def s_regression(
    X: Any,
    y: Any,
    *,
    loss: str = "tukey",
    breakdown: float = 0.5,
    n_candidates: int | None = None,
    intercept: bool = True,
    freq_weights: Any = None,
    var_weights: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """S regression: the coefficients whose residuals have the least M-scale.

    At the default breakdown point its efficiency is only 29%. The options are those of `mm_regression`.
    """
    design = read_design(X, y, intercept, freq_weights, var_weights, missing)
    model_for = for_any_size(s_model, ENGINE, loss, breakdown, n_candidates)
    return RegressionFit(warn_of_trouble(solve(FittedRegression, ENGINE, design, model_for, fit_seed(rng), workers)))


@entry_point(groups=RegressionAnalysis.of(tau_model))
def tau_regression(
    X: Any,
    y: Any,
    *,
    loss: str = "tukey",
    efficiency: float = 0.95,
    breakdown: float = 0.5,
    n_candidates: int | None = None,
    intercept: bool = True,
    freq_weights: Any = None,
    var_weights: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """Tau regression: the coefficients whose residuals have the least of a resistant, efficient scale.

    That minimum is the fit's `tau_scale`. The options are those of `mm_regression`.
    """
    design = read_design(X, y, intercept, freq_weights, var_weights, missing)
    model_for = for_any_size(tau_model, ENGINE, loss, efficiency, breakdown, n_candidates)
    return RegressionFit(warn_of_trouble(solve(FittedRegression, ENGINE, design, model_for, fit_seed(rng), workers)))


@entry_point(groups=RegressionAnalysis.of(m_model, location=False))
def m_regression(
    X: Any,
    y: Any,
    *,
    loss: str = "huber",
    efficiency: float | None = None,
    tuning: float | None = None,
    scale: str | float = "mad",
    n_candidates: int | None = None,
    intercept: bool = True,
    freq_weights: Any = None,
    var_weights: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """M regression. It resists outliers in the response, but with a convex loss not those in the predictors.

    Parameters
    ----------
    loss : {"huber", "tukey", "fair", "cauchy", "welsch", "squared"}
        Tukey's, Cauchy's and Welsch's redescend, and so start from an S-estimate. ``"squared"`` is least
        squares, whose scale is the usual root mean square.
    efficiency, tuning : float, optional
        Either one sets the loss's constant. The default is 95% efficiency under normal errors.
    scale : {"mad", "huber"} or float
        The median absolute residual over 0.6745, or Huber's proposal 2, each solved together with the
        coefficients; or a known scale.
    n_candidates : int, optional
        For the S-estimate; by default 500. A convex loss has one minimum, which no search could change.

    Notes
    -----
    The other options are those of `mm_regression`.
    """
    design = read_design(X, y, intercept, freq_weights, var_weights, missing)
    model_for = for_any_size(m_model, ENGINE, False, loss, efficiency, tuning, scale, n_candidates)
    return RegressionFit(warn_of_trouble(solve(FittedRegression, ENGINE, design, model_for, fit_seed(rng), workers)))


@entry_point(groups=RegressionAnalysis.of(t_model, location=False))
def t_regression(
    X: Any,
    y: Any,
    *,
    df: float | None = 4,
    n_candidates: int | None = None,
    intercept: bool = True,
    freq_weights: Any = None,
    var_weights: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """Regression with Student t errors, by maximum likelihood.

    EM runs from an S-estimate and from the median, and the higher likelihood wins. That maximum can
    follow outliers in the predictors.

    Parameters
    ----------
    df : float or None
        The degrees of freedom; None estimates them.
    n_candidates : int, optional
        For the S-estimate; by default 500.

    Notes
    -----
    The other options are those of `mm_regression`.
    """
    design = read_design(X, y, intercept, freq_weights, var_weights, missing)
    model_for = for_any_size(t_model, ENGINE, False, df, n_candidates)
    return RegressionFit(warn_of_trouble(solve(FittedRegression, ENGINE, design, model_for, fit_seed(rng), workers)))
