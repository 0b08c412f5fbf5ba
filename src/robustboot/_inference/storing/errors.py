"""What a file holds of a model's large-sample errors: under its own units, and under rows if those are clusters."""

from typing import NamedTuple

import numpy as np

from robustboot._storage.record import Document, Record
from robustboot._types import Floats

from ..model import FittedModel
from ..prediction import N_INFLUENTIAL, PooledInfluence, PredictingModel, pool_influence
from ..units.shares import Shares

KINDS = ("adjusted", "sandwich")
N_SPARED = 32  # of many units, those kept for a model that makes no predictions
N_STAND_INS = 64  # and more for each parameter


class Formula(NamedTuple):
    """One kind of errors."""

    root: Floats
    errors: Floats
    dof: Floats | float


class Errors(NamedTuple):
    formulas: dict[str, Formula]
    pooled: PooledInfluence


def _standardised(pooled: PooledInfluence, root: Floats) -> tuple[Floats, Floats]:
    """A root of full column rank, and the influential units as combinations of its columns."""
    root = np.nan_to_num(root)
    sizes = np.hypot.reduce(root, axis=1, keepdims=True).clip(1e-300)
    axes, lengths, _ = np.linalg.svd(root / sizes, full_matrices=False)
    axes, lengths = axes[:, lengths > 1e-14], lengths[lengths > 1e-14]
    return sizes * axes * lengths, (axes / lengths).T @ (np.nan_to_num(pooled.influential) / sizes)


def units_like(pooled: PooledInfluence) -> tuple[Floats, Floats]:
    """The influence and the counts of the units that were kept, and of made-up ones in place of the others.

    Those have the others' covariance and about their kurtosis. Only the degrees of freedom of tests read them.
    """
    if pooled.n_others <= 1:
        return pooled.influential, pooled.counts
    root, units = _standardised(pooled, pooled.root)
    shares, axes = np.linalg.eigh(np.eye(len(units)) - units * pooled.counts @ units.T)
    size = N_STAND_INS + 2 * len(units)
    normals = np.random.default_rng(0).standard_normal((size, len(units)))
    count = pooled.n_others / 3 / size  # a normal's kurtosis is a third of that of a product of two
    others = root @ (axes * np.sqrt(shares.clip(0) / count)) @ np.linalg.qr(normals)[0].T
    return np.hstack([pooled.influential, others]), np.append(pooled.counts, np.full(size, count))


def _pooled(fit: FittedModel) -> PooledInfluence:
    if isinstance(fit, PredictingModel):
        return fit.pooled_influence
    pooled = pool_influence(fit, fit.adjusted_plan)
    if pooled.n_others <= 4 * N_INFLUENTIAL:
        return pooled
    sizes = np.square(_standardised(pooled, fit.root("adjusted"))[1]).sum(axis=0)
    spared, others = np.split(np.argsort(-sizes), [N_SPARED])
    n_others = pooled.n_others + pooled.counts[others].sum()
    return pooled._replace(influential=pooled.influential[:, spared], counts=pooled.counts[spared], n_others=n_others)


def errors_of(fit: FittedModel) -> Errors:
    return Errors({kind: Formula(fit.root(kind), fit.errors(kind), fit.dof(kind)) for kind in KINDS}, _pooled(fit))


def _write_shares(shares: Shares) -> Document:
    root, directions, starts, n_clusters = shares
    return {"root": root, "directions": directions, "starts": starts, "n_clusters": n_clusters}


def _read_shares(record: Record, k: int) -> Shares:
    directions = record["directions"].floats(k, None)
    starts = record["starts"].places(directions.shape[1])
    record["starts"].require((np.diff(starts) > 0).all(), "increasing")
    return Shares(record["root"].floats(k, None), directions, starts, record["n_clusters"].whole(max(len(starts), 1)))


def write_units(pooled: PooledInfluence) -> Document:
    """But for their root."""
    return {
        "influence": pooled.influential,
        "counts": pooled.counts,
        "others": pooled.n_others,
        "max_dof": pooled.max_dof,
        "shares": None if pooled.shares is None else _write_shares(pooled.shares),
    }


def read_units(record: Record, root: Floats) -> PooledInfluence:
    influence = record["influence"].floats(len(root), None)
    counts, n_others = record["counts"].floats(influence.shape[1]), record["others"].positive()
    shares = record["shares"].optional(lambda entry: _read_shares(entry, len(root)))
    return PooledInfluence(root, influence, counts, n_others, record["max_dof"].number(), shares)


def write_errors(errors: Errors) -> Document:
    formulas = {
        kind: {"root": formula.root, "errors": formula.errors, "dof": formula.dof}
        for kind, formula in errors.formulas.items()
    }
    return formulas | {"units": write_units(errors.pooled)}


def read_errors(record: Record, k: int) -> Errors:
    dofs: dict[str, Floats | float] = {
        "adjusted": record["adjusted"]["dof"].floats(k),
        "sandwich": record["sandwich"]["dof"].number(),
    }
    formulas = {
        kind: Formula(record[kind]["root"].floats(k, None), record[kind]["errors"].floats(k), dof)
        for kind, dof in dofs.items()
    }
    return Errors(formulas, read_units(record["units"], formulas["adjusted"].root))
