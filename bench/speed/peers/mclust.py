"""R's mclust, with unconstrained covariances."""

from ..comparison import Run
from ..problems import Mixture
from . import rscript


def em_pass(problem: Mixture, passes: int) -> Run:
    """The time of one EM pass, out of a call that makes `passes` of them."""
    return rscript.run("mclust", "mclust", "em_pass", x=problem.x, components=problem.components, passes=passes)


def bootstrap(problem: Mixture, n_resamples: int) -> Run:
    return rscript.run(
        "MclustBootstrap",
        "mclust",
        "mixture_bootstrap",
        x=problem.x,
        n_components=problem.n_components,
        n_resamples=n_resamples,
    )


def bic(problem: Mixture, most: int) -> Run:
    return rscript.run("mclustBIC", "mclust", "mclust_bic", x=problem.x, most=most)
