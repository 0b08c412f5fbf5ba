"""Everything in a regression's state that follows from its residuals: the scale, the shape, the objective."""

from libc.float cimport DBL_EPSILON
from libc.math cimport M_PI, exp, fabs, log, sqrt

from robustboot._kernels.isa cimport STUDENT, Loss, kernel, simple_loss
from robustboot._kernels.student cimport Constant, log_constant, max_df
from robustboot._kernels.threads cimport interrupted

from .design cimport standard_coefficients
from .passes cimport Sums, sum_loss
from .spec cimport FREE_DF, MEDIAN_SCALE, OBJECTIVE, SCALE, SHAPE, SOLVED_SCALE, TAU

cdef double ROUNDING = 8 * DBL_EPSILON
# Offsets are subtracted exactly, so they bring the user's rounding alone, and none of ours.
cdef double OFFSET_SHARE = 1 / 8.


cdef double rounding_noise(const Design* design, const double* beta, double* scratch) noexcept nogil:
    """The residual that rounding in the user's own numbers could leave in a typical row."""
    cdef size p = design.rows.p, j
    cdef double magnitude = 1, offsets = fabs(design.centre[p]) / design.unit[p]
    standard_coefficients(design, beta, scratch)
    for j in range(p):
        magnitude += fabs(scratch[j]) * design.continuous[j]
        offsets += fabs(scratch[j]) * (fabs(design.centre[j]) / design.unit[j])
    return ROUNDING * (magnitude + OFFSET_SHARE * offsets) + design.spread_noise


cdef double noise_of_near_rows(Solver* solver, const double* theta) noexcept nogil:
    """The most rounding in any row within two scales of the fit. The fit passes it on to the other rows."""
    cdef const Rows* rows = solver.rows
    cdef size i
    cdef double most = 0
    for i in range(rows.n):
        if rows.counts[i] > 0 and fabs(solver.residuals[i]) <= 2 * theta[rows.p + SCALE]:
            most = max(most, _row_noise(rows, i, theta))
    return most


cdef inline double _row_noise(const Rows* rows, size i, const double* beta) noexcept nogil:
    cdef size j
    cdef double magnitude = 0
    for j in range(rows.p):
        magnitude += fabs(rows.z[j * rows.stride + i] * beta[j])
    return ROUNDING * magnitude


cdef bint on_plane(const Rows* rows, size i, const double* beta, double residual, double noise,
                   double slack) noexcept nogil:
    return fabs(residual) <= slack * (noise + _row_noise(rows, i, beta))


cdef double _count_off_plane(Solver* solver, const double* beta, double noise) noexcept nogil:
    cdef size i
    cdef double off = 0
    for i in range(solver.rows.n):
        if not on_plane(solver.rows, i, beta, solver.residuals[i], noise, 1):
            off += solver.rows.counts[i]
    return off


cdef inline double _generous(double noise, const double* beta, size p) noexcept nogil:
    """A bound on most rows' noise. Only if it suggests an exact fit is each row judged by its own."""
    cdef size j
    for j in range(p):
        noise += 4 * ROUNDING * fabs(beta[j])
    return noise


cdef double _m_scale(Solver* solver, const Criterion* criterion, const double* beta, double scale,
                     double noise) noexcept nogil:
    """Solve sum c rho(r / s) = target, starting from `scale`; zero where the rows off the plane cannot reach it.

    The sum is concave in 1 / s^2, so Newton's method in that variable converges monotonically from below.
    """
    cdef double target = scale_target(criterion, solver.rows.total, solver.rows.p)
    cdef double most_off = target / criterion.ceiling * (1 + 1e-12), growth = 4, change
    cdef Sums sums = sum_loss(solver, &criterion.scale_loss, scale, _generous(noise, beta, solver.rows.p))
    if sums.off <= most_off and _count_off_plane(solver, beta, noise) <= most_off:
        return 0
    for _ in range(200):
        if interrupted(solver.threads):
            break
        change = 2 * (target - sums.rho) / sums.psi_u  # relative, in 1 / s^2
        if not change > -0.9:
            scale *= growth
            growth = min(growth * growth, 1e10)
        elif fabs(change) > 0.3:
            scale /= sqrt(1 + min(change, 1e20))
        else:
            change /= max(1 + change * (sums.dpsi_u2 - sums.psi_u) / (4 * sums.psi_u), 0.5)  # Halley's step
            scale /= sqrt(1 + change)
            if fabs(change) < 1e-5:
                break
        sums = sum_loss(solver, &criterion.scale_loss, scale, 0)
    solver.scale_gradient = sums.psi_u
    return scale


