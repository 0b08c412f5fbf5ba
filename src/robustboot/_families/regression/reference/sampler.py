"""The sampler of ../calibration/chain.py."""

import numpy as np

from robustboot._families.regression.calibration.chain import N_LEVEL_STEPS, RIDGE, WARM_UP, Chain, Draws
from robustboot._families.regression.calibration.laws import GREATEST, LEAST, LOG_SDS, STEPS
from robustboot._kernels.parallel import check_stop
from robustboot._solve.reference.random import uniforms as row_uniforms
from robustboot._types import Floats

GRID = np.linspace(LEAST, GREATEST, (GREATEST - LEAST) * STEPS + 1)


class _Sampler:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.law = chain, len(chain.laws.log_priors) - 1
        self.log_spreads, self.effects = chain.effects @ chain.patterns, chain.effects.copy()
        self.log_sizes = np.log(np.hypot(chain.residuals, chain.resolution))

    def log_likelihood(self, law: int, log_spreads: Floats) -> float:
        sizes = self.log_sizes - log_spreads
        return float(np.sum(np.interp(sizes, GRID, self.chain.laws.log_densities[law]) + np.minimum(sizes - LEAST, 0)))

    def metropolis(self, law: int, change: Floats | float, log_ratio: float, uniform: float) -> bool:
        gain = self.log_likelihood(law, self.log_spreads + change) - self.log_likelihood(self.law, self.log_spreads)
        if accepted := bool(np.log(uniform) < gain + log_ratio):
            self.law, self.log_spreads = law, self.log_spreads + change
        return accepted

    def draw_spread(self, normals: Floats, uniforms: Floats) -> None:
        log_priors, width = self.chain.laws.log_priors, 1.5 / np.sqrt(len(self.log_sizes))
        law = int(uniforms[0, 1] * len(log_priors))
        self.metropolis(law, normals[0] * (width + 0.1), log_priors[law] - log_priors[self.law], uniforms[0, 0])
        for step in range(1, N_LEVEL_STEPS):
            self.metropolis(self.law, normals[step] * width, 0, uniforms[step, 0])
        for j, (pattern, prior) in enumerate(zip(self.chain.patterns, self.chain.priors, strict=True)):
            (log_odds, mean, deviation), step, old = prior, N_LEVEL_STEPS + 2 * j, self.effects[j]
            new = 0 if old else mean + deviation * normals[step]
            if self.metropolis(self.law, (new - old) * pattern, -log_odds if old else log_odds, uniforms[step, 0]):
                self.effects[j] = old = new
            new = old + deviation * normals[step + 1] * np.exp(-3 * uniforms[step + 1, 1])
            log_ratio = ((old - mean) ** 2 - (new - mean) ** 2) / (2 * deviation**2)
            if old and self.metropolis(self.law, (new - old) * pattern, log_ratio, uniforms[step + 1, 0]):
                self.effects[j] = new

    def draw_weights(self, sweep: int) -> Floats:
        sizes = self.log_sizes - self.log_spreads
        places = ((sizes.clip(LEAST, GREATEST) - LEAST) * STEPS + 0.5).astype(int)
        cumulative = self.chain.laws.cumulative[self.law, places]
        normal = np.sum(cumulative[:, :-1] < row_uniforms(sweep, len(sizes))[:, None], axis=1)
        return np.asarray(np.exp(-2 * (self.log_spreads + LOG_SDS[normal] + np.maximum(sizes - GREATEST, 0))))

    def sweep(self, sweep: int) -> tuple[Floats, Floats, float]:
        chain, (p, n) = self.chain, self.chain.design.shape
        if sweep >= WARM_UP:
            self.draw_spread(chain.normals[sweep], chain.uniforms[sweep])
        weights = self.draw_weights(sweep)
        gram = chain.design * weights @ chain.design.T
        root = np.linalg.inv(np.linalg.cholesky(gram + RIDGE * np.trace(gram) / p * np.eye(p)))
        mean = root.T @ (root @ (chain.design @ (weights * chain.residuals)))
        squares = weights @ ((chain.residuals - mean @ chain.design) ** 2 + chain.resolution**2)
        deviation, level = np.sqrt(squares / (n - p)), np.sqrt(squares / chain.chi_squares[sweep])
        spread = deviation * np.exp(self.log_spreads.mean())
        change = mean + level * chain.normals[sweep, -p:] @ root
        self.log_sizes = np.log(np.hypot(chain.residuals - change @ chain.design, chain.resolution))
        self.log_spreads = self.log_spreads + np.log(level)
        return mean, deviation * root, spread


def sample(chain: Chain) -> Draws:
    sampler, n_sweeps, kept, log_spreads = _Sampler(chain), len(chain.normals), [], np.zeros(len(chain.residuals))
    for sweep in range(n_sweeps):
        check_stop()
        drawn, (place, skipped) = sampler.sweep(sweep), divmod(n_sweeps - 1 - sweep, chain.thinning)
        if place < chain.n_kept and not skipped:
            kept.append(drawn)
        if sweep >= n_sweeps // 2:
            log_spreads += sampler.log_spreads / (n_sweeps - n_sweeps // 2)
    means, roots, spreads = (np.array(values) for values in zip(*kept, strict=True))
    return Draws(means, roots, spreads, log_spreads)
