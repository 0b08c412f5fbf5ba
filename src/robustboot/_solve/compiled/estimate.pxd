from libc.stdint cimport uint64_t

from .protocol cimport Equations, Problem, Work


cdef int estimate(Equations equations, Work* work, uint64_t seed, double* states, double tolerance) noexcept nogil
cdef int estimate_problem(Equations equations, Problem* problem, Work* work, uint64_t seed) noexcept nogil
cdef int iterate_from_estimate(Equations equations, Work* work, double* states, double tolerance) noexcept nogil
