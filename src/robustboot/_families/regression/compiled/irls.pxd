from .passes cimport Solver
from .spec cimport Criterion


cdef void evaluate(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil
cdef void plain_step(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil
cdef void reweight(Solver* solver, const Criterion* criterion, double* theta, int n_steps) noexcept nogil
cdef bint is_smooth(const Solver* solver) noexcept nogil
cdef int converge(Solver* solver, const Criterion* criterion, double* theta, double tolerance,
                  int* n_iter) noexcept nogil
