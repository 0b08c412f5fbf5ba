"""The search's steps in single precision, for the default loss and few coefficients. See csrc/rough.c."""

from libc.math cimport INFINITY

from robustboot._kernels.isa cimport LANES, TUKEY, kernel
from robustboot._kernels.types cimport Rows, pieces, take, triangle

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
                product[i] = rough.columns[j * n + i] * rough.columns[k * n + i]
            product += n


cdef bint open_rough(Rough* rough, const Solver* solver, const Criterion* criterion, Arena* arena) noexcept nogil:
    """False if single precision does not serve this problem, or the arena has failed."""
    cdef const Rows* rows = solver.rows
    cdef size n = 2 * pieces(rows.n, 2), p = rows.p, n_products = triangle(p + 1)
    if criterion.scale_loss.kind != TUKEY or criterion.shape != NO_SHAPE or p > MAX_COEFFICIENTS:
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


cdef bint reweight_roughly(const Rough* rough, double* states, size n_states, int n_steps) noexcept nogil:
    """Take plain steps from up to LANES states, which are in order of objective and have their scales.

    If that needs double precision, return False and leave them as they were.
    """
    cdef size p = rough.p, width = p + AFTER_COEFFICIENTS, lane, j
    cdef double[<size>MAX_COEFFICIENTS * LANES] beta
    cdef double[LANES] scales
    cdef double* state
    while n_states > 0 and states[(n_states - 1) * width + p + OBJECTIVE] == INFINITY:
        n_states -= 1
    if n_states == 0 or states[p + SCALE] == 0:
        return False
    for lane in range(LANES):
        state = states + min(lane, n_states - 1) * width
        scales[lane] = state[p + SCALE]
        for j in range(p):
            beta[j * LANES + lane] = state[j]
    for _ in range(n_steps):
        if not kernel.rough_reweight(rough, INFINITY, beta, scales):
            return False
    for lane in range(n_states):
        state = states + lane * width
        state[p + SCALE] = state[p + OBJECTIVE] = scales[lane]
        for j in range(p):
            state[j] = beta[j * LANES + lane]
    return True
