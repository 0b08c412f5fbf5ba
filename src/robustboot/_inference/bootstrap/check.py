"""The check of a one-step bootstrap against refits."""

from dataclasses import dataclass

import numpy as np

from robustboot._types import Floats

from ..intervals import Distribution, percentile
from ..tables.table import Table

# Spreads that differ by these factors turn 95% coverage into about 92% and 99%.
TRUSTED_RATIOS = (0.9, 1.3)
TRUSTED_CORRELATION = 0.8
TRUSTED_FAILURES = 0.1
MIN_CHECKED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Check(Table):
    """A `Table` with a verdict: of one-step replicates against warm refits, or of one engine against the other.

    Attributes
    ----------
    trusted : bool
        Whether, for every parameter, the replicates spread 0.9 to 1.3 times as widely as the refits, the two
        correlate by 0.8 or more, and at most a tenth of the refits failed. Both are first clipped to their
        central 90%. From `validate`, whether the engines agree within its tolerance.
    """

    trusted: bool = False

    def __bool__(self) -> bool:
        return self.trusted


def compare_with_refits(method: str, names: tuple[str, ...], one_step: Floats, refits: Floats) -> Check:
    both = np.isfinite(one_step) & np.isfinite(refits)
    widths, deviations = [], []
    with np.errstate(all="ignore"):
        for replicates in (np.where(both, one_step, np.nan), np.where(both, refits, np.nan)):
            low, high = percentile(Distribution(replicates))(np.full(len(names), 0.05))
            # Clipped, so that a few wild refits do not decide the verdict.
            scaled = (replicates.clip(low, high) - low) / (high - low)
            deviations.append(np.nan_to_num(scaled - np.nansum(scaled, axis=0) / both.sum(axis=0)))
            widths.append(high - low)
        first, second = np.linalg.norm(deviations, axis=1)
        ratio = widths[0] / widths[1] * first / second
        correlation = (deviations[0] * deviations[1]).sum(axis=0) / (first * second)
    n_one_step = np.isfinite(one_step).sum(axis=0)
    agrees = (ratio >= TRUSTED_RATIOS[0]) & (ratio <= TRUSTED_RATIOS[1]) & (correlation >= TRUSTED_CORRELATION)
    agrees |= (widths[0] == 0) & (widths[1] == 0)
    agrees &= both.sum(axis=0) >= (1 - TRUSTED_FAILURES) * n_one_step
    doubtful = [name for name, fine, n in zip(names, agrees, n_one_step, strict=True) if n and not fine]
    verdict = f'"{method}" can be trusted on these data.'
    if doubtful:
        verdict = f'"{method}" departs from the refits for {", ".join(doubtful)}. Use method="warm".'
    columns = {"width ratio": ratio, "correlation": correlation, "pairs": both.sum(axis=0), "agrees": agrees}
    title = f'"{method}" against {len(refits)} warm refits'
    return Check(title, names, columns, notes=[verdict], trusted=not doubtful)
