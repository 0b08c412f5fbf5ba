"""What a regression stores beyond a location: all that it needs to predict, with intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._data.predictors import Predictors
from robustboot._data.stored_predictors import read_predictors, write_predictors
from robustboot._inference.prediction import PooledInfluence
from robustboot._inference.storing.files import Storage
from robustboot._inference.storing.reading import Loading
from robustboot._results import lazy
from robustboot._storage.record import Document, Record
from robustboot._storage.stand_ins import stand_in
from robustboot._types import Floats

from ..calibration.clusters import DesignEffect
from ..fit import RegressionFit
from ..fitted import FittedRegression
from ..spread.estimate import Spread
from ..spread.noise import RelativeSpread
from .clustered import Unweighted, read_clustered, write_clustered
from .linear import SavedLinear, read_linear, write_linear
from .spread import read_curve, read_noise, write_curve, write_noise


@dataclass(eq=False, repr=False, kw_only=True)
class SavedRegression(SavedLinear, FittedRegression):
    saved_r_squared: float
    saved_var_weights: Floats | None  # empty, if the fit had them and the file has no rows
    saved_spread: Spread | None
    saved_noise: Spread | None  # None if there are no errors
    saved_predictors: Predictors
    saved_clustered: tuple[DesignEffect | None, Unweighted | None]

    @lazy
    def design_effect(self) -> DesignEffect | None:
        return self.saved_clustered[0]

    @lazy
    def _unweighted(self) -> Any:
        return self.saved_clustered[1]

    @lazy
    def predictors(self) -> Predictors:
        return self.saved_predictors

    @lazy
    def pooled_influence(self) -> PooledInfluence:
        return self.saved_errors.pooled

    @lazy
    def chosen_spread(self) -> Spread:
        self.require_errors()
        assert self.saved_noise is not None
        return self.saved_noise

    @property
    def spread_model(self) -> Spread | None:
        return self.saved_spread

    @property
    def var_weights(self) -> Floats | None:
        return self.saved_var_weights

    @lazy
    def r_squared(self) -> float:
        return self.saved_r_squared

    @lazy
    def fitted_values(self) -> Any:
        return self.refit.model.fitted_values


def _write_noise(fit: FittedRegression) -> Document:
    chosen = fit.chosen_spread
    curve = None if chosen is fit.spread_model else write_curve(chosen.curve, False)
    return {"spread": curve, **write_noise(chosen.forecaster)}


def _write(fit: FittedRegression, keep_rows: bool) -> Document:
    n_starts, runner_up = fit.solution.evidence
    return write_linear(fit, keep_rows, fit.var_weights) | {
        "predictors": write_predictors(fit.predictors),
        "clustered": write_clustered(fit) if fit.has_errors and not fit.plan.draws_independent_rows else None,
        "r_squared": fit.r_squared,
        "search": {"n_deterministic": n_starts, "runner_up": runner_up},
        "has_var_weights": fit.var_weights is not None,
        "spread": None if fit.spread_model is None else write_curve(fit.spread_model.curve, keep_rows),
        "noise": _write_noise(fit) if fit.has_errors else None,
    }


def _spread(loading: Loading, attribute: str, curve: RelativeSpread, noise: Record | None) -> Spread:
    known = {} if noise is None else {"forecaster": read_noise(noise, curve)}
    spread: Spread = stand_in(loading.refit, attribute, curve=curve, model=curve.model, **known)
    return spread


def _read(loading: Loading) -> SavedRegression:
    record, p, given = loading.record, len(loading.names), loading.given_rows
    curve = record["spread"].optional(lambda entry: read_curve(entry, loading, p))
    noise = record["noise"] if loading.has_errors else None
    spread: Spread | None
    chosen: Spread | None
    if curve is not None and curve.terms.formula is None:  # spread="auto" has chosen already
        spread = chosen = _spread(loading, "spread_model", curve, noise)
    else:
        spread = None if curve is None else _spread(loading, "spread_model", curve, None)
        chosen = None
        if noise is not None:
            chosen = _spread(loading, "chosen_spread", read_curve(noise["spread"], loading, p), noise)
    var_weights = (np.ones(0) if record["has_var_weights"].flag() else None) if given is None else given.precisions
    evidence = record["search"]["n_deterministic"].whole(), record["search"]["runner_up"].number()
    option = "equal" if curve is None else curve.terms.formula or "auto"
    return SavedRegression(
        **read_linear(loading, FittedRegression, False, option, evidence=evidence, spread=spread),
        saved_r_squared=record["r_squared"].number(),
        saved_var_weights=var_weights,
        saved_spread=spread,
        saved_noise=chosen,
        saved_clustered=record["clustered"].optional(lambda entry: read_clustered(entry, p)) or (None, None),
        saved_predictors=read_predictors(record["predictors"], p),
    )


STORAGE = {"regression": Storage(RegressionFit, _write, _read)}
