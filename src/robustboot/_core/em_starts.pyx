"""A mixture from scratch: EM from several k-means starts on a sample, and the best of them on all the rows."""

from libc.math cimport INFINITY, log

from .components cimport TIED, Layout, diagonal_place, scatter_start, sort_components
from .em cimport converge, open_stepper
from .isa cimport PAD, kernel, random_bits
from .subsets cimport sample_rows
from .team cimport Team, share
from .types cimport (
    COLLAPSED, INTERRUPTED, NO_MEMORY, OK, Arena, Rows, copy, fill, new_arena, release, take,
)

cdef enum:
    POOL_ROWS = 4096
    LLOYD_STEPS = 10
    SEED_TRIALS = 3
    ROUGH_ITER = 300

cdef double ROUGHLY = 1e-3


cdef struct Clustering:
    const Rows* rows
    double* nearest  # squared distance to the nearest centre
    double* label
    double* distance
    double* weight
    double* selection


cdef void _measure(Clustering* clustering, const double* centre) noexcept nogil:
    cdef const Rows* rows = clustering.rows
    cdef size a, i
    cdef const double* column
    cdef double* distance = clustering.distance
    cdef double middle
    fill(distance, rows.padded, 0)
    for a in range(rows.p):
        column, middle = rows.z + a * rows.stride, centre[a]
        for i in range(rows.padded):
            distance[i] += (column[i] - middle) * (column[i] - middle)


cdef void _assign(Clustering* clustering, const double* centre, double label) noexcept nogil:
    """Give this centre the rows that are nearer to it than to any before."""
    cdef size i
    cdef double* nearest = clustering.nearest
    cdef double* labels = clustering.label
    cdef const double* distance = clustering.distance
    if label == 0:
        fill(nearest, clustering.rows.padded, INFINITY)
    _measure(clustering, centre)
    for i in range(clustering.rows.padded):
        labels[i] = label if distance[i] < nearest[i] * (1 - 1e-12) else labels[i]
    for i in range(clustering.rows.padded):
        nearest[i] = min(nearest[i], distance[i])


cdef void _draw_row(const Rows* rows, const double* weight, uint64_t bits, double* centre) noexcept nogil:
    cdef double left = 0
    cdef size i = 0, a
    kernel.project(weight, 0, 1, rows.y, rows.padded, &left)
    left *= (bits >> 11) / 9007199254740992.
    while i + 1 < rows.n and left >= weight[i]:
        left -= weight[i]
        i += 1
    for a in range(rows.p):
        centre[a] = rows.z[a * rows.stride + i]


cdef double _far(Clustering* clustering) noexcept nogil:
    """A squared distance beyond which a row is an outlier to its centre."""
    cdef const Rows* rows = clustering.rows
    return 1e-12 + 25 * kernel.quantile(
        clustering.nearest, rows.counts, rows.padded, rows.total / 2, 0, clustering.selection
    )


cdef void _seed(Clustering* clustering, size k, bint greedy, uint64_t key, double* centres,
                double* trial) noexcept nogil:
    """k-means++: each centre is a row, drawn by its squared distance from the others.

    A greedy start keeps the best of a few draws. The other kind caps the distances, so outliers draw no centre.
    """
    cdef const Rows* rows = clustering.rows
    cdef size d = rows.p, j, attempt, i
    cdef double least, cost, cap
    _draw_row(rows, rows.counts, random_bits(key, 0), centres)
    for j in range(1, k):
        _assign(clustering, centres + (j - 1) * d, j - 1)
        cap, least = INFINITY if greedy else _far(clustering), INFINITY
        for i in range(rows.padded):
            clustering.weight[i] = rows.counts[i] * min(clustering.nearest[i], cap)
        for attempt in range(SEED_TRIALS if greedy else 1):
            _draw_row(rows, clustering.weight, random_bits(key, j * SEED_TRIALS + attempt), trial)
            _measure(clustering, trial)
            for i in range(rows.padded):
                clustering.distance[i] = min(clustering.distance[i], clustering.nearest[i])
            cost = 0
            kernel.project(clustering.distance, 0, 1, rows.counts, rows.padded, &cost)
            if cost < least * (1 - 1e-12):
                least = cost
                copy(centres + j * d, trial, d)


