"""Copies a regression's data into columns, centred and scaled by medians, so that offsets, units and outliers cost
no digits. Then measures their rank, their metric and the rows' leverages.

Nearly collinear columns are orthogonalised, which lets every later solve use a Gram matrix and keep the accuracy
of QR.
"""

from libc.float cimport DBL_EPSILON, DBL_MAX_EXP
from libc.math cimport INFINITY, fabs, ilogb, ldexp, sqrt

from robustboot._kernels.columns cimport farthest, locate, lower_median
from robustboot._kernels.dense cimport factorise, set_identity, symmetrise, whitener
from robustboot._kernels.isa cimport BLOCK, PAD, kernel, size
from robustboot._kernels.slabs cimport LARGEST, SUM, sweep
from robustboot._kernels.threads cimport Threads, interrupted, next_block
from robustboot._kernels.types cimport (
    COLLINEAR, INTERRUPTED, NO_MEMORY, NOT_FINITE, OK, TOO_FEW_ROWS, Arena, Rows, align, clear_padding, dot, fill,
    new_arena, release, take,
)
from robustboot._solve.compiled.protocol cimport read_rows

from .design cimport exact_direction

cdef int LONGEST_OCTAVES = 256  # a shortened row's predictors stop here, which leaves its response room
cdef double FAR_PREDICTOR = 1e4
cdef double HUGE = 1e13

cdef double FAR_SQUARED = 1e4  # a row longer than this counts in the metric as if it were this long
cdef double WELL_CONDITIONED = 1e-4  # the least pivot, over its diagonal entry, that needs no whitening


cdef struct Source:
    Design* design
    const double* factor  # for each row, or NULL


cdef int _locate_columns(Design* design, bint equal_counts, bint plain, Threads threads) noexcept nogil:
    cdef Rows* rows = design.rows
    cdef Arena arena = new_arena()
    cdef size i, j
    cdef const double* column
    cdef double* scratch = take(&arena, 3 * (rows.padded + PAD))
    if arena.failed:
        return NO_MEMORY
    design.centre[0], design.unit[0], design.continuous[0], design.huge[0] = 0, 1, False, HUGE
    design.any_discrete = design.far_predictor = False
    for j in range(design.intercept, rows.p + 1):
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
        column = rows.z + j * rows.stride
        found = locate(rows, column, equal_counts, design.intercept, scratch)
        design.centre[j], design.unit[j], design.continuous[j] = found.centre, found.unit, found.continuous
        design.any_discrete |= j < rows.p and not found.continuous
        for i in range(rows.n if plain else 0):
            if rows.counts[i] > 0 and fabs(column[i] - found.centre) > found.unit * farthest() / 2:
                design.unit[j] = max(design.unit[j], fabs(column[i] - found.centre))
                design.far_predictor |= j < rows.p
        design.huge[j] = HUGE * (found.unit / design.unit[j])
    return release(&arena, OK)


cdef void _shorten_far_rows(Design* design, const double* factor, Threads threads) noexcept nogil:
    """Standardise, shortening whole any row with a far predictor: clipping would change the planes through it.

    The sizes are compared by their exponents, since the quotients may overflow.
    """
    cdef Rows* rows = design.rows
    cdef size i, j
    cdef int excess
    cdef double root
    cdef double* entry
    for i in range(rows.n):
        if interrupted(threads):
            return
        root, excess = factor[i] if factor != NULL else 1, 0
        for j in range(rows.p + 1):
            entry = rows.z + j * rows.stride + i
            entry[0] -= design.centre[j]
            if j < rows.p and entry[0] != 0 and root > 0:
                excess = max(excess, _octave(entry[0]) - _octave(design.unit[j]) + _octave(root) - LONGEST_OCTAVES)
        for j in range(rows.p + 1):
            entry = rows.z + j * rows.stride + i
            entry[0] = max(-farthest(), min(farthest(), ldexp(entry[0], -excess) / design.unit[j] * root))


cdef inline int _octave(double value) noexcept nogil:
    return min(ilogb(value), <int>DBL_MAX_EXP) + 1


cdef void _scale_slab(void* given, size first, size n, double* most) noexcept nogil:
    """`most` is the largest size among the predictors, and in the response."""
    cdef const Design* design = (<Source*>given).design
    cdef const double* factor = (<Source*>given).factor
    cdef const Rows* rows = design.rows
    cdef size j
    if factor != NULL:
        factor += first
    for j in range(rows.p + 1):
        most[j == rows.p] = max(most[j == rows.p], kernel.standardise(
            rows.z + j * rows.stride + first, design.centre[j], design.unit[j], farthest(), factor, n
        ))


