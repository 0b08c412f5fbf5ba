"""How a result shows itself in a notebook, where nobody has asked for a long computation."""

from collections.abc import Callable, Sequence

from robustboot._types import Floats

from .table import Table

# Most summaries take milliseconds far beyond these, but one that must calibrate its intervals can take many seconds.
MAX_PARAMETERS = 60
MAX_DATA_VALUES = 200_000  # rows times parameters
MAX_REPLICATE_VALUES = 2_000_000
MAX_GROUPS = 60


def is_quick(k: int, n_rows: int, n_resamples: int) -> bool:
    return k <= MAX_PARAMETERS and n_rows * k <= MAX_DATA_VALUES and n_resamples * k <= MAX_REPLICATE_VALUES


def summary_html(
    summary: Callable[[], Table],
    title: str,
    names: Sequence[str],
    estimate: Floats,
    n_rows: int,
    n_resamples: int = 0,
    n_params: int = 0,
) -> str:
    """The summary if it is sure to be quick, or else the estimates alone.

    `n_params` counts the model's own, if the `names` are of functions of them.
    """
    if is_quick(max(len(names), n_params), n_rows, n_resamples):
        return summary()._repr_html_()
    note = "These are the estimates alone. summary() computes their errors, and gives any warnings."
    return Table(title, names, {"estimate": estimate}, {"rows": n_rows}, [note])._repr_html_()
