"""SciPy's maximum likelihood fit of the t distribution."""

from ..comparison import Run
from ..problems import Floats
from ..timing import best_time
from . import require


def t_fit(x: Floats) -> Run:
    stats = require("scipy.stats", "scipy")
    seconds, (_, location, scale) = best_time(lambda: stats.t.fit(x))
    return Run("scipy.stats.t.fit", seconds, {"location": location, "scale": scale})
