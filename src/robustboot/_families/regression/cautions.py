"""Signs that a regression's errors rest on a curvature that too few rows have shown."""

import numpy as np

from robustboot._types import Floats

from .linear import FittedLinear
from .spec import Start

# A level with this much less of its curvature than the other rows, as at three times their spread.
FLAT_LEVEL = 0.5
MIN_IN_LEVEL = 10
MIN_CURVED_EACH = 10  # rows in the curved part of the loss, for each coefficient
ADVICE = 'its errors and one-step intervals may be much too small. Use bootstrap(method="warm")'


def _flat_levels(fit: FittedLinear, curvature: Floats) -> list[str]:
    discrete = [j for j in range(fit.intercept, len(fit.params)) if not fit.solution.continuous[j]]
    if not discrete:
        return []
    columns, counts, flat = fit.data()[:, discrete], fit.rows.counts_or_ones(), []
    for j, column in zip(discrete, columns.T, strict=True):
        upper = column > (column.min() + column.max()) / 2
        sizes = np.bincount(upper, counts, 2)
        if sizes.min() >= MIN_IN_LEVEL:
            lesser, greater = np.sort(np.bincount(upper, counts * curvature) / sizes)
            if lesser < FLAT_LEVEL * greater:
                flat.append(fit.param_names[j])
    return flat


def curvature_notes(fit: FittedLinear) -> list[str]:
    # The weights of an S- or tau-estimate, which ends with its search, are not this loss's alone.
    if fit.refusal() is not None or fit.model.spec.stages[-1].start == Start.SEARCH:
        return []
    curvature = fit.loss.psi_prime(fit.standardised_residuals())
    total = float(curvature @ fit.rows.counts_or_ones())
    if total < min(MIN_CURVED_EACH * fit.model_dof, fit.n_rows / 4):
        return [f"Few rows lie where this loss is curved, so {ADVICE}."]
    if flat := _flat_levels(fit, curvature):
        return [f"The fit discounts most rows on one side of {', '.join(flat)}, as if they were noisier: {ADVICE}."]
    return []
