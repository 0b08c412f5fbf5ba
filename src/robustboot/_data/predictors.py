"""What a reference grid needs to know of a regression's predictors. It holds no rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Floats


class Term(NamedTuple):
    variables: tuple[str, ...]  # the columns of the data that it reads
    columns: tuple[int, ...]  # of the design


class Predictors(NamedTuple):
    """Each variable has levels or a mean, or else, as a date that is used as a number, neither."""

    levels: dict[str, tuple[Any, ...]]
    means: dict[str, float]
    terms: dict[str, Term]  # the intercept included

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms.values() for name in term.variables))


def _two_values(values: Floats) -> tuple[float, float] | None:
    """Judged to rounding, which a design that comes back from an engine has."""
    low, high = float(values.min()), float(values.max())
    rounding = 1e-13 * max(abs(low), abs(high))
    if high - low <= 1e3 * rounding or np.minimum(values - low, high - values).max() > rounding:
        return None
    digits = -int(np.log10(rounding))
    return round(low, digits) + 0.0, round(high, digits) + 0.0


def add_covariate(predictors: Predictors, name: str, values: Floats, counts: Floats) -> None:
    """One with just two values is a factor coded by hand, and is taken as that, as emmeans does."""
    if not (present := np.isfinite(values) & (counts > 0)).any():
        return
    if (pair := _two_values(values[present])) is not None:
        predictors.levels[name] = tuple(int(value) if value.is_integer() else value for value in pair)
    else:
        predictors.means[name] = float(values[present] @ (counts[present] / counts[present].sum()))


def of_columns(names: Sequence[str], intercept: bool, design: Floats, counts: Floats) -> Predictors:
    terms = {name: Term((name,) if j >= intercept else (), (j,)) for j, name in enumerate(names)}
    predictors = Predictors({}, {}, terms)
    for j in range(intercept, len(names)):
        add_covariate(predictors, names[j], design[:, j], counts)
    return predictors
