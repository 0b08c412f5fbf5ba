"""The errors, intervals and p-values of functions of a fit's parameters, without resampling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._data.options import one_of
from robustboot._results import Result, lazy
from robustboot._types import Flags, Floats

from ..calibration import Calibration, overlay
from ..intervals import MIN_P_VALUE, Links, invert, student
from ..model import COVARIANCES, FittedModel
from ..prediction import PredictingModel
from ..units.solved import measure
from .derived import Derivation

FAR = 100.0
PATH = np.linspace(0, 1, 33)


def derive(model: FittedModel, func: Callable[[Floats], Any], vectorized: bool = False) -> tuple[Derivation, Floats]:
    """With the function's estimate, which is NaN where it depends on an aliased parameter."""
    errors = model.errors("adjusted") if model.has_errors else np.zeros(len(model.params))
    derivation, estimate = Derivation.extend(None, _centre(model), errors, func, vectorized)
    for place in np.flatnonzero(np.isinf(model.params)):
        # No step from infinity shows a slope, but what depends on such a parameter must lack an error as it does.
        finite = np.where(np.arange(len(errors)) == place, FAR, _centre(model))
        with np.errstate(all="ignore"):
            depends = np.isfinite(estimate) & ~np.isclose(derivation.apply(finite[None])[0], estimate, 1e-12, 0)
        derivation.gradient[depends & (derivation.gradient[:, place] == 0), place] = 1
    return derivation, np.where(model.lacks_estimate(derivation.gradient), np.nan, estimate)


def _centre(model: FittedModel) -> Floats:
    return np.where(np.isnan(model.params), 0, model.params)


