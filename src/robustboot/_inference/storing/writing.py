"""Writing the part of a file that every family has."""

import numpy as np

from robustboot._errors import ExactFitError, Status
from robustboot._storage.record import Document
from robustboot._types import Floats

from ..model import FittedModel
from .errors import errors_of, write_errors
from .model import SavedModel


def _write_errors(fit: FittedModel) -> Document | None:
    if not fit.has_errors:
        return None
    return write_errors(fit.saved_errors if isinstance(fit, SavedModel) else errors_of(fit))


def cluster_drift(fit: FittedModel) -> list[Floats]:
    """What is left open as each cluster is left out. Empty if no one cluster decides anything."""
    return [drift for partition in fit._gaps.cluster_drift[0] for drift in partition] if fit.has_errors else []


def _write_clustering(fit: FittedModel) -> Document:
    return {
        "description": fit.plan.description,
        "dof": fit.plan.dof,
        "facts": fit.unit_facts(),
        "drift": cluster_drift(fit),
        "errors_by_rows": _write_errors(fit.by_rows),
    }


def _write_refusal(refusal: ValueError) -> Document:
    return {"reason": str(refusal), "exact_fit": isinstance(refusal, ExactFitError)}


def write_model(fit: FittedModel) -> Document:
    """The part of a file that every family has."""
    refusal, links, k = fit.refusal(), fit.links, len(fit.params)
    return {
        "title": fit.title,
        "label": fit.label,
        "facts": fit.facts(),
        "notes": fit.notes(),
        "engine": fit.engine.name,
        "status": Status(fit.solution.status).name.lower(),
        "n_iter": fit.solution.n_iter,
        "n_given": fit.rows.n_given,
        "n_used": fit.rows.n_kept,
        "n_counted": fit.rows.total,
        "model_dof": fit.model_dof,
        "names": fit.param_names,
        "estimate": fit.estimate,
        "links": np.select([links.proportion, links.bounded], ["logit", "log"], "identity").tolist(),
        "smooth": fit.smooth,
        "refusal": None if refusal is None else _write_refusal(refusal),
        "why_no_errors": fit.why_no_errors,
        "undetermined": np.ones(k, bool) if refusal else fit.undetermined,
        "errors": _write_errors(fit),
        "clusters": None if fit.plan.draws_independent_rows else _write_clustering(fit),
    }
