"""A regression's hot loops for the "fixed" and "frb" replicates: one weighted solve each, a resample to a lane.

    step = (sum c w z z')^-1 sum c w r z,        w and r those of the original fit.

Its correction is L^-1 (G step, sum c h - sum h), where L is minus the Jacobian of the estimating equations and
G = sum w z z'. That is (I - J)^-1 (g - theta) for the fixed-point map g.

A resample can leave a small level with nothing but a far outlier, to which the step then jumps. The correction
is linear, and would spread that jump over every coefficient. So of such a step only the first-order part,
G^-1 sum c w r z, is corrected. Weights that end at a few scales allow no jump, and least squares needs no correction.

Of the nuisance parameters, only a t model's move in the replicates. Their steps are on the log scale.
"""

from libc.math cimport exp, log

from robustboot._kernels.dense cimport multiply, solve
from robustboot._kernels.isa cimport HAMPEL, LANES, LQQ, OPTIMAL, SQUARED, TUKEY, kernel, size
from robustboot._kernels.threads cimport interrupted
from robustboot._kernels.types cimport OK, SINGULAR, dot, fill, pad, triangle
from robustboot._solve.compiled.protocol cimport Batch, Work

from .design cimport exact_direction, factorise_gram
from .linearise cimport Weighted
from .spec cimport N_NUISANCES, SCALE, SHAPE, is_student, last_criterion
from .stages cimport Fit
from .terms cimport RowTerms, count_nuisances

cdef double MAX_WEIGHT_RATIO = 20  # the data's weight over the resample's, along the step


cdef void _solve_singular(Work* work, Batch* batch, size lane) noexcept nogil:
    """Solve one lane again by the rule for singular matrices, and note the direction that it leaves open."""
    cdef const Fit* fit = <Fit*>work.problem.own
    cdef size p = work.rows.p, i, j
    cdef double* gram = batch.scratch
    cdef double* factor = gram + p * p
    cdef double* step = factor + p * p
    cdef double* null = step + p
    for i in range(p):
        step[i] = batch.sums[(triangle(p) + i) * LANES + lane]
        for j in range(i + 1):
            gram[i * p + j] = batch.sums[(triangle(i) + j) * LANES + lane]
    fill(null, p, 0)
    factorise_gram(&fit.design, gram, factor, null + p, null, work.threads)
    exact_direction(&fit.design, null, batch.out.drift + lane * p)
    solve(factor, p, step)
    for i in range(p):
        batch.steps[i * LANES + lane] = step[i]


cdef double _em_scale_step(const Fit* fit, const Batch* batch, size lane) noexcept nogil:
    """A t model's new scale is the root of sum c w (r - z'step)^2 / sum c."""
    cdef size p = fit.design.rows.p, j
    cdef const double* last_row = batch.sums + triangle(p) * LANES + lane
    cdef double squares = last_row[p * LANES]
    for j in range(p):
        squares -= last_row[j * LANES] * batch.steps[j * LANES + lane]
    return log(max(squares, 0.) / last_row[(p + 1) * LANES] / fit.theta[p + SCALE] ** 2) / 2


cdef bint _set_jumps_aside(Work* work, Batch* batch, double* scores) noexcept nogil:
    """Where a step is a jump, leave its first-order part in `scores`. Only what remains of jumps stays in the steps."""
    cdef const Weighted* weighted = <Weighted*>work.linear.own
    cdef const double* sums = batch.sums + triangle(work.rows.p) * LANES
    cdef size p = work.rows.p, lane, i, j
    cdef double* own = scores + (p + N_NUISANCES) * LANES
    cdef double* whitened = own + p
    cdef double[LANES] excess
    cdef bint any_jump = False
    fill(excess, LANES, 0)
    for j in range(p):
        for lane in range(LANES):
            i = j * LANES + lane
            excess[lane] += batch.steps[i] * (scores[i] - MAX_WEIGHT_RATIO * sums[i])
    for lane in range(batch.n_lanes):
        any_jump |= excess[lane] > 0
    for lane in range(batch.n_lanes if any_jump else 0):
        for j in range(p if excess[lane] > 0 else 0):
            own[j] = scores[j * LANES + lane] = sums[j * LANES + lane]
            whitened[j] = dot(weighted.whitener + j * p, own, j + 1)
        multiply(whitened, weighted.whitener, excess[lane] > 0, p, p, own)
        for j in range(p):
            batch.steps[j * LANES + lane] = batch.steps[j * LANES + lane] - own[j] if excess[lane] > 0 else 0
    return any_jump


