"""The Jacobian of a regression's estimating equations, its rows' scores, and what its rows cannot tell."""

from libc.math cimport fabs, hypot

from robustboot._kernels.dense cimport invert, multiply, solve, symmetrise, whitener
from robustboot._kernels.isa cimport BLOCK, kernel
from robustboot._kernels.threads cimport Threads, interrupted, next_block
from robustboot._kernels.types cimport (
    INTERRUPTED, NO_MEMORY, OK, Arena, Rows, copy, dot, fill, new_arena, pad, pieces, release, take,
)
from robustboot._solve.compiled.protocol cimport Linear, Work

from .design cimport exact_direction, factorise_gram, user_direction
from .design_scale cimport design_scale_influence
from .spec cimport (
    SCALE, SHAPE, TAU, Criterion, Spec, has_design_scale, inherits_scale, is_student, last_criterion,
)
from .stages cimport df_at_floor, stage_state
from .terms cimport RowTerms, count_nuisances, row_terms

cdef double ALONE = 1 - 1e-6  # the leverage of a row that fixes its own fitted value
cdef double SOME_SHARE = 1e-4  # of a coefficient's variance
cdef double NO_RESIDUAL = 1e-9  # in scales


# Minus the Jacobian is [[A, B], [C, D]]: rows are equations, columns parameters, the coefficients first.
cdef struct Jacobian:
    double* a  # p by p
    double* b  # B transposed
    double* c
    double* d


cdef inline const double* _counted(const double* counts, const double* values, size n,
                                   double* out) noexcept nogil:
    cdef size i
    for i in range(n):
        out[i] = counts[i] * values[i]
    return out


cdef void _add_block(const Fit* fit, size first, size n, RowTerms* terms, Jacobian* jacobian,
                     Weighted* weighted) noexcept nogil:
    cdef const Rows* rows = fit.design.rows
    cdef const double* z = rows.z + first
    cdef const double* counts = rows.counts + first
    cdef double* work = terms.scratch
    cdef size p = rows.p, j
    row_terms(fit, first, n, True, terms)
    kernel.gram(z, rows.stride, p, _counted(counts, terms.dpsi, n, work), n, jacobian.a)
    kernel.gram(z, rows.stride, p, _counted(counts, terms.weight, n, work), n, weighted.gram)
    kernel.project(terms.h, BLOCK, N_NUISANCES, counts, n, weighted.h_sums)
    for j in range(count_nuisances(fit)):
        _counted(counts, terms.by_shape if j else terms.by_scale, n, work)
        kernel.project(z, rows.stride, p, work, n, jacobian.b + j * p)
        _counted(counts, terms.h_by_fit + j * BLOCK, n, work)
        kernel.project(z, rows.stride, p, work, n, jacobian.c + j * p)
        kernel.project(terms.h_by_scale + j * BLOCK, 0, 1, counts, n, jacobian.d + N_NUISANCES * j + SCALE)
        kernel.project(terms.h_by_shape + j * BLOCK, 0, 1, counts, n, jacobian.d + N_NUISANCES * j + SHAPE)


cdef void _invert(Jacobian* jacobian, const double* a_factor, size p, double* column, double* inverse,
                  Threads threads) noexcept nogil:
    """By the Schur complement S = D - C A^-1 B, one column at a time."""
    cdef size q = N_NUISANCES, k = p + q, i, j
    cdef double[<size>N_NUISANCES] moves, rest
    cdef double[<size>N_NUISANCES * N_NUISANCES] s_inverse
    cdef double* s = jacobian.d
    for j in range(q):
        solve(a_factor, p, jacobian.b + j * p)
        for i in range(q):
            s[i * q + j] -= dot(jacobian.c + i * p, jacobian.b + j * p, p)
        # A parameter that is not estimated, or whose equation is flat, stays where it is.
        moves[j] = s[j * q + j] != 0
        s[j * q + j] += not moves[j]
    invert(s, q, s_inverse)
    for j in range(k):
        if interrupted(threads):
            return
        fill(column, k, 0)
        column[j] = 1
        solve(a_factor, p, column)
        for i in range(q):
            rest[i] = column[p + i] - dot(jacobian.c + i * p, column, p)
        for i in range(q):
            column[p + i] = moves[i] * dot(s_inverse + i * q, rest, q)
        multiply(column + p, jacobian.b, 1, q, p, column + k)
        for i in range(k):
            inverse[i * k + j] = column[i] - column[k + i] if i < p else column[i]


