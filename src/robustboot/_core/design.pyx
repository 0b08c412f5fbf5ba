"""Preconditions a regression once, and maps coefficients back to the user's units.

Columns are centred and scaled by medians, so offsets, units and outliers cost no digits. If they are then
nearly collinear they are also orthogonalised, which lets every later solve use a Gram matrix and keep the
accuracy of QR.
"""

from libc.float cimport DBL_EPSILON, DBL_MAX_EXP
from libc.math cimport fabs, ilogb, ldexp, sqrt

from .columns cimport locate, lower_median
from .dense cimport factorise, multiply, null_vector, symmetrise, whitener
from .isa cimport BLOCK, PAD, kernel
from .types cimport (
    COLLINEAR, NO_MEMORY, NOT_FINITE, OK, Arena, clear_padding, dot, fill, load_counts, new_arena, pieces, place_rows,
    release, rows_size, take,
)

cdef int LONGEST_OCTAVES = 256  # a shortened row's predictors stop here, which leaves its response room
cdef double FARTHEST = 1e100  # standardised values stop here, so that their squares are finite
cdef double FAR_PREDICTOR = 1e4
cdef double HUGE = 1e13
cdef double FAR_SQUARED = 1e4  # a row longer than this counts in the metric as if it were this long
cdef double WELL_CONDITIONED = 1e-4  # the least pivot, over its diagonal entry, that needs no whitening


cdef size design_size(size n, size p) noexcept nogil:
    return rows_size(n, p) + 5 * (p + 1) + 3 * p * p


cdef void place_design(Design* design, double* memory, size n, size p) noexcept nogil:
    place_rows(&design.rows, memory, n, p)
    design.centre = memory + rows_size(n, p)
    design.unit = design.centre + p + 1
    design.continuous = design.unit + p + 1
    design.huge = design.continuous + p + 1
    design.negligible = design.huge + p + 1
    design.metric = design.negligible + p + 1
    design.to_standard = design.metric + p * p
    design.from_standard = design.to_standard + p * p


cdef bint _read(Rows* rows, const Data* data) noexcept nogil:
    """Copy the data into columns, and say whether it is finite."""
    cdef double* first_column = rows.z + data.intercept * rows.stride
    cdef bint finite = kernel.to_columns(
        data.x, data.x_row, data.x_column, data.n, data.n_columns, first_column, rows.stride
    )
    finite &= kernel.to_columns(data.y, data.y_row, 0, data.n, 1, rows.y, 0)
    if data.intercept:
        fill(rows.z, data.n, 1)
    if data.counts == NULL:
        fill(rows.counts, data.n, 1)
        rows.total = data.n
    else:
        load_counts(rows, data.counts)
    clear_padding(rows)
    return finite


cdef int _locate_columns(Design* design, bint equal_counts, bint plain) noexcept nogil:
    cdef Rows* rows = &design.rows
    cdef Arena arena = new_arena()
    cdef size i, j
    cdef const double* column
    cdef double* scratch = take(&arena, 3 * (rows.padded + PAD))
    if arena.failed:
        return NO_MEMORY
    design.centre[0], design.unit[0], design.continuous[0], design.huge[0] = 0, 1, False, HUGE
    design.any_discrete = design.far_predictor = False
    for j in range(design.intercept, rows.p + 1):
        column = rows.z + j * rows.stride
        found = locate(rows, column, equal_counts, design.intercept, scratch)
        design.centre[j], design.unit[j], design.continuous[j] = found.centre, found.unit, found.continuous
        design.any_discrete |= j < rows.p and not found.continuous
        for i in range(rows.n if plain else 0):
            if rows.counts[i] > 0 and fabs(column[i] - found.centre) > found.unit * FARTHEST / 2:
                design.unit[j] = max(design.unit[j], fabs(column[i] - found.centre))
                design.far_predictor |= j < rows.p
        design.huge[j] = HUGE * (found.unit / design.unit[j])
    return release(&arena, OK)


cdef void _shorten_far_rows(Design* design, const Data* data, const double* factor) noexcept nogil:
    """Standardise afresh, shortening whole any row with a far predictor: clipping would change the planes through it.

    The sizes are compared by their exponents, since the quotients may overflow.
    """
    cdef Rows* rows = &design.rows
    cdef size i, j
    cdef int excess
    cdef double root
    cdef double* entry
    _read(rows, data)
    for i in range(rows.n):
        root, excess = factor[i] if factor != NULL else 1, 0
        for j in range(rows.p + 1):
            entry = rows.z + j * rows.stride + i
            entry[0] -= design.centre[j]
            if j < rows.p and entry[0] != 0 and root > 0:
                excess = max(excess, _octave(entry[0]) - _octave(design.unit[j]) + _octave(root) - LONGEST_OCTAVES)
        for j in range(rows.p + 1):
            entry = rows.z + j * rows.stride + i
            entry[0] = max(-FARTHEST, min(FARTHEST, ldexp(entry[0], -excess) / design.unit[j] * root))


