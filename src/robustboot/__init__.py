"""Robust estimates with error bars that can be trusted, fast enough to put in a pipeline."""

import importlib
from typing import TYPE_CHECKING

from ._errors import ConvergenceWarning, ExactFitError, ExactFitWarning, FitError, Status
from ._families.regression.estimators import m_regression, mm_regression, s_regression, t_regression, tau_regression
from ._families.regression.fit import RegressionFit
from ._families.regression.fitted import SearchReport
from ._families.regression.losses import WeightFunction, weight_function
from ._families.regression.models import candidates_needed
from ._families.regression.selection import TermSelection
from ._inference.bootstrap.check import Check
from ._inference.bootstrap.result import Bootstrap
from ._inference.contrasts.joint import Test
from ._inference.contrasts.transformed import Transformed
from ._inference.fit import Fit, bootstrap
from ._inference.loading import load
from ._inference.tables.table import Table
from ._kernels.isa import chosen as instruction_set

if TYPE_CHECKING:
    from . import datasets, reference
    from ._families.custom.estimators import fit_equations
    from ._families.custom.fit import EquationsFit
    from ._families.custom.protocol import Block, Equations
    from ._families.location.estimators import m_location, t_location
    from ._families.location.fit import LocationFit, ScatterFit
    from ._families.mixture.estimators import normal_mixture, select_components, t_mixture
    from ._families.mixture.fit import MixtureFit
    from ._families.mixture.selection import ComponentSelection
    from ._inference.fit_groups import fit_groups
    from ._inference.groups.fits import GroupFits
    from ._inference.side_by_side import table
    from ._validate import validate

__all__ = [
    "Block",
    "Bootstrap",
    "Check",
    "ComponentSelection",
    "ConvergenceWarning",
    "Equations",
    "EquationsFit",
    "ExactFitError",
    "ExactFitWarning",
    "Fit",
    "FitError",
    "GroupFits",
    "LocationFit",
    "MixtureFit",
    "RegressionFit",
    "ScatterFit",
    "SearchReport",
    "Status",
    "Table",
    "TermSelection",
    "Test",
    "Transformed",
    "WeightFunction",
    "bootstrap",
    "candidates_needed",
    "datasets",
    "fit_equations",
    "fit_groups",
    "instruction_set",
    "load",
    "m_location",
    "m_regression",
    "mm_regression",
    "normal_mixture",
    "reference",
    "s_regression",
    "select_components",
    "t_location",
    "t_mixture",
    "t_regression",
    "table",
    "tau_regression",
    "validate",
    "weight_function",
]


# These load on first use, to keep the import short.
_SUBMODULES = ("datasets", "plots", "reference", "sklearn")
_HOMES = {
    "_families.custom.estimators": ("fit_equations",),
    "_families.custom.fit": ("EquationsFit",),
    "_families.custom.protocol": ("Block", "Equations"),
    "_families.location.estimators": ("m_location", "t_location"),
    "_families.location.fit": ("LocationFit", "ScatterFit"),
    "_families.mixture.estimators": ("normal_mixture", "select_components", "t_mixture"),
    "_families.mixture.fit": ("MixtureFit",),
    "_families.mixture.selection": ("ComponentSelection",),
    "_inference.fit_groups": ("fit_groups",),
    "_inference.groups.fits": ("GroupFits",),
    "_inference.side_by_side": ("table",),
    "_validate": ("validate",),
}


def __dir__() -> list[str]:
    return [*__all__, "plots", "sklearn"]


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(f".{home}", __name__), name))
    if name == "__version__":
        return str(importlib.import_module("importlib.metadata").version(__name__))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
