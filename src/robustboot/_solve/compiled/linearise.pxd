from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena

from .protocol cimport Equations, Linear, Problem


cdef int linearise(Equations equations, const Problem* problem, bint correct_scale, Linear* linear, Threads threads,
                   Arena* arena) noexcept nogil
cdef int influence_values(Equations equations, const Problem* problem, const Linear* linear, bint adjusted,
                          size first, size n, double* out, Threads threads) noexcept nogil
cdef int covariance_root(Equations equations, const Problem* problem, const Linear* linear, bint adjusted,
                         double* root, Threads threads) noexcept nogil
