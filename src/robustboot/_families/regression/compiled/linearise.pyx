"""The Jacobian of a fit's estimating equations, and the influence values and covariances that it gives."""

from libc.math cimport fabs, hypot, sqrt
from libc.string cimport memset

from robustboot._kernels.dense cimport factorise, multiply, solve, square_root, symmetrise, whitener
from .design cimport exact_direction, factorise_gram, user_direction
from .equations cimport count_nuisances, open_terms, row_terms
from .estimate cimport df_at_floor, inherits_scale, last_criterion
from robustboot._kernels.isa cimport BLOCK, kernel
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    FIXED_DF, INTERRUPTED, NO_MEMORY, OK, SCALE, SHAPE, TAU, Arena, Rows, copy, dot, fill, new_arena, pad, pieces,
    release, take,
)

cdef double ALONE = 1 - 1e-6  # the leverage of a row that fixes its own fitted value
cdef double SOME_SHARE = 1e-4  # of a coefficient's variance
cdef double NO_RESIDUAL = 1e-9  # in scales


cdef size linear_size(size p) noexcept nogil:
    return 2 * (p + 2) * (p + 2) + 4 * p * p + p + 3 + (p + 2)


cdef void place_linear(Linear* linear, double* memory, size p) noexcept nogil:
    linear.inverse = memory
    linear.user_inverse = linear.inverse + (p + 2) * (p + 2)
    linear.gram = linear.user_inverse + (p + 2) * (p + 2)
    linear.whitener = linear.gram + p * p
    linear.lone = linear.whitener + p * p
    linear.silent = linear.lone + p * p
    linear.drift = linear.silent + p * p
    linear.h_sums = linear.drift + p
    linear.sharpness = linear.h_sums + 2
    linear.undetermined = <uint8_t*>(linear.sharpness + 1)


# Minus the Jacobian is [[A, B], [C, D]]: rows are equations, columns parameters, the coefficients first.
cdef struct Jacobian:
    double* a  # p by p
    double* b  # 2 by p: B transposed
    double* c  # 2 by p
    double* d  # 2 by 2


cdef inline const double* _counted(const double* counts, const double* values, size n,
                                   double* out) noexcept nogil:
    cdef size i
    for i in range(n):
        out[i] = counts[i] * values[i]
    return out


cdef void _add_block(const Fit* fit, size first, size n, Terms* terms, Jacobian* jacobian,
                     Linear* linear) noexcept nogil:
    cdef const Rows* rows = &fit.design.rows
    cdef const double* z = rows.z + first
    cdef const double* counts = rows.counts + first
    cdef double* work = terms.scratch
    cdef size p = rows.p, j
    row_terms(fit, first, n, True, terms)
    kernel.gram(z, rows.stride, p, _counted(counts, terms.dpsi, n, work), n, jacobian.a)
    kernel.gram(z, rows.stride, p, _counted(counts, terms.weight, n, work), n, linear.gram)
    kernel.project(terms.h, BLOCK, 2, counts, n, linear.h_sums)
    for j in range(count_nuisances(fit)):
        _counted(counts, terms.by_shape if j else terms.by_scale, n, work)
        kernel.project(z, rows.stride, p, work, n, jacobian.b + j * p)
        _counted(counts, terms.h_by_fit + j * BLOCK, n, work)
        kernel.project(z, rows.stride, p, work, n, jacobian.c + j * p)
        kernel.project(terms.h_by_scale + j * BLOCK, 0, 1, counts, n, jacobian.d + 2 * j)
        kernel.project(terms.h_by_shape + j * BLOCK, 0, 1, counts, n, jacobian.d + 2 * j + 1)


cdef void _invert(Jacobian* jacobian, const double* a_factor, size p, double* column,
                  double* inverse, Threads threads) noexcept nogil:
    """By the Schur complement S = D - C A^-1 B, one column at a time."""
    cdef size k = p + 2, i, j
    cdef double* s = jacobian.d
    cdef double first, second, determinant
    for j in range(2):
        solve(a_factor, p, jacobian.b + j * p)
        for i in range(2):
            s[2 * i + j] -= dot(jacobian.c + i * p, jacobian.b + j * p, p)
    # A parameter that is not estimated, or whose equation is flat, stays where it is.
    cdef bint scale_moves = s[0] != 0, shape_moves = s[3] != 0
    s[0] += not scale_moves
    s[3] += not shape_moves
    determinant = s[0] * s[3] - s[1] * s[2]
    for j in range(k):
        if interrupted(threads):
            return
        fill(column, k, 0)
        column[j] = 1
        solve(a_factor, p, column)
        first = column[p] - dot(jacobian.c, column, p)
        second = column[p + 1] - dot(jacobian.c + p, column, p)
        column[p] = scale_moves * (s[3] * first - s[1] * second) / determinant
        column[p + 1] = shape_moves * (s[0] * second - s[2] * first) / determinant
        for i in range(p):
            column[i] -= jacobian.b[i] * column[p] + jacobian.b[p + i] * column[p + 1]
        for i in range(k):
            inverse[i * k + j] = column[i]


