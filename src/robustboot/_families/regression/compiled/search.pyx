"""The search for the global minimum of an S or tau objective, as a tournament.

1. Random subsets, each reweighted once, compete in heats, each on its own small sample of the rows.
2. The survivors and the deterministic starts take two more steps on the pool, a larger sample.
3. The best few that differ are iterated to convergence on the pool.
4. Those still close to the lead are iterated on all the rows, and the winner's small levels are reseated.

A sample is all the rows if there are few enough, so nothing changes abruptly as they grow.
"""

from libc.math cimport INFINITY

from .design cimport Design
from .irls cimport converge, evaluate, reweight
from robustboot._kernels.isa cimport random_bits
from .levels cimport reseat_levels
from .passes cimport open_solver, set_residuals, try_residuals
from .starts cimport N_STARTS, deterministic_start
from .subsets cimport sample_rows, screen_subsets
from robustboot._kernels.threads cimport Threads, alone, interrupted, run_tasks
from robustboot._kernels.types cimport (
    AFTER_COEFFICIENTS, EXACT_FIT, NO_MEMORY, NOT_CONVERGED, OBJECTIVE, OK, SCALE, Arena, Rows, copy, fill, new_arena,
    release, take,
)

cdef enum:
    HEATS = 8
    SURVIVORS = 16
    FINALISTS = 5
    FEW_COEFFICIENTS = 4  # up to here 500 subsets fail with probability 1e-14, and need no help
    RESEATINGS = 10

# Largest relative moves of a residual between two fits.
cdef double SAME_START = 0.15
cdef double SAME_MINIMUM = 0.5
cdef double ROUGHLY = 1e-4
# How far behind on all the rows a finalist may be and still be iterated on them.
cdef double IN_REACH = 1.03


cdef struct Tournament:
    const Design* design
    const Criterion* criterion
    Rows pool
    Threads threads
    uint64_t seed
    size n_candidates, n_heats, heat_rows
    double* entrants  # the survivors, then the deterministic starts


cdef int _qualify(void* job, size task) noexcept nogil:
    """Run one heat or make one deterministic start, and give what comes of it two steps on the pool."""
    cdef Tournament* tournament = <Tournament*>job
    cdef size p = tournament.pool.p, width = p + AFTER_COEFFICIENTS, n_heats = tournament.n_heats, k
    cdef size n_best = SURVIVORS // n_heats if task < n_heats else 1
    cdef double* best = tournament.entrants + width * (
        task * n_best if task < n_heats else SURVIVORS + task - n_heats
    )
    cdef Arena arena = new_arena()
    cdef Solver solver
    cdef Rows rows = tournament.pool
    cdef int status = NO_MEMORY
    if task >= n_heats:
        status = deterministic_start(tournament.design, &rows, task - n_heats, best, alone(tournament.threads))
    elif (
        rows.n <= tournament.heat_rows
        or sample_rows(&tournament.pool, tournament.heat_rows, random_bits(tournament.seed, 2 + task), &rows,
                       &arena)
    ) and open_solver(&solver, tournament.design, &rows, tournament.threads, &arena):
        solver.slabs.partial = NULL  # a task may not share its own work
        status = screen_subsets(
            &solver, tournament.criterion, random_bits(tournament.seed, 1),
            _heat_start(tournament, task), _heat_start(tournament, task + 1), best, n_best,
        )
    if status != OK or not open_solver(&solver, tournament.design, &tournament.pool, tournament.threads, &arena):
        return release(&arena, max(status, NO_MEMORY))
    solver.slabs.partial = NULL  # a task may not share its own work
    for k in range(n_best):
        if best[k * width + p + OBJECTIVE] < INFINITY:
            reweight(&solver, tournament.criterion, best + k * width, 2)
    return release(&arena, OK)


