"""From a fitted factor's text to its tree. This runs as a fit is saved, on the user's own formula."""

import ast
import builtins
from collections import ChainMap
from contextlib import suppress
from typing import Any

import numpy as np
from formulaic.utils.code import format_expr, sanitize_variable_names

from robustboot._storage.labels import as_stored

from .expressions import Scope
from .factors import Evaluator, is_column
from .transforms import CORRECTED
from .trees import FUNCTIONS, Call, Code, Constant, Transform, Tree, Variable

OPERATORS: dict[type, str] = {
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.USub: "negative", ast.Invert: "not"},
}
# The leading parameters of each transform that learns from the data.
PARAMETERS = {
    **dict.fromkeys(("center", "scale", "standardize"), ("data",)),
    "bs": ("data", "df", "knots", "degree", "include_intercept", "lower_bound", "upper_bound", "extrapolation"),
    **dict.fromkeys(
        ("cr", "cs", "cc"),
        ("data", "df", "knots", "lower_bound", "upper_bound", "constraints", "cyclic", "extrapolation"),
    ),
    "poly": ("x", "degree", "raw"),
}
# By identity, so that a caller's own `log` is not taken for NumPy's, and NumPy's is known under any name.
KNOWN = {id(function): name for name, (function, _) in FUNCTIONS.items()}
KNOWN |= {id(CORRECTED[name]): name for name in (*PARAMETERS, "I", "Q")} | {id(abs): "abs"}


