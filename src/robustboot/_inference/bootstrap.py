"""A bootstrap's result. It holds the replicates; the rest comes on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from robustboot._data.options import MAX_RESAMPLES, between, flag, one_of, whole_number
from robustboot._errors import Status
from robustboot._results import Result, frozen, lazy
from robustboot._types import Floats, Statuses

from . import intervals
from .calibrated_plan import PlanCalibration, calibrate_plan
from .check import MIN_CHECKED, Check, compare_with_refits
from .derived import Derivation
from .gaps import Gaps
from .influence import Moments
from .intervals import KINDS, Distribution, Links, Rule
from .jackknife import with_leverage
from .model import FittedModel, measure
from .plans import MovingBlocks, Plan, Units, same_clusters
from .prediction import PredictingModel, bootstrap_band
from .replicates import ONE_STEP, check_execution, replicate
from .table import Table

N_HALVES = 24


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Result):
    """Replicates of an estimate, and the intervals and tests that follow from them.

    Attributes
    ----------
    replicates : ndarray of shape (n_resamples, k)
        What a replicate could not estimate is NaN, and takes no part in any result.
    estimate : ndarray of shape (k,)
        On the data themselves.
    param_names : tuple of str
        The name of each column of `replicates`.
    status : ndarray of shape (n_resamples,)
        Each replicate's `Status`.
    method : {"frb", "warm", "full", "fixed"}
        How the replicates were made.
    """

    replicates: Floats
    estimate: Floats
    param_names: tuple[str, ...]
    status: Statuses
    method: str
    _fits: tuple[FittedModel, ...]
    _plan: Plan
    _seed: int
    _gaps: Gaps
    _unmasked: tuple[Floats, Floats]  # the estimate and the replicates, with numbers in their gaps
    _derivation: Derivation | None = None

    @property
    def n_resamples(self) -> int:
        """The number of replicates, failed ones included."""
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

    @lazy
    def _least_error(self) -> Floats | float:
        """The formula's error, for the schemes whose replicates are known to fall short of it."""
        plan = self._plan
        short = plan.hides_leverage if isinstance(plan, Units) else isinstance(plan, MovingBlocks) and plan.chosen
        if not short or self.method == "fixed" or any(fit.why_no_errors for fit in self._fits):
            return 0.0
        return np.nan_to_num(self._adjusted_moments.error, posinf=0)

    @property
    def standard_error(self) -> Floats:
        """The standard deviation of each parameter's replicates.

        With fewer than 30 clusters in a stratum, Bayesian weights on clusters or ``block_length="auto"``, it is at
        least the adjusted interval's error, which allows for the leverage of whole clusters and blocks.
        """
        return frozen(np.maximum(self._spread[0], self._least_error))

    @lazy
    def _distribution(self) -> Distribution:
        return Distribution(self.replicates)

    @property
    def _gradient(self) -> Floats | None:
        return None if self._derivation is None else self._derivation.gradient

    @property
    def _smooth(self) -> bool:
        return all(fit.smooth for fit in self._fits)

    @lazy
    def _plain_moments(self) -> Moments:
        return measure(self._fits, self._gradient, self._plan, adjusted=False)

    @lazy
    def _adjusted_plan(self) -> Plan:
        return with_leverage(self._fits, self._plan)

    @lazy
    def _adjusted_moments(self) -> Moments:
        moments = measure(self._fits, self._gradient, self._adjusted_plan, adjusted=True)
        if isinstance(self._plan, Units) and not self._plan.draws_independent_rows:
            return moments._replace(dof=np.minimum(moments.dof, self._plan.dof))
        return moments

    def _kind(self, kind: str | None) -> str:
        if kind is not None:
            return one_of("kind", kind, KINDS)
        # Stretching "fixed" would hide the very shortfall that it is chosen to show.
        return "percentile" if self.method == "fixed" or not self._smooth else "calibrated"

    def _rule(self, kind: str | None, distribution: Distribution) -> Rule:
        match self._kind(kind):
            case "percentile":
                return intervals.percentile(distribution)
            case "basic":
                return intervals.basic(distribution, self.estimate)
            case "bca":
                return intervals.bca(distribution, self.estimate, self._plain_moments.acceleration)
            case "normal":
                spread = intervals.spread(distribution.ordered.T, self.estimate)[0]
                return intervals.normal(self.estimate, np.maximum(spread, self._least_error))
        formula = intervals.adjusted(distribution, self.estimate, self._adjusted_moments, self._links)
        if self._derivation is not None:
            formula = intervals.within_replicates(formula, distribution, self._derivation.curved)
        if self._kind(kind) == "adjusted" or self._calibrated is None:
            return formula
        return self._calibrated.over(formula, distribution)

    @property
    def _links(self) -> Links:
        if self._derivation is not None:
            return Links.of("-" * len(self.estimate))
        return Links(*map(np.concatenate, zip(*(fit.links for fit in self._fits), strict=True)))

    @lazy
    def _calibrated(self) -> PlanCalibration | None:
        plan = self._adjusted_plan
        return calibrate_plan(self._fits, plan, self._gaps, self._derivation, self.estimate, self._links)

    def conf_int(self, level: float = 0.95, kind: str | None = None) -> Floats:
        """Confidence intervals from the replicates.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            ``"adjusted"`` is the percentile interval widened for small samples and for leverage. The default,
            ``"calibrated"``, is that too, except where the fit's own interval needs calibrating for these data. For
            the method ``"fixed"``, and for a model that is not smooth, it is ``"percentile"``.

        Returns
        -------
        ndarray of shape (k, 2)
            The lower and the upper limits.
        """
        return self._limits(level, kind, self._distribution)

    def _limits(self, level: float, kind: str | None, distribution: Distribution) -> Floats:
        tail = (1 - between("level", level, 0, 1)) / 2
        with np.errstate(invalid="ignore"):
            return self._rule(kind, distribution)(np.full(len(self.estimate), tail)).T

    def p_values(self, null: Any = 0.0, kind: str | None = None) -> Floats:
        """Two-sided p-values: each is below ``1 - level`` just when `conf_int` excludes `null`.

        None is less than ``1 / (n_resamples + 1)``. For ``"adjusted"`` the agreement is exact at 90, 95, 99 and
        99.9%, and within Monte Carlo error at other levels.

        Parameters
        ----------
        null : float or array of shape (k,)
            The value under the null hypothesis, for all parameters or for each.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.

        Returns
        -------
        ndarray of shape (k,)
            The p-value of each parameter.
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

        Returns
        -------
        Bootstrap
            Of the function's values, on the same resamples.
        """
        derivation, estimate = Derivation.extend(
            self._derivation, *self._unmasked, func, flag("vectorized", vectorized)
        )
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
        """A regression's fit at new rows, with its bootstrap band.

        Parameters
        ----------
        new : array or data frame
            As for the fit's own `predict`.
        level : float
            The confidence level, between 0 and 1.
        simultaneous : bool
            Whether the band holds the whole line at all these rows together, not at each alone.

        Returns
        -------
        ndarray of shape (m, 3)
            The fit, the lower and the upper limit.
        """
        level, simultaneous = between("level", level, 0, 1), flag("simultaneous", simultaneous)
        fit, stretched = self._fits[0], self._kind(None) == "calibrated"
        if len(self._fits) > 1 or self._derivation is not None or not isinstance(fit, PredictingModel):
            raise TypeError("predict needs the untransformed bootstrap of one regression")
        plan = self._adjusted_plan if stretched else self._plan
        return bootstrap_band(fit, plan, self._gaps, self._unmasked[1], new, level, stretched, simultaneous)

    def check(self, n_resamples: int = 200, *, workers: int = 1) -> Check:
        """Compare a ``"frb"`` or ``"fixed"`` bootstrap with warm refits of its first resamples.

        Parameters
        ----------
        n_resamples : int
            How many to refit; at least 20.
        workers : int
            Threads for the refits.

        Returns
        -------
        Check
            Its `trusted` says whether the one-step replicates stand in well for refits on these data.
        """
        if self.method not in ONE_STEP:
            raise ValueError(f'check() tests "frb" or "fixed" against refits, and "{self.method}" refits already')
        n_resamples = min(whole_number("n_resamples", n_resamples, MIN_CHECKED, MAX_RESAMPLES), self.n_resamples)
        if n_resamples < MIN_CHECKED:
            raise ValueError(f"check() needs at least {MIN_CHECKED} replicates, and there are {n_resamples}")
        execution = check_execution(workers, progress=False)
        refits = replicate(self._fits, self._plan, "warm", self._seed, n_resamples, execution)
        values = refits.values if self._derivation is None else self._derivation.apply(refits.values)
        values = self._gaps._replace(drift=refits.drift).blank(values, self._gradient)
        return compare_with_refits(self.method, self.param_names, self.replicates[:n_resamples], values)

    def summary(self, level: float = 0.95, kind: str | None = None) -> Table:
        """The estimates with their errors and intervals, the Monte Carlo error of those, and any warnings.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each parameter.
        """
        kind = self._kind(kind)
        lower, upper = self.conf_int(level, kind).T
        columns = {"estimate": self.estimate, "standard error": self.standard_error, "lower": lower, "upper": upper}
        if self._derivation is not None or all(fit.zero_is_a_hypothesis for fit in self._fits):
            columns["p-value"] = _two_digits(self.p_values(kind=kind))
        columns["MC error (s.e.)"] = _two_digits(self._spread[1])
        columns["MC error (limits)"] = _two_digits(self._limit_error(level, kind))
        facts = {
            "resamples": f"{self.n_resamples}, of {self._plan.description}",
            "intervals": f"{100 * level:g}%, {kind}",
        }
        notes = self._notes()
        if self.n_failed:
            facts["failed"] = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in self.failures.items())
            columns["valid"] = self._distribution.n_valid.copy()
            notes.append("Each parameter's figures rest on its valid replicates alone.")
        if self.method == "fixed" and self._smooth:
            with np.errstate(all="ignore"):
                columns["share of true s.e."] = shares = _two_digits(self.standard_error / self._plain_moments.error)
            share = np.median(shares[np.isfinite(shares)]) if np.isfinite(shares).any() else np.nan
            notes.append(
                f'"fixed" holds the latent weights still, so it understates the error: its standard errors are about '
                f'{share:.0%} of the sandwich\'s. "frb" corrects that at the same cost.'
            )
        elif self.method == "fixed":
            notes.append('"fixed" holds the latent weights still, so it understates the error.')
        title = f'"{self.method}" bootstrap of ' + " and ".join(fit.title for fit in self._fits)
        return Table(title, self.param_names, columns, facts, notes)

    def _notes(self) -> list[str]:
        notes = [note for fit in self._fits for note in fit.notes()]
        lost = self._gaps.decided_by_one_cluster(self._gradient)
        if lost.any() and (lone := list(compress(self.param_names, lost & np.isnan(self.conf_int()[:, 0])))):
            piece = "block" if isinstance(self._plan, MovingBlocks) else "cluster"
            notes.append(f"No interval for {', '.join(lone)}: one {piece} alone decides it.")
        if isinstance(self._plan, Units) and self._plan.n_alone:
            notes.append(
                f"Strata with only one {'cluster' if self._plan.clustered else 'row'}: {self._plan.n_alone}. They show "
                "no spread of their own, so their whole distance from the fit counts as error."
            )
        return list(dict.fromkeys(notes))

    def _limit_error(self, level: float, kind: str) -> Floats:
        """The Monte Carlo error of the two limits, as their root mean square.

        Random halves of the replicates vary about the whole as much as the whole varies between seeds.
        """
        generator, n = np.random.default_rng(0), self.n_resamples
        halves = (generator.choice(n, (n + 1) // 2, replace=False, shuffle=False) for _ in range(N_HALVES))
        limits = np.array([self._limits(level, kind, Distribution(self.replicates[half])).ravel() for half in halves])
        return np.asarray(np.hypot(*intervals.spread(limits, limits[0])[0].reshape(-1, 2).T) / np.sqrt(2))

    def __repr__(self) -> str:
        return f"<Bootstrap: {self.n_resamples} {self.method!r} replicates of {len(self.estimate)} parameters>"


def _two_digits(values: Floats) -> Floats:
    return np.array([float(f"{value:.2g}") for value in values])


def _names(fits: Sequence[FittedModel]) -> tuple[str, ...]:
    if len(fits) == 1:
        return fits[0].param_names
    return tuple(f"{name} [{j}]" for j, fit in enumerate(fits) for name in fit.param_names)


def resample(
    fits: Sequence[FittedModel], plan: Plan, method: str, seed: int, n_resamples: int, **options: Any
) -> Bootstrap:
    """The options are those of `replicate`."""
    values, statuses, drift = replicate(fits, plan, method, seed, n_resamples, **options)
    gaps, estimate = Gaps.of(fits, plan, drift), np.concatenate([fit.params for fit in fits])
    unmasked = np.where(np.isnan(estimate), 0, estimate), values
    shown = frozen(gaps.blank(values)), frozen(estimate), _names(fits), frozen(statuses)
    return Bootstrap(*shown, method, tuple(fits), plan, seed, gaps, unmasked)


def check_same_rows(fits: Sequence[FittedModel]) -> None:
    first = fits[0].rows
    for fit in fits[1:]:
        rows = fit.rows
        if rows.n_given != first.n_given:
            raise ValueError(f"the fits must be of the same rows, but have {first.n_given} and {rows.n_given}")
        for what, own, other in (
            ("dropped different incomplete rows; drop them all first", rows.kept, first.kept),
            ("have different frequency weights", rows.counts, first.counts),
        ):
            if not np.array_equal(np.asarray(own), np.asarray(other)):
                raise ValueError(f"the fits {what}")
        if not same_clusters(rows.clusters, first.clusters):
            raise ValueError("the fits have different clusters; give them all the same, or none")
        if not (rows.labels is None or first.labels is None or rows.labels.equals(first.labels)):
            raise ValueError("the fits must be of the same rows, but their indexes differ")


def bootstrapped_models(boot: Bootstrap) -> tuple[FittedModel, ...]:
    """What a bootstrap is of, for code outside this package."""
    return boot._fits
