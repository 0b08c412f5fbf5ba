"""The bootstrap's entry point and its result. The replicates are the result; the rest comes on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from robustboot._data.options import (
    MAX_RESAMPLES,
    Seed,
    between,
    check_replicates,
    check_workers,
    draw_seed,
    flag,
    one_of,
    whole_number,
)
from robustboot._errors import Status
from robustboot._families.regression.prediction import bootstrap_band
from robustboot._results import Result, frozen, lazy
from robustboot._types import Floats, Statuses

from . import intervals
from .derived import Derivation
from .gaps import Gaps
from .influence import Moments, measure
from .intervals import KINDS, Distribution, Links, Rule
from .plans import Plan, make_plan
from .replicates import METHODS, replicate
from .reports import MIN_CHECKED, Check, compare_with_refits, summarise
from .table import Table

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Result):
    """Replicates of an estimate, and the intervals and tests that follow from them.

    Attributes
    ----------
    replicates : ndarray of shape (n_resamples, k)
        What a replicate could not estimate is NaN, and takes no part in any result.
    estimate : ndarray of shape (k,)
    param_names : tuple of str
    status : ndarray of shape (n_resamples,)
        Each replicate's `Status`.
    method : str
    """

    replicates: Floats
    estimate: Floats
    param_names: tuple[str, ...]
    status: Statuses
    method: str
    _fits: tuple["Fit", ...]
    _plan: Plan
    _seed: int
    _gaps: Gaps
    _unmasked: tuple[Floats, Floats]  # the estimate and the replicates, with numbers in their gaps
    _derivation: Derivation | None = None

    @property
    def n_resamples(self) -> int:
        return len(self.replicates)

    @property
    def n_failed(self) -> int:
        """The replicates that lack some or all of their values."""
        return int(np.count_nonzero(self.status))

    @property
    def failures(self) -> dict[str, int]:
        """How many replicates failed, by cause."""
        counts = np.bincount(self.status)
        return {Status(code).name.lower(): int(count) for code, count in enumerate(counts) if code and count}

    @lazy
    def _spread(self) -> tuple[Floats, Floats]:
        return intervals.spread(self.replicates, self.estimate)

    @property
    def standard_error(self) -> Floats:
        """The standard deviation of each parameter's replicates."""
        return frozen(self._spread[0])

    @lazy
    def _distribution(self) -> Distribution:
        return Distribution(self.replicates)

    @property
    def _gradient(self) -> Floats | None:
        return None if self._derivation is None else self._derivation.gradient

    def _measure(self, adjusted: bool) -> Moments:
        return measure(self._fits, self._gradient, self._plan, adjusted=adjusted)

    @lazy
    def _plain_moments(self) -> Moments:
        return self._measure(False)

    @lazy
    def _adjusted_moments(self) -> Moments:
        return self._measure(True)

    def _kind(self, kind: str | None) -> str:
        if kind is not None:
            return one_of("kind", kind, KINDS)
        # Stretching "fixed" would hide the very shortfall that it is chosen to show.
        return "percentile" if self.method == "fixed" else "adjusted"

    def _rule(self, kind: str | None, distribution: Distribution) -> Rule:
        match self._kind(kind):
            case "percentile":
                return intervals.percentile(distribution)
            case "basic":
                return intervals.basic(distribution, self.estimate)
            case "bca":
                return intervals.bca(distribution, self.estimate, self._plain_moments.acceleration)
            case "normal":
                return intervals.normal(self.estimate, intervals.spread(distribution.ordered.T, self.estimate)[0])
        if self._derivation is None:
            links = Links(*map(np.concatenate, zip(*(fit._links for fit in self._fits), strict=True)))
            return intervals.adjusted(distribution, self.estimate, self._adjusted_moments, links)
        free = Links.of("-" * len(self.estimate))
        rule = intervals.adjusted(distribution, self.estimate, self._adjusted_moments, free)
        return intervals.within_replicates(rule, distribution, self._derivation.curved)

    def conf_int(self, level: float = 0.95, kind: str | None = None) -> Floats:
        """Confidence intervals, as an array of shape (k, 2).

        Parameters
        ----------
        level : float
        kind : {"adjusted", "percentile", "basic", "bca", "normal"}, optional
            The default, ``"adjusted"``, is the percentile interval widened for small samples and for
            leverage. For the method ``"fixed"`` it is ``"percentile"``.
        """
        return self._limits(level, kind, self._distribution)

    def _limits(self, level: float, kind: str | None, distribution: Distribution) -> Floats:
        tail = (1 - between("level", level, 0, 1)) / 2
        with np.errstate(invalid="ignore"):
            return self._rule(kind, distribution)(np.full(len(self.estimate), tail)).T

    def p_values(self, null: Any = 0.0, kind: str | None = None) -> Floats:
        """Two-sided, for each parameter: below ``1 - level`` just when `conf_int` excludes `null`.

        None is less than ``1 / (n_resamples + 1)``. For ``"adjusted"`` the agreement is exact at 90, 95, 99
        and 99.9%, and within Monte Carlo error at other levels.
        """
        nulls = intervals.read_null(null, self.param_names)
        with np.errstate(invalid="ignore"):
            return intervals.invert(self._rule(kind, self._distribution), nulls, 1 / (self.n_resamples + 1))

    def transform(
        self, func: Callable[[Floats], Any], names: Sequence[str] | None = None, *, vectorized: bool = False
    ) -> "Bootstrap":
        """The bootstrap of ``func(params)``, with every kind of interval.

        Parameters
        ----------
        func : callable
            From an array like `estimate` to a number or a flat array. An aliased coefficient is given as zero, and
            a result that the data cannot estimate is NaN.
        names : sequence of str, optional
            For the results.
        vectorized : bool
            Whether `func` also takes all the replicates at once, with shape (k, n_resamples). That is faster.
        """
        derivation, estimate = Derivation.extend(self, func, flag("vectorized", vectorized))
        if names is None:
            names = [f"f{j + 1}" for j in range(len(estimate))]
        labels = (names,) if isinstance(names, str) else tuple(map(str, names))
        if len(labels) != len(estimate):
            raise ValueError(f"func gives {len(estimate)} values, but there are {len(labels)} names")
        unmasked = derivation.steps[-1](self._unmasked[1])
        replicates = self._gaps.blank(unmasked, derivation.gradient)
        # A replicate fails here if func cannot use it, and no longer if func needs nothing that it lacks.
        cause, missing = np.where(self.status, self.status, np.uint8(Status.NOT_FINITE)), np.isnan(replicates)
        failed = missing[:, ~missing.all(axis=0)].any(axis=1) | missing.all(axis=1)
        return replace(
            self,
            replicates=frozen(replicates),
            estimate=frozen(np.where(self._gaps.lacks_estimate(derivation.gradient), np.nan, estimate)),
            param_names=labels,
            status=frozen(cause * failed),
            _unmasked=(estimate, unmasked),
            _derivation=derivation,
        )

    def predict(self, new: Any, level: float = 0.95, *, simultaneous: bool = False) -> Floats:
        """A regression's fit at new rows with its bootstrap band, as columns (fit, lower, upper).

        Parameters
        ----------
        new : array or data frame
            As for the fit's own `predict`.
        level : float
        simultaneous : bool
            Whether the band holds the whole line at all these rows together, not at each alone.
        """
        return bootstrap_band(self, new, between("level", level, 0, 1), flag("simultaneous", simultaneous))

    def check(self, n_resamples: int = 200, *, workers: int = 1) -> Check:
        """Compare a ``"frb"`` or ``"fixed"`` bootstrap with warm refits of its first resamples.

        Returns
        -------
        Check
            Its `trusted` says whether the one-step replicates stand in well for refits on these data.
        """
        if self.method not in ("frb", "fixed"):
            raise ValueError(f'check() tests "frb" or "fixed" against refits, and "{self.method}" refits already')
        n_resamples = min(whole_number("n_resamples", n_resamples, MIN_CHECKED, MAX_RESAMPLES), self.n_resamples)
        if n_resamples < MIN_CHECKED:
            raise ValueError(f"check() needs at least {MIN_CHECKED} replicates, and there are {n_resamples}")
        refits = replicate(self._fits, self._plan, "warm", self._seed, n_resamples, workers=check_workers(workers))
        values = refits.values if self._derivation is None else self._derivation.apply(refits.values)
        return compare_with_refits(self, self._gaps._replace(drift=refits.drift).blank(values, self._gradient))

    def summary(self, level: float = 0.95, kind: str | None = None) -> Table:
        """The estimates with their errors and intervals, the Monte Carlo error of those, and any warnings."""
        return summarise(self, level, self._kind(kind))

    def __repr__(self) -> str:
        return f"<Bootstrap: {self.n_resamples} {self.method!r} replicates of {len(self.estimate)} parameters>"


