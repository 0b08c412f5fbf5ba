"""Runs the user's own analysis on both engines, and reports how far they differ."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._data.arrays import collect_together
from ._data.options import between, one_of
from ._inference.bootstrap.check import Check
from ._inference.entry_points import resolve, twin
from ._inference.fit import fitted_model
from ._inference.model import METHODS, FittedModel
from ._types import Floats

DISTINCT_MINIMA = 1e-3  # in standard errors: nearer estimates are one minimum, reached inexactly
SAME_OBJECTIVE = 1e-9  # relative


def _largest(first: Floats, second: Floats, unit: Floats) -> float:
    """A value that only one engine gives is infinitely far off."""
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.nan_to_num(np.where(same, 0, np.abs(first - second) / unit), nan=np.inf, posinf=np.inf).max())


def _compare_minima(compiled: FittedModel, reference: FittedModel) -> tuple[dict[str, str], str] | None:
    """For estimates that differ: facts and a note, if an objective differs too."""
    others = reference.objectives()
    for name, own in compiled.objectives().items():
        if not math.isclose(own, other := others[name], rel_tol=SAME_OBJECTIVE):
            facts = {f"{name}, compiled": f"{own:.10g}", f"{name}, reference": f"{other:.10g}"}
            return facts, (
                f"They reached different local minima: the {'compiled' if own < other else 'reference'} engine's "
                f"{name} is lower, by {abs(own - other):.3g}. So their errors and replicates are not compared. More "
                "starts may lead both to the same minimum."
            )
    return None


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
    Their searches differ, so they can reach different local minima: the report then gives both objectives, and says
    which is lower. The reference is some hundreds of times slower.

    Parameters
    ----------
    estimator : callable
        Such as `mm_regression`, or a `functools.partial` of it.
    *data
        The estimator's positional arguments.
    n_resamples : int
        The number of replicates to compare.
    methods : sequence of str
        The bootstraps to compare, of those that the model supports. Add ``"full"`` if there is time for that many
        reference fits.
    tolerance : float
        In standard errors.
    **options
        For the estimator. `rng` must be an integer, if given.

    Returns
    -------
    Check
        The largest difference in each quantity, in standard errors; `trusted` if all are within tolerance.

    Examples
    --------
    >>> import robustboot as rb
    >>> data = rb.datasets.stackloss()
    >>> rb.validate(rb.m_regression, data.X, data.y).trusted
    True
    """
    entry, bound, options = resolve(estimator, options)
    methods = [one_of("a method", method, METHODS) for method in ([methods] if isinstance(methods, str) else methods)]
    tolerance, rng = between("tolerance", tolerance, 0), options.get("rng")
    if not isinstance(rng, int | np.integer | None) or options.get("axis") is not None:
        raise TypeError("validate takes one fit, without axis, and an integer rng that both engines can use")
    data = (*bound, *data)
    collected = collect_together(*data, *options.values())
    data, options = collected[: len(data)], dict(zip(options, collected[len(data) :], strict=True))
    fits = [function(*data, **options) for function in (entry.compiled, twin(entry.compiled))]
    fast, slow = map(fitted_model, fits)
    refused = fast.refusal() or slow.refusal()
    unit = np.full(len(fast.params), np.nan) if refused or fast.why_no_errors else fits[0].standard_error
    unit = np.where(unit > 0, unit, np.maximum(np.abs(fast.params), np.nanmax(np.abs(fast.params)) * 1e-6))
    differences, facts, notes = {"estimate": _largest(fast.params, slow.params, unit)}, {}, []
    if refused:
        differences["refusal of inference"] = 0 if fast.refusal() and slow.refusal() else np.inf
    elif differences["estimate"] > max(tolerance, DISTINCT_MINIMA) and (minima := _compare_minima(fast, slow)):
        facts, notes = minima[0], [minima[1]]
    else:
        if fast.why_no_errors:
            notes.append("There are no standard errors, so each difference is relative to the size of its parameter.")
        else:
            differences["standard error"] = _largest(fits[0].standard_error, fits[1].standard_error, unit)
        for method in methods:
            if method not in fast.methods:
                notes.append(f'The model has no "{method}" bootstrap to compare.')
                continue
            first, second = (fit.bootstrap(n_resamples, method=method, rng=rng or 0).replicates for fit in fits)
            differences[f'"{method}" replicates'] = _largest(first, second, unit)
    largest = np.array(list(differences.values()))
    agrees = bool((largest <= tolerance).all())
    notes.insert(0, f"The engines {'agree within' if agrees else 'differ by more than'} {tolerance:g} standard errors.")
    columns = {"largest difference": largest, "agrees": largest <= tolerance}
    return Check(f"Compiled and reference {fast.title}", list(differences), columns, facts, notes, "quantity", agrees)
