"""What follows from `statistics` and `update` alone: the fit, and its linearisation by central differences."""

from libc.math cimport fabs, sqrt

from robustboot._kernels.dense cimport factorise, invert, multiply, set_identity, square_root, whitener
from robustboot._kernels.isa cimport kernel, size
from robustboot._kernels.slabs cimport Slabs
from robustboot._kernels.threads cimport Threads, interrupted, next_block
from robustboot._kernels.types cimport (
    INTERRUPTED, NO_MEMORY, OK, Arena, copy, fill, new_arena, release, take,
)

from .estimate cimport estimate_problem
from .iterate cimport accelerate
from .protocol cimport Linear, open_work, read_rows, sum_statistics

cdef double PARAMETER_STEP = 3e-5  # along an axis
cdef double SUM_STEP = 1e-3  # in standard deviations over resamples
cdef double UNIDENTIFIED = 1e6  # an entry of (I - J)^-1, in the model's units


cdef void _differentiate_by_theta(Equations equations, Work* work, const double* units, const double* axes,
                                  double step, double* stepped, double* out) noexcept nogil:
    """(I - J) axes, in the model's units: the derivative of theta - g along each axis."""
    cdef size k = work.problem.n_params, i, j
    cdef double shift
    cdef int side
    fill(out, k * k, 0)
    for j in range(k):
        for side in range(2):
            shift = (2 * side - 1) * step
            for i in range(k):
                work.point[i] = work.problem.theta[i] + shift * axes[i * k + j] * units[i]
            sum_statistics(equations, work, work.point)
            equations.update(work, work.point, work.sums, stepped)
            for i in range(k):
                out[i * k + j] += (work.point[i] - stepped[i]) / units[i] / (2 * shift)


cdef void _differentiate_report(Equations equations, Work* work, const double* units, double* values,
                                double* derivative) noexcept nogil:
    """The derivative of the values by theta."""
    cdef size k = work.problem.n_params, m = work.problem.n_values, i, j
    cdef double shift
    cdef int side
    fill(derivative, m * k, 0)
    for j in range(k):
        for side in range(2):
            shift = (2 * side - 1) * PARAMETER_STEP * units[j]
            copy(work.point, work.problem.theta, k)
            work.point[j] += shift
            equations.report(work.problem, work.point, values, work.threads)
            for i in range(m):
                derivative[i * k + j] += values[i] / (2 * shift)


cdef void _whiten_statistics(Equations equations, Work* work, double* scratch, double* root,
                             double* inverse) noexcept nogil:
    """A root of sum c s s' over the rows' statistics s, and its inverse.

    That matrix holds only half the statistics' digits, so a second pass whitens what the first has left.
    """
    cdef const Problem* problem = work.problem
    cdef size q = problem.n_sums, length = problem.block_rows, first = 0, n = 0, turn, j
    cdef double* whitened = scratch
    cdef double* gram = whitened + q * length
    cdef double* factor = gram + q * q
    cdef double* product = factor + q * q
    set_identity(root, q)
    set_identity(inverse, q)
    for turn in range(2):
        fill(gram, q * q, 0)
        while next_block(&first, &n, work.rows.padded, length, work.threads):
            equations.statistics(work, problem.theta, first, n)
            kernel.product(inverse, q, 1, q, q, work.table, length, n, whitened, length)
            kernel.gram(whitened, length, q, work.rows.counts + first, n, gram)
        for j in range(q):  # a ridge, which is relative until the statistics have unit size
            gram[j * q + j] += 1e-6 if turn else 1e-10 * gram[j * q + j]
        factorise(gram, q, NULL, factor)
        square_root(factor, q, gram)
        multiply(root, gram, q, q, q, product)
        copy(root, product, q * q)
        whitener(factor, q, gram)
        multiply(gram, inverse, q, q, q, product)
        copy(inverse, product, q * q)


cdef void _differentiate_by_sums(Equations equations, Work* work, double step, const double* directions,
                                 double* along) noexcept nogil:
    """The derivative of `update` by the sums, along the directions in which resamples move them.

    Sums such as those of x and x^2 move together, and a step in one alone can leave the range of the model.
    """
    cdef const Problem* problem = work.problem
    cdef size k = problem.n_params, q = problem.n_sums, i, j
    cdef double* moved = along + k * q
    cdef double shift
    cdef int side
    sum_statistics(equations, work, problem.theta)
    fill(along, k * q, 0)
    for j in range(q):
        for side in range(2):
            shift = (2 * side - 1) * step
            for i in range(q):
                moved[i] = work.sums[i] + shift * directions[i * q + j]
            equations.update(work, problem.theta, moved, work.point)
            for i in range(k):
                along[i * q + j] += (work.point[i] - problem.theta[i]) / (2 * shift)


