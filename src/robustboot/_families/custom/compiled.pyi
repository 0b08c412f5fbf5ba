from robustboot._solve.protocol import Solution

from .flat import FlatEquations

def Custom(flat: FlatEquations, seed: int, max_iter: int) -> Solution: ...
