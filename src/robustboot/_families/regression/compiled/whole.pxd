from libc.stdint cimport uint8_t, uint64_t

from .design cimport Data
from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Spec


# In the order of robustboot._inference.replicates.METHODS.
cdef enum:
    FRB
    WARM
    FULL
    FIXED


# What to do, and where to put it. Each array has `n_values` entries to a row, and any but the first may be NULL.
cdef struct Job:
    const Spec* spec
    uint64_t fit_seed, bootstrap_seed
    int method
    size n_values, n_resamples
    double* values  # the coefficients, then the scale and the shape, as far as `n_values` goes
    double* scale
    double* errors
    double* fourths  # sums of the fourth powers of the influence values, in standard errors
    double* replicates
    Threads threads


cdef int run_job(const Job* job, const Data* data) noexcept nogil
