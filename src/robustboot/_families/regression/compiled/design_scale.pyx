"""The design-adaptive scale of Koller and Stahel (2011), and each row's influence on it.

It holds the previous stage's coefficients. With that stage's weights w, G = sum c w z z' and q = z' G^-1 z, a row's
leverage is h = w q, and the scale s solves

    sum c tau^2 f(r / (tau s)) = 0,      f(t) = w(t) (t^2 - kappa),      tau = sqrt(1 - a h) (1 - b h).
"""

from libc.math cimport exp, fabs, log, sqrt

from robustboot._kernels.dense cimport solve, symmetrise, whitener
from robustboot._kernels.isa cimport BLOCK, kernel, size
from robustboot._kernels.threads cimport interrupted, next_block
from robustboot._kernels.types cimport (
    EXACT_FIT, INTERRUPTED, NO_MEMORY, NOT_CONVERGED, OK, Arena, Rows, dot, fill, new_arena, release, take,
)

from .design cimport factorise_gram
from .passes cimport NEWTON, REWEIGHTED, normal_equations, open_solver, set_residuals
from .spec cimport SCALE

cdef int MAX_STEPS = 1000
cdef double MAX_NEWTON_STEP = 0.05  # in log scale, so that it ends at the root to which plain steps would lead


# A block of rows under the loss.
cdef struct Evaluated:
    double[BLOCK] rho, weight, dpsi


cdef inline double _tau(const Criterion* criterion, double leverage) noexcept nogil:
    leverage = min(leverage, 1.)  # a count below one can make it more
    return sqrt(1 - criterion.tau_a * leverage) * (1 - criterion.tau_b * leverage)


cdef void _factorise(Solver* solver, const Criterion* criterion, const double* theta, int matrix) noexcept nogil:
    normal_equations(solver, criterion, theta, matrix)
    factorise_gram(solver.design, solver.normal, solver.factor, solver.scratch, NULL, solver.threads)


cdef void _measure_rows(Solver* solver, const Criterion* criterion, const double* theta) noexcept nogil:
    """Leave r in the residuals, q in the trial, G's factor in the factor and its whitener in the normal equations."""
    cdef const Rows* rows = solver.rows
    cdef size first = 0, n = 0
    set_residuals(solver, theta)
    _factorise(solver, criterion, theta, REWEIGHTED)
    whitener(solver.factor, rows.p, solver.normal)
    while next_block(&first, &n, rows.padded, BLOCK, solver.threads):
        kernel.squared_norms(solver.normal, rows.z + first, rows.stride, rows.p, n, solver.trial + first)


cdef double _next_log_step(const Solver* solver, const Criterion* criterion, double scale) noexcept nogil:
    """The solver's residuals hold r over tau, and its trial the counts times tau^2."""
    cdef const double* r = solver.residuals
    cdef const double* counts = solver.trial
    cdef Evaluated at
    cdef double weights = 0, squares = 0, gradient = 0, inverse = 1 / scale, t2
    cdef size first = 0, n = 0, i
    while next_block(&first, &n, solver.rows.padded, BLOCK, solver.threads):
        kernel.loss_rows(&criterion.loss, r + first, scale, n, at.rho, at.weight, at.dpsi)
        for i in range(n):
            t2 = min((r[first + i] * inverse) ** 2, 1e200)
            at.rho[i] = at.weight[i] * t2
            at.dpsi[i] = (at.dpsi[i] - at.weight[i]) * (t2 - criterion.level) + 2 * at.rho[i]
        kernel.project(at.weight, 0, 1, counts + first, n, &weights)
        kernel.project(at.rho, 0, 1, counts + first, n, &squares)
        kernel.project(at.dpsi, 0, 1, counts + first, n, &gradient)
    cdef double newton = (squares - criterion.level * weights) / gradient
    return newton if gradient > 0 and fabs(newton) < MAX_NEWTON_STEP else log(squares / (criterion.level * weights)) / 2


