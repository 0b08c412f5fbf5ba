from libc.stdint cimport uint64_t

from robustboot._kernels.threads cimport Threads
from robustboot._solve.compiled.protocol cimport Data, Equations, Problem


cdef int fit_data(Equations equations, Problem* problem, const Data* data, uint64_t seed,
                  Threads threads) noexcept nogil
