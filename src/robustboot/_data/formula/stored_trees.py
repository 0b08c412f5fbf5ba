"""A factor's tree, written to a file and read back. What is read is either within the fixed list, or trusted."""

import importlib
from types import ModuleType
from typing import Any

from robustboot._data.options import MAX_COLUMNS
from robustboot._data.storing import Trust
from robustboot._storage.labels import read_label, write_label
from robustboot._storage.record import Document, Record

from .expressions import Scope
from .trees import FUNCTIONS, TRANSFORMS, Call, Code, Constant, Transform, Tree, Variable

MAX_DEPTH = 64
MAX_NODES = 1000
MAX_TEXT = 1000  # characters in a constant, which every row may get a copy of
MAX_SPLINE_DEGREE = 20
EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")


def write_tree(tree: Tree) -> Document:
    branches = list(map(write_tree, tree.branches))
    match tree:
        case Variable(name):
            return {"column": name}
        case Constant(value):
            return {"constant": write_label(value)}
        case Call(function):
            return {"call": function, "of": branches}
        case Transform(function, options):
            return {"transform": function, "of": branches, **options}
    assert isinstance(tree, Code)
    modules = {name: value.__name__ for name, value in tree.scope.items() if isinstance(value, ModuleType)}
    needs = sorted(tree.scope.keys() - modules.keys())
    return {"python": tree.source, "of": branches, "names": tree.names, "modules": modules, "needs": needs}


def _read_options(record: Record, function: str) -> dict[str, Any]:
    if function == "scale":
        return {key: record[key].number() for key in ("center", "scale")}
    if function == "powers":
        return {"degree": record["degree"].whole(1, MAX_COLUMNS)}
    if function == "poly":
        alpha = record["alpha"].floats(None)
        record["alpha"].require(0 < len(alpha) <= MAX_COLUMNS, f"1 to {MAX_COLUMNS} numbers")
        return {"alpha": alpha, "norms": record["norms"].floats(len(alpha) + 1)}
    options: dict[str, Any] = {key: record[key].number() for key in ("lower_bound", "upper_bound")}
    knots = record["knots"].floats(None)
    record["knots"].require(len(knots) <= MAX_COLUMNS, f"at most {MAX_COLUMNS} numbers")
    options |= {"knots": knots, "extrapolation": record["extrapolation"].choice(EXTRAPOLATIONS)}
    if function == "bs":
        degree = record["degree"].whole(0, MAX_SPLINE_DEGREE)
        return options | {"degree": degree, "include_intercept": record["include_intercept"].flag()}
    n_columns = len(knots) + (1 if function == "cc" else 2)
    return options | {"constraints": record["constraints"].optional(lambda entry: entry.floats(None, n_columns))}


def _read_code(record: Record, trust: Trust, branches: tuple[Tree, ...]) -> Code:
    source, needs = record["python"].text(), record["needs"].texts()
    if not trust.trusted:
        raise ValueError(
            f"its formula has the Python code {source[:200]!r}, which predictions would run. If you trust whoever "
            "wrote the file, pass trusted=True"
        )
    if trust.context is None:
        return Code(source, (), {}, branches=branches)
    if absent := [name for name in needs if name not in trust.context]:
        given = ", ".join(f"{name!r}: {name}" for name in absent)
        raise ValueError(
            f"its formula uses {', '.join(absent)} from the program that fitted it; pass context={{{given}}}"
        )
    scope = Scope({name: trust.context[name] for name in needs})
    for name, module in record["modules"].entries().items():
        scope[name] = trust.context[name] if name in trust.context else importlib.import_module(module.text())
    return Code(source, record["names"].texts(len(branches), len(branches)), scope, branches=branches)


def _read_node(record: Record, trust: Trust, depth: int, alone: bool) -> Tree:
    """Only a node that stands `alone`, outside any call, may give several columns or levels."""
    record.require(depth < MAX_DEPTH, f"nested under {MAX_DEPTH} deep")
    if record.has("column"):
        return Variable(record["column"].text())
    if record.has("constant"):
        value = read_label(record["constant"])
        record.require(not isinstance(value, str | bytes) or len(value) <= MAX_TEXT, f"under {MAX_TEXT} characters")
        record.require(alone or not isinstance(value, tuple), "a single value")
        return Constant(value)
    is_code = record.has("python")
    branches = tuple(_read_node(entry, trust, depth + 1, is_code) for entry in record["of"].each(0, MAX_NODES))
    if is_code:
        return _read_code(record, trust, branches)
    tree: Tree
    if record.has("call"):
        function = record["call"].choice(FUNCTIONS)
        tree, n_arguments, nests = Call(function, branches=branches), FUNCTIONS[function][1], function != "C"
    else:
        function = record["transform"].choice(TRANSFORMS)
        tree, n_arguments = Transform(function, _read_options(record, function), branches=branches), 1
        nests = function == "scale"
    record.require(len(branches) == n_arguments, f"a call with {n_arguments} arguments")
    record.require(not all(isinstance(branch, Constant) for branch in branches), "a function of some column")
    record.require(alone or nests, "a whole factor, and no part of one")
    return tree


def read_tree(record: Record, trust: Trust) -> Tree:
    tree = _read_node(record, trust, 0, True)
    record.require(sum(1 for _ in tree.walk()) <= MAX_NODES, f"at most {MAX_NODES} operations")
    return tree
