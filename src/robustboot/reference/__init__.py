"""The same API on a plain NumPy and SciPy engine, for checking the compiled one.

It shares the input checks, the resampling plans and the results, but none of the numerics. Given the same
`rng`, it draws the same subsets and the same resamples.
"""

from robustboot._families.custom import estimators as _custom
from robustboot._families.location import estimators as _location
from robustboot._families.mixture import estimators as _mixture
from robustboot._families.regression import estimators as _regression
from robustboot._families.regression import losses as _losses
from robustboot._families.regression import models as _models
from robustboot._inference import fit as _fit
from robustboot._inference import fit_groups as _groups
from robustboot._inference import side_by_side as _side_by_side
from robustboot._inference.entry_points import twin as _twin

mm_regression = _twin(_regression.mm_regression)
s_regression = _twin(_regression.s_regression)
tau_regression = _twin(_regression.tau_regression)
m_regression = _twin(_regression.m_regression)
t_regression = _twin(_regression.t_regression)
m_location = _twin(_location.m_location)
t_location = _twin(_location.t_location)
normal_mixture = _twin(_mixture.normal_mixture)
t_mixture = _twin(_mixture.t_mixture)
select_components = _twin(_mixture.select_components)
fit_equations = _twin(_custom.fit_equations)
weight_function = _twin(_losses.weight_function)

# These take their engine from the fit or the estimator that they are given, or need none.
bootstrap = _fit.bootstrap
fit_groups = _groups.fit_groups
table = _side_by_side.table
candidates_needed = _models.candidates_needed
