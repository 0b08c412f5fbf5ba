"""Sums over the influence values, from which intervals take their small-sample corrections."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._engine import Floats
from .plans import Block, Plan

if TYPE_CHECKING:
    from .._models.fit import Fit


class Influence(NamedTuple):
    values: Floats  # (parameters, rows)
    leverage: Floats


class Moments(NamedTuple):
    acceleration: Floats
    stretch: Floats
    dof: Floats


def measure(fits: Sequence["Fit"], contrasts: Floats | None, plan: Plan) -> Moments:
    raise NotImplementedError
