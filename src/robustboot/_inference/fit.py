"""What every fit offers: its estimate, its errors, a summary and the bootstrap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robustboot._data.names import Names
from robustboot._data.options import (
    MAX_RESAMPLES,
    Seed,
    check_replicates,
    draw_seed,
    flag,
    one_of,
    whole_number,
)
from robustboot._results import Result, frozen, lazy
from robustboot._types import Floats

from .bootstrap.arguments import check_same_rows, read_block_length
from .bootstrap.replicates import check_execution
from .bootstrap.result import Bootstrap, resample
from .contrasts.delta import derive
from .contrasts.hypotheses import test_fit
from .contrasts.joint import Test
from .contrasts.reading import read_contrasts, read_function, read_labels
from .contrasts.transformed import Transformed, tabulate
from .intervals import read_null, tail_of
from .model import METHODS, FittedModel
from .tables.notebook import summary_html
from .tables.table import Table
from .units.plans import make_plan

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from os import PathLike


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
    block_length: int | str | None = None,
    bayesian: bool = False,
    kept_only: bool = False,
    correct_scale: bool = True,
    progress: bool | None = None,
) -> Bootstrap:
    """Bootstrap one fit, or several fits of the same rows on the same resamples.

    Parameters
    ----------
    fits : Fit or list of Fit
        Their parameters are put end to end. In ``fit.bootstrap(...)``, this is the fit itself.
    n_resamples : int
        The number of replicates.
    method : {"frb", "warm", "full", "fixed"}, optional
        ``"frb"`` takes one weighted solve and corrects it linearly. ``"warm"`` iterates from the estimate, and
        ``"full"`` repeats the whole estimator. ``"fixed"`` is the solve without its correction, and understates the
        error. The default is ``"warm"`` for mixtures and for models that are not smooth, and ``"frb"`` for the
        rest.
    rng : int or numpy.random.Generator, optional
        A resample depends on this and on its own number: not on the method, the engine or the workers.
    workers : int
        Threads or, with an `executor`, the number of tasks to give it (by default 8).
    executor : concurrent.futures.Executor, optional
        Where to run the work, such as a Dask client's ``get_executor(pure=False)``.
    clusters : array of shape (n,) or str, optional
        Labels, or a column's name; by default the fit's own. Whole clusters are resampled. Of fewer than 30, one fewer
        is drawn and the counts are scaled up, so that the replicates have the full spread.
    strata : array of shape (n,) or str, optional
        Likewise. Each stratum is resampled within itself, and keeps its size. One of under 30 rows or clusters is
        drawn as few clusters are. One of a single row or cluster counts 0 or 2 times, which errs on the wide side.
    block_length : int or "auto", optional
        For a series in time order: resample runs of this many rows. ``"auto"`` chooses the length from the
        autocorrelation of the rows' influence on the estimate, and the summary shows it.
    bayesian : bool
        Give rows or clusters continuous Dirichlet weights, so that none is ever left out.
    kept_only : bool
        Resample only the rows that the fit does not reject: under a loss whose weights reach zero, such as Tukey's,
        those with any weight. Another loss cuts where Tukey's of the same efficiency would, and a t model or a
        mixture at 4.685 scales.
    correct_scale : bool
        False leaves the scale's term out of the ``"frb"`` correction of a regression.
    progress : bool, optional
        By default a bar appears after a second in a terminal or a notebook, and never elsewhere.

    Returns
    -------
    Bootstrap
        The replicates, with their intervals and tests.

    References
    ----------
    - Nakamura and Tsuchiya. *An Efficient Parameter Estimation for Statistical Models Associated with Latent
      Variables*. In Japanese.
    - Muroume. *The bootstrap and its application to robust estimation*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> fits = [rb.mm_regression(data.X, data.y), rb.m_regression(data.X, data.y)]
    >>> rb.bootstrap(fits, 500, rng=0).replicates.shape
    (500, 8)
    """
    given = tuple(fits) if isinstance(fits, Sequence) else (fits,)
    if not given or not all(isinstance(fit, Fit) for fit in given):
        raise TypeError("fits must be a fit, or a list of fits")
    several = [fit._fitted for fit in given]
    check_same_rows(several)
    n_resamples = whole_number("n_resamples", n_resamples, 1, MAX_RESAMPLES)
    check_replicates(n_resamples, sum(len(fit.params) for fit in several))
    if method is None:
        defaults = {fit.methods[0] for fit in several}
        method = defaults.pop() if len(defaults) == 1 else "warm"
    one_of("method", method, METHODS)
    if not flag("correct_scale", correct_scale) and method != "frb":
        raise ValueError(f'correct_scale applies to the method "frb", not to "{method}"')
    execution, seed = check_execution(workers, executor, progress), draw_seed(rng)
    eligible = np.all([fit.kept() for fit in several], axis=0) if flag("kept_only", kept_only) else None
    plan = make_plan(
        several[0].engine,
        seed,
        several[0].rows,
        clusters=clusters,
        strata=strata,
        block_length=read_block_length(block_length, several),
        bayesian=bayesian,
        eligible=eligible,
    )
    return resample(several, plan, method, seed, n_resamples, execution=execution, correct_scale=correct_scale)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The base of all fits. A fit never changes, and holds its own copy of the data. ``fit["x"]`` is an estimate."""

    _fitted: FittedModel  # a family's subclass narrows the type, and shows users what they need of it

    __iter__ = None

    def __getitem__(self, name: str) -> float:
        return float(self.params[Names(self.param_names).place(name)])

    @property
    def param_names(self) -> tuple[str, ...]:
        """The name of each of `params`."""
        return self._fitted.param_names

    @property
    def params(self) -> Floats:
        """The estimate, as a flat array."""
        return self._fitted.params

    @property
    def converged(self) -> bool:
        """Whether the iteration ended before its cap."""
        return self._fitted.converged

    @property
    def n_iter(self) -> int:
        """The passes over the data that led from the chosen start to the estimate."""
        return self._fitted.solution.n_iter

    @property
    def n_rows(self) -> int:
        """The rows used, counting frequency weights."""
        return self._fitted.rows.total

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return self._fitted.rows.n_given - self._fitted.rows.n_kept

    @property
    def row_labels(self) -> Any:
        """For each row used, its label in the pandas index or else its position in the data."""
        return self._fitted.rows.keep(self._fitted.rows.given_labels())

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters whose error the data cannot show, such as a level with one row. Theirs are NaN."""
        return tuple(name for name, lost in zip(self.param_names, self._fitted.without_interval, strict=True) if lost)

    def covariance(self, kind: str = "calibrated") -> Floats:
        """The covariance matrix of `params`.

        Parameters
        ----------
        kind : {"calibrated", "adjusted", "sandwich"}
            ``"sandwich"`` is the asymptotic one; for MM, that of R's ``lmrob``. ``"adjusted"`` also allows for each
            row's leverage. ``"calibrated"`` has the same correlations, and `standard_error` on its diagonal.

        Returns
        -------
        ndarray of shape (k, k)
            NaN in the rows and columns of the `undetermined` parameters.
        """
        covariance = self._fitted.covariance(kind)
        if kind != "calibrated" or self._fitted.calibration is None:
            return covariance
        with np.errstate(invalid="ignore", divide="ignore"):
            stretch = self.standard_error / self._fitted.errors("adjusted")
        covariance *= np.outer(stretch, stretch)
        np.fill_diagonal(covariance, self.standard_error**2)
        return covariance

    @lazy
    def standard_error(self) -> Floats:
        """The standard error of each parameter, calibrated where the large-sample formula would not hold."""
        return self._fitted.errors("calibrated")

    def conf_int(self, level: float = 0.95, *, covariance: str = "calibrated") -> Floats:
        """Confidence intervals, without resampling.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        covariance : {"calibrated", "adjusted", "sandwich"}
            ``"adjusted"`` uses a t quantile with each parameter's own degrees of freedom, which are few when few rows
            decide its variance. The default does so where the design and the residuals show that to be enough, and
            elsewhere calibrates the interval for these data. ``"sandwich"`` uses ``n - p``, and for MM gives
            ``lmrob``'s intervals.

        Returns
        -------
        ndarray of shape (k, 2)
            The lower and the upper limits.
        """
        tail = np.array(tail_of(level))
        return self._fitted.interval_rule(covariance)(tail).T

    def p_values(self, null: Any = 0.0, *, covariance: str = "calibrated") -> Floats:
        """Two-sided p-values: each is below ``1 - level`` just when `conf_int` excludes `null`.

        Parameters
        ----------
        null : float, array of shape (k,) or mapping
            The value under the null hypothesis: for all parameters, for each, or by name with zero for the rest.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`.

        Returns
        -------
        ndarray of shape (k,)
            The p-value of each parameter.
        """
        return self._fitted.p_values(read_null(null, self.param_names), covariance)

    def summary(self, level: float = 0.95, *, covariance: str = "calibrated") -> Table:
        """The estimates with their errors, the evidence behind them, and any warnings.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each parameter.
        """
        facts = {"rows": f"{self.n_rows}"}
        if self.n_dropped:
            facts["rows"] += f" ({self.n_dropped} dropped as incomplete)"
        facts |= self._fitted.unit_facts()
        columns, notes = {"estimate": self.params}, self._fitted.notes()
        if (refusal := self._fitted.refusal() or self._fitted.why_no_errors) is not None:
            notes.append(f"No errors are given: {refusal}.")
        else:
            lower, upper = self.conf_int(level, covariance=covariance).T
            columns |= {"standard error": self._fitted.errors(covariance), "lower": lower, "upper": upper}
            if self._fitted.zero_is_a_hypothesis:
                columns["p-value"] = self.p_values(covariance=covariance)
            facts["intervals"] = f"{100 * level:g}%, {covariance} covariance"
        return Table(self._fitted.title, self.param_names, columns, facts | self._fitted.facts(), notes)

    def test(self, hypothesis: Any, *, null: Any = None, covariance: str = "calibrated") -> Test:
        """Wald's test of several restrictions at once.

        Parameters
        ----------
        hypothesis : str, list of str, or array of shape (q, k)
            Equations in the parameters' names, such as ``"a = b, c = 1"``; or a matrix to multiply `params`.
            What has no equals sign is tested against `null`.
        null : float or array of shape (q,), optional
            By default zero.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`, with which a test of one restriction agrees. ``"sandwich"`` refers to chi-square.

        Returns
        -------
        Test
            The statistic, its degrees of freedom and the p-value.
        """
        return test_fit(self._fitted, hypothesis, null, covariance)

    def contrast(
        self,
        contrasts: Any,
        level: float = 0.95,
        *,
        null: Any = None,
        names: Sequence[str] | None = None,
        covariance: str = "calibrated",
    ) -> Table:
        """Combinations of the parameters, each with its own interval and p-value.

        Parameters
        ----------
        contrasts : str, list of str, mapping, or array of shape (q, k)
            Such as ``"a - b, 2 * c"``; weights by the parameters' names; or a matrix to multiply `params`.
        level : float
            The confidence level, between 0 and 1.
        null : float, array of shape (q,) or mapping, optional
            For the p-values; by default zero. Text may give it instead, as in ``"a - b = 1"``.
        names : sequence of str, optional
            The rows' labels.
        covariance : {"calibrated", "adjusted", "sandwich"}
            As for `conf_int`.

        Returns
        -------
        Table
            A row for each contrast, with the columns of `summary`.
        """
        return tabulate(self._fitted, read_contrasts(contrasts, self.param_names, null, names), level, covariance)

    def transform(self, func: Any, names: Sequence[str] | None = None, *, vectorized: bool = False) -> Transformed:
        """A function of the parameters, with its error and its interval by the delta method.

        Parameters
        ----------
        func : str, list or mapping of str, or callable
            Arithmetic on the parameters' names, such as ``"a * b"``; a mapping's keys name the results. A callable
            takes an array like `params`, in which an aliased coefficient is zero, to a number or a flat array.
            A result that the data cannot estimate is NaN.
        names : sequence of str, optional
            For the results.
        vectorized : bool
            Whether a callable also takes many sets of parameters at once, with shape (k, n).

        Returns
        -------
        Transformed
            With `estimate`, `standard_error`, `conf_int`, `p_values` and `summary`.
        """
        func, labels = read_function(func, self.param_names)
        derivation, estimate = derive(self._fitted, func, flag("vectorized", vectorized))
        return Transformed(frozen(estimate), read_labels(names, labels or len(estimate)), self._fitted, derivation)

    def save(self, path: "str | PathLike[str]", *, keep_rows: bool = False) -> None:
        """Write the fit to a file that `load` reads, in this release and every later one.

        Parameters
        ----------
        path : str or path
            Any file there is replaced, but only once the new one is whole.
        keep_rows : bool
            Store the data too, for residuals, diagnostics and the bootstrap. Summaries, intervals and predictions
            need none.
        """
        from .storing.files import save_model  # on first use, to keep the package's import short

        save_model(type(self), self._fitted, path, keep_rows)

    bootstrap = bootstrap
    """Bootstrap this fit: ``fit.bootstrap(...)`` is ``robustboot.bootstrap(fit, ...)``, with the same options."""

    def __repr__(self) -> str:
        return f"<{self._fitted.title}: {self.n_rows} rows, params {np.array2string(self.params, precision=5)}>"

    def _repr_html_(self) -> str:
        return summary_html(self.summary, self._fitted.title, self.param_names, self.params, self.n_rows)


def fitted_model(fit: Fit) -> FittedModel:
    """What a fit holds, for code outside this package."""
    return fit._fitted