cdef void _to_user_units(const Fit* fit, const double* matrix, double* column, double* out,
                         Threads threads) noexcept nogil:
    """Convert each column of a k by k matrix of changes in the state. `column` is scratch for 2 p."""
    cdef size p = fit.design.rows.p, k = p + 2, i, j
    for j in range(k):
        if interrupted(threads):
            return
        for i in range(p):
            column[i] = matrix[i * k + j]
        user_direction(&fit.design, column, column + p)
        for i in range(p):
            out[i * k + j] = column[p + i]
        out[p * k + j] = matrix[p * k + j] * fit.theta[p + SCALE] * fit.design.scale_unit
        out[(p + 1) * k + j] = matrix[(p + 1) * k + j] * fit.theta[p + SHAPE]


cdef void _reach(const Fit* fit, const Linear* linear, size first, size n, Terms* terms) noexcept nogil:
    """The rows' terms, and z' G^-1 z in the scratch. Times a row's weight, that is its leverage."""
    cdef const Rows* rows = &fit.design.rows
    row_terms(fit, first, n, False, terms)
    kernel.squared_norms(linear.whitener, rows.z + first, rows.stride, rows.p, n, terms.scratch)


cdef void user_gram_root(const Fit* fit, const Linear* linear, double* root) noexcept nogil:
    """B', for the B with B B' = G^-1 in the user's units."""
    cdef size p = fit.design.rows.p, k
    for k in range(p):
        user_direction(&fit.design, linear.whitener + k * p, root + k * p)


cdef bint _sum_silent_rows(const Fit* fit, Terms* terms, double* whitened, Linear* linear, Threads threads) noexcept nogil:
    """A row without a residual shows no error. Sum such rows' parts of the whitened G, and say if there are any."""
    cdef const Rows* rows = &fit.design.rows
    cdef size p = rows.p, block, first, n, i, a, b
    cdef double* row = whitened + p
    cdef double part, nothing = NO_RESIDUAL * fit.theta[p + SCALE]
    cdef bint alone, found = False
    fill(linear.lone, p * p, 0)
    fill(linear.silent, p * p, 0)
    for block in range(pieces(rows.n, BLOCK)):
        first = block * BLOCK
        n = min(BLOCK, rows.n - first)
        _reach(fit, linear, first, pad(n), terms)
        for i in range(n):
            if interrupted(threads):
                return False
            alone = terms.weight[i] * terms.scratch[i] > ALONE
            if not (alone or fabs(terms.residual[i]) < nothing) or rows.counts[first + i] == 0:
                continue
            found = True
            for a in range(p):
                row[a] = rows.z[a * rows.stride + first + i]
                whitened[a] = dot(linear.whitener + a * p, row, a + 1)
            for a in range(p):
                part = rows.counts[first + i] * terms.weight[i] * whitened[a]
                for b in range(p):
                    linear.silent[a * p + b] += part * whitened[b]
                    linear.lone[a * p + b] += alone * part * whitened[b]
    return found


cdef double _share(const double* part, const double* direction, size p, double* scratch) noexcept nogil:
    multiply(direction, part, 1, p, p, scratch)
    return dot(scratch, direction, p)


cdef void _mark_hidden(const Fit* fit, double* root, double* scratch, Linear* linear, Threads threads) noexcept nogil:
    """Mark the coefficients whose variance silent rows would hide, as robustboot._inference.estimability does."""
    cdef size p = fit.design.rows.p, j, k
    cdef double length
    user_gram_root(fit, linear, root)
    for j in range(p):
        if interrupted(threads):
            return
        length = 0
        for k in range(p):
            length = hypot(length, root[k * p + j])
        for k in range(p):
            scratch[k] = root[k * p + j] / length
        linear.undetermined[j] |= (
            _share(linear.lone, scratch, p, scratch + p) > SOME_SHARE
            or _share(linear.silent, scratch, p, scratch + p) > ALONE
        )


