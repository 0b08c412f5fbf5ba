"""A location's fit: in one dimension a regression on a constant, and in several a mixture of one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from robustboot._errors import ExactFitError, Status
from robustboot._families.mixture.fitted import FittedDensity
from robustboot._families.regression.linear import FittedLinear, LinearFit
from robustboot._families.regression.models import Model
from robustboot._families.regression.spec import Shape
from robustboot._inference.fit import Fit
from robustboot._inference.intervals import Links
from robustboot._inference.model import describe_df
from robustboot._results import lazy
from robustboot._types import Floats


def location_names(model: Model) -> tuple[str, ...]:
    final = model.spec.criterion
    if final.shape == Shape.FREE_DF:
        return "location", "scale", "df"
    return ("location", "scale") if final.shape == Shape.FIXED_DF else ("location",)


def location_links(names: tuple[str, ...]) -> Links:
    """The location is free, and any scale and df are positive."""
    return Links.of("-++"[: len(names)])


@dataclass(eq=False, repr=False)
class FittedLocation(FittedLinear):
    why_undetermined: ClassVar[str] = "it is at a bound, only tied rows decide it, or the fit rejected every row"

    @staticmethod
    def name_params(model: Model, coefficients: tuple[str, ...]) -> tuple[str, ...]:
        return location_names(model)

    @property
    def links(self) -> Links:
        return location_links(self.param_names)

    @property
    def title(self) -> str:
        return f"{self.model.name} location ({self.model.settings})"


@dataclass(eq=False, repr=False)
class FittedScatter(FittedDensity):
    lone: ClassVar[bool] = True

    @lazy
    def scale(self) -> Floats:
        return np.asarray(np.sqrt(np.diag(self.components.covariances[0])))

    @property
    def df(self) -> float:
        return float(self.components.df[0])

    @property
    def label(self) -> str:
        return "Student t location"

    @property
    def title(self) -> str:
        return f"{self.label} ({'df estimated' if self.spec.free_df else f'df {self.df:g}'})"

    def refusal(self) -> ValueError | None:
        reason = "too many rows lie exactly on one point or plane, so the scatter is singular"
        return ExactFitError(reason) if self.solution.status == Status.COLLAPSED else None

    def facts(self) -> dict[str, str]:
        return {"df": describe_df(self.df), "log likelihood": f"{self.log_likelihood:.8g}"}


@dataclass(frozen=True, eq=False, repr=False)
class LocationFit(LinearFit):
    """A location. Under a t model, `params` also holds the scale, and the degrees of freedom if estimated."""

    @property
    def location(self) -> float:
        """The estimate of the centre."""
        return float(self.params[0])


@dataclass(frozen=True, eq=False, repr=False)
class ScatterFit(Fit):
    """A t model in several dimensions. `params` is the location, the scatter's lower triangle, and any df."""

    _fitted: FittedScatter

    @property
    def location(self) -> Floats:
        """The estimate of the centre, of shape (d,)."""
        return np.asarray(self._fitted.components.means[0])

    @property
    def scatter(self) -> Floats:
        """The scale matrix: the covariance is ``df / (df - 2)`` times it."""
        return np.asarray(self._fitted.components.covariances[0])

    @property
    def scale(self) -> Floats:
        """The square roots of the scatter's diagonal."""
        return self._fitted.scale

    @property
    def df(self) -> float:
        """The degrees of freedom; infinite if they were estimated and the data look normal."""
        return self._fitted.df

    @property
    def log_likelihood(self) -> float:
        """The log likelihood at the estimate."""
        return self._fitted.log_likelihood

    @lazy
    def weights(self) -> Floats:
        """Each row's latent weight, ``(df + d) / (df + distance ** 2)``."""
        return self._fitted.t_weights()[:, 0]

    @property
    def exact_fit(self) -> bool:
        """Whether so many rows lie on one point or plane that the scatter is singular."""
        return self._fitted.refusal() is not None
