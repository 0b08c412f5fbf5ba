"""One module per family of jobs. Each lists its own in ``JOBS``, with their targets."""

from . import analysis, bootstraps, comparisons, groups, interfaces, limits, location, mixtures, pipelines, regression

FAMILIES = (regression, bootstraps, location, mixtures, analysis, comparisons, interfaces, pipelines, groups, limits)
JOBS = {job.name: job for family in FAMILIES for job in family.JOBS}
