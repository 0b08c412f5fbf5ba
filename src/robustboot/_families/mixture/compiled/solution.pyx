"""The Python owner of a compiled mixture fit: see robustboot._engine.MixtureSolution."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, log
from libc.stdint cimport uint8_t, uint64_t

from robustboot._kernels.columns cimport farthest, locate
from .components cimport (
    FULL, SPHERICAL, Layout, describe, diagonal_place, has_shrunk, lay_out, maximise, scatter_start, set_density,
    unpack,
)
from robustboot._kernels.dense cimport factorise, multiply
from .em cimport Stepper, component_terms, converge, expect, open_stepper, step_once, sum_statistics
from .starts cimport best_of_starts
from robustboot._kernels.isa cimport BLOCK, LANES, PAD, kernel, random_bits, size
from robustboot._kernels.threads cimport ThreadPool, Threads, conclude, pool_for, current_threads, interrupted, needs_attending
from robustboot._kernels.types cimport (
    COLLAPSED, INTERRUPTED, NO_MEMORY, OK, Arena, Rows, align, check_memory, clear_padding, copy, count_t, fill,
    load_counts, new_arena, pad, pieces, place_rows, release, rows_size, take,
)

from robustboot._solve.protocol import Replicates
from robustboot._kernels.parallel import attend
from .linearise import MixtureLinearised

cdef double TOLERANCE = 1e-9


cdef void _read(Rows* rows, const double[:, :] x, size first, size n) noexcept nogil:
    kernel.to_columns(&x[first, 0], x.strides[0] // 8, x.strides[1] // 8, n, rows.p, rows.z, rows.stride)


cdef void _standardise(Rows* rows, bint equal_counts, bint one_unit, double* centre, double* unit,
                       double* scratch, Threads threads) noexcept nogil:
    cdef size a
    cdef double largest = 0, largest_continuous = 0
    clear_padding(rows)
    for a in range(rows.p):
        if interrupted(threads):
            return
        found = locate(rows, rows.z + a * rows.stride, equal_counts, True, scratch)
        centre[a], unit[a], largest = found.centre, found.unit, max(largest, found.unit)
        largest_continuous = max(largest_continuous, found.unit * found.continuous)
    for a in range(rows.p):
        unit[a] = (largest_continuous or largest) if one_unit else unit[a]
        kernel.standardise(rows.z + a * rows.stride, centre[a], unit[a], farthest(), NULL, rows.padded)
    clear_padding(rows)


cdef double _pass_cost(size n, size k, size d) noexcept:
    """Roughly, the multiplications in a step of EM."""
    return <double>n * k * ((d + 3) ** 2 + 30)


cdef double _fit_cost(spec, size n, size d) except -1:
    """Generous, since EM can creep for thousands of steps."""
    return 1000 * _pass_cost(n + spec.n_starts * min(n, 4096) // 3, spec.n_components, d)


cdef class _Work:
    """A stepper whose scratch lasts as long as this object."""

    cdef Arena arena
    cdef Stepper stepper

    def __cinit__(self):
        self.arena = new_arena()

    def __dealloc__(self):
        release(&self.arena, OK)

    cdef double* borrow(self, size n) except NULL:
        cdef double* memory = take(&self.arena, n)
        check_memory(NO_MEMORY if self.arena.failed else OK)
        return memory


cdef _Work _open(const Layout* layout, const Rows* rows):
    cdef _Work work = _Work()
    check_memory(OK if open_stepper(&work.stepper, layout, rows, current_threads(), &work.arena) else NO_MEMORY)
    return work


cdef class Mixture:
    """Never changes once made, so any number of threads may use it."""

    cdef Layout layout
    cdef Rows rows  # a mixture has no response, so `y` holds ones: the counts of a pass that must ignore counts
    cdef double[::1] memory  # the rows, then these three
    cdef double* centre
    cdef double* unit
    cdef double* fitted
    cdef readonly object spec
    cdef readonly int status, n_iter
    cdef readonly double log_likelihood

    cdef size _allocate(self, spec, size n, size d) except -1:
        self.spec = spec
        self.layout = lay_out(spec.n_components, d, spec.covariance, spec.df, spec.free_df)
        cdef size used = rows_size(n, d) + 2 * d + self.layout.n_params
        self.memory = np.empty(used + PAD)
        place_rows(&self.rows, align(&self.memory[0]), n, d)
        self.centre = self.rows.z + rows_size(n, d)
        self.unit, self.fitted = self.centre + d, self.centre + 2 * d
        return used

    def __init__(self, const double[:, :] x, const double[::1] counts, spec, uint64_t seed, int workers):
        cdef size n = x.shape[0], d = x.shape[1], n_starts = spec.n_starts, a
        cdef int max_iter = spec.max_iter
        cdef double cost = _fit_cost(spec, n, d)
        if needs_attending(cost):
            attend(self.__init__, x, counts, spec, seed, workers)
            return
        self._allocate(spec, n, d)
        fill(self.rows.y, n, 1)
        fill(self.rows.leverage, n, 0)
        if counts is None:
            load_counts(&self.rows, self.rows.y)
        else:
            load_counts(&self.rows, &counts[0])
        cdef _Work work = _open(&self.layout, &self.rows)
        cdef double* scratch = work.borrow(3 * (self.rows.padded + PAD))
        cdef bint equal_counts = counts is None, one_unit = self.layout.covariance == SPHERICAL
        cdef ThreadPool thread_pool = pool_for(cost, workers)
        work.stepper.threads = thread_pool.threads
        with nogil:
            _read(&self.rows, x, 0, n)
            _standardise(&self.rows, equal_counts, one_unit, self.centre, self.unit, scratch, thread_pool.threads)
            self.status = INTERRUPTED if interrupted(thread_pool.threads) else best_of_starts(
                &work.stepper, n_starts, seed, TOLERANCE / 100, max_iter, self.fitted, &self.log_likelihood
            )
            if OK < self.status < NO_MEMORY:  # else the last pass was at the estimate, to rounding
                self.log_likelihood = sum_statistics(&work.stepper, self.fitted)
            for a in range(d):
                self.log_likelihood -= self.rows.total * log(self.unit[a])
        thread_pool.close()
        conclude(thread_pool.threads, self.status)
        self.n_iter = work.stepper.n_iter

    def __reduce__(self):
        cdef size start = self.rows.z - &self.memory[0]
        return _restore, (
            self.spec, self.rows.n, self.rows.p, self.rows.total, self.status, self.n_iter, self.log_likelihood,
            np.asarray(self.memory)[start:start + self.memory.shape[0] - PAD],
        )

    @property
    def out_of_range(self):
        cdef const Layout* layout = &self.layout
        cdef size j, a
        cdef double log_variance
        for a in range(layout.d):
            for j in range(layout.k):
                log_variance = self.fitted[scatter_start(layout, j) + diagonal_place(layout, a)]
                if not (fabs(self.fitted[layout.means + j * layout.d + a]) < 1e80 and log_variance < log(1e160)
                        and fabs(log_variance + 2 * log(self.unit[a])) < log(1e280)):
                    return a
        return -1

    @property
    def theta(self):
        return np.array(<double[:self.layout.n_params]>self.fitted)

    @property
    def counts(self):
        return np.array(<double[:self.rows.n]>self.rows.counts)

    @property
    def estimate(self):
        return self.describe(self.theta[None])[0]

    def describe(self, const double[:, ::1] thetas):
        """The user's values for each theta."""
        cdef size b
        values = np.empty((thetas.shape[0], self.layout.n_params - (self.layout.k == 1)))
        cdef double[:, ::1] view = values
        cdef double[::1] scratch = np.empty(2 * self.layout.d * self.layout.d)
        with nogil:
            for b in range(thetas.shape[0]):
                describe(&self.layout, &thetas[b, 0], self.centre, self.unit, &scratch[0], &view[b, 0])
        return values

    def whiteners(self):
        """For each component, the lower triangular W with W'W its precision matrix."""
        cdef size k = self.layout.k, d = self.layout.d
        cdef _Work work = _open(&self.layout, &self.rows)
        unpack(&self.layout, self.fitted, work.stepper.components, work.stepper.whiteners, work.stepper.scratch)
        return np.array(<double[:k, :d, :d]>work.stepper.whiteners)

    def sums(self, const double[::1] theta):
        """The E step: the data's sufficient statistics under `theta`."""
        if needs_attending(_pass_cost(self.rows.n, self.layout.k, self.layout.d)):
            return attend(self.sums, theta)
        cdef _Work work = _open(&self.layout, &self.rows)
        with nogil:
            sum_statistics(&work.stepper, &theta[0])
        conclude(work.stepper.threads, OK)
        return np.array(<double[:self.layout.k * self.layout.n_sums]>work.stepper.sums)

    def maximise(self, const double[::1] theta, const double[::1] sums):
        cdef double[::1] out = np.empty(self.layout.n_params + 2 * self.layout.d * self.layout.d)
        maximise(&self.layout, &theta[0], &sums[0], 1, False, &out[self.layout.n_params], &out[0])
        return np.asarray(out[:self.layout.n_params])

    def row_terms(self, size start, size stop):
        """For each component, the rows' centred columns, their weights, and their extra columns."""
        cdef size k = self.layout.k, d = self.layout.d, origin = start // PAD * PAD, width = pad(stop) - origin
        cdef size block, first, n, j, a
        table = np.zeros((k, d + 4, width))
        cdef double[:, :, ::1] view = table
        cdef _Work work = _open(&self.layout, &self.rows)
        cdef Stepper* stepper = &work.stepper
        stepper.rows.counts = self.rows.y
        with nogil:
            unpack(&self.layout, self.fitted, stepper.components, stepper.whiteners, stepper.scratch)
            for block in range(pieces(width, BLOCK)):
                first = block * BLOCK
                n = min(BLOCK, width - first)
                expect(stepper, origin + first, n)
                for j in range(k):
                    terms = component_terms(stepper, j, n)
                    copy(&view[j, d, first], terms.weight, n)
                    for a in range(d):
                        copy(&view[j, a, first], stepper.centred + (j * (d + 1) + a) * BLOCK, n)
                    for a in range(terms.n_extra):
                        copy(&view[j, d + 1 + a, first], terms.extra + a * BLOCK, n)
        conclude(stepper.threads, OK)
        return table[:, :, start - origin:stop - origin]

    def linearise(self, bint correct_scale):
        return MixtureLinearised(self)

    def one_step(self, const count_t[:, ::1] counts, const double[:, ::1] correction):
        """theta + (g - theta) correction, or g itself if that is None."""
        cdef size m = counts.shape[0], n = self.layout.n_params, b, j
        cdef int status, max_iter = self.spec.max_iter
        cdef double unused
        if needs_attending(max(m, LANES) * _pass_cost(self.rows.n, self.layout.k, self.layout.d)):
            return attend(self.one_step, counts.base, correction)
        stepped, statuses = np.empty((m, n)), np.empty(m, np.uint8)
        cdef double[:, ::1] thetas = stepped
        cdef uint8_t[::1] outcomes = statuses
        cdef _Work work = _open(&self.layout, &self.rows)
        cdef double* change = work.stepper.points
        cdef bint corrected = correction is not None
        cdef double* own_counts = work.borrow(self.rows.padded)
        cdef double* refitted = work.borrow(n)
        work.stepper.rows.counts = self.rows.y
        with nogil:
            status = step_once(&work.stepper, self.fitted, &counts[0, 0], m, &thetas[0, 0], &outcomes[0])
            work.stepper.rows.counts = own_counts
            for b in range(m if status == OK else 0):
                # One step only begins a collapse, so a refit decides the few suspects.
                if outcomes[b] == OK and has_shrunk(&self.layout, self.fitted, &thetas[b, 0]):
                    load_counts(&work.stepper.rows, &counts[b, 0])
                    copy(refitted, self.fitted, n)
                    if converge(&work.stepper, refitted, TOLERANCE, max_iter, &unused) == COLLAPSED:
                        outcomes[b] = COLLAPSED
            for b in range(m if corrected else 0):
                if interrupted(work.stepper.threads):
                    break
                for j in range(n):
                    change[j] = thetas[b, j] - self.fitted[j]
                multiply(change, &correction[0, 0], 1, n, n, &thetas[b, 0])
                for j in range(n):
                    thetas[b, j] += self.fitted[j]
        conclude(work.stepper.threads, status)
        return self._replicates(stepped, statuses)

    def refit(self, const count_t[:, ::1] counts, seed, size first):
        cdef size n = self.layout.n_params, n_starts = self.spec.n_starts, b
        cdef int max_iter = self.spec.max_iter
        if needs_attending(counts.shape[0] * _fit_cost(self.spec, self.rows.n, self.rows.p)):
            return attend(self.refit, counts.base, seed, first)
        found, statuses = np.zeros((counts.shape[0], n)), np.empty(counts.shape[0], np.uint8)
        cdef double[:, ::1] thetas = found
        cdef uint8_t[::1] outcomes = statuses
        cdef bint searches = seed is not None
        cdef uint64_t root = seed or 0
        cdef double unused
        cdef _Work work = _open(&self.layout, &self.rows)
        cdef Stepper* stepper = &work.stepper
        stepper.rows.counts = work.borrow(self.rows.padded)
        with nogil:
            for b in range(counts.shape[0]):
                if interrupted(stepper.threads):
                    break
                load_counts(&stepper.rows, &counts[b, 0])
                stepper.n_iter = 0
                if searches:
                    outcomes[b] = best_of_starts(
                        stepper, n_starts, random_bits(root, first + b), TOLERANCE, max_iter, &thetas[b, 0], &unused
                    )
                else:
                    copy(&thetas[b, 0], self.fitted, n)
                    outcomes[b] = converge(stepper, &thetas[b, 0], TOLERANCE, max_iter, &unused)
        conclude(stepper.threads, statuses.max())
        return self._replicates(found, statuses)

    cdef _replicates(self, thetas, statuses):
        values = self.describe(thetas)
        values[statuses != OK] = NAN
        return Replicates(values, statuses)


