from robustboot._kernels.threads cimport Call

from .protocol cimport Data, Equations, Linear, Problem


cdef class Dataset:
    cdef Data data
    cdef const double[:, :] x
    cdef const double[:] y
    cdef const double[::1] counts, precisions


cdef class Solution:
    cdef Equations equations
    cdef Problem* problem
    cdef double[::1] memory
    cdef void _allocate(self, Equations equations, const Problem* measured) except *


cdef class Linearised:
    cdef Solution solution
    cdef bint correct_scale
    cdef Linear linear
    cdef Call owner  # of the Linear's memory
