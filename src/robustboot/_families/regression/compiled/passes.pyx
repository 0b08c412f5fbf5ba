"""The three passes over the rows that every regression iterates: residuals, sums of a loss, and a Gram matrix."""

from robustboot._kernels.isa cimport BLOCK, PAD, kernel
from robustboot._kernels.slabs cimport LARGEST, SUM, cut_slabs, sweep
from robustboot._kernels.threads cimport next_block
from robustboot._kernels.types cimport align, take

from .spec cimport SCALE, SHAPE, TAU


cdef struct Arguments:
    Solver* solver
    const Criterion* criterion
    const double* base
    const double* beta
    const Loss* loss
    double scale, noise
    int matrix


cdef bint open_solver(Solver* solver, const Design* design, const Rows* rows, Threads threads,
                      Arena* arena) noexcept nogil:
    cdef size p = rows.p
    solver.design, solver.rows, solver.threads = design, rows, threads
    solver.deficiency, solver.scale_gradient = 0, 0
    solver.slabs = cut_slabs(rows, threads, arena)
    solver.residuals = take(arena, rows.padded)
    solver.trial = take(arena, rows.padded)
    solver.selection = take(arena, 2 * (rows.padded + PAD))
    solver.normal = take(arena, p * p + p)
    solver.factor = take(arena, p * p)
    solver.scratch = take(arena, 3 * p)
    return not arena.failed


cdef void _residuals(void* given, size first, size n, double* move) noexcept nogil:
    cdef const Arguments* job = <Arguments*>given
    cdef const Rows* rows = job.solver.rows
    cdef double* trial = job.solver.trial + first
    kernel.residuals(rows.z + first, rows.stride, rows.p, job.beta, job.base + first, n, trial)
    if job.scale > 0:
        move[0] = kernel.largest_move(
            job.solver.residuals + first, trial, rows.counts + first, job.scale, n
        )


cdef double try_residuals(Solver* solver, const double* base, const double* beta, double scale) noexcept nogil:
    """trial = base - Z beta. Given a scale, returns the largest relative move from the current residuals."""
    cdef Arguments job
    cdef double move
    job.solver = solver
    job.base, job.beta, job.scale = base, beta, scale
    sweep(&solver.slabs, _residuals, &job, LARGEST, 1, &move)
    return move


cdef void set_residuals(Solver* solver, const double* beta) noexcept nogil:
    try_residuals(solver, solver.rows.y, beta, 0)
    accept_trial(solver)


cdef void _loss_sums(void* given, size first, size n, double* sums) noexcept nogil:
    cdef const Arguments* job = <Arguments*>given
    kernel.loss_sums(
        job.loss, job.solver.residuals + first, job.solver.rows.counts + first, job.scale,
        job.noise, n, sums,
    )


cdef Sums sum_loss(Solver* solver, const Loss* loss, double scale, double noise) noexcept nogil:
    cdef Arguments job
    cdef double[4] sums
    job.solver = solver
    job.loss, job.scale, job.noise = loss, scale, noise
    sweep(&solver.slabs, _loss_sums, &job, SUM, 4, sums)
    return Sums(sums[0], sums[1], sums[2], sums[3])


cdef void _normal_equations(void* given, size first, size n, double* normal) noexcept nogil:
    cdef const Arguments* job = <Arguments*>given
    cdef const Rows* rows = job.solver.rows
    cdef const double* r = job.solver.residuals
    cdef double[2 * BLOCK + PAD] buffer
    cdef double* curvature = align(buffer)
    cdef double* score = curvature + BLOCK
    cdef size p = rows.p, stop = first + n, m = 0
    cdef double carry = job.beta[p + SHAPE] if job.criterion.shape == TAU else 0
    cdef bint newton = job.matrix == NEWTON
    while next_block(&first, &m, stop, BLOCK, job.solver.threads):
        if carry != 0:
            kernel.working_weights(
                &job.criterion.scale_loss, r + first, rows.counts + first, job.scale, newton, 0, m,
                curvature, score,
            )
        kernel.working_weights(
            &job.criterion.loss, r + first, rows.counts + first, job.scale, newton, carry, m,
            curvature, score,
        )
        if job.matrix != LAST_HESSIAN:
            kernel.gram(rows.z + first, rows.stride, p, curvature, m, normal)
        kernel.project(rows.z + first, rows.stride, p, score, m, normal + p * p)


cdef void normal_equations(Solver* solver, const Criterion* criterion, const double* theta,
                           int matrix) noexcept nogil:
    """normal = (sum c w z z', sum c w r z), with psi' for the first w in Newton's matrix."""
    cdef Arguments job
    cdef size p = solver.rows.p
    job.solver = solver
    job.criterion, job.beta, job.scale, job.matrix = criterion, theta, theta[p + SCALE], matrix
    sweep(&solver.slabs, _normal_equations, &job, SUM, p * p + p, solver.normal)
