"""The Python inside a formula: which names it uses, and what those that are no columns stand for."""

import ast
import copy
import importlib
import inspect
import re
from collections import ChainMap
from collections.abc import Collection, Sized
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from .._errors import import_extra

PACKAGE = __name__.partition(".")[0]


@lru_cache(1024)
def names_in(expression: str) -> tuple[frozenset[str], frozenset[str]]:
    """The names of values, and those of functions. formulaic's own list misses x in center(x)."""
    quoted = {*re.findall(r"`([^`]*)`", expression)}
    try:
        nodes = list(ast.walk(ast.parse(re.sub(r"`[^`]*`", "()", expression).strip())))
    except SyntaxError:  # formulaic reports it
        return frozenset(quoted), frozenset()
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    called: dict[ast.AST, str] = {call.func: call.func.id for call in calls if isinstance(call.func, ast.Name)}
    quoted |= {str(getattr(name, "value", "")) for call in calls if called.get(call.func) == "Q" for name in call.args}
    values = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    return frozenset(quoted | values), frozenset(called.values())


def distinct(values: Any) -> list[Any]:
    pandas = import_extra("pandas", "formula")
    values = getattr(values, "__wrapped__", values)
    return list(pandas.unique(values if hasattr(values, "dtype") else np.asarray(values, object)).tolist())


def _categorical(data: Any, *contrasts: Any, levels: Any = None, **options: Any) -> Any:
    """formulaic's C(), but levels read 2 and not 2.0, and a value outside `levels` is an error."""
    if getattr(data, "dtype", None) == np.float64:
        values = np.asarray(data)
        if np.array_equal(whole := values.astype(np.int64), values):
            data = whole
        elif np.isnan(values).any():
            raise ValueError("what C() is given is NaN in some rows")
    if levels is not None and (outside := [value for value in distinct(data) if value not in list(levels)]):
        raise ValueError(f"the level {outside[0]!r} is not among those listed")
    return import_extra("formulaic.transforms", "formula").C(data, *contrasts, levels=levels, **options)


def _lag_over_gaps(*_: Any, **__: Any) -> None:
    raise ValueError("lag() would reach across the incomplete rows; make the lagged column first")


class Scope(dict[str, Any]):
    """The caller's functions, modules and constants that a formula uses, and no others, so that a fit pickles."""

    @classmethod
    def of_caller(cls, names: Collection[str], n_rows: int) -> "Scope":
        wanted = set(names) - import_extra("formulaic.transforms", "formula").TRANSFORMS.keys()
        frame = inspect.currentframe() if wanted else None
        while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == PACKAGE:
            frame = frame.f_back
        scope, visible = cls(), ChainMap() if frame is None else ChainMap(frame.f_locals, frame.f_globals)
        for name in wanted & visible.keys():
            value = visible[name]
            if callable(value) or isinstance(value, ModuleType):
                scope[name] = value
            elif isinstance(value, Sized) and getattr(value, "shape", None) != () and len(value) == n_rows:
                # It would not follow dropped rows, and would stand in for new ones.
                raise ValueError(f"the data have no column {name!r}; values for each row must be among the data")
            else:
                scope[name] = copy.deepcopy(value)
        return scope

    def context(self, has_gaps: bool) -> dict[str, Any]:
        return {**self, "C": _categorical} | ({"lag": _lag_over_gaps} if has_gaps else {})

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        return _restore_scope, ({name: value for name, value in self.items() if name not in modules}, modules)


def _restore_scope(values: dict[str, Any], modules: dict[str, str]) -> Scope:
    return Scope(values | {name: importlib.import_module(module) for name, module in modules.items()})
