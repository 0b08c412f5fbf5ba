"""``python -m bench.migrating``"""

import argparse
import io
import sys
import warnings
from contextlib import redirect_stdout

import matplotlib

from ..speed.peers import rscript
from . import bullets, rows
from .page import Line, Verdict, read_page

CHECKS = rows.CHECKS | bullets.CHECKS


def verdicts_on(line: Line) -> list[Verdict]:
    if line.key not in CHECKS:
        return [Verdict(False, "no check")]
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):  # statsmodels prints
            verdicts = list(CHECKS[line.key](line))
    except Exception as error:
        return [Verdict(False, f"{type(error).__name__}: {error}")]
    return verdicts + [Verdict(False, f"{call} was not run") for call in line.not_run.values()]


def main() -> int:
    argparse.ArgumentParser(
        prog="python -m bench.migrating",
        description="Run each row and bullet of docs/migrating.md. Exit with 1 if one is untrue or has no check.",
    ).parse_args()
    installed = {version.split()[0] for version in rscript.versions()}
    if absent := [f"r-{name.lower()}" for name in rscript.PACKAGES if name not in installed]:
        sys.exit(
            f"R's packages are absent. Install them with `micromamba install -c conda-forge {' '.join(absent)}`, "
            "and put Rscript on PATH or name it in RSCRIPT."
        )
    matplotlib.use("agg")
    print(", ".join(rscript.versions()))
    lines, n_failed = read_page(), 0
    for line in lines:
        verdicts = verdicts_on(line)
        faults = [verdict for verdict in verdicts if not verdict.holds]
        n_failed += bool(faults)
        details = "; ".join(verdict.text for verdict in faults or verdicts)
        print(f"{'FAIL' if faults else 'ok  '} {line.key}: {details}", flush=True)
    for key in sorted(CHECKS.keys() - {line.key for line in lines}):
        n_failed += 1
        print(f"FAIL {key}: not on the page")
    print(f"{len(lines)} rows and bullets, {n_failed} failed")
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main())
