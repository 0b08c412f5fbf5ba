"""The estimators as scikit-learn's, for its pipelines and searches.

A ``sample_weight`` says how much a row counts. Whole numbers are repetitions, exactly as ``freq_weights``. If any
weight is a fraction, all are shares: they are rescaled to average one over the rows that have any, so that their
unit does not matter. Neither is an inverse variance; for those, use an estimator's own ``var_weights``.
"""

from robustboot._errors import import_extra

import_extra("sklearn", "sklearn")

from ._mixture import RobustMixture  # noqa: E402
from ._regressors import MMRegressor, MRegressor, SRegressor, TauRegressor, TRegressor  # noqa: E402

__all__ = ["MMRegressor", "MRegressor", "RobustMixture", "SRegressor", "TRegressor", "TauRegressor"]
