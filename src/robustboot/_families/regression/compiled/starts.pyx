"""Starts for the search that need no luck: each picks a half of the rows that is likely to be clean.

The halves are chosen on the continuous predictors and the response, tightened by concentration steps
(Rousseeuw and Van Driessen 1999), and fitted by Huber's loss. The other rows keep a trace of weight, which
settles the coefficient of any level that the half lacks.
"""

from libc.math cimport fabs, sqrt

from robustboot._kernels.dense cimport factorise, whitener
from robustboot._kernels.isa cimport BLOCK, HUBER, kernel
from robustboot._kernels.threads cimport interrupted, next_block
from robustboot._kernels.types cimport NO_MEMORY, OK, Arena, copy, dot, fill, new_arena, release, take

from .irls cimport plain_step, reweight
from .passes cimport Solver, open_solver
from .spec cimport AFTER_COEFFICIENTS, MEDIAN_SCALE, SCALE, Criterion, simple_criterion

cdef enum:
    NEAR_MEDIANS
    CENTRAL_RESPONSE
    NEAR_MEAN
    UNSKEWED
    EVERY_ROW

cdef enum:
    CONCENTRATIONS = 3
    SKEW_STEPS = 6
    HUBER_STEPS = 4

cdef double FARTHEST = 1e3
cdef double TRACE = 1e-3


cdef struct Cloud:
    const Rows* rows
    size d  # ones, the continuous predictors, and the response
    double* x
    double* lengths  # squared, of the whole standardised rows
    double* distance
    double* half  # the counts of the chosen rows
    double* matrix  # three of d by d
    double* selection
    Threads threads


cdef void _gather(const Design* design, Cloud* cloud) noexcept nogil:
    cdef const Rows* rows = cloud.rows
    cdef size p = rows.p, i, j
    cdef double* column
    fill(cloud.x, rows.padded, 1)
    fill(cloud.lengths, rows.padded, 0)
    cloud.d = 1
    for j in range(p + 1):
        if interrupted(cloud.threads):
            return
        column = cloud.x + cloud.d * rows.stride
        if design.whitened and j < p:
            kernel.product(design.from_standard + j, 0, p, 1, j + 1, rows.z, rows.stride, rows.padded, column, 0)
        else:
            copy(column, rows.z + j * rows.stride, rows.padded)
        for i in range(rows.padded):
            cloud.lengths[i] += column[i] * column[i]
        kernel.standardise(column, 0, 1, FARTHEST, NULL, rows.padded)
        cloud.d += j == p or design.continuous[j] != 0


cdef double _quantile(Cloud* cloud, double below, double guess) noexcept nogil:
    return kernel.quantile(cloud.distance, cloud.rows.counts, cloud.rows.padded, below, guess, cloud.selection)


cdef double _keep_nearest(Cloud* cloud, double guess) noexcept nogil:
    """Returns the distance that bounds them."""
    cdef const Rows* rows = cloud.rows
    cdef double limit = _quantile(cloud, (rows.total + rows.p) / 2, guess) * (1 + 1e-9)
    cdef double count
    cdef size i
    for i in range(rows.padded):
        count = rows.counts[i]  # read in any case, so that the loop is vectorised
        cloud.half[i] = count if cloud.distance[i] <= limit else 0
    return limit


cdef const double* _measure_from_half(Cloud* cloud) noexcept nogil:
    """Mahalanobis distances, up to a constant and a factor, from the chosen rows.

    Returns their whitener, or NULL if interrupted.
    """
    cdef size d = cloud.d, stride = cloud.rows.stride, first = 0, n = 0, j
    cdef double* factor = cloud.matrix + d * d
    fill(cloud.matrix, d * d, 0)
    while next_block(&first, &n, cloud.rows.padded, BLOCK, cloud.threads):
        kernel.gram(cloud.x + first, stride, d, cloud.half + first, n, cloud.matrix)
    if interrupted(cloud.threads):
        return NULL
    for j in range(d):
        # If the half lies in a plane, rows off that plane are then far, not undefined.
        cloud.matrix[j * d + j] += 1e-9 * (cloud.matrix[j * d + j] + cloud.matrix[0])
    factorise(cloud.matrix, d, NULL, factor)
    whitener(factor, d, factor + d * d)
    while next_block(&first, &n, cloud.rows.padded, BLOCK, cloud.threads):
        kernel.squared_norms(factor + d * d, cloud.x + first, stride, d, n, cloud.distance + first)
    return factor + d * d


