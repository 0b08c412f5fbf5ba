"""The search's steps in single precision, for the default loss and few coefficients. See csrc/rough.c."""

from libc.math cimport INFINITY

from robustboot._kernels.isa cimport LANES, TUKEY, kernel, size
from robustboot._kernels.types cimport Rows, new_arena, pieces, release, take, triangle

from .scale cimport scale_target
from .spec cimport AFTER_COEFFICIENTS, NO_SHAPE, OBJECTIVE, SCALE

cdef enum:
    MAX_COEFFICIENTS = 16  # the columns' products are stored, and should stay in the cache


cdef inline float* _take_floats(Arena* arena, size n) noexcept nogil:
    return <float*>take(arena, pieces(n, 2))


cdef void _copy_rows(Rough* rough, const Rows* rows) noexcept nogil:
    cdef size n = rough.n, i, j, k
    cdef float* product = rough.products
    for i in range(n):
        rough.counts[i] = <float>rows.counts[i]
    for j in range(rows.p + 1):
        for i in range(n):
            rough.columns[j * n + i] = <float>rows.z[j * rows.stride + i]
        for k in range(j + 1):
            for i in range(n):
                product[i] = rough.counts[i] * rough.columns[j * n + i] * rough.columns[k * n + i]
            product += n


cdef bint open_rough(Rough* rough, const Solver* solver, const Criterion* criterion, Arena* arena) noexcept nogil:
    """False if single precision does not serve this problem, or the arena has failed."""
    cdef const Rows* rows = solver.rows
    cdef size n = 2 * pieces(rows.n, 2), p = rows.p, n_products = triangle(p + 1)
    if criterion.scale_loss.kind != TUKEY or criterion.shape != NO_SHAPE or p > MAX_COEFFICIENTS:
        return False
    if solver.design.far_predictor:  # rounding alone could take a far row's weight, and nothing would show it
        return False
    rough[0] = Rough(
        n=n, p=p, total=rows.total, tuning=criterion.scale_loss.tuning,
        inside=rows.total - scale_target(criterion, rows.total, p) / criterion.ceiling,
        negligible=solver.design.negligible, columns=_take_floats(arena, (p + 1) * n), counts=_take_floats(arena, n),
        products=_take_floats(arena, n_products * n), squares=_take_floats(arena, n * LANES),
        entries=_take_floats(arena, n_products * LANES), moments=take(arena, n_products * LANES),
        factor=take(arena, n_products * LANES),
    )
    if not arena.failed:
        _copy_rows(rough, rows)
    return not arena.failed


cdef bint refine_roughly(const Solver* solver, const Criterion* criterion, Candidates starts,
                         int n_steps) noexcept nogil:
    """Take plain steps from those of up to LANES starts whose objective is finite.

    If single precision does not serve, return False and leave them as they were.
    """
    cdef size p = solver.rows.p, n = 0, lane, j
    cdef (double*)[LANES] states
    cdef double[<size>MAX_COEFFICIENTS * LANES] beta
    cdef double[LANES] scales
    cdef Arena arena = new_arena()
    cdef Rough rough
    for j in range(starts.n):
        states[n] = starts.states + j * (p + AFTER_COEFFICIENTS)
        n += states[n][p + OBJECTIVE] < INFINITY
    if n == 0 or not open_rough(&rough, solver, criterion, &arena):
        return release(&arena, False)
    for lane in range(LANES):
        scales[lane] = states[lane % n][p + SCALE]
        for j in range(p):
            beta[j * LANES + lane] = states[lane % n][j]
    if not kernel.rough_refine(&rough, n_steps, beta, scales):
        return release(&arena, False)
    for lane in range(n):
        states[lane][p + SCALE] = states[lane][p + OBJECTIVE] = scales[lane]
        for j in range(p):
            states[lane][j] = beta[j * LANES + lane]
    return release(&arena, True)
