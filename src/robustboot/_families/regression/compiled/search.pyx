"""The starts for an S or tau objective, after fast-S (Salibian-Barrera and Yohai 2006).

Random subsets, each reweighted once, compete in groups, each on its own small sample of the rows. The best of each
group, and the deterministic starts, then take two more steps on all the solver's rows.

The subsets are non-singular. They go through in batches, one to a lane: fit p rows exactly, reweight once, and
compare with the best. Steps are taken in single precision wherever that suffices: see rough.pyx.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memmove

from robustboot._kernels.isa cimport LANES, Rough, kernel, random_bits
from robustboot._kernels.sample cimport sample_rows
from robustboot._kernels.threads cimport Threads, alone, interrupted, next_block, run_tasks
from robustboot._kernels.types cimport (
    INTERRUPTED, LANE_ROWS, NO_MEMORY, OK, Rows, copy, fill, new_arena, pieces, release, take, triangle,
)

from .irls cimport reweight
from .passes cimport open_solver
from .rough cimport open_rough, refine_roughly
from .scale cimport profile, scale_target
from .spec cimport AFTER_COEFFICIENTS, OBJECTIVE, SCALE, TAU
from .starts cimport deterministic_start

cdef enum:
    GROUPS = 8
    SURVIVORS = 16
    REFINEMENTS = 2


cdef struct Subsets:
    size* tickets  # 2 n row numbers, each row as often as its count deserves
    double* row
    double* beta
    double* moments  # first the subsets' projectors
    double* factor
    double* residuals
    double* theta  # of one lane


cdef void _issue_tickets(const Rows* rows, size* tickets) noexcept nogil:
    cdef size k, i = 0
    cdef double reached = rows.counts[0]
    for k in range(2 * rows.n):
        while reached * (4 * rows.n) < (2 * k + 1) * rows.total and i + 1 < rows.n:
            i += 1
            reached += rows.counts[i]
        tickets[k] = i


cdef void _fit_subsets(const Rows* rows, uint64_t key, size first, Subsets* batch, Threads threads) noexcept nogil:
    """Draw rows at random, keeping those that raise the rank; after 3 p + 8 draws, go through all in turn."""
    cdef size p = rows.p, n_random = 3 * p + 8, draw, lane, j
    cdef uint64_t[LANES] keys
    cdef size[LANES] last
    cdef double[LANES] rank
    cdef bint full
    fill(batch.moments, triangle(p) * LANES, 0)
    for j in range(p):
        fill(batch.moments + (triangle(j) + j) * LANES, LANES, 1)
    fill(batch.beta, p * LANES, 0)
    fill(rank, LANES, 0)
    for lane in range(LANES):
        keys[lane] = random_bits(key, first + lane)
    for draw in range(n_random + rows.n):
        if draw < n_random:
            kernel.lane_draw(keys, draw, batch.tickets, 2 * rows.n, last)
        else:
            for lane in range(LANES):
                last[lane] = (last[lane] + 1) % rows.n
        kernel.lane_gather(rows.z, rows.stride, p + 1, last, batch.row)
        kernel.lane_absorb(batch.row, p, batch.moments, batch.factor, batch.beta, rank)
        full = True
        for lane in range(LANES):
            full &= rank[lane] == p
        if full or interrupted(threads):
            return


cdef void _set_residuals(const Rows* rows, Subsets* batch) noexcept nogil:
    cdef size j
    for j in range(rows.p * LANES):
        batch.row[j] = -batch.beta[j]
    fill(batch.row + rows.p * LANES, LANES, 1)
    kernel.product(rows.z, 1, rows.stride, rows.n, rows.p + 1, batch.row, LANES, LANES, batch.residuals, LANES)


cdef void _reweight(Solver* solver, const Criterion* criterion, Subsets* batch) noexcept nogil:
    cdef const Rows* rows = solver.rows
    cdef double[LANES] dropped
    cdef size first = 0, n = 0
    _set_residuals(rows, batch)
    kernel.lane_weights(&criterion.scale_loss, batch.residuals, rows.counts, (rows.total - rows.p) / 2, rows.n)
    fill(batch.moments, triangle(rows.p + 1) * LANES, 0)
    while next_block(&first, &n, rows.n, LANE_ROWS, solver.threads):
        kernel.lane_moments(
            rows.z + first, rows.stride, rows.p, rows.y + first, NULL, NULL, 0, batch.residuals + first * LANES,
            n, batch.moments,
        )
    kernel.lane_solve(
        batch.moments, rows.p, solver.design.negligible, batch.factor, batch.beta, dropped, solver.threads.stop
    )
    _set_residuals(rows, batch)


cdef void _find_hopefuls(const Rows* rows, const Criterion* criterion, const double* rival,
                         const double* residuals, bint* hopeful) noexcept nogil:
    """One sum at the rival's scale shows which lanes can beat it, without solving for their own scales.

    For tau, a lane with a larger scale can still win, but only with a smaller sum of the efficient loss.
    """
    cdef double[LANES] sums
    cdef double bound = scale_target(criterion, rows.total, rows.p)
    cdef size lane
    kernel.lane_rho_sums(&criterion.scale_loss, residuals, rows.counts, rival[SCALE], rows.n, sums)
    for lane in range(LANES):
        hopeful[lane] = sums[lane] < bound or rival[OBJECTIVE] == INFINITY
    if criterion.shape == TAU:
        bound = (rival[OBJECTIVE] / rival[SCALE]) ** 2 * rows.total
        kernel.lane_rho_sums(&criterion.loss, residuals, rows.counts, rival[SCALE], rows.n, sums)
        for lane in range(LANES):
            hopeful[lane] |= sums[lane] < bound


cdef inline bint _is_repeat(const double* theta, const double* other, size p) noexcept nogil:
    """Whether the same subset was drawn again. A rough objective then differs a little, but not the coefficients."""
    cdef double objective = theta[p + OBJECTIVE], lag = fabs(other[p + OBJECTIVE] - objective), gap = 0
    cdef size j
    if not lag <= 1e-3 * objective:
        return False
    for j in range(p):
        gap += fabs(theta[j] - other[j])
    return min(lag, gap) <= 1e-9 * objective


cdef void _insert(double* best, size n_best, const double* theta, size p) noexcept nogil:
    """Keep `best` in order of objective, without repeats."""
    cdef size width = p + AFTER_COEFFICIENTS, place = 0, k
    for k in range(n_best):
        if _is_repeat(theta, best + k * width, p):
            return
        place += not theta[p + OBJECTIVE] < best[k * width + p + OBJECTIVE]
    if place < n_best:
        memmove(best + (place + 1) * width, best + place * width, (n_best - 1 - place) * width * sizeof(double))
        copy(best + place * width, theta, width)


cdef inline void _read_lane(const double* lanes, size lane, size n, double* out) noexcept nogil:
    cdef size i
    for i in range(n):
        out[i] = lanes[i * LANES + lane]


cdef void _compete(Solver* solver, const Criterion* criterion, Subsets* batch, size n_lanes, double* best,
                   size n_best) noexcept nogil:
    cdef const Rows* rows = solver.rows
    cdef size p = rows.p, lane
    cdef const double* worst = best + (n_best - 1) * (p + AFTER_COEFFICIENTS) + p
    cdef bint[LANES] hopeful
    _reweight(solver, criterion, batch)
    if interrupted(solver.threads):
        return
    _find_hopefuls(rows, criterion, worst, batch.residuals, hopeful)
    for lane in range(n_lanes):
        if hopeful[lane]:
            _read_lane(batch.beta, lane, p, batch.theta)
            _read_lane(batch.residuals, lane, rows.n, solver.residuals)
            batch.theta[p + SCALE] = worst[SCALE] if worst[OBJECTIVE] < INFINITY else best[p + SCALE]
            profile(solver, criterion, batch.theta)
            _insert(best, n_best, batch.theta, p)


cdef bint _compete_roughly(const Rough* rough, Subsets* batch, size n_lanes, double* best, size n_best) noexcept nogil:
    """The same in single precision. If that is too little, return False, with the batch's fits spoilt."""
    cdef size p = rough.p, lane
    cdef const double* worst = best + (n_best - 1) * (p + AFTER_COEFFICIENTS) + p
    cdef double[LANES] scales
    if not kernel.rough_screen(rough, worst[OBJECTIVE], batch.beta, scales):
        return False
    for lane in range(n_lanes):
        if scales[lane] < worst[OBJECTIVE]:
            _read_lane(batch.beta, lane, p, batch.theta)
            batch.theta[p + SCALE] = batch.theta[p + OBJECTIVE] = scales[lane]
            _insert(best, n_best, batch.theta, p)
    return True


