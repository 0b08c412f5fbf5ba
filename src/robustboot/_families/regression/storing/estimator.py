"""An estimator in a file is the options that the user gave. Reading it checks them as the user's were."""

from robustboot._solve.protocol import Engine
from robustboot._storage.record import Document, Record

from ..losses import WeightFunction
from ..models import Model, m_model, mm_model, s_model, t_model, tau_model

# By their names in a file: the model's own name, what builds it, and that function's options.
ESTIMATORS = {
    "s": ("S", s_model, ("loss", "breakdown", "n_candidates")),
    "mm": ("MM", mm_model, ("loss", "efficiency", "breakdown", "scale", "n_candidates")),
    "tau": ("tau", tau_model, ("loss", "efficiency", "breakdown", "n_candidates")),
    "m": ("M", m_model, ("location", "loss", "efficiency", "tuning", "scale", "n_candidates")),
    "t": ("Student t", t_model, ("location", "df", "n_candidates")),
}


def write_estimator(model: Model, seed: int) -> Document:
    ((name, keys),) = [(name, keys) for name, (model_name, _, keys) in ESTIMATORS.items() if model_name == model.name]
    given = dict(zip(keys, model.options, strict=True))
    options = {
        key: value if isinstance(value, str | None) else float(value)
        for key, value in given.items()
        if key != "location"
    }
    # The defaults of another release may differ.
    options["n_candidates"] = model.spec.n_candidates or None
    return {"name": name, "options": options, "tuning": model.loss.tuning, "seed": seed}


def _read_option(record: Record, key: str) -> object:
    if key == "n_candidates":
        return record.optional(Record.whole)
    return record.value if isinstance(record.value, str) and record.value != "inf" else record.optional(Record.number)


def read_estimator(record: Record, engine: Engine, location: bool, rank: int) -> Model:
    _, build, keys = ESTIMATORS[record["name"].choice(("m", "t") if location else ESTIMATORS)]
    options = [location if key == "location" else _read_option(record["options"][key], key) for key in keys]
    with record.checking():
        model = build(engine, *options, rank)
    return model._replace(loss=WeightFunction(model.loss.name, record["tuning"].positive(), engine))
