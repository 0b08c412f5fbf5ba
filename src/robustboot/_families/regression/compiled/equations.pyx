"""Linear regression as a model for the drivers: its memory, and its fit from raw data.

The other hooks are inherited, each group from its own module: `Stages`, then `Linearisation`, then `OneStep`.
"""

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from robustboot._kernels.isa cimport (
    CAUCHY, FAIR, GEMAN, HAMPEL, HUBER, LQQ, OPTIMAL, SQUARED, STUDENT, TRUNCATED, TUKEY, WELSCH, Loss, size,
)
from robustboot._kernels.slabs cimport Slabs, cut_slabs
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport (
    EXACT_FIT, NO_MEMORY, NOT_CONVERGED, OK, UNUSABLE_SCALE, Arena, copy, fill, new_arena, pieces, release, take,
    triangle,
)
from robustboot._solve.compiled.estimate cimport estimate_problem
from robustboot._solve.compiled.protocol cimport (
    Data, Equations, Problem, Work, measure_problem, open_work, place_problem, problem_size,
)

from .design cimport design_size, place_design
from .irls cimport reweight
from .linearise cimport Weighted
from .passes cimport Solver, Sums, open_solver, set_residuals, sum_loss
from .precondition cimport precondition
from .scale cimport noise_of_near_rows, rounding_noise, t_log_likelihood
from .search cimport count_deterministic_starts
from .spec cimport (
    DESIGN_SCALE, FIXED_DF, FIXED_SCALE, FREE_DF, LEAST_SQUARES, MAX_STAGES, MEDIAN, MEDIAN_SCALE, N_NUISANCES,
    NO_SHAPE, PREVIOUS, SCALE, SEARCH, SOLVED_SCALE, TAU, Criterion, inherits_scale, is_student, last_criterion,
    searches, simple_criterion,
)
from .stages cimport Fit, handicap, user_log_likelihood
from .terms cimport RowTerms, open_terms

from ..spec import LossKind, ScaleRule, Shape, Start

assert LossKind.__members__ == dict(
    SQUARED=SQUARED, HUBER=HUBER, TUKEY=TUKEY, FAIR=FAIR, CAUCHY=CAUCHY, WELSCH=WELSCH, T=STUDENT,
    TRUNCATED=TRUNCATED, GEMAN=GEMAN, LQQ=LQQ, HAMPEL=HAMPEL, OPTIMAL=OPTIMAL,
)
assert ScaleRule.__members__ == dict(FIXED=FIXED_SCALE, MEDIAN=MEDIAN_SCALE, SOLVED=SOLVED_SCALE, DESIGN=DESIGN_SCALE)
assert Shape.__members__ == dict(NONE=NO_SHAPE, TAU=TAU, FIXED_DF=FIXED_DF, FREE_DF=FREE_DF)
assert Start.__members__ == dict(SEARCH=SEARCH, PREVIOUS=PREVIOUS, LEAST_SQUARES=LEAST_SQUARES, MEDIAN=MEDIAN)

cdef double BROKEN_SCALE = 1e50  # so many rows are far that they set the scale, and must not be clipped
cdef double TINY_SCALE = 1e-9  # of the response's spread: below it, the scale may be rounding error
cdef double MAX_SCALE_RATIO = 1e6  # how many times too small or too large a given scale may be


cdef void _read_loss(given, Loss* loss) except *:
    loss.kind, loss.tuning, loss.second, loss.third = <tuple>given


cdef void read_spec(given, Spec* spec) except *:
    cdef Criterion* own
    stages, spec.min_rows, spec.n_candidates, spec.scale, spec.df, spec.vets_scale = <tuple>given
    spec.n_stages = len(stages)
    if spec.n_stages > MAX_STAGES:
        raise ValueError(f"an estimator has at most {MAX_STAGES} stages")
    for index in range(spec.n_stages):
        spec.stages[index].start, criterion = <tuple>stages[index]
        own = &spec.stages[index].criterion
        loss, scale_loss, own.rule, own.shape, own.level, own.ceiling, own.spends_coefficients, tau = <tuple>criterion
        own.tau_a, own.tau_b = tau
        _read_loss(loss, &own.loss)
        _read_loss(scale_loss, &own.scale_loss)


cdef bint _scale_suits(const Fit* fit, Solver* solver) noexcept nogil:
    """Whether a given scale is clear of the rounding in the residuals of `fit.theta`, and not far above them."""
    cdef double scale = fit.spec.scale / fit.design.scale_unit
    cdef double noise = rounding_noise(&fit.design, fit.theta, solver.scratch)
    return 16 * noise < scale < MAX_SCALE_RATIO * max(fit.design.largest_response, 1.)


