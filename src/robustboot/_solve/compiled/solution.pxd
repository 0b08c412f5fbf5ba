from robustboot._kernels.threads cimport Call, Threads
from robustboot._kernels.types cimport Arena

from .protocol cimport Data, Equations, Linear, Problem


cdef class Dataset:
    cdef Data data
    cdef tuple arrays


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


cdef int report_estimate(Equations equations, const Problem* problem, double* values, Threads threads) noexcept nogil