cdef class OneStep(Linearisation):
    cdef void add_lanes(self, Work* work, Batch* batch, size first, size start, size n) noexcept nogil:
        """The moments of (z, r), and then the nuisance equations. Uncorrected, a t model needs the counts instead."""
        cdef const Fit* fit = <Fit*>work.problem.own
        cdef RowTerms* terms = <RowTerms*>work.own
        cdef size n_extra = count_nuisances(fit) if batch.corrected else is_student(last_criterion(&fit.spec))
        if n_extra and not batch.corrected:
            fill(terms.h + start, pad(n), 1)
        kernel.lane_moments(
            work.rows.z + first + start, work.rows.stride, work.rows.p, terms.residual + start, terms.weight + start,
            terms.h + start, n_extra, batch.counts, n, batch.sums,
        )

    cdef void update_lanes(self, Work* work, Batch* batch) noexcept nogil:
        cdef const Fit* fit = <Fit*>work.problem.own
        cdef size p = work.rows.p, lane
        cdef double[LANES] dropped
        kernel.lane_solve(batch.sums, p, fit.design.negligible, batch.scratch, batch.steps, dropped, work.threads.stop)
        for lane in range(batch.n_lanes):
            batch.out.statuses[lane] = SINGULAR if dropped[lane] else OK
            if dropped[lane] and not interrupted(work.threads):
                _solve_singular(work, batch, lane)
        for lane in range(batch.n_lanes if is_student(last_criterion(&fit.spec)) and not batch.corrected else 0):
            batch.steps[(p + SCALE) * LANES + lane] = _em_scale_step(fit, batch, lane)

    cdef void correct_lanes(self, Work* work, Batch* batch) noexcept nogil:
        cdef const Fit* fit = <Fit*>work.problem.own
        cdef const Weighted* weighted = <Weighted*>work.linear.own
        cdef size p = work.rows.p, k = p + N_NUISANCES, lane, j
        cdef double* scores = batch.scratch
        cdef bint can_jump = last_criterion(&fit.spec).loss.kind not in (TUKEY, LQQ, HAMPEL, OPTIMAL, SQUARED)
        kernel.product(weighted.gram, p, 1, p, p, batch.steps, LANES, LANES, scores, LANES)
        cdef bint jumped = can_jump and _set_jumps_aside(work, batch, scores)
        for j in range(N_NUISANCES):
            for lane in range(LANES):
                scores[(p + j) * LANES + lane] = batch.sums[(triangle(p + 1) + j) * LANES + lane] - weighted.h_sums[j]
        kernel.product(work.linear.inverse, k, 1, k, k, scores, LANES, LANES, batch.changes, LANES)
        for j in range(p * LANES if jumped else 0):
            batch.changes[j] += batch.steps[j]

    cdef void report_lanes(self, Work* work, Batch* batch) noexcept nogil:
        cdef const Fit* fit = <Fit*>work.problem.own
        cdef size p = work.rows.p, k = p + N_NUISANCES, lane, j
        cdef size n_moving = count_nuisances(fit) * is_student(last_criterion(&fit.spec))
        cdef double* estimate = work.point
        cdef double* values = batch.out.values
        cdef const double* changes = batch.scratch
        self.report(work.problem, fit.theta, estimate, work.threads)
        kernel.product(work.linear.derivative, k, 1, p, p, batch.changes, LANES, LANES, batch.scratch, LANES)
        for lane in range(batch.n_lanes):
            for j in range(p):
                values[j] = estimate[j] + changes[j * LANES + lane]
            values[p + SCALE], values[p + SHAPE] = estimate[p + SCALE], estimate[p + SHAPE]
            for j in range(p, p + n_moving):
                values[j] *= exp(batch.changes[j * LANES + lane])
            values += k
