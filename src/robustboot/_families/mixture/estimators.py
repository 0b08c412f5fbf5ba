"""The mixture estimators, written once and bound to an engine."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from robustboot._data.options import (
    MAX_COMPONENTS,
    MAX_MIXTURE_PARAMETERS,
    Seed,
    check_workers,
    fit_seed,
    one_of,
    whole_number,
)
from robustboot._data.points import Points, read_points
from robustboot._errors import FitError, Status
from robustboot._families.regression.models import starting_df
from robustboot._inference.fit import warn_of_trouble
from robustboot._solve.protocol import Engine

from .fit import DensityFit, MixtureFit, ScatterFit, lay_out
from .selection import ComponentSelection, compare_mixtures
from .spec import Covariance, MixtureSpec

COVARIANCES = {kind.name.lower(): kind for kind in Covariance}
STARTS_PER_COMPONENT = 8
MAX_DEFAULT_STARTS = 96
MAX_ITER = 20_000
DEFAULT_DF = 4

Made = TypeVar("Made", bound=DensityFit)


def mixture_spec(
    n_components: int,
    covariance: str,
    df: float | None,
    n_starts: int | None,
    max_iter: int,
    *,
    normal: bool = False,
) -> MixtureSpec:
    k = whole_number("n_components", n_components, 1, MAX_COMPONENTS)
    normal = normal or (isinstance(df, float | np.floating) and float(df) == math.inf)
    if n_starts is None:
        n_starts = min(STARTS_PER_COMPONENT * k, MAX_DEFAULT_STARTS)
    n_starts = whole_number("n_starts", n_starts, 1, 10_000)
    return MixtureSpec(
        k,
        COVARIANCES[one_of("covariance", covariance, COVARIANCES)],
        0.0 if normal else starting_df(df),
        df is None and not normal,
        n_starts if k > 1 else 1,
        whole_number("max_iter", max_iter, 1, 10**8),
    )


def scatter_spec(df: float | None) -> MixtureSpec:
    return mixture_spec(1, "full", df, 1, MAX_ITER)


def _check_columns(points: Points, covariance: Covariance) -> None:
    """Name any columns that would leave every such covariance singular, however the rows were shared out."""
    x = points.x if points.rows.counts is None else points.x[points.rows.counts > 0]
    names = np.array([repr(name) for name in points.recipe.columns])
    constant = (x == x[0]).all(axis=0)
    if constant.all() or (constant.any() and covariance != Covariance.SPHERICAL):
        raise FitError(f"column {names[constant][0]} is constant, and so has no variance", Status.COLLINEAR)
    if covariance > Covariance.TIED:
        return
    # Columns and then rows are brought to one size, so that neither units nor far rows decide.
    with np.errstate(over="ignore"):
        centred = x - np.quantile(x, 0.5, axis=0, method="lower")
        spreads = [np.quantile(sizes[sizes > 0], 0.25, method="lower") for sizes in np.abs(centred.T)]
        rows = np.column_stack([(centred / spreads).clip(-1e300, 1e300), np.ones(len(x))])
    _, sizes, directions = np.linalg.svd(rows / np.abs(rows).max(axis=1, keepdims=True), full_matrices=False)
    if sizes[-1] < 1e-5 * sizes[0]:
        involved = np.abs(directions[-1, :-1]) > 1e-3
        message = f"columns {', '.join(names[involved])} are collinear, to five digits or more; drop one"
        raise FitError(message, Status.COLLINEAR)


def solve_mixture(kind: type[Made], engine: Engine, points: Points, spec: MixtureSpec, seed: int, workers: int) -> Made:
    x, rows, recipe = points
    k, d = spec.n_components, x.shape[1]
    if (n_sums := k * (d + 1) * (d + 2) // 2) > MAX_MIXTURE_PARAMETERS:
        raise ValueError(
            f"{k} components in {d} dimensions have {n_sums:,} moments, over the limit of {MAX_MIXTURE_PARAMETERS:,}"
        )
    fewest = {Covariance.FULL: k * (d + 1), Covariance.TIED: k + d}.get(spec.covariance, 2 * k)
    if rows.total < fewest:
        raise FitError(
            f"{k} component(s) in {d} dimension(s) need at least {fewest} rows, not {rows.total}",
            Status.TOO_FEW_ROWS,
        )
    solution = engine.mixture(x, rows.counts, spec, seed, check_workers(workers))
    if solution.status == Status.COLLAPSED:
        _check_columns(points, spec.covariance)
    elif (column := solution.out_of_range) >= 0:
        raise FitError(
            f"column {recipe.columns[column]!r} is too large or too small for a variance to be computed; "
            "rescale it or, if a few values such as 1e300 are the cause, drop those or use t components"
        )
    layout = lay_out(k, recipe.columns, spec.covariance, spec.free_df, kind is ScatterFit)
    return kind(layout.names, engine, solution, rows, spec, layout, recipe, np.array(x))


@dataclass(frozen=True, repr=False)
class Mixtures:
    engine: Engine

    def normal_mixture(
        self,
        x: Any,
        n_components: int,
        *,
        covariance: str = "full",
        n_starts: int | None = None,
        max_iter: int = MAX_ITER,
        freq_weights: Any = None,
        missing: str | None = None,
        rng: Seed = None,
        workers: int = 1,
    ) -> MixtureFit:
        """A mixture of normal components, by maximum likelihood.

        Parameters
        ----------
        x : array or data frame of shape (n,) or (n, d)
        n_components : int
        covariance : {"full", "tied", "diag", "spherical"}
            Each component's own matrix, one matrix for all, each its own diagonal, or each one variance.
        n_starts : int, optional
            By default 8 for each component, up to 96. Half are k-means, and the rest build on the best so far.
            The highest likelihood wins, but a collapsed solution only if all collapse.
        max_iter : int
            The cap on EM's passes from one start.
        freq_weights, missing, rng, workers
            As for `mm_regression`.

        Returns
        -------
        MixtureFit

        Examples
        --------
        >>> import robustboot as rb
        >>> round(rb.normal_mixture(rb.datasets.faithful().X, 2).log_likelihood, 3)
        -1130.264
        """
        spec = mixture_spec(n_components, covariance, None, n_starts, max_iter, normal=True)
        points = read_points(x, freq_weights, missing)
        return warn_of_trouble(solve_mixture(MixtureFit, self.engine, points, spec, fit_seed(rng), workers))

    def t_mixture(
        self,
        x: Any,
        n_components: int,
        *,
        df: float | None = DEFAULT_DF,
        covariance: str = "full",
        n_starts: int | None = None,
        max_iter: int = MAX_ITER,
        freq_weights: Any = None,
        missing: str | None = None,
        rng: Seed = None,
        workers: int = 1,
    ) -> MixtureFit:
        """A mixture of Student t components, whose tails absorb outliers.

        Parameters
        ----------
        df : float or None
            The degrees of freedom; None estimates them for each component, and infinity gives normal components.

        Notes
        -----
        The other options are those of `normal_mixture`.
        """
        spec = mixture_spec(n_components, covariance, df, n_starts, max_iter)
        points = read_points(x, freq_weights, missing)
        return warn_of_trouble(solve_mixture(MixtureFit, self.engine, points, spec, fit_seed(rng), workers))

    def select_components(
        self,
        x: Any,
        n_components: Iterable[int] = range(1, 7),
        *,
        family: str = "normal",
        df: float | None = DEFAULT_DF,
        covariance: str = "full",
        n_starts: int | None = None,
        n_resamples: int = 200,
        method: str = "warm",
        freq_weights: Any = None,
        missing: str | None = None,
        rng: Seed = None,
        workers: int = 1,
    ) -> ComponentSelection:
        """Compare numbers of components by BIC, ICL and the bootstrap information criterion, EIC.

        EIC is ``-2 log_likelihood + 2 bias``, where the bootstrap estimates how far the likelihood flatters
        the fit. Like AIC it aims at prediction, and tends to more components than BIC. Resamples in
        which a component collapses are the most flattering of all, yet cannot be counted: where over 5% fail,
        the EIC shown is only a lower bound, and cannot win.

        Parameters
        ----------
        x : array or data frame
        n_components : iterable of int
        family : {"normal", "t"}
        df : float or None
            As for `t_mixture`. It is an error to set it for the family ``"normal"``.
        n_resamples : int
            For each number, all on the same resamples. Zero leaves EIC out.
        method : {"warm", "full", "frb", "fixed"}
            ``"fixed"`` understates the bias, and ``"frb"`` is erratic for needless components.
        rng : int or numpy.random.Generator, optional
            For the starts and the resamples. Without it, a fixed seed is used.

        Returns
        -------
        ComponentSelection

        Notes
        -----
        The other options are those of `t_mixture`.
        """
        normal, seed = one_of("family", family, ("normal", "t")) == "normal", fit_seed(rng)
        if normal and not np.array_equal(np.asarray(df), DEFAULT_DF):
            raise ValueError(f'df applies to the family "t", not to "normal"; give family="t" with df={df!r}')
        if not isinstance(n_components, Iterable):
            raise TypeError(f"n_components must list the numbers to compare, such as range(1, 7), not {n_components!r}")
        specs = [mixture_spec(k, covariance, df, n_starts, MAX_ITER, normal=normal) for k in n_components]
        if not specs:
            raise ValueError("n_components is empty")
        points = read_points(x, freq_weights, missing)
        fits = (solve_mixture(MixtureFit, self.engine, points, spec, seed, workers) for spec in specs)
        return compare_mixtures(fits, n_resamples, method, seed, workers)
