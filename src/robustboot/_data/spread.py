"""The `spread` option of a regression, and the columns that its formula gives."""

from typing import Any, NamedTuple

from robustboot._types import Floats

from .design import Recipe


class SpreadDesign(NamedTuple):
    text: str
    x: Floats  # without the intercept
    recipe: Recipe
    predictors: tuple[str, ...] | None  # the design's last columns, if the formula reads those and not a table

    def at(self, new: Any, design: Floats) -> Floats:
        """`design` is the regression's, at the rows `new`."""
        if self.predictors is not None:
            new = dict(zip(self.predictors, design.T[-len(self.predictors) :], strict=True))
        return self.recipe.read(new)[:, 1:]


def is_formula(spread: Any) -> bool:
    """Whether the option is a formula, and not one of its two words."""
    if isinstance(spread, str) and (spread in ("equal", "auto") or spread.lstrip().startswith("~")):
        return spread not in ("equal", "auto")
    wanted = 'spread must be "equal", "auto", or a formula with no left side such as "~ x"'
    if isinstance(spread, str):
        raise ValueError(f"{wanted}, not {spread!r}")
    raise TypeError(f"{wanted}, not {type(spread).__name__}; known inverse variances are var_weights")
