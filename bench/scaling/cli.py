"""The command line: choose calls, measure them, and print a table for each kind of growth and one for Ctrl-C."""

import argparse
import gc
import importlib
import warnings
from collections.abc import Iterable

import robustboot as rb

from ..speed.report import table
from . import growth, interrupts
from .calls import CASES, uncovered
from .problems import Size

DESCRIPTION = """Run every public call at a usual size and at ten times that, and compare the growth of its time and
peak memory with what the job needs. Then send Ctrl-C to the long calls. Exit with 1 if a bound is missed."""
# Loaded on first use, which no call should be charged for.
LATE_IMPORTS = "formulaic polars narwhals.stable.v2 scipy.optimize scipy.sparse.linalg robustboot.reference"


def _warm_up() -> None:
    for module in LATE_IMPORTS.split():
        importlib.import_module(module)
    data = rb.datasets.stackloss()
    rb.plots.residuals(rb.mm_regression(data.X, data.y)).figure.canvas.draw()
    gc.freeze()  # or a collection in a child would copy the parent's pages


def _report(title: str, columns: list[str], results: Iterable[tuple[list[str], str]]) -> list[bool]:
    rows = [[*cells, f"**{missed}**" if missed else "met"] for cells, missed in results]
    if rows:
        print(f"### {title}\n\n{table(columns, rows)}\n", flush=True)
    return [row[-1] == "met" for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=DESCRIPTION)
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="TEXT",
        help=f"the lines whose setup, call or table holds every TEXT; the tables are {', '.join(Size._fields)}, ctrl-c",
    )
    only = parser.parse_args().only

    def wanted(*texts: str) -> bool:
        return all(part in " ".join(texts) for part in only)

    warnings.simplefilter("ignore", rb.ConvergenceWarning)
    _warm_up()
    met = []
    for field in Size._fields:
        cases = [case._replace(calls=[c for c in case.calls if wanted(field, case.setup, c)]) for case in CASES]
        pairs = [(case, axis) for case in cases for axis in case.axes if case.calls and axis.field == field]
        results = (result for pair in pairs for result in growth.measure(*pair))
        met += _report(f"Ten times the {field.replace('_', ' ')}", growth.COLUMNS, results)
    long_calls = [long for long in interrupts.LONG_CALLS if wanted("ctrl-c", long.setup, long.call)]
    met += _report("Ctrl-C", interrupts.COLUMNS, map(interrupts.measure, long_calls))
    if not met:
        parser.error(f"no call matches {only}")
    missing = uncovered()
    print(f"{sum(met)} of {len(met)} met their bounds. Public calls not covered: {', '.join(missing) or 'none'}.")
    return 0 if all(met) and not missing else 1
