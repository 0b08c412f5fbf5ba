"""Another project's extension, which calls robustboot without the GIL."""

from robustboot cimport cython_api as rb

STATUSES = {
    "OK": rb.OK, "NOT_CONVERGED": rb.NOT_CONVERGED, "EXACT_FIT": rb.EXACT_FIT, "COLLINEAR": rb.COLLINEAR,
    "TOO_FEW_ROWS": rb.TOO_FEW_ROWS, "NOT_FINITE": rb.NOT_FINITE, "UNUSABLE_SCALE": rb.UNUSABLE_SCALE,
}
BAD_ARGUMENT = rb.BAD_ARGUMENT


cdef double* address(array) except? NULL:
    return NULL if array is None else <double*><size_t>array.ctypes.data


cdef class Client:
    """Takes contiguous float64 arrays, or None for NULL, and returns the status."""

    cdef rb.Estimator estimator

    def __init__(self, function, n_columns, options):
        rb.configure(&self.estimator, function, n_columns, options)

    @property
    def n_params(self):
        return self.estimator.n_params

    def weight_function(self, u, Py_ssize_t n, rho, weight, psi_prime):
        cdef double* at[4]
        at[:] = [address(u), address(rho), address(weight), address(psi_prime)]
        with nogil:
            status = rb.weight_function(&self.estimator, at[0], n, at[1], at[2], at[3])
        return status

    def m_scale(self, residuals, Py_ssize_t n, scale):
        cdef double* at[2]
        at[:] = [address(residuals), address(scale)]
        with nogil:
            status = rb.m_scale(&self.estimator, at[0], n, at[1])
        return status

    def fit(self, x, y, Py_ssize_t n, params, scale, errors):
        cdef double* at[5]
        at[:] = [address(x), address(y), address(params), address(scale), address(errors)]
        with nogil:
            status = rb.fit(&self.estimator, at[0], at[1], n, at[2], at[3], at[4])
        return status

    def frb(self, x, y, Py_ssize_t n, Py_ssize_t n_resamples, params, replicates):
        cdef double* at[4]
        at[:] = [address(x), address(y), address(params), address(replicates)]
        with nogil:
            status = rb.frb(&self.estimator, at[0], at[1], n, n_resamples, at[2], at[3])
        return status
