"""Iteratively reweighted least squares, for any criterion: beta += (sum c w z z')^-1 sum c w r z.

Close to the limit, the Hessian sum c psi' z z' replaces that matrix, which is Newton's method. A Newton step is taken
only while it is short, so that the iteration ends at the minimum to which plain reweighting would lead.

A step's size is its `move`: the largest change in a residual, relative to the scale plus that residual.
"""

from libc.math cimport INFINITY, fabs

from robustboot._kernels.dense cimport solve
from robustboot._kernels.isa cimport FAIR, TRUNCATED, size
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport EXACT_FIT, INTERRUPTED, NOT_CONVERGED, OK

from .design cimport factorise_gram
from .passes cimport LAST_HESSIAN, NEWTON, REWEIGHTED, accept_trial, normal_equations, set_residuals, try_residuals
from .scale cimport at_shape, profile
from .spec cimport FIXED_SCALE, FREE_DF, MEDIAN_SCALE, SCALE, SHAPE, SOLVED_SCALE, TAU, is_student, simple_criterion

cdef enum:
    MAX_STEPS = 5000
    DAMP_AFTER = 30  # steps, a median scale that swings to and fro
    TRUST_FAIR_AFTER = 90  # Fair's loss has one minimum, but creeps to it if a level's rows lie far apart
    INCREMENTAL_AFTER = 300
    MAX_NEWTON_WAIT = 8  # steps, after a Newton step is refused

# Moves.
cdef double TRUST_RADIUS = 0.1  # of a Newton step
cdef double FAIR_TRUST_RADIUS = 1.5
cdef double INCREMENTAL = 1e-3
cdef double MAX_TRUSTED_DECREASE = 1e-3  # from one move to the next, as evidence of the rate of convergence

cdef double ROWS_PER_RADIUS = 20  # each such number of rows per coefficient earns one TRUST_RADIUS
cdef double MAX_RADII = 15
cdef double MAX_SCALE_FALL = 16  # the factor by which the scale may fall before the residuals are computed afresh

cdef double RECOVERY = 1.02  # of the damping, at each step in the same direction
# Two signs that a scale equation is flat, because each row is either on the fit or rejected.
cdef double FLAT_MIXING_WEIGHT = 1e6  # tau's is above this
cdef double FLAT_ROWS_PER_GRADIENT = 1e6  # the rows' count over the equation's gradient is above this
cdef double STALLED = 1e-4  # a scale, in spreads of the response


# What the iteration remembers of its steps.
cdef struct History:
    int step
    double last_move, move_before
    int last_matrix
    size rank_deficiency  # of the last reweighted matrix
    int next_newton, wait  # the first step that may be Newton's, and how long the last refusal put that off
    double fresh_scale  # the scale when the residuals were last computed afresh
    double damping, scale_change


cdef inline double* _coefficient_step(const Solver* solver) noexcept nogil:
    """The right-hand side of the normal equations, which follows their matrix. Solving turns it into the step."""
    return solver.normal + solver.rows.p * solver.rows.p


