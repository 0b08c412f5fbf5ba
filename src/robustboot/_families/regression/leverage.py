"""A robust distance of each row from the others, in the continuous predictors."""

from functools import partial
from typing import Any

import numpy as np

from robustboot._data.design import Columns, DesignData, numbered
from robustboot._types import Flags, Floats

from .linear import FittedLinear
from .models import MIN_CANDIDATES, mm_model
from .solve import solve


def _split_predictors(fit: FittedLinear) -> tuple[Floats, list[Floats]]:
    """The dummies, and the continuous predictors.

    Powers, splines and products count as the variables they are made of. As columns they are so far from normal
    that a third of ordinary rows would be called leverage points.
    """
    recipe: Any = fit.recipe
    x, spread_out, factors = fit.data()[:, :-1], fit.solution.continuous, recipe.factors
    measured = range(fit.intercept, x.shape[1]) if isinstance(recipe, Columns) else recipe.measurements()
    # Not the intercept, which under weights comes back as one plus rounding error, and would pass for a predictor.
    dummies = [j for term, own in recipe.terms.items() if set(factors[term].values()) == {True} for j in own]
    dummies += [j for j in measured if isinstance(j, int) and not spread_out[j] and _is_two_valued(x[:, j])]
    continuous = [x[:, j] if isinstance(j, int) else j for j in measured if not isinstance(j, int) or j not in dummies]
    return x[:, dummies], continuous


def _is_two_valued(column: Floats) -> bool:
    """To the rounding with which the design is recovered."""
    low, high = column.min(), column.max()
    return bool((np.minimum(column - low, high - column) <= 1e-12 * (high - low)).all())


def _beyond_the_ties(residuals: Floats, tied: Flags) -> Floats:
    """For a column such as a dose, most of whose rows are tied: the others, in units of their own size."""
    return np.where(tied, 0, residuals * 0.6745 / np.median(np.abs(residuals[~tied])))


def robust_leverage(fit: FittedLinear) -> tuple[Floats, float]:
    """A robust Mahalanobis distance for each row, and the cutoff for it.

    It is built as a Cholesky factor is: each continuous column is regressed, by MM, on the factors and the
    columns before it, and the squared standardised residuals add up. No subset of rows is ever singular,
    which is what defeats a robust covariance of the whole design.
    """
    from scipy.special import chdtri

    given, continuous = _split_predictors(fit)
    rows = fit.rows._replace(precisions=None)
    distances, n_used = np.zeros(rows.n_kept), 0
    model_for = partial(mm_model, fit.engine, "tukey", 0.95, 0.5, "s", MIN_CANDIDATES)
    for column in continuous:
        names = Columns(numbered(given.shape[1]), None, fit.intercept)
        if names.names:
            design = DesignData(given, column, fit.intercept, rows, names, "", may_alias=True)
            part = solve(FittedLinear, fit.engine, design, model_for)
            standardised = part.standardised_residuals()
            if part.exact_fit and part.weights.all():  # a function of the others
                continue
            if part.exact_fit:
                standardised = _beyond_the_ties(part.residuals, part.weights > 0)
        else:  # without an intercept, distance is from the origin
            standardised = _beyond_the_ties(column, column == 0)
        distances, n_used, given = np.hypot(distances, standardised), n_used + 1, np.column_stack([given, column])
    return distances, float(np.sqrt(chdtri(max(n_used, 1), 0.025)))
