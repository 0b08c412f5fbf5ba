"""What all results share: they never change, they compute on first use, and they pickle without their caches."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

Value = TypeVar("Value")


def frozen(value: Value) -> Value:
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    return value


class lazy(Generic[Value]):
    """A cached property that makes its array read-only.

    Unlike the standard one on Python 3.11, it holds no lock shared by all instances, which would stall
    threads and could hang a forked child.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...
    def __get__(self, instance: object, owner: type) -> "Value | Self":
        if instance is None:
            return self
        value = instance.__dict__[self.compute.__name__] = frozen(self.compute(instance))
        return value


class Result:
    """The base of frozen dataclasses."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: frozen(value) for name, value in state.items()})
