"""A mixture's starts, each iterated roughly on the work's rows.

Half are k-means. The rest come in rounds that build on the leader so far, in the metric of its pooled covariance:
k-means again, or the leader itself with a component that it can spare moved elsewhere.
"""

from libc.math cimport INFINITY, fabs, log

from robustboot._kernels.isa cimport BLOCK, PAD, kernel, random_bits
from robustboot._kernels.threads cimport alone, interrupted, next_block, run_tasks
from robustboot._kernels.types cimport (
    COLLAPSED, INTERRUPTED, NO_MEMORY, OK, copy, dot, fill, new_arena, pad, place_rows, release, rows_size, take,
)
from robustboot._solve.compiled.multistart cimport best_of, solve_from
from robustboot._solve.compiled.protocol cimport Equations, Problem, open_work, outcome, state_size

from .components cimport TIED, diagonal_place, pool_scatters, scatter_start, sort_components, unpack
from .em cimport Stepper, expect

cdef enum:
    SEED_TRIALS = 3
    LLOYD_STEPS = 10
    ROUGH_ITER = 300
    ROUND = 4

cdef double ROUGH_TOLERANCE = 1e-3


cdef struct Clustering:
    const Rows* rows
    double* nearest  # squared distance to the nearest centre
    double* label
    double* distance
    double* weight
    double* selection
    Threads threads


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


cdef void _add_centre(Clustering* clustering, bint greedy, uint64_t key, size j, double* centre,
                      double* trial) noexcept nogil:
    """k-means++: a row, drawn by its squared distance from the centres assigned so far.

    A greedy start keeps the best of a few draws. The other kind caps the distances, so outliers draw no centre.
    """
    cdef const Rows* rows = clustering.rows
    cdef size attempt, i
    cdef double least = INFINITY, cost, cap = INFINITY if greedy else _far(clustering)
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
            copy(centre, trial, rows.p)


cdef void _seed_centres(Clustering* clustering, size k, bint greedy, uint64_t key, double* centres,
                        double* trial) noexcept nogil:
    cdef size d = clustering.rows.p, j
    _draw_row(clustering.rows, clustering.rows.counts, random_bits(key, 0), centres)
    for j in range(1, k):
        if interrupted(clustering.threads):
            return
        _assign(clustering, centres + (j - 1) * d, j - 1)
        _add_centre(clustering, greedy, key, j, centres + j * d, trial)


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
            if interrupted(clustering.threads):
                return
            _assign(clustering, centres + j * d, j)
        far = _far(clustering) if layout.df > 0 else INFINITY
        for i in range(rows.padded):
            clustering.distance[i] = rows.counts[i] / max(1., clustering.nearest[i] / far)
        for j in range(k):
            if interrupted(clustering.threads):
                return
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


cdef struct Rounds:
    const Problem* problem
    const Layout* layout
    Rows pool
    Threads threads
    uint64_t seed
    int max_iter
    double* states
    double* n_iters  # of each start
    size first  # the start that opens this round
    # What a round builds on, unless `leader` is NULL.
    const double* leader
    double* scatter  # pooled
    double* whitener
    Rows whitened
    double* worth  # the log likelihood that would go with each component's density


cdef void _weigh_components(Rounds* rounds, Stepper* stepper) noexcept nogil:
    cdef const Rows* pool = &rounds.pool
    cdef size k = rounds.layout.k, first = 0, n = 0, j, i
    cdef double rest
    fill(rounds.worth, k, 0)
    unpack(rounds.layout, rounds.leader, stepper.components, stepper.whiteners, stepper.scratch)
    while next_block(&first, &n, pool.n, BLOCK, rounds.threads):
        expect(stepper, pool.counts, first, pad(n))
        for j in range(k):
            for i in range(n):
                rest = 1 - stepper.share[j * BLOCK + i] / pool.counts[first + i]
                rounds.worth[j] -= pool.counts[first + i] * log(max(rest, 1e-8))


