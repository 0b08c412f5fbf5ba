"""A regression from raw data: precondition them, estimate, and then check the scale against rounding."""

from libc.math cimport INFINITY
from libc.string cimport memset

from robustboot._kernels.isa cimport SQUARED, TRUNCATED, size
from robustboot._kernels.slabs cimport Slabs, cut_slabs
from robustboot._kernels.types cimport (
    EXACT_FIT, NO_MEMORY, NOT_CONVERGED, OK, TOO_FEW_ROWS, UNUSABLE_SCALE, Arena, copy, fill, new_arena, release, take,
)
from robustboot._solve.compiled.estimate cimport estimate_problem
from robustboot._solve.compiled.protocol cimport Work, measure_problem, open_work, place_problem, problem_size

from .irls cimport reweight
from .passes cimport Solver, Sums, set_residuals, sum_loss
from .scale cimport noise_of_near_rows, rounding_noise, t_log_likelihood
from .search cimport count_deterministic_starts
from .spec cimport (
    FIXED_SCALE, LEAST_SQUARES, MEDIAN, SCALE, Criterion, Spec, is_student, last_criterion, searches, simple_criterion,
)
from .stages cimport Fit, handicap, user_log_likelihood
from .standardise cimport standardise
from .whiten cimport whiten

cdef double BROKEN_SCALE = 1e50  # so many rows are far that they set the scale, and must not be clipped
cdef double TINY_SCALE = 1e-9  # of the response's spread: below it, the scale may be rounding error
cdef double MAX_SCALE_RATIO = 1e6  # how many times too small or too large a given scale may be


cdef bint _scale_suits(const Fit* fit, Solver* solver) noexcept nogil:
    """Whether a given scale is clear of the rounding in the residuals of `fit.theta`, and not far above them."""
    cdef double scale = fit.spec.scale / fit.design.scale_unit
    cdef double noise = rounding_noise(&fit.design, fit.theta, solver.scratch)
    return 16 * noise < scale < MAX_SCALE_RATIO * max(fit.design.largest_response, 1.)


cdef bint _scale_holds_rows(const Fit* fit, Solver* solver) noexcept nogil:
    """Whether a given scale leaves some row a weight, and is not far below most residuals beyond the p least."""
    cdef double scale = fit.theta[solver.rows.p + SCALE], total = solver.rows.total
    set_residuals(solver, fit.theta)
    cdef Sums near = sum_loss(solver, last_criterion(&fit.spec).loss, scale, scale)
    cdef double n_far = sum_loss(solver, last_criterion(&fit.spec).loss, scale, MAX_SCALE_RATIO * scale).off
    return (near.off < total or near.psi_u > 1e-9) and n_far <= (total - solver.rows.p) / 2


cdef void _polish_exact_fit(Solver* solver, double* theta) noexcept nogil:
    """Least squares on the rows that lie on the plane, so that it passes through all of them to rounding."""
    cdef Criterion within = simple_criterion(TRUNCATED, FIXED_SCALE)
    theta[solver.rows.p + SCALE] = 64 * rounding_noise(solver.design, theta, solver.scratch)
    reweight(solver, &within, theta, 3)
    theta[solver.rows.p + SCALE] = 0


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


cdef int fit_data(Equations equations, Problem* problem, const Data* data, uint64_t seed,
                  Threads threads) noexcept nogil:
    cdef Fit* fit = <Fit*>problem.own
    cdef size p = problem.rows.p
    fit.spec = (<const Spec*>data.options)[0]
    fit.n_starts = count_deterministic_starts(p) if problem.searches else 0
    memset(fit.dependent, 0, p)
    if _count_rows(data) < problem.min_rows:
        return TOO_FEW_ROWS
    cdef int status = _fit_once(equations, problem, data, seed, threads, last_criterion(&fit.spec).loss.kind == SQUARED)
    if status <= NOT_CONVERGED and fit.design.clipped and fit.theta[p + SCALE] > BROKEN_SCALE:
        status = _fit_once(equations, problem, data, seed, threads, True)
    if status <= NOT_CONVERGED and is_student(last_criterion(&fit.spec)):
        if problem.searches and fit.design.far_predictor:
            return _follow_far_rows(equations, problem, data[0], threads, status)
    return status


cdef int _fit_once(Equations equations, Problem* problem, const Data* data, uint64_t seed, Threads threads,
                   bint plain) noexcept nogil:
    cdef Fit* fit = <Fit*>problem.own
    cdef Arena arena = new_arena()
    cdef Work work
    cdef bint resistant = searches(&fit.spec) or fit.spec.stages[0].start == MEDIAN
    cdef Slabs slabs = cut_slabs(&problem.rows, threads, &arena)
    cdef int status = NO_MEMORY if arena.failed else standardise(&fit.design, data, &slabs, resistant, plain)
    if status == OK:
        status = whiten(&fit.design, &slabs, resistant, fit.dependent)
    if status != OK or not open_work(&work, problem, &problem.rows, NULL, threads, &arena):
        return release(&arena, status or NO_MEMORY)
    cdef Solver* solver = <Solver*>work.own
    fill(fit.theta, problem.rows.p, 0)
    if fit.spec.vets_scale and not _scale_suits(fit, solver):
        return release(&arena, UNUSABLE_SCALE)
    status = estimate_problem(equations, problem, &work, seed)
    if fit.spec.vets_scale and status <= NOT_CONVERGED:
        if not (_scale_suits(fit, solver) and _scale_holds_rows(fit, solver)):
            return release(&arena, UNUSABLE_SCALE)
    fit.log_likelihood = INFINITY
    if status <= NOT_CONVERGED and _scale_is_rounding(fit, solver):
        status = EXACT_FIT
    if status == EXACT_FIT:
        _polish_exact_fit(solver, fit.theta)
    elif status <= NOT_CONVERGED and is_student(last_criterion(&fit.spec)):
        set_residuals(solver, fit.theta)
        fit.log_likelihood = t_log_likelihood(solver, fit.theta)
    return release(&arena, status)


cdef inline double _user_merit(const Problem* problem) noexcept nogil:
    cdef const Fit* fit = <Fit*>problem.own
    return user_log_likelihood(fit) - handicap(&fit.spec, &problem.rows, fit.theta)


cdef int _follow_far_rows(Equations equations, Problem* problem, Data data, Threads threads, int status) noexcept nogil:
    """Fit a t model with no search, on a design that gives far rows full weight; keep that unless it is worse."""
    cdef Spec spec = (<Fit*>problem.own).spec
    spec.stages[0].start, spec.stages[0].criterion = LEAST_SQUARES, last_criterion(&spec)[0]
    spec.n_stages, data.options = 1, &spec
    cdef Problem measured = measure_problem(equations, &data)
    cdef Arena arena = new_arena()
    cdef double* memory = take(&arena, problem_size(&measured))
    if arena.failed:
        return NO_MEMORY
    cdef Problem* other = place_problem(equations, &measured, memory)
    cdef int outcome = fit_data(equations, other, &data, 0, threads)
    if outcome == OK and _user_merit(other) > _user_merit(problem) - 1e-6:
        (<Fit*>other.own).n_starts, other.runner_up = (<Fit*>problem.own).n_starts, problem.runner_up
        copy(<double*>problem, memory, problem_size(other))
        place_problem(equations, other, <double*>problem)
        status = OK
    return release(&arena, outcome if outcome >= NO_MEMORY else status)
