"""What every fit offers: its estimate, its errors, a summary and the bootstrap."""

import warnings
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from robustboot._data.options import Seed, between, one_of
from robustboot._data.rows import Rows
from robustboot._errors import ConvergenceWarning, ExactFitError, ExactFitWarning, Status
from robustboot._families.regression.losses import FAMILIES
from robustboot._results import Result, lazy
from robustboot._solve.protocol import Engine, Linearisation, Solution
from robustboot._types import Flags, Floats

from .bootstrap import Bootstrap, bootstrap
from .influence import Moments, measure
from .intervals import Links, read_null, student
from .plans import PlainRows
from .table import Table

if TYPE_CHECKING:
    from concurrent.futures import Executor

COVARIANCES = ("adjusted", "sandwich")
# Where Tukey's weight, at 95% efficiency, reaches zero.
REJECTED = FAMILIES["tukey"].efficient


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """The base of all fits. A fit never changes, and holds its own copy of the data.

    Attributes
    ----------
    param_names : tuple of str
    """

    param_names: tuple[str, ...]
    _engine: Engine
    _solution: Solution
    _rows: Rows

    _default_method: ClassVar[str] = "frb"

    @lazy
    def _estimate(self) -> Floats:
        return self._solution.estimate

    @lazy
    def params(self) -> Floats:
        """The estimate, as a flat array."""
        return self._estimate[: len(self.param_names)]

    @property
    def converged(self) -> bool:
        """Whether the iteration ended before its cap."""
        return self._solution.status != Status.NOT_CONVERGED

    @property
    def n_iter(self) -> int:
        """The passes over the data that led from the chosen start to the estimate."""
        return self._solution.n_iter

    @property
    def n_rows(self) -> int:
        """The rows used, counting frequency weights."""
        return self._rows.total

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return self._rows.n_given - self._rows.n_kept

    @property
    def row_labels(self) -> Any:
        """For each row used, its label in the pandas index or else its position in the data."""
        return self._rows.keep(self._rows.given_labels())

    def _require_inference(self) -> None:
        if (refusal := self._refusal()) is not None:
            raise refusal

    def _require_errors(self) -> None:
        self._require_inference()
        if self._too_large is not None:
            raise ValueError(self._too_large)

    @lazy
    def _linear(self) -> Linearisation:
        self._require_inference()
        return self._solution.linearise(True)

    def _linearised_for(self, method: str, correct_scale: bool) -> Linearisation:
        linear = self._linear
        return linear if correct_scale else self._solution.linearise(False)

    @lazy
    def _undetermined(self) -> Flags:
        return self._linear.undetermined[: len(self.params)] | np.isinf(self.params)

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters whose error the data cannot show, such as a level with one row. Theirs are NaN."""
        return tuple(name for name, lost in zip(self.param_names, self._undetermined, strict=True) if lost)

    @lazy
    def _adjusted_root(self) -> Floats:
        return self._linear.root(True)[: len(self.params)]

    @lazy
    def _sandwich_root(self) -> Floats:
        return self._linear.root(False)[: len(self.params)]

    def _root(self, kind: str) -> Floats:
        self._require_errors()
        return self._adjusted_root if one_of("covariance", kind, COVARIANCES) == "adjusted" else self._sandwich_root

    def _lacks_estimate(self, contrasts: Floats) -> Flags:
        return np.zeros(len(contrasts), bool)

    def _lacks_error(self, contrasts: Floats) -> Flags:
        return np.asarray(contrasts[:, self._undetermined].any(axis=1))

    def _moves(self, contrasts: Floats, drift: Floats) -> Flags:
        """Whether each combination of the parameters changes along each drift, as (drifts, combinations)."""
        return np.asarray((drift != 0) @ (contrasts != 0).T)

    def _errors(self, kind: str, contrasts: Floats | None = None) -> Floats:
        """The standard errors of the parameters, or of `contrasts @ params`."""
        root, lost = self._root(kind), self._undetermined
        if contrasts is not None:
            root, lost = contrasts @ root, self._lacks_error(contrasts)
        return np.where(lost, np.nan, np.hypot.reduce(root, axis=1))

    def covariance(self, kind: str = "adjusted") -> Floats:
        """The covariance matrix of `params`.

        Parameters
        ----------
        kind : {"adjusted", "sandwich"}
            ``"sandwich"`` is the asymptotic one; for MM, that of R's ``lmrob``. ``"adjusted"`` also allows for
            each row's leverage, without which small samples get errors that are too small.
        """
        root = np.where(self._undetermined[:, None], np.nan, self._root(kind))
        return root @ root.T

    @lazy
    def standard_error(self) -> Floats:
        """Of each parameter, from the adjusted covariance."""
        return self._errors("adjusted")

    def _influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        self._require_errors()
        return self._linear.influence(start, stop, adjusted)[: len(self.params)]

    @lazy
    def _adjusted_moments(self) -> Moments:
        return self._measure(adjusted=True)

    def _measure(self, *, adjusted: bool) -> Moments:
        return measure([self], None, PlainRows(self._engine, 0, self._rows.n_kept), adjusted=adjusted)

    def _dof(self, kind: str) -> Floats | float:
        return self._adjusted_moments.dof if kind == "adjusted" else float(self.n_rows - self._n_spent)

    def conf_int(self, level: float = 0.95, *, covariance: str = "adjusted") -> Floats:
        """Confidence intervals without resampling, as an array of shape (k, 2).

        Parameters
        ----------
        level : float
        covariance : {"adjusted", "sandwich"}
            The default uses a t quantile with each parameter's own degrees of freedom, which are few when
            few rows decide its variance. ``"sandwich"`` uses ``n - p``, and for MM gives ``lmrob``'s intervals.
        """
        tail = np.array((1 - between("level", level, 0, 1)) / 2)
        return student(self.params, self._errors(covariance), self._dof(covariance), self._links)(tail).T

    def p_values(self, null: Any = 0.0, *, covariance: str = "adjusted") -> Floats:
        """Two-sided, for each parameter: below ``1 - level`` just when `conf_int` excludes `null`."""
        from scipy.special import stdtr

        links = self._links
        nulls, errors = read_null(null, self.param_names), self._errors(covariance)
        with np.errstate(all="ignore"):
            statistic = np.abs(links.forward(self.params) - links.forward(nulls)) / (errors * links.slope(self.params))
        return np.asarray(2 * stdtr(self._dof(covariance), -statistic))

    def summary(self, level: float = 0.95, *, covariance: str = "adjusted") -> Table:
        """The estimates with their errors, the evidence behind them, and any warnings."""
        facts = {"rows": f"{self.n_rows}"}
        if self.n_dropped:
            facts["rows"] += f" ({self.n_dropped} dropped as incomplete)"
        columns, notes = {"estimate": self.params}, self._notes()
        if (refusal := self._refusal() or self._too_large) is not None:
            notes.append(f"No errors are given: {refusal}.")
        else:
            lower, upper = self.conf_int(level, covariance=covariance).T
            columns |= {"standard error": self._errors(covariance), "lower": lower, "upper": upper}
            if self._zero_is_a_hypothesis:
                columns["p-value"] = self.p_values(covariance=covariance)
            facts["intervals"] = f"{100 * level:g}%, {covariance} covariance"
        return Table(self._title, self.param_names, columns, facts | self._facts(), notes)

    def _notes(self) -> list[str]:
        notes = [] if self.converged else ["The iteration stopped at its cap, before it converged."]
        if self._refusal() is None and (lost := self._undetermined & ~np.isnan(self.params)).any():
            notes.append(f"No interval for {', '.join(compress(self.param_names, lost))}: {self._why_undetermined}.")
        return notes

    def bootstrap(
        self,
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
        """Bootstrap this fit. The options are those of `robustboot.bootstrap`."""
        return bootstrap(
            [self],
            n_resamples,
            method=method,
            rng=rng,
            workers=workers,
            executor=executor,
            clusters=clusters,
            strata=strata,
            block_length=block_length,
            bayesian=bayesian,
            kept_only=kept_only,
            correct_scale=correct_scale,
            progress=progress,
        )

    def __repr__(self) -> str:
        return f"<{self._title}: {self.n_rows} rows, params {np.array2string(self.params, precision=5)}>"

    # What each family supplies.

    _zero_is_a_hypothesis: ClassVar[bool] = False
    _why_undetermined: ClassVar[str] = "the data do not identify it"

    @property
    def _title(self) -> str:
        raise NotImplementedError

    @property
    def _n_spent(self) -> int:
        """The degrees of freedom that the fit takes from the rows."""
        return 1

    @property
    def _links(self) -> Links:
        return Links.of("-" * len(self.params))

    def _align(self, replicates: Floats) -> None:
        """Give refitted replicates, in place, the labels of this fit."""

    def _refusal(self) -> ValueError | None:
        """Why there can be no inference, if so."""
        raise NotImplementedError

    @property
    def _too_large(self) -> str | None:
        """Why the errors are out of reach, if so. Refits need none of them, so it is no `_refusal`."""
        return None

    def _exact_fit_advice(self) -> str:
        return "Look for tied values, or for a column that is computed from the others"

    def _facts(self) -> dict[str, str]:
        raise NotImplementedError

    def _kept(self) -> Flags:
        """The rows that the fit does not reject."""
        raise NotImplementedError

    def _multiplications(self, method: str) -> float:
        """Roughly, for one replicate."""
        raise NotImplementedError


def describe_df(df: float) -> str:
    return "inf (the normal limit)" if df == np.inf else f"{df:.4g}"


Made = TypeVar("Made", bound=Fit)


def warn_of_trouble(fit: Made) -> Made:
    """For the public estimators, so that the warning points at their caller."""
    status = fit._solution.status
    if status == Status.NOT_CONVERGED:
        warnings.warn("the iteration stopped at its cap, before it converged", ConvergenceWarning, stacklevel=3)
    elif status != Status.OK and isinstance(refusal := fit._refusal(), ExactFitError):
        warnings.warn(f"{refusal}. {fit._exact_fit_advice()}.", ExactFitWarning, stacklevel=3)
    elif status == Status.COLLAPSED:
        warnings.warn(str(fit._refusal()), ConvergenceWarning, stacklevel=3)
    return fit
