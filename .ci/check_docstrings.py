"""Validate the docstrings of the public API with numpydoc. The checks are listed in pyproject.toml."""

import inspect
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import robustboot

MODULES = (robustboot, robustboot.datasets, robustboot.plots, robustboot.sklearn)
CHECKS = set(tomllib.loads(Path("pyproject.toml").read_text())["tool"]["numpydoc_validation"]["checks"])


def is_ours(member: object) -> bool:
    return getattr(member, "__module__", "").startswith("robustboot")


def public_objects() -> Iterator[tuple[str, object]]:
    """Functions and classes, and the methods and properties that a class has from this package."""
    for module in MODULES:
        for name in module.__all__:
            exported, path = getattr(module, name), f"{module.__name__}.{name}"
            if callable(exported):
                yield path, exported
            for member_name, member in inspect.getmembers(exported) if inspect.isclass(exported) else ():
                code = getattr(member, "fget", getattr(member, "compute", member))
                if not member_name.startswith("_") and inspect.isfunction(code) and is_ours(code):
                    yield f"{path}.{member_name}", member


def problems_of(path: str, member: object) -> Iterator[str]:
    sections = NumpyDocString(inspect.getdoc(member) or "")
    # A record documents its fields as attributes, and users do not call the constructor of a result or an enum.
    is_record = inspect.isclass(member) and not sections["Parameters"] and not hasattr(member, "get_params")
    for code, message in validate(path)["errors"]:
        if code in CHECKS and not (is_record and code == "PR01"):
            yield f"{path}: {code} {message}"
    if hasattr(member, "entry_point"):
        yield from (f"{path}: an estimator needs {name}" for name in ("References", "Examples") if not sections[name])


if __name__ == "__main__":
    sys.exit("\n".join(problem for public in public_objects() for problem in problems_of(*public)) or None)
