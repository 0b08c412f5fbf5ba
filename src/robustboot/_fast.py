"""The compiled modules, gathered as an engine."""

from ._core.draws import draw_counts
from ._core.groups import fit_groups
from ._core.losses import evaluate_loss
from ._core.mixture import Mixture, memberships
from ._core.regression import Regression
from ._engine import Engine

ENGINE = Engine("fast", 1.0, evaluate_loss, draw_counts, Regression, Mixture, memberships, fit_groups)
