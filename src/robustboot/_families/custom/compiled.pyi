from .axes import CustomSolution
from .flat import FlatEquations

def Custom(flat: FlatEquations, seed: int, max_iter: int) -> CustomSolution: ...
