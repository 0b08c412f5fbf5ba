"""The sampler of ../calibration/chain.py."""

import numpy as np

from libc.math cimport exp, log, sqrt

from robustboot._kernels.dense cimport factorise, multiply, solve, whitener
from robustboot._kernels.isa cimport BLOCK, kernel, random_bits, size
from robustboot._kernels.threads cimport Call, Threads, interrupted, needs_attending, next_block
from robustboot._kernels.types cimport OK, copy, fill, pad

from robustboot._kernels.parallel import attend

from ..calibration import chain as shared, laws
from ..calibration.chain import Draws

cdef size N_LEVEL_STEPS = shared.N_LEVEL_STEPS, WARM_UP = shared.WARM_UP
cdef double RIDGE = shared.RIDGE, LEAST = laws.LEAST, GREATEST = laws.GREATEST, STEPS = laws.STEPS


cdef class _Sampler:
    cdef const double[:, ::1] patterns, priors, log_densities, normals
    cdef const double[:, :, ::1] cumulative, uniforms
    cdef const double[::1] log_priors, chi_squares, log_sds
    cdef double[:, ::1] columns  # the design and then the fit's residuals, padded
    cdef double[::1] residuals, log_spreads, sizes, weights, ones, effects, gram, factor, mean, change
    cdef size n, p, law
    cdef double resolution, log_likelihood
    cdef Threads threads

    def __init__(self, chain):
        self.p, self.n = chain.design.shape
        self.patterns, self.priors, self.resolution = chain.patterns, chain.priors, chain.resolution
        self.normals, self.uniforms, self.chi_squares = chain.normals, chain.uniforms, chain.chi_squares
        self.log_priors, self.log_densities, self.cumulative = chain.laws
        self.log_sds, self.law = laws.LOG_SDS, len(chain.laws.log_priors) - 1
        self.columns = columns = np.zeros((self.p + 1, pad(self.n)))
        self.residuals, self.log_spreads, self.sizes, self.weights, self.ones = rows = np.zeros((5, pad(self.n)))
        columns[:self.p, :self.n], columns[self.p, :self.n] = chain.design, chain.residuals
        rows[0], rows[4] = columns[self.p], 1
        self.gram, self.factor = np.empty((2, self.p * self.p))
        self.mean, self.change = np.empty((2, self.p))
        self.effects, rows[1, :self.n] = chain.effects.copy(), chain.effects @ chain.patterns

    cdef double _log_likelihood(self, size law, const double* pattern, double step) noexcept nogil:
        """If the log spreads moved by `step` times the pattern."""
        cdef const double* table = &self.log_densities[law, 0]
        cdef const double* sizes = &self.sizes[0]
        cdef double total = 0, place, inside, last = (GREATEST - LEAST) * STEPS - 1e-9
        cdef size i, k
        for i in range(self.n):
            place = (sizes[i] - step * pattern[i] - LEAST) * STEPS
            inside = min(max(place, 0.), last)
            k = <size>inside
            total += table[k] + (inside - k) * (table[k + 1] - table[k]) + min(place, 0.) / STEPS
        return total

    cdef bint _try(self, size law, const double* pattern, double step, double log_ratio, double uniform) noexcept nogil:
        """A Metropolis step, with this ratio of priors and proposals."""
        cdef double proposed = self._log_likelihood(law, pattern, step)
        cdef size i
        if not log(uniform) < proposed - self.log_likelihood + log_ratio:
            return False
        self.law, self.log_likelihood = law, proposed
        for i in range(self.n):
            self.sizes[i] -= step * pattern[i]
            self.log_spreads[i] += step * pattern[i]
        return True

    cdef void _draw_spread(self, const double* normals, const double* uniforms) noexcept nogil:
        cdef size n_laws = self.log_priors.shape[0], law, step, j
        cdef double width = 1.5 / sqrt(self.n), old, new, log_ratio, mean, deviation
        self.log_likelihood = self._log_likelihood(self.law, &self.ones[0], 0)
        for step in range(N_LEVEL_STEPS):
            law = self.law if step else <size>(uniforms[1] * n_laws)
            log_ratio = self.log_priors[law] - self.log_priors[self.law]
            new = normals[step] * (width if step else width + 0.1)
            self._try(law, &self.ones[0], new, log_ratio, uniforms[2 * step])
        for j in range(self.effects.shape[0]):
            if interrupted(self.threads):
                return
            step, old, mean, deviation = N_LEVEL_STEPS + 2 * j, self.effects[j], self.priors[j, 1], self.priors[j, 2]
            new = 0 if old else mean + deviation * normals[step]
            log_ratio = -self.priors[j, 0] if old else self.priors[j, 0]
            if self._try(self.law, &self.patterns[j, 0], new - old, log_ratio, uniforms[2 * step]):
                self.effects[j] = old = new
            if old:  # by steps of many sizes, since the data may fix it closely or hardly at all
                new = old + deviation * normals[step + 1] * exp(-3 * uniforms[2 * step + 3])
                log_ratio = ((old - mean) ** 2 - (new - mean) ** 2) / (2 * deviation * deviation)
                if self._try(self.law, &self.patterns[j, 0], new - old, log_ratio, uniforms[2 * step + 2]):
                    self.effects[j] = new

    cdef void _draw_weights(self, size sweep) noexcept nogil:
        cdef size n_normals = self.log_sds.shape[0], i, k
        cdef const double* cumulative
        cdef double uniform, inside
        for i in range(self.n):
            inside = min(max(self.sizes[i], LEAST), GREATEST)
            cumulative = &self.cumulative[self.law, <size>((inside - LEAST) * STEPS + 0.5), 0]
            uniform, k = (random_bits(sweep, i) >> 11) / 9007199254740992., 0
            while k < n_normals - 1 and cumulative[k] < uniform:
                k += 1
            self.weights[i] = exp(-2 * (self.log_spreads[i] + self.log_sds[k] + max(self.sizes[i] - GREATEST, 0.)))

    cdef void _set_residuals(self, const double* change) noexcept nogil:
        cdef size padded = pad(self.n)
        kernel.residuals(&self.columns[0, 0], padded, self.p, change, &self.columns[self.p, 0], padded,
                         &self.residuals[0])

    cdef double _solve(self) noexcept nogil:
        """Weighted least squares: leave its mean and its factor, and return its sum of squares."""
        cdef size p = self.p, padded = pad(self.n), first = 0, n = 0, i, j
        cdef double trace = 0, squares = 0
        fill(&self.gram[0], p * p, 0)
        fill(&self.mean[0], p, 0)
        while next_block(&first, &n, padded, BLOCK, self.threads):
            kernel.gram(&self.columns[0, first], padded, p, &self.weights[first], n, &self.gram[0])
        for j in range(p):
            trace += self.gram[j * p + j]
        for j in range(p):
            self.gram[j * p + j] += RIDGE * trace / p
        for i in range(self.n):
            self.residuals[i] = self.weights[i] * self.columns[p, i]
        kernel.project(&self.columns[0, 0], padded, p, &self.residuals[0], padded, &self.mean[0])
        factorise(&self.gram[0], p, NULL, &self.factor[0])
        solve(&self.factor[0], p, &self.mean[0])
        self._set_residuals(&self.mean[0])
        for i in range(self.n):
            squares += self.weights[i] * (self.residuals[i] ** 2 + self.resolution ** 2)
        return squares

    cdef void _sweep(self, size sweep, double* mean, double* root, double* spread) noexcept nogil:
        cdef size p = self.p, i, j
        cdef const double* normals = &self.normals[sweep, 0]
        for i in range(self.n):
            self.sizes[i] = log(self.residuals[i] ** 2 + self.resolution ** 2) / 2 - self.log_spreads[i]
        if sweep >= WARM_UP:
            self._draw_spread(normals, &self.uniforms[sweep, 0, 0])
        self._draw_weights(sweep)
        cdef double squares = self._solve(), deviation = sqrt(squares / (self.n - p)), total = 0
        cdef double level = sqrt(squares / self.chi_squares[sweep]), log_level = log(level)
        whitener(&self.factor[0], p, root)
        multiply(normals + self.uniforms.shape[1], root, 1, p, p, &self.change[0])
        for j in range(p):
            self.change[j] = self.mean[j] + level * self.change[j]
        self._set_residuals(&self.change[0])
        for i in range(self.n):
            total += self.log_spreads[i]
            self.log_spreads[i] += log_level
        copy(mean, &self.mean[0], p)
        spread[0] = deviation * exp(total / self.n)
        for j in range(p * p):
            root[j] *= deviation