cdef int _screen_subsets(Solver* solver, const Criterion* criterion, uint64_t key, size first, size stop,
                         double* best, size n_best) noexcept nogil:
    """Put the best of candidates first to stop in `best`, whose places start with an infinite objective."""
    cdef const Rows* rows = solver.rows
    cdef size p = rows.p
    cdef Arena arena = new_arena()
    cdef Subsets batch = Subsets(
        <size*>take(&arena, 2 * rows.n), take(&arena, (p + 1) * LANES), take(&arena, p * LANES),
        take(&arena, triangle(p + 1) * LANES), take(&arena, triangle(p + 1) * LANES),
        take(&arena, rows.n * LANES), take(&arena, p + AFTER_COEFFICIENTS),
    )
    cdef Rough rough
    cdef bint is_rough = open_rough(&rough, solver, criterion, &arena)
    if arena.failed:
        return release(&arena, NO_MEMORY)
    _issue_tickets(rows, batch.tickets)
    fill(solver.residuals, rows.padded, 0)
    fill(batch.theta, p + AFTER_COEFFICIENTS, 0)
    while first < stop and not interrupted(solver.threads):
        _fit_subsets(rows, key, first, &batch, solver.threads)
        if not is_rough:
            _compete(solver, criterion, &batch, min(LANES, stop - first), best, n_best)
        elif not _compete_roughly(&rough, &batch, min(LANES, stop - first), best, n_best):
            is_rough = False  # this batch again, and the rest, in double precision
            continue
        first += LANES
    return release(&arena, INTERRUPTED if interrupted(solver.threads) else OK)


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
    return _screen_subsets(
        &solver, screening.criterion, random_bits(screening.seed, 1), _first_subset(screening, group),
        _first_subset(screening, group + 1), best, n_best,
    )


