"""The same API on a plain NumPy and SciPy engine, for checking the compiled one.

It shares the input checks, the resampling plans and the results, but none of the numerics. Given the same
`rng`, it draws the same subsets and the same resamples.
"""

from robustboot._families.location.estimators import Locations
from robustboot._families.mixture.estimators import Mixtures
from robustboot._families.mixture.reference.components import memberships
from robustboot._families.mixture.reference.solution import Mixture
from robustboot._families.regression.estimators import Regressions
from robustboot._families.regression.losses import WeightFunctions
from robustboot._families.regression.models import candidates_needed
from robustboot._families.regression.reference.losses import evaluate_loss
from robustboot._families.regression.reference.solution import Regression
from robustboot._inference.bootstrap import bootstrap
from robustboot._inference.groups import fit_groups
from robustboot._solve.protocol import Engine
from robustboot._solve.reference.random import draw_counts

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
