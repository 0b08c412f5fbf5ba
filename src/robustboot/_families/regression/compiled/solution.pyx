"""The Python owner of a compiled regression fit: see robustboot._engine.RegressionSolution."""

import numpy as np

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from .design cimport Data, Design, exact_direction
from .equations cimport Terms, open_terms, row_terms
from .estimate cimport Fit, fit_data, fit_size, place_fit, refit, report, state_size, user_log_likelihood
from robustboot._kernels.isa cimport BLOCK, LANES, PAD, kernel, random_bits, size
from .linearise cimport Linear, covariance_root, linear_size, linearise, place_linear, row_scores, user_gram_root
from .one_step cimport one_step
from .passes cimport Solver, open_solver
from .scale cimport on_plane, rounding_noise
from robustboot._kernels.threads cimport ThreadPool, Threads, conclude, pool_for, current_threads, interrupted, needs_attending
from robustboot._kernels.types cimport (
    EXACT_FIT, NO_MEMORY, OBJECTIVE, OK, Arena, Criterion, Rows, align, check_memory, copy, count_t, load_counts,
    new_arena, pad, pieces, release, take,
)

from robustboot._families.regression.spec import Identification
from robustboot._solve.protocol import Replicates
from robustboot._kernels.parallel import attend


cdef void _read_criterion(given, Criterion* criterion) except *:
    loss, scale_loss, rule, shape, level, ceiling, spends_coefficients, _ = given
    criterion.loss.kind, criterion.loss.tuning, criterion.loss.second, criterion.loss.third = loss
    criterion.scale_loss.kind, criterion.scale_loss.tuning, criterion.scale_loss.second, criterion.scale_loss.third = scale_loss
    criterion.rule, criterion.shape, criterion.level, criterion.ceiling = rule, shape, level, ceiling
    criterion.spends_coefficients = spends_coefficients


cdef void read_spec(given, Spec* spec) except *:
    _, spec.min_rows, spec.n_candidates, spec.scale, spec.df, spec.vets_scale = given
    search, final, spec.from_median = given.search, given.final, given.from_median
    spec.searches, spec.has_final = search is not None, final is not None
    _read_criterion(search or final, &spec.search)
    _read_criterion(final or search, &spec.final)


cdef Data view_data(const double[:, :] x, const double[:] y, bint intercept, const double[::1] counts,
                    const double[::1] precisions) noexcept:
    cdef Data data
    data.x = data.counts = data.precisions = NULL
    data.y, data.y_row, data.n = &y[0], y.strides[0] // 8, y.shape[0]
    data.x_row, data.x_column, data.n_columns = x.strides[0] // 8, x.strides[1] // 8, x.shape[1]
    data.intercept = intercept
    if x.shape[1]:
        data.x = &x[0, 0]
    if counts is not None:
        data.counts = &counts[0]
    if precisions is not None:
        data.precisions = &precisions[0]
    return data


cdef double _pass_cost(size n, size p) noexcept:
    """Roughly, the multiplications in a pass over the rows and the algebra that follows it."""
    return (n + 4. * p) * ((p + 3.) * (p + 3) / 2 + 20)


cdef double _fit_cost(const Spec* spec, size n, size p) noexcept:
    return 50 * _pass_cost(n, p) + spec.n_candidates * _pass_cost(256, p)


