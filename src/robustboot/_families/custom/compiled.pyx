"""A user's equations under the compiled drivers. Each method takes the GIL, and an exception ends the whole call."""

import numpy as np

from libc.math cimport fabs, isfinite
from libc.stdint cimport uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport Threads, fail, interrupted
from robustboot._kernels.types cimport INTERRUPTED, NO_MEMORY, NOT_FINITE, OK, Arena, copy, fill, pad, take
from robustboot._solve.compiled.fixed_point cimport FixedPoint
from robustboot._solve.compiled.protocol cimport Candidates, Data, Problem, Work, state_size
from robustboot._solve.compiled.solution cimport Dataset, Solution

from .axes import find_axes
from .flat import MAX_STARTS


cdef object _array(const double* values, size n):
    cdef double[::1] array = np.empty(n)
    copy(&array[0], values, n)
    return array.base


cdef object _ask(Threads threads, function, tuple arguments):
    """None if the call has ended, or ends here."""
    try:
        return None if interrupted(threads) else function(*arguments)
    except BaseException as error:
        fail(threads, error)


cdef int _store(const double[::1] answer, double* out) noexcept:
    cdef size j
    if answer is None:
        return INTERRUPTED
    copy(out, &answer[0], answer.shape[0])
    return OK if all([isfinite(out[j]) for j in range(answer.shape[0])]) else NOT_FINITE


cdef class CustomEquations(FixedPoint):
    """Unlike other models' it holds its data. A work's own scratch is the units, and then a step's rounding."""

    cdef object flat, fitted_units
    cdef size n_params
    cdef int max_iter
    cdef bint has_objective
    cdef double stretch  # a factor on the steps of the differences

    def __init__(self, flat, int max_iter, fitted_units=None, double stretch=1):
        self.flat, self.max_iter, self.fitted_units, self.stretch = flat, max_iter, fitted_units, stretch
        self.n_params, self.has_objective = flat.n_params, flat.has_objective

    def __reduce__(self):
        return CustomEquations, (self.flat, self.max_iter, self.fitted_units, self.stretch)

    cdef void measure(self, Problem* problem, const Data* data) noexcept with gil:
        problem.n_params, problem.n_sums, problem.n_free = self.n_params, self.flat.n_sums, self.flat.n_free
        problem.block_rows, problem.max_iter = pad(min(data.n, self.flat.chunk_rows)), self.max_iter
        problem.searches, problem.n_finalists = True, MAX_STARTS

    cdef void open(self, Work* work, Arena* arena) noexcept nogil:
        FixedPoint.open(self, work, arena)
        work.own = take(arena, self.n_params + 1)

    cdef void statistics(self, Work* work, const double* theta, size first, size n) noexcept with gil:
        cdef size length = work.problem.block_rows, m = min(n, work.rows.n - first), j
        cdef const double[:, ::1] table = _ask(
            work.threads, self.flat.statistics, (_array(theta, self.n_params), slice(first, first + m))
        )
        for j in range(work.problem.n_sums if table is not None else 0):
            copy(work.table + j * length, &table[j, 0], m)
            fill(work.table + j * length + m, n - m, 0)

    cdef int update(self, Work* work, const double* theta, const double* sums, double* out) noexcept with gil:
        arguments = _array(theta, self.n_params), _array(sums, work.problem.n_sums)
        return _store(_ask(work.threads, self.flat.update, arguments), out)

    cdef double objective(self, Work* work, const double* theta) noexcept with gil:
        if not self.has_objective:
            return 0
        arguments = _array(theta, self.n_params), _array(work.rows.counts, work.rows.n)
        return _ask(work.threads, self.flat.objective, arguments) or 0

    cdef int step(self, Work* work, const double* theta, double* out, double* objective) noexcept nogil:
        """Without an objective, the iteration judges a point by how far it is from being fixed."""
        cdef int status = FixedPoint.step(self, work, theta, out, objective)
        cdef size j
        for j in range(0 if self.has_objective else self.n_params):
            objective[0] += work.rows.total * fabs(out[j] - theta[j]) / (<double*>work.own)[j]
        return status or (OK if isfinite(objective[0]) else NOT_FINITE)

    cdef int _measure_units(self, Work* work, const double* theta) noexcept with gil:
        """They cost several steps, so those of the estimate serve every resample."""
        units = self.fitted_units
        if units is None:
            units = _ask(work.threads, self.flat.units_and_rounding, (_array(theta, self.n_params),))
        return _store(units, <double*>work.own)

    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil:
        return self._measure_units(work, theta) or FixedPoint.iterate(self, work, theta, tolerance)

    cdef double units(self, Work* work, const double* theta, double* units) noexcept nogil:
        if work.linear != NULL:
            self._measure_units(work, theta)
        copy(units, <double*>work.own, self.n_params)
        return (<double*>work.own)[self.n_params]

    cdef double axes(self, Work* work, double* axes) noexcept with gil:
        found = _ask(work.threads, find_axes, (self.flat, _array(work.problem.theta, self.n_params)))
        if found is None:
            return FixedPoint.axes(self, work, axes)
        _store(found.directions.ravel(), axes)
        return self.stretch * found.stretch

    cdef int propose(self, Work* work, uint64_t seed, Candidates* candidates, Arena* arena) noexcept with gil:
        cdef size width = state_size(work.problem), k
        starts = _ask(work.threads, self.flat.starts, (_array(work.rows.counts, work.rows.n), seed))
        if starts is None:
            return INTERRUPTED
        candidates.n = len(starts)
        candidates.states = take(arena, candidates.n * width)
        if arena.failed:
            return NO_MEMORY
        fill(candidates.states, candidates.n * width, 0)
        for k in range(candidates.n):
            _store(starts[k], candidates.states + k * width)
        return OK

    cdef int start(self, Work* work, double* theta) noexcept nogil:
        """Every start has failed."""
        return NOT_FINITE

    cdef void align(self, Work* work, double* theta) noexcept with gil:
        if np.isfinite(params := _array(theta, self.n_params)).all():
            _store(_ask(work.threads, self.flat.align, (params,)), theta)

    cdef void report(self, const Problem* problem, const double* theta, double* values,
                     Threads threads) noexcept with gil:
        _store(_ask(threads, self.flat.report, (_array(theta, self.n_params),)), values)


cdef class Custom(Solution):
    def __init__(self, flat, seed, max_iter):
        cdef CustomEquations equations = CustomEquations(flat, max_iter)
        Solution.__init__(self, equations, Dataset(np.empty((flat.n_rows, 0)), counts=flat.counts), seed, 1)
        if self.status != NOT_FINITE:
            equations.fitted_units = flat.units_and_rounding(self.theta)

    def linearise_with_steps(self, double stretch):
        rebuild, (stamp, kind, _, *state) = self.__reduce__()
        cdef CustomEquations own = <CustomEquations>self.equations
        stretched = CustomEquations(own.flat, own.max_iter, own.fitted_units, stretch)
        return rebuild(stamp, kind, stretched, *state).linearise(True)

    @property
    def objective(self):
        flat = (<CustomEquations>self.equations).flat
        return flat.objective(self.theta, flat.counts)
