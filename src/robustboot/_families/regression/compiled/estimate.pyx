"""Every regression estimator, for counted rows: a search, a final iteration, or one after the other."""

from libc.math cimport INFINITY, NAN, log10, sqrt

from .design cimport design_size, exact_direction, factorise_gram, place_design, user_direction
from .irls cimport converge, is_smooth, plain_step, reweight
from robustboot._kernels.isa cimport FAIR, HUBER, SQUARED, TRUNCATED, Loss, kernel, simple_loss
from .passes cimport REWEIGHTED, Sums, normal_equations, open_solver, set_residuals, sum_loss
from .scale cimport at_shape, noise_of_near_rows, rounding_noise, t_log_likelihood
from .search cimport search
from robustboot._kernels.slabs cimport Slabs, cut_slabs
from .standardise cimport standardise
from robustboot._kernels.student cimport max_df, normal_df
from robustboot._kernels.types cimport (
    EXACT_FIT, FIXED_DF, FREE_DF, MEDIAN_SCALE, NO_MEMORY, NO_SHAPE, NOT_CONVERGED, OK, SCALE, SHAPE, SINGULAR,
    TOO_FEW_ROWS, UNUSABLE_SCALE, Arena, copy, fill, new_arena, release, take,
)
from .whiten cimport whiten

# How far a residual may have left to move, in scales: for the estimate, and for a warm replicate.
cdef double TOLERANCE = 1e-11
cdef double WARM_TOLERANCE = 1e-9
cdef double BROKEN_SCALE = 1e50  # so many rows are far that they set the scale, and must not be clipped
cdef double TINY_SCALE = 1e-9  # of the response's spread: below it, the scale may be rounding error
cdef double FAR_RESPONSE = 1e6  # in spreads from the median
cdef double SUSPECT_SCALE = 3  # in the same: twice what a flat fit at the median would have
cdef double SCALE_REACH = 1e6  # how many times too small or too large a given scale may be


cdef size fit_size(size n, size p) noexcept nogil:
    return design_size(n, p) + state_size(p)


cdef void place_fit(Fit* fit, double* memory, size n, size p) noexcept nogil:
    place_design(&fit.design, memory, n, p)
    fit.theta = memory + design_size(n, p)


cdef int _finish(const Spec* spec, Solver* solver, double* theta, double tolerance, int* n_iter) noexcept nogil:
    """The final iteration, from `theta`."""
    cdef double* rest = theta + solver.rows.p
    cdef Criterion criterion = spec.final
    cdef int status
    if criterion.shape == FREE_DF:
        rest[SHAPE] = min(rest[SHAPE], max_df())
    status = converge(solver, &criterion, theta, tolerance, n_iter)
    if criterion.shape == FREE_DF and status == OK and rest[SHAPE] == max_df():
        criterion.shape, rest[SHAPE] = FIXED_DF, normal_df()
        status = converge(solver, &criterion, theta, tolerance, n_iter)
    return status


cdef int _finish_from(const Spec* spec, Solver* solver, double* theta, int* n_iter) noexcept nogil:
    """The final iteration, from a start's coefficients and any scale that it has."""
    cdef size p = solver.rows.p
    if spec.scale > 0:
        theta[p + SCALE] = spec.scale / solver.design.scale_unit
    theta[p + SHAPE] = spec.df
    return _finish(spec, solver, theta, TOLERANCE, n_iter)


cdef void _start_at_median(Solver* solver, double* theta) noexcept nogil:
    """Of the solver's own rows; without an intercept, at zero."""
    cdef const Rows* rows = &solver.rows
    cdef size i
    fill(theta, rows.p + AFTER_COEFFICIENTS, 0)
    if solver.design.intercept:
        for i in range(rows.padded):  # without a branch, so that it is vectorised
            solver.trial[i] = rows.y[i] / (rows.z[i] + 1e-300)
        theta[0] = kernel.quantile(solver.trial, rows.counts, rows.padded, rows.total / 2, 0, solver.selection)


cdef void _start_at_least_squares(Solver* solver, double* theta) noexcept nogil:
    """A far response pulls no harder than one at FAR_RESPONSE."""
    cdef size p = solver.rows.p
    cdef Criterion drawn_in = Criterion(simple_loss(HUBER, 1), simple_loss(HUBER, 1), FIXED_SCALE, NO_SHAPE, 0, 0, False)
    fill(theta, p + AFTER_COEFFICIENTS, 0)
    theta[p + SCALE] = FAR_RESPONSE
    set_residuals(solver, theta)
    plain_step(solver, &drawn_in, theta)
    theta[p + SCALE] = 0


