"""Each model's estimating equations at its estimate, row by row, and their derivatives.

    sum c w(r / s) r z = 0,        sum c h_j(r / s) = constant  for the scale and the shape.

The sandwich, the influence values and the linear correction all follow from these. The shape is tau's mixing
weight, or the logarithm of the degrees of freedom.
"""

from libc.math cimport fabs, pow

from robustboot._kernels.isa cimport BLOCK, kernel
from robustboot._kernels.student cimport Constant, log_constant, normal_df
from robustboot._kernels.types cimport Rows, copy, fill, take

from .scale cimport at_shape, normal_quartile
from .spec cimport (
    FREE_DF, MEDIAN_SCALE, N_NUISANCES, SCALE, SHAPE, SOLVED_SCALE, TAU, Criterion, inherits_scale, is_student,
    last_criterion,
)
from .stages cimport df_at_floor


cdef bint open_terms(RowTerms* terms, Arena* arena) noexcept nogil:
    terms[0] = RowTerms(
        take(arena, BLOCK), take(arena, BLOCK), take(arena, BLOCK), take(arena, 2 * BLOCK), take(arena, BLOCK),
        take(arena, BLOCK), take(arena, 2 * BLOCK), take(arena, 2 * BLOCK), take(arena, 2 * BLOCK),
        take(arena, 4 * BLOCK), NULL,
    )
    return not arena.failed


cdef size count_nuisances(const Fit* fit) noexcept nogil:
    cdef const Criterion* criterion = last_criterion(&fit.spec)
    cdef const Rows* rows = fit.design.rows
    # A df at either bound stays there: it is no parameter.
    cdef bint bounded = fit.theta[rows.p + SHAPE] >= normal_df() or df_at_floor(&fit.spec, rows, fit.theta)
    if criterion.shape == TAU or (criterion.shape == FREE_DF and not bounded):
        return 2
    return fit.spec.scale == 0


cdef void _solved_scale(const Criterion* criterion, const double* r, double scale, size n, bint derivatives,
                        RowTerms* terms) noexcept nogil:
    """h = rho(u) - level. Leaves that loss's weight and psi' in the scratch."""
    cdef double* weight = terms.scratch + BLOCK
    cdef double inverse = 1 / scale, level = criterion.level
    cdef size i
    kernel.loss_rows(&criterion.scale_loss, r, scale, n, terms.h, weight, weight + BLOCK)
    for i in range(n):
        terms.h[i] -= level
    if derivatives:
        for i in range(n):
            terms.h_by_fit[i] = weight[i] * r[i] * inverse * inverse
            terms.h_by_scale[i] = terms.h_by_fit[i] * r[i]


cdef void _median_scale(double scale, double total, size n, bint derivatives, RowTerms* terms) noexcept nogil:
    """h = sign(|u| - 0.6745) / 2. Its derivative is that of the step smoothed by a biweight kernel."""
    cdef double width = 1.5 * pow(total, -0.2), u, gap, density
    cdef size i
    for i in range(n):
        gap = fabs(terms.residual[i]) / scale - normal_quartile()
        terms.h[i] = 0.5 * (gap > 1e-7) - 0.5 * (gap < -1e-7)  # the median row itself is on neither side
    for i in range(n if derivatives else 0):
        u = terms.residual[i] / scale
        gap = min(fabs(fabs(u) - normal_quartile()) / width, 1.)
        density = 15 / 16. * (1 - gap * gap) ** 2 / width
        terms.h_by_fit[i] = density / scale * ((u > 1e-7) - (u < -1e-7))
        terms.h_by_scale[i] = density * fabs(u)


cdef void _tau_mixing(double scale, double mixing, size n, bint derivatives, RowTerms* terms) noexcept nogil:
    """h = 2 rho2(u) - psi2(u) u - W psi1(u) u. Turns the weights from loss 2 into W loss 1 + loss 2."""
    cdef const double* rho = terms.scratch
    cdef const double* weight = terms.scratch + BLOCK
    cdef const double* dpsi = terms.scratch + 2 * BLOCK
    cdef double u, by_u
    cdef size i
    for i in range(n):
        u = terms.residual[i] / scale
        terms.h[BLOCK + i] = 2 * rho[i] - (terms.weight[i] + mixing * weight[i]) * u * u
        if derivatives:
            by_u = u * (terms.weight[i] - terms.dpsi[i] - mixing * (weight[i] + dpsi[i]))
            terms.h_by_fit[BLOCK + i] = by_u / scale
            terms.h_by_scale[BLOCK + i] = by_u * u
            terms.h_by_shape[BLOCK + i] = weight[i] * u * u
            terms.by_shape[i] = -weight[i] * terms.residual[i]
        terms.weight[i] += mixing * weight[i]
        terms.dpsi[i] += mixing * dpsi[i]


