from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Rows

from .design cimport Design


cdef enum:
    N_STARTS = 5


cdef int deterministic_start(const Design* design, const Rows* pool, size which, double* theta,
                             Threads threads) noexcept nogil
