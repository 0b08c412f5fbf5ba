"""``python -m bench.coverage``"""

from ..study.command import run_study
from . import comparisons, grid, hard, mixtures, models, plans, random_designs, spread

if __name__ == "__main__":
    run_study(
        "coverage",
        "Measure how often the 95% intervals hold the truth, and rewrite the tables of docs/coverage.md.",
        [
            random_designs.run,
            hard.run_intervals,
            hard.run_tests,
            grid.run,
            models.run,
            mixtures.run,
            plans.run_kept_only,
            plans.run_dependent,
            plans.run_few_units,
            plans.run_joint_tests,
            plans.run_series,
            comparisons.run,
            spread.run,
            spread.run_outliers,
            spread.run_prediction,
        ],
    )