cdef bint _scale_holds_rows(const Fit* fit, Solver* solver) noexcept nogil:
    """Whether a given scale leaves some row a weight, and is not far below most residuals beyond the p least."""
    cdef double scale = fit.theta[solver.rows.p + SCALE], total = solver.rows.total
    set_residuals(solver, fit.theta)
    cdef Sums near = sum_loss(solver, &last_criterion(&fit.spec).loss, scale, scale)
    cdef double n_far = sum_loss(solver, &last_criterion(&fit.spec).loss, scale, MAX_SCALE_RATIO * scale).off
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


cdef int _fit_once(Equations equations, Problem* problem, const Data* data, uint64_t seed, Threads threads,
                   bint plain) noexcept nogil:
    cdef Fit* fit = <Fit*>problem.own
    cdef Arena arena = new_arena()
    cdef Work work
    cdef bint resistant = searches(&fit.spec) or fit.spec.stages[0].start == MEDIAN
    cdef Slabs slabs = cut_slabs(&problem.rows, threads, &arena)
    if arena.failed:
        return NO_MEMORY
    cdef int status = precondition(&fit.design, data, &slabs, problem.min_rows, resistant, plain, fit.dependent)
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
    cdef int outcome = equations.fit(other, &data, 0, threads)
    if outcome == OK and _user_merit(other) > _user_merit(problem) - 1e-6:
        (<Fit*>other.own).n_starts, other.runner_up = (<Fit*>problem.own).n_starts, problem.runner_up
        copy(<double*>problem, memory, problem_size(other))
        place_problem(equations, other, <double*>problem)
        status = OK
    return release(&arena, outcome if outcome >= NO_MEMORY else status)


cdef inline double _pass_cost(size n, size p) noexcept nogil:
    """A pass over the rows, and the algebra that follows it."""
    return (n + 4. * p) * ((p + 3.) * (p + 3) / 2 + 20)


cdef class RegressionEquations(OneStep):
    """A work's own scratch is a Solver or, at the estimate, RowTerms."""

    cdef void measure(self, Problem* problem, const Data* data) noexcept nogil:
        cdef const Spec* spec = <const Spec*>data.options
        cdef size p = problem.rows.p
        problem.n_params, problem.n_sums, problem.n_drift = p + N_NUISANCES, triangle(p + 1) + N_NUISANCES, p
        problem.n_own = pieces(sizeof(Fit) + p, sizeof(double)) + 1 + design_size(p)
        problem.n_stages, problem.first_stage = spec.n_stages, 0 if inherits_scale(spec) else spec.n_stages - 1
        problem.searches, problem.sample_size, problem.n_finalists = searches(spec), max(2048, 40 * p), 5
        problem.min_rows, problem.pass_cost = spec.min_rows, _pass_cost(data.n, p)
        problem.iteration_cost, problem.search_cost = 50 * problem.pass_cost, spec.n_candidates * _pass_cost(256, p)

    cdef void place(self, Problem* problem) noexcept nogil:
        cdef Fit* fit = <Fit*>problem.own
        fit.states, fit.theta = problem.states, problem.theta
        place_design(&fit.design, &problem.rows, <double*>(fit + 1))
        fit.dependent = <uint8_t*>(<double*>(fit + 1) + design_size(problem.rows.p))

    cdef void open(self, Work* work, Arena* arena) noexcept nogil:
        work.own = take(arena, pieces(max(sizeof(Solver), sizeof(RowTerms)), sizeof(double)))
        if arena.failed:
            return
        if work.linear == NULL:
            open_solver(<Solver*>work.own, &(<Fit*>work.problem.own).design, &work.rows, work.threads, arena)
        elif open_terms(<RowTerms*>work.own, arena) and work.linear.own != NULL:
            (<RowTerms*>work.own).scale_influence = (<Weighted*>work.linear.own).scale_influence

    cdef int fit(self, Problem* problem, const Data* data, uint64_t seed, Threads threads) noexcept nogil:
        cdef Fit* fit = <Fit*>problem.own
        cdef size p = problem.rows.p
        fit.spec = (<const Spec*>data.options)[0]
        fit.n_starts = count_deterministic_starts(p) if problem.searches else 0
        memset(fit.dependent, 0, p)
        cdef int status = _fit_once(self, problem, data, seed, threads, last_criterion(&fit.spec).loss.kind == SQUARED)
        if status <= NOT_CONVERGED and fit.design.clipped and fit.theta[p + SCALE] > BROKEN_SCALE:
            status = _fit_once(self, problem, data, seed, threads, True)
        if status <= NOT_CONVERGED and is_student(last_criterion(&fit.spec)):
            if problem.searches and fit.design.far_predictor:
                return _follow_far_rows(self, problem, data[0], threads, status)
        return status


REGRESSION = RegressionEquations()
