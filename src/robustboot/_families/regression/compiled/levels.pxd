from .passes cimport Solver
from .spec cimport Criterion


cdef int reseat_levels(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil
