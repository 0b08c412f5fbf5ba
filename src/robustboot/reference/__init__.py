"""The same API on a plain NumPy and SciPy engine, for checking the compiled one.

It shares the input checks, the resampling plans and the results, but none of the numerics. Given the same
`rng`, it draws the same subsets and the same resamples.
"""

from .._engine import Engine
from .._inference.bootstrap import bootstrap
from .._models.groups import fit_groups
from .._models.location import Locations
from .._models.losses import WeightFunctions
from .._models.mixture import Mixtures
from .._models.regression import Regressions
from .._models.specs import candidates_needed
from ._components import memberships
from ._losses import evaluate_loss
from ._mixture import Mixture
from ._random import draw_counts
from ._regression import Regression

__all__ = [
    "bootstrap",
    "candidates_needed",
    "fit_groups",
    "m_location",
    "m_regression",
    "mm_regression",
    "normal_mixture",
    "s_regression",
    "select_components",
    "t_location",
    "t_mixture",
    "t_regression",
    "tau_regression",
    "weight_function",
]

_ENGINE = Engine("reference", 200.0, evaluate_loss, draw_counts, Regression, Mixture, memberships)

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
