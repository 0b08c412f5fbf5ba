from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport count_t

from .protocol cimport Batch, Equations, Linear, Output, Problem, Work


cdef void sum_lanes(Equations equations, Work* work, Batch* batch, const count_t* counts, bint ready) noexcept nogil
cdef int one_step(Equations equations, const Problem* problem, const Linear* linear, bint corrected,
                  const count_t* counts, size n_resamples, Output out, Threads threads) noexcept nogil
cdef int refit(Equations equations, const Problem* problem, const uint64_t* seed, size first,
               const count_t* counts, size n_resamples, Output out, Threads threads) noexcept nogil
