"""Which of the user's rows a fit uses, settled once, with their weights and labels kept in step."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustboot._types import Flags, Floats, Integers

from .arrays import Numbers, read_vector
from .indexes import check_same_index, name_row
from .named import NO_COLUMNS, KeptColumns
from .options import one_of

MAX_FREQUENCY = 2.0**52


class Clusters(NamedTuple):
    labels: NDArray[Any]  # the distinct ones
    codes: Integers  # each kept row's place among them


class UsedRows(NamedTuple):
    n_given: int
    kept: Integers | None  # positions among the given rows; None if all were kept
    labels: Any  # the pandas index of the given rows, if they had one
    counts: Floats | None  # of the kept rows
    precisions: Floats | None  # positive: a row given zero has count zero instead
    clusters: Clusters | None = None
    columns: KeptColumns = NO_COLUMNS

    @property
    def n_kept(self) -> int:
        return self.n_given if self.kept is None else len(self.kept)

    @property
    def total(self) -> int:
        return self.n_kept if self.counts is None else int(self.counts.sum())

    def keep(self, values: Any) -> Any:
        return values if self.kept is None else values[self.kept]

    def counts_or_ones(self) -> Floats:
        return np.ones(self.n_kept) if self.counts is None else self.counts

    def take(self, chosen: Any) -> "UsedRows":
        """With only these of the kept rows."""
        counts, precisions = (
            None if weights is None else weights[chosen] for weights in (self.counts, self.precisions)
        )
        clusters = None if self.clusters is None else self.clusters._replace(codes=self.clusters.codes[chosen])
        return self._replace(kept=self.positions()[chosen], counts=counts, precisions=precisions, clusters=clusters)

    def positions(self) -> Integers:
        """Of the kept rows, among the given ones."""
        return np.arange(self.n_given) if self.kept is None else self.kept

    def given_labels(self) -> Any:
        return np.arange(self.n_given) if self.labels is None else self.labels

    def expand(self, values: Any, blank: Any = np.nan) -> Any:
        """Values of the kept rows, in their places among the given rows."""
        if self.kept is None:
            return values
        expanded = np.full((self.n_given, *values.shape[1:]), blank, values.dtype)
        expanded[self.kept] = values
        return expanded


def _find_incomplete(name: str, numbers: Numbers, missing: str | None, labels: Any) -> Flags | None:
    """The rows to drop for this input's sake. By default, as for formulas, only NaN is a missing value."""
    values = numbers.values
    finite = np.isfinite(values)
    if np.count_nonzero(finite) == finite.size:
        return None
    bad = ~finite.reshape(len(values), -1)
    refused = bad if missing == "raise" else np.isinf(values).reshape(bad.shape) & (missing is None)
    if refused.any():
        row, column = map(int, np.argwhere(refused)[0])
        if numbers.names:
            name = f"column {numbers.names[column]!r} of {name}"
        elif values.ndim == 2:
            name = f"column {column} of {name}"
        what = "is missing (NaN)" if np.isnan(values.reshape(bad.shape)[row, column]) else "is infinite"
        raise ValueError(f'{name} {what} in {name_row(row, labels)}; missing="drop" leaves such rows out')
    return np.asarray(bad.any(axis=1))


def _kept_weights(name: str, inputs: dict[str, Numbers], rows: UsedRows) -> Floats | None:
    """A checked copy."""
    if name not in inputs:
        return None
    weights = inputs[name].values
    problems = {"is negative": weights < 0}
    if name == "freq_weights":
        problems["is not a whole number (var_weights takes fractions)"] = np.floor(weights) < weights
        problems["is too large to count"] = weights > MAX_FREQUENCY / len(weights)
    for problem, bad in problems.items():
        if (bad := bad & np.isfinite(weights)).any():
            raise ValueError(f"{name} {problem} in {name_row(int(bad.argmax()), rows.labels)}")
    return np.array(rows.keep(weights))


def settle_rows(inputs: dict[str, Numbers], freq_weights: Any, var_weights: Any, missing: str | None) -> UsedRows:
    """Check that the inputs describe the same rows, and find those that are complete."""
    if missing is not None:
        one_of("missing", missing, ("raise", "drop"))
    for name, weights in (("freq_weights", freq_weights), ("var_weights", var_weights)):
        if weights is not None:
            inputs = {**inputs, name: weights if isinstance(weights, Numbers) else read_vector(name, weights)}
    first, n, labels, dropped = "", 0, None, None
    for name, numbers in inputs.items():
        if not first:
            first, n = name, len(numbers.values)
        elif len(numbers.values) != n:
            raise ValueError(f"{first} has {n} rows, but {name} has {len(numbers.values)}")
        check_same_index(name, numbers.labels, labels)
        labels = numbers.labels if labels is None else labels
        if (incomplete := _find_incomplete(name, numbers, missing, labels)) is not None:
            dropped = incomplete if dropped is None else dropped | incomplete
    rows = UsedRows(n, None if dropped is None else np.flatnonzero(~dropped), labels, None, None)
    if n == 0 or (freq_weights is None and var_weights is None):
        return rows

    counts, precisions = _kept_weights("freq_weights", inputs, rows), _kept_weights("var_weights", inputs, rows)
    if precisions is not None and not precisions.all():
        counts = np.where(precisions > 0, 1.0 if counts is None else counts, 0.0)
        precisions[precisions == 0] = precisions.max() or 1.0
    return rows._replace(counts=counts, precisions=precisions)
