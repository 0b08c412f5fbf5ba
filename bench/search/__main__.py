"""``python -m bench.search``"""

from ..study.command import run_study
from . import misses

if __name__ == "__main__":
    run_study(
        "search",
        "Count the fits that follow outliers although a lower objective exists, and rewrite docs/search.md's tables.",
        [misses.run_shifted, misses.run_patterns],
    )
