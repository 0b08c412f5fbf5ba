"""The model in docs/architecture.md, built from the page's own code blocks, conforms."""

import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import test_conformance as conformance

import robustboot as rb
from robustboot._inference.entry_points import twin

ROOT = Path(__file__).parents[2]
FILE = re.compile(r"^\*\*\d\. `(.+?)`.*?^```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)  # a heading, and its code
BUILD = f"""
from Cython.Build import cythonize
from setuptools import Extension, setup

extension = Extension("cauchy.compiled", ["cauchy/compiled.pyx"], include_dirs=[{str(ROOT / "csrc")!r}])
directives = dict(language_level=3, cdivision=True, auto_pickle=False)
modules = cythonize(extension, include_path=[{str(ROOT / "src")!r}], compiler_directives=directives)
setup(ext_modules=modules, script_args=["build_ext", "--inplace"])
"""
CHECKS = [check for name, check in vars(conformance).items() if name.startswith("test_")]

pytestmark = pytest.mark.skipif(not (ROOT / "csrc").is_dir(), reason="the internal headers are in the source tree only")


@pytest.fixture(scope="module", autouse=True)
def cauchy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    (folder / "cauchy").mkdir()
    (folder / "cauchy/__init__.py").touch()
    for name, code in FILE.findall((ROOT / "docs/architecture.md").read_text("utf-8")):
        (folder / "cauchy" / name).write_text(code, "utf-8")
    command = [sys.executable, "-c", BUILD]
    built = subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": "-O0 -g0"}, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        function = importlib.import_module("cauchy.estimators").cauchy_location
        patch.setattr(rb, "cauchy_location", function, raising=False)
        patch.setattr(rb.reference, "cauchy_location", twin(function), raising=False)
        patch.setitem(conformance.MODELS, "cauchy", conformance.location("cauchy"))
        yield


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_it_conforms(check):
    if "api" in inspect.signature(check).parameters:
        check(rb, "cauchy")
        check(rb.reference, "cauchy")
    else:
        check("cauchy")


def test_its_docstrings_example_is_true(api):
    call, shown = re.search(r">>> (rb\..*)\n\s*(.*)", api.cauchy_location.__doc__).groups()
    assert repr(eval(call, {"rb": api})) == shown


def test_a_failed_fit_raises(api):
    with np.errstate(all="ignore"), pytest.raises(rb.FitError, match="NOT_FINITE") as raised:
        api.cauchy_location(np.ones(9))
    assert raised.value.status == rb.Status.NOT_FINITE
