"""A whole analysis without Python: one fit, its standard errors and its bootstrap."""

from libc.math cimport INFINITY, NAN, hypot
from libc.string cimport memset

from .equations cimport Terms, open_terms
from .estimate cimport Fit, fit_data, fit_size, place_fit, refit, report, state_size
from robustboot._kernels.isa cimport BLOCK, LANES, kernel, random_bits
from .linearise cimport Linear, covariance_root, linear_size, linearise, place_linear, row_scores
from .one_step cimport one_step
from .passes cimport Solver, open_solver
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    EXACT_FIT, INTERRUPTED, NO_MEMORY, OK, SCALE, SINGULAR, TOO_FEW_ROWS, Arena, Rows, copy, fill, load_counts,
    new_arena, pieces, release, take,
)


cdef int _measure_errors(const Job* job, const Fit* fit, const Linear* linear, Arena* arena) noexcept nogil:
    cdef const Rows* rows = &fit.design.rows
    cdef size k = rows.p + 2, block, first, n, i, j
    cdef Terms terms
    cdef double* root = take(arena, k * k)
    cdef double* scores = take(arena, (k + 1) * BLOCK)
    cdef double* influence = scores + k * BLOCK
    cdef int status = covariance_root(fit, linear, True, root, job.threads) if open_terms(&terms, arena) else NO_MEMORY
    if status != OK:
        return status
    for j in range(job.n_values):
        job.errors[j] = NAN if linear.undetermined[j] or job.values[j] == INFINITY else 0
        for i in range(k):
            job.errors[j] = hypot(job.errors[j], root[j * k + i])
    if job.fourths == NULL:
        return OK
    fill(job.fourths, job.n_values, 0)
    for block in range(pieces(rows.padded, BLOCK)):
        if interrupted(job.threads):
            return INTERRUPTED
        first = block * BLOCK
        n = min(BLOCK, rows.padded - first)
        row_scores(fit, linear, True, first, n, &terms, scores)
        for j in range(job.n_values):
            kernel.product(linear.user_inverse + j * k, 0, 1, 1, k, scores, BLOCK, n, influence, 0)
            for i in range(n):
                influence[i] = ((influence[i] / job.errors[j]) ** 2) ** 2
            kernel.project(influence, 0, 1, rows.counts + first, n, job.fourths + j)
    return OK


cdef int _bootstrap(const Job* job, const Fit* fit, const Linear* linear, Arena* arena) noexcept nogil:
    cdef size n = fit.design.rows.n, p = fit.design.rows.p, k = p + 2, batch = LANES * max(1, 8192 // n)
    cdef size group, first, m, b, j
    cdef uint64_t key
    cdef bint lost
    cdef int status
    cdef Solver solver
    batch = min(batch, job.n_resamples)
    cdef uint8_t* counts = <uint8_t*>take(arena, pieces(batch * n, 8))
    cdef uint8_t* statuses = <uint8_t*>take(arena, pieces(batch, 8))
    cdef double* values = take(arena, batch * k)
    cdef double* drift = take(arena, batch * p)
    cdef double* theta = take(arena, state_size(p) + p)
    open_solver(&solver, &fit.design, &fit.design.rows, job.threads, arena)
    solver.rows.counts = take(arena, solver.rows.padded)
    if arena.failed:
        return NO_MEMORY
    for group in range(pieces(job.n_resamples, batch)):
        first = group * batch
        m = min(batch, job.n_resamples - first)
        memset(counts, 0, m * n)
        for b in range(m):
            if interrupted(job.threads):
                return INTERRUPTED
            kernel.draw_counts(random_bits(job.bootstrap_seed, first + b), 0, n, counts + b * n)
            if job.method == WARM or job.method == FULL:
                load_counts(&solver.rows, counts + b * n)
                key = random_bits(~job.bootstrap_seed, first + b)
                statuses[b] = refit(
                    fit, &solver, &key if job.method == FULL else NULL, theta, values + b * k, drift + b * p
                )
                if statuses[b] == NO_MEMORY:
                    return NO_MEMORY
        if job.method == FRB or job.method == FIXED:
            status = one_step(
                fit, linear, job.method == FRB, <const uint8_t*>counts, m, values, statuses, drift, job.threads
            )
            if status != OK:
                return status
        for b in range(m):
            for j in range(job.n_values):
                lost = linear.undetermined[j] or (statuses[b] == SINGULAR and j < p and drift[b * p + j] != 0)
                job.replicates[(first + b) * job.n_values + j] = NAN if lost else values[b * k + j]
    return OK


cdef inline void _blank(double* optional, size n) noexcept nogil:
    if optional != NULL:
        fill(optional, n, NAN)


cdef int run_job(const Job* job, const Data* data) noexcept nogil:
    """Returns the fit's status. Whatever could not be computed is NaN. A bootstrap needs unit counts."""
    cdef size p = data.n_columns + data.intercept
    cdef Arena arena = new_arena()
    cdef Fit fit
    cdef Linear linear
    cdef int status, outcome
    fill(job.values, job.n_values, NAN)
    _blank(job.scale, 1)
    _blank(job.errors, job.n_values)
    _blank(job.fourths, job.n_values)
    fill(job.replicates, job.n_values * job.n_resamples, NAN)
    if data.n < 1:
        return TOO_FEW_ROWS
    cdef double* memory = take(&arena, fit_size(data.n, p))
    cdef double* values = take(&arena, p + 2)
    cdef uint8_t* dependent = <uint8_t*>take(&arena, pieces(p, 8))  # marked, but never read
    cdef double* linear_memory = take(&arena, linear_size(p))
    if arena.failed:
        return release(&arena, NO_MEMORY)
    fit.spec = job.spec[0]
    place_fit(&fit, memory, data.n, p)
    status = fit_data(&fit, data, job.fit_seed, job.threads, dependent)
    if status > EXACT_FIT:
        return release(&arena, status)
    report(&fit, fit.theta, values)
    copy(job.values, values, job.n_values)
    if job.scale != NULL:
        job.scale[0] = values[p + SCALE]
    if status == EXACT_FIT or (job.errors == NULL and job.n_resamples == 0):
        return release(&arena, status)
    place_linear(&linear, linear_memory, p)
    outcome = linearise(&fit, True, &linear, job.threads)
    if outcome == OK and job.errors != NULL:
        outcome = _measure_errors(job, &fit, &linear, &arena)
    if outcome == OK and job.n_resamples > 0:
        outcome = _bootstrap(job, &fit, &linear, &arena)
    return release(&arena, max(status, outcome))
