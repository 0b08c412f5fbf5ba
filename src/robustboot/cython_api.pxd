# robustboot for other Cython modules: `from robustboot cimport cython_api`.
#
# Only `configure` needs the GIL. The caller owns every buffer, and all are contiguous doubles; matrices are by
# rows. Each function returns a status, and writes NaN for what it could not compute. Nothing is kept between
# calls, so any number of threads may share one Estimator.

from libc.stdint cimport uint64_t


cdef enum:
    OK = 0
    NOT_CONVERGED = 1  # the outputs are those of the last iteration
    EXACT_FIT = 2  # the estimate is valid, the scale is zero, and there are no errors
    COLLINEAR = 5
    TOO_FEW_ROWS = 6
    NOT_FINITE = 7
    UNUSABLE_SCALE = 8  # the option `scale` is far too small or too large for these rows
    NO_MEMORY = 9
    BAD_ARGUMENT = 10  # nothing is written


ctypedef struct Estimator:
    Py_ssize_t n_columns  # of x, without the intercept
    Py_ssize_t n_params
    uint64_t opaque[160]


# Set up `estimator` as the Python call `function(..., **options)`, for a regression or location estimator.
# The option `rng` seeds both the fit and the bootstrap; `n_columns` is zero for a location.
cdef int configure(Estimator* estimator, object function, Py_ssize_t n_columns, dict options) except -1

# rho, the weight and psi' of the estimator's loss at n points. Any output may be NULL.
cdef int weight_function(const Estimator* estimator, const double* u, Py_ssize_t n, double* rho, double* weight,
                         double* psi_prime) noexcept nogil

# The M-scale that an S, MM or tau estimator gives to n residuals of its n_params coefficients.
cdef int m_scale(const Estimator* estimator, const double* residuals, Py_ssize_t n, double* scale) noexcept nogil

# Fit n rows. For a location, x is NULL and y holds the data. `scale` and `standard_error` may be NULL.
# The errors are those of `covariance("adjusted")`: the formula's, without calibration.
cdef int fit(const Estimator* estimator, const double* x, const double* y, Py_ssize_t n, double* params,
             double* scale, double* standard_error) noexcept nogil

# Fit n rows, and write n_resamples rows of fast and robust bootstrap replicates.
cdef int frb(const Estimator* estimator, const double* x, const double* y, Py_ssize_t n, Py_ssize_t n_resamples,
             double* params, double* replicates) noexcept nogil
