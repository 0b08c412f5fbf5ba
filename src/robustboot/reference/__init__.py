from .._engine import Engine
from .._models.regression import Regressions
from ._losses import evaluate_loss
from ._random import draw_counts
from ._regression import Regression
ENGINE = Engine("reference", 200.0, evaluate_loss, draw_counts, Regression)
_r=Regressions(ENGINE)
mm_regression,s_regression,tau_regression,m_regression,t_regression=_r.mm_regression,_r.s_regression,_r.tau_regression,_r.m_regression,_r.t_regression
