"""The arguments of `bootstrap` that can be read only against its fits."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from robustboot._data.options import whole_number

from ..model import FittedModel
from ..units.block_length import choose_block_length
from ..units.jackknife import series_influence
from ..units.plans import same_clusters


def check_same_rows(fits: Sequence[FittedModel]) -> None:
    first = fits[0].rows
    for fit in fits[1:]:
        rows = fit.rows
        if rows.n_given != first.n_given:
            raise ValueError(f"the fits must be of the same rows, but have {first.n_given} and {rows.n_given}")
        if not np.array_equal(np.asarray(rows.kept), np.asarray(first.kept)):
            raise ValueError("the fits dropped different incomplete rows; drop them all first")
        if not np.array_equal(np.asarray(rows.counts), np.asarray(first.counts)):
            raise ValueError("the fits have different frequency weights")
        if not same_clusters(rows.clusters, first.clusters):
            raise ValueError("the fits have different clusters; give them all the same, or none")
        if not (rows.labels is None or first.labels is None or rows.labels.equals(first.labels)):
            raise ValueError("the fits must be of the same rows, but their indexes differ")


def _auto_block_length(fits: Sequence[FittedModel]) -> int:
    if not all(fit.smooth for fit in fits):
        raise ValueError('block_length="auto" needs influence values, which only a smooth model has; give a number')
    return choose_block_length(series_influence(fits))


def read_block_length(given: int | str | None, fits: Sequence[FittedModel]) -> int | Callable[[], int] | None:
    if not isinstance(given, str):
        return None if given is None else whole_number("block_length", given, 1, 2**62)
    if given != "auto":
        raise ValueError(f'block_length must be a whole number or "auto", not {given!r}')
    return partial(_auto_block_length, fits)
