"""What the plots share: axes, text, points and their labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._data.options import whole_number
from ._errors import import_extra
from ._inference.fit import Fit
from ._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MANY_POINTS = 5000
CELLS = 700  # along each axis: about one a pixel
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def axes_or_new(ax: "Axes | None") -> "Axes":
    return ax or import_extra("matplotlib.pyplot", "plots").subplots(layout="constrained")[1]


def plain_text(name: Any) -> str:
    """Dollar signs in a user's name would start mathtext."""
    return (f"{name:.6g}" if isinstance(name, float) else str(name)).replace("$", r"\$")


def label_axes(ax: "Axes", xlabel: str, ylabel: str, legend: Sequence[Any] = ()) -> "Axes":
    ax.set(xlabel=plain_text(xlabel), ylabel=plain_text(ylabel))
    if len(legend) > 1:
        box = ax.legend(handles=legend, loc="best", fontsize="small", framealpha=0.6)
        for handle in box.legend_handles:
            if handle is not None and hasattr(handle, "set_markersize"):
                handle.set(markersize=5, alpha=1)
    return ax


def draw_points(ax: "Axes", x: Any, y: Any, n: int, **style: Any) -> Any:
    """Some of `n` points. Of very many, one in each pixel is drawn, so that every stray one still shows."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    if len(x) > 10 * MANY_POINTS:
        across, up = ((v - v.min()) / (np.ptp(v) or 1) * (CELLS - 1) for v in (x, y))
        owner = np.full((CELLS, CELLS), -1)
        owner[across.astype(int), up.astype(int)] = np.arange(len(x))
        x, y = x[owner[owner >= 0]], y[owner[owner >= 0]]
    size, alpha = (5, 0.8) if n <= 300 else (3, 0.5) if n <= MANY_POINTS else (2, 0.4)
    style = {"marker": "o", "markersize": size, "alpha": alpha, "markeredgewidth": 0, **style}
    return ax.plot(x, y, linestyle="none", rasterized=n > MANY_POINTS, **style)[0]


def draw_cutoffs(ax: "Axes", axis: str, values: Floats, cutoffs: Sequence[float]) -> None:
    """Draw them, on an axis that turns logarithmic if far rows would flatten all the others."""
    for cutoff in cutoffs:
        (ax.axvline if axis == "x" else ax.axhline)(cutoff, **GUIDE)
    if (largest := np.abs(values[np.isfinite(values)]).max(initial=0)) > 40 * cutoffs[-1]:
        scale = ax.set_xscale if axis == "x" else ax.set_yscale
        scale("symlog", linthresh=10, linscale=max(1, np.log10(largest) / 3))


def name_rows(ax: "Axes", fit: Fit, x: Floats, y: Floats, extremity: Floats, n_labels: int) -> None:
    """Label the most extreme rows of those beyond 1, but none on top of another."""
    flagged = np.flatnonzero((extremity > 1) & np.isfinite(x) & np.isfinite(y))
    chosen = flagged[np.argsort(-extremity[flagged], kind="stable")[: whole_number("n_labels", n_labels, 0, 1000)]]
    ax.margins(0.07)
    ax.autoscale_view()
    labels, taken = fit.row_labels, np.empty((0, 2))
    for row in chosen:
        place = (ax.transScale + ax.transLimits).transform((x[row], y[row]))
        if not (np.abs(taken - place) < (0.06, 0.04)).all(axis=1).any():
            side = -1 if place[0] > 0.8 else 1
            options: dict[str, Any] = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
            ax.annotate(plain_text(labels[row]), (x[row], y[row]), (4 * side, 3), fontsize="small", **options)
            ax.plot(x[row], y[row], "o", color="0.2", fillstyle="none", markersize=7, markeredgewidth=0.6)
            taken = np.vstack([taken, place])
