"""Saving and loading, for any family. A family says what it stores in its own module `storing`."""

import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from robustboot._data.options import flag, whole_number
from robustboot._data.storing import Trust
from robustboot._storage.archive import pack, read_archive, unpack, write_archive
from robustboot._storage.record import MAX_WHOLE, Document

from ..model import FittedModel
from .reading import Loading
from .writing import write_model

# The kinds of fit, by the names that they have in files for ever, and the families that store them.
KINDS = {
    "regression": "regression",
    "location": "location",
    "t scatter": "location",
    "mixture": "mixture",
    "equations": "custom",
}


class Storage(NamedTuple):
    """How one kind of fit is stored, beyond what `write_model` gives. A family's `STORAGE` has them by kind."""

    fit_class: type  # the public one, which takes a model
    write: Callable[[Any, bool], Document]  # from the model, and whether to keep its rows under "rows"
    read: Callable[[Loading], FittedModel]


def _storage(kind: str) -> Storage:
    storage: Storage = importlib.import_module(f"robustboot._families.{KINDS[kind]}.storing").STORAGE[kind]
    return storage


def _require_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {type(path).__name__}")


def save_model(fit_class: type, model: FittedModel, path: str | os.PathLike[str], keep_rows: bool) -> None:
    _require_path(path)
    kind = next((kind for kind in KINDS if issubclass(fit_class, _storage(kind).fit_class)), None)
    if kind is None:
        raise TypeError(f"the {model.title} cannot be saved, since its family does not say what to store")
    of_family = _storage(kind).write(model, flag("keep_rows", keep_rows))
    members = pack({"kind": kind, **write_model(model), "rows": None, **of_family})
    try:  # so that no file is written that would not load
        _storage(kind).read(Loading(unpack(members, MAX_WHOLE), Trust(True, None)))
    except ValueError as error:
        raise ValueError(f"this fit is beyond what a file can hold: {error.args[0]}") from error
    write_archive(path, members)


def load_fit(path: str | os.PathLike[str], trusted: bool, context: Mapping[str, Any] | None, max_bytes: int) -> Any:
    _require_path(path)
    if not isinstance(context, Mapping | None):
        raise TypeError(f"context must be a dict of names and what they stand for, not {type(context).__name__}")
    trust = Trust(flag("trusted", trusted), context or {})
    max_bytes = whole_number("max_bytes", max_bytes, 1, MAX_WHOLE)
    try:
        record = unpack(read_archive(path, max_bytes), max_bytes)
        if (kind := record["kind"].text()) not in KINDS:
            raise ValueError(f"this release knows no fit of the kind {kind[:40]!r}; upgrade robustboot")
        storage = _storage(kind)
        return storage.fit_class(storage.read(Loading(record, trust)))
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error
