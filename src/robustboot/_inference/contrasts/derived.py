"""Functions of the parameters: applied to the replicates, and differentiated for the intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Flags, Floats

from .expressions import Function, Linear


def _flat(result: Any) -> Floats:
    if result is None:
        raise TypeError("func must return a number or a flat array, not None")
    values = np.atleast_1d(np.array(result, np.float64))
    if values.ndim != 1 or not values.size:
        raise ValueError(f"func must return a number or a flat array, not shape {values.shape}")
    return values


def _lost(params: Floats) -> Floats:
    raise ValueError(
        "a pickle does not keep the function given to transform(); give it as text, or get the results before pickling"
    )


class Step(NamedTuple):
    """From (replicates, k) to (replicates, size)."""

    func: Callable[[Floats], Any]
    vectorized: bool
    size: int

    def __call__(self, replicates: Floats) -> Floats:
        usable = ~np.isnan(replicates).all(axis=1)
        rows, values = replicates[usable], np.full((len(replicates), self.size), np.nan)
        if not len(rows):
            return values
        results = np.asarray(self.func(rows.T)).T if self.vectorized else np.asarray(list(map(self.func, rows)))
        if np.atleast_2d(results.T).T.shape != (len(rows), self.size):
            raise ValueError(
                f"func must give {self.size} values for each of {len(rows)} replicates, as it does for the "
                f"estimate, but gave shape {results.T.shape}"
            )
        values[usable] = results.reshape(len(rows), self.size)
        return values

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # Users' own functions are mostly lambdas, which do not pickle.
        return Step, (self.func if isinstance(self.func, Function) else _lost, self.vectorized, self.size)


def _differentiate(step: Step, centre: Floats, estimate: Floats, errors: Floats) -> tuple[Floats, Flags]:
    """The gradient, and which results are not linear."""
    if isinstance(step.func, Linear):
        return step.func.matrix.copy(), np.zeros(step.size, bool)
    # A parameter that never moves, as an aliased one, still needs a step to show whether func uses it.
    widths = np.where(errors > 1e-9 * np.abs(centre), 1e-4 * errors, 1e-13 * np.abs(centre))
    widths = np.nan_to_num(np.where(widths > 0, widths, 1e-4), posinf=0)
    # Along each axis, and then along all at once: a product is straight along any one.
    changes = np.vstack([np.diag(widths), widths * np.cos(np.arange(len(widths)))])
    ahead, behind = centre + changes, centre - changes
    with np.errstate(all="ignore"):
        rise, fall = step(ahead) - estimate, estimate - step(behind)
        gradient = np.nan_to_num((rise + fall)[:-1].T / np.diag(ahead - behind), posinf=0, neginf=0)
        sizes = np.abs(rise + fall)
        sizes[-1] = sizes[:-1].sum(axis=0)
        rounding = 1e-14 * np.abs(estimate) + np.zeros_like(sizes)
        rounding[-1] += 1e-14 * np.abs(gradient) @ np.abs(np.nan_to_num(centre, posinf=0))
        nonlinear = np.abs(rise - fall) > 1e-7 * sizes + rounding
    return gradient, np.asarray(nonlinear.any(axis=0))


@dataclass(frozen=True)
class Derivation:
    gradient: Floats  # by the parameters of the fits
    steps: tuple[Step, ...]
    curved: Flags  # the results that may be bounded, as a linear one cannot be

    @staticmethod
    def extend(
        earlier: "Derivation | None", centre: Floats, errors: Floats, func: Callable[[Floats], Any], vectorized: bool
    ) -> tuple["Derivation", Floats]:
        """One more function on top of those that gave `centre` with these errors, and its value at `centre`."""
        estimate = _flat(func(centre.copy()))
        step = Step(func, vectorized or isinstance(func, Function), len(estimate))
        gradient, curved = _differentiate(step, centre, estimate, errors)
        if earlier is None:
            return Derivation(gradient, (step,), curved), estimate
        curved |= (gradient != 0) @ earlier.curved
        return Derivation(gradient @ earlier.gradient, (*earlier.steps, step), curved), estimate

    def apply(self, replicates: Floats) -> Floats:
        for step in self.steps:
            replicates = step(replicates)
        return replicates
