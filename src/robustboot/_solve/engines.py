"""The two engines. A family picks its own routines by the one that it is handed."""

from robustboot._kernels import draws

from .protocol import Engine
from .reference import random

COMPILED = Engine("compiled", True, 1.0, draws.draw_counts)
REFERENCE = Engine("reference", False, 200.0, random.draw_counts)