def _names(fits: Sequence["Fit"]) -> tuple[str, ...]:
    if len(fits) == 1:
        return fits[0].param_names
    return tuple(f"{name} [{j}]" for j, fit in enumerate(fits) for name in fit.param_names)


def resample(fits: Sequence["Fit"], plan: Plan, method: str, seed: int, n_resamples: int, **options: Any) -> Bootstrap:
    """The options are those of `replicate`."""
    values, statuses, drift = replicate(fits, plan, method, seed, n_resamples, **options)
    gaps, estimate = Gaps.of(fits, plan, drift), np.concatenate([fit.params for fit in fits])
    unmasked = np.where(np.isnan(estimate), 0, estimate), values
    shown = frozen(gaps.blank(values)), frozen(estimate), _names(fits), frozen(statuses)
    return Bootstrap(*shown, method, tuple(fits), plan, seed, gaps, unmasked)


def _check_fits(fits: Any) -> tuple["Fit", ...]:
    from .fit import Fit  # which imports this module, for Fit.bootstrap

    several = tuple(fits) if isinstance(fits, Sequence) else (fits,)
    if not several or not all(isinstance(fit, Fit) for fit in several):
        raise TypeError("fits must be a fit, or a list of fits")
    first = several[0]._rows
    for fit in several[1:]:
        rows = fit._rows
        if rows.n_given != first.n_given:
            raise ValueError(f"the fits must be of the same rows, but have {first.n_given} and {rows.n_given}")
        for what, own, other in (
            ("dropped different incomplete rows; drop them all first", rows.kept, first.kept),
            ("have different frequency weights", rows.counts, first.counts),
        ):
            if not np.array_equal(own, other):
                raise ValueError(f"the fits {what}")
        if not (rows.labels is None or first.labels is None or rows.labels.equals(first.labels)):
            raise ValueError("the fits must be of the same rows, but their indexes differ")
    return several


