"""A bootstrap's result. It holds the replicates; the rest comes on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustboot._data.names import Names
from robustboot._data.options import MAX_RESAMPLES, between, check_replicates, flag, whole_number
from robustboot._errors import Status
from robustboot._results import Result, frozen, lazy
from robustboot._types import Floats, Statuses

from .. import intervals
from ..contrasts import hypotheses
from ..contrasts.derived import Derivation
from ..contrasts.joint import Test
from ..contrasts.nulls import stating, usual_nulls
from ..contrasts.reading import Contrasts, Heading, read_contrasts, read_function, read_labels, require_independent
from ..contrasts.simultaneous import Adjustment
from ..model import FittedModel
from ..prediction import PredictingModel, bootstrap_band
from ..tables.notebook import summary_html
from ..tables.table import Table
from ..terms import TermModel
from ..units.gaps import Gaps
from ..units.plans import Plan
from .check import MIN_CHECKED, Check, compare_with_refits
from .failures import count_by_cause
from .replicates import ONE_STEP, check_execution, replicate
from .rules import STRETCHED, Rules
from .summary import summarise


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Result):
    """Replicates of an estimate, and the intervals and tests that follow from them. ``boot["x"]`` is an estimate.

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

    __iter__ = None

    def __getitem__(self, name: str) -> float:
        return float(self.estimate[Names(self.param_names).place(name)])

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
        return count_by_cause(self.status)

    @lazy
    def _rules(self) -> Rules:
        return Rules(self.replicates, self.estimate, self.method, self._fits, self._plan, self._gaps, self._derivation)

    @property
    def standard_error(self) -> Floats:
        """The standard deviation of each parameter's replicates.

        With fewer than 30 clusters in a stratum, Bayesian weights on clusters or ``block_length="auto"``, it is at
        least the adjusted interval's error, which allows for the leverage of whole clusters and blocks.
        """
        return self._rules.standard_error

    def covariance(self) -> Floats:
        """The covariance matrix of the replicates, with `standard_error` squared on its diagonal.

        Returns
        -------
        ndarray of shape (k, k)
            Each correlation is that of the replicates which have both values.
        """
        errors = self.standard_error
        return np.outer(errors, errors) * intervals.correlations(self.replicates, self.estimate)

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
        return self._rules.conf_int(level, kind)

    def _nulls(self, null: Any) -> Floats:
        if null is None and self._derivation is not None:
            return usual_nulls(self._derivation, np.concatenate([fit.params for fit in self._fits]))
        return intervals.read_null(0.0 if null is None else null, self.param_names)

    def p_values(self, null: Any = None, kind: str | None = None) -> Floats:
        """Two-sided p-values: each is below ``1 - level`` just when `conf_int` excludes `null`.

        None is less than ``1 / (n_resamples + 1)``. For ``"adjusted"`` the agreement is exact at 90, 95, 99 and
        99.9%, and within Monte Carlo error at other levels.

        Parameters
        ----------
        null : float, array of shape (k,) or mapping, optional
            The value under the null hypothesis: for all, for each, or by name with zero for the rest. By default it
            is zero; but for a monotone function that keeps its sign, such as ``exp(b)``, it is the function's value
            where the parameters are zero.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.

        Returns
        -------
        ndarray of shape (k,)
            The p-value of each parameter.
        """
        return self._rules.p_values(self._nulls(null), kind, Adjustment())

    def test(self, hypothesis: Any, *, null: Any = None, kind: str | None = None) -> Test:
        """Test several restrictions at once, allowing for what was resampled.

        Parameters
        ----------
        hypothesis : str, list of str, or array of shape (q, k)
            Equations in the parameters' names, such as ``"a = b, c = 1"``; or a matrix to multiply `estimate`.
            What has no equals sign is tested against `null`. A regression's also takes terms, or a nested fit.
        null : float or array of shape (q,), optional
            By default zero.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`, with which a test of one restriction agrees. For several, the last four all count the
            replicates that lie as far from the estimate as the null value does.

        Returns
        -------
        Test
            The statistic, its degrees of freedom and the p-value.
        """
        func, nulls = hypotheses.read_hypothesis(self._sole_model, self.param_names, hypothesis, null)
        tested, kind = self.transform(func), self._rules.kind(kind)
        gradient, distances = tested._rules.gradient, tested.estimate - nulls
        if len(nulls) == 1:
            return hypotheses.test_alone(distances, tested.standard_error, tested.p_values(nulls, kind))
        deviations = tested.replicates - tested.estimate
        if kind not in STRETCHED or gradient is None:
            return hypotheses.test_by_replicates(deviations, distances)
        require_independent(gradient)
        plan, calibrated = self._rules.adjusted_plan, kind == "calibrated"
        return hypotheses.test_resampled(self._fits, plan, gradient, deviations, distances, calibrated)

    def contrast(
        self,
        contrasts: Any,
        level: float = 0.95,
        *,
        null: Any = None,
        names: Sequence[str] | None = None,
        kind: str | None = None,
    ) -> Table:
        """Combinations of the parameters, each with its own interval and p-value.

        Parameters
        ----------
        contrasts : str, list of str, mapping, or array of shape (q, k)
            Such as ``"a - b, 2 * c"``; weights by the parameters' names; or a matrix to multiply `estimate`.
        level : float
            The confidence level, between 0 and 1.
        null : float, array of shape (q,) or mapping, optional
            For the p-values; by default zero. Text may give it instead, as in ``"a - b = 1"``.
        names : sequence of str, optional
            The rows' labels.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each contrast, with the columns of `summary`.
        """
        return self._tabulate(read_contrasts(contrasts, self.param_names, null, names), level, kind)

    def marginal_means(
        self,
        factors: Any,
        level: float = 0.95,
        *,
        by: Any = None,
        at: Any = None,
        simultaneous: bool = False,
        kind: str | None = None,
    ) -> Table:
        """A regression's `marginal_means`, with the bootstrap's intervals.

        Parameters
        ----------
        factors : str or list of str
            Columns of the data, or terms such as ``"C(dose)"``. Several give a mean for each combination.
        level : float
            The confidence level, between 0 and 1.
        by : str or list of str, optional
            Repeat it at each level of these.
        at : mapping, optional
            One or more values for any predictors, in place of a covariate's mean or of all a factor's levels.
        simultaneous : bool
            Whether the intervals hold together, within each group of `by`.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each level.
        """
        from ..contrasts.marginal import marginal_means

        means = marginal_means(self._regression("marginal_means"), factors, by, at, simultaneous)
        return self._tabulate(means, level, kind)

    def compare(
        self,
        factors: Any,
        level: float = 0.95,
        *,
        by: Any = None,
        at: Any = None,
        control: Any = None,
        simultaneous: bool = True,
        kind: str | None = None,
    ) -> Table:
        """The differences between `marginal_means`, with simultaneous intervals and adjusted p-values.

        Parameters
        ----------
        factors : str or list of str
            Columns of the data, or terms such as ``"C(dose)"``. Several give differences between their combinations.
        level : float
            The confidence level, between 0 and 1.
        by : str or list of str, optional
            Repeat it at each level of these.
        at : mapping, optional
            One or more values for any predictors, in place of a covariate's mean or of all a factor's levels.
        control : level, or one for each factor, optional
            Compare the others with this, by Dunnett's method. By default, all pairs by Tukey's.
        simultaneous : bool
            Whether the intervals and p-values allow for the number of comparisons, within each group of `by`.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each difference.
        """
        from ..contrasts.marginal import comparisons

        model = self._regression("compare")
        return self._tabulate(comparisons(model, factors, by, at, control, simultaneous), level, kind)

    @property
    def _sole_model(self) -> FittedModel | None:
        """The model whose parameters these are, if they are one model's and untransformed."""
        return self._fits[0] if len(self._fits) == 1 and self._derivation is None else None

    def _regression(self, method: str) -> TermModel:
        if not isinstance(model := self._sole_model, TermModel):
            raise TypeError(f"{method} needs the untransformed bootstrap of one regression")
        return model.under(self._plan)

    def _tabulate(self, contrasts: Contrasts, level: float, kind: str | None) -> Table:
        check_replicates(self.n_resamples, len(contrasts.heading.labels))
        return self.transform(contrasts.func, contrasts.heading.labels)._table(contrasts.heading, level, kind)

    def _table(self, heading: Heading, level: float, kind: str | None) -> Table:
        return summarise(self._rules, self.param_names, self.status, heading, level, kind)

    def transform(self, func: Any, names: Sequence[str] | None = None, *, vectorized: bool = False) -> "Bootstrap":
        """The bootstrap of a function of the parameters, with every kind of interval.

        Parameters
        ----------
        func : str, list or mapping of str, or callable
            Arithmetic on the parameters' names, such as ``"a * b"``; a mapping's keys name the results. A callable
            takes an array like `estimate`, in which an aliased coefficient is zero, to a number or a flat array.
            A result that the data cannot estimate is NaN.
        names : sequence of str, optional
            For the results.
        vectorized : bool
            Whether a callable also takes all the replicates at once, with shape (k, n_resamples). That is faster.

        Returns
        -------
        Bootstrap
            Of the function's values, on the same resamples.
        """
        func, labels = read_function(func, self.param_names)
        centre, values = self._unmasked
        errors, vectorized = intervals.spread(values, centre)[0], flag("vectorized", vectorized)
        derivation, estimate = Derivation.extend(self._derivation, centre, errors, func, vectorized)
        labels = read_labels(names, labels or len(estimate))
        unmasked = derivation.steps[-1](values)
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
        fit, stretched = self._sole_model, self._rules.kind(None) == "calibrated"
        if not isinstance(fit, PredictingModel):
            raise TypeError("predict needs the untransformed bootstrap of one regression")
        plan = self._rules.adjusted_plan if stretched else self._plan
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
        values = self._gaps._replace(drift=refits.drift).blank(values, self._rules.gradient)
        return compare_with_refits(self.method, self.param_names, self.replicates[:n_resamples], values)

    def summary(self, level: float = 0.95, kind: str | None = None, *, null: Any = None) -> Table:
        """The estimates with their errors and intervals, the Monte Carlo error of those, and any warnings.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        kind : {"calibrated", "adjusted", "percentile", "basic", "bca", "normal"}, optional
            As for `conf_int`.
        null : float, array of shape (k,) or mapping, optional
            As for `p_values`.

        Returns
        -------
        Table
            A row for each parameter.
        """
        nulls = self._nulls(null)
        if null is not None or self._derivation is not None:
            return self._table(Heading(self.param_names, nulls, facts=stating(nulls)), level, kind)
        tested = all(fit.zero_is_a_hypothesis for fit in self._fits)
        return self._table(Heading(self.param_names, nulls if tested else None), level, kind)

    def __repr__(self) -> str:
        return f"<Bootstrap: {self.n_resamples} {self.method!r} replicates of {len(self.estimate)} parameters>"

    def _repr_html_(self) -> str:
        title, n_rows = f'"{self.method}" bootstrap', self._fits[0].n_rows
        return summary_html(self.summary, title, self.param_names, self.estimate, n_rows, self.n_resamples)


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


def bootstrapped_models(boot: Bootstrap) -> tuple[FittedModel, ...]:
    """What a bootstrap is of, for code outside this package."""
    return boot._fits
