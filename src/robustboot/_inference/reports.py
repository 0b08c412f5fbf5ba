"""What a bootstrap says about itself: its summary, and its check against refits."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from robustboot._types import Floats

from .intervals import Distribution, percentile, spread
from .plans import Units
from .table import Table

if TYPE_CHECKING:
    from .bootstrap import Bootstrap

# Spreads that differ by these factors turn 95% coverage into about 92% and 99%.
TRUSTED_RATIOS = (0.9, 1.3)
TRUSTED_CORRELATION = 0.8
TRUSTED_FAILURES = 0.1
MIN_CHECKED = 20
N_HALVES = 24


def _limit_error(boot: "Bootstrap", level: float, kind: str) -> Floats:
    """The Monte Carlo error of the two limits, as their root mean square.

    Random halves of the replicates vary about the whole as much as the whole varies between seeds.
    """
    generator, n = np.random.default_rng(0), boot.n_resamples
    halves = (boot.replicates[generator.choice(n, (n + 1) // 2, replace=False, shuffle=False)] for _ in range(N_HALVES))
    limits = np.array([boot._limits(level, kind, Distribution(half)).ravel() for half in halves])
    return np.asarray(np.hypot(*spread(limits, limits[0])[0].reshape(-1, 2).T) / np.sqrt(2))


def _two_digits(values: Floats) -> Floats:
    return np.array([float(f"{value:.2g}") for value in values])


def summarise(boot: "Bootstrap", level: float, kind: str) -> Table:
    limits = boot.conf_int(level, kind)
    columns = {"estimate": boot.estimate, "standard error": boot.standard_error}
    columns |= {"lower": limits[:, 0], "upper": limits[:, 1]}
    if boot._derivation is not None or all(fit._zero_is_a_hypothesis for fit in boot._fits):
        columns["p-value"] = _two_digits(boot.p_values(kind=kind))
    columns["MC error (s.e.)"] = _two_digits(boot._spread[1])
    columns["MC error (limits)"] = _two_digits(_limit_error(boot, level, kind))
    facts = {
        "resamples": f"{boot.n_resamples}, of {boot._plan.description}",
        "intervals": f"{100 * level:g}%, {kind}",
    }
    notes = [note for fit in boot._fits for note in fit._notes()]
    if lone := list(compress(boot.param_names, boot._gaps.decided_by_one_cluster(boot._gradient))):
        notes.append(f"No interval for {', '.join(lone)}: one cluster alone decides it.")
    if isinstance(boot._plan, Units) and boot._plan.spread_kept < 0.95:
        notes.append(
            f"With so few to draw from, the replicates have at most about {boot._plan.spread_kept:.0%} of the true "
            "spread. Only the adjusted interval allows for that."
        )
    if boot.n_failed:
        facts["failed"] = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in boot.failures.items())
        columns["valid"] = boot._distribution.n_valid.copy()
        notes.append("Each parameter's figures rest on its valid replicates alone.")
    if boot.method == "fixed":
        with np.errstate(all="ignore"):
            columns["share of true s.e."] = _two_digits(boot.standard_error / boot._plain_moments.error)
        known = columns["share of true s.e."][np.isfinite(columns["share of true s.e."])]
        share = np.median(known) if len(known) else np.nan
        notes.append(
            f'"fixed" holds the latent weights still, so it understates the error: its standard errors are about '
            f'{share:.0%} of the sandwich\'s. "frb" corrects that at the same cost.'
        )
    title = f'"{boot.method}" bootstrap of ' + " and ".join(fit._title for fit in boot._fits)
    return Table(title, boot.param_names, columns, facts, notes)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Table):
    """A `Table` that compares one-step replicates with warm refits of the same resamples.

    Attributes
    ----------
    trusted : bool
        Whether, for every parameter, the replicates spread 0.9 to 1.3 times as widely as the refits, the two
        correlate by 0.8 or more, and at most a tenth of the refits failed. Both are first clipped to their
        central 90%.
    """

    trusted: bool = False

    def __bool__(self) -> bool:
        return self.trusted


def compare_with_refits(boot: "Bootstrap", refits: Floats) -> Check:
    quick = boot.replicates[: len(refits)]
    both = np.isfinite(quick) & np.isfinite(refits)
    widths, deviations = [], []
    with np.errstate(all="ignore"):
        for replicates in (np.where(both, quick, np.nan), np.where(both, refits, np.nan)):
            low, high = percentile(Distribution(replicates))(np.full(len(boot.estimate), 0.05))
            # Clipped, so that a few wild refits do not decide the verdict.
            scaled = (replicates.clip(low, high) - low) / (high - low)
            deviations.append(np.nan_to_num(scaled - np.nansum(scaled, axis=0) / both.sum(axis=0)))
            widths.append(high - low)
        first, second = np.linalg.norm(deviations, axis=1)
        ratio = widths[0] / widths[1] * first / second
        correlation = (deviations[0] * deviations[1]).sum(axis=0) / (first * second)
    n_quick = np.isfinite(quick).sum(axis=0)
    agrees = (ratio >= TRUSTED_RATIOS[0]) & (ratio <= TRUSTED_RATIOS[1]) & (correlation >= TRUSTED_CORRELATION)
    agrees |= (widths[0] == 0) & (widths[1] == 0)
    agrees &= both.sum(axis=0) >= (1 - TRUSTED_FAILURES) * n_quick
    doubtful = [name for name, fine, n in zip(boot.param_names, agrees, n_quick, strict=True) if n and not fine]
    verdict = f'"{boot.method}" can be trusted on these data.'
    if doubtful:
        verdict = f'"{boot.method}" departs from the refits for {", ".join(doubtful)}. Use method="warm".'
    columns = {"width ratio": ratio, "correlation": correlation, "pairs": both.sum(axis=0), "agrees": agrees}
    title = f'"{boot.method}" against {len(refits)} warm refits'
    return Check(title, boot.param_names, columns, notes=[verdict], trusted=not doubtful)
