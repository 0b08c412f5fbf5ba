"""A lower bound, over all combinations, on the rows that ../calibration/curvature.py counts. It spares large fits that.

With A the Hessian, M = sum m z z' and a row's leverage h = m z' A^-1 z, the count is at least one over the greatest h
times the greatest eigenvalue of A^-1 M.
"""

from libc.math cimport INFINITY, fabs

from robustboot._kernels.dense cimport factorise, whitener
from robustboot._kernels.isa cimport BLOCK, kernel, size
from robustboot._kernels.threads cimport next_block
from robustboot._kernels.types cimport Rows, fill, take

from .spec cimport SCALE, SHAPE, TAU, last_criterion
from .terms cimport RowTerms, open_terms, row_terms


cdef double greatest_leverage(const Fit* fit, double* root, double* mass, Threads threads,
                              Arena* arena) noexcept nogil:
    """Also the whitener of A, and the lower triangle of M. Infinite if A is not positive definite."""
    cdef const Rows* rows = fit.design.rows
    cdef size p = rows.p, first = 0, n = 0, i
    cdef double* hessian = take(arena, p * p)
    cdef double* factor = take(arena, p * p)
    cdef double at_zero = 1 + fit.theta[p + SHAPE] * (last_criterion(&fit.spec).shape == TAU)
    cdef double per_scale = 1 / (fit.theta[p + SCALE] * at_zero), greatest = 1e-300, psi, m
    cdef RowTerms terms
    if not open_terms(&terms, arena):
        return INFINITY
    fill(hessian, p * p, 0)
    while next_block(&first, &n, rows.padded, BLOCK, threads):
        row_terms(fit, first, n, False, &terms)
        for i in range(n):
            terms.dpsi[i] *= rows.counts[first + i] / at_zero
        kernel.gram(rows.z + first, rows.stride, p, terms.dpsi, n, hessian)
    if factorise(hessian, p, fit.design.negligible, factor):
        return INFINITY
    whitener(factor, p, root)
    while next_block(&first, &n, rows.padded, BLOCK, threads):
        row_terms(fit, first, n, False, &terms)
        kernel.squared_norms(root, rows.z + first, rows.stride, p, n, terms.scratch)
        for i in range(n):
            psi = terms.weight[i] * terms.residual[i] * per_scale
            m = max(fabs(terms.dpsi[i]) / at_zero, min(psi * psi, 1.))
            greatest = max(greatest, m * terms.scratch[i] if m * rows.counts[first + i] > 0 else 0)
            terms.dpsi[i] = m * rows.counts[first + i]
        kernel.gram(rows.z + first, rows.stride, p, terms.dpsi, n, mass)
    return greatest
