# What a model gives to the drivers. Its methods are described in protocol.pyx.

from libc.stdint cimport uint8_t, uint64_t

from robustboot._kernels.isa cimport size
from robustboot._kernels.slabs cimport Slabs
from robustboot._kernels.threads cimport Threads
from robustboot._kernels.types cimport Arena, Rows


# The caller's arrays. Steps are in doubles; the weights are contiguous, or NULL for ones; precisions are positive.
cdef struct Data:
    const double* x
    const double* y
    const double* counts
    const double* precisions
    size n, n_columns, x_row, x_column, y_row
    bint intercept
    const void* options  # the model's own


# A model on one data set. It heads one block of memory, which holds all that it points to.
cdef struct Problem:
    # `Equations.measure` sets these.
    size n_params, n_sums
    size n_values  # that the user sees
    size n_drift  # the leading values, which a singular resample may leave open
    size n_free  # the parameters, less any constraints on them
    size n_own  # doubles at `own`
    size n_stages
    size first_stage  # those before it only find its start
    size block_rows  # the most rows that a method gets at once; a multiple of PAD
    bint searches  # whether the first stage has many starts
    size sample_size  # of the rows on which they compete; zero for all
    size n_finalists  # zero if the starts come already iterated
    int max_iter
    double min_rows
    double pass_cost, iteration_cost, search_cost  # roughly, in multiplications
    # The drivers set these.
    void* equations
    Rows rows
    double* states  # the result of each stage
    double* theta  # the last of them
    void* own
    int status, n_iter
    double runner_up  # the second best minimum's objective over the best one's


# A state is the parameters and then this.
cdef struct Outcome:
    double objective, status


# An estimate to first order. A row's influence on theta is `inverse` times its scores.
cdef struct Linear:
    double* inverse  # n_params square
    double* derivative  # of the values by theta
    double* influence  # their product
    uint8_t* undetermined  # for each value
    void* own


# One thread's view of a problem: the rows with their present counts, and scratch.
cdef struct Work:
    const Problem* problem
    const Linear* linear  # NULL unless it works on the estimate itself
    Rows rows
    Threads threads
    size stage
    int n_iter, max_iter
    double runner_up
    double* table  # some rows' statistics, in columns `block_rows` apart
    double* sums
    double* point  # one state
    void* own


cdef struct Candidates:
    double* states
    size n


# Each array has a row for each resample. See robustboot._solve.protocol.Replicates.
cdef struct Output:
    double* values
    double* drift
    uint8_t* statuses


# Resamples side by side: each entry of the first five arrays is LANES doubles.
cdef struct Batch:
    double* counts
    double* sums
    double* steps  # g(theta; c) - theta
    double* changes  # of theta; the steps themselves unless `corrected`
    double* scratch  # as large as the sums and the steps together
    size n_lanes
    bint corrected
    Output out


cdef class Equations:
    cdef void measure(self, Problem* problem, const Data* data) noexcept nogil
    cdef void statistics(self, Work* work, const double* theta, size first, size n) noexcept nogil
    cdef int update(self, Work* work, const double* theta, const double* sums, double* out) noexcept nogil
    cdef int start(self, Work* work, double* theta) noexcept nogil
    cdef double objective(self, Work* work, const double* theta) noexcept nogil
    cdef double units(self, Work* work, const double* theta, double* units) noexcept nogil
    cdef void report(self, const Problem* problem, const double* theta, double* values, Threads threads) noexcept nogil
    cdef void align(self, Work* work, double* theta) noexcept nogil

    cdef void hand_over(self, Work* work, const double* previous, double* theta) noexcept nogil
    cdef int propose(self, Work* work, uint64_t seed, Candidates* candidates, Arena* arena) noexcept nogil
    cdef void drop_near(self, Work* work, const double* theta, Candidates others, double limit) noexcept nogil
    cdef int restart(self, Work* work, int attempt, const double* theta, double* trial) noexcept nogil
    cdef bint prefers(self, Work* work, const double* trial, const double* theta) noexcept nogil
    cdef int find_drift(self, Work* work, const double* theta, double* drift) noexcept nogil

    cdef void place(self, Problem* problem) noexcept nogil
    cdef void open(self, Work* work, Arena* arena) noexcept nogil
    cdef int fit(self, Problem* problem, const Data* data, uint64_t seed, Threads threads) noexcept nogil
    cdef int step(self, Work* work, const double* theta, double* out, double* objective) noexcept nogil
    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil
    cdef double warm_tolerance(self, Work* work, double tolerance) noexcept nogil
    cdef int linearise(self, Work* work, bint correct_scale, Linear* linear, Arena* arena) noexcept nogil
    cdef void scores(self, Work* work, bint adjusted, size first, size n, double* scores) noexcept nogil
    cdef void amend_meat(self, Work* work, bint adjusted, double* meat) noexcept nogil
    cdef void add_lanes(self, Work* work, Batch* batch, size first, size start, size n) noexcept nogil
    cdef void update_lanes(self, Work* work, Batch* batch) noexcept nogil
    cdef void correct_lanes(self, Work* work, Batch* batch) noexcept nogil
    cdef void report_lanes(self, Work* work, Batch* batch) noexcept nogil


cdef Problem measure_problem(Equations equations, const Data* data) noexcept nogil
cdef size problem_size(const Problem* problem) noexcept nogil
cdef Problem* place_problem(Equations equations, const Problem* measured, double* memory) noexcept nogil
cdef bint open_work(Work* work, const Problem* problem, const Rows* rows, const Linear* linear, Threads threads,
                    Arena* arena) noexcept nogil
cdef bint read_rows(Rows* rows, const Data* data, const Slabs* slabs) noexcept nogil
cdef void sum_statistics(Equations equations, Work* work, const double* theta) noexcept nogil


cdef inline size state_size(const Problem* problem) noexcept nogil:
    return problem.n_params + sizeof(Outcome) // sizeof(double)


cdef inline Outcome* outcome(const Problem* problem, const double* state) noexcept nogil:
    return <Outcome*>(state + problem.n_params)
