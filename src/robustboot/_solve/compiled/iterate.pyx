"""The iteration of g to its fixed point, accelerated by SQUAREM (Varadhan and Roland 2008)."""

from libc.math cimport fabs, sqrt

from robustboot._kernels.isa cimport size
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport (
    COLLAPSED, INTERRUPTED, NO_MEMORY, NOT_CONVERGED, OK, Arena, copy, new_arena, release, take,
)

from .protocol cimport outcome

cdef double MAX_EXTRAPOLATION = 0.5  # in the model's units


cdef double _largest_change(const double* before, const double* after, const double* units, size n) noexcept nogil:
    cdef double most = 0
    cdef size j
    for j in range(n):
        most = max(most, fabs(after[j] - before[j]) / units[j])
    return most


cdef double _extrapolate(const double* start, const double* once, const double* twice, const double* units,
                         size n, double max_length, double* out) noexcept nogil:
    """Returns the step length, which estimates 1 / (1 - the rate of convergence)."""
    cdef double first = 0, second = 0, length, used
    cdef size j
    for j in range(n):
        first += ((once[j] - start[j]) / units[j]) ** 2
        second += ((twice[j] - 2 * once[j] + start[j]) / units[j]) ** 2
    length = sqrt(first / max(second, 1e-8 * first))
    used = max(1., min(length, max_length, MAX_EXTRAPOLATION / _largest_change(start, once, units, n)))
    for j in range(n):
        out[j] = start[j] + used * (2 * (once[j] - start[j]) + used * (twice[j] - 2 * once[j] + start[j]))
    return length


cdef inline int _step(Equations equations, Work* work, const double* theta, double* out,
                      double* objective) noexcept nogil:
    work.n_iter += 1
    return equations.step(work, theta, out, objective)


cdef int accelerate(Equations equations, Work* work, double* theta, double tolerance, int last_iter) noexcept nogil:
    """A small step proves little when g is slow, so it is multiplied by the longest step length seen."""
    cdef size n = work.problem.n_params
    cdef Arena arena = new_arena()
    cdef double* once = take(&arena, 5 * n)
    if arena.failed:
        return NO_MEMORY
    cdef double* twice = once + n
    cdef double* extrapolated = twice + n
    cdef double* landed = extrapolated + n
    cdef double* units = landed + n
    cdef double* objective = &outcome(work.problem, theta).objective
    cdef double slowness = 0, max_length = 4, length, change, new_objective
    cdef int status = _step(equations, work, theta, once, objective)
    cdef double rounding = equations.units(work, theta, units)
    while status <= COLLAPSED and not interrupted(work.threads):
        change = _largest_change(theta, once, units, n)
        if change <= rounding or 0 < change * slowness < tolerance or work.n_iter >= last_iter:
            copy(theta, once, n)
            return release(&arena, max(status, OK if work.n_iter < last_iter else NOT_CONVERGED))
        status = _step(equations, work, once, twice, objective)
        rounding = equations.units(work, once, units)
        length = _extrapolate(theta, once, twice, units, n, max_length, extrapolated)
        slowness = max(length, (slowness or 1) * 0.8)
        copy(theta, once, n)
        copy(once, twice, n)
        if status != OK or work.n_iter >= last_iter:
            continue
        # A little slack, since an objective cannot resolve the last steps.
        if (
            _step(equations, work, extrapolated, landed, &new_objective) == OK
            and new_objective <= objective[0] + 1e-11 * work.rows.total
        ):
            copy(theta, extrapolated, n)
            copy(once, landed, n)
            objective[0] = new_objective
            max_length *= 4 if length > max_length else 1
        else:
            max_length = max(1., min(max_length, length) / 4)
    return release(&arena, INTERRUPTED if interrupted(work.threads) else status)
