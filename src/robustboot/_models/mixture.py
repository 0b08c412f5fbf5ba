"""The mixture estimators, written once and bound to an engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from .._engine import Covariance, Engine, MixtureSpec, Status
from .._errors import FitError
from .._inference.components import ComponentSelection, compare_mixtures
from .._input.options import (
    MOST_COMPONENTS,
    MOST_MIXTURE_PARAMETERS,
    Seed,
    between,
    check_workers,
    fit_seed,
    one_of,
    whole_number,
)
from .._input.points import Points, read_points
from .fit import warn_of_trouble
from .linear import check_full_rank
from .mixture_fit import DensityFit, MixtureFit, ScatterFit, lay_out
from .specs import START_DF

COVARIANCES = {kind.name.lower(): kind for kind in Covariance}
N_STARTS = 16
MAX_ITER = 20_000

Made = TypeVar("Made", bound=DensityFit)


def mixture_spec(
    n_components: int,
    covariance: str,
    df: float | None,
    n_starts: int,
    max_iter: int,
    *,
    normal: bool = False,
) -> MixtureSpec:
    k = whole_number("n_components", n_components, 1, MOST_COMPONENTS)
    n_starts = whole_number("n_starts", n_starts, 1, 10_000)
    return MixtureSpec(
        k,
        COVARIANCES[one_of("covariance", covariance, COVARIANCES)],
        0.0 if normal else START_DF if df is None else between("df", df, 0.01, 1e15),
        df is None and not normal,
        n_starts if k > 1 else 1,
        whole_number("max_iter", max_iter, 1, 10**8),
    )


def scatter_spec(df: float | None) -> MixtureSpec:
    return mixture_spec(1, "full", df, 1, MAX_ITER)


def solve_mixture(kind: type[Made], engine: Engine, points: Points, spec: MixtureSpec, seed: int, workers: int) -> Made:
    x, rows, recipe = points
    k, d = spec.n_components, x.shape[1]
    if (n_sums := k * (d + 1) * (d + 2) // 2) > MOST_MIXTURE_PARAMETERS:
        raise ValueError(
            f"{k} components in {d} dimensions have {n_sums:,} moments, over the limit of {MOST_MIXTURE_PARAMETERS:,}"
        )
    fewest = {Covariance.FULL: k * (d + 1), Covariance.TIED: k + d}.get(spec.covariance, 2 * k)
    if rows.total < fewest:
        raise FitError(
            f"{k} component(s) in {d} dimension(s) need at least {fewest} rows, not {rows.total}",
            Status.TOO_FEW_ROWS,
        )
    solution = engine.mixture(x, rows.counts, spec, seed, check_workers(workers))
    if solution.status == Status.COLLAPSED and d > 1 and spec.covariance <= Covariance.TIED:
        check_full_rank(engine, points)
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
        n_starts: int = N_STARTS,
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
        n_starts : int
            The k-means starts. The highest likelihood wins, but a collapsed solution only if all collapse.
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
        df: float | None = 4,
        covariance: str = "full",
        n_starts: int = N_STARTS,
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
            The degrees of freedom; None estimates them for each component.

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
        df: float | None = 4,
        covariance: str = "full",
        n_starts: int = N_STARTS,
        n_resamples: int = 200,
        method: str = "warm",
        freq_weights: Any = None,
        missing: str | None = None,
        rng: Seed = None,
        workers: int = 1,
    ) -> ComponentSelection:
        """Compare numbers of components by BIC, ICL and the bootstrap information criterion, EIC.

        EIC is ``-2 log_likelihood + 2 bias``, where the bootstrap estimates how far the likelihood flatters
        the fit. Like AIC it aims at prediction, and tends to more components than BIC.

        Parameters
        ----------
        x : array or data frame
        n_components : iterable of int
        family : {"normal", "t"}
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
        if not isinstance(n_components, Iterable):
            raise TypeError(f"n_components must list the numbers to compare, such as range(1, 7), not {n_components!r}")
        specs = [mixture_spec(k, covariance, df, n_starts, MAX_ITER, normal=normal) for k in n_components]
        if not specs:
            raise ValueError("n_components is empty")
        points = read_points(x, freq_weights, missing)
        fits = (solve_mixture(MixtureFit, self.engine, points, spec, seed, workers) for spec in specs)
        return compare_mixtures(fits, n_resamples, method, seed, workers)
