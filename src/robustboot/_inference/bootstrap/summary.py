"""A bootstrap's table: its figures, their Monte Carlo error, and any warnings."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from robustboot._types import Floats, Statuses

from .. import intervals
from ..contrasts.reading import Heading
from ..contrasts.simultaneous import Adjustment
from ..intervals import Distribution
from ..tables.table import Table
from ..units.plans import MovingBlocks, Units
from .failures import describe_failures
from .rules import Rules

N_HALVES = 24


def _two_digits(values: Floats) -> Floats:
    return np.array([float(f"{value:.2g}") for value in values])


def _limit_error(rules: Rules, tails: Floats, kind: str) -> Floats:
    """The Monte Carlo error of the two limits, as their root mean square.

    Random halves of the replicates vary about the whole as much as the whole varies between seeds.
    """
    generator, n = np.random.default_rng(0), len(rules.replicates)
    halves = (generator.choice(n, (n + 1) // 2, replace=False, shuffle=False) for _ in range(N_HALVES))
    limits = np.array([rules.limits(tails, kind, Distribution(rules.replicates[half])).ravel() for half in halves])
    return np.asarray(np.hypot(*intervals.spread(limits, limits[0])[0].reshape(-1, 2).T) / np.sqrt(2))


def _notes(rules: Rules, names: Sequence[str]) -> list[str]:
    plan, notes = rules.plan, [note for fit in rules.fits for note in fit.notes()]
    lost = rules.gaps.decided_by_one_cluster(rules.gradient)
    if lost.any():
        lost = lost & np.isnan(rules.conf_int(0.95, None)[:, 0])
    if lost.any():
        piece = "block" if isinstance(plan, MovingBlocks) else "cluster"
        notes.append(f"No interval for {', '.join(compress(names, lost))}: one {piece} alone decides it.")
    if isinstance(plan, Units) and plan.n_alone:
        notes.append(
            f"Strata with only one {'cluster' if plan.clustered else 'row'}: {plan.n_alone}. They show "
            "no spread of their own, so their whole distance from the fit counts as error."
        )
    return list(dict.fromkeys(notes))


def _shortfall_of_fixed(rules: Rules) -> tuple[dict[str, Floats], str]:
    """The column that shows it, if the model has a sandwich to compare with, and the note."""
    note = '"fixed" holds the latent weights still, so it understates the error'
    if not rules.smooth:
        return {}, f"{note}."
    with np.errstate(all="ignore"):
        shares = _two_digits(rules.standard_error / rules.plain_moments.error)
    share = np.median(shares[np.isfinite(shares)]) if np.isfinite(shares).any() else np.nan
    note += f': its standard errors are about {share:.0%} of the sandwich\'s. "frb" corrects that at the same cost.'
    return {"share of true s.e.": shares}, note


def summarise(
    rules: Rules, names: Sequence[str], status: Statuses, heading: Heading, level: float, kind: str | None
) -> Table:
    kind, (n_resamples, k) = rules.kind(kind), rules.replicates.shape
    adjustment = Adjustment.of(heading.families, rules.rule(kind, rules.distribution), k)
    tails, floor = adjustment.tails(np.full(k, intervals.tail_of(level))), rules.floor(kind, adjustment)
    if heading.families and floor > max(1 - level, 1 / (n_resamples + 1)):
        raise ValueError(
            f'{n_resamples} resamples are too few for so many simultaneous "{kind}" intervals; '
            f"they need at least {np.ceil(0.5 / tails.min()):.0f}"
        )
    lower, upper = rules.limits(tails, kind, rules.distribution).T
    columns = {"estimate": rules.estimate, "standard error": rules.standard_error, "lower": lower, "upper": upper}
    if heading.null is not None:
        columns["p-value"] = _two_digits(rules.p_values(heading.null, kind, adjustment))
    columns["MC error (s.e.)"] = _two_digits(rules.spread[1])
    columns["MC error (limits)"] = _two_digits(_limit_error(rules, tails, kind))
    failed, on_failures = describe_failures(status, rules.replicates, heading.labels)
    facts = {
        "resamples": f"{n_resamples}, of {rules.plan.description}",
        "intervals": f"{100 * level:g}%, {kind}",
        **heading.facts,
        **failed,
    }
    notes = [*heading.notes, *_notes(rules, names), *on_failures]
    if on_failures:
        columns["valid"] = rules.distribution.n_valid.copy()
    if rules.method == "fixed":
        shares, note = _shortfall_of_fixed(rules)
        columns |= shares
        notes.append(note)
    title = f'"{rules.method}" bootstrap of ' + " and ".join(fit.title for fit in rules.fits)
    title = f"{heading.title} in the {title}" if heading.title else title
    floors = {} if heading.null is None else {"p-value": floor}
    return Table(title, heading.labels, columns, facts, notes, heading.label_name, floors=floors)
