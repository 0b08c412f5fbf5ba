"""The Python owners of any compiled model: see robustboot._solve.protocol. They never change once made."""

import numpy as np

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from robustboot._kernels.isa cimport LANES, PAD, size
from robustboot._kernels.threads cimport call_with_workers, needs_attending
from robustboot._kernels.types cimport (
    COLLAPSED, COLLINEAR, EXACT_FIT, LANE_ROWS, NOT_CONVERGED, NOT_FINITE, OK, SINGULAR, TOO_FEW_ROWS, UNUSABLE_SCALE,
    Rows, align, count_t, pad, rows_size, take,
)

from .linearise cimport covariance_root, influence_values, linearise
from .protocol cimport (
    Batch, Output, Work, measure_problem, open_work, outcome, place_problem, problem_size, state_size,
)
from .replicate cimport one_step, refit, sum_lanes

from robustboot._errors import Status
from robustboot._kernels.parallel import attend
from robustboot._results import VersionStamp, check_version
from robustboot._solve.protocol import Replicates

assert Status.__members__ == dict(
    OK=OK, NOT_CONVERGED=NOT_CONVERGED, EXACT_FIT=EXACT_FIT, SINGULAR=SINGULAR, COLLAPSED=COLLAPSED,
    COLLINEAR=COLLINEAR, TOO_FEW_ROWS=TOO_FEW_ROWS, NOT_FINITE=NOT_FINITE, UNUSABLE_SCALE=UNUSABLE_SCALE,
)


cdef class Dataset:
    """Keeps the caller's arrays alive while they are fitted. A subclass adds the model's options."""

    def __init__(self, const double[:, :] x, const double[:] y=None, bint intercept=False,
                 const double[::1] counts=None, const double[::1] precisions=None):
        cdef Data* data = &self.data
        self.x, self.y, self.counts, self.precisions = x, y, counts, precisions
        data.n, data.n_columns, data.intercept = x.shape[0], x.shape[1], intercept
        if x.shape[1]:
            data.x, data.x_row, data.x_column = &x[0, 0], x.strides[0] // 8, x.strides[1] // 8
        if y is not None:
            data.y, data.y_row = &y[0], y.strides[0] // 8
        if counts is not None:
            data.counts = &counts[0]
        if precisions is not None:
            data.precisions = &precisions[0]


cdef object _new_replicates(const Problem* problem, size n_resamples, Output* out):
    cdef double[:, ::1] values = np.empty((n_resamples, problem.n_values))
    cdef uint8_t[::1] statuses = np.empty(n_resamples, np.uint8)
    cdef double[:, ::1] drift = np.zeros((n_resamples, problem.n_drift)) if problem.n_drift else None
    out.values, out.statuses = &values[0, 0], &statuses[0]
    out.drift = &drift[0, 0] if problem.n_drift else out.values  # never written
    return Replicates(values.base, statuses.base, drift.base if problem.n_drift else None)


cdef object _doubles(const double* start, size n):
    """A view, which does not keep its memory alive."""
    return np.asarray(<double[:n]>start) if n else np.empty(0)


cdef object _columns(const Problem* problem):
    cdef const Rows* rows = &problem.rows
    return _doubles(rows.z, rows_size(rows.n, rows.p)).reshape(-1, rows.stride)[:, :rows.padded]


cdef object _states(const Problem* problem):
    return _doubles(problem.states, problem.n_stages * state_size(problem))