cdef inline bint _starts_at_median(const Spec* spec, const Design* design) noexcept nogil:
    """Only least squares moves with the data when a plane is added to them, but a location needs no more than a
    shift, and far responses would cost it digits and many steps."""
    return spec.from_median or (design.intercept and design.rows.p == 1) or design.largest_response > FAR_RESPONSE


cdef void _start(Solver* solver, bint at_median, double* theta) noexcept nogil:
    if at_median:
        _start_at_median(solver, theta)
    else:
        _start_at_least_squares(solver, theta)


cdef inline double _handicap(const Spec* spec, const Rows* rows, const double* theta) noexcept nogil:
    """A t fit at the floor of df may be only a spike on the p rows that any plane can pass through.

    So its log likelihood must beat that of a proper maximum by one for each of them.
    """
    return rows.p * df_at_floor(spec, rows, theta)


cdef double _merit(const Spec* spec, Solver* solver, const double* theta, int status) noexcept nogil:
    """Of a state just iterated, to choose between two starts."""
    if status > NOT_CONVERGED:
        return -INFINITY
    if spec.final.shape < FIXED_DF:
        return -log10(theta[solver.rows.p + SCALE])
    return t_log_likelihood(solver, theta) - _handicap(spec, &solver.rows, theta)


cdef bint _needs_second_start(const Spec* spec, const Solver* solver, const double* theta,
                              int status) noexcept nogil:
    if spec.searches:
        # A t likelihood can have a higher maximum that accommodates the outliers. One that follows a far
        # predictor needs another design: see _follow_far_rows.
        return spec.final.shape >= FIXED_DF and status <= NOT_CONVERGED and not solver.design.far_predictor
    if not _starts_at_median(spec, solver.design):
        # Gross outliers can hold a median scale at a fixed point near least squares, far above the proper one.
        return (
            spec.final.rule == MEDIAN_SCALE and status <= NOT_CONVERGED
            and theta[solver.rows.p + SCALE] > SUSPECT_SCALE
        )
    # Ties at the median hold an iteration there, even if a convex loss has a solution with a positive scale.
    if status == EXACT_FIT:
        return spec.final.loss.kind == HUBER or spec.final.loss.kind == FAIR
    return status <= NOT_CONVERGED and df_at_floor(spec, &solver.rows, theta)


cdef int _estimate(const Spec* spec, Solver* solver, uint64_t seed, double* theta,
                   Evidence* evidence) noexcept nogil:
    cdef size p = solver.rows.p
    cdef double* other = theta + p + AFTER_COEFFICIENTS  # the search's state, and then a second start's
    cdef int status, searched = OK, outcome
    cdef bint at_median = _starts_at_median(spec, solver.design)
    cdef double to_beat
    evidence[0] = Evidence(0, 0, INFINITY)
    fill(other, p + AFTER_COEFFICIENTS, 0)
    if spec.searches:
        searched = search(solver, &spec.search, spec.n_candidates, seed, TOLERANCE, other, evidence)
        copy(theta, other, p + AFTER_COEFFICIENTS)
        if not spec.has_final or searched > EXACT_FIT:
            return searched
    else:
        _start(solver, at_median, theta)
    status = _finish_from(spec, solver, theta, &evidence.n_iter)
    if inherits_scale(spec):
        return max(searched, status)
    if not _needs_second_start(spec, solver, theta, status):
        return status

    # The second start must reach a higher likelihood, or a tenth of the scale.
    to_beat = _merit(spec, solver, theta, status) + (1e-6 if spec.final.shape >= FIXED_DF else 1)
    _start(solver, at_median if spec.searches else not at_median, other)
    outcome = _finish_from(spec, solver, other, &evidence.n_iter)
    if _merit(spec, solver, other, outcome) > to_beat:
        copy(theta, other, p + AFTER_COEFFICIENTS)
        return outcome
    return status


cdef bint _scale_suits(const Fit* fit, Solver* solver) noexcept nogil:
    """Whether a given scale is clear of the rounding in the residuals of `fit.theta`, and in reach of the response."""
    cdef double scale = fit.spec.scale / fit.design.scale_unit
    cdef double noise = rounding_noise(&fit.design, fit.theta, solver.scratch)
    return 16 * noise < scale < SCALE_REACH * max(fit.design.largest_response, 1.)