cdef class FixedPoint(Equations):
    cdef int fit(self, Problem* problem, const Data* data, uint64_t seed, Threads threads) noexcept nogil:
        cdef Slabs whole = Slabs(threads, problem.rows.padded, NULL)
        cdef Arena arena = new_arena()
        cdef Work work
        read_rows(&problem.rows, data, &whole)
        fill(problem.rows.leverage, problem.rows.n, 0)
        if not open_work(&work, problem, &problem.rows, NULL, threads, &arena):
            return release(&arena, NO_MEMORY)
        return release(&arena, self.fit_rows(problem, data, &work, seed))

    cdef int fit_rows(self, Problem* problem, const Data* data, Work* work, uint64_t seed) noexcept nogil:
        """Estimate on the rows just read. A model may precondition them first."""
        return estimate_problem(self, problem, work, seed)

    cdef int iterate(self, Work* work, double* theta, double tolerance) noexcept nogil:
        return accelerate(self, work, theta, tolerance, work.n_iter + work.max_iter)

    cdef double axes(self, Work* work, double* axes) noexcept nogil:
        """In columns and in the model's units, the directions of the differences. Returns a factor on their steps.

        By default each moves one parameter. That will not do for parameters that are nearly collinear.
        """
        set_identity(axes, work.problem.n_params)
        return 1

    cdef int linearise(self, Work* work, bint correct_scale, Linear* linear, Arena* arena) noexcept nogil:
        """Of the last stage. A row's scores are the derivative of g by its count."""
        cdef size k = work.problem.n_params, m = work.problem.n_values, q = work.problem.n_sums, i, j, value
        cdef Arena scratch = new_arena()
        cdef double* units = take(&scratch, 2 * k + m)
        cdef double* axes = take(&scratch, k * k)
        cdef double* to_axes = take(&scratch, k * k)
        cdef double* bread = take(&scratch, k * k)
        cdef double* square = take(&scratch, k * k)
        cdef double* directions = take(&scratch, q * q)
        cdef double* to_directions = take(&scratch, q * q)
        cdef double* room = take(&scratch, q * max(work.problem.block_rows + 3 * q, k + 1))
        linear.own = take(arena, k * q)
        if scratch.failed or arena.failed:
            return release(&scratch, NO_MEMORY)
        self.units(work, work.problem.theta, units)
        cdef double stretch = self.axes(work, axes)
        copy(square, axes, k * k)
        invert(square, k, to_axes)
        _differentiate_report(self, work, units, units + k, linear.derivative)
        _whiten_statistics(self, work, room, directions, to_directions)
        _differentiate_by_sums(self, work, stretch * SUM_STEP, directions, room)
        multiply(room, to_directions, k, q, q, <double*>linear.own)
        _differentiate_by_theta(self, work, units, axes, stretch * PARAMETER_STEP, units + k, bread)
        # I - J is inverted in the axes' coordinates, where it is well conditioned.
        multiply(to_axes, bread, k, k, k, square)
        for j in range(k):
            square[j * k + j] += 1e-12  # so that a parameter that g never moves is no division by zero
        invert(square, k, linear.inverse)
        multiply(axes, linear.inverse, k, k, k, bread)
        multiply(bread, to_axes, k, k, k, linear.inverse)
        for i in range(k):
            for j in range(k):
                for value in range(0 if fabs(bread[i * k + j]) < UNIDENTIFIED else m):
                    linear.undetermined[value] |= linear.derivative[value * k + i] != 0
                linear.inverse[i * k + j] *= units[i] / units[j]
        return release(&scratch, INTERRUPTED if interrupted(work.threads) else OK)

    cdef void scores(self, Work* work, bint adjusted, size first, size n, double* scores) noexcept nogil:
        cdef const Problem* problem = work.problem
        cdef size q = problem.n_sums, length = problem.block_rows, i, j
        cdef double inflation = sqrt(work.rows.total / (work.rows.total - problem.n_free))
        self.statistics(work, problem.theta, first, n)
        kernel.product(<double*>work.linear.own, q, 1, problem.n_params, q, work.table, length, n, scores, length)
        for j in range(problem.n_params if adjusted else 0):
            for i in range(n):
                scores[j * length + i] *= inflation
