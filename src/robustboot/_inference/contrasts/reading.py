"""Contrasts and hypotheses, in any of the forms that users give, as a function of the parameters and its null value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from robustboot._data.arrays import read_numbers
from robustboot._data.names import Names, arrange, by_name
from robustboot._types import Floats

from ..intervals import read_null
from .expressions import Function, Linear, Program, Side, function_of, is_constant, run
from .nulls import stating
from .simultaneous import Family


class Heading(NamedTuple):
    """All of a table of results but its figures."""

    labels: Sequence[Any]
    null: Floats | None  # None if they are not to be tested
    title: str = ""
    label_name: str = "parameter"
    facts: Mapping[str, str] = {}
    notes: Sequence[str] = ()
    families: Sequence[Family] = ()


class Contrasts(NamedTuple):
    func: Function
    heading: Heading


class _Row(NamedTuple):
    label: str
    program: Program
    null: float | None  # if the text has an equals sign


def _equation(left: Side, right: Side) -> _Row:
    label = f"{left.text} = {right.text}"
    if is_constant(left.program):
        left, right = right, left
    if is_constant(right.program) and not is_constant(left.program):
        return _Row(label, left.program, float(run(right.program, np.zeros(0))))
    return _Row(label, (*left.program, *right.program, "-"), 0.0)


def _rows(sides: list[Side]) -> list[_Row]:
    """In "a = b = 0" each is compared with the number, and in "a = b = c" with the next."""
    if len(sides) == 1:
        return [_Row(*sides[0], None)]
    if is_constant(sides[-1].program):
        return [_equation(side, sides[-1]) for side in sides[:-1]]
    return [_equation(*pair) for pair in pairwise(sides)]


def _read_texts(texts: Sequence[str], names: Sequence[str]) -> list[_Row]:
    from .parsing import parse

    known = Names(names)
    rows = [row for text in texts for sides in parse(text, known) for row in _rows(sides)]
    for row in rows:
        if is_constant(row.program):
            raise ValueError(f"{row.label!r} has no parameter in it; a name that is a number goes in backticks")
        if row.null is not None and not np.isfinite(row.null):
            raise ValueError(f"the null value in {row.label!r} is not finite")
    return rows


def texts_in(given: Any) -> list[str] | None:
    """None if it is not text, or a list of texts."""
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable) or isinstance(given, Mapping) or hasattr(given, "columns"):
        return None
    return list(map(str, given)) if len(list(given)) and all(isinstance(text, str) for text in given) else None


def _written_out(weights: Floats, names: Sequence[str]) -> str | None:
    """None if it would be too long for a label."""
    used = np.flatnonzero(weights).tolist()
    if not 0 < len(used) <= 4:
        return None
    sizes = ["" if abs(weights[j]) == 1 else f"{abs(weights[j]):.4g} * " for j in used]
    text = " ".join(f"{'-' if weights[j] < 0 else '+'} {size}{names[j]}" for j, size in zip(used, sizes, strict=True))
    return text[2:] if weights[used[0]] > 0 else f"-{text[2:]}"


def _read_matrix(what: str, given: Any, names: Sequence[str]) -> tuple[Floats, list[str]]:
    """With a label for each row."""
    if not isinstance(given, Iterable):
        raise TypeError(f"{what} must be text that names parameters, or a matrix, not {given!r}")
    values, keys, index = read_numbers(what, given, max(len(names), 1000))
    if not values.size:
        raise ValueError(f"{what} is empty, so it restricts nothing")
    if isinstance(given, Mapping):
        matrix = by_name(names, values, keys or ())
    else:
        matrix = arrange(names, np.atleast_2d(values), index if values.ndim == 1 else keys)
    if matrix.shape[1:] != (len(names),) or not np.isfinite(matrix).all():
        raise ValueError(f"{what} must be finite, with {len(names)} columns; its shape is {matrix.shape}")
    if values.ndim == 2 and index is not None and all(isinstance(label, str) for label in index):
        return matrix, list(index)
    return matrix.copy(), [_written_out(row, names) or f"c{j + 1}" for j, row in enumerate(matrix)]


def read_labels(given: Any, default: Sequence[str] | int) -> tuple[str, ...]:
    """`default` may be only their number."""
    default = [f"f{j + 1}" for j in range(default)] if isinstance(default, int) else default
    if given is None:
        return tuple(default)
    labels = [given] if isinstance(given, str) else list(map(str, given))
    if len(labels) != len(default):
        raise ValueError(f"there are {len(default)} values, but there are {len(labels)} names")
    return tuple(labels)


def read_restrictions(
    what: str, given: Any, names: Sequence[str], null: Any, labels: Any = None
) -> tuple[Function, Floats, tuple[str, ...]]:
    """The function, its null value and its labels."""
    given = list(given) if isinstance(given, Iterator) else given
    func: Function
    if (texts := texts_in(given)) is None:
        matrix, default_labels = _read_matrix(what, given, names)
        func, nulls = Linear(matrix), np.zeros(len(matrix))
    else:
        rows = _read_texts(texts, names)
        if null is not None and any(row.null is not None for row in rows):
            raise ValueError("give the null value either after an equals sign or as null=, not both")
        func, default_labels = function_of([row.program for row in rows], len(names)), [row.label for row in rows]
        nulls = np.array([row.null or 0.0 for row in rows])
    labels = read_labels(labels, default_labels)
    nulls = nulls if null is None else read_null(null, labels)
    if not np.isfinite(nulls).all():
        raise ValueError(f"null must be finite, not {null!r}")
    return func, nulls, labels


def read_contrasts(given: Any, names: Sequence[str], null: Any, labels: Any) -> Contrasts:
    func, nulls, labels = read_restrictions("the contrast", given, names, null, labels)
    facts = stating(nulls) if nulls.any() or not isinstance(func, Linear) else {}
    return Contrasts(func, Heading(labels, nulls, "Contrasts", "contrast", facts))


def read_function(given: Any, names: Sequence[str]) -> tuple[Any, Sequence[str] | None]:
    """What `transform` takes, as a callable, with any names that it gives its results."""
    if isinstance(given, np.ufunc) and (given.nin, given.nout, given.signature) == (1, 1, None):  # so elementwise
        return given, [f"{given.__name__}({name})" for name in names]
    if callable(given):
        return given, None
    if (texts := texts_in(list(given.values()) if isinstance(given, Mapping) else given)) is None:
        raise TypeError(f"func must be a function of the parameters, or text that names them, not {given!r}")
    rows = _read_texts(texts, names)
    if equations := [row.label for row in rows if row.null is not None]:
        raise ValueError(
            f"{equations[0]!r} is a hypothesis, for test() or contrast(); transform() takes no equals sign"
        )
    labels = read_labels(given if isinstance(given, Mapping) else None, [row.label for row in rows])
    return function_of([row.program for row in rows], len(names)), labels


def require_independent(matrix: Floats) -> None:
    if np.linalg.matrix_rank(matrix / np.abs(matrix).max(axis=0).clip(1e-300)) < len(matrix):
        raise ValueError("the rows of the hypothesis are not independent")
