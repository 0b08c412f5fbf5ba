from libc.stdint cimport uint64_t

from robustboot._kernels.threads cimport Threads

from .protocol cimport Data, Equations, Problem


cdef class FixedPoint(Equations):
    pass


cdef void load_rows(Problem* problem, const Data* data) noexcept nogil
cdef int fit_loaded(Equations equations, Problem* problem, uint64_t seed, Threads threads) noexcept nogil
