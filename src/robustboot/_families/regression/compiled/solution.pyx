"""What a compiled regression adds to any Solution: see ..spec.RegressionSolution."""

import numpy as np

from robustboot._kernels.isa cimport BLOCK, kernel, size
from robustboot._kernels.threads cimport Call, Threads, needs_attending, next_block
from robustboot._kernels.types cimport EXACT_FIT, OK, Rows, copy
from robustboot._solve.compiled.solution cimport Dataset, Linearised, Solution

from .curvature cimport greatest_leverage
from .design cimport Design, design_size, exact_direction
from .equations cimport REGRESSION, read_spec
from .linearise cimport Weighted, user_gram_root
from .scale cimport on_plane, rounding_noise
from .spec cimport OBJECTIVE, Criterion, Spec, inherits_scale
from .stages cimport Fit, user_log_likelihood
from .terms cimport RowTerms, open_terms, row_terms

from robustboot._kernels.parallel import attend
from robustboot._solve.compiled.analyse import analyse_groups

from ..spec import Identification


cdef tuple _spec_values(const Spec* spec):
    """As `read_spec` takes them."""
    cdef Criterion c
    stages = []
    for j in range(spec.n_stages):
        c = spec.stages[j].criterion
        loss = c.loss.kind, c.loss.tuning, c.loss.second, c.loss.third
        scale_loss = c.scale_loss.kind, c.scale_loss.tuning, c.scale_loss.second, c.scale_loss.third
        criterion = loss, scale_loss, c.rule, c.shape, c.level, c.ceiling, c.spends_coefficients, (c.tau_a, c.tau_b)
        stages.append((spec.stages[j].start, criterion))
    return tuple(stages), spec.min_rows, spec.n_candidates, spec.scale, spec.df, spec.vets_scale


cdef class _Dataset(Dataset):
    cdef Spec spec

    def __init__(self, x, y, intercept, counts, precisions, spec):
        Dataset.__init__(self, x, y, intercept, counts, precisions)
        read_spec(spec, &self.spec)
        self.data.options = &self.spec


def fit_groups(x, y, intercept, counts, precisions, spans, spec, n_values, fit_seed, n_resamples, method, seeds):
    dataset = _Dataset(x, y, intercept, counts, precisions, spec)
    values, *rest = analyse_groups(REGRESSION, dataset, spans, n_values, fit_seed, n_resamples, method, seeds)
    return values[:, :n_values], values[:, x.shape[1] + intercept:], *rest