cdef class Regression:
    """Never changes once made, so any number of threads may use it."""

    cdef Fit fit
    cdef double[::1] memory
    cdef readonly int status
    cdef readonly bytes dependent

    cdef void _allocate(self, size n, size p) except *:
        self.memory = np.empty(fit_size(n, p) + PAD)
        place_fit(&self.fit, align(&self.memory[0]), n, p)

    def __init__(self, const double[:, :] x, const double[:] y, bint intercept, const double[::1] counts,
                 const double[::1] precisions, spec, uint64_t seed, int workers):
        cdef size n = y.shape[0], p = x.shape[1] + intercept
        cdef Data data = view_data(x, y, intercept, counts, precisions)
        cdef bytearray dependent = bytearray(p)
        cdef uint8_t* marks = dependent
        read_spec(spec, &self.fit.spec)
        cdef double cost = _fit_cost(&self.fit.spec, n, p)
        if needs_attending(cost):
            attend(self.__init__, x, y, intercept, counts, precisions, spec, seed, workers)
            return
        self._allocate(n, p)
        cdef ThreadPool thread_pool = pool_for(cost, workers)
        with nogil:
            self.status = fit_data(&self.fit, &data, seed, thread_pool.threads, marks)
        thread_pool.close()
        conclude(thread_pool.threads, self.status)
        self.dependent = bytes(dependent)

    def __reduce__(self):
        cdef const Rows* rows = &self.fit.design.rows
        cdef size start = rows.z - &self.memory[0]
        return _restore, (
            (<char*>&self.fit)[:sizeof(Fit)], self.status,
            np.asarray(self.memory)[start:start + fit_size(rows.n, rows.p)],
        )

    @property
    def estimate(self):
        values = np.empty(self.fit.design.rows.p + 2)
        cdef double[::1] view = values
        report(&self.fit, self.fit.theta, &view[0])
        return values

    @property
    def n_iter(self):
        return self.fit.evidence.n_iter

    @property
    def evidence(self):
        return self.fit.evidence.n_starts, self.fit.evidence.runner_up

    @property
    def objective(self):
        return self.fit.theta[self.fit.design.rows.p + OBJECTIVE] * self.fit.design.scale_unit

    @property
    def log_likelihood(self):
        return user_log_likelihood(&self.fit)

    @property
    def continuous(self):
        return bytes([self.fit.design.continuous[j] != 0 for j in range(self.fit.design.rows.p)])

    @property
    def clipped(self):
        return self.fit.design.clipped

    @property
    def dominant_row(self):
        return self.fit.design.dominant_row

    def scaled_residuals(self):
        cdef const Rows* rows = &self.fit.design.rows
        cdef size i
        residuals = np.empty(rows.padded)
        cdef double[::1] view = residuals
        with nogil:
            kernel.residuals(rows.z, rows.stride, rows.p, self.fit.theta, rows.y, rows.padded, &view[0])
            for i in range(rows.n):  # NumPy would warn if a missing-value code overflowed
                view[i] *= self.fit.design.scale_unit
        return residuals[:rows.n]

    def weights(self):
        cdef const Rows* rows = &self.fit.design.rows
        weights = np.empty(rows.padded)
        cdef double[::1] view = weights
        cdef int status
        with nogil:
            status = _fill_weights(&self.fit, self.status, &view[0])
        check_memory(status)
        return weights[:rows.n]

    def centred_data(self):
        cdef const Design* design = &self.fit.design
        cdef size p = design.rows.p
        units = np.asarray(<double[:p + 1]>design.unit) * (design.scale_unit / design.unit[p])
        stored = np.asarray(<double[:p + 1, :design.rows.stride]>design.rows.z)[:, :design.rows.n].copy()
        if design.whitened:
            mixing = np.asarray(<double[:p, :p]>design.from_standard).T
            rounding, stored[:p] = 1e-14 * np.abs(mixing) @ np.abs(stored[:p]), mixing @ stored[:p]
            stored[:p][np.abs(stored[:p]) <= rounding] = 0  # so that a dummy's zeros come back as zeros
        stored *= units[:, None]
        return stored.T, np.array(<double[:p + 1]>design.centre)

    def linearise(self, bint correct_scale):
        return Linearised(self, correct_scale)

    def refit(self, const count_t[:, ::1] counts, seed, size first):
        cdef const Rows* rows = &self.fit.design.rows
        cdef size b
        if needs_attending(counts.shape[0] * _fit_cost(&self.fit.spec, rows.n, rows.p)):
            return attend(self.refit, counts.base, seed, first)
        values, statuses = np.empty((counts.shape[0], rows.p + 2)), np.empty(counts.shape[0], np.uint8)
        drift = np.zeros((counts.shape[0], rows.p))
        cdef double[:, ::1] replicates = values, drifts = drift
        cdef uint8_t[::1] outcomes = statuses
        cdef bint searches = seed is not None
        cdef uint64_t root = seed or 0, key
        cdef Arena arena = new_arena()
        cdef Solver solver
        cdef Threads threads = current_threads()
        with nogil:
            open_solver(&solver, &self.fit.design, rows, threads, &arena)
            solver.rows.counts = take(&arena, rows.padded)
            theta = take(&arena, state_size(rows.p) + rows.p)
            for b in range(0 if arena.failed else counts.shape[0]):
                if interrupted(threads):
                    break
                load_counts(&solver.rows, &counts[b, 0])
                key = random_bits(root, first + b)
                outcomes[b] = refit(
                    &self.fit, &solver, &key if searches else NULL, theta, &replicates[b, 0], &drifts[b, 0]
                )
                arena.failed |= outcomes[b] == NO_MEMORY
        conclude(threads, release(&arena, NO_MEMORY if arena.failed else OK))
        return Replicates(values, statuses, drift)


def _restore(bytes fit, int status, const double[::1] memory):
    cdef Regression regression = Regression.__new__(Regression)
    memcpy(&regression.fit, <const char*>fit, sizeof(Fit))
    regression.status, regression.dependent = status, b""
    regression._allocate(regression.fit.design.rows.n, regression.fit.design.rows.p)
    copy(regression.fit.design.rows.z, &memory[0], memory.shape[0])
    return regression


