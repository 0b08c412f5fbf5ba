from libc.stdint cimport uint64_t

from .protocol cimport Data, Equations, Problem, Work


cdef class FixedPoint(Equations):
    cdef int fit_rows(self, Problem* problem, const Data* data, Work* work, uint64_t seed) noexcept nogil
    cdef double axes(self, Work* work, double* axes) noexcept nogil