cdef void _follow(Rounds* rounds, double* leader, Stepper* stepper) noexcept nogil:
    cdef const Layout* layout = rounds.layout
    cdef const Rows* pool = &rounds.pool
    cdef size d = layout.d, a, b, i
    cdef double* column
    cdef double entry
    rounds.leader = NULL if leader == NULL or outcome(rounds.problem, leader).status == COLLAPSED else leader
    if rounds.leader == NULL:
        return
    sort_components(layout, leader)
    pool_scatters(layout, leader, rounds.scatter, rounds.whitener, stepper.scratch)
    for a in range(d):
        if interrupted(rounds.threads):
            return
        column = rounds.whitened.z + a * pool.stride
        fill(column, pool.stride, 0)
        for b in range(a + 1):
            entry = rounds.whitener[a * d + b]
            for i in range(pool.n):
                column[i] += entry * pool.z[b * pool.stride + i]
    _weigh_components(rounds, stepper)


cdef void _colour(const double* whitener, size d, double* point) noexcept nogil:
    """Undo the whitening."""
    cdef size a
    for a in range(d):
        point[a] = (point[a] - dot(whitener + a * d, point, a)) / whitener[a * d + a]


cdef void _leave_metric(const Rounds* rounds, double* theta) noexcept nogil:
    """Round components of the whitened rows, as components of the rows themselves."""
    cdef const Layout* layout = rounds.layout
    cdef size j, a
    for j in range(layout.k):
        _colour(rounds.whitener, layout.d, theta + layout.means + j * layout.d)
    for a in range(layout.dfs - layout.scatters):
        theta[layout.scatters + a] += rounds.scatter[a % layout.n_scatter]


cdef size _ranked(const double* worth, size k, size rank) noexcept nogil:
    cdef size j, other, n_below
    for j in range(k):
        n_below = 0
        for other in range(k):
            n_below += worth[other] < worth[j] or (worth[other] == worth[j] and other < j)
        if n_below == rank:
            return j
    return 0


cdef void _relocate(const Rounds* rounds, Clustering* clustering, size rank, bint greedy, uint64_t key,
                    double* theta, double* point) noexcept nogil:
    """The leader, with the component of this rank in worth moved to where rows lie far from every mean."""
    cdef const Layout* layout = rounds.layout
    cdef size d = layout.d, moved = _ranked(rounds.worth, layout.k, rank), j, a
    cdef double* means = theta + layout.means
    copy(theta, rounds.leader, layout.n_params)
    for j in range(layout.k):
        if interrupted(rounds.threads):
            return
        for a in range(d):
            point[a] = dot(rounds.whitener + a * d, means + j * d, a + 1)
        _assign(clustering, point, j)
    _add_centre(clustering, greedy, key, 0, means + moved * d, point)
    _colour(rounds.whitener, d, means + moved * d)
    theta[moved] = -log(layout.k)
    copy(theta + scatter_start(layout, moved), rounds.scatter, layout.n_scatter)
    fill(theta + layout.dfs, layout.n_params - layout.dfs, log(layout.df))


