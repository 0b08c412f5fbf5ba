"""Small dense matrices, by rows. Written out because workers may not call BLAS, and p is mostly tiny.

A `factor` of a symmetric matrix L D L' holds L' above its diagonal, and 1 / D on it, or zero for a column
that was dropped because it depends on the earlier ones.
"""

from libc.math cimport fabs, sqrt

from .isa cimport SINGULAR_PIVOT
from .types cimport dot, fill


cdef inline void _subtract(double* x, double multiple, const double* row, size n) noexcept nogil:
    cdef size i
    for i in range(n):
        x[i] -= multiple * row[i]


cdef void set_identity(double* matrix, size p) noexcept nogil:
    cdef size j
    fill(matrix, p * p, 0)
    for j in range(p):
        matrix[j * p + j] = 1


cdef size factorise(const double* matrix, size p, const double* negligible, double* factor) noexcept nogil:
    """Factorise from the lower triangle, and return how many columns were dropped.

    `negligible`, if given, is a size for each pivot under which it counts as zero.
    """
    cdef size j, k, dropped = 0
    cdef double least
    cdef double* row
    for j in range(p):
        row = factor + j * p
        for k in range(j, p):
            row[k] = matrix[k * p + j]
        for k in range(j):
            # The lower triangle keeps L D, which spares a division here.
            _subtract(row + j, row[k], factor + k * p + j, p - j)
        least = SINGULAR_PIVOT * matrix[j * p + j] + (negligible[j] if negligible != NULL else 0)
        if row[j] > least and row[j] > 0:
            row[j] = 1 / row[j]
        else:
            row[j] = 0
            dropped += 1
        for k in range(j + 1, p):
            factor[k * p + j] = row[k]
            row[k] *= row[j]
    return dropped


cdef inline void _back_substitute(const double* factor, size p, double* x) noexcept nogil:
    cdef size j
    for j in range(p - 2, -1, -1):
        x[j] -= dot(factor + j * p + j + 1, x + j + 1, p - j - 1)


cdef void solve(const double* factor, size p, double* x) noexcept nogil:
    """x <- matrix^-1 x, with zero for dropped columns."""
    cdef size j
    for j in range(p):
        _subtract(x + j + 1, x[j], factor + j * p + j + 1, p - j - 1)
        x[j] *= factor[j * p + j]
    _back_substitute(factor, p, x)


cdef void null_vector(const double* factor, size p, size dropped, double* x) noexcept nogil:
    """The x with matrix x = 0 that is one at the dropped column."""
    fill(x, p, 0)
    x[dropped] = 1
    _back_substitute(factor, p, x)


cdef void whitener(const double* factor, size p, double* lower) noexcept nogil:
    """D^-1/2 L^-1, so that |lower x|^2 = x' matrix^-1 x."""
    cdef size j, k
    cdef double root
    set_identity(lower, p)
    for j in range(p):
        for k in range(j):
            if factor[k * p + j] != 0:
                _subtract(lower + j * p, factor[k * p + j], lower + k * p, k + 1)
    for j in range(p):
        root = sqrt(factor[j * p + j])
        for k in range(j + 1):
            lower[j * p + k] *= root


cdef void square_root(const double* factor, size p, double* lower) noexcept nogil:
    """L D^1/2, so that lower lower' = matrix."""
    cdef size j, k
    cdef double root
    fill(lower, p * p, 0)
    for k in range(p):
        root = 1 / sqrt(factor[k * p + k]) if factor[k * p + k] > 0 else 0
        lower[k * p + k] = root
        for j in range(k + 1, p):
            lower[j * p + k] = factor[k * p + j] * root


cdef void invert(double* matrix, size p, double* inverse) noexcept nogil:
    """Of any square matrix, which is lost: Gauss-Jordan elimination with partial pivoting."""
    cdef size i, j, pivot
    cdef double multiple
    set_identity(inverse, p)
    for j in range(p):
        pivot = j
        for i in range(j + 1, p):
            pivot = i if fabs(matrix[i * p + j]) > fabs(matrix[pivot * p + j]) else pivot
        multiple = 1 / matrix[pivot * p + j]
        for i in range(p):
            matrix[pivot * p + i], matrix[j * p + i] = matrix[j * p + i], matrix[pivot * p + i] * multiple
            inverse[pivot * p + i], inverse[j * p + i] = inverse[j * p + i], inverse[pivot * p + i] * multiple
        for i in range(p):
            if i != j:
                _subtract(inverse + i * p, matrix[i * p + j], inverse + j * p, p)
                _subtract(matrix + i * p, matrix[i * p + j], matrix + j * p, p)


cdef void symmetrise(double* matrix, size p) noexcept nogil:
    """Copy the lower triangle to the upper."""
    cdef size j, k
    for j in range(p):
        for k in range(j):
            matrix[k * p + j] = matrix[j * p + k]


cdef void multiply(const double* a, const double* b, size m, size depth, size n, double* c) noexcept nogil:
    """c (m by n) = a (m by depth) b (depth by n)"""
    cdef size i, k
    fill(c, m * n, 0)
    for i in range(m):
        for k in range(depth):
            if a[i * depth + k] != 0:
                _subtract(c + i * n, -a[i * depth + k], b + k * n, n)
