"""Robust estimates with error bars that can be trusted, fast enough to put in a pipeline."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ._core.isa import chosen as instruction_set
from ._engine import Status
from ._errors import ConvergenceWarning, ExactFitError, ExactFitWarning, FitError
from ._fast import ENGINE as _ENGINE
from ._inference.bootstrap import Bootstrap, bootstrap
from ._inference.components import ComponentSelection
from ._inference.hypotheses import Test
from ._inference.reports import Check
from ._inference.selection import TermSelection
from ._inference.table import Table
from ._models.fit import Fit
from ._models.group_fits import GroupFits
from ._models.groups import fit_groups
from ._models.linear import LocationFit
from ._models.location import Locations
from ._models.losses import WeightFunction, WeightFunctions
from ._models.mixture import Mixtures
from ._models.mixture_fit import MixtureFit, ScatterFit
from ._models.regression import Regressions
from ._models.regression_fit import RegressionFit, SearchReport
from ._models.specs import candidates_needed
from ._validate import validate

if TYPE_CHECKING:
    from . import datasets, reference

__all__ = [
    "Bootstrap",
    "Check",
    "ComponentSelection",
    "ConvergenceWarning",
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
    "WeightFunction",
    "bootstrap",
    "candidates_needed",
    "datasets",
    "fit_groups",
    "instruction_set",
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
    "tau_regression",
    "validate",
    "weight_function",
]

weight_function = WeightFunctions(_ENGINE).weight_function
mm_regression = Regressions(_ENGINE).mm_regression
s_regression = Regressions(_ENGINE).s_regression
tau_regression = Regressions(_ENGINE).tau_regression
m_regression = Regressions(_ENGINE).m_regression
t_regression = Regressions(_ENGINE).t_regression
m_location = Locations(_ENGINE).m_location
t_location = Locations(_ENGINE).t_location
normal_mixture = Mixtures(_ENGINE).normal_mixture
t_mixture = Mixtures(_ENGINE).t_mixture
select_components = Mixtures(_ENGINE).select_components


def __getattr__(name: str) -> "ModuleType | str":
    """Submodules load on first use, to keep the import short."""
    if name in ("datasets", "plots", "reference", "sklearn"):
        return importlib.import_module(f".{name}", __name__)
    if name == "__version__":
        return str(importlib.import_module("importlib.metadata").version(__name__))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
