"""Labels for draws whose components cannot be told apart."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from robustboot._families.mixture.layout import ParameterLayout
from robustboot._types import Floats

from .complete_data import Parameters


def order_look_alikes(draws: Floats, layout: ParameterLayout, fit: Parameters) -> None:
    """In place, on draws already matched to the fit.

    Matching pulls each component towards the fitted one, and so understates its spread. Where no mean or covariance
    tells two apart even then, they take the fit's order in the column where their means lie furthest apart.
    """
    places = layout.own  # for each component: its proportion, its means, and the rest
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)[:, places[:, 1:]]
    alike = ((lower[:, None] <= upper) & (lower <= upper[:, None])).all(axis=2)
    n_groups, groups = connected_components(alike, directed=False)
    spreads = np.sqrt(fit.proportions @ fit.covariances.diagonal(0, 1, 2))
    for group in range(n_groups):
        members = np.flatnonzero(groups == group)
        gaps = np.ptp(draws[:, places[members, 1 : 1 + len(spreads)]], axis=1)
        column = np.argmax(np.median(gaps, axis=0) / spreads)
        own = places[members[np.argsort(fit.means[members, column])]]
        order = draws[:, own[:, 1 + column]].argsort(axis=1)
        draws[:, own] = np.take_along_axis(draws[:, own], order[..., None], axis=1)