cdef class Regression(Solution):
    def __init__(self, data, spec, seed, workers):
        dataset = _Dataset(data.x, data.y, data.intercept, data.rows.counts, data.rows.precisions, spec)
        Solution.__init__(self, REGRESSION, dataset, seed, workers)

    cdef inline const Fit* _fit(self) noexcept nogil:
        return <Fit*>self.problem.own

    def _own_values(self):
        cdef Fit* fit = <Fit*>self.problem.own
        cdef Design* d = &fit.design
        design = (
            d.intercept, d.whitened, d.clipped, d.any_discrete, d.far_predictor, d.dominant_row, d.largest_response,
            d.scale_unit, d.spread_noise,
        )
        arrays = np.array(<double[:design_size(d.rows.p)]>d.centre), self.dependent
        return _spec_values(&fit.spec), fit.n_starts, fit.log_likelihood, design, arrays

    def _set_own_values(self, values):
        cdef Fit* fit = <Fit*>self.problem.own
        cdef Design* d = &fit.design
        spec, fit.n_starts, fit.log_likelihood, design, (arrays, dependent) = values
        read_spec(spec, &fit.spec)
        (
            d.intercept, d.whitened, d.clipped, d.any_discrete, d.far_predictor, d.dominant_row, d.largest_response,
            d.scale_unit, d.spread_noise,
        ) = design
        np.copyto(np.asarray(<double[:design_size(d.rows.p)]>d.centre), arrays)
        for j in range(d.rows.p):
            fit.dependent[j] = dependent[j]

    @property
    def dependent(self):
        return self._fit().dependent[:self.problem.rows.p]

    @property
    def evidence(self):
        return self._fit().n_starts, self.problem.runner_up

    @property
    def objective(self):
        cdef const double* state = self.problem.states if inherits_scale(&self._fit().spec) else self.problem.theta
        return state[self.problem.rows.p + OBJECTIVE] * self._fit().design.scale_unit

    @property
    def log_likelihood(self):
        return user_log_likelihood(self._fit())

    @property
    def continuous(self):
        return bytes([self._fit().design.continuous[j] != 0 for j in range(self.problem.rows.p)])

    @property
    def clipped(self):
        return self._fit().design.clipped

    @property
    def dominant_row(self):
        return self._fit().design.dominant_row

    def scaled_residuals(self):
        cdef const Rows* rows = &self.problem.rows
        cdef double[::1] residuals = np.empty(rows.padded)
        cdef double unit = self._fit().design.scale_unit
        cdef size i
        with nogil:
            kernel.residuals(rows.z, rows.stride, rows.p, self.problem.theta, rows.y, rows.padded, &residuals[0])
            for i in range(rows.n):  # NumPy would warn if a missing-value code overflowed
                residuals[i] *= unit
        return residuals.base[:rows.n]

    def weights(self):
        """The latent weights; for an exact fit, one on the plane and zero off it."""
        cdef double[::1] weights = np.empty(self.problem.rows.padded)
        cdef Call call = Call()
        cdef RowTerms terms
        open_terms(&terms, &call.arena)
        call.conclude(OK)
        with nogil:
            if self.problem.status == EXACT_FIT:
                _mark_plane(self._fit(), &weights[0])
            else:
                _fill_weights(self._fit(), &terms, &weights[0], call.threads)
        call.conclude(OK)
        return weights.base[:self.problem.rows.n]

    def min_curved_rows(self):
        cdef size p = self.problem.rows.p
        if needs_attending(3 * self.problem.pass_cost):
            return attend(self.min_curved_rows)
        root, mass = matrices = np.zeros((2, p, p))
        cdef double[:, :, ::1] view = matrices
        cdef Call call = Call()
        with nogil:
            greatest = greatest_leverage(self._fit(), &view[0, 0, 0], &view[1, 0, 0], call.threads, &call.arena)
        call.conclude(OK)
        mass = np.tril(mass) + np.tril(mass, -1).T
        return 1 / (greatest * max(np.linalg.eigvalsh(root @ mass @ root.T).max(), 1))

    def centred_data(self):
        cdef const Design* design = &self._fit().design
        cdef size p = design.rows.p
        units = np.asarray(<double[:p + 1]>design.unit) * (design.scale_unit / design.unit[p])
        stored = np.asarray(<double[:p + 1, :design.rows.stride]>design.rows.z)[:, :design.rows.n].copy()
        if design.whitened:
            mixing = np.asarray(<double[:p, :p]>design.from_standard).T
            rounding, stored[:p] = 1e-14 * np.abs(mixing) @ np.abs(stored[:p]), mixing @ stored[:p]
            stored[:p][np.abs(stored[:p]) <= rounding] = 0  # so that a dummy's zeros come back as zeros
        stored *= units[:, None]
        return stored.T, np.array(<double[:p + 1]>design.centre)

    def linearise(self, bint correct_scale):
        return RegressionLinearised(self, correct_scale)


cdef void _mark_plane(const Fit* fit, double* weights) noexcept nogil:
    cdef const Rows* rows = fit.design.rows
    cdef double noise = rounding_noise(&fit.design, fit.theta, weights)
    cdef size i
    kernel.residuals(rows.z, rows.stride, rows.p, fit.theta, rows.y, rows.padded, weights)
    for i in range(rows.n):
        weights[i] = on_plane(rows, i, fit.theta, weights[i], noise, 16)


cdef void _fill_weights(const Fit* fit, RowTerms* terms, double* weights, Threads threads) noexcept nogil:
    cdef size first = 0, n = 0
    while next_block(&first, &n, fit.design.rows.padded, BLOCK, threads):
        row_terms(fit, first, n, False, terms)
        copy(weights + first, terms.weight, n)


cdef class RegressionLinearised(Linearised):
    def identification(self):
        cdef const Fit* fit = <Fit*>self.solution.problem.own
        cdef const Weighted* weighted = <Weighted*>self.linear.own
        cdef size p = fit.design.rows.p
        cdef double[:, ::1] root = np.empty((p, p))
        cdef double[::1] drift = np.empty(p)
        user_gram_root(fit, weighted, &root[0, 0])
        exact_direction(&fit.design, weighted.drift, &drift[0])
        lone, silent = np.array(<double[:p, :p]>weighted.lone), np.array(<double[:p, :p]>weighted.silent)
        return Identification(root.base.T, lone, silent, drift.base)
