"""k-means++ on counted rows, for a mixture's starts."""

from libc.math cimport INFINITY, log

from robustboot._kernels.isa cimport kernel, random_bits
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport copy, fill

from .components cimport TIED, diagonal_place, scatter_start

cdef enum:
    SEED_TRIALS = 3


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


cdef void assign(Clustering* clustering, const double* centre, double label) noexcept nogil:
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


cdef void add_centre(Clustering* clustering, bint greedy, uint64_t key, size j, double* centre,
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


cdef void seed_centres(Clustering* clustering, size k, bint greedy, uint64_t key, double* centres,
                       double* trial) noexcept nogil:
    cdef size d = clustering.rows.p, j
    _draw_row(clustering.rows, clustering.rows.counts, random_bits(key, 0), centres)
    for j in range(1, k):
        if interrupted(clustering.threads):
            return
        assign(clustering, centres + (j - 1) * d, j - 1)
        add_centre(clustering, greedy, key, j, centres + j * d, trial)


cdef void cluster(Clustering* clustering, const Layout* layout, size n_steps, double* theta,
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
            assign(clustering, centres + j * d, j)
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