@dataclass(frozen=True, eq=False)
class Delta(Result):
    """Each result is judged by its linear part, which is `slopes` times a combination of the parameters."""

    model: FittedModel
    derivation: Derivation
    estimate: Floats
    kind: str

    def __post_init__(self) -> None:
        one_of("covariance", self.kind, COVARIANCES)
        self.model.require_errors()

    @lazy
    def _slopes(self) -> Floats:
        """A function of one parameter has that parameter for its combination, and so keeps it within its range."""
        gradient = self.derivation.gradient
        return np.where(np.count_nonzero(gradient, axis=1) == 1, gradient.sum(axis=1), 1.0)

    @lazy
    def _matrix(self) -> Floats:
        return self.derivation.gradient / self._slopes[:, None]

    @lazy
    def _centres(self) -> Floats:
        return np.where(np.isfinite(self.estimate), self.model.values_of(self._matrix), np.nan)

    @lazy
    def _links(self) -> Links:
        return self.model.links.through(self._matrix)

    @lazy
    def _formula_errors(self) -> Floats:
        errors = self.model.errors("adjusted" if self.kind == "calibrated" else self.kind, self._matrix)
        # To first order, a curved function has no error where it is flat; that says nothing of its real error.
        flat = self.derivation.curved & ~self._matrix.any(axis=1)
        return np.where(np.isnan(self._centres) | flat, np.nan, errors)

    @lazy
    def _dof(self) -> Floats | float:
        model, matrix = self.model, self._matrix
        if self.kind == "sandwich":
            return model.dof(self.kind)
        if isinstance(model, PredictingModel):
            dof = model.pooled_influence.dof(matrix, self._formula_errors)
        else:
            dof = measure([model], matrix, model.adjusted_plan, adjusted=True).dof
        alone = np.count_nonzero(matrix, axis=1) == 1
        return np.where(alone, model.adjusted_moments.dof[matrix.argmax(axis=1)], dof) if alone.any() else dof

    @lazy
    def _calibration(self) -> Calibration | None:
        return self.model.calibrate(self._matrix) if self.kind == "calibrated" else None

    def _calibrated(self, formula: Floats, figures_of: Callable[[Calibration], Floats]) -> Floats:
        values = formula if self._calibration is None else overlay(formula, figures_of(self._calibration))
        return np.where(np.isnan(self._centres), np.nan, values)

    @lazy
    def errors(self) -> Floats:
        return self._calibrated(self._formula_errors, lambda calibration: calibration.errors) * np.abs(self._slopes)

    def covariance(self) -> Floats:
        root = self.derivation.gradient @ self.model.root(self.kind)
        root *= (self.errors / np.hypot.reduce(root, axis=1).clip(1e-300))[:, None]
        covariance = root @ root.T
        covariance[np.isnan(self._formula_errors)] = covariance[:, np.isnan(self._formula_errors)] = np.nan
        np.fill_diagonal(covariance, self.errors**2)
        return np.asarray(covariance)

    def limits(self, tails: Floats) -> Floats:
        """A `Rule`."""
        formula = student(self._centres, self._formula_errors, self._dof, self._links)(tails)
        offsets = self._calibrated(formula, lambda calibration: calibration.limits(tails)) - self._centres
        limits = np.sort(self.estimate + offsets * self._slopes, axis=0)
        for row in np.flatnonzero(self.derivation.curved & np.isfinite(limits).all(axis=0)).tolist():
            limits[:, row] = self._bend(row, offsets[:, row], limits[:, row])
        return limits

    @lazy
    def _directions(self) -> Floats:
        """For each result, the likeliest change in the parameters that moves its combination by one."""
        root, matrix = self.model.root(self.kind), self._matrix
        directions = np.where(np.isnan(self._formula_errors)[:, None], matrix, matrix @ root @ root.T)
        return np.asarray(directions / np.sum(directions * matrix, axis=1, keepdims=True).clip(1e-300))

    @lazy
    def _has_one_index(self) -> Flags:
        """Whether each result depends on its combination alone, as exp(a - b) does and a * b does not."""
        changes, found = self.model.root(self.kind).T, np.ones(len(self.estimate), bool)
        for row in np.flatnonzero(self.derivation.curved).tolist():
            sideways = changes - np.outer(changes @ self._matrix[row], self._directions[row])
            moves = self._at(row, sideways) - self.estimate[row]
            found[row] = (np.abs(moves) <= 1e-5 * self.errors[row]).all()
        return found

    def _at(self, row: int, changes: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.derivation.apply(_centre(self.model) + changes)[:, row]

    def _bend(self, row: int, offsets: Floats, straight: Floats) -> Floats:
        """The function's range as its combination crosses its own interval.

        That is exact for a monotone function of one combination. For any other it only widens the `straight` limits.
        """
        steps = np.concatenate([offsets[0] * PATH[:0:-1], offsets[1] * PATH])
        values = self._at(row, np.outer(steps if self._slopes[row] > 0 else steps[::-1], self._directions[row]))
        # Where the path leaves the function's domain, nothing bounds that side.
        values = np.where(np.isnan(values), np.where(np.arange(len(values)) < len(PATH), -np.inf, np.inf), values)
        rises = bool((values[1:] >= values[:-1]).all())
        if not rises and values.argmin() == values.argmax() + 1:  # across a pole, as of a ratio
            return np.array([-np.inf, np.inf])
        ends = values if rises and self._has_one_index[row] else np.append(values, straight)
        return np.array([ends.min(), ends.max()])

    @property
    def least_p_value(self) -> float:
        return MIN_P_VALUE if self.derivation.curved.any() else 0.0

    def p_values(self, null: Floats) -> Floats:
        from scipy.special import stdtr

        links, null_of_combination = self._links, self._centres + (null - self.estimate) / self._slopes
        with np.errstate(all="ignore"):
            distances = np.abs(links.forward(self._centres) - links.forward(null_of_combination))
            formula = 2 * stdtr(self._dof, -distances / (self._formula_errors * links.derivative(self._centres)))
        p_values = self._calibrated(
            np.asarray(formula, np.float64), lambda calibration: calibration.p_values(null_of_combination)
        )
        if not self.derivation.curved.any():
            return p_values
        return np.where(self.derivation.curved, invert(self.limits, null, MIN_P_VALUE), p_values).clip(MIN_P_VALUE)
