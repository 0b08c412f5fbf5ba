"""A normal or t mixture as a model for the drivers: g is a step of EM, and the objective minus the log likelihood."""

from libc.math cimport log
from libc.stdint cimport uint64_t

from robustboot._kernels.columns cimport farthest, locate
from robustboot._kernels.isa cimport BLOCK, LANES, PAD, kernel
from robustboot._kernels.student cimport max_df, normal_df
from robustboot._kernels.threads cimport Threads, fail, interrupted
from robustboot._kernels.types cimport (
    COLLAPSED, INTERRUPTED, NO_MEMORY, OK, UNDECIDED, Arena, Rows, clear_padding, new_arena, pad, pieces, release, take,
)
from robustboot._solve.compiled.iterate cimport accelerate
from robustboot._solve.compiled.protocol cimport Batch, Candidates, Data, Problem, Work, outcome

from .components cimport (
    DIAG, FULL, SPHERICAL, TIED, describe, has_shrunk, maximise, natural_units, sort_components, unpack,
)
from .em cimport Stepper, component_terms, expect, open_stepper, sum_statistics
from .starts cimport propose_starts, start_alone

from ..spec import Covariance

assert Covariance.__members__ == dict(FULL=FULL, TIED=TIED, DIAG=DIAG, SPHERICAL=SPHERICAL)

cdef size SAMPLE_SIZE = 4096


cdef double pass_cost(size n, size k, size d) noexcept nogil:
    return <double>n * k * ((d + 3) ** 2 + 30)


cdef int _standardise(Setup* setup, Rows* rows, bint equal_counts, Threads threads) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef double* scratch = take(&arena, 3 * (rows.padded + PAD))
    cdef double largest = 0, largest_continuous = 0
    cdef size a
    for a in range(rows.p):
        if arena.failed or interrupted(threads):
            return release(&arena, NO_MEMORY if arena.failed else INTERRUPTED)
        found = locate(rows, rows.z + a * rows.stride, equal_counts, True, scratch)
        setup.centre[a], setup.unit[a], largest = found.centre, found.unit, max(largest, found.unit)
        largest_continuous = max(largest_continuous, found.unit * found.continuous)
    for a in range(rows.p):
        if setup.options.layout.covariance == SPHERICAL:
            setup.unit[a] = largest_continuous or largest
        kernel.standardise(rows.z + a * rows.stride, setup.centre[a], setup.unit[a], farthest(), NULL, rows.padded)
    clear_padding(rows)
    return release(&arena, OK)


cdef void _correct_in_python(Work* work, Batch* batch) noexcept with gil:
    cdef size n = work.problem.n_params
    cdef double[:, ::1] changes = <double[:n, :LANES]>batch.changes, found
    try:
        found = (<object>work.linear.own)(<double[:n, :LANES]>batch.steps)
        changes[:, :] = found
    except BaseException as error:
        fail(work.threads, error)


cdef inline const Layout* _layout(const Problem* problem) noexcept nogil:
    return &(<Setup*>problem.own).options.layout


