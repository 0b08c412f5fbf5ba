"""The contract of a model whose design is made of terms in named variables."""

from abc import abstractmethod
from typing import Any

from robustboot._data.predictors import Predictors
from robustboot._types import Floats

from .prediction import PredictingModel


class TermModel(PredictingModel):
    """What a family adds so that its fits and bootstraps have marginal means, comparisons and tests of terms."""

    @property
    @abstractmethod
    def predictors(self) -> Predictors:
        """`design_at` must read a mapping from these variables to lists of values."""

    def term_restrictions(self, hypothesis: Any) -> Floats | None:
        """For names of terms or a nested fit, a matrix whose product with `params` is zero; otherwise None."""
        return None