class Translator:
    def __init__(self, evaluator: Evaluator, factor: Any) -> None:
        self.evaluator, inputs = evaluator, evaluator.inputs(factor)
        self.visible = ChainMap(evaluator.scope, CORRECTED, vars(builtins))
        self.columns = {name: name for name in inputs}  # by the names that they have in the source
        aliases: dict[str, str] = {}
        self.source = sanitize_variable_names(factor.expr, {**CORRECTED, **evaluator.scope, **inputs}, aliases)
        self.columns |= aliases

    def _value(self, node: ast.expr) -> Any:
        """Of an expression without columns."""
        return eval(compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval"), dict(self.visible))

    def _function(self, node: ast.expr) -> Any:
        """What a name, or a dotted one, stands for."""
        if isinstance(node, ast.Attribute):
            return getattr(self._function(node.value), node.attr, None)
        return self.visible.get(node.id) if isinstance(node, ast.Name) and node.id not in self.columns else None

    def _called(self, node: ast.AST) -> str | None:
        return KNOWN.get(id(self._function(node.func))) if isinstance(node, ast.Call) else None

    def _has_columns(self, node: ast.expr) -> bool:
        return any(getattr(part, "id", None) in self.columns or self._called(part) == "Q" for part in ast.walk(node))

    def _transform(self, name: str, node: ast.Call) -> Tree:
        state = self.evaluator.state[format_expr(node)]
        given = dict(zip(PARAMETERS[name], node.args, strict=False)) | {
            keyword.arg: keyword.value for keyword in node.keywords
        }

        def option(key: str, default: Any) -> Any:
            return self._value(given[key]) if key in given else default

        options: dict[str, Any]
        branches = (self.translate(given[PARAMETERS[name][0]]),)
        if name == "poly":
            if option("raw", False):
                return Transform("powers", {"degree": int(option("degree", 1))}, branches=branches)
            alpha, norms = (
                np.array([by_degree[k] for k in sorted(by_degree)]) for by_degree in (state["alpha"], state["norms2"])
            )
            return Transform("poly", {"alpha": alpha, "norms": norms}, branches=branches)
        if name in ("center", "scale", "standardize"):
            options = {
                key: float(default if state[key] is None else state[key])
                for key, default in (("center", 0), ("scale", 1))
            }
            return Transform("scale", options, branches=branches)
        options = {key: float(state[key]) for key in ("lower_bound", "upper_bound")}
        if name == "bs":
            degree = int(option("degree", 3))
            options |= {"degree": degree, "include_intercept": bool(option("include_intercept", False))}
            n_outer, extrapolation = degree + 1, option("extrapolation", "raise")
        else:
            constraints = state["constraints"]
            options["constraints"] = None if constraints is None else np.asarray(constraints, np.float64)
            name, n_outer, extrapolation = "cc" if state["cyclic"] else "cr", 1, option("extrapolation", "extend")
        options |= {"knots": np.array(state["knots"][n_outer:-n_outer], np.float64), "extrapolation": extrapolation}
        return Transform(name, options, branches=branches)

    def _special(self, node: ast.AST) -> Tree | None:
        """A column, or a call whose meaning its text alone does not give."""
        if isinstance(node, ast.Name) and node.id in self.columns:
            return Variable(self.columns[node.id])
        if isinstance(node, ast.Call) and (name := self._called(node)) in (*PARAMETERS, "Q"):
            return Variable(self._value(node.args[0])) if name == "Q" else self._transform(str(name), node)
        return None

    def _operation(self, node: ast.expr) -> tuple[str | None, list[ast.expr]]:
        match node:
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return OPERATORS.get(type(op)), [left, right]
            case ast.UnaryOp(sign, operand):
                return "I" if isinstance(sign, ast.UAdd) else OPERATORS.get(type(sign)), [operand]
            case ast.Call(_, arguments, []) if not any(isinstance(argument, ast.Starred) for argument in arguments):
                return self._called(node), arguments
        return None, []

    def _code(self, node: ast.expr) -> Tree:
        """With its columns, constants and fitted transforms as branches."""
        special, visible, state = self._special, self.visible, self.evaluator.state
        branches, scope = dict[str, Tree](), Scope()
        for name in {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} - self.columns.keys():
            if name in self.evaluator.scope and visible[name] is not CORRECTED.get(name):
                if constant := _constant(visible[name]):
                    branches[name] = constant
                else:
                    scope[name] = visible[name]

        class Outline(ast.NodeTransformer):
            def visit(self, part: ast.AST) -> ast.AST:
                if (tree := special(part)) is not None:
                    name = part.id if isinstance(part, ast.Name) else f"_part{len(branches)}_"
                    branches[name] = tree
                    return ast.Name(name)
                if isinstance(part, ast.Call) and state.get(format_expr(part)):
                    raise ValueError(f"{ast.unparse(part.func)} keeps a state of its own")
                return self.generic_visit(part)

        source, names = ast.unparse(Outline().visit(node)), tuple(sorted(branches))
        return Code(source, names, scope, branches=tuple(branches[name] for name in names))

    def translate(self, node: ast.expr, outermost: bool = False) -> Tree:
        if (tree := self._special(node)) is not None:
            return tree
        if not self._has_columns(node):
            return _constant(self._value(node)) or self._code(node)
        if outermost and isinstance(node, ast.Call) and self._called(node) == "C" and node.args:
            # Its contrasts and levels are in the coding.
            return Call("C", branches=(self.translate(node.args[0]),))
        name, arguments = self._operation(node)
        if name == "I" and len(arguments) == 1:
            return self.translate(arguments[0])
        if name in FUNCTIONS and name != "C" and FUNCTIONS[name][1] == len(arguments):
            branches = tuple(
                self.translate(ast.parse(ast.unparse(argument), mode="eval").body) for argument in arguments
            )
            if all(map(_is_one_plain_column, branches)):
                return Call(name, branches=branches)
        return self._code(node)


def _is_one_plain_column(tree: Tree) -> bool:
    if isinstance(tree, Constant):
        return not isinstance(tree.value, tuple)
    return not isinstance(tree, Code) and not (isinstance(tree, Transform) and tree.function != "scale")


def _constant(value: Any) -> Constant | None:
    with suppress(ValueError):
        return Constant(as_stored(value))
    return None


def tree_of(evaluator: Evaluator, factor: Any) -> Tree:
    if evaluator.trees is not None:
        return evaluator.trees[factor.expr]
    if is_column(factor):
        return Variable(factor.expr)
    translator = Translator(evaluator, factor)
    return translator.translate(ast.parse(translator.source, mode="eval").body, outermost=True)
