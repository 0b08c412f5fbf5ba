"""Labels for draws whose components cannot be told apart."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from robustboot._families.mixture.layout import ParameterLayout
from robustboot._types import Floats


def order_look_alikes(draws: Floats, layout: ParameterLayout) -> None:
    """In place, on draws already matched to the fit.

    Matching pulls each component towards the fitted one, and so understates its spread. Where no mean or covariance
    tells two apart even then, they take the order that names the fit's own: that of their first means.
    """
    places = layout.own  # for each component: its proportion, its means, and the rest
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)[:, places[:, 1:]]
    alike = ((lower[:, None] <= upper) & (lower <= upper[:, None])).all(axis=2)
    n_groups, groups = connected_components(alike, directed=False)
    for group in range(n_groups):
        own = places[groups == group]
        order = draws[:, own[:, 1]].argsort(axis=1)
        draws[:, own] = np.take_along_axis(draws[:, own], order[..., None], axis=1)
