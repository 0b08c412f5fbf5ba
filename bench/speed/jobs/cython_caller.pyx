"""The least that a user of the Cython API writes."""

import numpy as np

from robustboot cimport cython_api as rb


cdef class Caller:
    cdef rb.Estimator estimator

    def __init__(self, function, n_columns):
        rb.configure(&self.estimator, function, n_columns, {})

    def fit(self, const double[:, ::1] x, const double[::1] y):
        cdef double[::1] params = np.empty(self.estimator.n_params)
        with nogil:
            rb.fit(&self.estimator, &x[0, 0], &y[0], y.shape[0], &params[0], NULL, NULL)
        return np.asarray(params)
