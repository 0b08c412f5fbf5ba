"""The three passes over the rows that every regression iterates: residuals, sums of a loss, and a Gram matrix.

Large data are cut into slabs, which a team may share; the slabs' sums are added in order.
"""

from .isa cimport BLOCK, PAD, kernel
from .team cimport share
from .types cimport OK, SCALE, SHAPE, TAU, align, fill, pad, take

cdef enum:
    SLABS = 8
    SLAB_ENTRIES = 1 << 19  # data smaller than this are one slab


cdef struct Pass:
    void (*work)(const Pass*, size first, size n, double* out) noexcept nogil
    Solver* solver
    size n_out
    const Criterion* criterion
    const double* base
    const double* beta
    Loss loss
    double scale, noise
    int matrix


cdef bint open_solver(Solver* solver, const Design* design, const Rows* rows, Team* team,
                      Arena* arena) noexcept nogil:
    cdef size p = rows.p
    solver.design, solver.rows, solver.team = design, rows[0], team
    solver.n_slabs = SLABS if rows.n * (p + 1) >= SLAB_ENTRIES else 1
    solver.residuals = take(arena, rows.padded)
    solver.trial = take(arena, rows.padded)
    solver.selection = take(arena, 2 * (rows.padded + PAD))
    solver.normal = take(arena, p * p + p)
    solver.factor = take(arena, p * p)
    solver.scratch = take(arena, 3 * p)
    solver.partial = take(arena, SLABS * pad(p * p + p + 4)) if solver.n_slabs > 1 else NULL
    return not arena.failed


cdef int _work_on_slab(void* job, size slab) noexcept nogil:
    cdef Pass* sweep = <Pass*>job
    cdef size n = sweep.solver.rows.padded, length = pad((n + SLABS - 1) // SLABS)
    cdef size first = min(slab * length, n)
    sweep.work(sweep, first, min(length, n - first), sweep.solver.partial + slab * pad(sweep.n_out))
    return OK


cdef inline void _run(Pass* sweep, double* out) noexcept nogil:
    """Sum the pass's outputs over the slabs. A lone output is a maximum."""
    cdef Solver* solver = sweep.solver
    cdef size slab, j
    cdef double part
    fill(out, sweep.n_out, 0)
    if solver.n_slabs == 1:
        sweep.work(sweep, 0, solver.rows.padded, out)
        return
    fill(solver.partial, SLABS * pad(sweep.n_out), 0)
    share(solver.team, _work_on_slab, sweep, SLABS)
    for slab in range(SLABS):
        for j in range(sweep.n_out):
            part = solver.partial[slab * pad(sweep.n_out) + j]
            out[j] = max(out[j], part) if sweep.n_out == 1 else out[j] + part


cdef void _residuals(const Pass* sweep, size first, size n, double* move) noexcept nogil:
    cdef const Rows* rows = &sweep.solver.rows
    cdef double* trial = sweep.solver.trial + first
    kernel.residuals(rows.z + first, rows.stride, rows.p, sweep.beta, sweep.base + first, n, trial)
    if sweep.scale > 0:
        move[0] = kernel.largest_move(
            sweep.solver.residuals + first, trial, rows.counts + first, sweep.scale, n
        )


cdef double try_residuals(Solver* solver, const double* base, const double* beta, double scale) noexcept nogil:
    """trial = base - Z beta. Given a scale, returns the largest relative move from the current residuals."""
    cdef Pass sweep
    cdef double move
    sweep.work, sweep.solver, sweep.n_out = _residuals, solver, 1
    sweep.base, sweep.beta, sweep.scale = base, beta, scale
    _run(&sweep, &move)
    return move


cdef void set_residuals(Solver* solver, const double* beta) noexcept nogil:
    try_residuals(solver, solver.rows.y, beta, 0)
    accept_trial(solver)


cdef void _loss_sums(const Pass* sweep, size first, size n, double* sums) noexcept nogil:
    kernel.loss_sums(
        sweep.loss, sweep.solver.residuals + first, sweep.solver.rows.counts + first, sweep.scale,
        sweep.noise, n, sums,
    )


cdef Sums sum_loss(Solver* solver, Loss loss, double scale, double noise) noexcept nogil:
    cdef Pass sweep
    cdef double[4] sums
    sweep.work, sweep.solver, sweep.n_out = _loss_sums, solver, 4
    sweep.loss, sweep.scale, sweep.noise = loss, scale, noise
    _run(&sweep, sums)
    return Sums(sums[0], sums[1], sums[2], sums[3])


cdef void _normal_equations(const Pass* sweep, size first, size n, double* normal) noexcept nogil:
    cdef const Rows* rows = &sweep.solver.rows
    cdef const double* r = sweep.solver.residuals
    cdef double[2 * BLOCK + PAD] buffer
    cdef double* curvature = align(buffer)
    cdef double* pull = curvature + BLOCK
    cdef size p = rows.p, stop = first + n, m
    cdef double carry = sweep.beta[p + SHAPE] if sweep.criterion.shape == TAU else 0
    cdef bint newton = sweep.matrix == NEWTON
    while first < stop:
        m = min(BLOCK, stop - first)
        if carry != 0:
            kernel.working_weights(
                sweep.criterion.scale_loss, r + first, rows.counts + first, sweep.scale, newton, 0, m,
                curvature, pull,
            )
        kernel.working_weights(
            sweep.criterion.loss, r + first, rows.counts + first, sweep.scale, newton, carry, m,
            curvature, pull,
        )
        if sweep.matrix != SAME_MATRIX:
            kernel.gram(rows.z + first, rows.stride, p, curvature, m, normal)
        kernel.project(rows.z + first, rows.stride, p, pull, m, normal + p * p)
        first += m


cdef void normal_equations(Solver* solver, const Criterion* criterion, const double* theta,
                           int matrix) noexcept nogil:
    """normal = (sum c w z z', sum c w r z), with psi' for the first w in Newton's matrix."""
    cdef Pass sweep
    cdef size p = solver.rows.p
    sweep.work, sweep.solver, sweep.n_out = _normal_equations, solver, p * p + p
    sweep.criterion, sweep.beta, sweep.scale, sweep.matrix = criterion, theta, theta[p + SCALE], matrix
    _run(&sweep, solver.normal)