def _restore(spec, size n, size d, double total, int status, int n_iter, double log_likelihood,
             const double[::1] memory):
    cdef Mixture mixture = Mixture.__new__(Mixture)
    cdef size used = mixture._allocate(spec, n, d)
    copy(mixture.rows.z, &memory[0], used)
    mixture.rows.total, mixture.status, mixture.n_iter = total, status, n_iter
    mixture.log_likelihood = log_likelihood
    return mixture


def memberships(const double[:, :] x, const double[::1] proportions, const double[:, ::1] means,
                const double[:, :, ::1] covariances, const double[::1] df):
    """The rows' log densities, and by component their probabilities and squared Mahalanobis distances."""
    cdef size n = x.shape[0], k = means.shape[0], d = means.shape[1], block, first, m, j
    if needs_attending(2 * _pass_cost(n, k, d)):
        return attend(memberships, x, proportions, means, covariances, df)
    cdef Layout layout = lay_out(k, d, FULL, 0, False)
    cdef Rows rows
    cdef double[::1] memory = np.zeros(rows_size(BLOCK, d))
    place_rows(&rows, &memory[0], BLOCK, d)
    fill(rows.counts, BLOCK, 1)
    cdef _Work work = _open(&layout, &rows)
    cdef Stepper* stepper = &work.stepper
    table = np.empty((1 + 2 * k, pad(n + 1)))
    cdef double[:, ::1] view = table
    with nogil:
        for j in range(k):
            factorise(&covariances[j, 0, 0], d, NULL, stepper.scratch)
            stepper.components[j].mean = &means[j, 0]
            set_density(
                stepper.components + j, stepper.scratch, d, log(proportions[j]), df[j] if df[j] < INFINITY else 0,
                stepper.whiteners + j * d * d,
            )
        for block in range(pieces(n, BLOCK)):
            if interrupted(stepper.threads):
                break
            first = block * BLOCK
            m = min(BLOCK, n - first)
            _read(&rows, x, first, m)
            expect(stepper, 0, pad(m))
            copy(&view[0, first], stepper.log_density, m)
            for j in range(k):
                copy(&view[1 + j, first], stepper.share + j * BLOCK, m)
                kernel.squared_norms(
                    stepper.components[j].whitener, stepper.centred + j * (d + 1) * BLOCK, BLOCK, d, pad(m),
                    &view[1 + k + j, first],
                )
    conclude(stepper.threads, OK)
    return table[0, :n], table[1:1 + k, :n].T, table[1 + k:, :n].T
