"""The examples in the manual and in the docstrings run."""

import doctest
import importlib
import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import robustboot

pytestmark = pytest.mark.full_chains

ROOT = Path(__file__).parent.parent
PACKAGE = Path(robustboot.__file__).parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text("utf-8"))
]
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch, capsys):
    """A text block straight after an example must be part of what that example prints."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {}
    for example in EXAMPLE.finditer(text):
        exec(compile(example[1], page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        if shown := re.match(r"\s*```text\n(.*?)^```", text[example.end() :], re.MULTILINE | re.DOTALL):
            assert shown[1] in printed
    plt.close("all")


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_docstring_examples(path):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    outcome = doctest.testmod(importlib.import_module(name))
    assert outcome.attempted
    assert not outcome.failed
