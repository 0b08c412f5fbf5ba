"""The laws that the errors may have. Each is a mixture of normals, tabulated over a residual's log size."""

from functools import cache
from typing import NamedTuple

import numpy as np

from robustboot._results import frozen
from robustboot._types import Floats

# The degrees of freedom of a t, the share of outliers beside it, and the prior chance of that law.
LAWS = (
    (np.inf, 0.002, 0.40),
    (np.inf, 0.05, 0.15),
    (4, 0.002, 0.20),
    (4, 0.05, 0.08),
    (np.inf, 0.2, 0.10),
    (4, 0.2, 0.07),
)
LOG_SDS = np.arange(-2, 30) / 2  # of the normals
# A table's rows are at LEAST + k / STEPS, for the logarithm of a residual over its spread.
LEAST, GREATEST, STEPS = -6, 14, 32


class Laws(NamedTuple):
    log_priors: Floats
    log_densities: Floats  # (laws, table), of that logarithm
    cumulative: Floats  # (laws, table, normals): which normal such a residual came from


def _mixing_weights(df: float, contamination: float) -> Floats:
    from scipy.special import chdtrc

    edges = np.concatenate([[-np.inf], LOG_SDS[:-1] + 0.25, [np.inf]])
    main = LOG_SDS == 0 if df == np.inf else np.diff(chdtrc(df, df * np.exp(-2 * edges)))
    # An outlier is as likely to be 4 as 20 spreads off, and can be any distance.
    outliers = (LOG_SDS >= 1.5) / (1 + np.maximum(LOG_SDS - 3, 0)) ** 2
    return np.asarray((1 - contamination) * main + contamination * outliers / outliers.sum())


@cache
def laws() -> Laws:
    sizes = np.exp(np.linspace(LEAST, GREATEST, (GREATEST - LEAST) * STEPS + 1)[:, None] - LOG_SDS)
    joint = np.array([_mixing_weights(df, share) * sizes * np.exp(-(sizes**2) / 2) for df, share, _ in LAWS])
    densities = joint.sum(axis=2)
    tables = np.log([prior for *_, prior in LAWS]), np.log(densities), np.cumsum(joint, axis=2) / densities[..., None]
    return Laws(*map(frozen, tables))
