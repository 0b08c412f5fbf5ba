from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads

from .protocol cimport Data, Equations


cdef enum:
    FRB
    WARM
    FULL
    FIXED


# What to do with one data set, and where to put it. The errors and their fourth moments may be NULL.
cdef struct Request:
    uint64_t fit_seed, bootstrap_seed
    int method
    size n_resamples
    size n_wanted  # the leading values, for which these three are given
    double* errors
    double* fourths  # sums of the fourth powers of the influence values, in standard errors
    double* replicates
    double* values  # all of the model's
    Threads threads


cdef int analyse(Equations equations, const Data* data, const Request* request) noexcept nogil