cdef int _run_start(void* job, size place) noexcept nogil:
    cdef Rounds* rounds = <Rounds*>job
    cdef const Layout* layout = rounds.layout
    cdef size n = rounds.pool.padded, index = rounds.first + place
    cdef bint follows = rounds.leader != NULL, greedy = index % 2 == 0
    cdef uint64_t key = random_bits(rounds.seed, 1 + index)
    cdef double* theta = rounds.states + index * state_size(rounds.problem)
    cdef Arena arena = new_arena()
    cdef Work work
    cdef const Rows* rows = &rounds.whitened if follows else &rounds.pool
    cdef Clustering clustering = Clustering(
        rows, take(&arena, n), take(&arena, n), take(&arena, n), take(&arena, n), take(&arena, 2 * (n + PAD)),
        rounds.threads,
    )
    cdef double* scratch = take(&arena, layout.d + 1 + layout.k)
    if not open_work(&work, rounds.problem, &rounds.pool, NULL, alone(rounds.threads), &arena):
        return release(&arena, NO_MEMORY)
    fill(clustering.label, n, 0)
    if follows and index % 4 >= 2:
        _relocate(rounds, &clustering, index // 4 % min(layout.k, 3), greedy, key, theta, scratch)
    else:
        _seed_centres(&clustering, layout.k, greedy, key, theta + layout.means, scratch)
        # Lloyd's steps make starts alike, so half the starts take only one.
        _cluster(&clustering, layout, LLOYD_STEPS if index % 4 < 2 else 1, theta, scratch)
        if follows:
            _leave_metric(rounds, theta)
    if interrupted(rounds.threads):
        return release(&arena, INTERRUPTED)
    work.max_iter = rounds.max_iter
    if work.max_iter and solve_from(<Equations>rounds.problem.equations, &work, theta, ROUGH_TOLERANCE) == NO_MEMORY:
        return release(&arena, NO_MEMORY)
    rounds.n_iters[index] = work.n_iter
    return release(&arena, OK)


cdef int propose_starts(Work* work, size n_starts, uint64_t seed, Candidates* candidates, Arena* arena) noexcept nogil:
    cdef Stepper* stepper = <Stepper*>work.own
    cdef const Layout* layout = stepper.layout
    cdef size n = work.rows.n, width = state_size(work.problem), n_round = (n_starts + 1) // 2, index
    cdef Rounds rounds = Rounds(
        work.problem, layout, work.rows, work.threads, seed, min(work.max_iter, ROUGH_ITER) if n_starts > 1 else 0,
        take(arena, n_starts * width), take(arena, n_starts), 0, NULL, take(arena, layout.n_scatter),
        take(arena, layout.d * layout.d), work.rows, take(arena, layout.k),
    )
    cdef double* memory = take(arena, rows_size(n, layout.d))
    if arena.failed:
        return NO_MEMORY
    copy(memory, work.rows.z, rows_size(n, layout.d))
    place_rows(&rounds.whitened, memory, n, layout.d)
    fill(rounds.states, n_starts * width, 0)
    cdef int status = run_tasks(work.threads, _run_start, &rounds, n_round)
    candidates[0] = Candidates(rounds.states, n_round)
    while status == OK and candidates.n < n_starts:
        _follow(&rounds, best_of(work.problem, candidates[0]), stepper)
        rounds.first, n_round = candidates.n, min(ROUND, n_starts - candidates.n)
        status = run_tasks(work.threads, _run_start, &rounds, n_round)
        candidates.n += n_round
    for index in range(n_starts if status == OK else 0):
        work.n_iter += <int>rounds.n_iters[index]
    return status


cdef int _start_at_medians(const Layout* layout, const Rows* rows, double* theta, Threads threads) noexcept nogil:
    """One component, at the medians of these very rows and as wide as their median absolute deviations."""
    cdef Arena arena = new_arena()
    cdef double* sizes = take(&arena, 3 * (rows.padded + PAD))
    cdef double* selection = sizes + rows.padded
    cdef const double* column
    cdef double centre, spread
    cdef size a, i
    if arena.failed:
        return NO_MEMORY
    for a in range(layout.d):
        if interrupted(threads):
            break
        column = rows.z + a * rows.stride
        centre = theta[layout.means + a] = kernel.quantile(column, rows.counts, rows.padded, rows.total / 2, 0, sizes)
        for i in range(rows.padded):
            sizes[i] = fabs(column[i] - centre)
        spread = kernel.quantile(sizes, rows.counts, rows.padded, rows.total / 2, 0, selection)
        theta[layout.scatters + diagonal_place(layout, a)] = 2 * log(spread) if spread > 1e-9 else 0
    return release(&arena, OK)


cdef int start_alone(const Layout* layout, const Rows* rows, double* theta, Threads threads) noexcept nogil:
    """Of one component. From one degree of freedom up there is one maximum, and any start will do."""
    fill(theta + layout.dfs, layout.n_params - layout.dfs, log(layout.df))
    return _start_at_medians(layout, rows, theta, threads) if layout.free_df or 0 < layout.df < 1 else OK
