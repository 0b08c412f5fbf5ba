"""``python -m bench.papers``"""

from ..study.command import run_study
from . import examples, muroume, t_model, variances

if __name__ == "__main__":
    run_study(
        "papers",
        "Reproduce the two papers, and rewrite the tables and pictures of docs/papers.md.",
        [
            variances.run,
            t_model.run_coverage,
            t_model.run_intervals,
            t_model.run_resample_counts,
            examples.run,
            muroume.run_times,
            muroume.run_candidates,
            muroume.run_two_minima,
        ],
    )
