from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.types cimport Arena
from robustboot._solve.compiled.protocol cimport Candidates

from .passes cimport Solver
from .spec cimport Criterion
from .starts cimport N_STARTS


cdef int propose_starts(const Solver* solver, const Criterion* criterion, size n_subsets, uint64_t seed,
                        Candidates* candidates, Arena* arena) noexcept nogil


cdef inline size count_deterministic_starts(size p) noexcept nogil:
    """Up to four coefficients, 500 subsets fail with probability 1e-14 and need no help."""
    return N_STARTS if p > 4 else 0
