"""Rows and a fit in a form that the data alone decide, so that no order or unit can change a seeded draw."""

from typing import NamedTuple

import numpy as np

from robustboot._families.mixture.layout import ParameterLayout
from robustboot._types import Floats, Integers

from .complete_data import Parameters
from .structures import Structure

FARTHEST = 1e100  # its square is finite


class Frame(NamedTuple):
    x: Floats  # distinct and sorted
    counts: Floats
    fit: Parameters
    unit: Floats
    columns: Integers
    components: Integers

    def report(
        self, theta: Parameters, structure: Structure, layout: ParameterLayout, free_df: bool, out: Floats
    ) -> None:
        """Write each chain's parameters as the user sees them."""
        (k, d), (a, b), components = self.fit.means.shape, structure.pairs, self.components[:, None]
        first, columns, by_parameter = k if k > 1 else 0, self.columns, out.T
        if k > 1:
            by_parameter[self.components] = theta.proportions
        means = (theta.means + self.fit.means[:, None]) * self.unit
        by_parameter[first + d * components + columns] = means.swapaxes(1, 2)
        entries = structure.pack(theta.covariances) * (self.unit[a] * self.unit[b])
        by_parameter[layout.covariance[components, columns[a], columns[b]]] = entries.swapaxes(1, 2)
        if free_df:
            by_parameter[self.components - k] = theta.df


def _distinct_rows(x: Floats, counts: Floats) -> tuple[Floats, Floats]:
    order = np.flatnonzero(counts)
    order = order[np.lexsort(x[order].T)]
    x = x[order]
    firsts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
    return x[firsts], np.add.reduceat(counts[order].astype(float), firsts)


def own_frame(x: Floats, counts: Floats, fit: Parameters) -> Frame:
    unit = np.exp(np.log(fit.covariances.diagonal(0, 1, 2)).mean(axis=0) / 2)
    with np.errstate(over="ignore"):
        # Any bounded function without symmetry tells the columns apart.
        columns = np.argsort(counts @ np.arctan((x - fit.proportions @ fit.means) / unit + 1))
        components, unit = np.lexsort(fit.means[:, columns].T), unit[columns]
        x, counts = _distinct_rows(x[:, columns], counts)
        x = np.ascontiguousarray((x / unit).clip(-FARTHEST, FARTHEST))
    means = fit.means[np.ix_(components, columns)] / unit
    covariances = fit.covariances[np.ix_(components, columns, columns)] / np.outer(unit, unit)
    fit = Parameters(fit.proportions[components], means, covariances, fit.df[components])
    return Frame(x, counts, fit, unit, columns, components)
