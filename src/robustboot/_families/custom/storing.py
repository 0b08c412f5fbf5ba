"""A user's model in a file. The model is code, so only its numbers are stored."""

import math
from dataclasses import dataclass

from robustboot._inference.storing.files import Storage
from robustboot._inference.storing.model import SavedModel
from robustboot._inference.storing.reading import Loading
from robustboot._storage.record import Document
from robustboot._storage.stand_ins import stand_in

from .fit import EquationsFit, FittedEquations
from .flat import block_places


@dataclass(eq=False, repr=False, kw_only=True)
class SavedEquations(SavedModel, FittedEquations):
    pass


def _write(fit: FittedEquations, keep_rows: bool) -> Document:
    if keep_rows:
        raise ValueError("a file cannot hold the model's code, so the rows would be of no use; save without keep_rows")
    blocks = [{"name": name, "shape": shape} for name, (_, shape) in fit.flat.places.items()]
    return {"blocks": blocks, "objective": fit.objectives().get("objective")}


def _read(loading: Loading) -> SavedEquations:
    record, k = loading.record, len(loading.names)
    shapes = {
        block["name"].text(): tuple(length.whole(1, k) for length in block["shape"].each(0, 32))
        for block in record["blocks"].each()
    }
    record["blocks"].require(sum(map(math.prod, shapes.values())) == k, f"of {k} parameters in all")
    objective = record["objective"].optional(lambda entry: entry.number())
    loading.refit.advice = "a file cannot hold the model's code either, so call fit_equations again"
    flat = stand_in(loading.refit, "flat", places=block_places(shapes), has_objective=objective is not None)
    return SavedEquations(**loading.fields(objective=objective), flat=flat)


STORAGE = {"equations": Storage(EquationsFit, _write, _read)}
