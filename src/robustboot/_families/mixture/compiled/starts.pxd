from libc.stdint cimport uint64_t

from .em cimport Stepper
from robustboot._kernels.isa cimport size


cdef int best_of_starts(Stepper* stepper, size n_starts, uint64_t seed, double tolerance, int max_iter,
                        double* theta, double* log_likelihood) noexcept nogil
