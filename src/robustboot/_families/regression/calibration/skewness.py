"""Under skewed errors each estimator has its own target, while the draws are of the centre of a symmetric law.

The gap grows with a row's spread: beside noisy rows the loss is narrow, and so aims nearer to their mode.
"""

from collections.abc import Callable

import numpy as np

from robustboot._inference.model import REJECTED
from robustboot._types import Floats

CLIP = 3  # spreads, in the test of skewness
MIN_DEVIATE = 1.7  # of that test
RATIOS = np.array([0.2, 0.45, 1.0, 2.2])  # of the fit's scale to a row's spread; below the first a mode is mere noise
N_STEPS = 30


def _squared_deviate(errors: Floats) -> float:
    """Of a bounded third moment."""
    clipped = errors.clip(-CLIP, CLIP)
    clipped -= clipped.mean()
    terms = clipped**3 - 3 * np.mean(clipped**2) * clipped
    return float(terms.sum()) ** 2 / max(float(terms @ terms), 1e-300)


def evidence_of_skewness(errors: Floats) -> float:
    """From zero to one: the positive-part James-Stein factor of the greater of two tests.

    Outliers on one side are themselves skewness, while those on both sides hide that of the other rows.
    """
    near = errors[np.abs(errors) <= max(REJECTED, np.abs(errors).min())]
    return 1 - MIN_DEVIATE**2 / max(_squared_deviate(errors), _squared_deviate(near), MIN_DEVIATE**2)


def target_shift(design: Floats, residuals: Floats, spreads: Floats, weight: Callable[[Floats], Floats]) -> Floats:
    """The estimator's target less the centre of the draws, about which these are the residuals."""
    errors = residuals / spreads
    locations = np.zeros(len(RATIOS))
    for _ in range(N_STEPS):
        weights = weight((errors - locations[:, None]) / RATIOS[:, None])
        locations = weights @ errors / weights.sum(axis=1).clip(1e-300)
    gaps = np.interp(-np.log(spreads), np.log(RATIOS), locations)
    return np.asarray(np.linalg.lstsq((design / spreads).T, gaps, rcond=None)[0])
