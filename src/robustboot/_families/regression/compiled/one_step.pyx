"""The "fixed" and "frb" replicates of a regression: one weighted solve each, a resample to a lane.

    step = (sum c w z z')^-1 sum c w r z,        w and r those of the original fit.

"fixed" adds the step to the estimate. "frb" adds L^-1 (G step, sum c h - sum h), where L is minus the Jacobian
of the estimating equations and G = sum w z z'. That is (I - J)^-1 (g - theta) for the fixed-point map g.

A resample can leave a small level with nothing but a far outlier, to which the step then leaps. The correction
is linear, and would spread that leap over every coefficient. So of such a step only the first-order part,
G^-1 sum c w r z, is corrected. Tukey's weights end at a few scales, and least squares needs no correction.
"""

from libc.math cimport exp, sqrt

from robustboot._kernels.dense cimport multiply, solve
from .design cimport exact_direction, factorise_gram, user_direction
from .equations cimport Terms, count_nuisances, open_terms, row_terms
from .estimate cimport last_criterion, report
from robustboot._kernels.isa cimport BLOCK, SQUARED, TUKEY
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    FIXED_DF, INTERRUPTED, LANE_ROWS, NO_MEMORY, OK, SCALE, SHAPE, SINGULAR, Arena, Rows, copy, dot, fill, new_arena,
    pad, pieces, release, take, triangle,
)

cdef double LEAP = 20  # the data's weight over the resample's, along the step


cdef struct Batch:
    const Fit* fit
    Threads threads
    bint corrected, moves_scale, can_leap
    size n_extra
    Terms terms
    double* lanes
    double* sums  # the moments of (z, r), then the extra columns
    double* factor
    double* steps  # p steps, then the two nuisance equations
    double* changes
    double* leaps  # for each lane, what its step leaves uncorrected, in the user's units
    double* to_user  # k by k: changes from steps
    double* estimate
    double* scratch


cdef void _set_conversion(Batch* batch, const Linear* linear) noexcept nogil:
    cdef size p = batch.fit.design.rows.p, k = p + 2, i, j
    if batch.corrected:
        copy(batch.to_user, linear.user_inverse, k * k)
        for i in range(k):
            if interrupted(batch.threads):
                return
            multiply(linear.user_inverse + i * k, linear.gram, 1, p, p, batch.to_user + i * k)
        return
    fill(batch.to_user, k * k, 0)
    for j in range(p):
        if interrupted(batch.threads):
            return
        fill(batch.scratch, p, 0)
        batch.scratch[j] = 1
        user_direction(&batch.fit.design, batch.scratch, batch.scratch + p)
        for i in range(p):
            batch.to_user[i * k + j] = batch.scratch[p + i]


cdef void _sum_moments(Batch* batch, const count_t* counts, size n_lanes, bint terms_ready) noexcept nogil:
    cdef const Rows* rows = &batch.fit.design.rows
    cdef Terms* terms = &batch.terms
    cdef size block, part, first, start, n, m
    fill(batch.sums, (triangle(rows.p + 1) + 2) * LANES, 0)
    for block in range(pieces(rows.n, BLOCK)):
        first = block * BLOCK
        n = min(BLOCK, rows.n - first)
        if not terms_ready:
            row_terms(batch.fit, first, pad(n), False, terms)
            if not batch.corrected:
                fill(terms.h + BLOCK, pad(n), 1)
        for part in range(pieces(n, LANE_ROWS)):
            if interrupted(batch.threads):
                return
            start = part * LANE_ROWS
            m = min(LANE_ROWS, n - start)
            spread_counts(counts + first + start, rows.n, n_lanes, m, batch.lanes)
            kernel.lane_moments(
                rows.z + first + start, rows.stride, rows.p, terms.residual + start, terms.weight + start,
                terms.h + start, batch.n_extra, batch.lanes, m, batch.sums,
            )


cdef void _solve_singular(Batch* batch, size lane, double* drift) noexcept nogil:
    """Solve one lane again by the rule for singular matrices, and note the direction that it leaves open."""
    cdef size p = batch.fit.design.rows.p, i, j
    cdef double* gram = batch.factor
    cdef double* step = batch.scratch + 2 * p
    cdef double* null = step + p
    for i in range(p):
        step[i] = batch.sums[(triangle(p) + i) * LANES + lane]
        for j in range(i + 1):
            gram[i * p + j] = batch.sums[(triangle(i) + j) * LANES + lane]
    fill(null, p, 0)
    factorise_gram(&batch.fit.design, gram, gram + p * p, batch.scratch, null, batch.threads)
    exact_direction(&batch.fit.design, null, drift)
    solve(gram + p * p, p, step)
    for i in range(p):
        batch.steps[i * LANES + lane] = step[i]


