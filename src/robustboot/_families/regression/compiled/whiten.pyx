"""Measures a standardised design: its rank, its metric and its rows' leverages.

Nearly collinear columns are orthogonalised, which lets every later solve use a Gram matrix and keep the accuracy
of QR.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from robustboot._kernels.dense cimport factorise, symmetrise, whitener
from .design cimport exact_direction
from robustboot._kernels.isa cimport BLOCK, PAD, kernel, size
from robustboot._kernels.slabs cimport SUM, sweep
from robustboot._kernels.threads cimport Threads, interrupted
from robustboot._kernels.types cimport (
    COLLINEAR, INTERRUPTED, NO_MEMORY, OK, Arena, Rows, align, dot, fill, new_arena, pieces, release, take,
)

cdef double FAR_SQUARED = 1e4  # a row longer than this counts in the metric as if it were this long
cdef double WELL_CONDITIONED = 1e-4  # the least pivot, over its diagonal entry, that needs no whitening


cdef struct Job:
    Rows* rows
    bint resistant
    const double* weight  # the rows' weights in the metric; NULL while the columns still give them
    const double* whitener
    Threads threads


cdef void _weigh(const Job* job, size first, size n, double* weight) noexcept nogil:
    """Shortening a whole row, unlike clipping its entries, keeps every linear relation among the columns."""
    cdef const Rows* rows = job.rows
    cdef const double* column
    cdef size i, j
    fill(weight, n, 0)
    for j in range(rows.p if job.resistant else 0):
        column = rows.z + j * rows.stride + first
        for i in range(n):
            weight[i] += column[i] * column[i]
    for i in range(n):
        weight[i] = rows.counts[first + i] / rows.total * (FAR_SQUARED / max(weight[i], FAR_SQUARED))


cdef inline const double* _weights(const Job* job, size first, size n, double* buffer) noexcept nogil:
    if job.weight != NULL:
        return job.weight + first
    _weigh(job, first, n, buffer)
    return buffer


cdef void _add_to_metric(void* given, size start, size n_rows, double* metric) noexcept nogil:
    cdef const Job* job = <Job*>given
    cdef double[BLOCK + PAD] buffer
    cdef size block, first, n
    for block in range(pieces(n_rows, BLOCK)):
        if interrupted(job.threads):
            return
        first, n = start + block * BLOCK, min(BLOCK, n_rows - block * BLOCK)
        kernel.gram(job.rows.z + first, job.rows.stride, job.rows.p, _weights(job, first, n, align(buffer)), n, metric)


cdef void _set_leverage(void* given, size start, size n_rows, double* unused) noexcept nogil:
    cdef const Job* job = <Job*>given
    cdef Rows* rows = job.rows
    cdef double[BLOCK + PAD] buffer
    cdef const double* weight
    cdef size block, first, n, i
    for block in range(pieces(n_rows, BLOCK)):
        if interrupted(job.threads):
            return
        first, n = start + block * BLOCK, min(BLOCK, n_rows - block * BLOCK)
        weight = _weights(job, first, n, align(buffer))
        kernel.squared_norms(job.whitener, rows.z + first, rows.stride, rows.p, n, rows.leverage + first)
        for i in range(n):
            rows.leverage[first + i] *= weight[i] / max(rows.counts[first + i], 1e-300)


cdef int _orthogonalise(Design* design, const double* weight, uint8_t* dependent, Threads threads) noexcept nogil:
    """Gram-Schmidt in place, twice over for each column."""
    cdef Rows* rows = design.rows
    cdef Arena arena = new_arena()
    cdef size p = rows.p, i, j, k, turn
    cdef double* score = take(&arena, rows.padded)
    cdef double* overlap = take(&arena, 2 * p)
    cdef double* column
    cdef double length, noise
    if arena.failed:
        return release(&arena, NO_MEMORY)
    for j in range(p):
        column = rows.z + j * rows.stride
        for turn in range(3):
            if interrupted(threads):
                return release(&arena, INTERRUPTED)
            for i in range(rows.padded):
                score[i] = weight[i] * column[i]
            if turn == 2:
                break
            fill(overlap, j, 0)
            kernel.project(rows.z, rows.stride, j, score, rows.padded, overlap)
            kernel.residuals(rows.z, rows.stride, j, overlap, column, rows.padded, column)
            for k in range(j):
                design.from_standard[k * p + j] += overlap[k]
                design.to_standard[k * p + j] -= dot(design.to_standard + k * p + k, overlap + k, j - k)
        length = noise = 0
        kernel.project(column, 0, 1, score, rows.padded, &length)
        length = sqrt(length)
        for k in range(j + 1):
            noise += fabs(design.to_standard[k * p + j]) * (
                sqrt(design.metric[k * p + k]) + fabs(design.centre[k]) / design.unit[k]
            )
        if not length > 16 * DBL_EPSILON * noise:
            fill(overlap, p, 0)
            overlap[j] = 1
            design.whitened = True
            exact_direction(design, overlap, overlap + p)
            for k in range(p):
                dependent[k] = overlap[p + k] != 0
            return release(&arena, COLLINEAR)
        kernel.standardise(column, 0, length, INFINITY, NULL, rows.padded)
        design.from_standard[j * p + j] = length
        for k in range(j + 1):
            design.to_standard[k * p + j] /= length
    design.whitened = True
    return release(&arena, OK)


cdef bint _measure(Design* design, const Slabs* slabs, Job* job, double* factor) noexcept nogil:
    """Set the metric and its factor, and say whether it is well conditioned."""
    cdef size p = design.rows.p, j
    cdef bint well = True
    sweep(slabs, _add_to_metric, job, SUM, p * p, design.metric)
    symmetrise(design.metric, p)
    factorise(design.metric, p, NULL, factor)
    for j in range(p):
        design.negligible[j] = 1e-20 * design.metric[j * p + j]
        well &= 0 < factor[j * p + j] * design.metric[j * p + j] < 1 / WELL_CONDITIONED
    return well


cdef int whiten(Design* design, const Slabs* slabs, bint resistant, uint8_t* dependent) noexcept nogil:
    """On COLLINEAR, the columns at fault are marked in `dependent`.

    A `resistant` estimator can reject far rows, so they must not shape the metric. Only it needs the leverages.
    """
    cdef Rows* rows = design.rows
    cdef Arena arena = new_arena()
    cdef size p = rows.p, j
    cdef int status
    cdef double* weight
    cdef double* factor = take(&arena, 2 * p * p)
    if arena.failed:
        return NO_MEMORY
    cdef Job job = Job(rows, resistant, NULL, factor + p * p, slabs.threads)
    design.whitened = False
    fill(design.to_standard, 2 * p * p, 0)
    for j in range(p):
        design.to_standard[j * p + j] = design.from_standard[j * p + j] = 1
    if not _measure(design, slabs, &job, factor):
        job.weight = weight = take(&arena, rows.padded)
        if arena.failed or interrupted(slabs.threads):
            return release(&arena, NO_MEMORY if arena.failed else INTERRUPTED)
        _weigh(&job, 0, rows.padded, weight)
        status = _orthogonalise(design, weight, dependent, slabs.threads)
        if status != OK:
            return release(&arena, status)
        _measure(design, slabs, &job, factor)
    if resistant:
        whitener(factor, p, factor + p * p)
        sweep(slabs, _set_leverage, &job, SUM, 0, NULL)
    return release(&arena, INTERRUPTED if interrupted(slabs.threads) else OK)
