"""One stage of a regression estimator: where it starts, how it is solved, and when it deserves a second start."""

from libc.math cimport INFINITY, log10

from robustboot._kernels.isa cimport FAIR, HUBER, kernel
from robustboot._kernels.student cimport max_df, normal_df
from robustboot._kernels.types cimport EXACT_FIT, NOT_CONVERGED, OK, fill

from .design cimport user_direction
from .design_scale cimport solve_design_scale
from .irls cimport converge, plain_step
from .passes cimport set_residuals
from .scale cimport t_log_likelihood
from .spec cimport (
    DESIGN_SCALE, FIXED_DF, FIXED_SCALE, MEDIAN, MEDIAN_SCALE, PREVIOUS, SCALE, SEARCH, STATUS, Criterion, is_student,
    simple_criterion,
)

cdef double FAR_RESPONSE = 1e6  # in spreads from the median
cdef double SUSPECT_SCALE = 3  # in the same: twice what a flat fit at the median would have


cdef void _start_at_median(Solver* solver, double* theta) noexcept nogil:
    """Of the solver's own rows; without an intercept, at zero."""
    cdef const Rows* rows = solver.rows
    cdef size i
    if solver.design.intercept:
        for i in range(rows.padded):  # without a branch, so that it is vectorised
            solver.trial[i] = rows.y[i] / (rows.z[i] + 1e-300)
        theta[0] = kernel.quantile(solver.trial, rows.counts, rows.padded, rows.total / 2, 0, solver.selection)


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


cdef void start_stage(const Spec* spec, size stage, Solver* solver, double* theta) noexcept nogil:
    if spec.stages[stage].start == SEARCH:
        return
    if spec.stages[stage].start != PREVIOUS:
        _start_afresh(solver, _starts_at_median(spec, solver.design), theta)
    _set_given(spec, solver, theta)


cdef int solve_stage(const Spec* spec, size stage, Solver* solver, double* theta, double tolerance,
                     int* n_iter) noexcept nogil:
    cdef double* rest = theta + solver.rows.p
    cdef Criterion criterion = spec.stages[stage].criterion
    if criterion.rule == DESIGN_SCALE:
        return solve_design_scale(solver, &criterion, theta, tolerance, n_iter)
    if criterion.shape == FREE_DF:
        rest[SHAPE] = min(rest[SHAPE], max_df())
    cdef int status = converge(solver, &criterion, theta, tolerance, n_iter)
    if criterion.shape == FREE_DF and status == OK and rest[SHAPE] == max_df():
        criterion.shape, rest[SHAPE] = FIXED_DF, normal_df()
        status = converge(solver, &criterion, theta, tolerance, n_iter)
    return status


cdef bint _needs_second_start(const Spec* spec, size stage, const Solver* solver, const double* theta) noexcept nogil:
    cdef const Criterion* criterion = &spec.stages[stage].criterion
    cdef double status = theta[solver.rows.p + STATUS], scale = theta[solver.rows.p + SCALE]
    if spec.stages[stage].start == PREVIOUS:
        # A t likelihood can have a higher maximum that accommodates the outliers. One that follows a far
        # predictor needs another design: see fitting.pyx.
        return is_student(criterion) and status <= NOT_CONVERGED and not solver.design.far_predictor
    if not _starts_at_median(spec, solver.design):
        # Gross outliers can hold a median scale at a fixed point near least squares, far above the proper one.
        return criterion.rule == MEDIAN_SCALE and status <= NOT_CONVERGED and scale > SUSPECT_SCALE
    # Ties at the median hold an iteration there, even if a convex loss has a solution with a positive scale.
    if status == EXACT_FIT:
        return criterion.loss.kind == HUBER or criterion.loss.kind == FAIR
    return status <= NOT_CONVERGED and df_at_floor(spec, solver.rows, theta)


cdef bint second_start(const Spec* spec, size stage, Solver* solver, double* theta) noexcept nogil:
    """Replace a stage's result by another start, if it needs one."""
    cdef bint at_median = _starts_at_median(spec, solver.design)
    if not _needs_second_start(spec, stage, solver, theta):
        return False
    _start_afresh(solver, at_median if spec.stages[stage].start == PREVIOUS else not at_median, theta)
    _set_given(spec, solver, theta)
    return True


cdef double _merit(const Spec* spec, Solver* solver, const double* theta) noexcept nogil:
    if theta[solver.rows.p + STATUS] > NOT_CONVERGED:
        return -INFINITY
    if not is_student(last_criterion(spec)):
        return -log10(theta[solver.rows.p + SCALE])
    set_residuals(solver, theta)
    return t_log_likelihood(solver, theta) - handicap(spec, solver.rows, theta)


cdef bint second_is_better(const Spec* spec, Solver* solver, const double* second, const double* first) noexcept nogil:
    """It must reach a higher likelihood, or a tenth of the scale."""
    cdef double margin = 1e-6 if is_student(last_criterion(spec)) else 1
    return _merit(spec, solver, second) > _merit(spec, solver, first) + margin


cdef void user_values(const Fit* fit, const double* theta, double* values) noexcept nogil:
    """The coefficients, scale and shape of a state, in the user's units."""
    cdef const Design* design = &fit.design
    cdef size p = design.rows.p
    user_direction(design, theta, values)
    values[0] += design.centre[p]
    values[p + SCALE] = theta[p + SCALE] * design.scale_unit
    values[p + SHAPE] = theta[p + SHAPE] if theta[p + SHAPE] < normal_df() else INFINITY
