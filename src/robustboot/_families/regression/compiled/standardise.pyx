"""Copies a regression's data into columns, centred and scaled by medians.

Offsets, units and outliers then cost no digits.
"""

from libc.float cimport DBL_MAX_EXP
from libc.math cimport fabs, ilogb, ldexp, sqrt

from robustboot._kernels.columns cimport farthest, locate, lower_median
from robustboot._kernels.isa cimport PAD, kernel, size
from robustboot._kernels.slabs cimport LARGEST, sweep
from robustboot._kernels.threads cimport Threads, interrupted
from robustboot._kernels.types cimport (
    COLLINEAR, INTERRUPTED, NO_MEMORY, NOT_FINITE, OK, Arena, Rows, clear_padding, fill, load_counts, new_arena,
    release, take,
)

cdef int LONGEST_OCTAVES = 256  # a shortened row's predictors stop here, which leaves its response room
cdef double FAR_PREDICTOR = 1e4
cdef double HUGE = 1e13


cdef struct Source:
    Design* design
    const Data* data
    const double* factor  # for each row, or NULL


cdef void _read_slab(void* given, size first, size n, double* not_finite) noexcept nogil:
    cdef const Data* data = (<Source*>given).data
    cdef Rows* rows = (<Source*>given).design.rows
    n = min(n, data.n - first)
    if n <= 0:
        return
    not_finite[0] = not kernel.to_columns(data.y + first * data.y_row, data.y_row, 0, n, 1, rows.y + first, 0)
    if data.n_columns:
        not_finite[0] += not kernel.to_columns(
            data.x + first * data.x_row, data.x_row, data.x_column, n, data.n_columns,
            rows.z + data.intercept * rows.stride + first, rows.stride,
        )
    if data.intercept:
        fill(rows.z + first, n, 1)
    if data.counts == NULL:
        fill(rows.counts + first, n, 1)


cdef bint _read(Design* design, const Data* data, const Slabs* slabs) noexcept nogil:
    """Copy the data into columns, and say whether it is finite."""
    cdef Source job = Source(design, data, NULL)
    cdef double not_finite
    sweep(slabs, _read_slab, &job, LARGEST, 1, &not_finite)
    design.rows.total = data.n
    if data.counts != NULL:
        load_counts(design.rows, data.counts)
    clear_padding(design.rows)
    return not not_finite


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
    cdef Source job = Source(design, data, factor)
    sweep(slabs, _scale_slab, &job, LARGEST, 2, most)
    design.clipped = max(most[0], most[1]) > farthest()
    design.largest_response = min(most[1], farthest())
    design.far_predictor |= most[0] > FAR_PREDICTOR
    if design.clipped:
        _read(design, data, slabs)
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


cdef int standardise(Design* design, const Data* data, const Slabs* slabs, bint resistant, bint plain) noexcept nogil:
    """Fill the rows of a design whose memory is placed.

    A `resistant` estimator can reject far rows. For a `plain` one even a far response matters in full, so nothing
    may be clipped.
    """
    design.intercept, design.spread_noise, design.dominant_row = data.intercept, 0, -1
    if not _read(design, data, slabs):
        return NOT_FINITE
    cdef int status = _locate_columns(design, data.counts == NULL, plain, slabs.threads)
    if status == OK:
        status = _scale(design, data, slabs)
    if status != OK:
        return status
    if design.far_predictor and not resistant:
        design.dominant_row = _find_dominant_row(design)
    return COLLINEAR if design.dominant_row >= 0 else OK
