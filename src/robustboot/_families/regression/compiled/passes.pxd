from robustboot._kernels.isa cimport Loss, size
from robustboot._kernels.slabs cimport Slabs
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena, Rows

from .design cimport Design
from .spec cimport Criterion


# Which matrix a step uses.
cdef enum:
    REWEIGHTED
    NEWTON
    LAST_HESSIAN  # Newton's, as last factorised


# The rows of one problem, with the scratch to iterate on them.
cdef struct Solver:
    const Design* design
    const Rows* rows
    Threads threads
    double* residuals  # of the current coefficients
    double* trial  # of the proposed ones
    double* normal  # the Gram matrix, then its right-hand side
    double* factor
    double* scratch  # 3 p doubles
    double* selection  # for medians
    Slabs slabs
    size deficiency  # of the rank of the last matrix
    double scale_gradient  # sum c psi(u) u of the last scale equation solved


# Of c rho(u), c psi(u) u and c psi'(u) u^2, and the count of rows further off than the noise.
cdef struct Sums:
    double rho, psi_u, dpsi_u2, off


cdef bint open_solver(Solver* solver, const Design* design, const Rows* rows, Threads threads,
                      Arena* arena) noexcept nogil
cdef void set_residuals(Solver* solver, const double* beta) noexcept nogil
cdef double try_residuals(Solver* solver, const double* base, const double* beta, double scale) noexcept nogil
cdef Sums sum_loss(Solver* solver, const Loss* loss, double scale, double noise) noexcept nogil
cdef void normal_equations(Solver* solver, const Criterion* criterion, const double* theta,
                           int matrix) noexcept nogil


cdef inline void accept_trial(Solver* solver) noexcept nogil:
    solver.residuals, solver.trial = solver.trial, solver.residuals
