from libc.math cimport log
from libc.stdint cimport uint8_t, uint64_t

from .design cimport Data, Design
from robustboot._kernels.isa cimport size
from .passes cimport Solver
from .scale cimport min_df
from .search cimport Evidence
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport AFTER_COEFFICIENTS, FIXED_SCALE, FREE_DF, SHAPE, Criterion, Rows, Spec


cdef struct Fit:
    Spec spec
    Design design
    Evidence evidence
    double* theta  # the estimate's state, then the search's
    double log_likelihood  # of a t model, in our units


cdef size fit_size(size n, size p) noexcept nogil
cdef void place_fit(Fit* fit, double* memory, size n, size p) noexcept nogil
cdef int fit_data(Fit* fit, const Data* data, uint64_t seed, Threads threads, uint8_t* dependent) noexcept nogil
cdef int refit(const Fit* fit, Solver* solver, const uint64_t* seed, double* theta,
               double* values, double* drift) noexcept nogil
cdef void report(const Fit* fit, const double* theta, double* values) noexcept nogil


cdef inline const Criterion* last_criterion(const Spec* spec) noexcept nogil:
    return &spec.final if spec.has_final else &spec.search


cdef inline bint inherits_scale(const Spec* spec) noexcept nogil:
    """Whether the last stage holds the scale that the search found, as MM does."""
    return spec.has_final and spec.final.rule == FIXED_SCALE and spec.scale == 0


cdef inline bint df_at_floor(const Spec* spec, const Rows* rows, const double* theta) noexcept nogil:
    return last_criterion(spec).shape == FREE_DF and theta[rows.p + SHAPE] <= min_df(rows)


cdef inline double user_log_likelihood(const Fit* fit) noexcept nogil:
    return fit.log_likelihood - fit.design.rows.total * log(fit.design.scale_unit)


cdef inline size state_size(size p) noexcept nogil:
    return 2 * (p + AFTER_COEFFICIENTS)
