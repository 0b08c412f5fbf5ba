from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from .passes cimport Solver
from robustboot._kernels.types cimport Arena, Criterion, Rows


cdef bint sample_rows(const Rows* source, double wanted, uint64_t key, Rows* sample,
                      Arena* arena) noexcept nogil
cdef int screen_subsets(Solver* solver, const Criterion* criterion, uint64_t key, size first, size stop,
                        double* best, size n_best) noexcept nogil