cdef void _differentiate_values(const Fit* fit, double* column, double* derivative, Threads threads) noexcept nogil:
    """By the coefficients, and by the logarithms of the nuisance parameters. `column` is scratch for 2 p."""
    cdef size p = fit.design.rows.p, k = p + N_NUISANCES, i, j
    fill(derivative, k * k, 0)
    for j in range(p):
        if interrupted(threads):
            return
        fill(column, p, 0)
        column[j] = 1
        user_direction(&fit.design, column, column + p)
        for i in range(p):
            derivative[i * k + j] = column[p + i]
    derivative[(p + SCALE) * (k + 1)] = fit.theta[p + SCALE] * fit.design.scale_unit
    derivative[(p + SHAPE) * (k + 1)] = fit.theta[p + SHAPE]


cdef void _measure_rows(const Fit* fit, const Weighted* weighted, size first, size n, RowTerms* terms) noexcept nogil:
    """The rows' terms, and z' G^-1 z in the scratch. Times a row's weight, that is its leverage."""
    cdef const Rows* rows = fit.design.rows
    row_terms(fit, first, n, False, terms)
    kernel.squared_norms(weighted.whitener, rows.z + first, rows.stride, rows.p, n, terms.scratch)


cdef void user_gram_root(const Fit* fit, const Weighted* weighted, double* root) noexcept nogil:
    """B', for the B with B B' = G^-1 in the user's units."""
    cdef size p = fit.design.rows.p, k
    for k in range(p):
        user_direction(&fit.design, weighted.whitener + k * p, root + k * p)


cdef bint _sum_silent_rows(const Fit* fit, RowTerms* terms, double* whitened, Weighted* weighted,
                           Threads threads) noexcept nogil:
    """A row without a residual shows no error. Sum such rows' parts of the whitened G, and say if there are any."""
    cdef const Rows* rows = fit.design.rows
    cdef size p = rows.p, first = 0, n = 0, i, a, b
    cdef double* row = whitened + p
    cdef double part, nothing = NO_RESIDUAL * fit.theta[p + SCALE]
    cdef bint alone, found = False
    while next_block(&first, &n, rows.n, BLOCK, threads):
        _measure_rows(fit, weighted, first, pad(n), terms)
        for i in range(n):
            if interrupted(threads):
                return False
            alone = terms.weight[i] * terms.scratch[i] > ALONE
            if not (alone or fabs(terms.residual[i]) < nothing) or rows.counts[first + i] == 0:
                continue
            found = True
            for a in range(p):
                row[a] = rows.z[a * rows.stride + first + i]
                whitened[a] = dot(weighted.whitener + a * p, row, a + 1)
            for a in range(p):
                part = rows.counts[first + i] * terms.weight[i] * whitened[a]
                for b in range(p):
                    weighted.silent[a * p + b] += part * whitened[b]
                    weighted.lone[a * p + b] += alone * part * whitened[b]
    return found


cdef double _share(const double* part, const double* direction, size p, double* scratch) noexcept nogil:
    multiply(direction, part, 1, p, p, scratch)
    return dot(scratch, direction, p)


cdef void _mark_hidden(const Fit* fit, double* root, double* scratch, Linear* linear, Threads threads) noexcept nogil:
    """Mark the coefficients whose variance silent rows would hide, as ..estimability does."""
    cdef const Weighted* weighted = <Weighted*>linear.own
    cdef size p = fit.design.rows.p, j, k
    cdef double length
    user_gram_root(fit, weighted, root)
    for j in range(p):
        if interrupted(threads):
            return
        length = 0
        for k in range(p):
            length = hypot(length, root[k * p + j])
        for k in range(p):
            scratch[k] = root[k * p + j] / length
        linear.undetermined[j] |= (
            _share(weighted.lone, scratch, p, scratch + p) > SOME_SHARE
            or _share(weighted.silent, scratch, p, scratch + p) > ALONE
        )


