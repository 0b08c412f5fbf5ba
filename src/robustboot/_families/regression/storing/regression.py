"""What a regression stores beyond a location: all that it needs to predict, with intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robustboot._inference.prediction import PooledInfluence
from robustboot._inference.saved import Loading, has_errors
from robustboot._inference.saving import Storage
from robustboot._results import lazy
from robustboot._storage.record import Document, Record
from robustboot._storage.stand_ins import stand_in
from robustboot._types import Floats

from ..estimability import Estimability
from ..fit import RegressionFit
from ..fitted import FittedRegression
from ..spec import Identification
from ..spread.estimate import Spread
from .linear import SavedLinear, read_linear, write_linear
from .spread import read_curve, read_noise, write_curve, write_noise


@dataclass(eq=False, repr=False, kw_only=True)
class SavedRegression(SavedLinear, FittedRegression):  # type: ignore[misc]
    saved_r_squared: float
    saved_var_weights: Floats | None  # empty, if the fit had them and the file has no rows
    saved_spread: Spread | None
    predicting: tuple[Estimability, PooledInfluence, Spread] | None  # None if there are no errors

    def _for_intervals(self) -> tuple[Estimability, PooledInfluence, Spread]:
        self.require_errors()
        assert self.predicting is not None
        return self.predicting

    @lazy
    def estimability(self) -> Estimability:
        return self._for_intervals()[0]

    @lazy
    def pooled_influence(self) -> PooledInfluence:
        return self._for_intervals()[1]

    @lazy
    def chosen_spread(self) -> Spread:
        return self._for_intervals()[2]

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


def _write_predicting(fit: FittedRegression) -> Document:
    (root, lone, silent, drift), pooled, chosen = fit.estimability.identification, fit.pooled_influence, fit.chosen_spread
    curve = None if chosen is fit.spread_model else write_curve(chosen.curve, False)
    return {
        "identification": {"root": root, "lone": lone, "silent": silent, "drift": drift},
        "influence": {"root": pooled.root, "units": pooled.influential, "counts": pooled.counts, "others": pooled.n_others},
        "noise": {"spread": curve, **write_noise(chosen.forecaster)},
    }


def _write(fit: FittedRegression, keep_rows: bool) -> Document:
    n_starts, runner_up = fit.solution.evidence
    return write_linear(fit, keep_rows, fit.var_weights) | {
        "r_squared": fit.r_squared,
        "search": {"n_deterministic": n_starts, "runner_up": runner_up},
        "has_var_weights": fit.var_weights is not None,
        "spread": fit.spread_model and write_curve(fit.spread_model.curve, keep_rows),
        "prediction": _write_predicting(fit) if has_errors(fit) else None,
    }


def _read_estimability(record: Record, p: int) -> Estimability:
    matrices = (record[key].floats(p, p) for key in ("root", "lone", "silent"))
    return Estimability(Identification(*matrices, record["drift"].floats(p)))  # type: ignore[call-arg]


def _read_influence(record: Record, p: int) -> PooledInfluence:
    units = record["units"].floats(p, None)
    counts = record["counts"].floats(units.shape[1])
    return PooledInfluence(record["root"].floats(p, p), units, counts, record["others"].positive())


def _read(loading: Loading) -> SavedRegression:
    record, p, refit, given = loading.record, len(loading.names), loading.refit, loading.given_rows
    curve = record["spread"].optional(lambda own: read_curve(own, loading, p))
    spread = curve and stand_in(refit, "spread_model", curve=curve, model=curve.model)
    predicting = None
    if loading.has_errors:
        own, noise = record["prediction"], record["prediction"]["noise"]
        if curve is not None and curve.terms.formula is None:  # spread="auto" has chosen already
            chosen = spread = stand_in(
                refit, "spread_model", curve=curve, model=curve.model, forecaster=read_noise(noise, curve)
            )
        else:
            found = read_curve(noise["spread"], loading, p)
            chosen = stand_in(refit, "chosen_spread", curve=found, model=found.model, forecaster=read_noise(noise, found))
        predicting = _read_estimability(own["identification"], p), _read_influence(own["influence"], p), chosen
    var_weights = (np.ones(0) if record["has_var_weights"].flag() else None) if given is None else given.precisions
    evidence = record["search"]["n_deterministic"].whole(), record["search"]["runner_up"].number()
    option = "equal" if curve is None else curve.terms.formula or "auto"
    return SavedRegression(
        **read_linear(loading, FittedRegression, False, option, evidence=evidence),
        saved_r_squared=record["r_squared"].number(),
        saved_var_weights=var_weights,
        saved_spread=spread,
        predicting=predicting,
    )


STORAGE = {"regression": Storage(RegressionFit, _write, _read)}
