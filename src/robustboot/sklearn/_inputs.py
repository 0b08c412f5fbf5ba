"""From scikit-learn's arguments to the package's rows and columns."""

import numbers
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from robustboot._data.arrays import read_vector
from robustboot._data.design import Columns, name_columns
from robustboot._data.rows import UsedRows, settle_rows


def weighted_rows(n: int, sample_weight: Any) -> UsedRows:
    if sample_weight is None:
        return UsedRows(n, None, None, None, None)
    given = np.full(n, sample_weight) if isinstance(sample_weight, numbers.Real) else sample_weight
    weights = np.array(read_vector("sample_weight", given).values)
    if len(weights) != n:
        raise ValueError(f"X has {n} rows, but sample_weight has {len(weights)}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    if (weights == np.floor(weights)).all():
        return settle_rows({}, weights, None, "raise")
    weights /= weights.max()
    # On a binary grid, so that sums are exact: the total is a whole number, and equal weights are ones.
    total = np.count_nonzero(weights)
    shares = np.round(weights * (total / weights.sum()) * 2**24) / 2**24
    shares[shares.argmax()] += total - shares.sum()
    return UsedRows(n, None, None, shares, None)


def columns_of(estimator: Any, intercept: bool) -> Columns:
    names = getattr(estimator, "feature_names_in_", None)
    keys = None if names is None else {name: name for name in names}
    return name_columns(keys, estimator.n_features_in_, intercept, "fit_intercept")


def read_new(estimator: Any, X: Any) -> Any:
    check_is_fitted(estimator)
    return validate_data(estimator, X, dtype=np.float64, reset=False)
