from libc.stdint cimport uint8_t

from .equations cimport Terms
from .estimate cimport Fit
from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads


# A fit to first order. Square matrices have side k = p + 2: the coefficients, the scale and the shape.
cdef struct Linear:
    double* inverse  # of minus the Jacobian of the estimating equations
    double* user_inverse  # the same, giving changes in the user's units
    double* gram  # p by p, of the weights
    double* whitener  # of that Gram matrix
    # See robustboot._engine.Identification. The matrices are p by p, and the drift is in our coordinates.
    double* lone
    double* silent
    double* drift
    double* h_sums  # of the nuisance equations on the data
    double* sharpness  # one number: see _measure_sharpness
    uint8_t* undetermined  # k flags


cdef size linear_size(size p) noexcept nogil
cdef void place_linear(Linear* linear, double* memory, size p) noexcept nogil
cdef int linearise(const Fit* fit, bint correct_scale, Linear* linear, Threads threads) noexcept nogil
cdef void user_gram_root(const Fit* fit, const Linear* linear, double* root) noexcept nogil
cdef void row_scores(const Fit* fit, const Linear* linear, bint adjusted, size first, size n, Terms* terms,
                     double* scores) noexcept nogil
cdef int covariance_root(const Fit* fit, const Linear* linear, bint adjusted, double* root, Threads threads) noexcept nogil
