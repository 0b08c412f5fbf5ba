"""Robust estimates with error bars that can be trusted, fast enough to put in a pipeline."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ._errors import ConvergenceWarning, ExactFitError, ExactFitWarning, FitError, Status
from ._families.location.estimators import Locations
from ._families.mixture.estimators import Mixtures
from ._families.mixture.fit import MixtureFit, ScatterFit
from ._families.mixture.selection import ComponentSelection
from ._families.regression.estimators import Regressions
from ._families.regression.fit import RegressionFit, SearchReport
from ._families.regression.hypotheses import Test
from ._families.regression.linear import LocationFit
from ._families.regression.losses import WeightFunction, WeightFunctions
from ._families.regression.models import candidates_needed
from ._families.regression.selection import TermSelection
from ._fast import ENGINE as _ENGINE
from ._inference.bootstrap import Bootstrap, bootstrap
from ._inference.fit import Fit
from ._inference.group_fits import GroupFits
from ._inference.groups import fit_groups
from ._inference.reports import Check
from ._inference.table import Table
from ._kernels.isa import chosen as instruction_set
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
