from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena, Rows
from robustboot._solve.compiled.protocol cimport Candidates, Work

from .components cimport Layout


cdef int propose_starts(Work* work, size n_starts, uint64_t seed, Candidates* candidates, Arena* arena) noexcept nogil
cdef int start_alone(const Layout* layout, const Rows* rows, double* theta, Threads threads) noexcept nogil
