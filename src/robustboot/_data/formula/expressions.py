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
from typing import Any, NamedTuple

PACKAGE = __name__.partition(".")[0]


class Expression(NamedTuple):
    values: frozenset[str]  # names
    functions: frozenset[str] = frozenset()
    compared: tuple[str, ...] = ()  # the source of each side of a comparison
    orderings: tuple[tuple[str, ...], ...] = ()  # that of all the sides of each <, <=, > or >=


@lru_cache(1024)
def scan(source: str) -> Expression:
    """formulaic's own list of names needs them all to be defined already."""
    nodes = list(ast.walk(ast.parse(re.sub(r"`([^`]*)`", lambda name: f"Q({name[1]!r})", source), mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    called: dict[ast.AST, str] = {call.func: call.func.id for call in calls if isinstance(call.func, ast.Name)}
    values = {str(getattr(name, "value", "")) for call in calls if called.get(call.func) == "Q" for name in call.args}
    values |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    comparisons = [node for node in nodes if isinstance(node, ast.Compare)]
    sides = [side for node in comparisons for side in (node.left, *node.comparators)]
    orderings = [
        tuple(map(ast.unparse, (node.left, *node.comparators)))
        for node in comparisons
        if isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
    ]
    compared = [ast.unparse(side) for side in sides if not isinstance(side, ast.Constant)]
    return Expression(frozenset(values), frozenset(called.values()), tuple(compared), tuple(orderings))


class Scope(dict[str, Any]):
    """The caller's functions, modules and constants that a formula uses, and no others, so that a fit pickles."""

    @classmethod
    def of_caller(cls, values: Collection[str], functions: Collection[str], n_rows: int) -> "Scope":
        frame = inspect.currentframe()
        while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == PACKAGE:
            frame = frame.f_back
        scope, visible = cls(), ChainMap() if frame is None else ChainMap(frame.f_locals, frame.f_globals)
        for name in filter(visible.__contains__, {*values, *functions}):
            value = visible[name]
            if callable(value) or isinstance(value, ModuleType):
                scope[name] = value
            elif name not in values:  # such as a logger called log, which the formula cannot mean to call
                continue
            elif isinstance(value, Sized) and getattr(value, "shape", None) != () and len(value) == n_rows:
                # It would stand in for the values of new rows.
                raise ValueError(f"the data have no column {name!r}; values for each row must be among the data")
            else:
                scope[name] = copy.deepcopy(value)
        return scope

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {name: value.__name__ for name, value in self.items() if isinstance(value, ModuleType)}
        return _restore_scope, ({name: value for name, value in self.items() if name not in modules}, modules)


def _restore_scope(values: dict[str, Any], modules: dict[str, str]) -> Scope:
    return Scope(values | {name: importlib.import_module(module) for name, module in modules.items()})
