"""Designs with columns that depend on earlier ones, as an empty cell or a confounded term gives.

The engine fits the other columns. Its results are then put back in their places, with zeros in the gaps.
"""

from typing import Any, NamedTuple

import numpy as np

from robustboot._data.design import DesignData
from robustboot._data.scaling import scale_design, triangular_factor
from robustboot._solve.protocol import Replicates
from robustboot._types import Counts, Flags, Floats

from .spec import Identification, RegressionLinearisation, RegressionSolution

# Looser than the engines' own test of rank, so that they accept what is left.
ROUNDING = 256 * float(np.finfo(np.float64).eps)


class Aliases(NamedTuple):
    aliased: Flags  # of each coefficient
    changes: Floats  # for each aliased column, a row: a change in the coefficients that moves no fitted value
    centres: Floats  # of the columns
    spreads: Floats

    def bear_on(self, contrasts: Floats) -> Flags:
        """Whether each combination of the coefficients depends on which columns were left out.

        A change moves its own column's part of the fit by one spread, so a row of a design that keeps the columns'
        relation gives zero, and any other about one.
        """
        sizes = np.abs(contrasts) @ np.abs(self.changes.T)
        with np.errstate(invalid="ignore"):
            moves = np.abs(contrasts @ self.changes.T)
        scaled_sizes = np.abs(contrasts - contrasts[:, :1] * self.centres) @ (1 / self.spreads)
        return np.asarray((moves > 1e-7 * scaled_sizes[:, None] + ROUNDING * sizes).any(axis=1))

    def widen(self, values: Any, axis: int = -1) -> Any:
        """With a zero put in for each aliased coefficient."""
        places = np.flatnonzero(self.aliased)
        return np.insert(values, places - np.arange(len(places)), 0, axis)

    def widen_replicates(self, replicates: Replicates) -> Replicates:
        return Replicates(self.widen(replicates.values), replicates.statuses, self.widen(replicates.drift))


def find_aliases(design: DesignData) -> Aliases:
    """Go through the columns in order, as R does, and keep each that raises the rank."""
    x = np.column_stack([np.ones((len(design.y), int(design.intercept))), design.x])
    scaled = scale_design(x[design.rows.counts_or_ones() > 0], design.intercept)
    factor = triangular_factor(scaled.columns / scaled.row_sizes) / np.sqrt(len(scaled.columns))
    magnitudes, p = np.linalg.norm(factor, axis=0) + scaled.offsets, x.shape[1]
    # Gram-Schmidt. Each row of `recipes` gives a row of `basis` as a combination of the columns.
    basis, recipes, rank = np.zeros((p, len(factor))), np.zeros((p, p)), 0
    aliased, changes = np.zeros(p, bool), []
    for j in range(p):
        remainder, recipe = factor[:, j], np.eye(1, p, j)[0]
        for _ in range(2):
            overlap = basis[:rank] @ remainder
            remainder, recipe = remainder - overlap @ basis[:rank], recipe - overlap @ recipes[:rank]
        length = np.linalg.norm(remainder)
        if length > ROUNDING * np.abs(recipe) @ magnitudes:
            basis[rank], recipes[rank], rank = remainder / length, recipe / length, rank + 1
        else:
            aliased[j] = True
            changes.append(np.where(np.abs(recipe) > 1e-9 * np.abs(recipe).max(), recipe, 0))
    return Aliases(aliased, scaled.unscale_changes(np.reshape(changes, (-1, p))), scaled.centres, scaled.spreads)


class AliasedLinearisation(NamedTuple):
    linear: RegressionLinearisation
    aliases: Aliases
    n_rows: float

    @property
    def undetermined(self) -> Flags:
        return np.asarray(self.aliases.widen(self.linear.undetermined) | np.pad(self.aliases.aliased, (0, 2)))

    def identification(self) -> Identification:
        root, lone, silent, drift = self.linear.identification()
        # The aliased directions complete the root, each at about the size of one that all the rows decide.
        root = np.hstack([self.aliases.widen(root, 0), self.aliases.changes.T / np.sqrt(self.n_rows)])
        gap = (0, len(self.aliases.changes))
        return Identification(root, np.pad(lone, gap), np.pad(silent, gap), self.aliases.widen(drift))

    def root(self, adjusted: bool) -> Floats:
        return np.asarray(self.aliases.widen(self.linear.root(adjusted), 0))

    def influence(self, start: int, stop: int, adjusted: bool) -> Floats:
        return np.asarray(self.aliases.widen(self.linear.influence(start, stop, adjusted), 0))

    def one_step(self, counts: Counts, corrected: bool) -> Replicates:
        return self.aliases.widen_replicates(self.linear.one_step(counts, corrected))


class AliasedSolution(NamedTuple):
    """A `RegressionSolution` of all the columns, from one of the columns that are not aliased."""

    solution: RegressionSolution
    aliases: Aliases
    columns: Floats  # the aliased ones, times the roots of the precisions
    n_rows: float

    def __getattr__(self, name: str) -> Any:
        return getattr(self.solution, name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return AliasedSolution, tuple(self)

    @property
    def estimate(self) -> Floats:
        return np.asarray(self.aliases.widen(self.solution.estimate))

    @property
    def continuous(self) -> bytes:
        return bytes(self.aliases.widen(np.frombuffer(self.solution.continuous, np.uint8)))

    def centred_data(self) -> tuple[Floats, Floats]:
        data, centres = map(self.aliases.widen, self.solution.centred_data())
        data[:, np.flatnonzero(self.aliases.aliased)] = self.columns
        return data, centres

    def linearise(self, correct_scale: bool) -> AliasedLinearisation:
        return AliasedLinearisation(self.solution.linearise(correct_scale), self.aliases, self.n_rows)

    def refit(self, counts: Counts, seed: int | None, first: int) -> Replicates:
        return self.aliases.widen_replicates(self.solution.refit(counts, seed, first))
