"""The public estimators as plain functions: their twins on the reference engine, and what the package knows of each.

An entry point is written once. It takes its engine from the global name `ENGINE`, and hands that to whatever it calls.
"""

from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar, cast

from robustboot._solve.engines import COMPILED, REFERENCE
from robustboot._solve.protocol import Engine

from .groups.batch import GroupAnalysis

ENGINE = COMPILED

Function = TypeVar("Function", bound=Callable[..., Any])
# From an engine and all of an estimator's keyword options.
AnalysisMaker = Callable[[Engine, dict[str, Any]], GroupAnalysis]


class EntryPoint(NamedTuple):
    """What `validate`, `fit_groups` and the Cython API need to know of an estimator."""

    function: Callable[..., Any]
    compiled: Callable[..., Any]  # the same function or, for a twin, its original
    engine: Engine
    groups: AnalysisMaker | None


def entry_point(groups: AnalysisMaker | None = None) -> Callable[[Function], Function]:
    """Declare a function that returns a `Fit` as an estimator. With `groups`, `fit_groups` takes it too."""

    def declare(function: Function) -> Function:
        vars(function)["entry_point"] = EntryPoint(function, function, COMPILED, groups)
        return function

    return declare


def _reads_engine(code: CodeType) -> bool:
    return "ENGINE" in code.co_names or any(isinstance(c, CodeType) and _reads_engine(c) for c in code.co_consts)


def twin(function: Function) -> Function:
    """The same code, signature and docstring, with `ENGINE` meaning the reference engine.

    A copy and not a wrapper, so that neither function pays for the other, and warnings point at the caller of both.
    """
    if not _reads_engine(function.__code__):
        raise TypeError(f"{function.__name__} does not read ENGINE, so its twin would be no different")
    copy = FunctionType(function.__code__, function.__globals__ | {"ENGINE": REFERENCE}, closure=function.__closure__)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    copy.__doc__, copy.__annotations__ = function.__doc__, function.__annotations__
    copy.__module__ = "robustboot.reference"  # where pickle will look for it
    if entry := vars(function).get("entry_point"):
        vars(copy)["entry_point"] = entry._replace(function=copy, engine=REFERENCE)
    return cast(Function, copy)


def resolve(estimator: Any, options: dict[str, Any]) -> tuple[EntryPoint, tuple[Any, ...], dict[str, Any]]:
    """The entry point under any `functools.partial`, the arguments that those bind, and all the options given."""
    function = estimator
    arguments: tuple[Any, ...] = ()
    while isinstance(function, partial):
        arguments, options = function.args + arguments, function.keywords | options
        function = function.func
    entry = getattr(function, "entry_point", None)
    # functools.wraps copies the attribute to a wrapper, whose own code would then be skipped.
    if not isinstance(entry, EntryPoint) or entry.function is not function:
        raise TypeError(f"the estimator must be one of robustboot's, or a functools.partial of one, not {estimator!r}")
    return entry, arguments, options


def group_analysis(estimator: Any, options: dict[str, Any]) -> tuple[GroupAnalysis, dict[str, Any]]:
    """An estimator as it is applied to many data sets, and all its keyword options with their defaults filled in."""
    entry, arguments, options = resolve(estimator, options)
    name, defaults = entry.function.__name__, entry.function.__kwdefaults__ or {}
    if entry.groups is None:
        raise TypeError(f"the estimator must be one of those that can fit groups, such as a regression, not {name}")
    if arguments:
        raise TypeError(f"a partial of {name} may bind only keyword options here")
    if unknown := options.keys() - (defaults.keys() - {"axis"}):
        advice = "; pass it to the result's summary(), to_frame(), conf_int() or p_values()"
        raise TypeError(f"{name} has no option {min(unknown)!r} here{advice * (min(unknown) == 'covariance')}")
    return entry.groups(entry.engine, defaults | options), defaults | options