cdef double _median_scale(Solver* solver, const double* beta, double scale, double noise) noexcept nogil:
    cdef const Rows* rows = solver.rows
    cdef size i
    cdef double median
    for i in range(rows.padded):
        solver.trial[i] = fabs(solver.residuals[i])
    median = kernel.quantile(
        solver.trial, rows.counts, rows.padded, rows.total / 2, scale * normal_quartile(), solver.selection
    )
    if median <= _generous(noise, beta, rows.p) and _count_off_plane(solver, beta, noise) <= rows.total / 2:
        return 0
    return median / normal_quartile()


cdef double _next_df(Solver* solver, double scale, double df) noexcept nogil:
    """One Newton step in log df on the likelihood, with the scale profiled out."""
    cdef double total = solver.rows.total
    cdef Loss student = simple_loss(STUDENT, df)
    cdef Sums sums = sum_loss(solver, &student, scale, 0)
    cdef Constant constant = log_constant(df, 1)
    # With b = u^2 / (df + u^2), the sums of df/2 log(1 + u^2 / df), df b and (df + 1) b (1 - b).
    cdef double tail = sums.rho * df / (df + 1), far = sums.psi_u * df / (df + 1)
    cdef double middle = (sums.psi_u + sums.dpsi_u2) / 2
    cdef double gradient = total * constant.first - tail + sums.psi_u / 2
    cdef double hessian = total * constant.second - tail + far - middle / 2 + (far - middle) ** 2 / (2 * middle)
    cdef double step = max(-1., min(1., gradient / max(-hessian, 1e-300)))
    return max(min_df(solver.rows), min(max_df(), df * exp(step)))


cdef void profile(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    """Bring the rest of `theta` in line with its coefficients, whose residuals the solver holds."""
    cdef double* rest = theta + solver.rows.p
    cdef double noise = rounding_noise(solver.design, theta, solver.scratch), change = 1
    cdef Criterion current
    cdef Sums efficient
    if interrupted(solver.threads):
        return
    if criterion.rule == SOLVED_SCALE:
        for _ in range(50):
            current = at_shape(criterion, rest[SHAPE])
            rest[SCALE] = _m_scale(solver, &current, theta, rest[SCALE] if rest[SCALE] > 0 else 1, noise)
            if criterion.shape != FREE_DF or rest[SCALE] == 0 or change < 1e-3:
                break
            rest[SHAPE] = _next_df(solver, rest[SCALE], rest[SHAPE])
            change = fabs(rest[SHAPE] / current.loss.tuning - 1)
    elif criterion.rule == MEDIAN_SCALE:
        rest[SCALE] = _median_scale(solver, theta, rest[SCALE], noise)
    rest[OBJECTIVE] = rest[SCALE]
    if criterion.shape == TAU and rest[SCALE] > 0:
        efficient = sum_loss(solver, &criterion.loss, rest[SCALE], 0)
        rest[SHAPE] = (2 * efficient.rho - efficient.psi_u) / max(
            sum_loss(solver, &criterion.scale_loss, rest[SCALE], 0).psi_u, 1e-30
        )
        rest[OBJECTIVE] *= sqrt(efficient.rho / solver.rows.total)


cdef double t_log_likelihood(Solver* solver, const double* theta) noexcept nogil:
    cdef double scale = theta[solver.rows.p + SCALE], df = theta[solver.rows.p + SHAPE]
    cdef Loss student = simple_loss(STUDENT, df)
    return (
        solver.rows.total * (log_constant(df, 1).value - log(2 * M_PI) / 2 - log(scale))
        - sum_loss(solver, &student, scale, 0).rho
    )
