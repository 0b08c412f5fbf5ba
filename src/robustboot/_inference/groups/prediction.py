"""Predictions for rows of many groups, each from its own group's fit."""

from numbers import Real
from typing import Any

import numpy as np

from robustboot._data.arrays import read_vector
from robustboot._data.design import Columns
from robustboot._data.grouping import without_overlap
from robustboot._data.indexes import check_same_index, name_row
from robustboot._data.keys import comparable, comparables, complete_rows, key_columns, labels_of, like_label, read_keys
from robustboot._data.subsets import NewRows
from robustboot._types import Floats, Integers

from ..prediction import zero_incomplete
from .parts import FittedGroups, Part

INTERVAL_SECONDS = 5e-3  # roughly, for a small group
UNKNOWN_ADVICE = 'unknown="nan" gives such rows NaN'


def _find_groups(fitted: FittedGroups, new: NewRows, groups: Any, strict: bool) -> Integers:
    """Each new row's group, or -1. Of a group's windows it is the last."""
    grouping = fitted.grouping
    keys = grouping.keys[: len(grouping.keys) - grouping.rolling]
    if not keys:
        if groups is not None:
            raise ValueError("the windows were fitted without groups, so new rows have none")
        return np.full(new.n_rows, len(grouping.spans) - 1)
    if groups is None and not (grouping.columns and new.frame is not None):
        raise TypeError("new rows need their labels: pass groups=")
    if groups is None and new.frame is not None:
        if absent := [name for name in grouping.columns if name not in new.frame.names]:
            raise ValueError(f"new lacks the columns {absent}")
        columns = [(name, new.frame.named(name)) for name in grouping.columns]
    else:
        columns = key_columns(groups, new.frame)
    if dict(columns).keys() == {key.name for key in keys}:
        columns = [(key.name, dict(columns)[key.name]) for key in keys]
    rows = complete_rows(columns, new.n_rows, new.index)
    own_keys, codes = read_keys(columns, rows)
    known, labels = labels_of(keys), labels_of(own_keys)
    numbers = {label: g for g, label in enumerate(comparables(known))}
    if len(columns) != len(keys) and (len(columns) > 1 or not all(isinstance(label, tuple) for label in labels)):
        raise ValueError(f"groups must have the {len(keys)} keys that the fit had, not {len(columns)}")
    sought = (comparable(like_label("a key of groups", label, known[0])) for label in labels)
    found = np.array([numbers.get(label, -1) for label in sought], np.int64)[codes]
    if strict and (found < 0).any():
        row = int(found.argmin())
        where = name_row(int(rows.positions()[row]), new.index)
        raise ValueError(
            f"{where} of new is in the group {labels[codes[row]]!r}, which the data lacked; {UNKNOWN_ADVICE}"
        )
    return np.asarray(rows.expand(found, -1))


def _rows_by(codes: Integers) -> dict[int, Integers]:
    """The positions of each code but -1."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return {code: rows for code, rows in zip(distinct.tolist(), np.split(order, starts)[1:], strict=True) if code >= 0}


def _of_known_levels(
    fitted: FittedGroups, part: Part, new: NewRows, rows: Integers, owners: Integers, strict: bool
) -> Integers:
    if isinstance(part.recipe, Columns):
        return rows
    from robustboot._data.formula.groups import has_unseen_level

    unseen = has_unseen_level(part.recipe, new.take(rows))
    if strict and unseen.any():
        row = int(rows[unseen.argmax()])
        where, group = name_row(row, new.index), fitted.describe(owners[row])
        raise ValueError(f"{where} of new has a level that {group} lacked; {UNKNOWN_ADVICE}")
    return np.asarray(rows[~unseen])


def _read_var_weights(given: Any, n_rows: int, index: Any) -> Any:
    """An array, or else what each group's fit takes as it is."""
    if given is None or isinstance(given, str | Real):
        return given
    weights = read_vector("var_weights", given)
    if len(weights.values) != n_rows:
        raise ValueError(f"there are {n_rows} rows to predict, but var_weights has {len(weights.values)}")
    check_same_index("var_weights", weights.labels, index)
    if (bad := (weights.values < 0) | np.isinf(weights.values)).any():
        raise ValueError(f"var_weights is negative or infinite in row {bad.argmax()}")
    return weights.values


def _ask_own_fit(fitted: FittedGroups, g: int, new: Any, rows: Integers, options: dict[str, Any]) -> Floats:
    """Of the group's new rows, or for None its given ones, which have these positions."""
    model, weights = fitted.solve_alone(g), options["var_weights"]
    fit: Any = fitted.analysis.fit_class(model)
    if options["interval"] is not None and (model.refusal() or model.why_no_errors):
        return np.pad(fit.predict(new)[:, None], ((0, 0), (0, 2)), constant_values=np.nan)
    own = {"var_weights": weights[rows]} if isinstance(weights, np.ndarray) else {}
    return np.asarray(fit.predict(new, **options | own))


def predict_new(fitted: FittedGroups, given: Any, groups: Any, strict: bool, options: dict[str, Any]) -> Floats:
    """`options` are for a single fit's `predict`."""
    new = NewRows.read(given)
    options = options | {"var_weights": _read_var_weights(options["var_weights"], new.n_rows, new.index)}
    owners = _find_groups(fitted, new, groups, strict)
    owners[~fitted.has_estimate[owners]] = -1
    values, complete = np.full(new.n_rows, np.nan), np.zeros(new.n_rows, bool)
    for j, all_rows in _rows_by(np.where(owners < 0, -1, fitted.homes[owners, 0])).items():
        part = fitted.parts[j]
        rows = _of_known_levels(fitted, part, new, all_rows, owners, strict)
        design, blanks = zero_incomplete(part.recipe.read(new.take(rows)))
        values[rows] = (
            fitted.analysis.predict(design, fitted.figures.params[np.ix_(owners[rows], part.columns)]) + blanks
        )
        complete[rows] = blanks == 0
    if options["interval"] is None:
        asked, seconds = _rows_by(np.where(complete & np.isnan(values), owners, -1)), 0.0
    else:
        asked, seconds = _rows_by(np.where(complete, owners, -1)), INTERVAL_SECONDS
        values = np.full((new.n_rows, 3), np.nan)
    for g, own in fitted.each(
        lambda g: _ask_own_fit(fitted, g, new.take(asked[g]), asked[g], options), np.array(list(asked)), seconds
    ):
        values[asked[g]] = own
    return values


def intervals_of_given_rows(fitted: FittedGroups, options: dict[str, Any]) -> Floats:
    """Each from the first window that holds it."""
    grouping, (n_rows, _, index, *_) = fitted.grouping, fitted.grouping.rows
    options = options | {"var_weights": _read_var_weights(options["var_weights"], n_rows, index)}
    values, n_own = np.full((n_rows, 3), np.nan), np.diff(without_overlap(grouping.spans))[:, 0]
    for g, own in fitted.each(
        lambda g: _ask_own_fit(fitted, g, None, grouping.given(g), options)[-n_own[g] :],
        np.flatnonzero(fitted.has_estimate & (n_own > 0)),
        INTERVAL_SECONDS,
    ):
        values[grouping.given(g)[-n_own[g] :]] = own
    return values
