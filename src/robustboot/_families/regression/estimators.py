"""The regression estimators."""

from functools import partial
from typing import Any

from robustboot._data.inputs import read_with_spread
from robustboot._data.options import Seed, fit_seed
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.model import warn_of_trouble

from .fit import RegressionFit
from .fitted import FittedRegression
from .groups import RegressionAnalysis
from .models import m_model, mm_model, s_model, t_model, tau_model
from .spread.solution import solve_with_spread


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
    spread: str = "equal",
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """MM regression: an S-estimate for resistance, then an M step at its scale for efficiency.

    Parameters
    ----------
    X : array or data frame of shape (n, m), or str
        The predictors, or a formula such as ``"y ~ x + group"``. A formula is run as code, so never build one from
        untrusted text.
    y : array or series of shape (n,), or data frame
        The response or, after a formula, the data.
    loss : {"tukey", "welsch", "lqq", "hampel", "optimal"}
        The bounded loss; see `weight_function`.
    efficiency : float
        Under normal errors, against least squares.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    scale : {"s", "design"}
        The S-estimate's scale, or Koller and Stahel's design-adaptive one, which suits few rows for each
        coefficient. ``loss="lqq", scale="design"`` is ``lmrob``'s KS2014.
    n_candidates : int, optional
        The number of random subsets. By default `candidates_needed`, but at least 500; above ten coefficients,
        ``4714 * (10 / p) ** 2``, and again at least 500.
    intercept : bool
        Whether to add one, as the first coefficient.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    var_weights : array of shape (n,), optional
        The inverse variance of each row's error, as ``weights`` in R's ``lmrob``; or a column's name.
    spread : str
        How the errors' spread varies, beyond any `var_weights`: ``"equal"``, ``"auto"`` to choose a model from the
        data, or a formula for its logarithm, such as ``"~ np.log(x) + C(lab)"``.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. By default arrays raise; formulas drop rows with a missing
        value, and raise for the rest.
    rng : int or numpy.random.Generator, optional
        For the subsets. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    RegressionFit
        The coefficients, the scale and the weights, with errors, tests, predictions and the bootstrap.

    References
    ----------
    - Rousseeuw and Leroy (1987). *Robust Regression and Outlier Detection*. Wiley.
    - Koller and Stahel (2011). Sharpening Wald-type inference in robust regression for small samples.
      *Computational Statistics & Data Analysis* 55, 2504-2515.
    - Muroume. *The bootstrap and its application to robust estimation*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> rb.mm_regression(data.X, data.y).params.round(3).tolist()
    [-41.525, 0.939, 0.58, -0.113]
    """
    design, terms = read_with_spread(X, y, intercept, freq_weights, var_weights, spread, missing, clusters)
    model_for = partial(mm_model, ENGINE, loss, efficiency, breakdown, scale, n_candidates)
    fitted = solve_with_spread(FittedRegression, ENGINE, design, terms, model_for, fit_seed(rng), workers)
    return RegressionFit(warn_of_trouble(fitted))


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
    spread: str = "equal",
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """S regression: the coefficients that minimise an M-scale of the residuals.

    At the default breakdown point, Tukey's loss gives it an efficiency of only 29%.

    Parameters
    ----------
    X : array or data frame of shape (n, m), or str
        The predictors, or a formula such as ``"y ~ x + group"``. A formula is run as code, so never build one from
        untrusted text.
    y : array or series of shape (n,), or data frame
        The response or, after a formula, the data.
    loss : {"tukey", "welsch", "lqq", "hampel", "optimal"}
        The bounded loss; see `weight_function`.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    n_candidates : int, optional
        The number of random subsets. By default `candidates_needed`, but at least 500; above ten coefficients,
        ``4714 * (10 / p) ** 2``, and again at least 500.
    intercept : bool
        Whether to add one, as the first coefficient.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    var_weights : array of shape (n,), optional
        The inverse variance of each row's error, as ``weights`` in R's ``lmrob``; or a column's name.
    spread : str
        How the errors' spread varies, beyond any `var_weights`: ``"equal"``, ``"auto"`` to choose a model from the
        data, or a formula for its logarithm, such as ``"~ np.log(x) + C(lab)"``.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. By default arrays raise; formulas drop rows with a missing
        value, and raise for the rest.
    rng : int or numpy.random.Generator, optional
        For the subsets. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    RegressionFit
        The coefficients, the scale and the weights, with errors, tests, predictions and the bootstrap.

    References
    ----------
    - Rousseeuw and Leroy (1987). *Robust Regression and Outlier Detection*. Wiley.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> round(rb.s_regression(data.X, data.y).scale, 3)
    1.912
    """
    design, terms = read_with_spread(X, y, intercept, freq_weights, var_weights, spread, missing, clusters)
    model_for = partial(s_model, ENGINE, loss, breakdown, n_candidates)
    fitted = solve_with_spread(FittedRegression, ENGINE, design, terms, model_for, fit_seed(rng), workers)
    return RegressionFit(warn_of_trouble(fitted))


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
    spread: str = "equal",
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """Tau regression: the coefficients that minimise a resistant and efficient scale of the residuals.

    That minimum is the fit's `tau_scale`.

    Parameters
    ----------
    X : array or data frame of shape (n, m), or str
        The predictors, or a formula such as ``"y ~ x + group"``. A formula is run as code, so never build one from
        untrusted text.
    y : array or series of shape (n,), or data frame
        The response or, after a formula, the data.
    loss : {"tukey", "welsch", "lqq", "hampel", "optimal"}
        The bounded loss; see `weight_function`.
    efficiency : float
        Under normal errors, against least squares.
    breakdown : float
        The share of outliers that the fit withstands, up to 0.5.
    n_candidates : int, optional
        The number of random subsets. By default `candidates_needed`, but at least 500; above ten coefficients,
        ``4714 * (10 / p) ** 2``, and again at least 500.
    intercept : bool
        Whether to add one, as the first coefficient.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    var_weights : array of shape (n,), optional
        The inverse variance of each row's error, as ``weights`` in R's ``lmrob``; or a column's name.
    spread : str
        How the errors' spread varies, beyond any `var_weights`: ``"equal"``, ``"auto"`` to choose a model from the
        data, or a formula for its logarithm, such as ``"~ np.log(x) + C(lab)"``.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. By default arrays raise; formulas drop rows with a missing
        value, and raise for the rest.
    rng : int or numpy.random.Generator, optional
        For the subsets. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    RegressionFit
        The coefficients, the scale and the weights, with errors, tests, predictions and the bootstrap.

    References
    ----------
    - Yohai and Zamar (1988). High breakdown-point estimates of regression by means of the minimization of an
      efficient scale. *Journal of the American Statistical Association* 83, 406-413.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> rb.tau_regression(data.X, data.y).params.round(2).tolist()
    [-37.45, 0.86, 0.48, -0.09]
    """
    design, terms = read_with_spread(X, y, intercept, freq_weights, var_weights, spread, missing, clusters)
    model_for = partial(tau_model, ENGINE, loss, efficiency, breakdown, n_candidates)
    fitted = solve_with_spread(FittedRegression, ENGINE, design, terms, model_for, fit_seed(rng), workers)
    return RegressionFit(warn_of_trouble(fitted))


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
    spread: str = "equal",
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """M regression. It resists outliers in the response, but with a convex loss not those in the predictors.

    Parameters
    ----------
    X : array or data frame of shape (n, m), or str
        The predictors, or a formula such as ``"y ~ x + group"``. A formula is run as code, so never build one from
        untrusted text.
    y : array or series of shape (n,), or data frame
        The response or, after a formula, the data.
    loss : {"huber", "fair", "squared", "tukey", "cauchy", "welsch", "lqq", "hampel", "optimal"}
        The first three are convex. The others redescend, and so start from an S-estimate. ``"squared"`` is least
        squares, whose scale is the usual root mean square.
    efficiency : float, optional
        Under normal errors; it sets the loss's constant. The default is 0.95.
    tuning : float, optional
        The loss's constant itself, in place of `efficiency`.
    scale : {"mad", "huber"} or float
        The median absolute residual over 0.6745, or Huber's proposal 2, each solved together with the coefficients;
        or a known scale. With two rows or fewer for each coefficient, a median that falls to zero gives way to
        proposal 2.
    n_candidates : int, optional
        The number of random subsets for the S-estimate; by default 500. A convex loss has one minimum, which no
        search could change.
    intercept : bool
        Whether to add one, as the first coefficient.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    var_weights : array of shape (n,), optional
        The inverse variance of each row's error, as ``weights`` in R's ``lmrob``; or a column's name.
    spread : str
        How the errors' spread varies, beyond any `var_weights`: ``"equal"``, ``"auto"`` to choose a model from the
        data, or a formula for its logarithm, such as ``"~ np.log(x) + C(lab)"``.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. By default arrays raise; formulas drop rows with a missing
        value, and raise for the rest.
    rng : int or numpy.random.Generator, optional
        For the subsets. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    RegressionFit
        The coefficients, the scale and the weights, with errors, tests, predictions and the bootstrap.

    References
    ----------
    - Rousseeuw and Leroy (1987). *Robust Regression and Outlier Detection*. Wiley.
    - Muroume. *The bootstrap and its application to robust estimation*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> rb.m_regression(data.X, data.y, loss="huber").params.round(2).tolist()
    [-41.03, 0.83, 0.93, -0.13]
    """
    design, terms = read_with_spread(X, y, intercept, freq_weights, var_weights, spread, missing, clusters)
    model_for = partial(m_model, ENGINE, False, loss, efficiency, tuning, scale, n_candidates)
    fitted = solve_with_spread(FittedRegression, ENGINE, design, terms, model_for, fit_seed(rng), workers)
    return RegressionFit(warn_of_trouble(fitted))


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
    spread: str = "equal",
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> RegressionFit:
    """Regression with Student t errors, by maximum likelihood.

    EM runs from an S-estimate and from the median, and the higher likelihood wins. That maximum can
    follow outliers in the predictors.

    Parameters
    ----------
    X : array or data frame of shape (n, m), or str
        The predictors, or a formula such as ``"y ~ x + group"``. A formula is run as code, so never build one from
        untrusted text.
    y : array or series of shape (n,), or data frame
        The response or, after a formula, the data.
    df : float or None
        The degrees of freedom; None estimates them.
    n_candidates : int, optional
        The number of random subsets for the S-estimate; by default 500.
    intercept : bool
        Whether to add one, as the first coefficient.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    var_weights : array of shape (n,), optional
        The inverse variance of each row's error, as ``weights`` in R's ``lmrob``; or a column's name.
    spread : str
        How the errors' spread varies, beyond any `var_weights`: ``"equal"``, ``"auto"`` to choose a model from the
        data, or a formula for its logarithm, such as ``"~ np.log(x) + C(lab)"``.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. By default arrays raise; formulas drop rows with a missing
        value, and raise for the rest.
    rng : int or numpy.random.Generator, optional
        For the subsets. Without it, a fixed seed makes the same data give the same fit.
    workers : int
        Threads for a long fit. They change no bit of the result.

    Returns
    -------
    RegressionFit
        The coefficients, the scale and the weights, with errors, tests, predictions and the bootstrap.

    References
    ----------
    - Lange, Little and Taylor (1989). Robust statistical modeling using the t distribution. *Journal of the
      American Statistical Association* 84, 881-896.
    - Nakamura and Tsuchiya. *An Efficient Parameter Estimation for Statistical Models Associated with Latent
      Variables*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> rb.t_regression(data.X, data.y, df=4).params.round(2).tolist()
    [-40.07, 0.86, 0.75, -0.12]
    """
    design, terms = read_with_spread(X, y, intercept, freq_weights, var_weights, spread, missing, clusters)
    model_for = partial(t_model, ENGINE, False, df, n_candidates)
    fitted = solve_with_spread(FittedRegression, ENGINE, design, terms, model_for, fit_seed(rng), workers)
    return RegressionFit(warn_of_trouble(fitted))
