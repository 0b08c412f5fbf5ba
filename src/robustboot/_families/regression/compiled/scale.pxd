from robustboot._kernels.isa cimport size
from robustboot._kernels.types cimport Rows

from .design cimport Design
from .passes cimport Solver
from .spec cimport Criterion, is_student


cdef double rounding_noise(const Design* design, const double* beta, double* scratch) noexcept nogil
cdef double noise_of_near_rows(Solver* solver, const double* theta) noexcept nogil
cdef bint on_plane(const Rows* rows, size i, const double* beta, double residual, double noise,
                   double slack) noexcept nogil
cdef void profile(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil
cdef double t_log_likelihood(Solver* solver, const double* theta) noexcept nogil


cdef inline Criterion at_shape(const Criterion* criterion, double shape) noexcept nogil:
    """The criterion with its t losses, if it has them, at these degrees of freedom."""
    cdef Criterion current = criterion[0]
    if is_student(criterion):
        current.loss.tuning = current.scale_loss.tuning = shape
        current.level, current.ceiling = shape / (2 * (shape + 1)), shape / 2
    return current


cdef inline double scale_target(const Criterion* criterion, double total, size p) noexcept nogil:
    return criterion.level * (total - p * criterion.spends_coefficients)


cdef inline double min_df(const Rows* rows) noexcept nogil:
    """See ..spec.min_df."""
    return max(0.1, 2 * rows.p / (rows.total - rows.p))


cdef inline double normal_quartile() noexcept nogil:
    return 0.6744897501960817
