"""The four bootstraps. Each resample is a row of counts c, and its replicate is

    "full"    the whole estimator on c,
    "warm"    g(.; c) iterated from the estimate,
    "fixed"   g(theta; c),
    "frb"     theta + (I - J)^-1 (g(theta; c) - theta), with J the Jacobian of g.
"""

from libc.math cimport NAN
from libc.stdint cimport uint8_t

from robustboot._kernels.isa cimport LANES, kernel, random_bits
from robustboot._kernels.threads cimport interrupted, next_block
from robustboot._kernels.types cimport (
    COLLAPSED, INTERRUPTED, LANE_ROWS, NO_MEMORY, OK, SINGULAR, TOO_FEW_ROWS, UNDECIDED, Arena, fill, load_counts,
    new_arena, pad, release, take,
)

from .estimate cimport estimate, iterate_from_estimate
from .protocol cimport open_work, state_size

cdef double TOLERANCE = 1e-9  # in the model's units


cdef inline Output _from_resample(const Problem* problem, Output out, size b) noexcept nogil:
    return Output(out.values + b * problem.n_values, out.drift + b * problem.n_drift, out.statuses + b)


cdef int refit(Equations equations, const Problem* problem, const uint64_t* seed, size first,
               const count_t* counts, size n_resamples, Output out, Threads threads) noexcept nogil:
    """The "warm" replicates or, with a seed for the searches of resamples `first` onward, the "full"."""
    cdef Arena arena = new_arena()
    cdef Work work
    cdef Output own
    cdef size b
    cdef int status
    cdef double* states = take(&arena, problem.n_stages * state_size(problem))
    cdef double* own_counts = take(&arena, problem.rows.padded)
    if not open_work(&work, problem, &problem.rows, NULL, threads, &arena):
        return release(&arena, NO_MEMORY)
    cdef double* theta = states + (problem.theta - problem.states)
    work.rows.counts = own_counts
    for b in range(n_resamples):
        load_counts(&work.rows, counts + b * problem.rows.n)
        work.n_iter, own = 0, _from_resample(problem, out, b)
        if work.rows.total < problem.min_rows * (1 - 1e-9):
            status = TOO_FEW_ROWS
        elif seed == NULL:
            status = iterate_from_estimate(equations, &work, states, TOLERANCE)
        else:
            status = estimate(equations, &work, random_bits(seed[0], first + b), states, TOLERANCE)
        if status == NO_MEMORY or interrupted(threads):
            return release(&arena, INTERRUPTED if interrupted(threads) else NO_MEMORY)
        if status == OK:
            equations.report(problem, theta, own.values, threads)
            status = equations.find_drift(&work, theta, own.drift)
        else:
            fill(own.values, problem.n_values, NAN)
        own.statuses[0] = status
    return release(&arena, OK)


cdef inline void _spread_counts(const count_t* counts, size stride, size n, Batch* batch) noexcept nogil:
    """Put n rows of the resamples' counts in lanes."""
    cdef size lane, i
    if count_t is uint8_t:
        kernel.lane_counts(counts, stride, batch.n_lanes, n, batch.counts)
    else:
        for i in range(n):
            for lane in range(LANES):
                batch.counts[i * LANES + lane] = counts[min(lane, batch.n_lanes - 1) * stride + i]


cdef void sum_lanes(Equations equations, Work* work, Batch* batch, const count_t* counts, bint ready) noexcept nogil:
    """Each resample's sums at the estimate. If `ready`, the work still holds the statistics of all the rows."""
    cdef const Problem* problem = work.problem
    cdef size first = 0, n = 0, start = 0, m = 0
    fill(batch.sums, problem.n_sums * LANES, 0)
    while next_block(&first, &n, problem.rows.n, problem.block_rows, work.threads):
        if not ready:
            equations.statistics(work, problem.theta, first, pad(n))
        while next_block(&start, &m, n, LANE_ROWS, work.threads):
            _spread_counts(counts + first + start, problem.rows.n, m, batch)
            equations.add_lanes(work, batch, first, start, m)


cdef int _settle(Equations equations, const Problem* problem, const count_t* counts, Output own,
                 Threads threads) noexcept nogil:
    """Blank a replicate that failed. One step only begins a collapse, so a refit decides the few suspects."""
    cdef Arena arena = new_arena()
    cdef Output refitted = own
    cdef int status = OK
    if own.statuses[0] == UNDECIDED:
        refitted.values = take(&arena, problem.n_values)
        status = NO_MEMORY if arena.failed else refit(equations, problem, NULL, 0, counts, 1, refitted, threads)
        own.statuses[0] = COLLAPSED if own.statuses[0] == COLLAPSED else OK
    if own.statuses[0] != OK:
        fill(own.values, problem.n_values, NAN)
    return release(&arena, status)


cdef int one_step(Equations equations, const Problem* problem, const Linear* linear, bint corrected,
                  const count_t* counts, size n_resamples, Output out, Threads threads) noexcept nogil:
    """The "frb" replicates or, uncorrected, the "fixed" ones. They go through in batches, one to a lane."""
    cdef size n = problem.rows.n, first = 0, b
    cdef Arena arena = new_arena()
    cdef Work work
    cdef Batch batch
    batch.counts, batch.sums = take(&arena, LANE_ROWS * LANES), take(&arena, problem.n_sums * LANES)
    batch.steps, batch.corrected, batch.n_lanes = take(&arena, problem.n_params * LANES), corrected, 0
    batch.changes = take(&arena, problem.n_params * LANES) if corrected else batch.steps
    batch.scratch = take(&arena, (problem.n_sums + problem.n_params) * LANES)
    if not open_work(&work, problem, &problem.rows, linear, threads, &arena):
        return release(&arena, NO_MEMORY)
    fill(batch.steps, problem.n_params * LANES, 0)
    while next_block(&first, &batch.n_lanes, n_resamples, LANES, threads):
        batch.out = _from_resample(problem, out, first)
        sum_lanes(equations, &work, &batch, counts + first * n, first > 0 and n <= problem.block_rows)
        if not interrupted(threads):
            equations.update_lanes(&work, &batch)
        if interrupted(threads):
            return release(&arena, INTERRUPTED)
        if corrected:
            equations.correct_lanes(&work, &batch)
        equations.report_lanes(&work, &batch)
        for b in range(first, first + batch.n_lanes):
            if out.statuses[b] == OK or out.statuses[b] == SINGULAR:
                continue
            if _settle(equations, problem, counts + b * n, _from_resample(problem, out, b), threads) == NO_MEMORY:
                return release(&arena, NO_MEMORY)
    return release(&arena, INTERRUPTED if interrupted(threads) else OK)
