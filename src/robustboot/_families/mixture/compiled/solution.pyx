"""What a compiled mixture adds to any Solution: see ..spec.MixtureSolution."""

import numpy as np

from libc.math cimport INFINITY, fabs, log

from robustboot._kernels.dense cimport factorise
from robustboot._kernels.isa cimport BLOCK, PAD, kernel, size
from robustboot._kernels.threads cimport Call, needs_attending, next_block
from robustboot._kernels.types cimport OK, Rows, copy, fill, load_counts, pad, place_rows, rows_size
from robustboot._solve.compiled.protocol cimport outcome
from robustboot._solve.compiled.solution cimport Dataset, Linearised, Solution

from .components cimport FULL, Layout, diagonal_place, lay_out, maximise, scatter_start, set_density, unpack
from .em cimport Stepper, component_terms, expect, open_stepper, sum_statistics
from .equations cimport MixtureEquations, Options, Setup, pass_cost

from robustboot._kernels.parallel import attend

from ..spec import Covariance, MixtureSpec
from .linearise import MixtureLinearised

cdef MixtureEquations MIXTURE = MixtureEquations()


cdef void _read_spec(spec, size d, Options* options) except *:
    options.layout = lay_out(spec.n_components, d, spec.covariance, spec.df, spec.free_df)
    options.n_starts, options.max_iter = spec.n_starts, spec.max_iter


cdef class _Dataset(Dataset):
    cdef Options options

    def __init__(self, x, counts, spec):
        Dataset.__init__(self, x, None, False, counts)
        _read_spec(spec, x.shape[1], &self.options)
        self.data.options = &self.options


cdef Call _open(Stepper* stepper, const Layout* layout, const Rows* rows):
    """The stepper's scratch lasts as long as the call."""
    cdef Call call = Call()
    open_stepper(stepper, layout, rows, call.threads, &call.arena)
    call.conclude(OK)
    return call


cdef class Mixture(Solution):
    def __init__(self, x, counts, spec, seed, workers):
        Solution.__init__(self, MIXTURE, _Dataset(x, counts, spec), seed, workers)

    cdef inline const Setup* _setup(self) noexcept nogil:
        return <Setup*>self.problem.own

    def _own_values(self):
        return self.spec, np.array(<double[:2 * self.problem.rows.p]>self._setup().centre)

    def _set_own_values(self, values):
        cdef Setup* setup = <Setup*>self.problem.own
        _read_spec(values[0], self.problem.rows.p, &setup.options)
        np.copyto(np.asarray(<double[:2 * self.problem.rows.p]>setup.centre), values[1])

    @property
    def spec(self):
        cdef Options options = self._setup().options
        cdef Layout layout = options.layout
        return MixtureSpec(
            layout.k, Covariance(layout.covariance), layout.df, layout.free_df, options.n_starts, options.max_iter
        )

    @property
    def objective(self):
        cdef double log_volume = sum([log(self._setup().unit[a]) for a in range(self.problem.rows.p)])
        return outcome(self.problem, self.problem.theta).objective + self.problem.rows.total * log_volume

    @property
    def out_of_range(self):
        cdef const Layout* layout = &self._setup().options.layout
        cdef const double* theta = self.problem.theta
        cdef size j, a
        cdef double log_variance
        for a in range(layout.d):
            for j in range(layout.k):
                log_variance = theta[scatter_start(layout, j) + diagonal_place(layout, a)]
                if not (fabs(theta[layout.means + j * layout.d + a]) < 1e80 and log_variance < log(1e160)
                        and fabs(log_variance + 2 * log(self._setup().unit[a])) < log(1e280)):
                    return a
        return -1

    @property
    def counts(self):
        return np.array(<double[:self.problem.rows.n]>self.problem.rows.counts)

    def whiteners(self):
        """For each component, the lower triangular W with W'W its precision matrix."""
        cdef const Layout* layout = &self._setup().options.layout
        cdef Stepper stepper
        cdef Call call = _open(&stepper, layout, &self.problem.rows)
        unpack(layout, self.problem.theta, stepper.components, stepper.whiteners, stepper.scratch)
        call.conclude(OK)
        return np.array(<double[:layout.k, :layout.d, :layout.d]>stepper.whiteners)

    def sums(self, const double[::1] counts):
        if needs_attending(self.problem.pass_cost):
            return attend(self.sums, counts)
        cdef Rows rows = self.problem.rows
        cdef double[::1] padded = np.empty(rows.padded)
        cdef Stepper stepper
        cdef Call call = _open(&stepper, &self._setup().options.layout, &rows)
        rows.counts = &padded[0]
        with nogil:
            load_counts(&rows, &counts[0])
            sum_statistics(&stepper, self.problem.theta)
        call.conclude(OK)
        return np.array(<double[:self.problem.n_sums]>stepper.sums)

    def maximise(self, const double[::1] sums):
        """The M step from the estimate."""
        cdef size n = self.problem.n_params
        cdef double[::1] out = np.empty(n + 2 * self.problem.rows.p ** 2)
        maximise(&self._setup().options.layout, self.problem.theta, &sums[0], False, &out[n], &out[0])
        return out.base[:n]

    def row_terms(self, size start, size stop):
        """For each component, the rows' centred columns, their weights, and their extra columns."""
        cdef const Layout* layout = &self._setup().options.layout
        cdef size d = layout.d, origin = start // PAD * PAD, width = pad(stop) - origin, first = 0, n = 0, j, a
        cdef double[:, :, ::1] table = np.zeros((layout.k, d + 4, width))
        cdef Stepper stepper
        cdef Call call = _open(&stepper, layout, &self.problem.rows)
        with nogil:
            unpack(layout, self.problem.theta, stepper.components, stepper.whiteners, stepper.scratch)
            while next_block(&first, &n, width, BLOCK, stepper.threads):
                expect(&stepper, self.problem.rows.y, origin + first, n)
                for j in range(layout.k):
                    terms = component_terms(&stepper, j, 0, n)
                    copy(&table[j, d, first], terms.weight, n)
                    for a in range(d):
                        copy(&table[j, a, first], stepper.centred + (j * (d + 1) + a) * BLOCK, n)
                    for a in range(terms.n_extra):
                        copy(&table[j, d + 1 + a, first], terms.extra + a * BLOCK, n)
        call.conclude(OK)
        return table.base[:, :, start - origin:stop - origin]

    def linearise(self, bint correct_scale):
        return MixtureLinearised(self)

    def one_step(self, counts, correction):
        """With (I - J)^-1 as a matrix, as a function of columns, or None for no correction."""
        cdef Linearised linearised = Linearised.__new__(Linearised)
        cdef const double[:, ::1] inverse = None if callable(correction) else correction
        linearised.solution, linearised.linear.own = self, <void*>correction
        if inverse is not None:
            linearised.linear.inverse = <double*>&inverse[0, 0]
        return linearised.one_step(counts, correction is not None)


