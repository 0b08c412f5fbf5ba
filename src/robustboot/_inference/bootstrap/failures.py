"""What a bootstrap's summary says of the replicates that lack values."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from robustboot._data.names import listed
from robustboot._errors import Status
from robustboot._types import Floats, Statuses


def count_by_cause(status: Statuses) -> dict[str, int]:
    return {Status(code).name.lower(): int(count) for code, count in enumerate(np.bincount(status)) if code and count}


def describe_failures(status: Statuses, replicates: Floats, names: Sequence[Any]) -> tuple[dict[str, str], list[str]]:
    """Facts and notes. A resample that only misses a rare level has not failed: its other values are as good as any."""
    missing = np.isnan(replicates)
    partial = (status == Status.SINGULAR) & ~missing.all(axis=1)
    facts, notes = {}, []
    if failures := count_by_cause(status[~partial]):
        facts["failed"] = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in failures.items())
        notes.append("Each parameter's figures rest on its valid replicates alone.")
    affected = missing[partial] & ~missing.all(axis=0)
    if lacking := list(compress(names, affected.any(axis=0))):
        notes.append(
            f"{np.count_nonzero(affected.any(axis=1))} of the resamples missed a rare level, or the few rows that "
            f"decide a coefficient. That leaves fewer valid replicates only of {listed(lacking, show=str)}."
        )
    return facts, notes
