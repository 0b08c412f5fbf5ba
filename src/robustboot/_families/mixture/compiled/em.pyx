"""EM for a normal or t mixture on counted rows: one step, many resamples' steps, and the limit."""

from libc.math cimport fabs, log, sqrt

from .components cimport DF_CURVATURE, DF_SCORE, N_EXTRA, SHARE, maximise, natural_units, unpack
from robustboot._kernels.isa cimport BLOCK, LANES, kernel
from robustboot._families.regression.compiled.one_step cimport spread_counts
from robustboot._kernels.student cimport Constant, log_constant, max_df, normal_df
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    COLLAPSED, INTERRUPTED, NO_MEMORY, NOT_CONVERGED, OK, copy, fill, new_arena, pad, pieces, release, take, triangle,
)

cdef double REACH = 0.5  # the farthest extrapolation, in the components' own widths


cdef bint open_stepper(Stepper* stepper, const Layout* layout, const Rows* rows, Threads threads,
                       Arena* arena) noexcept nogil:
    cdef size k = layout.k, d = layout.d, j
    stepper.layout, stepper.rows, stepper.threads, stepper.n_iter = layout, rows[0], threads, 0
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
    stepper.points = take(arena, 5 * layout.n_params)
    for j in range(0 if arena.failed else k):
        fill(stepper.centred + (j * (d + 1) + d) * BLOCK, min(BLOCK, rows.padded), 1)
    return not arena.failed


cdef void expect(Stepper* stepper, size first, size n) noexcept nogil:
    """The E step on one block of rows, for the components last unpacked."""
    cdef const Rows* rows = &stepper.rows
    kernel.memberships(
        stepper.components, stepper.layout.k, rows.z + first, rows.stride, rows.p, rows.counts + first, n,
        stepper.centred, stepper.share, stepper.weight, stepper.tail, stepper.log_density,
    )


cdef Terms component_terms(Stepper* stepper, size j, size n) noexcept nogil:
    cdef const double* share = stepper.share + j * BLOCK
    cdef const double* weight = stepper.weight + j * BLOCK
    cdef const double* tail = stepper.tail + j * BLOCK
    cdef double* extra = stepper.extra + BLOCK
    cdef double df = stepper.components[j].df, d = stepper.layout.d, near
    cdef Constant constant
    cdef size i
    if df == 0:
        return Terms(share, share, 1)
    for i in range(n):
        stepper.extra[i] = share[i] * weight[i]
    if not stepper.layout.free_df:
        return Terms(stepper.extra, share, 1)
    constant = log_constant(df, d)
    copy(extra + SHARE * BLOCK, share, n)
    for i in range(n):
        near = weight[i] * (df / (df + d))  # df / (df + distance)
        extra[DF_SCORE * BLOCK + i] = share[i] * (constant.slope + ((df + d) * (1 - near) - df * tail[i]) / 2)
        extra[DF_CURVATURE * BLOCK + i] = share[i] * (
            df * tail[i] / 2 - (1 - near) * (df - (df + d) * near / 2) - constant.bend
        )
    return Terms(stepper.extra, extra, N_EXTRA)


cdef double sum_statistics(Stepper* stepper, const double* theta) noexcept nogil:
    """Fill the stepper's sums, and return the log likelihood at `theta`."""
    cdef const Layout* layout = stepper.layout
    cdef const Rows* rows = &stepper.rows
    cdef size side = layout.d + 1, width = side * side + N_EXTRA, block, first, n, j, a
    cdef double* moments
    cdef double log_likelihood = 0
    unpack(layout, theta, stepper.components, stepper.whiteners, stepper.scratch)
    fill(stepper.moments, layout.k * width, 0)
    for block in range(pieces(rows.padded, BLOCK)):
        if interrupted(stepper.threads):
            break
        first = block * BLOCK
        n = min(BLOCK, rows.padded - first)
        expect(stepper, first, n)
        kernel.project(stepper.log_density, 0, 1, rows.counts + first, n, &log_likelihood)
        for j in range(layout.k):
            moments, terms = stepper.moments + j * width, component_terms(stepper, j, n)
            kernel.gram(stepper.centred + j * side * BLOCK, BLOCK, side, terms.weight, n, moments)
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


cdef int _step(Stepper* stepper, const double* theta, double* out, double* log_likelihood) noexcept nogil:
    stepper.n_iter += 1
    log_likelihood[0] = sum_statistics(stepper, theta)
    return COLLAPSED if maximise(
        stepper.layout, theta, stepper.sums, 1, stepper.layout.k == 1, stepper.scratch, out
    ) else OK


cdef double _largest_change(const double* before, const double* after, const double* units, size n) noexcept nogil:
    cdef double most = 0
    cdef size j
    for j in range(n):
        most = max(most, fabs(after[j] - before[j]) / units[j])
    return most


