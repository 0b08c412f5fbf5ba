"""Names for the arrays that pass between the layers."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Statuses = NDArray[np.uint8]
Counts = NDArray[np.uint8] | Floats
Seeds = NDArray[np.uint64]
