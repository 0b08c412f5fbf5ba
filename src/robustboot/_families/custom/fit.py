"""A user's model, fitted."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from robustboot._inference.fit import Fit
from robustboot._inference.intervals import Links
from robustboot._inference.model import FittedModel
from robustboot._results import frozen, lazy
from robustboot._types import Flags, Floats

from .axes import CustomSolution, unreliable
from .flat import FlatEquations

LINK_CODES = {"identity": "-", "log": "+", "logit": "%", "softmax": "%"}
CALL_COST = 1e6  # of one call of the user's code, in multiplications


@dataclass(eq=False, repr=False)
class FittedEquations(FittedModel):
    solution: CustomSolution
    flat: FlatEquations

    why_undetermined: ClassVar[str] = (
        "the data do not identify it, or rounding in the model's code hides its derivatives; centring the data may help"
    )

    @lazy
    def undetermined(self) -> Flags:
        if not self.smooth:
            return np.isinf(self.params)
        return self.linear.undetermined | unreliable(self.flat, self.solution, self.linear)

    @property
    def title(self) -> str:
        return f"{type(self.flat.model).__name__} model"

    @property
    def smooth(self) -> bool:
        return bool(self.flat.model.smooth)

    @property
    def links(self) -> Links:
        return Links.of("".join(LINK_CODES[link] for link in self.flat.links))

    @property
    def model_dof(self) -> int:
        return self.flat.n_free

    @property
    def named(self) -> dict[str, Floats]:
        return {name: frozen(self.params[place].reshape(shape)) for name, (place, shape) in self.flat.places.items()}

    def objectives(self) -> dict[str, float]:
        return {"objective": self.solution.objective} if self.flat.has_objective else {}

    def facts(self) -> dict[str, str]:
        return {name: f"{value:.8g}" for name, value in self.objectives().items()}

    def kept(self) -> Flags:
        if (kept := self.flat.model.kept(self.named, self.flat.data)) is None:
            return super().kept()
        if np.shape(kept) != (self.flat.n_rows,):
            raise ValueError(f"kept() must give one flag for each row, not shape {np.shape(kept)}")
        return np.asarray(kept, bool)

    def multiplications(self, method: str) -> float:
        step = CALL_COST + 100 * self.flat.n_rows * self.flat.n_sums
        return float(step * {"warm": 30, "full": 50 * self.flat.n_starts}.get(method, 1 / 8))


@dataclass(frozen=True, eq=False, repr=False)
class EquationsFit(Fit):
    """A user's own model, as fitted by `fit_equations`."""

    _fitted: FittedEquations

    @property
    def blocks(self) -> dict[str, Floats]:
        """The estimate as the model's methods take it: an array for each block, by name."""
        return self._fitted.named

    @property
    def objective(self) -> float:
        """The sum of the model's `objective` over the rows; NaN if it has none."""
        return self._fitted.objectives().get("objective", math.nan)
