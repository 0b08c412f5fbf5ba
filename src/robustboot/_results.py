"""What all results share: they never change, they compute on first use, and they pickle without their caches."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

# As in pyproject.toml. A copy that is run from its source, or frozen, has no metadata to give it.
VERSION = "0.1.0"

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


def check_version(pickled: str) -> str:
    """Pickles name this function, so it must never move."""
    if pickled != VERSION:
        from pickle import UnpicklingError

        raise UnpicklingError(
            f"this pickle is from another robustboot ({pickled}), and this one is {VERSION}. Pickles pass results "
            "between processes of one version; to keep a fit, use fit.save() and robustboot.load()"
        )
    return pickled


class VersionStamp:
    """Put first in a pickle, it refuses another version before anything else is looked up or built."""

    def __reduce__(self) -> tuple[Any, ...]:
        return check_version, (VERSION,)


def _blank(_: object, kind: type) -> object:
    """Nor may this one."""
    return object.__new__(kind)


class Result:
    """The base of frozen dataclasses."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _blank, (VersionStamp(), type(self)), (self.__getstate__(),)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # as it was before pickles were stamped
            check_version("an earlier version")
        self.__dict__.update({name: frozen(value) for name, value in state[0].items()})
