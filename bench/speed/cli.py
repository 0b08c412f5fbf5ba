"""The command line: choose jobs, run them, and print each one's table as it finishes."""

import argparse
import os

from . import report
from .comparison import Case
from .jobs import JOBS


def main() -> int:
    """Return 1 if an answer differed from a peer's. A missed target is only reported."""
    parser = argparse.ArgumentParser(
        prog="python -m bench.speed",
        description="Time robustboot beside its peers, one thread each, and print the ratios as Markdown.",
    )
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--quick", action="store_true", help="only the fastest peer, and no large shapes")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/speed.md")
    arguments = parser.parse_args()

    header = report.header(quick=arguments.quick)
    print(header, flush=True)
    results: dict[str, list[Case]] = {}
    tables = []
    for name in dict.fromkeys(arguments.only):
        results[name] = list(JOBS[name].cases(arguments.quick))
        tables.append(report.job_table(JOBS[name], results[name]))
        print(tables[-1], flush=True)
    summary = report.summary([(JOBS[name], cases) for name, cases in results.items()])
    print(f"### Summary, against the fastest peer of each problem\n\n{summary}")
    if arguments.write and (forced := os.environ.get("ROBUSTBOOT_ISA")):
        report.rewrite("speed", {forced: summary})
    elif arguments.write:
        report.rewrite("speed", {"run": header, "summary": summary, "jobs": "\n".join(tables)})
    return 0 if all(case.agrees for cases in results.values() for case in cases) else 1