cdef int _fill_weights(const Fit* fit, int status, double* weights) noexcept nogil:
    """The latent weights; for an exact fit, one on the plane and zero off it."""
    cdef const Rows* rows = &fit.design.rows
    cdef size block, first, n, i
    cdef Arena arena = new_arena()
    cdef Terms terms
    cdef double* scratch = take(&arena, rows.p)
    cdef double noise
    if not open_terms(&terms, &arena):
        return release(&arena, NO_MEMORY)
    if status == EXACT_FIT:
        noise = rounding_noise(&fit.design, fit.theta, scratch)
        kernel.residuals(rows.z, rows.stride, rows.p, fit.theta, rows.y, rows.padded, weights)
        for i in range(rows.n):
            weights[i] = on_plane(rows, i, fit.theta, weights[i], noise, 16)
        return release(&arena, OK)
    for block in range(pieces(rows.padded, BLOCK)):
        first = block * BLOCK
        n = min(BLOCK, rows.padded - first)
        row_terms(fit, first, n, False, &terms)
        copy(weights + first, terms.weight, n)
    return release(&arena, OK)


cdef class Linearised:
    """See robustboot._engine.Linearisation."""

    cdef Regression regression
    cdef bint correct_scale
    cdef Linear linear
    cdef double[::1] memory

    def __init__(self, Regression regression, bint correct_scale):
        cdef size p = regression.fit.design.rows.p
        cdef int status
        cdef Threads threads = current_threads()
        if needs_attending(3 * _pass_cost(regression.fit.design.rows.n, p)):
            attend(self.__init__, regression, correct_scale)
            return
        self.regression, self.correct_scale = regression, correct_scale
        self.memory = np.empty(linear_size(p))
        place_linear(&self.linear, &self.memory[0], p)
        with nogil:
            status = linearise(&regression.fit, correct_scale, &self.linear, threads)
        conclude(threads, status)

    def __reduce__(self):
        return Linearised, (self.regression, self.correct_scale)

    @property
    def undetermined(self):
        return np.frombuffer(self.linear.undetermined[:self.regression.fit.design.rows.p + 2], np.bool_)

    def identification(self):
        cdef const Fit* fit = &self.regression.fit
        cdef size p = fit.design.rows.p
        root, drift = np.empty((p, p)), np.empty(p)
        cdef double[:, ::1] root_view = root
        cdef double[::1] drift_view = drift
        user_gram_root(fit, &self.linear, &root_view[0, 0])
        exact_direction(&fit.design, self.linear.drift, &drift_view[0])
        return Identification(
            root.T, np.array(<double[:p, :p]>self.linear.lone), np.array(<double[:p, :p]>self.linear.silent), drift
        )

    def root(self, bint adjusted):
        cdef size k = self.regression.fit.design.rows.p + 2
        cdef int status
        cdef Threads threads = current_threads()
        if needs_attending(2 * _pass_cost(self.regression.fit.design.rows.n, k)):
            return attend(self.root, adjusted)
        root = np.empty((k, k))
        cdef double[:, ::1] view = root
        with nogil:
            status = covariance_root(&self.regression.fit, &self.linear, adjusted, &view[0, 0], threads)
        conclude(threads, status)
        return root

    def influence(self, size start, size stop, bint adjusted):
        cdef const Fit* fit = &self.regression.fit
        cdef size k = fit.design.rows.p + 2, origin = start // PAD * PAD, width = pad(stop) - origin, block, first, n
        cdef Threads threads = current_threads()
        if needs_attending(3. * width * k * k / 2):
            return attend(self.influence, start, stop, adjusted)
        table = np.empty((k, width))
        cdef double[:, ::1] view = table
        cdef Arena arena = new_arena()
        cdef Terms terms
        with nogil:
            scores = take(&arena, k * BLOCK)
            for block in range(pieces(width if open_terms(&terms, &arena) else 0, BLOCK)):
                if interrupted(threads):
                    break
                first = block * BLOCK
                n = min(BLOCK, width - first)
                row_scores(fit, &self.linear, adjusted, origin + first, n, &terms, scores)
                kernel.product(self.linear.user_inverse, k, 1, k, k, scores, BLOCK, n, &view[0, first], width)
        conclude(threads, release(&arena, NO_MEMORY if arena.failed else OK))
        return table[:, start - origin:stop - origin]

    def one_step(self, const count_t[:, ::1] counts, bint corrected):
        cdef const Fit* fit = &self.regression.fit
        cdef size n_resamples = counts.shape[0]
        cdef int status
        cdef Threads threads = current_threads()
        if needs_attending(max(n_resamples, LANES) * _pass_cost(fit.design.rows.n, fit.design.rows.p)):
            return attend(self.one_step, counts.base, corrected)
        values, statuses = np.empty((n_resamples, fit.design.rows.p + 2)), np.empty(n_resamples, np.uint8)
        drift = np.zeros((n_resamples, fit.design.rows.p))
        cdef double[:, ::1] replicates = values, drifts = drift
        cdef uint8_t[::1] outcomes = statuses
        with nogil:
            status = one_step(
                fit, &self.linear, corrected, &counts[0, 0], n_resamples, &replicates[0, 0], &outcomes[0],
                &drifts[0, 0], threads,
            )
        conclude(threads, status)
        return Replicates(values, statuses, drift)
