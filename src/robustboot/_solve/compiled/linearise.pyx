"""An estimate to first order in the counts: its rows' influence values, and its sandwich covariance."""

from libc.stdint cimport uint8_t
from libc.string cimport memset

from robustboot._kernels.dense cimport factorise, multiply, square_root, symmetrise
from robustboot._kernels.isa cimport kernel
from robustboot._kernels.threads cimport interrupted, next_block
from robustboot._kernels.types cimport INTERRUPTED, NO_MEMORY, OK, dot, fill, new_arena, release, take

from .protocol cimport Work, open_work


cdef int _multiply(const double* a, const double* square, size m, size k, double* out, Threads threads) noexcept nogil:
    cdef size i
    for i in range(m):
        if interrupted(threads):
            return INTERRUPTED
        multiply(a + i * k, square, 1, k, k, out + i * k)
    return OK


cdef int linearise(Equations equations, const Problem* problem, bint correct_scale, Linear* linear, Threads threads,
                   Arena* arena) noexcept nogil:
    """The Linear's memory comes from `arena`."""
    cdef size k = problem.n_params, m = problem.n_values
    cdef Arena scratch = new_arena()
    cdef Work work
    linear[0] = Linear(take(arena, k * k), take(arena, m * k), take(arena, m * k), <uint8_t*>take(arena, m), NULL)
    if arena.failed or not open_work(&work, problem, &problem.rows, linear, threads, &scratch):
        return release(&scratch, NO_MEMORY)
    memset(linear.undetermined, 0, m)
    cdef int status = release(&scratch, equations.linearise(&work, correct_scale, linear, arena))
    return status or _multiply(linear.derivative, linear.inverse, m, k, linear.influence, threads)


cdef int influence_values(Equations equations, const Problem* problem, const Linear* linear, bint adjusted,
                          size first, size n, double* out, Threads threads) noexcept nogil:
    """The derivatives of the values by the counts of n rows, in columns n apart. Both numbers are multiples of PAD."""
    cdef size k = problem.n_params, length = problem.block_rows, start = 0, m = 0
    cdef Arena arena = new_arena()
    cdef Work work
    cdef double* scores = take(&arena, k * length)
    if not open_work(&work, problem, &problem.rows, linear, threads, &arena):
        return release(&arena, NO_MEMORY)
    while next_block(&start, &m, n, length, threads):
        equations.scores(&work, adjusted, first + start, m, scores)
        kernel.product(linear.influence, k, 1, problem.n_values, k, scores, length, m, out + start, n)
    return release(&arena, INTERRUPTED if interrupted(threads) else OK)


cdef int covariance_root(Equations equations, const Problem* problem, const Linear* linear, bint adjusted,
                         double* root, Threads threads) noexcept nogil:
    """An n_values by n_params matrix whose product with its transpose is bread meat bread', in the user's units."""
    cdef size k = problem.n_params, length = problem.block_rows, first = 0, n = 0, i, j
    cdef Arena arena = new_arena()
    cdef Work work
    cdef double* scores = take(&arena, k * length)
    cdef double* meat = take(&arena, k * k)
    cdef double* half = take(&arena, k * k)
    cdef double* rounding = take(&arena, k)
    if not open_work(&work, problem, &problem.rows, linear, threads, &arena):
        return release(&arena, NO_MEMORY)
    fill(meat, k * k, 0)
    while next_block(&first, &n, problem.rows.padded, length, threads):
        equations.scores(&work, adjusted, first, n, scores)
        kernel.gram(scores, length, k, problem.rows.counts + first, n, meat)
    equations.amend_meat(&work, adjusted, meat)
    symmetrise(meat, k)
    _multiply(linear.inverse, meat, k, k, half, threads)
    # Tied rows make a variance zero, and its rounding must not become a pivot.
    fill(rounding, k, 0)
    for i in range(k):
        for j in range(k):
            rounding[i] += 1e-14 * linear.inverse[i * k + j] ** 2 * meat[j * k + j]
    cdef double* covariance = meat
    for i in range(k):
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
        for j in range(i + 1):
            covariance[i * k + j] = dot(half + i * k, linear.inverse + j * k, k)
    factorise(covariance, k, rounding, half)
    square_root(half, k, covariance)
    return release(&arena, _multiply(linear.derivative, covariance, problem.n_values, k, root, threads))
