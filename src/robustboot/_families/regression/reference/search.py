"""The search for the least S or tau objective: fast-S (Salibian-Barrera and Yohai 2006).

Each random subset of p rows is fitted exactly and refined by a few reweighting steps on all the rows. The best few
are then iterated to convergence. Arrays here have a leading axis for the candidates.
"""

import numpy as np

from robustboot._families.regression.spec import Shape
from robustboot._kernels.parallel import check_stop
from robustboot._solve.reference.random import Words, below, child_key, random_words
from robustboot._types import Floats

from .criterion import latent_weights, objective_in_scales, scale_target, standardise, tau_mixing
from .design import EPSILON
from .equations import NORMAL_QUARTILE, Reweighting, State
from .losses import rho, weight

N_REFINEMENTS = 2
N_SCALE_STEPS = 6  # before the candidates are compared
N_FINALISTS = 5
BATCH_VALUES = 2**18


def _fit_subsets(x: Floats, y: Floats, counts: Floats, keys: Words) -> Floats:
    """Rows are drawn in proportion to their counts, then taken in turn. Each is kept if it raises the rank."""
    n, p = x.shape
    n_random = 3 * p + 8
    tickets = below(random_words(keys[:, None], np.arange(n_random)), 2 * n)
    drawn = (np.cumsum(counts) * (4 * n)).searchsorted((2 * tickets + 1) * counts.sum()).clip(max=n - 1)
    beta, rank = np.zeros((len(keys), p)), np.zeros(len(keys), int)
    projectors = np.tile(np.eye(p), (len(keys), 1, 1))  # onto what the rows so far do not span
    for draw in range(n_random + n):
        check_stop()
        if not (short := np.flatnonzero(rank < p)).size:
            break
        rows = drawn[short, draw] if draw < n_random else (drawn[short, -1] + 1 + draw - n_random) % n
        fresh = np.einsum("kij,kj->ki", projectors[short], x[rows])
        squares = np.sum(fresh**2, axis=1)
        raises = squares > 1e-14 * np.sum(x[rows] ** 2, axis=1)
        kept, rows, fresh, direction = short[raises], rows[raises], fresh[raises], fresh[raises] / squares[raises, None]
        beta[kept] += direction * (y[rows] - np.sum(x[rows] * beta[kept], axis=1))[:, None]
        projectors[kept] -= direction[:, :, None] * fresh[:, None]
        rank[kept] += 1
    return beta


class Search(Reweighting):
    def _median_scales(self, r: Floats) -> Floats:
        """Of the residuals beyond the p that a subset makes zero."""
        order = np.argsort(np.abs(r), axis=1)
        middle = np.argmax(np.cumsum(self.counts[order], axis=1) >= (self.counts.sum() + self.design.p) / 2, axis=1)
        candidates = np.arange(len(r))
        return np.asarray(np.maximum(np.abs(r[candidates, order[candidates, middle]]), EPSILON) / NORMAL_QUARTILE)

    def _next_scales(self, r: Floats, scales: Floats) -> Floats:
        """A bounded Newton step in log s on the scale's equation."""
        loss, u = self.criterion.scale_loss, standardise(r, scales[:, None])
        excess = rho(loss, u) @ self.counts - scale_target(self.criterion, self.counts.sum(), self.design.p)
        step = excess / np.maximum((weight(loss, u) * u * u) @ self.counts, EPSILON)
        return np.asarray(np.maximum(scales * np.exp(step.clip(-0.5, 0.5)), EPSILON))

    def _refine(self, beta: Floats) -> tuple[Floats, Floats]:
        """The candidates after their reweighting steps, and their objectives."""
        x, y, criterion = self.design.x, self.design.y, self.criterion
        r = y - beta @ x.T
        scales = self._median_scales(r)
        for _ in range(N_REFINEMENTS):
            scales = self._next_scales(r, scales)
            u = standardise(r, scales[:, None])
            mixing = tau_mixing(criterion, u, self.counts)[:, None] if criterion.shape == Shape.TAU else 0.0
            weighted = x.T * (self.counts * latent_weights(criterion, u, mixing))[:, None]
            # The ridge holds still any level whose rows a candidate rejects.
            grams = weighted @ x * (1 + 1e-12 * np.eye(self.design.p)) + 1e-12 * self.design.metric
            beta = beta + np.linalg.solve(grams, weighted @ r[:, :, None])[:, :, 0]
            r = y - beta @ x.T
        scales = self._median_scales(r)
        for _ in range(N_SCALE_STEPS):
            scales = self._next_scales(r, scales)
        return beta, scales * objective_in_scales(criterion, standardise(r, scales[:, None]), self.counts)

    def starts(self, seed: int) -> list[State]:
        design, counted, n_candidates = self.design, self.counts > 0, self.spec.n_candidates
        batch = max(1, BATCH_VALUES // design.x.size)
        best, objectives = np.zeros((0, design.p)), np.zeros(0)
        for first in range(0, n_candidates, batch):
            keys = random_words(child_key(seed, 1), np.arange(first, min(first + batch, n_candidates)))
            with np.errstate(over="ignore", invalid="ignore"):  # a wild candidate sorts last
                beta, own = self._refine(_fit_subsets(design.x[counted], design.y[counted], self.counts[counted], keys))
            objectives, order = np.unique(np.append(objectives, own), return_index=True)
            best, objectives = np.vstack([best, beta])[order[:N_FINALISTS]], objectives[:N_FINALISTS]
        return [State(beta) for beta in best]

    def objective(self, theta: State) -> float:
        if theta.scale == 0:
            return 0.0
        return theta.scale * float(objective_in_scales(self.criterion, self.standardised(theta), self.counts))
