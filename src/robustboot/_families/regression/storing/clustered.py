"""What clusters do to a regression's calibration, in a file."""

from dataclasses import dataclass
from typing import Any

from robustboot._inference.prediction import PooledInfluence
from robustboot._inference.storing.errors import read_units, write_units
from robustboot._inference.storing.reading import read_drift
from robustboot._inference.storing.writing import cluster_drift
from robustboot._inference.units.gaps import Gaps
from robustboot._storage.record import Document, Record
from robustboot._types import Flags, Floats

from ..calibration.clusters import DesignEffect
from ..clustered import ClusteredRegression
from ..estimability import Estimability
from .design import read_estimability, write_estimability


@dataclass(frozen=True, eq=False)
class Unweighted:
    """Of least squares on the same design, just what says whether one cluster decides a combination."""

    estimability: Estimability
    drift: list[Floats]

    @property
    def params(self) -> Floats:
        return self.estimability.identification.drift  # only their number is read

    def moves(self, contrasts: Floats, drift: Floats) -> Flags:
        return self.estimability.moves(contrasts, drift)

    def decided_by_one_unit(self, contrasts: Floats | None) -> Flags:
        fit: Any = self
        return Gaps([fit], None, [[self.drift]]).decided_by_one_cluster(contrasts)


def _write_pooled(pooled: PooledInfluence) -> Document:
    return {"root": pooled.root, **write_units(pooled)}


def write_clustered(fit: ClusteredRegression) -> Document:
    has_lone = bool(cluster_drift(fit))
    effect = fit.design_effect if has_lone or not fit.formula_serves_all else None
    unweighted: Any = fit._unweighted if has_lone else None
    return {
        "working": effect and {"by_clusters": _write_pooled(effect.units), "by_rows": _write_pooled(effect.rows)},
        "unweighted": unweighted
        and {
            "identification": write_estimability(unweighted.estimability),
            "drift": unweighted.drift if isinstance(unweighted, Unweighted) else cluster_drift(unweighted),
        },
    }


def read_clustered(record: Record, p: int) -> tuple[DesignEffect | None, Unweighted | None]:
    def effect(entry: Record) -> DesignEffect:
        return DesignEffect(
            *(read_units(entry[key], entry[key]["root"].floats(p, p)) for key in ("by_clusters", "by_rows"))
        )

    def unweighted(entry: Record) -> Unweighted:
        return Unweighted(read_estimability(entry["identification"], p), read_drift(entry["drift"], p))

    return record["working"].optional(effect), record["unweighted"].optional(unweighted)
