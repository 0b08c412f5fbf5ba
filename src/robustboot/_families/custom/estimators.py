"""The entry point for a user's own model."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from robustboot._data.arrays import collect_together, read_numbers
from robustboot._data.columns import without_formulas
from robustboot._data.labels import settle_clustered_rows
from robustboot._data.named import KeptColumns, split_named
from robustboot._data.options import Seed, fit_seed, whole_number
from robustboot._data.rows import UsedRows
from robustboot._errors import ConvergenceWarning, FitError, Status
from robustboot._inference.entry_points import ENGINE, entry_point
from robustboot._inference.model import warn_of_trouble
from robustboot._results import frozen
from robustboot._solve.protocol import Engine
from robustboot._types import Floats

from . import compiled
from .axes import CustomSolution
from .diagnosis import at_an_edge, check_divisors, explain_failure
from .fit import EquationsFit, FittedEquations
from .flat import FlatEquations
from .protocol import Equations


def _holds_separate_arrays(data: Any) -> bool:
    """As (X, y) does. A list of arrays that are all of one shape is a list of rows."""
    if not isinstance(data, tuple | list):
        return False
    shapes = {getattr(part, "shape", ()) for part in data}
    return any(shapes) and (isinstance(data, tuple) or len(shapes - {()}) > 1)


def _read(
    data: Any, freq_weights: Any, clusters: Any, missing: str | None
) -> tuple[Floats | dict[str, Floats], UsedRows]:
    """A private copy of the complete rows: an array or, if the columns have names, a dict of arrays."""
    if _holds_separate_arrays(data):
        raise TypeError('data holds several arrays; pass them as a dict, such as {"X": X, "y": y}')
    given, freq_weights, clusters = collect_together(data, freq_weights, clusters)
    data, freq_weights, clusters = split_named("data", given, freq_weights=freq_weights, clusters=clusters)
    named = isinstance(data, Mapping)
    with without_formulas():
        inputs = {key: read_numbers(str(key), values) for key, values in (data if named else {"data": data}).items()}
    if not inputs or any(numbers.values.ndim == 0 for numbers in inputs.values()):
        raise ValueError("data must have rows: an array, a data frame, or a dict of arrays of one length")
    rows = settle_clustered_rows(inputs, freq_weights, None, clusters, missing or "raise")
    if named or inputs["data"].keys is not None:
        rows = rows._replace(columns=KeptColumns(given))
    arrays = {key: frozen(np.array(rows.keep(numbers.values))) for key, numbers in inputs.items()}
    if named:
        return arrays, rows
    keys, values = inputs["data"].keys, arrays["data"]
    return dict(zip(keys, values.T, strict=True)) if keys and values.ndim == 2 else values, rows


def _solve(engine: Engine, flat: FlatEquations, seed: int, max_iter: int) -> CustomSolution:
    if engine.compiled:
        return compiled.Custom(flat, seed, max_iter)
    from . import reference  # on first use, to keep the package's import short

    return reference.Custom(flat, seed, max_iter)


@entry_point()
def fit_equations(
    model: Equations,
    data: Any,
    *,
    max_iter: int = 5000,
    freq_weights: Any = None,
    clusters: Any = None,
    missing: str | None = None,
    rng: Seed = None,
) -> EquationsFit:
    """Fit your own model, written in NumPy as the map whose fixed point is its estimate.

    The fit has standard errors and all four bootstraps, under every resampling scheme. The derivatives that they need
    are taken numerically.

    Parameters
    ----------
    model : Equations
        An instance of your subclass.
    data : array, data frame, or dict of arrays
        Numbers, with the rows along the first axis. The model's methods get an array as an array of floats, and a
        frame or a dict as a dict of such arrays.
    max_iter : int
        The cap on the passes over the data from one start.
    freq_weights : array of shape (n,), optional
        Whole numbers: how many times each row occurred; or a column's name.
    clusters : array of shape (n,) or str, optional
        Labels of the groups whose rows may be correlated, or a column's name. The errors, intervals, tests and
        bootstrap then allow for that; the estimate does not change.
    missing : {"raise", "drop"}, optional
        What to do with rows that hold NaN or infinity. The default is to raise.
    rng : int or numpy.random.Generator, optional
        For the model's starts. Without it, a fixed seed makes the same data give the same fit.

    Returns
    -------
    EquationsFit
        The estimate, with errors and the bootstrap.

    References
    ----------
    - Nakamura and Tsuchiya. *An Efficient Parameter Estimation for Statistical Models Associated with Latent
      Variables*. In Japanese.

    Examples
    --------
    >>> import robustboot as rb
    >>> class CauchyLocation(rb.Equations):
    ...     blocks = [rb.Block("centre")]
    ...     def statistics(self, params, x):
    ...         weight = 1 / (1 + (x - params["centre"]) ** 2)
    ...         return {"weight": weight, "moment": weight * x}
    ...     def update(self, params, sums):
    ...         return {"centre": sums["moment"] / sums["weight"]}
    ...     def starts(self, x, rng):
    ...         return [{"centre": x[0]}]
    >>> rb.fit_equations(CauchyLocation(), [9.5, 10.0, 10.5, 1000.0]).params.round(2).tolist()
    [10.0]
    """
    if not isinstance(model, Equations):
        raise TypeError(f"model must be an instance of a subclass of robustboot.Equations, not {model!r}")
    max_iter, seed = whole_number("max_iter", max_iter, 1, 10**7), fit_seed(rng)
    data, rows = _read(data, freq_weights, clusters, missing)
    flat = FlatEquations(model, data, rows.counts_or_ones(), seed)
    solution = _solve(ENGINE, flat, seed, max_iter)
    if solution.status == Status.NOT_FINITE:
        raise FitError(f"no start led to a finite estimate: {explain_failure(flat)}", Status.NOT_FINITE)
    check_divisors(flat, solution.theta)
    fitted = FittedEquations(flat.names, ENGINE, solution, rows, flat)
    if not fitted.converged and (edge := at_an_edge(flat, solution.theta)):
        warnings.warn(f"the iteration stopped at its cap: {edge}", ConvergenceWarning, stacklevel=2)
        return EquationsFit(fitted)
    return EquationsFit(warn_of_trouble(fitted))
