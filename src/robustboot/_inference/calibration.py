"""Intervals for the design in hand, where the large-sample formula would not hold.

A family decides which parameters need them, and how to find them. They replace the formula's only there.
"""

from typing import NamedTuple, Protocol

import numpy as np

from robustboot._types import Floats


class Calibration(Protocol):
    """Of some parameters, or combinations of them. Each result is NaN for those that the formula serves."""

    @property
    def errors(self) -> Floats:
        """The standard errors that go with the intervals."""

    def limits(self, tail: Floats) -> Floats:
        """As (2, parameters), with the chance `2 tail` of missing. `tail` has one value, or one for each."""

    def p_values(self, null: Floats) -> Floats:
        """Twice the tail at which `limits` first leaves out `null`."""


class JointCalibration(NamedTuple):
    """Of a test of several restrictions."""

    statistic: float
    p_value: float
    needs_formula: bool  # whether it leaves out a source of error, so that the formula's p-value is a floor


def overlay(formula: Floats, calibrated: Floats) -> Floats:
    return np.where(np.isnan(calibrated), formula, calibrated)
