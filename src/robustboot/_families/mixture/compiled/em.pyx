"""The E step of a normal or t mixture, on counted rows."""

from robustboot._kernels.isa cimport BLOCK, kernel
from robustboot._kernels.student cimport Constant, log_constant
from robustboot._kernels.threads cimport next_block
from robustboot._kernels.types cimport copy, fill, pieces, take, triangle

from .components cimport DF_CURVATURE, DF_SCORE, N_EXTRA, SHARE, TIED, unpack


cdef bint open_stepper(Stepper* stepper, const Layout* layout, const Rows* rows, Threads threads,
                       Arena* arena) noexcept nogil:
    cdef size k = layout.k, d = layout.d, j
    stepper.layout, stepper.rows, stepper.threads = layout, rows, threads
    stepper.components = <Component*>take(arena, k * pieces(sizeof(Component), sizeof(double)))
    stepper.whiteners = take(arena, k * d * d)
    stepper.centred = take(arena, k * (d + 1) * BLOCK)
    stepper.share = take(arena, k * BLOCK)
    stepper.weight = take(arena, k * BLOCK)
    stepper.tail = take(arena, k * BLOCK)
    stepper.extra = take(arena, (N_EXTRA + 1) * BLOCK)
    stepper.log_density = take(arena, BLOCK)
    stepper.moments = take(arena, k * ((d + 1) * (d + 1) + N_EXTRA))
    stepper.sums = take(arena, k * layout.n_sums)
    stepper.scratch = take(arena, 2 * d * d)
    for j in range(0 if arena.failed else k):
        fill(stepper.centred + (j * (d + 1) + d) * BLOCK, min(BLOCK, rows.padded), 1)
    return not arena.failed


cdef void expect(Stepper* stepper, const double* counts, size first, size n) noexcept nogil:
    """The E step on one block of rows, for the components last unpacked."""
    cdef const Rows* rows = stepper.rows
    kernel.memberships(
        stepper.components, stepper.layout.k, rows.z + first, rows.stride, rows.p, counts + first, n,
        stepper.centred, stepper.share, stepper.weight, stepper.tail, stepper.log_density,
    )


cdef ComponentTerms component_terms(Stepper* stepper, size j, size start, size n) noexcept nogil:
    """Of n rows from `start` in the block."""
    cdef const double* share = stepper.share + j * BLOCK + start
    cdef const double* weight = stepper.weight + j * BLOCK + start
    cdef const double* tail = stepper.tail + j * BLOCK + start
    cdef double* extra = stepper.extra + BLOCK
    cdef double df = stepper.components[j].df, d = stepper.layout.d, near
    cdef Constant constant
    cdef size i
    if df == 0:
        return ComponentTerms(share, share, 1)
    for i in range(n):
        stepper.extra[i] = share[i] * weight[i]
    if not stepper.layout.free_df:
        return ComponentTerms(stepper.extra, share, 1)
    constant = log_constant(df, d)
    copy(extra + SHARE * BLOCK, share, n)
    for i in range(n):
        near = weight[i] * (df / (df + d))  # df / (df + distance)
        extra[DF_SCORE * BLOCK + i] = share[i] * (constant.first + ((df + d) * (1 - near) - df * tail[i]) / 2)
        extra[DF_CURVATURE * BLOCK + i] = share[i] * (
            df * tail[i] / 2 - (1 - near) * (df - (df + d) * near / 2) - constant.second
        )
    return ComponentTerms(stepper.extra, extra, N_EXTRA)


cdef void _add_marginal_moments(const double* centred, size side, const double* weight, size n,
                                double* moments) noexcept nogil:
    """Only the diagonal and the last row, which are all that a diagonal covariance needs."""
    cdef size a
    for a in range(side - 1):
        kernel.gram(centred + a * BLOCK, BLOCK, 1, weight, n, moments + a * side + a)
    kernel.project(centred, BLOCK, side, weight, n, moments + (side - 1) * side)


cdef double sum_statistics(Stepper* stepper, const double* theta) noexcept nogil:
    """Fill the stepper's sums, and return the log likelihood at `theta`."""
    cdef const Layout* layout = stepper.layout
    cdef const Rows* rows = stepper.rows
    cdef size side = layout.d + 1, width = side * side + N_EXTRA, first = 0, n = 0, j, a
    cdef double* moments
    cdef double log_likelihood = 0
    unpack(layout, theta, stepper.components, stepper.whiteners, stepper.scratch)
    fill(stepper.moments, layout.k * width, 0)
    while next_block(&first, &n, rows.padded, BLOCK, stepper.threads):
        expect(stepper, rows.counts, first, n)
        kernel.project(stepper.log_density, 0, 1, rows.counts + first, n, &log_likelihood)
        for j in range(layout.k):
            moments, terms = stepper.moments + j * width, component_terms(stepper, j, 0, n)
            if layout.covariance <= TIED:
                kernel.gram(stepper.centred + j * side * BLOCK, BLOCK, side, terms.weight, n, moments)
            else:
                _add_marginal_moments(stepper.centred + j * side * BLOCK, side, terms.weight, n, moments)
            if layout.df == 0:
                moments[side * side + SHARE] = moments[side * side - 1]
            else:
                kernel.project(terms.extra, BLOCK, terms.n_extra, rows.y + first, n, moments + side * side)
    for j in range(layout.k):
        moments = stepper.moments + j * width
        for a in range(side):
            copy(stepper.sums + j * layout.n_sums + triangle(a), moments + a * side, a + 1)
        copy(stepper.sums + j * layout.n_sums + triangle(side), moments + side * side, N_EXTRA)
    return log_likelihood
