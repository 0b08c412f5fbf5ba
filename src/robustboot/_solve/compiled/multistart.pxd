from libc.stdint cimport uint64_t

from .protocol cimport Candidates, Equations, Problem, Work


cdef double* best_of(const Problem* problem, Candidates candidates) noexcept nogil
cdef int solve_from(Equations equations, Work* work, double* theta, double tolerance) noexcept nogil
cdef int solve_from_start(Equations equations, Work* work, double* theta, double tolerance) noexcept nogil
cdef int multistart(Equations equations, Work* work, uint64_t seed, double* theta, double tolerance) noexcept nogil
