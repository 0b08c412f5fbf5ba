"""The Markdown that the benchmarks print, and put in the docs."""

import math
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

from robustboot import instruction_set

from .comparison import Agreement, Case, Job
from .peers import rscript

PYTHON_PACKAGES = ("robustboot", "numpy", "scipy", "statsmodels", "scikit-learn", "pylmrob")

DOCS = Path(__file__).parents[2] / "docs"


def rewrite(page: str, blocks: Mapping[str, str]) -> None:
    """Replace what stands between `<!-- begin NAME -->` and `<!-- end NAME -->` in a page of the docs."""
    path = DOCS / f"{page}.md"
    text = path.read_text(encoding="utf-8")
    for name, block in blocks.items():
        before, begin, rest = text.partition(f"<!-- begin {name} -->")
        _, end, after = rest.partition(f"<!-- end {name} -->")
        if not end:
            raise ValueError(f"{path} lacks the markers <!-- begin {name} --> and <!-- end {name} -->")
        text = f"{before}{begin}\n\n{block.strip()}\n\n{end}{after}"
    path.write_text(text, encoding="utf-8")


def header(*, quick: bool) -> str:
    versions = [f"Python {platform.python_version()}", *python_versions(), *rscript.versions()]
    lines = [
        *["- A quick run: fewer peers and shapes."] * quick,
        f"- Hardware: {processor()}, {os.cpu_count()} cores; {platform.system()}; our {instruction_set} kernels",
        f"- Versions: {', '.join(versions)}",
        "- One thread a side, except in `workers`. A ratio is the peer's best time over ours.",
    ]
    return "\n".join(lines) + "\n"


def job_table(job: Job, cases: Sequence[Case]) -> str:
    """A row for each peer of each case. The target applies to the first, which is the fastest."""
    rows = []
    for case in cases:
        ours = [case.label, _milliseconds(case.seconds)]
        verdict = _verdict(case.ratio, job.target_each, [case])
        if not case.peers:
            rows.append([*ours, "absent" if case.absent else "none", "", "", "", ""])
        for peer in case.peers:
            timing = [peer.name, _milliseconds(peer.seconds), _ratio(peer.seconds / case.seconds)]
            rows.append([*ours, *timing, verdict, _agreement(peer.agreement)])
            ours, verdict = ["", ""], ""
    columns = ["problem", "ours, ms", "peer", "peer, ms", "ratio", "target", "answers"]
    return f"### `{job.name}`: {job.title}\n\n{table(columns, rows)}\n"


def summary(results: Sequence[tuple[Job, Sequence[Case]]]) -> str:
    rows = []
    for job, cases in results:
        ratios = [case.ratio for case in cases if case.ratio is not None]
        if ratios:
            lowest, mean = min(ratios), geometric_mean(ratios)
            rows.append(
                [
                    f"`{job.name}`",
                    ", ".join(dict.fromkeys(case.peers[0].name for case in cases if case.peers)),
                    _ratio(lowest),
                    _verdict(lowest, job.target_each, cases),
                    _ratio(mean),
                    _verdict(mean, job.target_mean, cases),
                    _agreement(Agreement(all(case.agrees for case in cases))),
                ]
            )
    columns = ["job", "fastest peer", "lowest ratio", "target", "geometric mean", "target", "answers"]
    text = table(columns, rows)
    absent = sorted({peer for _, cases in results for case in cases for peer in case.absent})
    if absent:
        text += "\n\nAbsent peers, and how to install them:\n\n" + "\n".join(f"- {peer}" for peer in absent)
    return text


def _verdict(ratio: float | None, target: float | None, cases: Iterable[Case]) -> str:
    if ratio is None or target is None:
        return ""
    if ratio < target:
        return f"{target:g}x **missed**"
    # The absent peer might have been the fastest.
    return f"{target:g}x " + ("unproven" if any(case.absent for case in cases) else "met")


def _agreement(agreement: Agreement) -> str:
    if agreement.holds:
        return agreement.note or "agree"
    return f"**differ** {agreement.note}".strip()


def _three_digits(value: float) -> str:
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _milliseconds(seconds: float) -> str:
    return _three_digits(1000 * seconds)


def _ratio(ratio: float) -> str:
    return f"{_three_digits(ratio)}x"


def table(columns: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(map(len, cells)) for cells in zip(columns, *rows, strict=True)]
    lines = [columns, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def python_versions() -> Iterable[str]:
    for package in PYTHON_PACKAGES:
        try:
            yield f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            continue


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = fields.get("model name") or platform.processor() or platform.machine()
    vector_sets = [flag for flag in ("avx2", "avx512f") if flag in fields.get("flags", "").split()]
    return f"{name} ({', '.join(vector_sets)})" if vector_sets else name
