"""A mixture's parameters, and its M step.

They are held free of constraints, so that an extrapolated or corrected point is still a valid mixture.
`scratch` is always 2 d^2 doubles.
"""

from libc.math cimport INFINITY, M_PI, exp, fabs, log, sqrt

from robustboot._kernels.dense cimport whitener
from robustboot._kernels.student cimport log_constant, max_df
from robustboot._kernels.types cimport copy, dot, fill

# Floors on a conditional variance: against the component's own variance, and the data's squared spread.
cdef double RELATIVE_FLOOR = 1e-11
cdef double FLOOR = 1e-18
cdef double MIN_SHARE = 1e-12
cdef double MIN_DF = 0.1  # robustboot._solve.student.MIN_FREE_DF


cdef Layout lay_out(size k, size d, int covariance, double df, bint free_df) noexcept nogil:
    cdef size n_scatter = triangle(d) if covariance <= TIED else d if covariance == DIAG else 1
    cdef size dfs = k + k * d + n_scatter * (1 if covariance == TIED else k)
    return Layout(
        k, d, covariance, df, free_df, k, k + k * d, dfs, dfs + k * free_df, n_scatter, triangle(d + 1) + N_EXTRA
    )


cdef inline double _df(const Layout* layout, const double* theta, size j) noexcept nogil:
    return exp(theta[layout.dfs + j]) if layout.free_df else layout.df


cdef double _log_total(const double* logs, size k) noexcept nogil:
    cdef double most = logs[0], total = 0
    cdef size j
    for j in range(k):
        most = max(most, logs[j])
    for j in range(k):
        total += exp(logs[j] - most)
    return most + log(total)


cdef void _factor(const Layout* layout, const double* scatter, double* factor) noexcept nogil:
    cdef size d = layout.d, a, b
    for a in range(d):
        factor[a * d + a] = exp(-scatter[diagonal_place(layout, a)])
        for b in range(a):
            factor[b * d + a] = scatter[triangle(a) + b] if layout.covariance <= TIED else 0


cdef void set_density(Component* component, const double* factor, size d, double log_proportion, double df,
                      double* lower) noexcept nogil:
    cdef size a
    whitener(factor, d, lower)
    component.whitener, component.df = lower, df
    component.offset = log_proportion - d * log(2 * M_PI) / 2 + (log_constant(df, d).value if df > 0 else 0)
    for a in range(d):
        component.offset += log(lower[a * d + a])


cdef void unpack(const Layout* layout, const double* theta, Component* components, double* whiteners,
                 double* scratch) noexcept nogil:
    cdef size d = layout.d, j
    cdef double log_total = _log_total(theta, layout.k)
    for j in range(layout.k):
        _factor(layout, theta + scatter_start(layout, j), scratch)
        components[j].mean, components[j].diagonal = theta + layout.means + j * d, layout.covariance > TIED
        set_density(components + j, scratch, d, theta[j] - log_total, _df(layout, theta, j), whiteners + j * d * d)


cdef void pool_scatters(const Layout* layout, const double* theta, double* scatter, double* lower,
                        double* scratch) noexcept nogil:
    """The components' mean log D and L, which one wide component cannot swamp, and the whitener for them."""
    cdef size j, a
    cdef double log_total = _log_total(theta, layout.k), proportion
    fill(scatter, layout.n_scatter, 0)
    for j in range(layout.k):
        proportion = exp(theta[j] - log_total)
        for a in range(layout.n_scatter):
            scatter[a] += proportion * theta[scatter_start(layout, j) + a]
    _factor(layout, scatter, scratch)
    whitener(scratch, layout.d, lower)


cdef double natural_units(const Layout* layout, const double* theta, const Component* components,
                          double* units) noexcept nogil:
    """For each parameter, the change that moves a component by about its own width.

    Returns the rounding error of an EM step in these units, which grows as a component's columns near collinearity.
    """
    cdef size d = layout.d, j, a, b
    cdef const double* lower
    cdef double precision, condition = 100
    fill(units, layout.n_params, 1)
    for j in range(layout.k):
        lower = components[j].whitener
        for a in range(d):
            precision = 0
            for b in range(a, d):
                precision += lower[b * d + a] ** 2
            units[layout.means + j * d + a] = 1 / sqrt(precision)
            condition = max(condition, precision / lower[a * d + a] ** 2)
            for b in range(a if layout.covariance <= TIED else 0):
                units[scatter_start(layout, j) + triangle(a) + b] = lower[b * d + b] / sqrt(precision)
        if layout.free_df:  # a large df matters only through its inverse
            units[layout.dfs + j] = max(1., components[j].df / 100)
    for j in range(layout.n_params):
        units[j] = max(units[j], 1e-4 * fabs(theta[j]))  # or rounding would never settle
    return 1e-15 * condition


cdef bint _store_covariance(const Layout* layout, double* matrix, double divisor, double* scatter) noexcept nogil:
    """Write a packed triangle, over `divisor`, in its constrained form; say whether it met the floor."""
    cdef size d = layout.d, a, b, m
    cdef double pivot, floor, trace = 0
    cdef bint floored = False
    cdef double* row
    for a in range(d):
        trace += matrix[triangle(a) + a]
    for a in range(d):
        row = matrix + triangle(a)
        pivot = trace / d if layout.covariance == SPHERICAL else row[a]
        floor = max(FLOOR * divisor, RELATIVE_FLOOR * pivot)
        for b in range(a if layout.covariance <= TIED else 0):
            for m in range(b):
                row[b] -= row[m] * scatter[triangle(b) + m]
            scatter[triangle(a) + b] = row[b] / matrix[triangle(b) + b]
            pivot -= row[b] * scatter[triangle(a) + b]
        floored |= not pivot > floor
        row[a] = pivot if pivot > floor else floor
        scatter[diagonal_place(layout, a)] = log(row[a] / divisor)
    return floored