cdef void _set_leaps_aside(Batch* batch, const Linear* linear, size n_lanes, bint* leapt) noexcept nogil:
    cdef size p = batch.fit.design.rows.p, lane, i, j
    cdef const double* pulls = batch.sums + triangle(p) * LANES
    cdef double* pull = batch.scratch
    cdef double* whitened = pull + p
    cdef double* first_order = whitened + p
    cdef double[LANES] excess
    kernel.product(linear.gram, p, 1, p, p, batch.steps, LANES, LANES, batch.changes, LANES)
    fill(excess, LANES, 0)
    for j in range(p):
        for lane in range(LANES):
            i = j * LANES + lane
            excess[lane] += batch.steps[i] * (batch.changes[i] - LEAP * pulls[i])
    for lane in range(n_lanes):
        leapt[lane] = excess[lane] > 0
        if leapt[lane]:
            for j in range(p):
                pull[j] = pulls[j * LANES + lane]
            for j in range(p):
                whitened[j] = dot(linear.whitener + j * p, pull, j + 1)
            multiply(whitened, linear.whitener, 1, p, p, first_order)
            for j in range(p):
                pull[j], batch.steps[j * LANES + lane] = batch.steps[j * LANES + lane] - first_order[j], first_order[j]
            user_direction(&batch.fit.design, pull, batch.leaps + lane * p)


cdef double _em_scale_ratio(const Batch* batch, size lane) noexcept nogil:
    """A t model's new scale over its old: the root of sum c w (r - z'step)^2 / (s^2 sum c)."""
    cdef size p = batch.fit.design.rows.p, j
    cdef const double* last_row = batch.sums + triangle(p) * LANES + lane
    cdef double squares = last_row[p * LANES]
    for j in range(p):
        squares -= last_row[j * LANES] * batch.steps[j * LANES + lane]
    return sqrt(max(squares, 0.) / last_row[(p + 2) * LANES]) / batch.fit.theta[p + SCALE]


cdef void _finish(Batch* batch, const Linear* linear, size n_lanes, double* values,
                  uint8_t* statuses, double* drift) noexcept nogil:
    cdef size p = batch.fit.design.rows.p, k = p + 2, lane, j
    cdef double[LANES] dropped
    cdef bint[LANES] leapt
    cdef const double* estimate = batch.estimate
    kernel.lane_solve(batch.sums, p, batch.fit.design.negligible, batch.factor, batch.steps, dropped, batch.threads.stop)
    for lane in range(n_lanes):
        if interrupted(batch.threads):
            return
        if dropped[lane]:
            _solve_singular(batch, lane, drift + lane * p)
    if batch.can_leap:
        _set_leaps_aside(batch, linear, n_lanes, leapt)
    for j in range(2):
        for lane in range(LANES):
            batch.steps[(p + j) * LANES + lane] = (
                batch.sums[(triangle(p + 1) + j) * LANES + lane] - linear.h_sums[j]
            )
    kernel.product(batch.to_user, k, 1, k, k, batch.steps, LANES, LANES, batch.changes, LANES)
    for lane in range(n_lanes):
        for j in range(p):
            values[j] = estimate[j] + batch.changes[j * LANES + lane]
        for j in range(p if batch.can_leap and leapt[lane] else 0):
            values[j] += batch.leaps[lane * p + j]
        values[p + SCALE], values[p + SHAPE] = estimate[p + SCALE], estimate[p + SHAPE]
        if batch.corrected and batch.moves_scale:
            # Corrected on the log scale, so that they stay positive.
            for j in range(p, p + batch.n_extra):
                values[j] *= exp(batch.changes[j * LANES + lane] / estimate[j])
        elif batch.moves_scale:
            values[p + SCALE] *= _em_scale_ratio(batch, lane)
        statuses[lane] = SINGULAR if dropped[lane] else OK
        values += k


cdef int one_step(const Fit* fit, const Linear* linear, bint corrected, const count_t* counts, size n_resamples,
                  double* values, uint8_t* statuses, double* drift, Threads threads) noexcept nogil:
    """Each resample has a row of n counts, and gets a row of k values and, if SINGULAR, one of p for its drift.

    Only a t model's scale and shape move.
    """
    cdef size n = fit.design.rows.n, p = fit.design.rows.p, k = p + 2, group, first, n_lanes
    cdef Arena arena = new_arena()
    cdef Batch batch
    batch.fit, batch.threads, batch.corrected = fit, threads, corrected
    batch.moves_scale = last_criterion(&fit.spec).shape >= FIXED_DF
    batch.can_leap = corrected and last_criterion(&fit.spec).loss.kind not in (TUKEY, SQUARED)
    batch.n_extra = count_nuisances(fit) if corrected else 2 * batch.moves_scale
    batch.lanes = take(&arena, LANE_ROWS * LANES)
    batch.sums = take(&arena, (triangle(p + 1) + 2) * LANES)
    batch.factor = take(&arena, triangle(p + 1) * LANES)
    batch.steps = take(&arena, k * LANES)
    batch.changes = take(&arena, k * LANES)
    batch.leaps = take(&arena, p * LANES)
    batch.to_user = take(&arena, k * k)
    batch.estimate = take(&arena, k)
    batch.scratch = take(&arena, 4 * p)
    if not open_terms(&batch.terms, &arena):
        return release(&arena, NO_MEMORY)
    report(fit, fit.theta, batch.estimate)
    _set_conversion(&batch, linear)
    for group in range(pieces(n_resamples, LANES)):
        first = group * LANES
        n_lanes = min(LANES, n_resamples - first)
        _sum_moments(&batch, counts + first * n, n_lanes, first > 0 and n <= BLOCK)
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
        _finish(&batch, linear, n_lanes, values + first * k, statuses + first, drift + first * p)
    return release(&arena, OK)
