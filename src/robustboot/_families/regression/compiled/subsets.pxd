from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from .passes cimport Solver
from .spec cimport Criterion


cdef int screen_subsets(Solver* solver, const Criterion* criterion, uint64_t key, size first, size stop,
                        double* best, size n_best) noexcept nogil