cdef double _measure_sharpness(const Fit* fit, Terms* terms, Threads threads) noexcept nogil:
    """For an S-estimate, the mean of psi' over that of a secant of psi; for the rest, one.

    The S objective is rough, and its minimum tends to lie in a dip that is sharper than the bowl around it.
    Errors from the curvature there would be too small by about this factor.
    """
    cdef const Rows* rows = &fit.design.rows
    cdef size block, first, n, i, side
    cdef double scale = fit.theta[rows.p + SCALE], width = 1.5 * sqrt(sqrt(rows.p / rows.total)) * scale
    cdef double tangent = 0, secant = 0, sign
    cdef double* shifted = terms.by_scale
    if fit.spec.has_final or fit.spec.search.shape == TAU:
        return 1
    for block in range(pieces(rows.padded, BLOCK)):
        if interrupted(threads):
            return 1
        first = block * BLOCK
        n = min(BLOCK, rows.padded - first)
        row_terms(fit, first, n, False, terms)
        kernel.project(terms.dpsi, 0, 1, rows.counts + first, n, &tangent)
        for side in range(2):
            sign = 2 * side - 1
            for i in range(n):
                shifted[i] = width + sign * terms.residual[i]  # psi is odd, so the two sides add
            kernel.loss_rows(fit.spec.search.loss, shifted, scale, n, terms.scratch, terms.weight, terms.dpsi)
            _counted(rows.counts + first, terms.weight, n, terms.scratch)
            kernel.project(shifted, 0, 1, terms.scratch, n, &secant)
    return max(1., tangent / max(secant / (2 * width), tangent / 5))


cdef int linearise(const Fit* fit, bint correct_scale, Linear* linear, Threads threads) noexcept nogil:
    """Fill a placed Linear. Without `correct_scale`, the coefficients do not feel the scale and shape."""
    cdef const Rows* rows = &fit.design.rows
    cdef size p = rows.p, block, first, j
    cdef Arena arena = new_arena()
    cdef Terms terms
    cdef double* blocks = take(&arena, p * p + 4 * p + 4)
    cdef double* factor = take(&arena, p * p)
    cdef double* scratch = take(&arena, 4 * p)
    if not open_terms(&terms, &arena):
        return release(&arena, NO_MEMORY)
    cdef Jacobian jacobian = Jacobian(blocks, blocks + p * p, blocks + p * p + 2 * p, blocks + p * p + 4 * p)
    fill(blocks, p * p + 4 * p + 4, 0)
    fill(linear.gram, p * p, 0)
    fill(linear.h_sums, 2, 0)
    fill(linear.drift, p, 0)
    memset(linear.undetermined, 0, p + 2)
    linear.undetermined[p + SHAPE] = df_at_floor(&fit.spec, rows, fit.theta)
    for block in range(pieces(rows.padded, BLOCK)):
        first = block * BLOCK
        _add_block(fit, first, min(BLOCK, rows.padded - first), &terms, &jacobian, linear)
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
    if not correct_scale:
        fill(jacobian.b, 2 * p, 0)
    factorise_gram(&fit.design, jacobian.a, factor, scratch, linear.drift, threads)
    _invert(&jacobian, factor, p, scratch, linear.inverse, threads)
    _to_user_units(fit, linear.inverse, scratch, linear.user_inverse, threads)
    if interrupted(threads):
        return release(&arena, INTERRUPTED)

    symmetrise(linear.gram, p)
    copy(jacobian.a, linear.gram, p * p)
    factorise_gram(&fit.design, jacobian.a, factor, scratch, linear.drift, threads)
    whitener(factor, p, linear.whitener)
    exact_direction(&fit.design, linear.drift, scratch)
    for j in range(p):
        linear.undetermined[j] = scratch[j] != 0
    if _sum_silent_rows(fit, &terms, scratch, linear, threads):
        _mark_hidden(fit, factor, scratch, linear, threads)
    linear.sharpness[0] = _measure_sharpness(fit, &terms, threads)
    return release(&arena, INTERRUPTED if interrupted(threads) else OK)


cdef double _weight_at_zero(const Fit* fit) noexcept nogil:
    cdef int shape = last_criterion(&fit.spec).shape
    cdef double value = fit.theta[fit.design.rows.p + SHAPE]
    return 1 + (value if shape == TAU else 1 / value if shape >= FIXED_DF else 0)