def sample(chain):
    cdef size p = len(chain.design), n_sweeps = len(chain.normals), n_kept = chain.n_kept, sweep, k, i
    cdef size thinning = chain.thinning
    if needs_attending(n_sweeps * (len(chain.residuals) + 2. * p) * (p * p + 40 * len(chain.patterns) + 400)):
        return attend(sample, chain)
    cdef _Sampler sampler = _Sampler(chain)
    draws = Draws(np.empty((n_kept, p)), np.empty((n_kept, p, p)), np.empty(n_kept), np.zeros(len(chain.residuals)))
    cdef double[:, ::1] means = draws.means
    cdef double[:, :, ::1] roots = draws.roots
    cdef double[::1] spreads = draws.spreads, log_spreads = draws.log_spreads
    cdef Call call = Call()
    sampler.threads = call.threads
    with nogil:
        for sweep in range(n_sweeps):
            if interrupted(call.threads):
                break
            k = max(n_kept - 1 - (n_sweeps - 1 - sweep) // thinning, 0)  # later sweeps overwrite those not kept
            sampler._sweep(sweep, &means[k, 0], &roots[k, 0, 0], &spreads[k])
            for i in range(sampler.n if sweep >= n_sweeps // 2 else 0):
                log_spreads[i] += sampler.log_spreads[i] / (n_sweeps - n_sweeps // 2)
    call.conclude(OK)
    return draws