cdef void _cluster(Clustering* clustering, const Layout* layout, size n_steps, double* theta,
                   double* sums) noexcept nogil:
    """Lloyd's steps from the centres in `theta`, and round components about the last. A t model discounts
    far rows."""
    cdef const Rows* rows = clustering.rows
    cdef size k = layout.k, d = layout.d, j, a, i
    cdef double* centres = theta + layout.means
    cdef double* spreads = sums + d + 1
    cdef double far, pooled, variance
    cdef bint moved = True
    for _ in range(n_steps):
        if not moved:
            break
        moved = False
        for j in range(k):
            _assign(clustering, centres + j * d, j)
        far = _far(clustering) if layout.df > 0 else INFINITY
        for i in range(rows.padded):
            clustering.distance[i] = rows.counts[i] / max(1., clustering.nearest[i] / far)
        for j in range(k):
            for i in range(rows.padded):
                clustering.weight[i] = clustering.distance[i] * (clustering.label[i] == j)
            fill(sums, d + 1, 0)
            spreads[j] = 0
            kernel.project(rows.z, rows.stride, d + 1, clustering.weight, rows.padded, sums)
            kernel.project(clustering.nearest, 0, 1, clustering.weight, rows.padded, spreads + j)
            theta[j] = sums[d]
            for a in range(d if sums[d] > 0 else 0):
                moved |= centres[j * d + a] != sums[a] / sums[d]
                centres[j * d + a] = sums[a] / sums[d]
    pooled = 0
    for j in range(k):
        pooled += spreads[j] / rows.total
    fill(theta + layout.scatters, layout.dfs - layout.scatters, 0)
    for j in range(k):
        # One row's worth of the pooled variance, so that a cluster of tied rows does not start collapsed.
        variance = pooled if layout.covariance == TIED else (spreads[j] + pooled) / (theta[j] + 1)
        theta[j] = log(theta[j] + 1)
        for a in range(d):
            theta[scatter_start(layout, j) + diagonal_place(layout, a)] = log(variance / d + 1e-16)
    fill(theta + layout.dfs, layout.n_params - layout.dfs, log(layout.df))


cdef struct Contest:
    const Layout* layout
    Rows pool
    Team* team
    uint64_t seed
    int max_iter
    double* entries  # each start's theta, log likelihood, status and iterations


cdef int _run_start(void* job, size index) noexcept nogil:
    cdef Contest* contest = <Contest*>job
    cdef const Layout* layout = contest.layout
    cdef size n = contest.pool.padded
    cdef double* theta = contest.entries + index * (layout.n_params + 3)
    cdef double* outcome = theta + layout.n_params
    cdef Arena arena = new_arena()
    cdef Stepper stepper
    cdef Clustering clustering = Clustering(
        &contest.pool, take(&arena, n), take(&arena, n), take(&arena, n), take(&arena, n),
        take(&arena, 2 * (n + PAD)),
    )
    cdef double* scratch = take(&arena, layout.d + 1 + layout.k)
    if not open_stepper(&stepper, layout, &contest.pool, contest.team, &arena):
        return release(&arena, NO_MEMORY)
    fill(clustering.label, n, 0)
    _seed(&clustering, layout.k, index % 2 == 0, random_bits(contest.seed, 1 + index), theta + layout.means, scratch)
    # Lloyd's steps make starts alike, so half the starts take only one.
    _cluster(&clustering, layout, LLOYD_STEPS if index % 4 < 2 else 1, theta, scratch)
    fill(outcome, 3, 0)
    if contest.max_iter:
        outcome[1] = converge(&stepper, theta, ROUGHLY, contest.max_iter, outcome)
    outcome[2] = stepper.n_iter
    return release(&arena, OK)


cdef double* _leader(double* entries, size n_starts, size n_params) noexcept nogil:
    """The entry of highest likelihood, but a collapsed one only if there is no other."""
    cdef double* best = entries + n_params
    cdef double* other
    cdef size index
    for index in range(1, n_starts):
        other = entries + index * (n_params + 3) + n_params
        if (other[1] == COLLAPSED) == (best[1] == COLLAPSED):
            best = other if other[0] > best[0] else best
        elif best[1] == COLLAPSED:
            best = other
    return best - n_params


cdef int best_of_starts(Stepper* stepper, size n_starts, uint64_t seed, double tolerance, int max_iter,
                        double* theta, double* log_likelihood) noexcept nogil:
    cdef const Layout* layout = stepper.layout
    cdef size n = layout.n_params, index
    cdef Arena arena = new_arena()
    cdef Contest contest
    cdef double* best = NULL
    cdef int status
    if layout.k == 1:  # one maximum, and the data are already centred and scaled by medians
        fill(theta, layout.dfs, 0)
        fill(theta + layout.dfs, layout.free_df, log(layout.df))
        return converge(stepper, theta, tolerance, max_iter, log_likelihood)
    contest.layout, contest.team, contest.seed = layout, stepper.team, seed
    contest.max_iter = min(max_iter, ROUGH_ITER) if n_starts > 1 else 0
    contest.entries = take(&arena, n_starts * (n + 3))
    if not sample_rows(&stepper.rows, max(POOL_ROWS, 20 * n), random_bits(seed, 0), &contest.pool, &arena):
        return release(&arena, NO_MEMORY)
    status = share(stepper.team, _run_start, &contest, n_starts)
    if status != OK:
        return release(&arena, status)
    for index in range(n_starts):
        stepper.n_iter += <int>contest.entries[index * (n + 3) + n + 2]
    for index in range(n_starts):
        best = _leader(contest.entries, n_starts, n)
        if index and best[n + 1] == COLLAPSED:
            break
        best[n + 1] = status = converge(stepper, best, tolerance, max_iter, best + n)
        if status != COLLAPSED:
            break
    if status != INTERRUPTED:
        best = _leader(contest.entries, n_starts, n) if status == COLLAPSED else best
        copy(theta, best, n)
        log_likelihood[0] = best[n]
        sort_components(layout, theta)
    return release(&arena, status)