cdef bint _scale_holds_rows(const Fit* fit, Solver* solver) noexcept nogil:
    """Whether a given scale leaves some row a weight, and is in reach of most residuals beyond the p least."""
    cdef double scale = fit.theta[solver.rows.p + SCALE], total = solver.rows.total
    set_residuals(solver, fit.theta)
    cdef Sums near = sum_loss(solver, fit.spec.final.loss, scale, scale)
    cdef double n_far = sum_loss(solver, fit.spec.final.loss, scale, SCALE_REACH * scale).off
    return (near.off < total or near.slope > 1e-9) and n_far <= (total - solver.rows.p) / 2


cdef void _polish_exact_fit(Solver* solver, double* theta) noexcept nogil:
    """Least squares on the rows that lie on the plane, so that it passes through all of them to rounding."""
    cdef size p = solver.rows.p
    cdef Criterion within = Criterion(simple_loss(TRUNCATED, 1), simple_loss(TRUNCATED, 1), FIXED_SCALE, NO_SHAPE, 0, 0, False)
    theta[p + SCALE] = 64 * rounding_noise(solver.design, theta, solver.scratch)
    reweight(solver, &within, theta, 3)
    theta[p + SCALE] = 0


cdef bint _scale_is_rounding(Fit* fit, Solver* solver) noexcept nogil:
    """Whether rows of very different sizes hide an exact fit. If so, the design notes their noise."""
    cdef double scale = fit.theta[solver.rows.p + SCALE]
    if scale > TINY_SCALE or fit.spec.scale > 0:
        return False
    set_residuals(solver, fit.theta)
    if scale > noise_of_near_rows(solver, fit.theta):
        return False
    fit.design.spread_noise = scale
    return True


cdef double _count_rows(const Data* data) noexcept nogil:
    cdef double total = 0
    cdef size i
    if data.counts == NULL:
        return data.n
    for i in range(data.n):
        total += data.counts[i]
    return total


cdef int fit_data(Fit* fit, const Data* data, uint64_t seed, Threads threads, uint8_t* dependent) noexcept nogil:
    """Fit `fit.spec` to the data. The fit's memory must be placed."""
    cdef bint plain = fit.spec.has_final and fit.spec.final.loss.kind == SQUARED
    cdef int status = _fit_once(fit, data, seed, threads, dependent, plain)
    if status <= NOT_CONVERGED and fit.design.clipped and fit.theta[fit.design.rows.p + SCALE] > BROKEN_SCALE:
        return _fit_once(fit, data, seed, threads, dependent, True)
    return status


cdef int _fit_once(Fit* fit, const Data* data, uint64_t seed, Threads threads, uint8_t* dependent,
                   bint plain) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Solver solver
    cdef int status
    cdef bint resistant = fit.spec.searches or fit.spec.from_median
    if _count_rows(data) < fit.spec.min_rows:
        return TOO_FEW_ROWS
    cdef Slabs slabs = cut_slabs(&fit.design.rows, threads, &arena)
    status = NO_MEMORY if arena.failed else standardise(&fit.design, data, &slabs, resistant, plain)
    if status == OK:
        status = whiten(&fit.design, &slabs, resistant, dependent)
    if status != OK:
        return release(&arena, status)
    if not open_solver(&solver, &fit.design, &fit.design.rows, threads, &arena):
        return release(&arena, NO_MEMORY)
    fill(fit.theta, state_size(solver.rows.p), 0)
    if fit.spec.vets_scale and not _scale_suits(fit, &solver):
        return release(&arena, UNUSABLE_SCALE)
    status = _estimate(&fit.spec, &solver, seed, fit.theta, &fit.evidence)
    if fit.spec.vets_scale and status <= NOT_CONVERGED:
        if not (_scale_suits(fit, &solver) and _scale_holds_rows(fit, &solver)):
            return release(&arena, UNUSABLE_SCALE)
    fit.log_likelihood = INFINITY
    if status <= NOT_CONVERGED and _scale_is_rounding(fit, &solver):
        status = EXACT_FIT
    if status == EXACT_FIT:
        _polish_exact_fit(&solver, fit.theta)
    elif status <= NOT_CONVERGED and last_criterion(&fit.spec).shape >= FIXED_DF:
        set_residuals(&solver, fit.theta)
        fit.log_likelihood = t_log_likelihood(&solver, fit.theta)
        if fit.spec.searches and fit.design.far_predictor:
            status = _follow_far_rows(fit, data, threads, dependent, status)
    return release(&arena, status)


