"""``python -m bench.coverage``"""

from ..study.command import run_study
from . import grid, mixtures, models, plans

if __name__ == "__main__":
    run_study(
        "coverage",
        "Measure how often the 95% intervals hold the truth, and rewrite the tables of docs/coverage.md.",
        [grid.run, models.run, mixtures.run, plans.run_kept_only, plans.run_dependent],
    )