cdef void _project_on_skew(Cloud* cloud) noexcept nogil:
    """Distances from the median along the most skewed direction of the whitened rows u.

    A one-sided cluster shows there however the predictors are mixed. The direction is the fixed point of
    w <- sum c (w'u)^2 u, from sum c |u|^2 u.
    """
    cdef const Rows* rows = cloud.rows
    cdef size d = cloud.d, i, j, step
    cdef const double* lower = _measure_from_half(cloud)
    cdef double* moment = cloud.matrix
    cdef double* direction = cloud.matrix + d
    cdef double length, median
    for step in range(SKEW_STEPS):
        if interrupted(cloud.threads):
            return
        for i in range(rows.padded):
            cloud.half[i] = rows.counts[i] * cloud.distance[i] * (cloud.distance[i] if step else 1)
        fill(moment, 2 * d, 0)
        kernel.project(cloud.x, rows.stride, d, cloud.half, rows.padded, moment)
        for j in range(1, d):
            length = dot(lower + j * d, moment, j + 1)
            for i in range(j + 1):
                direction[i] += length * lower[j * d + i]
        length = sqrt(max(dot(direction, moment, d), 1e-300))
        for j in range(d):
            direction[j] /= length
        kernel.product(direction, 0, 1, 1, d, cloud.x, rows.stride, rows.padded, cloud.distance, 0)
    median = _quantile(cloud, rows.total / 2, 0)
    for i in range(rows.padded):
        cloud.distance[i] = fabs(cloud.distance[i] - median)


cdef void _choose_half(Cloud* cloud, size which) noexcept nogil:
    cdef const Rows* rows = cloud.rows
    cdef size i
    copy(cloud.half, rows.counts, rows.padded)
    if which == EVERY_ROW:
        return
    if which == NEAR_MEAN:
        _measure_from_half(cloud)
    elif which == UNSKEWED:
        _project_on_skew(cloud)
    else:
        for i in range(rows.padded):
            cloud.distance[i] = cloud.lengths[i] if which == NEAR_MEDIANS else fabs(rows.y[i])
    _keep_nearest(cloud, 0)
    cdef double limit = 0
    for _ in range(CONCENTRATIONS):
        _measure_from_half(cloud)
        limit = _keep_nearest(cloud, limit)


cdef int deterministic_start(const Design* design, const Rows* pool, size which, double* theta,
                             Threads threads) noexcept nogil:
    cdef size p = pool.p, n = pool.padded, i
    cdef Arena arena = new_arena()
    cdef Solver solver
    cdef Criterion huber = simple_criterion(HUBER, MEDIAN_SCALE)
    cdef Rows half = pool[0]
    cdef Cloud cloud = Cloud(
        pool, 0, take(&arena, (p + 2) * pool.stride), take(&arena, n), take(&arena, n), take(&arena, n),
        take(&arena, 3 * (p + 2) * (p + 2)), NULL, threads,
    )
    if not open_solver(&solver, design, &half, threads, &arena):
        return release(&arena, NO_MEMORY)
    cloud.selection = solver.selection
    _gather(design, &cloud)
    _choose_half(&cloud, which)
    half.counts, half.total = cloud.half, 0
    for i in range(n):  # without a branch, so that it is vectorised
        cloud.half[i] = max(cloud.half[i], pool.counts[i] * TRACE * p / (p + cloud.lengths[i]))
    kernel.project(cloud.x, 0, 1, cloud.half, n, &half.total)
    fill(theta, p + AFTER_COEFFICIENTS, 0)
    reweight(&solver, &huber, theta, HUBER_STEPS - 1)
    if theta[p + SCALE] > 0:
        plain_step(&solver, &huber, theta)  # the search finds its own scale for the last
    return release(&arena, OK)
