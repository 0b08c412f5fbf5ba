"""The command line: choose jobs, run them, and print each one's table as it finishes."""

import argparse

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
    arguments = parser.parse_args()

    print(report.header(quick=arguments.quick), flush=True)
    results: dict[str, list[Case]] = {}
    for name in dict.fromkeys(arguments.only):
        job = JOBS[name]
        results[name] = list(job.cases(arguments.quick))
        print(report.job_table(job, results[name]), flush=True)
    print(report.summary([(JOBS[name], cases) for name, cases in results.items()]))
    return 0 if all(case.agrees for cases in results.values() for case in cases) else 1
