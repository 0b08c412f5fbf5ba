"""Linear regression as a model for the drivers. Each of its hot loops is its own, and has its own module."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t, uint64_t

from robustboot._kernels.isa cimport (
    CAUCHY, FAIR, GEMAN, HAMPEL, HUBER, LQQ, OPTIMAL, SQUARED, STUDENT, TRUNCATED, TUKEY, WELSCH, Loss, size,
)
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport NOT_CONVERGED, OK, SINGULAR, Arena, copy, fill, pieces, take, triangle
from robustboot._solve.compiled.protocol cimport Batch, Candidates, Data, Linear, Problem, Work

from .design cimport design_size, exact_direction, factorise_gram, place_design
from .fitting cimport fit_data
from .irls cimport evaluate, is_smooth
from .levels cimport reseat_levels
from .linearise cimport Weighted, linearise_fit, row_scores
from .one_step cimport add_moments, correct_steps, report_steps, solve_steps
from .passes cimport REWEIGHTED, Solver, normal_equations, open_solver, set_residuals, try_residuals
from .scale cimport at_shape
from .search cimport propose_starts
from .spec cimport (
    AFTER_COEFFICIENTS, DESIGN_SCALE, FIXED_DF, FIXED_SCALE, FREE_DF, LEAST_SQUARES, MAX_STAGES, MEDIAN, MEDIAN_SCALE,
    N_NUISANCES, NO_SHAPE, OBJECTIVE, PREVIOUS, SCALE, SEARCH, SHAPE, SOLVED_SCALE, STATUS, TAU, Criterion,
    has_design_scale, inherits_scale, last_criterion, searches,
)
from .stages cimport Fit, second_is_better, second_start, solve_stage, start_stage, user_values
from .terms cimport RowTerms, open_terms, row_terms

from ..spec import LossKind, ScaleRule, Shape, Start

assert LossKind.__members__ == dict(
    SQUARED=SQUARED, HUBER=HUBER, TUKEY=TUKEY, FAIR=FAIR, CAUCHY=CAUCHY, WELSCH=WELSCH, T=STUDENT,
    TRUNCATED=TRUNCATED, GEMAN=GEMAN, LQQ=LQQ, HAMPEL=HAMPEL, OPTIMAL=OPTIMAL,
)
assert ScaleRule.__members__ == dict(FIXED=FIXED_SCALE, MEDIAN=MEDIAN_SCALE, SOLVED=SOLVED_SCALE, DESIGN=DESIGN_SCALE)
assert Shape.__members__ == dict(NONE=NO_SHAPE, TAU=TAU, FIXED_DF=FIXED_DF, FREE_DF=FREE_DF)
assert Start.__members__ == dict(SEARCH=SEARCH, PREVIOUS=PREVIOUS, LEAST_SQUARES=LEAST_SQUARES, MEDIAN=MEDIAN)

cdef int MAX_RESEATINGS = 10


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


cdef inline const Spec* _spec(const Work* work) noexcept nogil:
    return &(<Fit*>work.problem.own).spec


cdef inline const Criterion* _criterion(const Work* work) noexcept nogil:
    return &_spec(work).stages[work.stage].criterion


cdef inline bint _searching(const Work* work) noexcept nogil:
    return _spec(work).stages[work.stage].start == SEARCH


cdef inline double _pass_cost(size n, size p) noexcept nogil:
    """A pass over the rows, and the algebra that follows it."""
    return (n + 4. * p) * ((p + 3.) * (p + 3) / 2 + 20)


cdef class RegressionEquations(Equations):
    """A work's own scratch is a Solver or, at the estimate, RowTerms."""

    cdef void measure(self, Problem* problem, const Data* data) noexcept nogil:
        cdef const Spec* spec = <const Spec*>data.options
        cdef size p = problem.rows.p
        problem.n_params, problem.n_sums, problem.n_drift = p + N_NUISANCES, triangle(p + 1) + N_NUISANCES, p
        problem.n_own = pieces(sizeof(Fit) + p, sizeof(double)) + 1 + design_size(p)
        problem.n_stages, problem.first_stage = spec.n_stages, 0 if inherits_scale(spec) else spec.n_stages - 1
        problem.searches, problem.sample_size, problem.n_finalists = searches(spec), max(2048, 40 * p), 5
        problem.min_rows, problem.pass_cost = spec.min_rows, _pass_cost(data.n, p)
        problem.fit_cost = 50 * problem.pass_cost + spec.n_candidates * _pass_cost(256, p)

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
        return fit_data(self, problem, data, seed, threads)

    cdef int start(self, Work* work, double* theta) noexcept nogil:
        start_stage(_spec(work), work.stage, <Solver*>work.own, theta)
        return OK

    cdef void hand_over(self, Work* work, const double* previous, double* theta) noexcept nogil:
        theta[work.rows.p + SCALE] = previous[work.rows.p + SCALE]
        if _criterion(work).rule == DESIGN_SCALE:
            copy(theta, previous, work.rows.p)

    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil:
        return solve_stage(_spec(work), work.stage, <Solver*>work.own, theta, tolerance, &work.n_iter)

    cdef double warm_tolerance(self, Work* work, double tolerance) noexcept nogil:
        """Of an S-estimate MM wants only the scale, and at a minimum its error is the square of the coefficients'."""
        if _searching(work) and work.problem.n_stages > 1 and is_smooth(<Solver*>work.own):
            return sqrt(tolerance)
        return tolerance

    cdef double objective(self, Work* work, const double* theta) noexcept nogil:
        copy(work.point, theta, work.problem.n_params)
        evaluate(<Solver*>work.own, _criterion(work), work.point)
        return work.point[work.rows.p + OBJECTIVE]

    cdef int propose(self, Work* work, uint64_t seed, Candidates* candidates, Arena* arena) noexcept nogil:
        return propose_starts(<Solver*>work.own, _criterion(work), _spec(work).n_candidates, seed, candidates, arena)

    cdef void drop_near(self, Work* work, const double* theta, Candidates others, double limit) noexcept nogil:
        cdef Solver* solver = <Solver*>work.own
        cdef size p = work.rows.p
        cdef double* other = others.states
        cdef double scale = max(theta[p + SCALE], 1e-8)
        set_residuals(solver, theta)
        for _ in range(others.n):
            if other[p + OBJECTIVE] < INFINITY and try_residuals(solver, work.rows.y, other, scale) < limit:
                other[p + OBJECTIVE] = INFINITY
            other += p + AFTER_COEFFICIENTS

    cdef int restart(self, Work* work, int attempt, const double* theta, double* trial) noexcept nogil:
        cdef Solver* solver = <Solver*>work.own
        if not _searching(work):
            return NOT_CONVERGED if attempt == 0 and second_start(_spec(work), work.stage, solver, trial) else OK
        if solver.design.any_discrete and attempt < MAX_RESEATINGS and theta[work.rows.p + STATUS] <= NOT_CONVERGED:
            return reseat_levels(solver, _criterion(work), trial)
        return OK

    cdef bint prefers(self, Work* work, const double* trial, const double* theta) noexcept nogil:
        if _searching(work):
            return Equations.prefers(self, work, trial, theta)
        return second_is_better(_spec(work), <Solver*>work.own, trial, theta)

    cdef int find_drift(self, Work* work, const double* theta, double* drift) noexcept nogil:
        cdef Solver* solver = <Solver*>work.own
        if not solver.deficiency:
            return OK
        cdef Criterion criterion = at_shape(last_criterion(_spec(work)), theta[work.rows.p + SHAPE])
        set_residuals(solver, theta)
        normal_equations(solver, &criterion, theta, REWEIGHTED)
        fill(work.point, work.rows.p, 0)
        if not factorise_gram(solver.design, solver.normal, solver.factor, solver.scratch, work.point, work.threads):
            return OK
        exact_direction(solver.design, work.point, drift)
        return SINGULAR

    cdef void report(self, const Problem* problem, const double* theta, double* values, Threads threads) noexcept nogil:
        user_values(<Fit*>problem.own, theta, values)

    cdef void statistics(self, Work* work, const double* theta, size first, size n) noexcept nogil:
        row_terms(<Fit*>work.problem.own, first, n, False, <RowTerms*>work.own)

    cdef int linearise(self, Work* work, bint correct_scale, Linear* linear, Arena* arena) noexcept nogil:
        return linearise_fit(work, correct_scale, linear, arena)

    cdef void scores(self, Work* work, bint adjusted, size first, size n, double* scores) noexcept nogil:
        row_scores(work, adjusted, first, n, scores)

    cdef void amend_meat(self, Work* work, bint adjusted, double* meat) noexcept nogil:
        """lmrob takes the variance of an S scale's rho as its mean square less the square of its nominal mean."""
        cdef const Spec* spec = _spec(work)
        cdef size place = (work.rows.p + SCALE) * (work.problem.n_params + 1)
        if inherits_scale(spec) and not has_design_scale(spec) and not adjusted:
            meat[place] += 2 * spec.stages[0].criterion.level * (<Weighted*>work.linear.own).h_sums[SCALE]

    cdef void add_lanes(self, Work* work, Batch* batch, size first, size start, size n) noexcept nogil:
        add_moments(work, batch, first, start, n)

    cdef void update_lanes(self, Work* work, Batch* batch) noexcept nogil:
        solve_steps(work, batch)

    cdef void correct_lanes(self, Work* work, Batch* batch) noexcept nogil:
        correct_steps(work, batch)

    cdef void report_lanes(self, Work* work, Batch* batch) noexcept nogil:
        report_steps(work, batch)


REGRESSION = RegressionEquations()