cdef class MixtureEquations(FixedPoint):
    """A work's own scratch is a Stepper. The linearisation is in linearise.py."""

    cdef void measure(self, Problem* problem, const Data* data) noexcept nogil:
        cdef const Options* options = <const Options*>data.options
        cdef size k = options.layout.k, d = options.layout.d
        problem.n_params, problem.n_sums = options.layout.n_params, k * options.layout.n_sums
        problem.n_values = problem.n_params - (k == 1)
        problem.n_own, problem.max_iter = pieces(sizeof(Setup), sizeof(double)) + 2 * d, options.max_iter
        problem.searches, problem.sample_size = k > 1, max(SAMPLE_SIZE, 20 * problem.n_params)
        problem.pass_cost = pass_cost(data.n, k, d)
        # Generous, since EM can creep for thousands of steps.
        problem.iteration_cost = 1000 * problem.pass_cost
        problem.search_cost = 300 * options.n_starts * pass_cost(min(data.n, SAMPLE_SIZE), k, d)

    cdef void place(self, Problem* problem) noexcept nogil:
        cdef Setup* setup = <Setup*>problem.own
        setup.centre = <double*>(setup + 1)
        setup.unit = setup.centre + problem.rows.p

    cdef void open(self, Work* work, Arena* arena) noexcept nogil:
        cdef Stepper* stepper = <Stepper*>take(arena, pieces(sizeof(Stepper), sizeof(double)))
        if not arena.failed:
            open_stepper(stepper, _layout(work.problem), &work.rows, work.threads, arena)
            work.own, work.sums = stepper, stepper.sums

    cdef int fit(self, Problem* problem, const Data* data, uint64_t seed, Threads threads) noexcept nogil:
        (<Setup*>problem.own).options = (<const Options*>data.options)[0]
        return FixedPoint.fit(self, problem, data, seed, threads)

    cdef int fit_rows(self, Problem* problem, const Data* data, Work* work, uint64_t seed) noexcept nogil:
        cdef int status = _standardise(<Setup*>problem.own, &problem.rows, data.counts == NULL, work.threads)
        status = status or FixedPoint.fit_rows(self, problem, data, work, seed)
        if OK < status < NO_MEMORY:  # else the last pass was at the estimate, to rounding
            outcome(problem, problem.theta).objective = -sum_statistics(<Stepper*>work.own, problem.theta)
        return status

    cdef int start(self, Work* work, double* theta) noexcept nogil:
        return start_alone(_layout(work.problem), &work.rows, theta, work.threads)

    cdef int propose(self, Work* work, uint64_t seed, Candidates* candidates, Arena* arena) noexcept nogil:
        return propose_starts(work, (<Setup*>work.problem.own).options.n_starts, seed, candidates, arena)

    cdef int step(self, Work* work, const double* theta, double* out, double* objective) noexcept nogil:
        cdef Stepper* stepper = <Stepper*>work.own
        objective[0] = -sum_statistics(stepper, theta)
        return COLLAPSED * maximise(stepper.layout, theta, work.sums, stepper.layout.k == 1, stepper.scratch, out)

    cdef double units(self, Work* work, const double* theta, double* units) noexcept nogil:
        return natural_units(_layout(work.problem), theta, (<Stepper*>work.own).components, units)

    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil:
        """A df that reaches its cap is moved to the normal limit, and the iteration goes on."""
        cdef const Layout* layout = _layout(work.problem)
        cdef int last_iter = work.n_iter + work.max_iter
        cdef bint reached_limit = False
        cdef size j
        for j in range(layout.dfs, layout.n_params):
            theta[j] = min(theta[j], log(max_df()))
        cdef int status = accelerate(self, work, theta, tolerance, last_iter)
        for j in range(layout.dfs, layout.n_params):
            if status == OK and theta[j] >= log(max_df()):
                theta[j], reached_limit = log(normal_df()), True
        return accelerate(self, work, theta, tolerance, last_iter) if reached_limit else status

    cdef void align(self, Work* work, double* theta) noexcept nogil:
        sort_components(_layout(work.problem), theta)

    cdef void report(self, const Problem* problem, const double* theta, double* values, Threads threads) noexcept nogil:
        describe(_layout(problem), theta, (<Setup*>problem.own).centre, (<Setup*>problem.own).unit, values)

    cdef void statistics(self, Work* work, const double* theta, size first, size n) noexcept nogil:
        cdef Stepper* stepper = <Stepper*>work.own
        if first == 0:
            unpack(stepper.layout, theta, stepper.components, stepper.whiteners, stepper.scratch)
        expect(stepper, work.rows.y, first, n)

    cdef void add_lanes(self, Work* work, Batch* batch, size first, size start, size n) noexcept nogil:
        cdef Stepper* stepper = <Stepper*>work.own
        cdef size d = stepper.layout.d, j
        for j in range(stepper.layout.k):
            terms = component_terms(stepper, j, start, pad(n))
            kernel.lane_moments(
                stepper.centred + j * (d + 1) * BLOCK + start, BLOCK, d, work.rows.y + first + start, terms.weight,
                terms.extra, terms.n_extra, batch.counts, n, batch.sums + j * stepper.layout.n_sums * LANES,
            )

    cdef int update(self, Work* work, const double* theta, const double* sums, double* out) noexcept nogil:
        cdef Stepper* stepper = <Stepper*>work.own
        if maximise(stepper.layout, theta, sums, False, stepper.scratch, out):
            return COLLAPSED
        return UNDECIDED if has_shrunk(stepper.layout, theta, out) else OK

    cdef void correct_lanes(self, Work* work, Batch* batch) noexcept nogil:
        """With too many parameters for one matrix, the Linear's own is a function that solves for the changes."""
        if work.linear.inverse != NULL:
            FixedPoint.correct_lanes(self, work, batch)
        else:
            _correct_in_python(work, batch)