cdef void _t_scores(double scale, double df, bint free, size n, bint derivatives, RowTerms* terms) noexcept nogil:
    """h = the derivatives of a row's log likelihood by log scale and log df."""
    cdef const double* rho = terms.scratch
    cdef Constant constant = log_constant(df, 1)
    cdef double share = df / (df + 1), u, w, by_u, w_by_df
    cdef size i
    for i in range(n):
        u, w = terms.residual[i] / scale, terms.weight[i]
        terms.h[i] = w * u * u - 1
        terms.h[BLOCK + i] = constant.first - share * rho[i] + w * u * u / 2 if free else 0
        if derivatives:
            by_u = u * (w + terms.dpsi[i])
            terms.h_by_fit[i] = by_u / scale
            terms.h_by_scale[i] = by_u * u
        if derivatives and free:
            w_by_df = share * w * (1 - w)
            terms.by_shape[i] = -w_by_df * terms.residual[i]
            terms.h_by_shape[i] = -w_by_df * u * u
            terms.h_by_fit[BLOCK + i] = terms.by_shape[i] / (scale * scale)
            terms.h_by_scale[BLOCK + i] = terms.h_by_shape[i]
            terms.h_by_shape[BLOCK + i] = share * (rho[i] - w * u * u * (1 - w / 2)) - constant.second


cdef void row_terms(const Fit* fit, size first, size n, bint derivatives, RowTerms* terms) noexcept nogil:
    """The terms of rows `first` onward; `first` and `n` are multiples of PAD, and `n` is at most BLOCK."""
    cdef const Rows* rows = fit.design.rows
    cdef size p = rows.p, i, j
    cdef double scale = fit.theta[p + SCALE], shape = fit.theta[p + SHAPE]
    cdef Criterion criterion = at_shape(last_criterion(&fit.spec), shape)
    cdef double* searched = terms.scratch + 3 * BLOCK
    kernel.residuals(rows.z + first, rows.stride, p, fit.theta, rows.y + first, n, terms.residual)
    kernel.loss_rows(&criterion.loss, terms.residual, scale, n, terms.scratch, terms.weight, terms.dpsi)
    for j in range(N_NUISANCES):
        fill(terms.h + j * BLOCK, n, 0)
        if derivatives:
            fill(terms.h_by_fit + j * BLOCK, n, 0)
            fill(terms.h_by_scale + j * BLOCK, n, 0)
            fill(terms.h_by_shape + j * BLOCK, n, 0)
    if derivatives:
        fill(terms.by_shape, n, 0)

    if terms.scale_influence != NULL:
        copy(terms.h, terms.scale_influence + first, n)
        fill(terms.h_by_scale, n * derivatives, 1 / rows.total)
    elif inherits_scale(&fit.spec):
        kernel.residuals(rows.z + first, rows.stride, p, fit.states, rows.y + first, n, searched)
        _solved_scale(&fit.spec.stages[0].criterion, searched, fit.states[p + SCALE], n, derivatives, terms)
        fill(terms.h_by_fit, n, 0)  # the scale does not depend on the final coefficients
    elif is_student(&criterion):
        _t_scores(scale, shape, count_nuisances(fit) == 2, n, derivatives, terms)
    elif criterion.rule == MEDIAN_SCALE:
        _median_scale(scale, rows.total, n, derivatives, terms)
    elif criterion.rule == SOLVED_SCALE:
        _solved_scale(&criterion, terms.residual, scale, n, derivatives, terms)
    if criterion.shape == TAU:
        _tau_mixing(scale, shape, n, derivatives, terms)
    for i in range(n if derivatives else 0):
        terms.by_scale[i] = (terms.dpsi[i] - terms.weight[i]) * terms.residual[i]
