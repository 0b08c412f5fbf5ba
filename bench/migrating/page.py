"""The page's rows and bullets, the means to run their calls, and the verdicts on them."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.stats
from numpy.typing import ArrayLike
from sklearn.mixture import GaussianMixture
from statsmodels.api import OLS, RLM, robust
from statsmodels.miscmodels.tmodel import TLinearModel
from statsmodels.robust.resistant_linear_model import RLMDetS, RLMDetSMM

import robustboot as rb
from robustboot import plots

from ..speed.peers import rscript
from ..speed.problems import Floats

PAGE = Path(__file__).parents[2] / "docs" / "migrating.md"
CALLABLES = (GaussianMixture, OLS, RLM, RLMDetS, RLMDetSMM, TLinearModel)
PEERS = {peer.__name__: peer for peer in (*CALLABLES, robust.norms.TukeyBiweight, robust.scale.HuberScale)}
PEERS |= {"robust": robust, "scipy": scipy}
OURS = {name: getattr(rb, name) for name in rb.__all__} | {"plots": plots}


class Data:
    """A data set under the page's names, in Python and in R. `x` is the first column of `X`."""

    def __init__(self, X: Floats, y: Floats):
        self.X, self.y, self.x = X, y, X[:, 0]
        self.X1 = np.column_stack([np.ones(len(y)), X])
        self.d = pd.DataFrame({"x": self.x, "y": y})


def _r_vector(values: ArrayLike) -> str:
    return "c(" + ",\n".join(map(repr, np.ravel(values, order="F").tolist())) + ")"


def in_r(code: str, data: Data, **vectors: ArrayLike) -> list[Floats]:
    """Run `code`, which ends in a list. Each of its elements comes back flat, by columns."""
    script = [
        *(f"suppressPackageStartupMessages(library({name}))" for name in rscript.PACKAGES),
        *(f"{name} <- {_r_vector(values)}" for name, values in {"X": data.X, "y": data.y, **vectors}.items()),
        "X <- matrix(X, length(y)); X1 <- cbind(1, X); x <- X[, 1]; d <- data.frame(x, y)",
        "set.seed(1); pdf(NULL)",
        f"invisible(capture.output(answer <- {{ {code} }}))",
        r'for (part in answer) cat(sprintf("%.17g", as.numeric(unlist(part))), "\n")',
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "call.R")
        path.write_text("\n".join(script), "utf-8")
        return [np.array(line.split(), dtype=np.float64) for line in rscript.execute(path).splitlines()]


class Verdict(NamedTuple):
    holds: bool
    text: str


def _gap(theirs: ArrayLike, ours: ArrayLike) -> float:
    """The largest relative difference. Values under a thousandth of the largest count as that large."""
    theirs, ours = np.ravel(theirs), np.ravel(ours)
    if theirs.shape != ours.shape:
        raise ValueError(f"{theirs.size} numbers against {ours.size}")
    return float(np.max(np.abs(theirs - ours) / np.abs(ours).clip(1e-3 * np.abs(ours).max())))


def same(what: str, theirs: ArrayLike, ours: ArrayLike, tolerance: float) -> Verdict:
    gap = _gap(theirs, ours)
    return Verdict(gap <= tolerance, f"{what} off by {gap:.1g} (at most {tolerance:g})")


def differs(what: str, theirs: ArrayLike, ours: ArrayLike, least: float) -> Verdict:
    gap = _gap(theirs, ours)
    return Verdict(gap >= least, f"{what} off by {gap:.1g} (at least {least:g})")


@dataclass
class Line:
    """A row, known by robustboot's call in it, or a bullet, known by its bold words."""

    key: str
    text: str
    calls: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.not_run = dict(self.calls)

    def _take(self, column: str) -> str:
        self.not_run.pop(column, None)
        return self.calls[column]

    def r(self, data: Data, parts: str, before: str = "", **vectors: ArrayLike) -> list[Floats]:
        """Run the R cell, and return `parts` of its result, `it`."""
        return in_r(f"{before}\nit <- {self._take('r')}\nlist({parts})", data, **vectors)

    def peer(self, data: Data, **names: Any) -> Any:
        return eval(self._take("peer"), PEERS | vars(data) | names)

    def ours(self, data: Data, **names: Any) -> Any:
        return eval(self._take("ours"), OURS | vars(data) | names)

    def says(self, words: str) -> Verdict:
        """Whether the bullet holds these words, which the caller makes from what it measured."""
        return Verdict(bool(re.search(rf"(?<![\d.-]){re.escape(words)}(?!\d)", self.text)), f'"{words}"')


def read_page() -> list[Line]:
    text = re.sub(r"\n +", " ", PAGE.read_text("utf-8"))
    text = re.sub(r"^\|.*\n\|[-|: ]+$", "", text, flags=re.MULTILINE)  # the tables' heads
    lines = []
    for line in text.splitlines():
        if line.startswith("|"):
            cells = [cell.strip(" `") for cell in line.split("|")[1:-1]]
            calls = {column: cell for column, cell in zip(("r", "peer", "ours"), cells, strict=True) if cell}
            lines.append(Line(cells[-1], line, calls))
        elif line.startswith(("- ", "* ")):
            bold = re.search(r"\*\*(.+?)[.:]?\*\*", line)
            lines.append(Line(bold[1] if bold else line, line))
    return lines
