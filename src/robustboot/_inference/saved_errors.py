"""What a file holds of a model's large-sample errors: under its own units, and under rows if those are clusters."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from robustboot._storage.record import Document, Record
from robustboot._types import Floats

from .model import FittedModel
from .plans import InfluenceChunk
from .prediction import N_INFLUENTIAL, PooledInfluence, PredictingModel, pool_influence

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
    sizes = np.hypot.reduce(root := np.nan_to_num(root), axis=1, keepdims=True).clip(1e-300)
    axes, lengths, _ = np.linalg.svd(root / sizes, full_matrices=False)
    axes, lengths = axes[:, lengths > 1e-14], lengths[lengths > 1e-14]
    return sizes * axes * lengths, (axes / lengths).T @ (np.nan_to_num(pooled.influential) / sizes)


class PooledUnits(NamedTuple):
    """In place of a plan that would pool the rows' influence. Only the degrees of freedom of contrasts read it."""

    pooled: PooledInfluence

    @property
    def dof(self) -> float:
        return self.pooled.max_dof

    def pool(self, _: Iterable[InfluenceChunk]) -> Iterator[InfluenceChunk]:
        """The influential units, and then made-up ones with the covariance and about the kurtosis of the others."""
        pooled = self.pooled
        if len(pooled.counts):
            yield np.array(pooled.influential), pooled.counts
        if pooled.n_others <= 1:
            return
        root, units = _standardised(pooled, pooled.root)
        shares, axes = np.linalg.eigh(np.eye(len(units)) - units * pooled.counts @ units.T)
        normals = np.random.default_rng(0).standard_normal((size := N_STAND_INS + 2 * len(units), len(units)))
        count = pooled.n_others / 3 / size  # a normal's kurtosis is a third of that of a product of two
        yield root @ (axes * np.sqrt(shares.clip(0) / count)) @ np.linalg.qr(normals)[0].T, np.full(size, count)


def _pooled(fit: FittedModel) -> PooledInfluence:
    if isinstance(plan := fit.adjusted_plan, PooledUnits):
        return plan.pooled
    if isinstance(fit, PredictingModel):
        return fit.pooled_influence
    pooled = pool_influence(fit, plan)
    if pooled.n_others <= 4 * N_INFLUENTIAL:
        return pooled
    sizes = np.square(_standardised(pooled, fit.root("adjusted"))[1]).sum(axis=0)
    spared, others = np.split(np.argsort(-sizes), [N_SPARED])
    n_others = pooled.n_others + pooled.counts[others].sum()
    return pooled._replace(influential=pooled.influential[:, spared], counts=pooled.counts[spared], n_others=n_others)


def write_errors(fit: FittedModel) -> Document:
    pooled = _pooled(fit)
    formulas = {kind: {"root": fit.root(kind), "errors": fit.errors(kind), "dof": fit.dof(kind)} for kind in KINDS}
    units = {"influence": pooled.influential, "counts": pooled.counts, "others": pooled.n_others}
    return formulas | {"units": units | {"max_dof": pooled.max_dof}}


def read_errors(record: Record, k: int) -> Errors:
    dofs: dict[str, Floats | float] = {
        "adjusted": record["adjusted"]["dof"].floats(k),
        "sandwich": record["sandwich"]["dof"].number(),
    }
    formulas = {
        kind: Formula(record[kind]["root"].floats(k, None), record[kind]["errors"].floats(k), dof)
        for kind, dof in dofs.items()
    }
    units = record["units"]
    influence = units["influence"].floats(k, None)
    counts, n_others = units["counts"].floats(influence.shape[1]), units["others"].positive()
    return Errors(
        formulas, PooledInfluence(formulas["adjusted"].root, influence, counts, n_others, units["max_dof"].number())
    )
