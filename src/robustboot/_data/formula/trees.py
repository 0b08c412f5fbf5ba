"""A factor's expression as a file holds it: a tree of columns, constants and calls from a fixed list.

Such a tree is walked, and never compiled. Only a `Code` node is Python, and only a trusted file may have one.
"""

import datetime
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from robustboot._types import Floats

from .expressions import scan
from .transforms import CORRECTED

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
}
OF_ONE = (
    "abs sign sqrt cbrt square exp exp2 expm1 log log2 log10 log1p floor ceil trunc rint sin cos tan arcsin arccos "
    "arctan sinh cosh tanh arcsinh arccosh arctanh deg2rad rad2deg radians degrees isnan isfinite logical_not"
)
OF_TWO = "minimum maximum fmin fmax power hypot arctan2 logical_and logical_or"

# Each has its number of arguments beside it.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (function, 2) for name, function in (COMPARISONS | ARITHMETIC).items()},
    **{name: (getattr(np, name), 1) for name in OF_ONE.split()},
    **{name: (getattr(np, name), 2) for name in OF_TWO.split()},
    "negative": (operator.neg, 1),
    "not": (operator.invert, 1),
    "exp10": (CORRECTED["exp10"], 1),
    "round": (np.round, 1),
    "where": (np.where, 3),
    "clip": (np.clip, 3),
    "C": (CORRECTED["C"], 1),
}
# The others take no text or objects, which can be multiplied or formatted to any size.
TAKE_LABELS = {*COMPARISONS, "+", "where", "C"}


def _is_quantity(value: Any) -> bool:
    if isinstance(value, datetime.date | datetime.timedelta):
        return True
    return (value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype).kind in "biufmM"


def _polynomial(x: Any, alpha: Floats, norms: Floats) -> Any:
    return CORRECTED["poly"](x, len(alpha), _state={"alpha": alpha, "norms2": norms})


# The transforms, with all that they learnt from the data as their options.
TRANSFORMS: dict[str, Callable[..., Any]] = {
    "scale": CORRECTED["scale"],
    "bs": CORRECTED["bs"],
    "cr": CORRECTED["cr"],
    "cc": CORRECTED["cc"],
    "poly": _polynomial,
    "powers": lambda x, degree: CORRECTED["poly"](x, degree, raw=True),
}


@dataclass(frozen=True, eq=False)
class Tree:
    branches: tuple["Tree", ...] = field(default=(), kw_only=True)

    def run(self, inputs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def walk(self) -> Iterator["Tree"]:
        yield self
        for branch in self.branches:
            yield from branch.walk()

    def columns(self) -> frozenset[str]:
        return frozenset(node.name for node in self.walk() if isinstance(node, Variable))

    def sides(self) -> list["Tree"]:
        """Of this node's own comparisons."""
        return []

    def orderings(self) -> list[tuple["Tree", ...]]:
        """All the sides of each of this node's own <, <=, > and >=."""
        return []

    def compared(self) -> list["Tree"]:
        return [side for node in self.walk() for side in node.sides()]


@dataclass(frozen=True, eq=False)
class Variable(Tree):
    name: str

    def run(self, inputs: dict[str, Any]) -> Any:
        return inputs[self.name]


@dataclass(frozen=True, eq=False)
class Constant(Tree):
    value: Any

    def run(self, inputs: dict[str, Any]) -> Any:
        return self.value


@dataclass(frozen=True, eq=False)
class Call(Tree):
    """Some argument depends on a column, so that Python's unbounded integers never meet."""

    function: str

    def run(self, inputs: dict[str, Any]) -> Any:
        values = [branch.run(inputs) for branch in self.branches]
        if self.function not in TAKE_LABELS and not all(map(_is_quantity, values)):
            raise TypeError(f"{self.function} takes only numbers and times")
        return FUNCTIONS[self.function][0](*values)

    def sides(self) -> list[Tree]:
        return [side for side in self.branches if self.function in COMPARISONS and not isinstance(side, Constant)]

    def orderings(self) -> list[tuple[Tree, ...]]:
        return [self.branches] if self.function in ("<", "<=", ">", ">=") else []


@dataclass(frozen=True, eq=False)
class Transform(Tree):
    function: str
    options: dict[str, Any]

    def run(self, inputs: dict[str, Any]) -> Any:
        return TRANSFORMS[self.function](self.branches[0].run(inputs), **self.options)

    @property
    def width(self) -> int:
        """The columns that it gives."""
        match self.function, self.options:
            case "bs", {"knots": knots, "degree": degree, "include_intercept": intercept}:
                return int(len(knots) + degree + intercept)
            case "cr" | "cc", {"knots": knots, "constraints": constraints}:
                return len(knots) + 1 + (self.function == "cr") - (0 if constraints is None else len(constraints))
            case "poly", {"alpha": alpha}:
                return len(alpha)
        return int(self.options.get("degree", 1))


@dataclass(frozen=True, eq=False)
class Code(Tree):
    source: str
    names: tuple[str, ...]  # by which it knows its branches
    scope: dict[str, Any]  # the caller's functions, modules and objects

    def run(self, inputs: dict[str, Any]) -> Any:
        values = {name: branch.run(inputs) for name, branch in zip(self.names, self.branches, strict=True)}
        return stateful_eval(self.source, LayeredMapping(values, self.scope, CORRECTED), {}, {}, None)

    def _part(self, source: str) -> Tree:
        return Code(source, self.names, self.scope, branches=self.branches)

    def sides(self) -> list[Tree]:
        return list(map(self._part, scan(self.source).compared))

    def orderings(self) -> list[tuple[Tree, ...]]:
        return [tuple(map(self._part, sides)) for sides in scan(self.source).orderings]
