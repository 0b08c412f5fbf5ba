"""The starts for an S or tau objective, after fast-S (Salibian-Barrera and Yohai 2006).

Random subsets, each reweighted once, compete in groups, each on its own small sample of the rows. The best of each
group, and the deterministic starts, then take two more steps on all the solver's rows.
"""

from libc.math cimport INFINITY

from robustboot._kernels.isa cimport LANES, random_bits
from robustboot._kernels.sample cimport sample_rows
from robustboot._kernels.threads cimport Threads, alone, run_tasks
from robustboot._kernels.types cimport NO_MEMORY, OK, Rows, fill, new_arena, pieces, release, take

from .irls cimport reweight
from .passes cimport open_solver
from .spec cimport AFTER_COEFFICIENTS, OBJECTIVE
from .starts cimport deterministic_start
from .subsets cimport screen_subsets

cdef enum:
    GROUPS = 8
    SURVIVORS = 16


cdef struct Screening:
    const Solver* solver
    const Criterion* criterion
    uint64_t seed
    size n_subsets, n_groups, group_rows
    double* states  # the survivors, then the deterministic starts


cdef inline size _first_subset(const Screening* screening, size group) noexcept nogil:
    # Whole batches, so that no lanes idle.
    return min(screening.n_subsets, pieces(screening.n_subsets, LANES) * group // screening.n_groups * LANES)


cdef int _screen_group(const Screening* screening, size group, double* best, size n_best, Arena* arena) noexcept nogil:
    cdef const Solver* whole = screening.solver
    cdef Rows rows = whole.rows[0]
    cdef Solver solver
    if rows.n > screening.group_rows:
        sample_rows(whole.rows, screening.group_rows, random_bits(screening.seed, 2 + group), &rows, arena)
    if not open_solver(&solver, whole.design, &rows, alone(whole.threads), arena):
        return NO_MEMORY
    return screen_subsets(
        &solver, screening.criterion, random_bits(screening.seed, 1), _first_subset(screening, group),
        _first_subset(screening, group + 1), best, n_best,
    )


cdef int _make_starts(void* job, size task) noexcept nogil:
    """Screen one group or make one deterministic start, and take two steps from what comes of it."""
    cdef const Screening* screening = <Screening*>job
    cdef const Solver* whole = screening.solver
    cdef size p = whole.rows.p, width = p + AFTER_COEFFICIENTS, which = task - screening.n_groups, k
    cdef size n_best = SURVIVORS // screening.n_groups if which < 0 else 1
    cdef double* best = screening.states + width * (task * n_best if which < 0 else SURVIVORS + which)
    cdef Threads threads = alone(whole.threads)
    cdef Arena arena = new_arena()
    cdef Solver solver
    cdef int status
    if which < 0:
        status = _screen_group(screening, task, best, n_best, &arena)
    else:
        status = deterministic_start(whole.design, whole.rows, which, best, threads)
    if status != OK or not open_solver(&solver, whole.design, whole.rows, threads, &arena):
        return release(&arena, status or NO_MEMORY)
    for k in range(n_best):
        if best[k * width + p + OBJECTIVE] < INFINITY:
            reweight(&solver, screening.criterion, best + k * width, 2)
    return release(&arena, OK)


cdef int propose_starts(const Solver* solver, const Criterion* criterion, size n_subsets, uint64_t seed,
                        Candidates* candidates, Arena* arena) noexcept nogil:
    cdef size p = solver.rows.p, width = p + AFTER_COEFFICIENTS, group_rows = max(256, 10 * p), k
    cdef size n_groups = GROUPS if solver.rows.n > group_rows else 1
    candidates.n = SURVIVORS + count_deterministic_starts(p)
    candidates.states = take(arena, candidates.n * width)
    if arena.failed:
        return NO_MEMORY
    fill(candidates.states, candidates.n * width, 1)
    for k in range(candidates.n):
        candidates.states[k * width + p + OBJECTIVE] = INFINITY
    cdef Screening screening = Screening(solver, criterion, seed, n_subsets, n_groups, group_rows, candidates.states)
    return run_tasks(solver.threads, _make_starts, &screening, n_groups + count_deterministic_starts(p))
