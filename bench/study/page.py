"""A page under docs/, whose figures stand between `<!-- begin NAME -->` and `<!-- end NAME -->`."""

import platform
import time
from collections.abc import Iterable, Sequence

from ..speed.peers import rscript
from ..speed.report import processor, python_versions, rewrite, table


class Page:
    """Prints each table as it comes. The file changes only once the whole run has ended."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._blocks: dict[str, str] = {}
        self._targets: list[list[str]] = []
        self._started = time.perf_counter()

    def table(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> None:
        self._put(name, f"{table(list(columns), [list(map(str, row)) for row in rows])}\n\n{caption}".strip())

    def target(self, what: str, wanted: str, measured: str, met: bool | None) -> None:
        """`met` is None for a target that could not be measured."""
        self._targets.append([what, wanted, measured, "unproven" if met is None else "met" if met else "**missed**"])

    def target_range(self, what: str, values: Iterable[float], low: float, high: float, digits: int = 1) -> None:
        """A target that every one of `values` must meet."""
        values = list(values)
        self.target(what, f"{low:g} to {high:g}", span(values, digits), all(low <= value <= high for value in values))

    def finish(self, seed: int, fraction: float, workers: int) -> None:
        self.table("targets", ["target", "wanted", "measured", "verdict"], self._targets)
        size = "full size" if fraction == 1 else f"**{fraction:g} of the full size**"
        ours = (version for version in python_versions() if version.startswith(("robustboot", "numpy", "scipy")))
        peers = (version for version in rscript.versions() if version.startswith(("R ", "robustbase")))
        seconds = f", in {time.perf_counter() - self._started:.0f} s on {workers} workers" if fraction == 1 else ""
        self._put(
            "run",
            f"Run with seed {seed} at {size}{seconds}.\n"
            f"{processor()}; {', '.join([f'Python {platform.python_version()}', *ours, *peers])}.",
        )
        rewrite(self._name, self._blocks)

    def _put(self, name: str, block: str) -> None:
        self._blocks[name] = block
        print(f"## {name}\n\n{block}\n", flush=True)


def span(values: Iterable[float], digits: int = 1) -> str:
    """The least and the greatest, or the one figure to which both round."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:.{digits}f}" for value in (ordered[0], ordered[-1])))
