"""One module per family of jobs. Each lists its own in ``JOBS``, with their targets."""

from . import bootstraps, location, mixtures, pipelines, regression

JOBS = {job.name: job for family in (regression, bootstraps, location, mixtures, pipelines) for job in family.JOBS}
