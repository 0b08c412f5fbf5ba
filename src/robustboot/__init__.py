from . import datasets
from ._fast import ENGINE
from ._models.regression import Regressions
_r=Regressions(ENGINE)
mm_regression,s_regression,tau_regression,m_regression,t_regression=_r.mm_regression,_r.s_regression,_r.tau_regression,_r.m_regression,_r.t_regression