cdef inline int _octave(double value) noexcept nogil:
    return min(ilogb(value), <int>DBL_MAX_EXP) + 1


cdef int _standardise(Design* design, const Data* data) noexcept nogil:
    cdef Rows* rows = &design.rows
    cdef const double* precisions = data.precisions
    cdef Arena arena = new_arena()
    cdef double* factor = NULL
    cdef double* scratch
    cdef double typical = 1, most
    cdef size i, j
    if precisions != NULL:
        factor = take(&arena, rows.padded)
        scratch = take(&arena, 2 * (rows.padded + PAD))
        if arena.failed:
            return release(&arena, NO_MEMORY)
        for i in range(rows.padded):
            factor[i] = sqrt(precisions[i]) if i < rows.n else 0
        typical = lower_median(rows, factor, scratch)
        kernel.standardise(factor, 0, typical, FARTHEST, NULL, rows.padded)
    design.scale_unit = design.unit[rows.p] * typical
    design.clipped = False
    for j in range(rows.p + 1):
        most = kernel.standardise(
            rows.z + j * rows.stride, design.centre[j], design.unit[j], FARTHEST, factor, rows.padded
        )
        design.clipped |= most > FARTHEST
        design.far_predictor |= j < rows.p and most > FAR_PREDICTOR
    if design.clipped:
        _shorten_far_rows(design, data, factor)
    clear_padding(rows)
    return release(&arena, OK)


cdef size _find_drowning_row(const Design* design) noexcept nogil:
    """To pass near a row that is huge in two columns, their terms must cancel to more digits than there are."""
    cdef const Rows* rows = &design.rows
    cdef size i, j, n_huge
    for i in range(rows.n):
        n_huge = 0
        for j in range(rows.p + 1):
            n_huge += fabs(rows.z[j * rows.stride + i]) > design.huge[j]
        if n_huge > 1 and rows.counts[i] > 0:
            return i
    return -1


cdef void _weigh_for_metric(Rows* rows, bint resistant, double* weight) noexcept nogil:
    """Shortening a whole row, unlike clipping its entries, keeps every linear relation among the columns."""
    cdef double[BLOCK] lengths
    cdef size block, first, m, i, j
    cdef const double* column
    for block in range(pieces(rows.padded, BLOCK)):
        first = block * BLOCK
        m = min(BLOCK, rows.padded - first)
        fill(lengths, m, 0)
        for j in range(rows.p if resistant else 0):
            column = rows.z + j * rows.stride + first
            for i in range(m):
                lengths[i] += column[i] * column[i]
        for i in range(m):
            weight[first + i] = rows.counts[first + i] / rows.total * (
                FAR_SQUARED / max(lengths[i], FAR_SQUARED)
            )


cdef int _orthogonalise(Design* design, const double* weight, uint8_t* dependent) noexcept nogil:
    """Gram-Schmidt in place, twice over for each column."""
    cdef Rows* rows = &design.rows
    cdef Arena arena = new_arena()
    cdef size p = rows.p, i, j, k, sweep
    cdef double* pull = take(&arena, rows.padded)
    cdef double* overlap = take(&arena, 2 * p)
    cdef double* column
    cdef double length, noise
    if arena.failed:
        return release(&arena, NO_MEMORY)
    for j in range(p):
        column = rows.z + j * rows.stride
        for sweep in range(3):
            for i in range(rows.padded):
                pull[i] = weight[i] * column[i]
            if sweep == 2:
                break
            fill(overlap, j, 0)
            kernel.project(rows.z, rows.stride, j, pull, rows.padded, overlap)
            kernel.residuals(rows.z, rows.stride, j, overlap, column, rows.padded, column)
            for k in range(j):
                design.from_standard[k * p + j] += overlap[k]
                design.to_standard[k * p + j] -= dot(design.to_standard + k * p + k, overlap + k, j - k)
        length = noise = 0
        kernel.project(column, 0, 1, pull, rows.padded, &length)
        length = sqrt(length)
        for k in range(j + 1):
            noise += fabs(design.to_standard[k * p + j]) * (
                sqrt(design.metric[k * p + k]) + fabs(design.centre[k]) / design.unit[k]
            )
        if not length > 16 * DBL_EPSILON * noise:
            fill(overlap, p, 0)
            overlap[j] = 1
            design.whitened = True
            mark_involved(design, overlap, overlap + p, dependent)
            return release(&arena, COLLINEAR)
        kernel.standardise(column, 0, length, FARTHEST, NULL, rows.padded)
        design.from_standard[j * p + j] = length
        for k in range(j + 1):
            design.to_standard[k * p + j] /= length
    design.whitened = True
    return release(&arena, OK)


