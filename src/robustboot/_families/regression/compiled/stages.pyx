"""The stages of a regression estimator: where each starts, how it is solved, and when it deserves another start."""

from libc.math cimport INFINITY, log10, sqrt
from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport FAIR, HUBER, kernel
from robustboot._kernels.student cimport max_df, normal_df
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport EXACT_FIT, NOT_CONVERGED, OK, SINGULAR, Arena, copy, fill
from robustboot._solve.compiled.protocol cimport Candidates, Problem, Work

from .design cimport exact_direction, factorise_gram, user_direction
from .design_scale cimport solve_design_scale
from .irls cimport converge, evaluate, is_smooth, plain_step
from .levels cimport reseat_levels
from .passes cimport REWEIGHTED, Solver, normal_equations, set_residuals, try_residuals
from .scale cimport at_shape, t_log_likelihood
from .search cimport propose_starts
from .spec cimport (
    DESIGN_SCALE, FIXED_DF, FIXED_SCALE, MEDIAN, MEDIAN_SCALE, OBJECTIVE, PREVIOUS, SCALE, SEARCH, STATUS, Criterion,
    is_student, simple_criterion,
)

cdef int MAX_RESEATINGS = 10
cdef double FAR_RESPONSE = 1e6  # in spreads from the median
cdef double SUSPECT_SCALE = 3  # in the same: twice what a flat fit at the median would have


cdef inline const Spec* _spec(const Work* work) noexcept nogil:
    return &(<Fit*>work.problem.own).spec


cdef inline const Criterion* _criterion(const Work* work) noexcept nogil:
    return &_spec(work).stages[work.stage].criterion


cdef inline bint _searching(const Work* work) noexcept nogil:
    return _spec(work).stages[work.stage].start == SEARCH


cdef void _start_at_median(Solver* solver, double* theta) noexcept nogil:
    """Of the solver's own rows; without an intercept, at zero."""
    cdef const Rows* rows = solver.rows
    cdef size i
    if solver.design.intercept:
        for i in range(rows.padded):  # without a branch, so that it is vectorised
            solver.trial[i] = rows.y[i] / (rows.z[i] + 1e-300)
        theta[0] = kernel.quantile(solver.trial, rows.counts, rows.padded, rows.total / 2, -0.25, solver.selection)


cdef void _start_at_least_squares(Solver* solver, double* theta) noexcept nogil:
    """A far response counts no more than one at FAR_RESPONSE."""
    cdef Criterion huber = simple_criterion(HUBER, FIXED_SCALE)
    theta[solver.rows.p + SCALE] = FAR_RESPONSE
    set_residuals(solver, theta)
    plain_step(solver, &huber, theta)
    theta[solver.rows.p + SCALE] = 0


cdef inline bint _starts_at_median(const Spec* spec, const Design* design) noexcept nogil:
    """Only least squares moves with the data when a plane is added to them, but a location needs no more than a
    shift, and far responses would cost it digits and many steps."""
    cdef bint location = design.intercept and design.rows.p == 1
    return spec.stages[0].start == MEDIAN or location or design.largest_response > FAR_RESPONSE


cdef void _start_afresh(Solver* solver, bint at_median, double* theta) noexcept nogil:
    fill(theta, solver.rows.p + AFTER_COEFFICIENTS, 0)
    if at_median:
        _start_at_median(solver, theta)
    else:
        _start_at_least_squares(solver, theta)


cdef void _set_given(const Spec* spec, const Solver* solver, double* theta) noexcept nogil:
    if spec.scale > 0:
        theta[solver.rows.p + SCALE] = spec.scale / solver.design.scale_unit
    theta[solver.rows.p + SHAPE] = spec.df