cdef int _trace_design_scale(const Fit* fit, RowTerms* terms, double* influence, Threads threads) noexcept nogil:
    """The rows' influence on the S scale, and through the next stage on the design-adaptive one."""
    cdef const Rows* rows = fit.design.rows
    cdef size stage = fit.spec.n_stages - 2, first = 0, n = 0, i
    cdef double gradient = 0
    while next_block(&first, &n, rows.padded, BLOCK, threads):
        row_terms(fit, first, n, True, terms)
        copy(influence + first, terms.h, n)
        kernel.project(terms.h_by_scale, 0, 1, rows.counts + first, n, &gradient)
    for i in range(rows.padded):
        influence[i] = influence[i] / gradient if gradient > 0 else 0
    terms.scale_influence = influence
    return design_scale_influence(
        &fit.design, &fit.spec.stages[stage].criterion, stage_state(fit, stage - 1), fit.theta[rows.p + SCALE],
        influence, threads,
    )


cdef Weighted* _new_weighted(const Fit* fit, Arena* arena) noexcept nogil:
    cdef size p = fit.design.rows.p
    cdef Weighted* weighted = <Weighted*>take(arena, pieces(sizeof(Weighted), sizeof(double)))
    cdef double* memory = take(arena, 4 * p * p + p)
    if arena.failed:
        return NULL
    fill(memory, 4 * p * p + p, 0)
    fill(weighted.h_sums, N_NUISANCES, 0)
    weighted.gram, weighted.whitener, weighted.lone = memory, memory + p * p, memory + 2 * p * p
    weighted.silent, weighted.drift = memory + 3 * p * p, memory + 4 * p * p
    weighted.scale_influence = take(arena, fit.design.rows.padded) if has_design_scale(&fit.spec) else NULL
    return weighted


cdef double _weight_at_zero(const Fit* fit) noexcept nogil:
    cdef const Criterion* criterion = last_criterion(&fit.spec)
    cdef double value = fit.theta[fit.design.rows.p + SHAPE]
    return 1 + (value if criterion.shape == TAU else 1 / value if is_student(criterion) else 0)


cdef void _inflate(const Fit* fit, size n, RowTerms* terms) noexcept nogil:
    """Turn the scratch from z' G^-1 z into (1 - h)^-min(1, h / (4 mean h)), as Cribari-Neto's HC4 does.

    A row shrinks its own residual, and if it is far enough out, its own weight too. So h is the leverage that
    it would have at full weight, but no more than doubles the factor for that reason.
    """
    cdef double full = _weight_at_zero(fit), per_leverage = fit.design.rows.total / (4 * fit.design.rows.p)
    cdef double* distance = terms.scratch
    cdef double* power = terms.scratch + BLOCK
    cdef double leverage, lifted
    cdef size i
    for i in range(n):
        leverage = terms.weight[i] * distance[i]
        lifted = min(1 + distance[i] * (full - terms.weight[i]), 2.) / (1 - leverage) if leverage <= ALONE else 1
        distance[i], power[i] = max(lifted - 1, 0.), min(1., per_leverage * (1 - 1 / lifted))
    kernel.raise_one_plus(distance, power, n)


cdef inline double _feedback(const Fit* fit) noexcept nogil:
    """Under skewed errors, tau's scale and mixing weight move its intercept by more than first order shows.

    The factor was set by simulation. Under symmetric errors those terms vanish, and so does its effect.
    """
    return 1 + min(2., 200 / fit.design.rows.total) if last_criterion(&fit.spec).shape == TAU else 1


