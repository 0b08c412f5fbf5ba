"""Moves each small level of a factor to its own best place.

Every small level has local minima of its own, one for each cluster of its rows, so no subset gets many levels
right at once. But a level's effect can be searched alone. Levels are found from the design, whatever its
coding: they are the rows whose fitted values follow one row of high leverage.
"""

from libc.math cimport fabs

from robustboot._kernels.dense cimport factorise, solve
from robustboot._kernels.isa cimport kernel, size
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    INTERRUPTED, NO_MEMORY, NOT_CONVERGED, OK, Arena, Rows, fill, new_arena, pad, release, take,
)

from .passes cimport accept_trial, sum_loss, try_residuals
from .spec cimport SCALE

cdef enum:
    SMALL = 32  # the most rows in a level worth moving


cdef size _find_level(Solver* solver, size row, const double* metric_factor, size* members) noexcept nogil:
    """List the rows that move at least half as far as `row` does when the fit is drawn toward it."""
    cdef const Rows* rows = solver.design.rows
    cdef size i, j, n = 0
    for j in range(rows.p):
        solver.scratch[j] = rows.z[j * rows.stride + row]
    solve(metric_factor, rows.p, solver.scratch)
    kernel.product(solver.scratch, 0, 1, 1, rows.p, rows.z, rows.stride, rows.padded, solver.trial, 0)
    for i in range(rows.n):
        if solver.trial[i] > 0.501 * solver.trial[row]:
            if n == SMALL:
                return 0
            members[n] = i
            n += 1
    return n


cdef double _level_loss(Solver* solver, const Criterion* criterion, double scale, const size* members, size n,
                        double shift) noexcept nogil:
    cdef double[SMALL] shifted, counts
    cdef double[4] sums = [0, 0, 0, 0]
    cdef size k
    for k in range(pad(n)):
        shifted[k] = solver.residuals[members[k]] - shift if k < n else 0
        counts[k] = solver.rows.counts[members[k]] if k < n else 0
    kernel.loss_sums(&criterion.scale_loss, shifted, counts, scale, 0, pad(n), sums)
    return sums[0]


cdef double _best_shift(Solver* solver, const Criterion* criterion, double scale, const size* members,
                        size n) noexcept nogil:
    """The best of the level's residuals and their midpoints; zero unless it is clearly better than staying."""
    cdef double margin = 1e-3 * criterion.ceiling, best = 0, shift, loss
    cdef double least = _level_loss(solver, criterion, scale, members, n, 0)
    cdef size a, b
    for a in range(n):
        for b in range(a + 1):
            shift = (solver.residuals[members[a]] + solver.residuals[members[b]]) / 2
            loss = _level_loss(solver, criterion, scale, members, n, shift)
            if loss < least - margin:
                least, best = loss, shift
    return best


cdef int reseat_levels(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    """Shift the levels that gain by it, at a fixed scale. Returns NOT_CONVERGED if any moved.

    The solver holds all the design's rows, and the residuals of `theta`.
    """
    cdef const Rows* rows = solver.design.rows
    cdef size p = rows.p, row, n, j, k
    cdef size[SMALL] members
    cdef double scale = theta[p + SCALE], shift, loss, new_loss
    cdef int status = OK
    cdef Arena arena = new_arena()
    cdef double* metric_factor = take(&arena, p * p)
    cdef double* step = take(&arena, p)
    cdef double* seen = take(&arena, rows.n)
    if arena.failed:
        return release(&arena, NO_MEMORY)
    factorise(solver.design.metric, p, NULL, metric_factor)
    fill(seen, rows.n, False)
    loss = sum_loss(solver, &criterion.scale_loss, scale, 0).rho
    for row in range(rows.n):
        if seen[row] or rows.leverage[row] * SMALL < 1.001 or fabs(solver.residuals[row]) <= scale:
            continue
        if interrupted(solver.threads):
            return release(&arena, INTERRUPTED)
        n = _find_level(solver, row, metric_factor, members)
        for k in range(n):
            seen[members[k]] = True
        shift = _best_shift(solver, criterion, scale, members, n)
        if shift == 0:
            continue
        # Regress the level's indicator on the design: the fit is exact if this really is a level.
        fill(step, p, 0)
        for k in range(n):
            for j in range(p):
                step[j] += rows.z[j * rows.stride + members[k]] * rows.counts[members[k]] * shift / rows.total
        solve(metric_factor, p, step)
        try_residuals(solver, solver.residuals, step, 0)
        accept_trial(solver)
        new_loss = sum_loss(solver, &criterion.scale_loss, scale, 0).rho
        if new_loss < loss:
            loss, status = new_loss, NOT_CONVERGED
            for j in range(p):
                theta[j] += step[j]
        else:
            accept_trial(solver)  # swaps back
    return release(&arena, status)
