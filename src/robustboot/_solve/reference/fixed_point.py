"""A whole solution that follows from one stage's equations alone."""

import math

from robustboot._errors import Status

from .derivatives import Derivatives
from .equations import Stage, Theta
from .linearise import Linearised
from .solution import Solved


class FixedPoint(Solved[Theta]):
    """A `Solution`, with the defaults of the compiled class of this name."""

    def __init__(self, stage: Stage[Theta], seed: int) -> None:
        super().__init__([stage], seed)
        self.objective = math.nan if self.status == Status.NOT_FINITE else self.stage.objective(self.theta)
        self.log_likelihood = -self.objective

    def linearise(self, correct_scale: bool) -> Linearised[Theta]:
        return Linearised([Derivatives(self.runs[-1])])