cdef int solve_design_scale(Solver* solver, const Criterion* criterion, double* theta, double tolerance,
                            int* n_iter) noexcept nogil:
    """From the previous stage's state, which `theta` holds."""
    cdef const Rows* rows = solver.rows
    cdef double* scale = theta + rows.p + SCALE
    cdef Evaluated at
    cdef size first = 0, n = 0, i
    cdef double tau, step
    if scale[0] == 0:
        return EXACT_FIT
    _measure_rows(solver, criterion, theta)
    while next_block(&first, &n, rows.padded, BLOCK, solver.threads):
        kernel.loss_rows(&criterion.loss, solver.residuals + first, scale[0], n, at.rho, at.weight, at.dpsi)
        for i in range(first, first + n):
            tau = _tau(criterion, at.weight[i - first] * solver.trial[i])
            solver.residuals[i] /= tau
            solver.trial[i] = rows.counts[i] * tau * tau
    for _ in range(MAX_STEPS):
        n_iter[0] += 1
        step = _next_log_step(solver, criterion, scale[0])
        if interrupted(solver.threads):
            return INTERRUPTED
        scale[0] = scale[0] * exp(step) if step > -100 else 0
        if scale[0] == 0 or fabs(step) < tolerance:
            return OK if scale[0] > 0 else EXACT_FIT
    return NOT_CONVERGED


# The sums and the columns from which the scale's derivative is made. Each column has an entry for each row.
cdef struct Derivatives:
    double* equation  # e = tau^2 f(t), and then its whole derivative by the row's count
    double* by_leverage  # a = de / dh
    double* by_beta  # of sum c e, p long
    double* beta_by_scale  # minus that of sum c w r z, by the previous log scale
    double by_previous_scale, by_scale  # of sum c e, the second with its sign changed


cdef void _differentiate_equation(Solver* solver, const Criterion* criterion, double previous_scale, double scale,
                                  size first, size n, Derivatives* of, double* weighted_gram) noexcept nogil:
    """With the leverages held fixed. Also adds to sum c a w z z'."""
    cdef const Rows* rows = solver.rows
    cdef const double* counts = rows.counts + first
    cdef const double* r = solver.residuals + first
    cdef Evaluated before, at
    cdef double[BLOCK] t, tau
    cdef double leverage, f, df_t
    cdef size i
    kernel.loss_rows(&criterion.loss, r, previous_scale, n, before.rho, before.weight, before.dpsi)
    for i in range(n):
        tau[i] = _tau(criterion, before.weight[i] * solver.trial[first + i])
        t[i] = r[i] / (tau[i] * scale)
    kernel.loss_rows(&criterion.loss, t, 1, n, at.rho, at.weight, at.dpsi)
    for i in range(n):
        leverage = min(before.weight[i] * solver.trial[first + i], 1.)
        f = at.weight[i] * (t[i] * t[i] - criterion.level)
        df_t = (at.dpsi[i] - at.weight[i]) * (t[i] * t[i] - criterion.level) + 2 * at.weight[i] * t[i] * t[i]
        of.equation[first + i] = tau[i] * tau[i] * f
        of.by_leverage[first + i] = -tau[i] * tau[i] * (2 * f - df_t) * (
            criterion.tau_a / (2 - 2 * criterion.tau_a * leverage) + criterion.tau_b / (1 - criterion.tau_b * leverage)
        )
        of.by_scale += counts[i] * tau[i] * tau[i] * df_t
        at.rho[i] = -counts[i] * tau[i] * df_t / (t[i] * scale) if t[i] != 0 else 0
        at.weight[i] = counts[i] * of.by_leverage[first + i] * before.weight[i]
    kernel.project(rows.z + first, rows.stride, rows.p, at.rho, n, of.by_beta)
    kernel.gram(rows.z + first, rows.stride, rows.p, at.weight, n, weighted_gram)