def memberships(const double[:, :] x, const double[::1] proportions, const double[:, ::1] means,
                const double[:, :, ::1] covariances, const double[::1] df):
    """The rows' log densities, and by component their probabilities and squared Mahalanobis distances."""
    cdef size n = x.shape[0], k = means.shape[0], d = means.shape[1], first = 0, m = 0, j
    if needs_attending(2 * pass_cost(n, k, d)):
        return attend(memberships, x, proportions, means, covariances, df)
    cdef Layout layout = lay_out(k, d, FULL, 0, False)
    cdef Rows rows
    cdef double[::1] memory = np.zeros(rows_size(BLOCK, d))
    place_rows(&rows, &memory[0], BLOCK, d)
    fill(rows.counts, BLOCK, 1)
    cdef Stepper stepper
    cdef Call call = _open(&stepper, &layout, &rows)
    table = np.empty((1 + 2 * k, pad(n + 1)))
    cdef double[:, ::1] view = table
    with nogil:
        for j in range(k):
            factorise(&covariances[j, 0, 0], d, NULL, stepper.scratch)
            stepper.components[j].mean, stepper.components[j].diagonal = &means[j, 0], False
            set_density(
                stepper.components + j, stepper.scratch, d, log(proportions[j]), df[j] if df[j] < INFINITY else 0,
                stepper.whiteners + j * d * d,
            )
        while next_block(&first, &m, n, BLOCK, stepper.threads):
            kernel.to_columns(&x[first, 0], x.strides[0] // 8, x.strides[1] // 8, m, d, rows.z, rows.stride)
            expect(&stepper, rows.counts, 0, pad(m))
            copy(&view[0, first], stepper.log_density, m)
            for j in range(k):
                copy(&view[1 + j, first], stepper.share + j * BLOCK, m)
                kernel.squared_norms(
                    stepper.components[j].whitener, stepper.centred + j * (d + 1) * BLOCK, BLOCK, d, pad(m),
                    &view[1 + k + j, first],
                )
    call.conclude(OK)
    return table[0, :n], table[1:1 + k, :n].T, table[1 + k:, :n].T
