"""Every regression estimator, for counted rows: a search, a final iteration, or one after the other."""

from libc.math cimport INFINITY, NAN, sqrt

from .design cimport design_size, exact_direction, factorise_gram, place_design, user_direction
from .irls cimport converge, is_smooth, reweight
from .isa cimport SQUARED, TRUNCATED, Loss
from .passes cimport REWEIGHTED, normal_equations, open_solver, set_residuals
from .scale cimport at_shape, noise_of_near_rows, rounding_noise, t_log_likelihood
from .search cimport search
from .slabs cimport Slabs, cut_slabs
from .standardise cimport standardise
from .student cimport most_df, normal_df
from .types cimport (
    EXACT_FIT, FIXED_DF, FREE_DF, NO_MEMORY, NO_SHAPE, NOT_CONVERGED, OK, SCALE, SHAPE, SINGULAR, TOO_FEW_ROWS,
    Arena, copy, fill, new_arena, release, take,
)
from .whiten cimport whiten

# How far a residual may have left to move, in scales: for the estimate, and for a warm replicate.
cdef double TOLERANCE = 1e-11
cdef double WARM_TOLERANCE = 1e-9
cdef double BROKEN_SCALE = 1e50  # so many rows are far that they set the scale, and must not be clipped
cdef double TINY_SCALE = 1e-9  # of the response's spread: below it, the scale may be rounding error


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
        rest[SHAPE] = min(rest[SHAPE], most_df())
    status = converge(solver, &criterion, theta, tolerance, n_iter)
    if criterion.shape == FREE_DF and status == OK and rest[SHAPE] == most_df():
        criterion.shape, rest[SHAPE] = FIXED_DF, normal_df()
        status = converge(solver, &criterion, theta, tolerance, n_iter)
    return status


cdef int _finish_from(const Spec* spec, Solver* solver, const double* start, double* theta,
                      int* n_iter) noexcept nogil:
    """The final iteration from the search's state or, if that is NULL, from the median of the response."""
    cdef size p = solver.rows.p
    fill(theta, p + AFTER_COEFFICIENTS, 0)
    if start != NULL:
        copy(theta, start, p + AFTER_COEFFICIENTS)
    if spec.scale > 0:
        theta[p + SCALE] = spec.scale / solver.design.scale_unit
    theta[p + SHAPE] = spec.df
    return _finish(spec, solver, theta, TOLERANCE, n_iter)


cdef int _estimate(const Spec* spec, Solver* solver, uint64_t seed, double* theta,
                   Evidence* evidence) noexcept nogil:
    cdef size p = solver.rows.p
    cdef double* found = theta + p + AFTER_COEFFICIENTS
    cdef double log_likelihood
    cdef int status, outcome
    evidence[0] = Evidence(0, 0, INFINITY)
    fill(found, p + AFTER_COEFFICIENTS, 0)
    if not spec.searches:
        return _finish_from(spec, solver, NULL, theta, &evidence.n_iter)
    status = search(solver, &spec.search, spec.n_candidates, seed, TOLERANCE, found, evidence)
    if not spec.has_final or status > EXACT_FIT:
        copy(theta, found, p + AFTER_COEFFICIENTS)
        return status
    outcome = _finish_from(spec, solver, found, theta, &evidence.n_iter)
    if inherits_scale(spec):
        return max(status, outcome)
    if spec.final.shape >= FIXED_DF and outcome <= NOT_CONVERGED and not solver.design.far_predictor:
        # A t likelihood can have a higher maximum that accommodates the outliers. One that follows a far
        # predictor needs another design: see _follow_far_rows.
        log_likelihood = t_log_likelihood(solver, theta)
        status = _finish_from(spec, solver, NULL, found, &evidence.n_iter)
        if status <= NOT_CONVERGED and t_log_likelihood(solver, found) > log_likelihood + 1e-6:
            copy(theta, found, p + AFTER_COEFFICIENTS)
            return status
    return outcome


cdef void _polish_exact_fit(Solver* solver, double* theta) noexcept nogil:
    """Least squares on the rows that lie on the plane, so that it passes through all of them to rounding."""
    cdef size p = solver.rows.p
    cdef Criterion within = Criterion(Loss(TRUNCATED, 1), Loss(TRUNCATED, 1), FIXED_SCALE, NO_SHAPE, 0, 0, False)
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


cdef int fit_data(Fit* fit, const Data* data, uint64_t seed, Team* team, uint8_t* dependent) noexcept nogil:
    """Fit `fit.spec` to the data. The fit's memory must be placed."""
    cdef bint plain = fit.spec.has_final and fit.spec.final.loss.kind == SQUARED
    cdef int status = _fit_once(fit, data, seed, team, dependent, plain)
    if status <= NOT_CONVERGED and fit.design.clipped and fit.theta[fit.design.rows.p + SCALE] > BROKEN_SCALE:
        return _fit_once(fit, data, seed, team, dependent, True)
    return status


cdef int _fit_once(Fit* fit, const Data* data, uint64_t seed, Team* team, uint8_t* dependent,
                   bint plain) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Solver solver
    cdef int status
    if _count_rows(data) < fit.spec.fewest_rows:
        return TOO_FEW_ROWS
    cdef Slabs slabs = cut_slabs(&fit.design.rows, team, &arena)
    status = NO_MEMORY if arena.failed else standardise(&fit.design, data, &slabs, fit.spec.searches, plain)
    if status == OK:
        status = whiten(&fit.design, &slabs, fit.spec.searches, dependent)
    if status != OK:
        return release(&arena, status)
    if not open_solver(&solver, &fit.design, &fit.design.rows, team, &arena):
        return release(&arena, NO_MEMORY)
    status = _estimate(&fit.spec, &solver, seed, fit.theta, &fit.evidence)
    fit.log_likelihood = INFINITY
    if status <= NOT_CONVERGED and _scale_is_rounding(fit, &solver):
        status = EXACT_FIT
    if status == EXACT_FIT:
        _polish_exact_fit(&solver, fit.theta)
    elif status <= NOT_CONVERGED and last_criterion(&fit.spec).shape >= FIXED_DF:
        set_residuals(&solver, fit.theta)
        fit.log_likelihood = t_log_likelihood(&solver, fit.theta)
        if fit.spec.searches and fit.design.far_predictor:
            status = _follow_far_rows(fit, data, team, dependent, status)
    return release(&arena, status)


cdef int _follow_far_rows(Fit* fit, const Data* data, Team* team, uint8_t* dependent, int status) noexcept nogil:
    """Fit a t model from the median, on a design that gives far rows full weight; keep that unless it is worse."""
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
    cdef int outcome = fit_data(&other, data, 0, team, dependent)
    if outcome == OK and user_log_likelihood(&other) > user_log_likelihood(fit) - 1e-6:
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
    if solver.rows.total >= fit.spec.fewest_rows * (1 - 1e-9):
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
        if factorise_gram(&fit.design, solver.normal, solver.factor, solver.scratch, null):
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
