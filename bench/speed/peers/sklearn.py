"""scikit-learn's GaussianMixture, with unconstrained covariances."""

import warnings

import numpy as np

from ..comparison import Run
from ..problems import Mixture
from ..timing import best_time
from . import require


def em_pass(problem: Mixture, passes: int) -> Run:
    """The time of one EM pass, out of a call that makes `passes` of them."""
    parts = [problem.x[problem.components == k] for k in range(problem.n_components)]
    model = require("sklearn.mixture", "scikit-learn").GaussianMixture(
        problem.n_components,
        tol=0,
        max_iter=passes,
        init_params="random_from_data",  # the cheapest; the three starts below replace it
        weights_init=[len(part) / len(problem.x) for part in parts],
        means_init=[part.mean(axis=0) for part in parts],
        precisions_init=[np.linalg.inv(np.atleast_2d(np.cov(part.T))) for part in parts],
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", require("sklearn.exceptions", "scikit-learn").ConvergenceWarning)
        seconds, _ = best_time(lambda: model.fit(problem.x))
    return Run("scikit-learn", seconds / model.n_iter_, {"mean_log_likelihood": model.score(problem.x)})


def whole_fit(problem: Mixture) -> Run:
    """One start. At its default tolerance of 1e-3 it stops short of the maximum, so the answers would differ."""
    model = require("sklearn.mixture", "scikit-learn").GaussianMixture(
        problem.n_components, tol=1e-6, max_iter=10_000, random_state=0
    )
    seconds, _ = best_time(lambda: model.fit(problem.x))
    return Run("scikit-learn", seconds, {"mean_log_likelihood": model.score(problem.x)})
