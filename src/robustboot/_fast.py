"""The compiled modules, gathered as an engine."""

from ._families.mixture.compiled.solution import Mixture, memberships
from ._families.regression.compiled.losses import evaluate_loss
from ._families.regression.compiled.solution import Regression, fit_groups
from ._kernels.draws import draw_counts
from ._solve.protocol import Engine

ENGINE = Engine("fast", 1.0, evaluate_loss, draw_counts, Regression, Mixture, memberships, fit_groups)