cdef int _scale(Design* design, const Data* data, const Slabs* slabs) noexcept nogil:
    cdef Rows* rows = design.rows
    cdef const double* precisions = data.precisions
    cdef Arena arena = new_arena()
    cdef double* factor = NULL
    cdef double* scratch
    cdef double typical = 1
    cdef double[2] most
    cdef size i, j
    if precisions != NULL:
        factor = take(&arena, rows.padded)
        scratch = take(&arena, 2 * (rows.padded + PAD))
        if arena.failed:
            return release(&arena, NO_MEMORY)
        for i in range(rows.padded):
            factor[i] = sqrt(precisions[i]) if i < rows.n else 0
        typical = lower_median(rows, factor, scratch)
        kernel.standardise(factor, 0, typical, farthest(), NULL, rows.padded)
    design.scale_unit = design.unit[rows.p] * typical
    for j in range(rows.p + 1):  # or the padding would pass for far rows
        fill(rows.z + j * rows.stride + rows.n, rows.padded - rows.n, design.centre[j])
    cdef Source job = Source(design, factor)
    sweep(slabs, _scale_slab, &job, LARGEST, 2, most)
    design.clipped = max(most[0], most[1]) > farthest()
    design.largest_response = min(most[1], farthest())
    design.far_predictor |= most[0] > FAR_PREDICTOR
    if design.clipped:
        read_rows(design.rows, data, slabs)
        _shorten_far_rows(design, factor, slabs.threads)
    clear_padding(rows)
    return release(&arena, INTERRUPTED if interrupted(slabs.threads) else OK)


cdef size _find_dominant_row(const Design* design) noexcept nogil:
    """To pass near a row that is huge in two columns, their terms must cancel to more digits than there are."""
    cdef const Rows* rows = design.rows
    cdef size i, j, n_huge
    for i in range(rows.n):
        n_huge = 0
        for j in range(rows.p + 1):
            n_huge += fabs(rows.z[j * rows.stride + i]) > design.huge[j]
        if n_huge > 1 and rows.counts[i] > 0:
            return i
    return -1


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
    cdef size first = start, n = 0
    while next_block(&first, &n, start + n_rows, BLOCK, job.threads):
        kernel.gram(job.rows.z + first, job.rows.stride, job.rows.p, _weights(job, first, n, align(buffer)), n, metric)


cdef void _set_leverage(void* given, size start, size n_rows, double* unused) noexcept nogil:
    cdef const Job* job = <Job*>given
    cdef Rows* rows = job.rows
    cdef double[BLOCK + PAD] buffer
    cdef const double* weight
    cdef size first = start, n = 0, i
    while next_block(&first, &n, start + n_rows, BLOCK, job.threads):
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


cdef int _whiten(Design* design, const Slabs* slabs, bint resistant, uint8_t* dependent) noexcept nogil:
    """On COLLINEAR, the columns at fault are marked in `dependent`.

    A `resistant` estimator can reject far rows, so they must not shape the metric. Only it needs the leverages.
    """
    cdef Rows* rows = design.rows
    cdef Arena arena = new_arena()
    cdef size p = rows.p
    cdef int status
    cdef double* weight
    cdef double* factor = take(&arena, 2 * p * p)
    if arena.failed:
        return NO_MEMORY
    cdef Job job = Job(rows, resistant, NULL, factor + p * p, slabs.threads)
    design.whitened = False
    set_identity(design.to_standard, p)
    set_identity(design.from_standard, p)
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


cdef int precondition(Design* design, const Data* data, const Slabs* slabs, double min_rows, bint resistant,
                      bint plain, uint8_t* dependent) noexcept nogil:
    """Fill the rows of a design whose memory is placed.

    A `resistant` estimator can reject far rows. For a `plain` one even a far response matters in full, so nothing
    may be clipped.
    """
    design.intercept, design.spread_noise, design.dominant_row = data.intercept, 0, -1
    cdef bint finite = read_rows(design.rows, data, slabs)
    if design.rows.total < min_rows:
        return TOO_FEW_ROWS
    if not finite:
        return NOT_FINITE
    cdef int status = _locate_columns(design, data.counts == NULL, plain, slabs.threads)
    if status == OK:
        status = _scale(design, data, slabs)
    if status != OK:
        return status
    if design.far_predictor and not resistant:
        design.dominant_row = _find_dominant_row(design)
    return COLLINEAR if design.dominant_row >= 0 else _whiten(design, slabs, resistant, dependent)
