import numpy as np
from numpy.typing import NDArray

from robustboot._types import Integers

def draw_counts(seed: int, start: int, stop: int, bounds: Integers) -> NDArray[np.uint8]: ...