cdef double _extrapolate(const double* start, const double* once, const double* twice, const double* units,
                         size n, double longest, double* out) noexcept nogil:
    """SQUAREM (Varadhan and Roland 2008). Returns the step length, which estimates 1 / (1 - EM's rate)."""
    cdef double first = 0, second = 0, length, used
    cdef size j
    for j in range(n):
        first += ((once[j] - start[j]) / units[j]) ** 2
        second += ((twice[j] - 2 * once[j] + start[j]) / units[j]) ** 2
    length = sqrt(first / max(second, 1e-8 * first))
    used = max(1., min(length, longest, REACH / _largest_change(start, once, units, n)))
    for j in range(n):
        out[j] = start[j] + used * (2 * (once[j] - start[j]) + used * (twice[j] - 2 * once[j] + start[j]))
    return length


cdef int _accelerate(Stepper* stepper, double* theta, double tolerance, int last_iter,
                     double* log_likelihood) noexcept nogil:
    """A small step proves little when EM is slow, so it is multiplied by the longest step length seen."""
    cdef size n = stepper.layout.n_params
    cdef double* once = stepper.points
    cdef double* twice = once + n
    cdef double* leap = twice + n
    cdef double* units = leap + n
    cdef double* landed = units + n
    cdef double slowness = 1, longest = 4, length, change, leap_likelihood
    cdef int status = _step(stepper, theta, once, log_likelihood), outcome
    cdef bint measured = False
    cdef double rounding = natural_units(stepper.layout, theta, stepper.components, units)
    while True:
        if interrupted(stepper.threads):
            return INTERRUPTED
        change = _largest_change(theta, once, units, n)
        if change <= rounding or (measured and change * slowness < tolerance) or stepper.n_iter >= last_iter:
            copy(theta, once, n)
            return max(status, OK if stepper.n_iter < last_iter else NOT_CONVERGED)
        status = _step(stepper, once, twice, log_likelihood)
        rounding = natural_units(stepper.layout, once, stepper.components, units)
        length = _extrapolate(theta, once, twice, units, n, longest, leap)
        slowness, measured = max(length, slowness * 0.8), True
        copy(theta, once, n)
        copy(once, twice, n)
        if status == COLLAPSED or stepper.n_iter >= last_iter:
            continue
        outcome = _step(stepper, leap, landed, &leap_likelihood)
        # A little slack, since the likelihood cannot resolve the last steps and the step in df is no EM step.
        if outcome == OK and leap_likelihood >= log_likelihood[0] - 1e-11 * stepper.rows.total:
            copy(theta, leap, n)
            copy(once, landed, n)
            log_likelihood[0] = leap_likelihood
            longest *= 4 if length > longest else 1
        else:
            longest = max(1., min(longest, length) / 4)


cdef int converge(Stepper* stepper, double* theta, double tolerance, int max_iter,
                  double* log_likelihood) noexcept nogil:
    """Iterate until `theta` is within `tolerance` of its limit, in the components' own widths."""
    cdef const Layout* layout = stepper.layout
    cdef int last_iter = stepper.n_iter + max_iter, status
    cdef bint reached_limit = False
    cdef size j
    for j in range(layout.dfs, layout.n_params):
        theta[j] = min(theta[j], log(max_df()))
    status = _accelerate(stepper, theta, tolerance, last_iter, log_likelihood)
    for j in range(layout.dfs, layout.n_params):
        if status == OK and theta[j] >= log(max_df()):
            theta[j], reached_limit = log(normal_df()), True
    return _accelerate(stepper, theta, tolerance, last_iter, log_likelihood) if reached_limit else status


cdef int step_once(Stepper* stepper, const double* theta, const count_t* counts, size n_resamples, double* out,
                   uint8_t* statuses) noexcept nogil:
    """g(theta; c) for each resample, one to a lane. The stepper's own counts must be ones."""
    cdef const Layout* layout = stepper.layout
    cdef size n_rows = stepper.rows.n, d = layout.d, group, n_lanes, block, first, n, j, b
    cdef Arena arena = new_arena()
    cdef double* lanes = take(&arena, BLOCK * LANES)
    cdef double* sums = take(&arena, layout.k * layout.n_sums * LANES)
    if arena.failed:
        return release(&arena, NO_MEMORY)
    unpack(layout, theta, stepper.components, stepper.whiteners, stepper.scratch)
    for group in range(pieces(n_resamples, LANES)):
        n_lanes = min(LANES, n_resamples - group * LANES)
        fill(sums, layout.k * layout.n_sums * LANES, 0)
        for block in range(pieces(n_rows, BLOCK)):
            if interrupted(stepper.threads):
                return release(&arena, INTERRUPTED)
            first = block * BLOCK
            n = min(BLOCK, n_rows - first)
            expect(stepper, first, pad(n))
            spread_counts(counts + group * LANES * n_rows + first, n_rows, n_lanes, n, lanes)
            for j in range(layout.k):
                terms = component_terms(stepper, j, pad(n))
                kernel.lane_moments(
                    stepper.centred + j * (d + 1) * BLOCK, BLOCK, d, stepper.rows.y + first, terms.weight,
                    terms.extra, terms.n_extra, lanes, n, sums + j * layout.n_sums * LANES,
                )
        for j in range(n_lanes):
            b = group * LANES + j
            statuses[b] = COLLAPSED * maximise(
                layout, theta, sums + j, LANES, False, stepper.scratch, out + b * layout.n_params
            )
    return release(&arena, OK)
