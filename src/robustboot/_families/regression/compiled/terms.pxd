from robustboot._kernels.isa cimport size
from robustboot._kernels.types cimport Arena

from .stages cimport Fit


# Each is a column of BLOCK rows; those about the nuisance equations h have one for each.
cdef struct RowTerms:
    double* residual
    double* weight
    double* dpsi
    double* h
    # Minus the derivatives of w r ...
    double* by_scale
    double* by_shape
    # ... and of h, by the fitted value, the logarithm of the scale, and the shape.
    double* h_by_fit
    double* h_by_scale
    double* h_by_shape
    double* scratch
    const double* scale_influence  # see linearise.Weighted


cdef bint open_terms(RowTerms* terms, Arena* arena) noexcept nogil
cdef size count_nuisances(const Fit* fit) noexcept nogil
cdef void row_terms(const Fit* fit, size first, size n, bint derivatives, RowTerms* terms) noexcept nogil
