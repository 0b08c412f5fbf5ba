from robustboot._kernels.threads cimport Threads

from .design cimport Design
from .passes cimport Solver
from .spec cimport Criterion


cdef int solve_design_scale(Solver* solver, const Criterion* criterion, double* theta, double tolerance,
                            int* n_iter) noexcept nogil
cdef int design_scale_influence(const Design* design, const Criterion* criterion, const double* previous,
                                double scale, double* influence, Threads threads) noexcept nogil
