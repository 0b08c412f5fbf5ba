"""A model is its estimating equations: theta = g(theta; c) = update(theta, sum c statistics(theta, row)).

An `Equations` object holds no data, so that one serves every fit and thread without the GIL. A model subclasses
`fixed_point.FixedPoint`, and gives the first four methods here. The rest have defaults.
"""

from libc.math cimport INFINITY, isfinite
from libc.string cimport memset

from robustboot._kernels.isa cimport BLOCK, LANES, kernel
from robustboot._kernels.slabs cimport LARGEST, sweep
from robustboot._kernels.threads cimport next_block
from robustboot._kernels.types cimport (
    NOT_FINITE, OK, clear_padding, copy, fill, load_counts, pad, pieces, place_rows, rows_size, take,
)


cdef int _update(Equations equations, Work* work, const double* theta, double* out) noexcept nogil:
    """From the work's sums. A model need not check that its result is finite."""
    cdef int status = equations.update(work, theta, work.sums, out)
    cdef size j
    for j in range(work.problem.n_params):
        if status == OK and not isfinite(out[j]):
            return NOT_FINITE
    return status


cdef class Equations:
    def __reduce__(self):
        return type(self), ()

    # The model.

    cdef void measure(self, Problem* problem, const Data* data) noexcept nogil:
        """Set `n_params` and `n_sums`, and whichever other sizes differ from those of `measure_problem`."""

    cdef void statistics(self, Work* work, const double* theta, size first, size n) noexcept nogil:
        """Put these rows' statistics in the work's table. Both numbers are multiples of PAD."""

    cdef int update(self, Work* work, const double* theta, const double* sums, double* out) noexcept nogil:
        """The next parameters, from the counted sums of the statistics. Returns a status."""

    cdef int start(self, Work* work, double* theta) noexcept nogil:
        """Where a stage without a search begins. `theta` holds the previous stage's result, or zeros."""
        return OK

    cdef double objective(self, Work* work, const double* theta) noexcept nogil:
        """What the estimate minimises. It chooses among starts, and guards the iteration's long steps."""
        return 0

    cdef double units(self, Work* work, const double* theta, double* units) noexcept nogil:
        """For each parameter, a change as large as the data's own spread. Returns a step's rounding in these units."""
        fill(units, work.problem.n_params, 1)
        return 1e-13

    cdef void report(self, const Problem* problem, const double* theta, double* values, Threads threads) noexcept nogil:
        """The values that the user sees. `theta` is best held free of bounds, and this undoes its links."""
        copy(values, theta, problem.n_params)

    cdef void align(self, Work* work, double* theta) noexcept nogil:
        """Put parameters that can be relabelled in a standard order."""

    # Its stages and its search.

    cdef void hand_over(self, Work* work, const double* previous, double* theta) noexcept nogil:
        """Copy whatever this stage holds fixed from the previous stage's result, which a resample has changed."""

    cdef int propose(self, Work* work, uint64_t seed, Candidates* candidates, Arena* arena) noexcept nogil:
        """The starts of a search, each with its objective on the work's rows. Returns a status."""

    cdef void drop_near(self, Work* work, const double* theta, Candidates others, double limit) noexcept nogil:
        """Give an infinite objective to those of `others` that are within `limit` of `theta`."""

    cdef int restart(self, Work* work, int attempt, const double* theta, double* trial) noexcept nogil:
        """Given the solution just reached, return NOT_CONVERGED if `trial`, its copy, has been made another start."""
        return OK

    cdef bint prefers(self, Work* work, const double* trial, const double* theta) noexcept nogil:
        return outcome(work.problem, trial).objective < outcome(work.problem, theta).objective

    cdef int find_drift(self, Work* work, const double* theta, double* drift) noexcept nogil:
        """Return SINGULAR, and a direction in which the values are free, if a refit leaves some open."""
        return OK

    # Its memory and its hot loops.

    cdef void place(self, Problem* problem) noexcept nogil:
        """Set any pointers in the problem's own memory, which is new or has moved."""

    cdef void open(self, Work* work, Arena* arena) noexcept nogil:
        """Take one thread's scratch."""
        work.table = take(arena, work.problem.n_sums * work.problem.block_rows)
        work.sums = take(arena, work.problem.n_sums)

    cdef int fit(self, Problem* problem, const Data* data, uint64_t seed, Threads threads) noexcept nogil:
        """Load the problem's rows from the data, and `estimate` on them."""

    cdef int step(self, Work* work, const double* theta, double* out, double* objective) noexcept nogil:
        """g, and the objective at `theta`."""
        sum_statistics(self, work, theta)
        objective[0] = self.objective(work, theta)
        return _update(self, work, theta, out)

    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil:
        """Take `theta` to within `tolerance` of the stage's fixed point, and set its objective."""

    cdef double warm_tolerance(self, Work* work, double tolerance) noexcept nogil:
        """A looser one, for a stage whose errors the later stages hardly feel."""
        return tolerance

    cdef int linearise(self, Work* work, bint correct_scale, Linear* linear, Arena* arena) noexcept nogil:
        """Fill the `inverse` and the `derivative`, and mark what is undetermined."""

    cdef void scores(self, Work* work, bint adjusted, size first, size n, double* scores) noexcept nogil:
        """These rows' terms of the estimating equations, in columns `block_rows` apart; inflated, if `adjusted`."""

    cdef void amend_meat(self, Work* work, bint adjusted, double* meat) noexcept nogil:
        """Change the lower triangle of sum c score score'."""

    cdef void add_lanes(self, Work* work, Batch* batch, size first, size start, size n) noexcept nogil:
        """Add n rows to each resample's sums. They lie at `start` among the last `statistics`, of rows `first` on."""
        cdef const Problem* problem = work.problem
        cdef double[LANES] part
        cdef size j, lane
        for j in range(problem.n_sums):
            kernel.product(work.table + j * problem.block_rows + start, 0, 1, 1, n, batch.counts, LANES, LANES, part, 0)
            for lane in range(LANES):
                batch.sums[j * LANES + lane] += part[lane]

    cdef void update_lanes(self, Work* work, Batch* batch) noexcept nogil:
        """Each resample's step and status, from its sums."""
        cdef const Problem* problem = work.problem
        cdef size lane, j
        for lane in range(batch.n_lanes):
            for j in range(problem.n_sums):
                work.sums[j] = batch.sums[j * LANES + lane]
            batch.out.statuses[lane] = _update(self, work, problem.theta, work.point)
            for j in range(problem.n_params):
                batch.steps[j * LANES + lane] = work.point[j] - problem.theta[j]

    cdef void correct_lanes(self, Work* work, Batch* batch) noexcept nogil:
        """changes = (I - J)^-1 steps"""
        cdef size k = work.problem.n_params
        kernel.product(work.linear.inverse, k, 1, k, k, batch.steps, LANES, LANES, batch.changes, LANES)

    cdef void report_lanes(self, Work* work, Batch* batch) noexcept nogil:
        """The values at theta + changes."""
        cdef const Problem* problem = work.problem
        cdef size lane, j
        for lane in range(batch.n_lanes):
            for j in range(problem.n_params):
                work.point[j] = problem.theta[j] + batch.changes[j * LANES + lane]
            self.report(problem, work.point, batch.out.values + lane * problem.n_values, work.threads)


