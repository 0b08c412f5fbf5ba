from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from .passes cimport Solver
from robustboot._kernels.types cimport Criterion


cdef struct Evidence:
    int n_iter
    size n_starts  # deterministic ones
    double runner_up  # its objective over the winner's; infinite if every finalist reached the winner


cdef int search(Solver* solver, const Criterion* criterion, size n_candidates, uint64_t seed, double tolerance,
                double* theta, Evidence* evidence) noexcept nogil
