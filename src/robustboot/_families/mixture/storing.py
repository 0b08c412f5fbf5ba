"""A mixture, or a multivariate t, in a file."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from robustboot._data.options import MAX_MIXTURE_PARAMETERS
from robustboot._data.points import Points
from robustboot._data.storing import read_columns, write_columns, write_rows
from robustboot._inference.model import FittedModel
from robustboot._inference.storing.files import Storage
from robustboot._inference.storing.model import SavedModel
from robustboot._inference.storing.reading import Loading
from robustboot._inference.units.influence import Moments
from robustboot._results import lazy
from robustboot._storage.record import Document, Record
from robustboot._storage.stand_ins import stand_in
from robustboot._types import Floats

from .calibration.sampling import Draws
from .fit import MixtureFit
from .fitted import FittedDensity, FittedMixture
from .layout import lay_out
from .solve import mixture_spec, solve_mixture
from .spec import MixtureSpec


@dataclass(eq=False, repr=False, kw_only=True)
class SavedDensity(SavedModel, FittedDensity):
    saved_draws: Draws | None  # None if the formula suffices

    @lazy
    def sandwich_moments(self) -> Moments:
        return self.moments("sandwich")

    def covariance(self, kind: str) -> Floats:
        return FittedModel.covariance(self, kind)

    @lazy
    def formula_suffices(self) -> bool:
        return self.saved_draws is None

    @lazy
    def draws(self) -> Draws:
        assert self.saved_draws is not None
        return self.saved_draws

    @lazy
    def own_memberships(self) -> tuple[Floats, Floats, Floats]:
        return self.memberships(self.refit.model.x, self.params)


@dataclass(eq=False, repr=False, kw_only=True)
class SavedMixture(SavedDensity, FittedMixture):
    saved_icl: float
    saved_information: float

    @lazy
    def icl(self) -> float:
        return self.saved_icl

    @lazy
    def missing_information(self) -> float:
        self.require_errors()
        return self.saved_information


def write_density(fit: FittedDensity, keep_rows: bool) -> Document:
    spec, draws = fit.spec, fit.by_rows.draws if fit.has_errors and not fit.formula_suffices else None
    return {
        "estimator": {
            "n_components": spec.n_components,
            "covariance": spec.covariance.name.lower(),
            "df": None if spec.free_df else spec.df or np.inf,
            "n_starts": spec.n_starts,
            "max_iter": spec.max_iter,
            "seed": fit.seed,
        },
        "design": write_columns(fit.recipe),
        "log_likelihood": fit.log_likelihood,
        "draws": draws and {"values": draws.values, "overlap": draws.overlap, "doubtful": draws.doubtful},
        "rows": write_rows(fit.rows) | {"x": fit.x[:]} if keep_rows else None,
    }


def _read_spec(record: Record) -> MixtureSpec:
    k, n_starts, max_iter = (record[key].whole() for key in ("n_components", "n_starts", "max_iter"))
    covariance, df = record["covariance"].text(), record["df"].optional(Record.number)
    with record.checking():
        return mixture_spec(k, covariance, df, n_starts, max_iter)


def _read_draws(record: Record, k: int) -> Draws:
    values = record["values"].floats(None, k)
    record["values"].require(len(values) > 1, "several draws")
    return Draws(values, record["overlap"].flag(), record["doubtful"].flag())


Saved = TypeVar("Saved", bound=SavedDensity)


def read_density(loading: Loading, saved: type[Saved], solved: type[FittedDensity], **further: Any) -> Saved:
    record = loading.record
    spec, recipe = _read_spec(record["estimator"]), read_columns(record["design"])
    k, d, seed = spec.n_components, len(recipe.columns), record["estimator"]["seed"].whole()
    within_limits = d and not recipe.intercept and k * (d + 1) * (d + 2) // 2 <= MAX_MIXTURE_PARAMETERS
    record["design"].require(within_limits and (k == 1 or not saved.lone), "the columns of such a model")
    layout = lay_out(k, recipe.columns, spec.covariance, spec.free_df, saved.lone)
    record["estimate"].require(len(loading.estimate) == len(loading.names) == len(layout.names), "the model's length")
    x = stand_in(loading.refit, "x")
    if (rows := loading.given_rows) is not None:
        x = record["rows"]["x"].finite(rows.n_kept, d)
        loading.refit_by(partial(solve_mixture, solved, loading.engine, Points(x, rows, recipe), spec, workers=1), seed)
    return saved(
        **loading.fields(log_likelihood=record["log_likelihood"].number()),
        spec=spec,
        layout=layout,
        recipe=recipe,
        x=x,
        seed=seed,
        saved_draws=record["draws"].optional(lambda entry: _read_draws(entry, len(layout.names))),
        **further,
    )


def _write(fit: FittedMixture, keep_rows: bool) -> Document:
    missing_information = fit.missing_information if fit.has_errors else np.nan
    return write_density(fit, keep_rows) | {"icl": fit.icl, "missing_information": missing_information}


def _read(loading: Loading) -> SavedMixture:
    icl, information = (loading.record[key].number() for key in ("icl", "missing_information"))
    return read_density(loading, SavedMixture, FittedMixture, saved_icl=icl, saved_information=information)


STORAGE = {"mixture": Storage(MixtureFit, _write, _read)}
