"""Small pictures for docs/images/."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..speed.report import DOCS

COLOURS = {"full": "#555555", "warm": "#0072b2", "frb": "#009e73", "fixed": "#d55e00"}
STYLE: Any = {"font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False}


@contextmanager
def picture(name: str, n_panels: int = 1, **shared: Any) -> Iterator[Any]:
    """Yields the axes of a row of panels, and then saves it."""
    with rc_context(STYLE):
        figure = Figure((7.2, 2.7), layout="constrained")
        yield figure.subplots(1, n_panels, **shared)
        (DOCS / "images").mkdir(exist_ok=True)
        figure.savefig(DOCS / "images" / f"papers-{name}.png", dpi=100, metadata={"Software": None})
