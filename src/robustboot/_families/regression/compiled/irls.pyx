"""Iteratively reweighted least squares, for any criterion: beta += (sum c w z z')^-1 sum c w r z.

Close to the limit, psi' replaces w in the matrix, which is Newton's method. A Newton step is taken only while
it is short, so that the iteration ends at the minimum to which plain reweighting would lead.
"""

from libc.math cimport INFINITY, fabs

from robustboot._kernels.dense cimport solve
from .design cimport factorise_gram
from robustboot._kernels.isa cimport FAIR, TRUNCATED, Loss, size, simple_loss
from .passes cimport NEWTON, REWEIGHTED, SAME_MATRIX, accept_trial, normal_equations, set_residuals, try_residuals
from .scale cimport at_shape, profile
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    EXACT_FIT, FIXED_DF, FIXED_SCALE, FREE_DF, INTERRUPTED, MEDIAN_SCALE, NO_SHAPE, NOT_CONVERGED, OK, SCALE, SHAPE,
    TAU,
)

cdef enum:
    MAX_STEPS = 5000
    PATIENCE = 30  # steps before a median scale that swings to and fro is damped

# In units of the largest move of a residual, relative to the scale plus the residual.
cdef double SHORT = 0.1
cdef double LONG = 1.5  # for Fair's loss, which has one minimum, but creeps to it if a level's rows lie far apart
cdef double INCREMENTAL = 1e-3

cdef double RECOVERY = 1.02  # of the damping, at each step in the same direction
# A larger mixing weight means that tau's scale equation is flat: its rows are on the fit or else rejected.
cdef double FLAT = 1e6
cdef double STALLED = 1e-4  # a scale, in spreads of the response


