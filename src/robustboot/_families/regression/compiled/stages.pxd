from libc.math cimport log
from libc.stdint cimport uint8_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.types cimport Rows
from robustboot._solve.compiled.protocol cimport Equations

from .design cimport Design
from .scale cimport min_df
from .spec cimport AFTER_COEFFICIENTS, FREE_DF, SHAPE, Spec, last_criterion


# A regression's own part of its Problem.
cdef struct Fit:
    Spec spec
    Design design
    const double* states
    double* theta
    uint8_t* dependent  # if the design is COLLINEAR, the columns at fault
    size n_starts  # the deterministic ones of its search
    double log_likelihood  # of a t model, in our units


cdef class Stages(Equations):
    pass


cdef inline const double* stage_state(const Fit* fit, size stage) noexcept nogil:
    return fit.states + stage * (fit.design.rows.p + AFTER_COEFFICIENTS)


cdef inline bint df_at_floor(const Spec* spec, const Rows* rows, const double* theta) noexcept nogil:
    return last_criterion(spec).shape == FREE_DF and theta[rows.p + SHAPE] <= min_df(rows)


cdef inline double handicap(const Spec* spec, const Rows* rows, const double* theta) noexcept nogil:
    """A t fit at the floor of df may be only a spike on the p rows that any plane can pass through.

    So its log likelihood must beat that of a proper maximum by one for each of them.
    """
    return rows.p * df_at_floor(spec, rows, theta)


cdef inline double user_log_likelihood(const Fit* fit) noexcept nogil:
    return fit.log_likelihood - fit.design.rows.total * log(fit.design.scale_unit)
