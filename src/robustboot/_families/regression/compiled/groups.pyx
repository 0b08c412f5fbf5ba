"""Many small regressions in one loop without the GIL."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t

from .design cimport Data
from robustboot._kernels.isa cimport size
from .solution cimport read_spec, view_data
from robustboot._kernels.threads cimport conclude, current_threads, interrupted
from robustboot._kernels.types cimport NO_MEMORY, OK, Spec
from .whole cimport Job, run_job


def fit_groups(const double[:, :] x, const double[:] y, bint intercept, const double[::1] counts,
               const double[::1] precisions, const int64_t[::1] bounds, spec, size n_values, uint64_t fit_seed,
               size n_resamples, int method, const uint64_t[::1] bootstrap_seeds):
    """Group g is rows bounds[g] to bounds[g + 1]."""
    cdef size n_groups = bounds.shape[0] - 1, g, first
    cdef Spec compiled
    cdef Data whole = view_data(x, y, intercept, counts, precisions), data
    cdef Job job
    cdef int outcome = OK
    table, scales = np.empty((3, n_groups, n_values)), np.empty(n_groups)
    replicates, statuses = np.empty((n_groups, n_resamples, n_values)), np.empty(n_groups, np.uint8)
    cdef double[:, :, ::1] figures = table, draws = replicates
    cdef double[::1] scale = scales
    cdef uint8_t[::1] status = statuses
    read_spec(spec, &compiled)
    job.spec, job.fit_seed, job.method, job.threads = &compiled, fit_seed, method, current_threads()
    job.n_values, job.n_resamples, job.replicates = n_values, n_resamples, NULL
    with nogil:
        for g in range(n_groups):
            first, data = bounds[g], whole
            data.n = bounds[g + 1] - first
            data.y += first * data.y_row
            if data.x != NULL:
                data.x += first * data.x_row
            if data.counts != NULL:
                data.counts += first
            if data.precisions != NULL:
                data.precisions += first
            job.values, job.errors, job.fourths = &figures[0, g, 0], &figures[1, g, 0], &figures[2, g, 0]
            job.scale, job.bootstrap_seed = &scale[g], bootstrap_seeds[g]
            if n_resamples:
                job.replicates = &draws[g, 0, 0]
            status[g] = outcome = run_job(&job, &data)
            if outcome == NO_MEMORY or interrupted(job.threads):
                break
    conclude(job.threads, outcome)
    return table[0], scales, table[1], table[2], statuses, replicates
