from .passes cimport Solver
from robustboot._kernels.types cimport Criterion


cdef int reseat_levels(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil
