"""R's boot package, handed finished replicates and influence values."""

from ..comparison import Run
from ..problems import Floats
from . import rscript

KINDS = ("percentile", "basic", "normal", "bca")


def intervals(replicates: Floats, estimate: Floats, influence: Floats, kind: str) -> Run:
    inputs = {"replicates": replicates, "estimate": estimate, "influence": influence}
    return rscript.run("boot.ci", "boot", "boot_ci", kind=KINDS.index(kind) + 1, **inputs)