cdef int _make_starts(void* job, size task) noexcept nogil:
    """Screen one group, or make one deterministic start."""
    cdef const Screening* screening = <Screening*>job
    cdef const Solver* whole = screening.solver
    cdef size width = whole.rows.p + AFTER_COEFFICIENTS, which = task - screening.n_groups
    cdef size n_best = SURVIVORS // screening.n_groups
    cdef double* best = screening.states + width * (task * n_best if which < 0 else SURVIVORS + which)
    cdef Arena arena = new_arena()
    if which >= 0:
        return deterministic_start(whole.design, whole.rows, which, best, alone(whole.threads))
    return release(&arena, _screen_group(screening, task, best, n_best, &arena))


cdef int _refine_start(void* job, size task) noexcept nogil:
    cdef const Screening* screening = <Screening*>job
    cdef const Solver* whole = screening.solver
    cdef double* theta = screening.states + task * (whole.rows.p + AFTER_COEFFICIENTS)
    cdef Arena arena = new_arena()
    cdef Solver solver
    if not open_solver(&solver, whole.design, whole.rows, alone(whole.threads), &arena):
        return release(&arena, NO_MEMORY)
    if theta[whole.rows.p + OBJECTIVE] < INFINITY:
        reweight(&solver, screening.criterion, theta, REFINEMENTS)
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
    cdef int status = run_tasks(solver.threads, _make_starts, &screening, n_groups + count_deterministic_starts(p))
    if status != OK or refine_roughly(solver, criterion, candidates[0], REFINEMENTS):
        return status
    return run_tasks(solver.threads, _refine_start, &screening, candidates.n)