cdef void evaluate(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    set_residuals(solver, theta)
    profile(solver, criterion, theta)


cdef void _solve_step(Solver* solver, const Criterion* criterion, const double* theta, int matrix) noexcept nogil:
    """Leave the step after the Gram matrix."""
    cdef size p = solver.rows.p
    cdef Criterion current = at_shape(criterion, theta[p + SHAPE])
    normal_equations(solver, &current, theta, matrix)
    if interrupted(solver.threads):
        return
    if matrix != SAME_MATRIX:
        solver.deficiency = factorise_gram(
            solver.design, solver.normal, solver.factor, solver.scratch, NULL, solver.threads
        )
    solve(solver.factor, p, solver.normal + p * p)


cdef inline void _take_step(Solver* solver, double* theta) noexcept nogil:
    cdef size p = solver.rows.p, j
    for j in range(p):
        theta[j] += solver.normal[p * p + j]


cdef void plain_step(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    """Move the coefficients of `theta`, whose residuals the solver holds."""
    _solve_step(solver, criterion, theta, REWEIGHTED)
    _take_step(solver, theta)


cdef void reweight(Solver* solver, const Criterion* criterion, double* theta, int n_steps) noexcept nogil:
    """Evaluate `theta` and take plain steps from it."""
    if interrupted(solver.threads):
        return
    evaluate(solver, criterion, theta)
    for _ in range(n_steps):
        if theta[solver.rows.p + SCALE] == 0 or interrupted(solver.threads):
            return
        plain_step(solver, criterion, theta)
        evaluate(solver, criterion, theta)


cdef double _try_step(Solver* solver, const double* theta, bint incremental) noexcept nogil:
    """Late steps update the residuals, not recompute them: rounding then cannot keep the iteration alive."""
    cdef size p = solver.rows.p, j
    cdef const double* step = solver.normal + p * p
    if incremental:
        return try_residuals(solver, solver.residuals, step, theta[p + SCALE])
    for j in range(p):
        solver.scratch[j] = theta[j] + step[j]
    return try_residuals(solver, solver.rows.y, solver.scratch, theta[p + SCALE])


cdef bint _lands_on_plane(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    """An iteration can near an exact fit very slowly. Go there, if least squares on the near rows is one."""
    cdef size p = solver.rows.p, j
    cdef double scale = theta[p + SCALE]
    cdef Criterion near = Criterion(simple_loss(TRUNCATED, 1), simple_loss(TRUNCATED, 1), FIXED_SCALE, NO_SHAPE, 0, 0, False)
    set_residuals(solver, theta)  # afresh, since late steps have let rounding gather in them
    plain_step(solver, &near, theta)
    evaluate(solver, criterion, theta)
    if theta[p + SCALE] == 0:
        return True
    for j in range(p):
        theta[j] -= solver.normal[p * p + j]
    theta[p + SCALE] = scale
    evaluate(solver, criterion, theta)
    return False


cdef inline double _newton_reach(const Solver* solver) noexcept nogil:
    """Minima lie close together only where few rows decide a coefficient, as they may in a factor."""
    return SHORT if solver.design.any_discrete else SHORT * max(1., min(15., solver.rows.n / (20. * solver.rows.p)))


cdef bint is_smooth(const Solver* solver) noexcept nogil:
    """Whether every coefficient has so many rows that the objective is a plain bowl near its minimum."""
    return _newton_reach(solver) >= 5 * SHORT


cdef int converge(Solver* solver, const Criterion* criterion, double* theta, double tolerance,
                  int* n_iter) noexcept nogil:
    """Iterate from `theta` until the residuals have less than `tolerance` left to move; add to `n_iter`."""
    cdef double* rest = theta + solver.rows.p
    cdef double move, last_move = INFINITY, move_before = INFINITY, scale, df, swing = 0, damping = 1
    cdef double fresh_scale = 0  # when the residuals were last computed afresh
    cdef size plain_deficiency = 0
    cdef double reach = _newton_reach(solver)
    cdef int step, next_newton = not is_smooth(solver), wait = 1, matrix = REWEIGHTED
    cdef bint incremental, newton, last_newton = False
    if interrupted(solver.threads):
        return INTERRUPTED
    evaluate(solver, criterion, theta)
    for step in range(MAX_STEPS):
        if rest[SCALE] == 0:
            return EXACT_FIT
        if interrupted(solver.threads):
            return INTERRUPTED
        n_iter[0] += 1
        if step == 3 * PATIENCE and criterion.loss.kind == FAIR:
            reach = LONG
        newton = step >= next_newton and (last_move < reach or step == 0)
        if not newton:
            matrix = REWEIGHTED
        elif last_newton and (last_move < reach / 5 if matrix == NEWTON else last_move < 0.5 * move_before):
            matrix = SAME_MATRIX  # after a very short step, and then for as long as it halves each move
        else:
            matrix = NEWTON
        _solve_step(solver, criterion, theta, matrix)
        # The rounding that the residuals held at a much larger scale would stop a collapse short of zero.
        incremental = (last_move < INCREMENTAL or step >= 10 * PATIENCE) and rest[SCALE] > fresh_scale / 16
        move = _try_step(solver, theta, incremental)
        if not newton:
            plain_deficiency = solver.deficiency
        elif solver.deficiency > plain_deficiency or not move < (last_move if last_newton else reach):
            wait = min(wait + 1, 8)
            next_newton, last_newton = step + wait, False
            continue
        _take_step(solver, theta)
        accept_trial(solver)
        fresh_scale = fresh_scale if incremental else rest[SCALE]

        scale, df = rest[SCALE], rest[SHAPE]
        profile(solver, criterion, theta)
        if criterion.rule == MEDIAN_SCALE and rest[SCALE] > 0:
            if step > PATIENCE:
                damping = damping / 2 if (rest[SCALE] - scale) * swing < 0 else min(1., damping * RECOVERY)
            swing = rest[SCALE] - scale
            rest[SCALE] = scale + damping * swing
        if criterion.shape == TAU and rest[SHAPE] > FLAT and rest[SCALE] > 0:
            if _lands_on_plane(solver, criterion, theta):
                return EXACT_FIT
            newton = False  # its matrix is gone
        move = max(move, fabs(rest[SCALE] / scale - 1))
        if criterion.shape == FREE_DF:
            move = max(move, fabs(1 / rest[SHAPE] - 1 / df))
        # Steps that shrink by move / last_move each time sum to the left side over (last_move - move).
        if move <= tolerance / 100 or (
            move * move <= tolerance * min(last_move - move, 1e-3) and newton == last_newton and step > 0
        ):
            # With ties at exactly df / (df + 1) of the rows, a t likelihood flattens out as the scale vanishes.
            if criterion.shape >= FIXED_DF and rest[SCALE] < STALLED and _lands_on_plane(solver, criterion, theta):
                return EXACT_FIT
            return OK
        move_before, last_move, last_newton = last_move, move, newton
    return EXACT_FIT if _lands_on_plane(solver, criterion, theta) else NOT_CONVERGED