def bootstrap(
    fits: "Fit | Sequence[Fit]",
    n_resamples: int = 9999,
    *,
    method: str | None = None,
    rng: Seed = None,
    workers: int = 1,
    executor: "Executor | None" = None,
    clusters: Any = None,
    strata: Any = None,
    block_length: int | None = None,
    bayesian: bool = False,
    kept_only: bool = False,
    correct_scale: bool = True,
    progress: bool | None = None,
) -> Bootstrap:
    """Bootstrap one fit, or several fits of the same rows on the same resamples.

    Parameters
    ----------
    fits : Fit or list of Fit
        Their parameters are put end to end.
    n_resamples : int
    method : {"frb", "warm", "full", "fixed"}, optional
        ``"frb"`` takes one weighted solve and corrects it linearly. ``"warm"`` iterates from the estimate, and
        ``"full"`` repeats the whole estimator. ``"fixed"`` is the solve without its correction, and
        understates the error. The default is ``"warm"`` for mixtures and ``"frb"`` for the rest.
    rng : int or numpy.random.Generator, optional
        A resample depends on this and on its own number: not on the method, the engine or the workers.
    workers : int
        Threads or, with an `executor`, the number of tasks to give it (by default 8).
    executor : concurrent.futures.Executor, optional
        Where to run the work, such as a Dask client's ``get_executor(pure=False)``.
    clusters : array of shape (n,), optional
        Labels. Whole clusters are resampled.
    strata : array of shape (n,), optional
        Labels. Each stratum is resampled within itself, and keeps its size.
    block_length : int, optional
        For a series in time order: resample runs of this many rows.
    bayesian : bool
        Give rows or clusters continuous Dirichlet weights, so that none is ever left out.
    kept_only : bool
        Resample only the rows that the fit does not reject: under Tukey's loss, those with any weight. Another loss
        cuts where Tukey's of the same efficiency would, and a t model or a mixture at 4.685 scales.
    correct_scale : bool
        False leaves the scale's term out of the ``"frb"`` correction of a regression.
    progress : bool, optional
        By default a bar appears after a second in a terminal or a notebook, and never elsewhere.

    Returns
    -------
    Bootstrap
    """
    several = _check_fits(fits)
    first = several[0]
    n_resamples = whole_number("n_resamples", n_resamples, 1, MAX_RESAMPLES)
    check_replicates(n_resamples, sum(len(fit.params) for fit in several))
    if method is None:
        defaults = {fit._default_method for fit in several}
        method = defaults.pop() if len(defaults) == 1 else "warm"
    one_of("method", method, METHODS)
    if not flag("correct_scale", correct_scale) and method != "frb":
        raise ValueError(f'correct_scale applies to the method "frb", not to "{method}"')
    workers, seed = check_workers(workers), draw_seed(rng)
    eligible = np.all([fit._kept() for fit in several], axis=0) if flag("kept_only", kept_only) else None
    plan = make_plan(
        first._engine,
        seed,
        first._rows,
        clusters=clusters,
        strata=strata,
        block_length=block_length,
        bayesian=bayesian,
        eligible=eligible,
    )
    return resample(
        several,
        plan,
        method,
        seed,
        n_resamples,
        correct_scale=correct_scale,
        workers=workers,
        executor=executor,
        progress=progress,
    )