cdef class Solution:
    cdef void _allocate(self, Equations equations, const Problem* measured) except *:
        self.equations, self.memory = equations, np.empty(problem_size(measured) + PAD)
        self.problem = place_problem(equations, measured, align(&self.memory[0]))

    def __init__(self, Equations equations, Dataset dataset, uint64_t seed, int workers):
        cdef Problem measured = measure_problem(equations, &dataset.data)
        cdef double cost = measured.iteration_cost + measured.search_cost
        if needs_attending(cost):
            attend(Solution.__init__, self, equations, dataset, seed, workers)
            return
        self._allocate(equations, &measured)
        cdef Call call = call_with_workers(cost, workers)
        with nogil:
            self.problem.status = equations.fit(self.problem, &dataset.data, seed, call.threads)
        call.conclude(self.problem.status)

    def __reduce__(self):
        """Field by field, so that a pickle holds no address and no struct's layout."""
        cdef Problem* p = self.problem
        sizes = (
            p.rows.n, p.rows.p, p.n_params, p.n_sums, p.n_values, p.n_drift, p.n_free, p.n_own, p.n_stages,
            p.first_stage, p.block_rows, p.searches, p.sample_size, p.n_finalists, p.max_iter, p.min_rows, p.pass_cost,
            p.iteration_cost, p.search_cost,
        )
        found = p.rows.total, p.status, p.n_iter, p.runner_up, _columns(p).copy(), _states(p).copy()
        return _rebuild, (VersionStamp(), type(self), self.equations, sizes, found, self._own_values())

    def _own_values(self):
        """What `problem.own` holds. A model that keeps more than doubles there overrides this and the next."""
        return _doubles(<double*>self.problem.own, self.problem.n_own).copy()

    def _set_own_values(self, values):
        np.copyto(_doubles(<double*>self.problem.own, self.problem.n_own), values)

    @property
    def status(self):
        return self.problem.status

    @property
    def n_iter(self):
        return self.problem.n_iter

    @property
    def objective(self):
        return outcome(self.problem, self.problem.theta).objective

    @property
    def log_likelihood(self):
        return -self.objective

    @property
    def theta(self):
        return np.array(<double[:self.problem.n_params]>self.problem.theta)

    @property
    def estimate(self):
        cdef double[::1] values = np.empty(self.problem.n_values)
        cdef Call call = Call()
        self.equations.report(self.problem, self.problem.theta, &values[0], call.threads)
        call.conclude(OK)
        return values.base

    def linearise(self, bint correct_scale):
        return Linearised(self, correct_scale)

    def sums(self, const double[::1] counts):
        cdef Linearised linearised = Linearised(self, True)
        cdef double[:, ::1] sums = np.empty((self.problem.n_sums, LANES))
        cdef Call call = Call()
        cdef Work work
        cdef Batch batch
        batch.counts, batch.sums = take(&call.arena, LANE_ROWS * LANES), &sums[0, 0]
        batch.n_lanes, batch.corrected = 1, True
        if open_work(&work, self.problem, &self.problem.rows, &linearised.linear, call.threads, &call.arena):
            sum_lanes(self.equations, &work, &batch, &counts[0], False)
        call.conclude(OK)
        return sums.base[:, 0]

    def refit(self, const count_t[:, ::1] counts, seed, size first):
        cdef double cost = self.problem.iteration_cost + self.problem.search_cost * (seed is not None)
        if needs_attending(counts.shape[0] * cost):
            return attend(self.refit, counts.base, seed, first)
        cdef uint64_t root = seed or 0
        cdef const uint64_t* search_seed = NULL if seed is None else &root
        cdef Call call = Call()
        cdef Output out
        replicates = _new_replicates(self.problem, counts.shape[0], &out)
        with nogil:
            status = refit(
                self.equations, self.problem, search_seed, first, &counts[0, 0], counts.shape[0], out, call.threads
            )
        call.conclude(status)
        return replicates


def _rebuild(version, kind, Equations equations, sizes, found, own_values):
    cdef Solution solution = kind.__new__(kind)
    cdef Problem p
    memset(&p, 0, sizeof(Problem))
    (
        p.rows.n, p.rows.p, p.n_params, p.n_sums, p.n_values, p.n_drift, p.n_free, p.n_own, p.n_stages,
        p.first_stage, p.block_rows, p.searches, p.sample_size, p.n_finalists, p.max_iter, p.min_rows, p.pass_cost,
        p.iteration_cost, p.search_cost,
    ) = sizes
    p.rows.total, p.status, p.n_iter, p.runner_up, columns, states = found
    solution._allocate(equations, &p)
    np.copyto(_columns(solution.problem), columns)
    np.copyto(_states(solution.problem), states)
    solution._set_own_values(own_values)
    return solution


def _restore(*arguments):
    """Pickles from before they were stamped with a version call this."""
    check_version("an earlier version")


cdef class Linearised:
    def __init__(self, Solution solution, bint correct_scale):
        if needs_attending(10 * solution.problem.pass_cost):
            attend(self.__init__, solution, correct_scale)
            return
        self.solution, self.correct_scale, self.owner = solution, correct_scale, Call()
        with nogil:
            status = linearise(
                solution.equations, solution.problem, correct_scale, &self.linear, self.owner.threads,
                &self.owner.arena,
            )
        self.owner.conclude(status)

    def __reduce__(self):
        return type(self), (self.solution, self.correct_scale)

    @property
    def undetermined(self):
        return np.frombuffer(self.linear.undetermined[:self.solution.problem.n_values], np.bool_)

    def root(self, bint adjusted):
        cdef const Problem* problem = self.solution.problem
        if needs_attending(10 * problem.pass_cost):
            return attend(self.root, adjusted)
        cdef double[:, ::1] root = np.empty((problem.n_values, problem.n_params))
        cdef Call call = Call()
        with nogil:
            status = covariance_root(
                self.solution.equations, problem, &self.linear, adjusted, &root[0, 0], call.threads
            )
        call.conclude(status)
        return root.base

    def influence(self, size start, size stop, bint adjusted):
        cdef const Problem* problem = self.solution.problem
        cdef size first = start // PAD * PAD, n = pad(stop) - first
        if needs_attending(3 * problem.pass_cost * n / problem.rows.n):
            return attend(self.influence, start, stop, adjusted)
        cdef double[:, ::1] table = np.empty((problem.n_values, n))
        cdef Call call = Call()
        with nogil:
            status = influence_values(
                self.solution.equations, problem, &self.linear, adjusted, first, n, &table[0, 0], call.threads
            )
        call.conclude(status)
        return table.base[:, start - first:stop - first]

    def one_step(self, const count_t[:, ::1] counts, bint corrected):
        cdef const Problem* problem = self.solution.problem
        if needs_attending(max(counts.shape[0], LANES) * problem.pass_cost):
            return attend(self.one_step, counts.base, corrected)
        cdef Call call = Call()
        cdef Output out
        replicates = _new_replicates(problem, counts.shape[0], &out)
        with nogil:
            status = one_step(
                self.solution.equations, problem, &self.linear, corrected, &counts[0, 0], counts.shape[0], out,
                call.threads,
            )
        call.conclude(status)
        return replicates