cdef void evaluate(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    set_residuals(solver, theta)
    profile(solver, criterion, theta)


cdef void _solve_step(Solver* solver, const Criterion* criterion, const double* theta, int matrix) noexcept nogil:
    """Solve the normal equations for the `_coefficient_step`."""
    cdef size p = solver.rows.p
    cdef Criterion current = at_shape(criterion, theta[p + SHAPE])
    normal_equations(solver, &current, theta, matrix)
    if interrupted(solver.threads):
        return
    if matrix != LAST_HESSIAN:
        solver.deficiency = factorise_gram(
            solver.design, solver.normal, solver.factor, solver.scratch, NULL, solver.threads
        )
    solve(solver.factor, p, _coefficient_step(solver))


cdef inline void _take_step(Solver* solver, double* theta) noexcept nogil:
    cdef const double* step = _coefficient_step(solver)
    cdef size j
    for j in range(solver.rows.p):
        theta[j] += step[j]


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


cdef inline double _trust_radius(const Solver* solver) noexcept nogil:
    """Minima lie close together only where few rows decide a coefficient, as they may in a factor."""
    if solver.design.any_discrete:
        return TRUST_RADIUS
    return TRUST_RADIUS * max(1., min(MAX_RADII, solver.rows.n / (ROWS_PER_RADIUS * solver.rows.p)))


cdef bint is_smooth(const Solver* solver) noexcept nogil:
    """Whether every coefficient has so many rows that the objective is nearly quadratic around its minimum."""
    return _trust_radius(solver) >= 5 * TRUST_RADIUS


cdef inline int _choose_matrix(const History* history, double radius) noexcept nogil:
    if history.step < history.next_newton or (history.step > 0 and not history.last_move < radius):
        return REWEIGHTED
    # A Hessian serves again after a very short step, and then for as long as it halves each move.
    if history.last_matrix == NEWTON and history.last_move < radius / 5:
        return LAST_HESSIAN
    if history.last_matrix == LAST_HESSIAN and history.last_move < history.move_before / 2:
        return LAST_HESSIAN
    return NEWTON


cdef inline bint _is_incremental(const History* history, double scale) noexcept nogil:
    """Late steps update the residuals, not recompute them: rounding then cannot keep the iteration alive.

    But the rounding that they held at a much larger scale would stop a collapse short of zero.
    """
    cdef bint late = history.last_move < INCREMENTAL or history.step >= INCREMENTAL_AFTER
    return late and scale > history.fresh_scale / MAX_SCALE_FALL


cdef double _try_step(Solver* solver, const double* theta, bint incremental) noexcept nogil:
    cdef size p = solver.rows.p, j
    cdef const double* step = _coefficient_step(solver)
    if incremental:
        return try_residuals(solver, solver.residuals, step, theta[p + SCALE])
    for j in range(p):
        solver.scratch[j] = theta[j] + step[j]
    return try_residuals(solver, solver.rows.y, solver.scratch, theta[p + SCALE])


cdef inline bint _accept_or_defer_newton(History* history, const Solver* solver, double move,
                                         double radius) noexcept nogil:
    """Accept the step if the Hessian is positive definite, and the steps are short and shrinking.

    Otherwise return False, and put off the next Newton step, for longer at each refusal.
    """
    cdef double limit = radius if history.last_matrix == REWEIGHTED else history.last_move
    if solver.deficiency <= history.rank_deficiency and move < limit:
        return True
    history.wait = min(history.wait + 1, MAX_NEWTON_WAIT)
    history.next_newton, history.last_matrix = history.step + history.wait, REWEIGHTED
    return False


cdef double _update_nuisances(Solver* solver, const Criterion* criterion, double* theta,
                              History* history) noexcept nogil:
    """Estimate the scale and the shape from the new residuals, and return how far they moved."""
    cdef double* rest = theta + solver.rows.p
    cdef double scale = rest[SCALE], df = rest[SHAPE], change  # the shape is a df wherever it is used here
    profile(solver, criterion, theta)
    if criterion.rule == MEDIAN_SCALE and rest[SCALE] > 0:
        change = rest[SCALE] - scale
        if history.step > DAMP_AFTER:
            history.damping = min(1., history.damping * (0.5 if change * history.scale_change < 0 else RECOVERY))
        history.scale_change, rest[SCALE] = change, scale + history.damping * change
    change = fabs(rest[SCALE] / scale - 1)
    return max(change, fabs(1 / rest[SHAPE] - 1 / df)) if criterion.shape == FREE_DF else change


cdef inline bint _has_converged(const History* history, double move, int matrix, double tolerance) noexcept nogil:
    """Steps of one kind that shrink by move / last_move each time add up to move^2 / (last_move - move).

    One large decrease may be luck, so it is capped: the move itself must then be under sqrt(tolerance * the cap).
    A move of a hundredth of the tolerance needs no rate, since even steps that shrink by only 1% add up to no more.
    """
    cdef bint comparable = history.step > 0 and (matrix == REWEIGHTED) == (history.last_matrix == REWEIGHTED)
    if move <= tolerance / 100:
        return True
    return comparable and move * move <= tolerance * min(history.last_move - move, MAX_TRUSTED_DECREASE)


cdef inline bint _scale_may_vanish(const Solver* solver, const Criterion* criterion, double scale) noexcept nogil:
    """If just enough rows lie on a plane, the scale equation is flat down to zero, and an iteration stalls on it."""
    if is_student(criterion):
        return scale < STALLED
    return criterion.rule == SOLVED_SCALE and solver.scale_gradient < solver.rows.total / FLAT_ROWS_PER_GRADIENT


cdef bint _try_exact_fit(Solver* solver, const Criterion* criterion, double* theta) noexcept nogil:
    """An iteration can near an exact fit very slowly. Move `theta` there, if least squares on the near rows is one.

    Otherwise return False, with `theta` moved back. Either way the solver's last matrix is lost.
    """
    cdef size p = solver.rows.p, j
    cdef double scale = theta[p + SCALE]
    cdef Criterion near = simple_criterion(TRUNCATED, FIXED_SCALE)
    set_residuals(solver, theta)  # afresh, since late steps have let rounding gather in them
    plain_step(solver, &near, theta)
    evaluate(solver, criterion, theta)
    if theta[p + SCALE] == 0:
        return True
    for j in range(p):
        theta[j] -= _coefficient_step(solver)[j]
    theta[p + SCALE] = scale
    evaluate(solver, criterion, theta)
    return False


cdef int converge(Solver* solver, const Criterion* criterion, double* theta, double tolerance,
                  int* n_iter) noexcept nogil:
    """Iterate from `theta` until the residuals have less than `tolerance` left to move; add to `n_iter`.

    `rest` is what follows the coefficients in `theta`. `rest[SCALE]` is the scale. `rest[SHAPE]` is the mixing weight
    of the two losses for a tau-estimate, the degrees of freedom for a t model, and otherwise unused.
    """
    cdef double* rest = theta + solver.rows.p
    cdef History history = History(
        step=0, last_move=INFINITY, move_before=INFINITY, last_matrix=REWEIGHTED, rank_deficiency=0,
        next_newton=0 if is_smooth(solver) else 1, wait=1, fresh_scale=0, damping=1, scale_change=0,
    )
    cdef double radius = _trust_radius(solver), move
    cdef bint incremental
    cdef int step, matrix
    if interrupted(solver.threads):
        return INTERRUPTED
    evaluate(solver, criterion, theta)
    for step in range(MAX_STEPS):
        if rest[SCALE] == 0:
            return EXACT_FIT
        if interrupted(solver.threads):
            return INTERRUPTED
        history.step = step
        n_iter[0] += 1
        if step == TRUST_FAIR_AFTER and criterion.loss.kind == FAIR:
            radius = FAIR_TRUST_RADIUS

        # 1. Solve for a step in the coefficients, by reweighting or by Newton's method.
        matrix = _choose_matrix(&history, radius)
        _solve_step(solver, criterion, theta, matrix)

        # 2. Measure it. Newton's is dropped unless it can be trusted.
        incremental = _is_incremental(&history, rest[SCALE])
        move = _try_step(solver, theta, incremental)
        if matrix == REWEIGHTED:
            history.rank_deficiency = solver.deficiency
        elif not _accept_or_defer_newton(&history, solver, move, radius):
            continue

        # 3. Take it, and estimate the scale and the shape again.
        _take_step(solver, theta)
        accept_trial(solver)
        if not incremental:
            history.fresh_scale = rest[SCALE]
        move = max(move, _update_nuisances(solver, criterion, theta, &history))

        # 4. Stop at the limit, or at an exact fit that would take forever to reach.
        if criterion.shape == TAU and rest[SHAPE] > FLAT_MIXING_WEIGHT and rest[SCALE] > 0:
            if _try_exact_fit(solver, criterion, theta):
                return EXACT_FIT
            matrix = REWEIGHTED  # any Hessian is gone
        if _has_converged(&history, move, matrix, tolerance):
            if _scale_may_vanish(solver, criterion, rest[SCALE]) and _try_exact_fit(solver, criterion, theta):
                return EXACT_FIT
            return OK
        history.move_before, history.last_move, history.last_matrix = history.last_move, move, matrix
    return EXACT_FIT if _try_exact_fit(solver, criterion, theta) else NOT_CONVERGED
