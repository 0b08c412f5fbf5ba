"""A whole analysis without Python: one fit, its standard errors and its bootstrap; and many groups' in one loop."""

import numpy as np

from libc.math cimport INFINITY, NAN, hypot
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from robustboot._kernels.isa cimport LANES, kernel, random_bits
from robustboot._kernels.threads cimport Call, interrupted, next_block
from robustboot._kernels.types cimport (
    EXACT_FIT, INTERRUPTED, NO_MEMORY, OK, SINGULAR, TOO_FEW_ROWS, Arena, fill, new_arena, pieces, release, take,
)

from .linearise cimport covariance_root, influence_values, linearise
from .protocol cimport Linear, Output, Problem, measure_problem, place_problem, problem_size
from .replicate cimport one_step, refit
from .solution cimport Dataset

cdef dict METHODS = {"frb": FRB, "warm": WARM, "full": FULL, "fixed": FIXED}


cdef int _measure_errors(Equations equations, const Problem* problem, const Linear* linear, const Request* request,
                         Arena* arena) noexcept nogil:
    cdef size k = problem.n_params, length = problem.block_rows, first = 0, n = 0, i, j
    cdef double* root = take(arena, problem.n_values * k)
    cdef double* influence = take(arena, problem.n_values * length)
    cdef int status = NO_MEMORY
    if not arena.failed:
        status = covariance_root(equations, problem, linear, True, root, request.threads)
    for j in range(request.n_wanted if status == OK else 0):
        request.errors[j] = NAN if linear.undetermined[j] or request.values[j] == INFINITY else 0
        for i in range(k):
            request.errors[j] = hypot(request.errors[j], root[j * k + i])
    if status != OK or request.fourths == NULL:
        return status
    fill(request.fourths, request.n_wanted, 0)
    while next_block(&first, &n, problem.rows.padded, length, request.threads):
        status = influence_values(equations, problem, linear, True, first, n, influence, request.threads)
        if status != OK:
            return status
        for j in range(request.n_wanted):
            for i in range(j * n, (j + 1) * n):
                influence[i] = ((influence[i] / request.errors[j]) ** 2) ** 2
        kernel.project(influence, n, request.n_wanted, problem.rows.counts + first, n, request.fourths)
    return INTERRUPTED if interrupted(request.threads) else OK


cdef int _bootstrap(Equations equations, const Problem* problem, const Linear* linear, const Request* request,
                    Arena* arena) noexcept nogil:
    cdef size n = problem.rows.n, batch = min(LANES * max(1, 8192 // n), request.n_resamples), first = 0, m = 0, b, j
    cdef uint64_t search_seed = ~request.bootstrap_seed
    cdef uint8_t* counts = <uint8_t*>take(arena, pieces(batch * n, 8))
    cdef Output out = Output(
        take(arena, batch * problem.n_values), take(arena, batch * problem.n_drift), <uint8_t*>take(arena, batch)
    )
    cdef bint lost
    cdef int status
    if arena.failed:
        return NO_MEMORY
    while next_block(&first, &m, request.n_resamples, batch, request.threads):
        memset(counts, 0, m * n)
        for b in range(m):
            if interrupted(request.threads):
                return INTERRUPTED
            kernel.draw_counts(random_bits(request.bootstrap_seed, first + b), 0, n, counts + b * n)
        if request.method == FRB or request.method == FIXED:
            status = one_step[uint8_t](
                equations, problem, linear, request.method == FRB, counts, m, out, request.threads
            )
        else:
            status = refit[uint8_t](
                equations, problem, &search_seed if request.method == FULL else NULL, first, counts, m, out,
                request.threads,
            )
        if status != OK:
            return status
        for b in range(m):
            for j in range(request.n_wanted):
                lost = linear.undetermined[j] or (
                    out.statuses[b] == SINGULAR and j < problem.n_drift and out.drift[b * problem.n_drift + j] != 0
                )
                request.replicates[(first + b) * request.n_wanted + j] = (
                    NAN if lost else out.values[b * problem.n_values + j]
                )
    return INTERRUPTED if interrupted(request.threads) else OK


cdef int analyse(Equations equations, const Data* data, const Request* request) noexcept nogil:
    """Returns the fit's status. Whatever could not be computed is NaN. A bootstrap needs unit counts."""
    cdef Problem measured = measure_problem(equations, data)
    cdef Arena arena = new_arena()
    cdef Linear linear
    fill(request.values, measured.n_values, NAN)
    fill(request.errors, request.n_wanted * (request.errors != NULL), NAN)
    fill(request.fourths, request.n_wanted * (request.fourths != NULL), NAN)
    fill(request.replicates, request.n_wanted * request.n_resamples, NAN)
    if data.n < 1:
        return TOO_FEW_ROWS
    cdef double* memory = take(&arena, problem_size(&measured))
    if arena.failed:
        return NO_MEMORY
    cdef Problem* problem = place_problem(equations, &measured, memory)
    cdef int status = equations.fit(problem, data, request.fit_seed, request.threads)
    if status > EXACT_FIT:
        return release(&arena, status)
    equations.report(problem, problem.theta, request.values, request.threads)
    if status == EXACT_FIT or (request.errors == NULL and request.n_resamples == 0):
        return release(&arena, status)
    cdef int trouble = linearise(equations, problem, True, &linear, request.threads, &arena)
    if trouble == OK and request.errors != NULL:
        trouble = _measure_errors(equations, problem, &linear, request, &arena)
    if trouble == OK and request.n_resamples > 0:
        trouble = _bootstrap(equations, problem, &linear, request, &arena)
    return release(&arena, max(status, trouble))


cdef Data _some_rows(Data data, size first, size stop) noexcept nogil:
    data.n = stop - first
    data.x += first * data.x_row * (data.x != NULL)
    data.y += first * data.y_row * (data.y != NULL)
    data.counts += first * (data.counts != NULL)
    data.precisions += first * (data.precisions != NULL)
    return data


def analyse_groups(Equations equations, Dataset dataset, const int64_t[:, ::1] spans, size n_wanted,
                   uint64_t fit_seed, size n_resamples, str method, const uint64_t[::1] bootstrap_seeds):
    """Group g is rows spans[g, 0] to spans[g, 1]. Gives the values, errors, fourth moments, statuses and replicates."""
    cdef size n_groups = spans.shape[0], n_values = measure_problem(equations, &dataset.data).n_values, g
    cdef double[:, ::1] values = np.empty((n_groups, n_values))
    cdef double[:, ::1] errors = np.empty((n_groups, n_wanted)), fourths = np.empty((n_groups, n_wanted))
    cdef double[:, :, ::1] replicates = np.empty((n_groups, n_resamples, n_wanted))
    cdef uint8_t[::1] statuses = np.empty(n_groups, np.uint8)
    cdef Call call = Call()
    cdef Request request = Request(
        fit_seed, 0, METHODS[method], n_resamples, n_wanted, NULL, NULL, NULL, NULL, call.threads
    )
    cdef Data data
    cdef int status = OK
    with nogil:
        for g in range(n_groups):
            data = _some_rows(dataset.data, spans[g, 0], spans[g, 1])
            request.values, request.errors, request.fourths = &values[g, 0], &errors[g, 0], &fourths[g, 0]
            request.replicates = &replicates[g, 0, 0] if n_resamples else NULL
            request.bootstrap_seed = bootstrap_seeds[g]
            statuses[g] = status = analyse(equations, &data, &request)
            if status == NO_MEMORY or interrupted(call.threads):
                break
    call.conclude(status)
    return values.base, errors.base, fourths.base, statuses.base, replicates.base
