"""What regressions and locations both store."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from robustboot._data.design import Columns, DesignData
from robustboot._data.spread import SpreadDesign
from robustboot._data.storing import write_rows
from robustboot._inference.storing.model import SavedModel
from robustboot._inference.storing.reading import Loading
from robustboot._inference.storing.writing import cluster_drift
from robustboot._results import lazy
from robustboot._solve.protocol import Engine
from robustboot._storage.record import Document, Record

from ..aliasing import Aliases
from ..calibration.calibrator import Calibrator
from ..estimability import Estimability
from ..linear import FittedLinear
from ..models import Model
from ..spread.solution import solve_with_spread
from .calibration import read_calibrator, write_calibrator
from .design import read_aliases, read_estimability, read_recipe, write_aliases, write_estimability, write_recipe
from .estimator import read_estimator, write_estimator


@dataclass(eq=False, repr=False, kw_only=True)
class SavedLinear(SavedModel, FittedLinear):
    saved_aliases: Aliases | None
    saved_estimability: Estimability | None  # None if there are no errors
    saved_serves_all: bool
    saved_calibrator: Calibrator | None  # None if nothing can need it
    saved_log_likelihood: float

    @property
    def aliases(self) -> Aliases | None:
        return self.saved_aliases

    @property
    def log_likelihood(self) -> float:
        return self.saved_log_likelihood

    @lazy
    def estimability(self) -> Estimability:
        self.require_errors()
        assert self.saved_estimability is not None
        return self.saved_estimability

    @lazy
    def formula_serves_all(self) -> bool:
        self.require_errors()
        return self.saved_serves_all

    @lazy
    def calibrator(self) -> Calibrator:
        self.require_errors()
        return self.saved_calibrator or self.refit.model.calibrator

    @lazy
    def residuals(self) -> Any:
        return self.refit.model.residuals

    def data(self) -> Any:
        return self.refit.model.data()


def write_linear(fit: FittedLinear, keep_rows: bool, var_weights: Any = None) -> Document:
    serves_all = not fit.has_errors or bool(fit.formula_serves_all)
    calibrated = not serves_all or cluster_drift(fit)
    document = {
        "estimator": write_estimator(fit.model, fit.seed),
        "design": write_recipe(fit.recipe, keep_rows),
        "response": fit.response,
        "intercept": fit.intercept,
        "aliases": None if fit.aliases is None else write_aliases(fit.aliases),
        "objective": fit.solution.objective,
        "log_likelihood": fit.log_likelihood if fit.is_t else None,
        "identification": write_estimability(fit.estimability) if fit.has_errors else None,
        "formula_serves_all": serves_all,
        "calibration": write_calibrator(fit.calibrator) if calibrated else None,
    }
    if not keep_rows:
        return document
    data = fit.data()
    # The engine gives its data back only to rounding, which can tip a tie between two minima.
    recipe: Any = fit.recipe
    x = data[:, :-1] if isinstance(recipe, Columns) else recipe.design()
    return document | {"rows": write_rows(fit.rows, var_weights) | {"x": x[:, fit.intercept :], "y": data[:, -1]}}


def _solve(
    kind: type[FittedLinear], engine: Engine, design: DesignData, spread: SpreadDesign | str, model: Model, seed: int
) -> FittedLinear:
    return solve_with_spread(kind, engine, design, spread, lambda _: model, seed)


def read_linear(
    loading: Loading,
    solved: type[FittedLinear],
    location: bool,
    option: SpreadDesign | str = "equal",
    **of_solution: Any,
) -> dict[str, Any]:
    """The fields of a `SavedLinear`. `solved` and the spread's `option` are for fitting any kept rows again."""
    record, engine = loading.record, loading.engine
    recipe, intercept = read_recipe(record["design"], loading), record["intercept"].flag()
    p, response, seed = len(recipe.names), record["response"].text(), record["estimator"]["seed"].whole()
    aliases = record["aliases"].optional(lambda entry: read_aliases(entry, p))
    estimable = np.ones(p, bool) if aliases is None else ~aliases.aliased
    rank = record["model_dof"].whole(max(int(estimable.sum()), 1), int(estimable.sum()))
    model = read_estimator(record["estimator"], engine, location, rank)
    record["estimate"].require(len(loading.estimate) == p + 2, "the coefficients, the scale and the shape")
    record["names"].require(len(loading.names) == len(solved.name_params(model, recipe.names)), "those of the design")
    record["design"].require(not location or (p == 1 and intercept), "a constant")
    if (rows := loading.given_rows) is not None:
        x, y = record["rows"]["x"].finite(rows.n_kept, p - intercept), record["rows"]["y"].finite(rows.n_kept)
        design = DesignData(x, y, intercept, rows, recipe, response, aliases is not None)
        loading.refit_by(partial(_solve, solved, engine, design, option, model), seed)
    fields = loading.fields(objective=record["objective"].number(), **{"spread": None, **of_solution})
    log_likelihood = record["log_likelihood"].optional(Record.number)
    return fields | {
        "model": model,
        "recipe": recipe,
        "response": response,
        "intercept": intercept,
        "unclipped": None,
        "seed": seed,
        "saved_aliases": aliases,
        "saved_estimability": read_estimability(record["identification"], p) if loading.has_errors else None,
        "saved_serves_all": record["formula_serves_all"].flag(),
        "saved_calibrator": record["calibration"].optional(
            lambda entry: read_calibrator(entry, fields["solution"], estimable)
        ),
        "saved_log_likelihood": np.nan if log_likelihood is None else log_likelihood,
    }