cdef inline double _user_merit(const Fit* fit) noexcept nogil:
    return user_log_likelihood(fit) - _handicap(&fit.spec, &fit.design.rows, fit.theta)


cdef int _follow_far_rows(Fit* fit, const Data* data, Threads threads, uint8_t* dependent, int status) noexcept nogil:
    """Fit a t model with no search, on a design that gives far rows full weight; keep that unless it is worse."""
    cdef size n = data.n, p = fit.design.rows.p
    cdef Arena arena = new_arena()
    cdef double* own = fit.design.rows.z
    cdef double* memory = take(&arena, fit_size(n, p))
    cdef Fit other
    if arena.failed:
        return NO_MEMORY
    place_fit(&other, memory, n, p)
    other.spec = fit.spec
    other.spec.searches = False
    cdef int outcome = fit_data(&other, data, 0, threads, dependent)
    if outcome == OK and _user_merit(&other) > _user_merit(fit) - 1e-6:
        other.evidence = fit.evidence
        fit[0], status = other, OK
        copy(own, memory, fit_size(n, p))
        place_fit(fit, own, n, p)
    return release(&arena, outcome if outcome >= NO_MEMORY else status)


cdef int _iterate_from_estimate(const Fit* fit, Solver* solver, double* theta) noexcept nogil:
    cdef size p = solver.rows.p
    cdef double* found = theta + p + AFTER_COEFFICIENTS
    cdef int status = OK, n_iter = 0
    copy(theta, fit.theta, state_size(p))
    if not fit.spec.has_final:
        return converge(solver, &fit.spec.search, theta, WARM_TOLERANCE, &n_iter)
    if inherits_scale(&fit.spec):
        # Only the scale is wanted, and at a minimum its error is the square of the coefficients'.
        tolerance = sqrt(WARM_TOLERANCE) if is_smooth(solver) else WARM_TOLERANCE
        status = converge(solver, &fit.spec.search, found, tolerance, &n_iter)
        theta[p + SCALE] = found[p + SCALE]
    return max(status, _finish(&fit.spec, solver, theta, WARM_TOLERANCE, &n_iter))


cdef int refit(const Fit* fit, Solver* solver, const uint64_t* seed, double* theta,
               double* values, double* drift) noexcept nogil:
    """One replicate on the solver's counts: the whole estimator if there is a seed, else from the estimate.

    `theta` is scratch for a state and p doubles more. A failed replicate's values are NaN. A SINGULAR one fills
    `drift`: see robustboot._engine.Replicates.
    """
    cdef size p = solver.rows.p
    cdef double* null = theta + state_size(p)
    cdef Evidence evidence
    cdef Criterion criterion
    cdef int status = TOO_FEW_ROWS
    if solver.rows.total >= fit.spec.min_rows * (1 - 1e-9):
        if seed == NULL:
            status = _iterate_from_estimate(fit, solver, theta)
        else:
            status = _estimate(&fit.spec, solver, seed[0], theta, &evidence)
    if status != OK:
        fill(values, p + 2, NAN)
        return status
    report(fit, theta, values)
    if solver.deficiency:
        criterion = at_shape(last_criterion(&fit.spec), theta[p + SHAPE])
        set_residuals(solver, theta)
        normal_equations(solver, &criterion, theta, REWEIGHTED)
        fill(null, p, 0)
        if factorise_gram(&fit.design, solver.normal, solver.factor, solver.scratch, null, solver.threads):
            exact_direction(&fit.design, null, drift)
            return SINGULAR
    return status


cdef void report(const Fit* fit, const double* theta, double* values) noexcept nogil:
    """The coefficients, scale and shape of a state, in the user's units."""
    cdef const Design* design = &fit.design
    cdef size p = design.rows.p
    user_direction(design, theta, values)
    values[0] += design.centre[p]
    values[p + SCALE] = theta[p + SCALE] * design.scale_unit
    values[p + SHAPE] = theta[p + SHAPE] if theta[p + SHAPE] < normal_df() else INFINITY
