"""Arithmetic on parameters, as programs that hold no code: they run on all the replicates at once, and they pickle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robustboot._types import Floats

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda x: np.log(x / (1 - x)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "arctan": np.arctan,
    "tanh": np.tanh,
    "arctanh": np.arctanh,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
}

# In postfix order: an int is a parameter's place, a float is itself, and text names an operator or a function.
Program = tuple[int | float | str, ...]


class Side(NamedTuple):
    """Of an equation."""

    text: str
    program: Program


def run(program: Program, params: Floats) -> Any:
    stack: list[Any] = []
    with np.errstate(all="ignore"):
        for item in program:
            if not isinstance(item, str):
                stack.append(params[item] if isinstance(item, int) else np.float64(item))
            elif item in FUNCTIONS:
                stack.append(FUNCTIONS[item](stack.pop()))
            else:
                right = stack.pop()
                stack.append(OPERATORS[item](stack.pop(), right))
    return stack.pop()


def is_constant(program: Program) -> bool:
    return not any(isinstance(item, int) for item in program)


def _linear_form(program: Program, k: int) -> Floats | None:
    """Each parameter's weight and then the constant; None if the program is not linear."""
    stack: list[Floats] = []
    for item in program:
        form = np.zeros(k + 1)
        if isinstance(item, int):
            form[item] = 1
        elif not isinstance(item, str):
            form[k] = item
        else:
            operands = [stack.pop() for _ in range(2 if item in OPERATORS else 1)][::-1]
            varies = [bool(operand[:k].any()) for operand in operands]
            if not any(varies):
                form[k] = (FUNCTIONS | OPERATORS)[item](*(operand[k] for operand in operands))
            elif item in ("+", "-"):
                form = OPERATORS[item](*operands)
            elif item in ("*", "/") and not varies[1]:
                form = OPERATORS[item](operands[0], operands[1][k])
            elif item == "*" and not varies[0]:
                form = operands[0][k] * operands[1]
            else:
                return None
        stack.append(form)
    return stack.pop()


@dataclass(frozen=True, eq=False)
class Linear:
    """`matrix @ params + offsets`, for one set of parameters or for sets in columns."""

    matrix: Floats
    offsets: Floats | float = 0.0

    def __call__(self, params: Floats) -> Floats:
        sets = params.reshape(len(params), -1)
        finite = np.isfinite(sets)
        values = self.matrix @ np.where(finite, sets, 0) + np.reshape(self.offsets, (-1, 1))
        for place in np.flatnonzero(~finite.all(axis=1)):  # NaN or infinity spoils only the results that use it
            used = np.flatnonzero(self.matrix[:, place])
            with np.errstate(invalid="ignore"):
                values[used] += np.outer(self.matrix[used, place], np.where(finite[place], 0, sets[place]))
        return np.asarray(values.reshape(-1, *params.shape[1:]))


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """Called as a `Linear` is."""

    programs: tuple[Program, ...]

    def __call__(self, params: Floats) -> Floats:
        return np.array([run(program, params) for program in self.programs])


Function = Linear | Nonlinear


def function_of(programs: Sequence[Program], k: int) -> Function:
    with np.errstate(all="ignore"):
        forms = [form for program in programs if (form := _linear_form(program, k)) is not None]
    if len(forms) < len(programs):
        return Nonlinear(tuple(programs))
    table = np.array(forms)
    if not np.isfinite(table).all():
        raise ValueError("an expression divides by zero, or has a number that is not finite")
    return Linear(table[:, :k], table[:, k])