cdef void _differentiate_leverages(Solver* solver, const Criterion* criterion, double previous_scale, size first,
                                   size n, Derivatives* of, const double* sandwich, double* product) noexcept nogil:
    """A row's count and weight move every leverage, through m = z' G^-1 (sum c a w z z') G^-1 z."""
    cdef const Rows* rows = solver.rows
    cdef const double* r = solver.residuals + first
    cdef Evaluated at
    cdef double[BLOCK] m
    cdef double by_log_residual
    cdef size i, j
    kernel.product(sandwich, rows.p, 1, rows.p, rows.p, rows.z + first, rows.stride, n, product, BLOCK)
    fill(m, n, 0)
    for j in range(rows.p):
        for i in range(n):
            m[i] += product[j * BLOCK + i] * rows.z[j * rows.stride + first + i]
    kernel.loss_rows(&criterion.loss, r, previous_scale, n, at.rho, at.weight, at.dpsi)
    for i in range(n):
        if at.weight[i] == 0:  # a far row's m may have overflowed
            at.rho[i] = at.dpsi[i] = 0
            continue
        of.equation[first + i] -= at.weight[i] * m[i]
        at.dpsi[i] = rows.counts[first + i] * (at.dpsi[i] - at.weight[i])
        by_log_residual = (of.by_leverage[first + i] * solver.trial[first + i] - m[i]) * at.dpsi[i]
        of.by_previous_scale -= by_log_residual
        at.rho[i] = -by_log_residual / r[i] if r[i] != 0 else 0
        at.dpsi[i] *= r[i]
    kernel.project(rows.z + first, rows.stride, rows.p, at.rho, n, of.by_beta)
    kernel.project(rows.z + first, rows.stride, rows.p, at.dpsi, n, of.beta_by_scale)


cdef int design_scale_influence(const Design* design, const Criterion* criterion, const double* previous,
                                double scale, double* influence, Threads threads) noexcept nogil:
    """Turn each row's influence on the previous stage's log scale into its influence on this one's."""
    cdef const Rows* rows = design.rows
    cdef size p = rows.p, first = 0, n = 0, i, j
    cdef double previous_scale = previous[p + SCALE]
    cdef Arena arena = new_arena()
    cdef Solver solver
    cdef Evaluated at
    cdef Derivatives of = Derivatives(
        take(&arena, rows.padded), take(&arena, rows.padded), take(&arena, p), take(&arena, p), 0, 0
    )
    cdef double* sandwich = take(&arena, p * p)
    cdef double* product = take(&arena, p * BLOCK)
    if not open_solver(&solver, design, rows, threads, &arena):
        return release(&arena, NO_MEMORY)
    fill(sandwich, p * p, 0)
    fill(of.by_beta, p, 0)
    fill(of.beta_by_scale, p, 0)
    _measure_rows(&solver, criterion, previous)
    while next_block(&first, &n, rows.padded, BLOCK, solver.threads):
        _differentiate_equation(&solver, criterion, previous_scale, scale, first, n, &of, sandwich)
    symmetrise(sandwich, p)
    for _ in range(2):
        for i in range(p):
            solve(solver.factor, p, sandwich + i * p)
            for j in range(i):
                sandwich[i * p + j], sandwich[j * p + i] = sandwich[j * p + i], sandwich[i * p + j]
    while next_block(&first, &n, rows.padded, BLOCK, solver.threads):
        _differentiate_leverages(&solver, criterion, previous_scale, first, n, &of, sandwich, product)

    # The previous coefficients move by A^-1 (w r z - beta_by_scale dlog s), with A = sum c psi' z z'.
    _factorise(&solver, criterion, previous, NEWTON)
    solve(solver.factor, p, of.by_beta)
    of.by_previous_scale -= dot(of.by_beta, of.beta_by_scale, p)
    kernel.product(of.by_beta, 0, 1, 1, p, rows.z, rows.stride, rows.padded, solver.trial, 0)
    while next_block(&first, &n, rows.padded, BLOCK, solver.threads):
        kernel.loss_rows(&criterion.loss, solver.residuals + first, previous_scale, n, at.rho, at.weight, at.dpsi)
        for i in range(first, first + n):
            of.equation[i] += at.weight[i - first] * solver.residuals[i] * solver.trial[i]
            influence[i] = (of.equation[i] + of.by_previous_scale * influence[i]) / of.by_scale
    return release(&arena, INTERRUPTED if interrupted(threads) else OK)
