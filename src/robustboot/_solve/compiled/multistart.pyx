"""The search for the global minimum of an objective.

1. The model proposes starts on a sample of the rows.
2. The best few that differ are iterated roughly on that sample, and those still near the lead on all the rows.
3. The best is iterated to convergence. If it collapses, so is the next.
4. The model may offer restarts from there.

A sample is all the rows if there are few enough, so nothing changes abruptly as they grow.
"""

from libc.math cimport INFINITY, fabs

from robustboot._kernels.isa cimport random_bits, size
from robustboot._kernels.sample cimport sample_rows
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    COLLAPSED, NO_MEMORY, NOT_CONVERGED, NOT_FINITE, OK, Arena, Rows, copy, fill, new_arena, release, take,
)

from .protocol cimport Outcome, open_work, outcome, state_size

# Distances between two solutions, in the model's units.
cdef double SAME_START = 0.15
cdef double SAME_MINIMUM = 0.5
cdef double ROUGH_TOLERANCE = 1e-4
cdef double MAX_LAG = 0.03  # how far a finalist's objective may be behind, relatively, and still be iterated


cdef inline double* _state(const Problem* problem, Candidates candidates, size k) noexcept nogil:
    return candidates.states + k * state_size(problem)


cdef inline bint _is_better(const Outcome* first, const Outcome* second) noexcept nogil:
    if (first.status == COLLAPSED) != (second.status == COLLAPSED):
        return second.status == COLLAPSED
    return first.objective < second.objective


cdef double* best_of(const Problem* problem, Candidates candidates) noexcept nogil:
    """The first with the least objective, but a collapsed one only if there is no other. NULL if none is finite."""
    cdef double* best = NULL
    cdef const Outcome* own
    cdef size k
    for k in range(candidates.n):
        own = outcome(problem, _state(problem, candidates, k))
        if own.objective < INFINITY and (best == NULL or _is_better(own, outcome(problem, best))):
            best = _state(problem, candidates, k)
    return best


cdef int solve_from(Equations equations, Work* work, double* theta, double tolerance) noexcept nogil:
    """Iterate, and note the status in the state."""
    cdef int status = equations.iterate(work, theta, tolerance)
    outcome(work.problem, theta).status = status
    if status == NOT_FINITE:
        outcome(work.problem, theta).objective = INFINITY
    return status


cdef int _try_restarts(Equations equations, Work* work, double* theta, double tolerance) noexcept nogil:
    """Iterate from each restart that the model offers, until one brings no gain. Returns the kept state's status."""
    cdef size width = state_size(work.problem)
    cdef int attempt = 0, status = <int>outcome(work.problem, theta).status
    while status < NO_MEMORY:
        copy(work.point, theta, width)
        status = equations.restart(work, attempt, theta, work.point)
        if status != NOT_CONVERGED:
            break
        status = solve_from(equations, work, work.point, tolerance)
        if status >= NO_MEMORY or not equations.prefers(work, work.point, theta):
            break
        copy(theta, work.point, width)
        attempt += 1
    return status if status >= NO_MEMORY else <int>outcome(work.problem, theta).status


cdef int solve_from_start(Equations equations, Work* work, double* theta, double tolerance) noexcept nogil:
    """A stage without a search."""
    cdef int status = equations.start(work, theta)
    if status != OK:
        return status
    solve_from(equations, work, theta, tolerance)
    return _try_restarts(equations, work, theta, tolerance)


cdef Candidates _pick_distinct(Equations equations, Work* work, Candidates candidates, double* room) noexcept nogil:
    """Move the best few to `room`, in order, passing over any near an earlier one."""
    cdef Candidates picked = Candidates(room, 0)
    cdef double* best = best_of(work.problem, candidates)
    while best != NULL and picked.n < work.problem.n_finalists and not interrupted(work.threads):
        copy(_state(work.problem, picked, picked.n), best, state_size(work.problem))
        picked.n += 1
        outcome(work.problem, best).objective = INFINITY
        equations.drop_near(work, best, candidates, SAME_START)
        best = best_of(work.problem, candidates)
    return picked


cdef Candidates _finalists(Equations equations, Work* work, Work* on_sample, Candidates candidates,
                           double* room, Arena* arena) noexcept nogil:
    """Marks the arena as failed if an iteration had no memory, since that finalist would lose unfairly."""
    cdef const Problem* problem = work.problem
    cdef Candidates finalists = _pick_distinct(equations, on_sample, candidates, room)
    cdef double lead = INFINITY
    cdef double* state
    cdef int n_iter = work.n_iter
    cdef size k
    for k in range(finalists.n):
        arena.failed |= solve_from(equations, on_sample, _state(problem, finalists, k), ROUGH_TOLERANCE) == NO_MEMORY
    finalists = _pick_distinct(equations, on_sample, finalists, candidates.states)
    if finalists.n > 1 and 0 < problem.sample_size < work.rows.n:
        for k in range(finalists.n):
            state = _state(problem, finalists, k)
            outcome(problem, state).objective = equations.objective(work, state)
            lead = min(lead, outcome(problem, state).objective)
        for k in range(finalists.n):
            state = _state(problem, finalists, k)
            if outcome(problem, state).objective <= lead + MAX_LAG * fabs(lead):
                arena.failed |= solve_from(equations, work, state, ROUGH_TOLERANCE) == NO_MEMORY
    work.n_iter = n_iter
    return finalists


cdef int _solve_best(Equations equations, Work* work, Candidates candidates, double* theta,
                     double tolerance) noexcept nogil:
    cdef double* best = best_of(work.problem, candidates)
    if best == NULL:  # every candidate overflowed
        fill(theta, state_size(work.problem), 0)
        return solve_from_start(equations, work, theta, tolerance)
    while solve_from(equations, work, best, tolerance) == COLLAPSED:
        best = best_of(work.problem, candidates) or best
        if outcome(work.problem, best).status == COLLAPSED:
            break
    copy(theta, best, state_size(work.problem))
    return _try_restarts(equations, work, theta, tolerance)


cdef int multistart(Equations equations, Work* work, uint64_t seed, double* theta, double tolerance) noexcept nogil:
    cdef const Problem* problem = work.problem
    cdef Arena arena = new_arena()
    cdef Rows sample = work.rows
    cdef Work on_sample
    cdef Candidates candidates
    cdef double* room = take(&arena, problem.n_finalists * state_size(problem))
    if problem.sample_size:
        sample_rows(&work.rows, problem.sample_size, random_bits(seed, 0), &sample, &arena)
    if not open_work(&on_sample, problem, &sample, NULL, work.threads, &arena):
        return release(&arena, NO_MEMORY)
    on_sample.stage = work.stage
    cdef int status = equations.propose(&on_sample, seed, &candidates, &arena)
    if status != OK:
        return release(&arena, status)
    work.n_iter += on_sample.n_iter
    if problem.n_finalists:
        candidates = _finalists(equations, work, &on_sample, candidates, room, &arena)
    status = NO_MEMORY if arena.failed else _solve_best(equations, work, candidates, theta, tolerance)
    if problem.n_finalists and candidates.n > 1:
        equations.drop_near(&on_sample, theta, candidates, SAME_MINIMUM)
        if best_of(problem, candidates) != NULL:
            work.runner_up = outcome(problem, best_of(problem, candidates)).objective
            work.runner_up /= outcome(problem, theta).objective
    return release(&arena, status)
