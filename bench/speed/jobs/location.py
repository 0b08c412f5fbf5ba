"""Location and scatter under the t distribution."""

from collections.abc import Iterator
from functools import partial

import robustboot as rb

from .. import checks, problems
from ..comparison import Case, Job, Run, compare
from ..peers import mass, scipy
from ..problems import select
from ..timing import best_time


def free_df_cases(quick: bool) -> Iterator[Case]:
    for n, d in select(problems.UNIVARIATE_SHAPES, quick):
        x = problems.t_sample(n, d).ravel()
        seconds, fit = best_time(partial(rb.t_location, x, df=None))
        ours = Run("robustboot", seconds, {"location": fit.params[0], "scale": fit.scale})
        yield compare(f"n={n}", ours, [partial(scipy.t_fit, x)], checks.same_estimates)


def fixed_df_cases(quick: bool) -> Iterator[Case]:
    for n, d in select(problems.MULTIVARIATE_SHAPES, quick):
        x = problems.t_sample(n, d)
        seconds, fit = best_time(partial(rb.t_location, x, df=4))
        ours = Run("robustboot", seconds, {"location": fit.params[:d]})
        yield compare(f"n={n}, d={d}", ours, [partial(mass.cov_trob, x, df=4)], checks.same_estimates)


def m_cases(quick: bool) -> Iterator[Case]:
    for n, d in select(problems.UNIVARIATE_SHAPES, quick):
        x = problems.t_sample(n, d).ravel()
        seconds, fit = best_time(partial(rb.m_location, x, scale="huber"))
        ours = Run("robustboot", seconds, {"location": fit.params[0]})
        yield compare(f"n={n}", ours, [partial(mass.hubers, x)], checks.same_estimates)


JOBS = (
    Job("m-location", "Huber's location and scale", m_cases, target_each=1),
    Job("t-location", "t location and scale, df estimated", free_df_cases, target_each=30),
    Job("t-scatter", "multivariate t location and scatter, df=4", fixed_df_cases, target_each=15),
)