cdef double _next_log_df(double log_df, size d, double share, double score, double curvature) noexcept nogil:
    """A scoring step on the likelihood itself; EM's own step in df all but stops as df grows."""
    cdef double df = exp(log_df)
    if df > 2 * max_df():  # moved to the normal limit for good
        return log_df
    constant = log_constant(df, d)
    cdef double information = (
        constant.first + d / 2. - constant.second - df * d * (df + d + 4) / (2 * (df + d) * (df + d + 2))
    )
    log_df += max(-1., min(1., score / max(curvature, share * information)))
    return max(log(MIN_DF), min(log(max_df()), log_df))


cdef bint maximise(const Layout* layout, const double* theta, const double* sums, bint expanded, double* scratch,
                   double* out) noexcept nogil:
    """The M step. Returns whether a component has collapsed.

    If `expanded`, a t covariance is divided by the sum of the weights, not of the counts: the same fixed
    point, reached sooner (Kent, Tyler and Vardi 1994).
    """
    cdef size d = layout.d, last = triangle(d), extra = triangle(d + 1), j, a, b
    cdef double total = 0, share, weight
    cdef double min_share = 0.5 + (d if layout.covariance == FULL else 1)
    cdef double* shift = scratch + last
    cdef const double* own
    cdef bint collapsed = False
    if layout.covariance == TIED and layout.df == 0:  # it may be one far row, which a t component's tails must absorb
        min_share = 0.5
    for j in range(layout.k):
        total += sums[j * layout.n_sums + extra + SHARE]
    copy(out, theta, layout.n_params)
    fill(scratch, last, 0)
    for j in range(layout.k):
        own = sums + j * layout.n_sums
        share, weight = own[extra + SHARE], own[extra - 1]
        collapsed |= not share >= min_share
        out[j] = log(max(share / total, MIN_SHARE))
        if not (share > MIN_SHARE * total and weight > 0):
            continue
        for a in range(d):
            shift[a] = own[last + a] / weight
            out[layout.means + j * d + a] += shift[a]
            for b in range(a + 1):
                scratch[triangle(a) + b] += own[triangle(a) + b] - shift[a] * shift[b] * weight
        if layout.covariance != TIED:
            share = weight if expanded else share
            collapsed |= _store_covariance(layout, scratch, share, out + scatter_start(layout, j))
            fill(scratch, last, 0)
        if layout.free_df:
            out[layout.dfs + j] = _next_log_df(
                theta[layout.dfs + j], d, own[extra + SHARE], own[extra + DF_SCORE],
                own[extra + DF_CURVATURE],
            )
    if layout.covariance == TIED:
        collapsed |= _store_covariance(layout, scratch, total, out + layout.scatters)
    return collapsed


cdef bint has_shrunk(const Layout* layout, const double* before, const double* after) noexcept nogil:
    """Whether a conditional variance has fallen a hundredfold."""
    cdef size j, a, place
    for j in range(layout.k):
        for a in range(layout.d):
            place = scatter_start(layout, j) + diagonal_place(layout, a)
            if after[place] < before[place] - log(100):
                return True
    return False


cdef void describe(const Layout* layout, const double* theta, const double* centre, const double* unit,
                   double* values) noexcept nogil:
    """The values that the user sees, in the user's units. A lone component has no proportion."""
    cdef size k = layout.k, d = layout.d, j, a, b
    cdef double log_total = _log_total(theta, k), deviation, root
    cdef const double* scatter
    for j in range(k if k > 1 else 0):
        values[j] = exp(theta[j] - log_total)
    values += k if k > 1 else 0
    for j in range(k * d):
        values[j] = centre[j % d] + unit[j % d] * theta[layout.means + j]
    values += k * d
    for j in range(1 if layout.covariance == TIED else k):
        scatter = theta + scatter_start(layout, j)
        for b in range(d):  # first the covariance's root, which is then squared in place
            deviation = exp(scatter[diagonal_place(layout, b)] / 2)
            root = deviation * unit[b]
            values[diagonal_place(layout, b)] = root if layout.covariance <= TIED else root * root
            for a in range(b + 1, d if layout.covariance <= TIED else 0):
                values[triangle(a) + b] = scatter[triangle(a) + b] * deviation * unit[a]
        for a in reversed(range(d if layout.covariance <= TIED else 0)):
            for b in reversed(range(a + 1)):
                values[triangle(a) + b] = dot(values + triangle(a), values + triangle(b), b + 1)
        values += layout.n_scatter
    for j in range(k * layout.free_df):
        values[j] = _df(layout, theta, j) if _df(layout, theta, j) < 2 * max_df() else INFINITY


cdef inline void _swap(double* first, double* second, size n) noexcept nogil:
    cdef size i
    for i in range(n):
        first[i], second[i] = second[i], first[i]


cdef void sort_components(const Layout* layout, double* theta) noexcept nogil:
    """By the first coordinate of their means."""
    cdef size d = layout.d, i, j
    cdef double* means = theta + layout.means
    for i in range(layout.k):
        for j in range(i + 1, layout.k):
            if means[j * d] < means[i * d]:
                _swap(theta + i, theta + j, 1)
                _swap(means + i * d, means + j * d, d)
                _swap(theta + scatter_start(layout, i), theta + scatter_start(layout, j), layout.n_scatter)
                _swap(theta + layout.dfs + i, theta + layout.dfs + j, layout.free_df)