cdef bint _needs_second_start(const Spec* spec, size stage, const Solver* solver, const double* theta) noexcept nogil:
    cdef const Criterion* criterion = &spec.stages[stage].criterion
    cdef double status = theta[solver.rows.p + STATUS], scale = theta[solver.rows.p + SCALE]
    if spec.stages[stage].start == PREVIOUS:
        # A t likelihood can have a higher maximum that accommodates the outliers. One that follows a far
        # predictor needs another design: see equations.pyx.
        return is_student(criterion) and status <= NOT_CONVERGED and not solver.design.far_predictor
    if not _starts_at_median(spec, solver.design):
        # Gross outliers can hold a median scale at a fixed point near least squares, far above the proper one.
        return criterion.rule == MEDIAN_SCALE and status <= NOT_CONVERGED and scale > SUSPECT_SCALE
    # Ties at the median hold an iteration there, even if a convex loss has a solution with a positive scale.
    if status == EXACT_FIT:
        return criterion.loss.kind == HUBER or criterion.loss.kind == FAIR
    return status <= NOT_CONVERGED and df_at_floor(spec, solver.rows, theta)


cdef double _merit(const Spec* spec, Solver* solver, const double* theta) noexcept nogil:
    if theta[solver.rows.p + STATUS] > NOT_CONVERGED:
        return -INFINITY
    if not is_student(last_criterion(spec)):
        return -log10(theta[solver.rows.p + SCALE])
    set_residuals(solver, theta)
    return t_log_likelihood(solver, theta) - handicap(spec, solver.rows, theta)


cdef class Stages(Equations):
    cdef int start(self, Work* work, double* theta) noexcept nogil:
        cdef Solver* solver = <Solver*>work.own
        if _searching(work):
            return OK
        if _spec(work).stages[work.stage].start != PREVIOUS:
            _start_afresh(solver, _starts_at_median(_spec(work), solver.design), theta)
        _set_given(_spec(work), solver, theta)
        return OK

    cdef void hand_over(self, Work* work, const double* previous, double* theta) noexcept nogil:
        theta[work.rows.p + SCALE] = previous[work.rows.p + SCALE]
        if _criterion(work).rule == DESIGN_SCALE:
            copy(theta, previous, work.rows.p)

    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil:
        cdef Solver* solver = <Solver*>work.own
        cdef double* rest = theta + solver.rows.p
        cdef Criterion criterion = _criterion(work)[0]
        if criterion.rule == DESIGN_SCALE:
            return solve_design_scale(solver, &criterion, theta, tolerance, &work.n_iter)
        if criterion.shape == FREE_DF:
            rest[SHAPE] = min(rest[SHAPE], max_df())
        cdef int status = converge(solver, &criterion, theta, tolerance, &work.n_iter)
        if criterion.shape == FREE_DF and status == OK and rest[SHAPE] == max_df():
            criterion.shape, rest[SHAPE] = FIXED_DF, normal_df()
            status = converge(solver, &criterion, theta, tolerance, &work.n_iter)
        return status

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
        cdef const Spec* spec = _spec(work)
        if _searching(work):
            if solver.design.any_discrete and attempt < MAX_RESEATINGS and theta[work.rows.p + STATUS] <= NOT_CONVERGED:
                return reseat_levels(solver, _criterion(work), trial)
            return OK
        if attempt > 0 or not _needs_second_start(spec, work.stage, solver, theta):
            return OK
        cdef bint at_median = _starts_at_median(spec, solver.design)
        _start_afresh(solver, at_median if spec.stages[work.stage].start == PREVIOUS else not at_median, trial)
        _set_given(spec, solver, trial)
        return NOT_CONVERGED

    cdef bint prefers(self, Work* work, const double* trial, const double* theta) noexcept nogil:
        """A second start must reach a higher likelihood, or a tenth of the scale."""
        if _searching(work):
            return Equations.prefers(self, work, trial, theta)
        cdef double margin = 1e-6 if is_student(last_criterion(_spec(work))) else 1
        return _merit(_spec(work), <Solver*>work.own, trial) > _merit(_spec(work), <Solver*>work.own, theta) + margin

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
        """The coefficients, scale and shape of a state, in the user's units."""
        cdef const Design* design = &(<Fit*>problem.own).design
        cdef size p = design.rows.p
        user_direction(design, theta, values)
        values[0] += design.centre[p]
        values[p + SCALE] = theta[p + SCALE] * design.scale_unit
        values[p + SHAPE] = theta[p + SHAPE] if theta[p + SHAPE] < normal_df() else INFINITY