cdef class Linearisation(Stages):
    cdef void statistics(self, Work* work, const double* theta, size first, size n) noexcept nogil:
        row_terms(<Fit*>work.problem.own, first, n, False, <RowTerms*>work.own)

    cdef int linearise(self, Work* work, bint correct_scale, Linear* linear, Arena* arena) noexcept nogil:
        """Without `correct_scale`, the coefficients do not feel the nuisance parameters."""
        cdef const Fit* fit = <Fit*>work.problem.own
        cdef RowTerms* terms = <RowTerms*>work.own
        cdef size p = work.rows.p, q = N_NUISANCES, k = p + q, first = 0, n = 0, j
        cdef Threads threads = work.threads
        cdef Arena own = new_arena()
        cdef Weighted* weighted = _new_weighted(fit, arena)
        cdef double* blocks = take(&own, k * k)
        cdef double* factor = take(&own, p * p)
        cdef double* scratch = take(&own, 2 * k)
        if arena.failed or own.failed:
            return release(&own, NO_MEMORY)
        if weighted.scale_influence and _trace_design_scale(fit, terms, weighted.scale_influence, threads) == NO_MEMORY:
            return release(&own, NO_MEMORY)
        cdef Jacobian jacobian = Jacobian(blocks, blocks + p * p, blocks + k * p, blocks + (k + q) * p)
        fill(blocks, k * k, 0)
        while next_block(&first, &n, work.rows.padded, BLOCK, threads):
            _add_block(fit, first, n, terms, &jacobian, weighted)
        if interrupted(threads):
            return release(&own, INTERRUPTED)
        if not correct_scale:
            fill(jacobian.b, q * p, 0)
        factorise_gram(&fit.design, jacobian.a, factor, scratch, weighted.drift, threads)
        _invert(&jacobian, factor, p, scratch, linear.inverse, threads)
        _differentiate_values(fit, scratch, linear.derivative, threads)
        if interrupted(threads):
            return release(&own, INTERRUPTED)

        symmetrise(weighted.gram, p)
        copy(jacobian.a, weighted.gram, p * p)
        factorise_gram(&fit.design, jacobian.a, factor, scratch, weighted.drift, threads)
        whitener(factor, p, weighted.whitener)
        exact_direction(&fit.design, weighted.drift, scratch)
        linear.own, linear.undetermined[p + SHAPE] = weighted, df_at_floor(&fit.spec, &work.rows, fit.theta)
        for j in range(p):
            linear.undetermined[j] = scratch[j] != 0
        if _sum_silent_rows(fit, terms, scratch, weighted, threads):
            _mark_hidden(fit, factor, scratch, linear, threads)
        return release(&own, INTERRUPTED if interrupted(threads) else OK)

    cdef void scores(self, Work* work, bint adjusted, size first, size n, double* scores) noexcept nogil:
        cdef const Fit* fit = <Fit*>work.problem.own
        cdef const Weighted* weighted = <Weighted*>work.linear.own
        cdef RowTerms* terms = <RowTerms*>work.own
        cdef const Rows* rows = &work.rows
        cdef size p = rows.p, i, j
        cdef double feedback = _feedback(fit) if adjusted else 1
        if adjusted:
            _measure_rows(fit, weighted, first, n, terms)
            _inflate(fit, n, terms)
        else:
            row_terms(fit, first, n, False, terms)
            fill(terms.scratch, n, 1)
        for i in range(n):
            terms.scratch[i] *= terms.weight[i] * terms.residual[i]
        for j in range(p):
            _counted(terms.scratch, rows.z + j * rows.stride + first, n, scores + j * BLOCK)
        for j in range(N_NUISANCES):
            for i in range(n):
                scores[(p + j) * BLOCK + i] = feedback * terms.h[j * BLOCK + i]

    cdef void amend_meat(self, Work* work, bint adjusted, double* meat) noexcept nogil:
        """lmrob takes the variance of an S scale's rho as its mean square less the square of its nominal mean."""
        cdef const Spec* spec = &(<Fit*>work.problem.own).spec
        cdef size place = (work.rows.p + SCALE) * (work.problem.n_params + 1)
        if inherits_scale(spec) and not has_design_scale(spec) and not adjusted:
            meat[place] += 2 * spec.stages[0].criterion.level * (<Weighted*>work.linear.own).h_sums[SCALE]