cdef bint _measure(Design* design, const double* weight, double* factor) noexcept nogil:
    """Set the metric and its factor, and say whether it is well conditioned."""
    cdef Rows* rows = &design.rows
    cdef size p = rows.p, j
    cdef bint well = True
    fill(design.metric, p * p, 0)
    kernel.gram(rows.z, rows.stride, p, weight, rows.padded, design.metric)
    symmetrise(design.metric, p)
    factorise(design.metric, p, NULL, factor)
    for j in range(p):
        design.negligible[j] = 1e-20 * design.metric[j * p + j]
        well &= 0 < factor[j * p + j] * design.metric[j * p + j] < 1 / WELL_CONDITIONED
    return well


cdef int precondition(Design* design, const Data* data, bint resistant, bint plain,
                      uint8_t* dependent) noexcept nogil:
    """Fill a design whose memory is placed. On COLLINEAR, the columns at fault are marked in `dependent`.

    A `resistant` estimator can reject far rows, so they must not shape the metric. For a `plain` one even a
    far response matters in full, so nothing may be clipped.
    """
    cdef Rows* rows = &design.rows
    cdef Arena arena = new_arena()
    cdef size p = rows.p, i, j
    cdef int status
    design.intercept, design.whitened, design.spread_noise = data.intercept, False, 0
    if not _read(rows, data):
        return NOT_FINITE
    status = _locate_columns(design, data.counts == NULL, plain)
    if status == OK:
        status = _standardise(design, data)
    cdef double* weight = take(&arena, rows.padded)
    cdef double* factor = take(&arena, 2 * p * p)
    if status != OK or arena.failed:
        return release(&arena, NO_MEMORY)
    design.drowning_row = _find_drowning_row(design) if design.far_predictor and not resistant else -1
    if design.drowning_row >= 0:
        return release(&arena, COLLINEAR)

    fill(design.to_standard, 2 * p * p, 0)
    for j in range(p):
        design.to_standard[j * p + j] = design.from_standard[j * p + j] = 1
    _weigh_for_metric(rows, resistant, weight)
    if not _measure(design, weight, factor):
        status = _orthogonalise(design, weight, dependent)
        if status != OK:
            return release(&arena, status)
        _measure(design, weight, factor)
    if resistant:
        whitener(factor, p, factor + p * p)
        kernel.squared_norms(factor + p * p, rows.z, rows.stride, p, rows.padded, rows.leverage)
        for i in range(rows.n):
            rows.leverage[i] *= weight[i] / rows.counts[i] if rows.counts[i] > 0 else 0
    return release(&arena, OK)


cdef void standard_coefficients(const Design* design, const double* beta, double* out) noexcept nogil:
    cdef size p = design.rows.p, j
    for j in range(p):
        out[j] = dot(design.to_standard + j * p + j, beta + j, p - j) if design.whitened else beta[j]


cdef void user_direction(const Design* design, const double* beta, double* out) noexcept nogil:
    """The change in the user's coefficients that a change `beta` in ours makes."""
    cdef size p = design.rows.p, j
    standard_coefficients(design, beta, out)
    for j in range(p):
        out[j] *= design.unit[p] / design.unit[j]
    if design.intercept:
        out[0] -= dot(design.centre + 1, out + 1, p - 1)


cdef void mark_involved(const Design* design, const double* direction, double* scratch,
                        uint8_t* involved) noexcept nogil:
    """Mark the user's coefficients that change along `direction` by more than rounding."""
    cdef size p = design.rows.p, j
    cdef double least = 0
    standard_coefficients(design, direction, scratch)
    for j in range(p):
        least = max(least, 1e-7 * fabs(scratch[j]))
    for j in range(p - 1, -1, -1):
        if fabs(scratch[j]) > least:
            involved[j] = True
            scratch[0] -= scratch[j] * design.centre[j] / design.unit[j]


cdef size factorise_gram(const Design* design, double* gram, double* factor, double* scratch,
                         uint8_t* lost) noexcept nogil:
    """Factorise a weighted Gram matrix, and return the dimension of its null space.

    For each null vector v, (M v)(M v)' is added first, M being the metric. Solves then give the step that
    moves the fitted values least, whatever the coordinates. The coefficients that the weighted rows leave
    open are marked in `lost`, if given. `scratch` holds 2 p doubles.
    """
    cdef size p = design.rows.p, j, a, b
    cdef size dropped = factorise(gram, p, design.negligible, factor)
    cdef double* image = scratch + p
    cdef double length
    if dropped == 0:
        return 0
    for j in range(p):
        if factor[j * p + j] == 0:
            null_vector(factor, p, j, scratch)
            if lost != NULL:
                mark_involved(design, scratch, image, lost)
            multiply(scratch, design.metric, 1, p, p, image)
            length = dot(scratch, image, p)
            for a in range(p):
                for b in range(a + 1):
                    gram[a * p + b] += image[a] / length * image[b]
    factorise(gram, p, design.negligible, factor)
    return dropped
