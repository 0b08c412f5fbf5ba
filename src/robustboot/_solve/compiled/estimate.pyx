"""An estimator is a list of stages. Each is a fixed point, and the last one's is the estimate."""

from robustboot._kernels.isa cimport size
from robustboot._kernels.types cimport EXACT_FIT, OK, copy, fill

from .multistart cimport multistart, solve_from, solve_from_start
from .protocol cimport state_size

cdef double TOLERANCE = 1e-11  # in the model's units


cdef int estimate(Equations equations, Work* work, uint64_t seed, double* states, double tolerance) noexcept nogil:
    """Solve every stage from scratch, on the work's rows. Returns the worst status of those that matter."""
    cdef const Problem* problem = work.problem
    cdef size width = state_size(problem), stage
    cdef double* theta = states
    cdef int status, worst = OK
    fill(states, problem.n_stages * width, 0)
    for stage in range(problem.n_stages):
        work.stage, theta = stage, states + stage * width
        if stage == 0 and problem.searches:
            status = multistart(equations, work, seed, theta, tolerance)
        else:
            copy(theta, states + max(stage - 1, 0) * width, width)
            status = solve_from_start(equations, work, theta, tolerance)
        if status > EXACT_FIT and stage < problem.n_stages - 1:
            return status
        worst = max(worst, status) if stage >= problem.first_stage else OK
    equations.align(work, theta)
    return worst


cdef int estimate_problem(Equations equations, Problem* problem, Work* work, uint64_t seed) noexcept nogil:
    """The estimate on the data, kept in the problem."""
    cdef int status = estimate(equations, work, seed, problem.states, TOLERANCE)
    problem.n_iter, problem.runner_up = work.n_iter, work.runner_up
    return status


cdef int iterate_from_estimate(Equations equations, Work* work, double* states, double tolerance) noexcept nogil:
    """Solve each stage on the work's rows, starting from its result on the data."""
    cdef const Problem* problem = work.problem
    cdef size width = state_size(problem), stage
    cdef double* theta = states
    cdef int worst = OK
    copy(states, problem.states, problem.n_stages * width)
    for stage in range(problem.first_stage, problem.n_stages):
        work.stage, theta = stage, states + stage * width
        if stage > problem.first_stage:
            equations.hand_over(work, theta - width, theta)
        worst = max(worst, solve_from(equations, work, theta, equations.warm_tolerance(work, tolerance)))
    equations.align(work, theta)
    return worst
