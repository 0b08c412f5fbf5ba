"""Functions of the parameters: applied to the replicates, and differentiated for the intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._types import Flags, Floats

from .intervals import spread

Step = Callable[[Floats], Floats]  # from (replicates, k) to (replicates, m)


def _flat(result: Any) -> Floats:
    if result is None:
        raise TypeError("func must return a number or a flat array, not None")
    values = np.atleast_1d(np.array(result, np.float64))
    if values.ndim != 1 or not values.size:
        raise ValueError(f"func must return a number or a flat array, not shape {values.shape}")
    return values


@dataclass(frozen=True)
class Derivation:
    gradient: Floats  # by the parameters of the fits
    steps: tuple[Step, ...]
    curved: Flags  # the results that may be bounded, as a linear one cannot be

    @staticmethod
    def extend(
        earlier: "Derivation | None",
        centre: Floats,
        replicates: Floats,
        func: Callable[[Floats], Any],
        vectorized: bool,
    ) -> tuple["Derivation", Floats]:
        """One more function on top of those that gave `centre` and `replicates`, and its value at `centre`."""
        if not callable(func):
            raise TypeError(f"func must be a function of the parameters, not {func!r}")
        estimate = _flat(func(centre.copy()))

        def step(replicates: Floats) -> Floats:
            usable = ~np.isnan(replicates).all(axis=1)
            rows, values = replicates[usable], np.full((len(replicates), len(estimate)), np.nan)
            results = np.asarray(func(rows.T)).T if vectorized else np.asarray(list(map(func, rows)))
            if len(rows) and np.atleast_2d(results.T).T.shape != (len(rows), len(estimate)):
                raise ValueError(
                    f"func must give {len(estimate)} values for each of {len(rows)} replicates, as it does for the "
                    f"estimate, but gave shape {results.T.shape}"
                )
            values[usable] = results.reshape(len(rows), len(estimate))
            return values

        # A parameter that never moves, as an aliased one, still needs a step to show whether func uses it.
        errors = spread(replicates, centre)[0]
        widths = np.where(errors > 1e-9 * np.abs(centre), 1e-4 * errors, 1e-13 * np.abs(centre))
        widths = np.nan_to_num(np.where(widths > 0, widths, 1e-4), posinf=0)
        ahead, behind = centre + np.diag(widths), centre - np.diag(widths)
        with np.errstate(all="ignore"):
            rise, fall = step(ahead) - estimate, estimate - step(behind)
            gradient = np.nan_to_num((rise + fall).T / np.diag(ahead - behind), posinf=0, neginf=0)
            nonlinear = np.abs(rise - fall) > 1e-7 * np.abs(rise + fall) + 1e-14 * np.abs(estimate)
        curved = np.asarray(nonlinear.any(axis=0))
        if earlier is None:
            return Derivation(gradient, (step,), curved), estimate
        curved |= (gradient != 0) @ earlier.curved
        return Derivation(gradient @ earlier.gradient, (*earlier.steps, step), curved), estimate

    def apply(self, replicates: Floats) -> Floats:
        for step in self.steps:
            replicates = step(replicates)
        return replicates

    def __reduce__(self) -> tuple[Any, ...]:
        # The functions are mostly lambdas, which do not pickle.
        return Derivation, (self.gradient, (_lost,), self.curved)


def _lost(replicates: Floats) -> Floats:
    raise ValueError("a pickle does not keep the function given to transform(); call check() before pickling")