cdef void _inflate(const Fit* fit, size n, Terms* terms) noexcept nogil:
    """Turn the scratch from z' G^-1 z into (1 - h)^-min(1, h / (4 mean h)), as Cribari-Neto's HC4 does.

    A row shrinks its own residual, and if it is far enough out, its own weight too. So h is the leverage that
    it would have at full weight, but no more than doubles the factor for that reason.
    """
    cdef double full = _weight_at_zero(fit), per_leverage = fit.design.rows.total / (4 * fit.design.rows.p)
    cdef double* reach = terms.scratch
    cdef double* power = terms.scratch + BLOCK
    cdef double leverage, lifted
    cdef size i
    for i in range(n):
        leverage = terms.weight[i] * reach[i]
        lifted = min(1 + reach[i] * (full - terms.weight[i]), 2.) / (1 - leverage) if leverage <= ALONE else 1
        reach[i], power[i] = max(lifted - 1, 0.), min(1., per_leverage * (1 - 1 / lifted))
    kernel.raise_one_plus(reach, power, n)


cdef inline double _feedback(const Fit* fit) noexcept nogil:
    """Under skewed errors, tau's scale and mixing weight move its intercept by more than first order shows.

    The factor was set by simulation. Under symmetric errors those terms vanish, and so does its effect.
    """
    return 1 + min(2., 200 / fit.design.rows.total) if last_criterion(&fit.spec).shape == TAU else 1


cdef void row_scores(const Fit* fit, const Linear* linear, bint adjusted, size first, size n, Terms* terms,
                     double* scores) noexcept nogil:
    """The rows' terms of the k equations, in columns BLOCK apart."""
    cdef const Rows* rows = &fit.design.rows
    cdef size p = rows.p, i, j
    cdef double sharpness = linear.sharpness[0] if adjusted else 1
    cdef double feedback = _feedback(fit) if adjusted else 1
    if adjusted:
        _reach(fit, linear, first, n, terms)
        _inflate(fit, n, terms)
    else:
        row_terms(fit, first, n, False, terms)
        fill(terms.scratch, n, 1)
    for i in range(n):
        terms.scratch[i] *= sharpness * terms.weight[i] * terms.residual[i]
    for j in range(p):
        _counted(terms.scratch, rows.z + j * rows.stride + first, n, scores + j * BLOCK)
    for j in range(2):
        for i in range(n):
            scores[(p + j) * BLOCK + i] = feedback * terms.h[j * BLOCK + i]


cdef int covariance_root(const Fit* fit, const Linear* linear, bint adjusted, double* root, Threads threads) noexcept nogil:
    """A k by k matrix whose product with its transpose is the covariance of the estimate, in the user's units."""
    cdef const Rows* rows = &fit.design.rows
    cdef size p = rows.p, k = p + 2, block, first, n, i, j
    cdef Arena arena = new_arena()
    cdef Terms terms
    cdef double* scores = take(&arena, k * BLOCK)
    cdef double* meat = take(&arena, k * k)
    cdef double* work = take(&arena, k * k)
    cdef double* rounding = take(&arena, k)
    if not open_terms(&terms, &arena):
        return release(&arena, NO_MEMORY)
    fill(meat, k * k, 0)
    for block in range(pieces(rows.padded, BLOCK)):
        first = block * BLOCK
        n = min(BLOCK, rows.padded - first)
        row_scores(fit, linear, adjusted, first, n, &terms, scores)
        kernel.gram(scores, BLOCK, k, rows.counts + first, n, meat)
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
    if inherits_scale(&fit.spec) and not adjusted:
        # lmrob takes the variance of rho as its mean square less the square of its nominal mean.
        meat[p * k + p] += 2 * fit.spec.search.level * linear.h_sums[0]
    symmetrise(meat, k)
    for i in range(k):
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
        multiply(linear.inverse + i * k, meat, 1, k, k, work + i * k)
        # Tied rows make a variance zero, and its rounding must not become a pivot.
        rounding[i] = 0
        for j in range(k):
            rounding[i] += 1e-14 * linear.inverse[i * k + j] ** 2 * meat[j * k + j]
    for i in range(k):
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
        for j in range(i + 1):
            meat[i * k + j] = dot(work + i * k, linear.inverse + j * k, k)
    factorise(meat, k, rounding, work)
    square_root(work, k, meat)
    _to_user_units(fit, meat, work, root, threads)
    return release(&arena, OK)