cdef Problem measure_problem(Equations equations, const Data* data) noexcept nogil:
    cdef Problem problem
    memset(&problem, 0, sizeof(Problem))
    problem.rows.n, problem.rows.p = data.n, data.n_columns + data.intercept
    problem.n_stages, problem.block_rows, problem.max_iter = 1, BLOCK, 10_000
    equations.measure(&problem, data)
    problem.n_values = problem.n_values or problem.n_params
    problem.n_free = problem.n_free or problem.n_params
    return problem


cdef inline size _header_size() noexcept nogil:
    return pad(pieces(sizeof(Problem), sizeof(double)))


cdef size problem_size(const Problem* problem) noexcept nogil:
    """In doubles."""
    cdef size own_and_states = problem.n_own + problem.n_stages * state_size(problem)
    return _header_size() + rows_size(problem.rows.n, problem.rows.p) + own_and_states


cdef Problem* place_problem(Equations equations, const Problem* measured, double* memory) noexcept nogil:
    """At the head of `memory`, which starts on a cache line."""
    cdef Problem* problem = <Problem*>memory
    problem[0] = measured[0]
    problem.equations = <void*>equations
    place_rows(&problem.rows, memory + _header_size(), problem.rows.n, problem.rows.p)
    problem.own = problem.rows.z + rows_size(problem.rows.n, problem.rows.p)
    problem.states = <double*>problem.own + problem.n_own
    problem.theta = problem.states + (problem.n_stages - 1) * state_size(problem)
    equations.place(problem)
    return problem


cdef bint open_work(Work* work, const Problem* problem, const Rows* rows, const Linear* linear, Threads threads,
                    Arena* arena) noexcept nogil:
    work[0] = Work(
        problem, linear, rows[0], threads, problem.n_stages - 1, 0, problem.max_iter, INFINITY, NULL, NULL,
        take(arena, state_size(problem)), NULL,
    )
    (<Equations>problem.equations).open(work, arena)
    return not arena.failed


cdef void sum_statistics(Equations equations, Work* work, const double* theta) noexcept nogil:
    """Into the work's sums."""
    cdef size length = work.problem.block_rows, first = 0, n = 0
    fill(work.sums, work.problem.n_sums, 0)
    while next_block(&first, &n, work.rows.padded, length, work.threads):
        equations.statistics(work, theta, first, n)
        kernel.project(work.table, length, work.problem.n_sums, work.rows.counts + first, n, work.sums)


cdef struct Reading:
    Rows* rows
    const Data* data


cdef void _read_slab(void* given, size first, size n, double* not_finite) noexcept nogil:
    cdef const Data* data = (<Reading*>given).data
    cdef Rows* rows = (<Reading*>given).rows
    n = min(n, data.n - first)
    if n <= 0:
        return
    if data.y != NULL:
        not_finite[0] = not kernel.to_columns(data.y + first * data.y_row, data.y_row, 0, n, 1, rows.y + first, 0)
    else:
        fill(rows.y + first, n, 1)
    if data.n_columns:
        not_finite[0] += not kernel.to_columns(
            data.x + first * data.x_row, data.x_row, data.x_column, n, data.n_columns,
            rows.z + data.intercept * rows.stride + first, rows.stride,
        )
    if data.intercept:
        fill(rows.z + first, n, 1)
    if data.counts == NULL:
        fill(rows.counts + first, n, 1)


cdef bint read_rows(Rows* rows, const Data* data, const Slabs* slabs) noexcept nogil:
    """Copy the data into columns, and say whether they are finite. Without a response, `y` holds ones."""
    cdef Reading job = Reading(rows, data)
    cdef double not_finite
    sweep(slabs, _read_slab, &job, LARGEST, 1, &not_finite)
    rows.total = data.n
    if data.counts != NULL:
        load_counts(rows, data.counts)
    clear_padding(rows)
    return not not_finite
