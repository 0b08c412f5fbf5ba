"""The rules of the layers that import-linter cannot check. Run from the repository's root.

It reads only .py files, so it sees no import or cimport in an extension module, and none of one. Nor does it see
a module use another package's private attributes.
"""

import ast
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path("src/robustboot")
IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([.\w]+)[ \t]+c?import[ \t]+(\([^)]*\)|.*)|c?import[ \t]+(robustboot[.\w]*))", re.MULTILINE
)
CONTRACTS = {
    c["type"]: c for c in tomllib.loads(Path("pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
}
DEPTH = {name.strip(" ()"): j for j, layer in enumerate(CONTRACTS["layers"]["layers"]) for name in layer.split("|")}
BUILDS_ON = {tuple(re.findall(r"_families\.(\w+)", line)) for line in CONTRACTS["independence"]["ignored_imports"]}
# A named tuple's methods, and the one field that `Fit` declares for its subclasses.
SHARED_NAMES = {"_replace", "_asdict", "_fields", "_make"}
INHERITED_NAMES = {"_fitted"}

Module = tuple[str, ...]  # its path below the package


def module_of(path: Path) -> Module:
    return path.relative_to(PACKAGE).with_suffix("").parts


def imports_of(path: Path) -> Iterator[Module]:
    for source, names, plain in IMPORT.findall(path.read_text("utf-8")):
        parts = tuple(filter(None, (source or plain).split(".")))
        if dots := len(source) - len(source.lstrip(".")):
            parts = ("robustboot", *module_of(path)[:-dots], *parts)
        if parts[0] == "robustboot":
            # Each name may itself be a module.
            yield from ((*parts[1:], name) for name in re.findall(r"\w+", names.partition("#")[0]) or [""])


def broken_rule(importer: Module, imported: Module) -> str | None:
    if importer[0] not in DEPTH or imported[0] not in DEPTH:  # the package's own __init__, or a name from it
        return None
    if importer[0] != imported[0] and DEPTH[imported[0]] <= DEPTH[importer[0]]:
        return "a layer imports only those below it"
    across_families = importer[0] == imported[0] == "_families" and importer[1] != imported[1]
    if across_families and (importer[1], imported[1]) not in BUILDS_ON:
        return "the families are independent"
    is_kernel = imported[0] == "_kernels" and imported[1] != "parallel"  # which is plain Python, for Ctrl-C
    if "reference" in importer[1:-1] and (is_kernel or "compiled" in imported):
        return "the reference uses no compiled code"
    return None


def import_problems() -> Iterator[str]:
    for path in sorted(path for suffix in ("py", "pyi", "pyx", "pxd") for path in PACKAGE.rglob(f"*.{suffix}")):
        for imported in imports_of(path):
            if rule := broken_rule(module_of(path), imported):
                yield f"{path} imports {'.'.join(imported)}, but {rule}"


def package_of(path: Path) -> Module:
    """A layer, a family, or a module at the top."""
    module = module_of(path)
    return module[:2] if module[0] == "_families" else module[:1]


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__") and name not in SHARED_NAMES


def members_of(tree: ast.AST) -> Iterator[str]:
    """What its classes define, in their bodies or by assigning to `self`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr
        for statement in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(statement, ast.FunctionDef):
                yield statement.name
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                yield from (n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)


def privacy_problems() -> Iterator[str]:
    trees = {path: ast.parse(path.read_text("utf-8")) for path in sorted(PACKAGE.rglob("*.py"))}
    members = defaultdict(set)
    for path, tree in trees.items():
        members[package_of(path)].update(members_of(tree))
    for path, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and is_private(node.attr):
                inherited = node.attr in INHERITED_NAMES and ast.unparse(node.value) == "self"
                if not inherited and node.attr not in members[package_of(path)]:
                    yield f"{path}:{node.lineno} uses {node.attr}, which is private to another package"


if __name__ == "__main__":
    sys.exit("\n".join([*import_problems(), *privacy_problems()]) or None)
