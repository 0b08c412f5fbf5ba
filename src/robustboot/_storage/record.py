"""A part of a file's document. Nothing comes out of it until its type and its shape have been checked."""

import math
import reprlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from robustboot._types import Flags, Floats, Integers

Document = dict[str, Any]  # to be written: whatever JSON holds, and arrays
Value = TypeVar("Value")

ARRAY_TYPES = {"float64": "<f8", "int64": "<i8", "bool": "u1"}
MAX_WHOLE = 2**63 - 1


class DamagedError(ValueError):
    def __str__(self) -> str:
        return f"it is damaged: {self.args[0]}"


@dataclass
class Arrays:
    data: bytes
    allowance: int  # of the bytes still to be handed out, since many arrays may refer to the same ones


@dataclass(frozen=True)
class Record:
    value: Any
    arrays: Arrays
    place: str = ""

    def fault(self, problem: str) -> DamagedError:
        return DamagedError(f"{self.place.lstrip('.') or 'the document'} {problem}")

    def require(self, holds: object, wanted: str) -> None:
        if not holds:
            raise self.fault(f"must be {wanted}")

    @contextmanager
    def checking(self) -> Iterator[None]:
        """For code that makes something of this record's values, and has checks of its own."""
        try:
            yield
        except (ValueError, TypeError, LookupError, ArithmeticError, NotImplementedError) as error:
            raise self.fault(f"is not valid ({error})") from error

    def _of_type(self, kind: type[Value], wanted: str) -> Value:
        if type(self.value) is not kind:
            raise self.fault(f"must be {wanted}, not {reprlib.repr(self.value)}")
        return self.value

    def has(self, key: str) -> bool:
        return key in self._of_type(dict, "an object")

    def __getitem__(self, key: str) -> "Record":
        if not self.has(key):
            raise self.fault(f"lacks {key!r}")
        return Record(self.value[key], self.arrays, f"{self.place}.{key[:40]}")

    def optional(self, read: Callable[["Record"], Value]) -> Value | None:
        return None if self.value is None else read(self)

    def entries(self) -> dict[str, "Record"]:
        return {key: self[key] for key in self._of_type(dict, "an object")}

    def each(self, least: int = 0, most: int = MAX_WHOLE) -> list["Record"]:
        values = self._of_type(list, "a list")
        self.require(least <= len(values) <= most, f"a list of {least} to {most} entries, not {len(values)}")
        return [Record(value, self.arrays, f"{self.place}[{j}]") for j, value in enumerate(values)]

    def flag(self) -> bool:
        return self._of_type(bool, "true or false")

    def text(self) -> str:
        return self._of_type(str, "text")

    def texts(self, least: int = 0, most: int = MAX_WHOLE) -> tuple[str, ...]:
        return tuple(entry.text() for entry in self.each(least, most))

    def choice(self, choices: Collection[str]) -> str:
        if self.text() not in choices:
            raise self.fault(f"must be one of {reprlib.repr(list(choices))}, not {reprlib.repr(self.value)}")
        return self.text()

    def whole(self, least: int = 0, most: int = MAX_WHOLE) -> int:
        number = self._of_type(int, "a whole number")
        self.require(least <= number <= most, f"from {least} to {most}")
        return number

    def number(self) -> float:
        if type(self.value) is int:
            return float(self.whole(-MAX_WHOLE))
        return float(self.value) if self.value in ("nan", "inf", "-inf") else self._of_type(float, "a number")

    def positive(self) -> float:
        self.require(0 < self.number() < math.inf, "positive and finite")
        return self.number()

    def _array(self, kind: str, wanted: tuple[int | None, ...]) -> Any:
        """A read-only view. None stands for any length."""
        self["type"].choice([kind])
        data, dtype = self.arrays.data, np.dtype(ARRAY_TYPES[kind])
        shape = tuple(length.whole(0, 2**31) for length in self["shape"].each(len(wanted), len(wanted)))
        if any(length not in (None, found) for length, found in zip(wanted, shape, strict=True)):
            raise self.fault(f"must have the shape {wanted}, not {shape}".replace("None", "any"))
        # An empty array's other lengths cost the file nothing, but whatever is made to match them would cost memory.
        offset, size = self["offset"].whole(0, len(data)), math.prod(shape) * dtype.itemsize
        self.require(offset % 8 == 0 and offset + size <= len(data), "within the file's arrays")
        self.arrays.allowance -= math.prod(length or 1 for length in shape) * dtype.itemsize
        if self.arrays.allowance < 0:
            raise ValueError("its arrays would take more memory than max_bytes; if you expect that, raise it")
        return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)

    def floats(self, *shape: int | None) -> Floats:
        return np.asarray(self._array("float64", shape), np.float64)

    def finite(self, *shape: int | None) -> Floats:
        values = self.floats(*shape)
        self.require(np.isfinite(values).all(), "finite")
        return values

    def flags(self, length: int) -> Flags:
        return np.asarray(self._array("bool", (length,)) != 0)

    def integers(self, length: int | None) -> Integers:
        return np.asarray(self._array("int64", (length,)), np.int64)

    def places(self, size: int, length: int | None = None, least: int = 0) -> Integers:
        """Indices into something of this size."""
        values = self.integers(length)
        self.require(((least <= values) & (values < size)).all(), f"from {least} to {size - 1}")
        return values