cdef inline size _heat_start(const Tournament* tournament, size heat) noexcept nogil:
    # Whole batches of 32, so that no lanes idle.
    return min(tournament.n_candidates, (tournament.n_candidates + 31) // 32 * heat // tournament.n_heats * 32)


cdef double* _lowest(double* thetas, size n, size p) noexcept nogil:
    """The first of those with the least objective, or NULL if none is finite."""
    cdef double* lowest = NULL
    cdef double least = INFINITY
    for _ in range(n):
        if thetas[p + OBJECTIVE] < least:
            lowest, least = thetas, thetas[p + OBJECTIVE]
        thetas += p + AFTER_COEFFICIENTS
    return lowest


cdef void _retire_near(Solver* solver, const double* theta, double* others, size n, double near) noexcept nogil:
    """Strike out those of `others` whose fit is near that of `theta`, which may be among them."""
    cdef size p = solver.rows.p
    cdef double scale = max(theta[p + SCALE], 1e-8)
    set_residuals(solver, theta)
    for _ in range(n):
        if others[p + OBJECTIVE] < INFINITY and try_residuals(solver, solver.rows.y, others, scale) < near:
            others[p + OBJECTIVE] = INFINITY
        others += p + AFTER_COEFFICIENTS


cdef size _pick_distinct(Solver* solver, double* thetas, size n, double near, double* picked) noexcept nogil:
    """Copy up to FINALISTS to `picked`, best first, passing over any near an earlier one."""
    cdef size p = solver.rows.p, width = p + AFTER_COEFFICIENTS, k
    cdef double* lowest
    for k in range(FINALISTS):
        lowest = _lowest(thetas, n, p)
        if lowest == NULL or interrupted(solver.threads):
            return k
        copy(picked + k * width, lowest, width)
        lowest[p + OBJECTIVE] = INFINITY
        _retire_near(solver, lowest, thetas, n, near)
    return FINALISTS


cdef int _reseat(Solver* solver, const Criterion* criterion, double* theta, double* trial, double tolerance,
                 int status, int* n_iter) noexcept nogil:
    cdef size p = solver.rows.p
    cdef int outcome
    for _ in range(RESEATINGS):
        if status > NOT_CONVERGED:
            break
        copy(trial, theta, p + AFTER_COEFFICIENTS)
        outcome = reseat_levels(solver, criterion, trial)
        if outcome == NOT_CONVERGED:
            outcome = converge(solver, criterion, trial, tolerance, n_iter)
        if outcome > EXACT_FIT:
            return outcome
        if not trial[p + OBJECTIVE] < theta[p + OBJECTIVE]:
            break
        copy(theta, trial, p + AFTER_COEFFICIENTS)
        status = outcome
    return status


cdef int search(Solver* solver, const Criterion* criterion, size n_candidates, uint64_t seed, double tolerance,
                double* theta, Evidence* evidence) noexcept nogil:
    cdef size p = solver.rows.p, width = p + AFTER_COEFFICIENTS, pool_rows = max(2048, 40 * p), n, k
    cdef Arena arena = new_arena()
    cdef Solver on_pool
    cdef Tournament tournament
    cdef int status, unused = 0
    cdef double lead
    tournament.design, tournament.criterion, tournament.threads = solver.design, criterion, solver.threads
    tournament.seed, tournament.n_candidates, tournament.heat_rows = seed, n_candidates, max(256, 10 * p)
    cdef double* entrants = take(&arena, (SURVIVORS + N_STARTS) * width)
    cdef double* finalists = take(&arena, FINALISTS * width)
    if not (
        sample_rows(&solver.rows, pool_rows, random_bits(seed, 0), &tournament.pool, &arena)
        and open_solver(&on_pool, solver.design, &tournament.pool, solver.threads, &arena)
    ):
        return release(&arena, NO_MEMORY)
    tournament.entrants = entrants
    tournament.n_heats = HEATS if tournament.pool.n > tournament.heat_rows else 1
    evidence.n_starts = N_STARTS if p > FEW_COEFFICIENTS else 0
    n = SURVIVORS + evidence.n_starts
    fill(entrants, n * width, 1)
    for k in range(n):
        entrants[k * width + p + OBJECTIVE] = INFINITY
    status = run_tasks(solver.threads, _qualify, &tournament, tournament.n_heats + evidence.n_starts)
    if status != OK:
        return release(&arena, status)

    n = _pick_distinct(&on_pool, entrants, n, SAME_START, finalists)
    for k in range(n):
        converge(&on_pool, criterion, finalists + k * width, ROUGHLY, &unused)
    n = _pick_distinct(&on_pool, finalists, n, SAME_START, entrants)
    if n > 1 and solver.rows.n > pool_rows:
        for k in range(n):
            evaluate(solver, criterion, entrants + k * width)
        lead = _lowest(entrants, n, p)[p + OBJECTIVE]
        for k in range(n):
            if entrants[k * width + p + OBJECTIVE] <= IN_REACH * lead:
                converge(solver, criterion, entrants + k * width, ROUGHLY, &unused)
    if n == 0 or _lowest(entrants, n, p) == NULL:  # every candidate overflowed
        fill(entrants, width, 0)
        n = 1

    copy(theta, _lowest(entrants, n, p), width)
    status = converge(solver, criterion, theta, tolerance, &evidence.n_iter)
    if solver.design.any_discrete:
        status = _reseat(solver, criterion, theta, finalists, tolerance, status, &evidence.n_iter)
    evidence.runner_up = INFINITY
    if n > 1:
        _retire_near(&on_pool, theta, entrants, n, SAME_MINIMUM)
        if _lowest(entrants, n, p) != NULL:
            evidence.runner_up = _lowest(entrants, n, p)[p + OBJECTIVE] / theta[p + OBJECTIVE]
    return release(&arena, status)
