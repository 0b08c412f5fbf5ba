"""Runs the user's own analysis on both engines, and reports how far they differ."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._data.arrays import collect_together
from ._data.options import between, one_of
from ._families.regression.models import BUILDERS
from ._inference.replicates import METHODS
from ._inference.reports import Check
from ._types import Floats

ESTIMATORS = (*BUILDERS, "normal_mixture", "t_mixture")


def _largest(first: Floats, second: Floats, unit: Floats) -> float:
    """A value that only one engine gives is infinitely far off."""
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.nan_to_num(np.where(same, 0, np.abs(first - second) / unit), nan=np.inf, posinf=np.inf).max())


def validate(
    estimator: Callable[..., Any],
    *data: Any,
    n_resamples: int = 20,
    methods: Sequence[str] = ("frb", "warm", "fixed"),
    tolerance: float = 1e-6,
    **options: Any,
) -> Check:
    """Fit and bootstrap the same data with the compiled engine and with the NumPy reference.

    The two share no numerics, but draw the same subsets and resamples, so they compare replicate by replicate.
    The reference is some hundreds of times slower.

    Parameters
    ----------
    estimator : callable
        Such as `mm_regression`.
    *data, **options
        For the estimator. `rng` must be an integer, if given.
    n_resamples : int
    methods : sequence of str
        The bootstraps to compare. Add ``"full"`` if there is time for that many reference fits.
    tolerance : float
        In standard errors.

    Returns
    -------
    Check
        The largest difference in each quantity, in standard errors; `trusted` if all are within tolerance.
    """
    import robustboot

    from . import reference

    name = one_of("estimator", getattr(estimator, "__name__", estimator), ESTIMATORS)
    methods = [one_of("a method", method, METHODS) for method in ([methods] if isinstance(methods, str) else methods)]
    tolerance, rng = between("tolerance", tolerance, 0), options.get("rng")
    if not isinstance(rng, int | np.integer | None) or options.get("axis") is not None:
        raise TypeError("validate takes one fit, without axis, and an integer rng that both engines can use")
    collected = collect_together(*data, *options.values())
    data, options = collected[: len(data)], dict(zip(options, collected[len(data) :], strict=True))
    fast, slow = (getattr(module, name)(*data, **options) for module in (robustboot, reference))
    unit = np.full(len(fast.params), np.nan) if fast._refusal() or slow._refusal() else fast.standard_error
    unit = np.where(unit > 0, unit, np.maximum(np.abs(fast.params), np.nanmax(np.abs(fast.params)) * 1e-6))
    differences = {"estimate": _largest(fast.params, slow.params, unit)}
    if fast._refusal() or slow._refusal():
        differences["refusal of inference"] = 0 if fast._refusal() and slow._refusal() else np.inf
    else:
        differences["standard error"] = _largest(fast.standard_error, slow.standard_error, unit)
        for method in methods:
            first, second = (fit.bootstrap(n_resamples, method=method, rng=rng or 0).replicates for fit in (fast, slow))
            differences[f'"{method}" replicates'] = _largest(first, second, unit)
    largest = np.array(list(differences.values()))
    agrees = bool((largest <= tolerance).all())
    note = f"The engines {'agree within' if agrees else 'differ by more than'} {tolerance:g} standard errors."
    columns = {"largest difference": largest, "agrees": largest <= tolerance}
    return Check(f"Compiled and reference {fast._title}", list(differences), columns, {}, [note], "quantity", agrees)
