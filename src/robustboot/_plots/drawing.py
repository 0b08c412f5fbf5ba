"""What the plots share: axes, text, points and their labels."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from robustboot._data.options import whole_number
from robustboot._errors import import_extra
from robustboot._inference.fit import Fit
from robustboot._inference.tables.cells import show
from robustboot._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_INCHES, MAX_INCHES = 1.8, 100
MAX_NAME = 45  # characters
MANY_POINTS = 5000
CELLS = 700  # along each axis: about one a pixel
GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def axes_or_new(ax: "Axes | None", *, extra: tuple[float, float] = (0, 0)) -> "Axes":
    """A new figure is larger than the user's usual one by `extra` inches, across and up."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plots")
    size = np.add(pyplot.rcParams["figure.figsize"], extra).clip(MIN_INCHES, MAX_INCHES)
    return cast("Axes", pyplot.subplots(layout="constrained", figsize=size)[1])


def plain_text(name: Any) -> str:
    """Dollar signs in a user's name would start mathtext."""
    return show(name, 6).replace("$", r"\$")


def shorten(name: Any, width: int = MAX_NAME) -> str:
    """The middle goes, since a term's name comes first and its level last."""
    text = show(name, 6)
    return text if len(text) <= width else f"{text[: width // 3]}…{text[width // 3 + 1 - width :]}"


def short_names(names: Sequence[Any]) -> list[str]:
    """Any that would look alike when shortened stay whole."""
    short = list(map(shorten, names))
    uses = Counter(short)
    return [text if uses[text] == 1 else show(name, 6) for text, name in zip(short, names, strict=True)]


def fit_tick_labels(ax: "Axes", axis: Literal["x", "y"], n: int) -> None:
    """Shrink `n` labels that are stacked along an axis, if they would overlap."""
    inches = getattr(ax.bbox, "width" if axis == "x" else "height") / ax.figure.dpi
    usual = (ax.get_xticklabels() if axis == "x" else ax.get_yticklabels())[0].get_fontproperties().get_size()
    ax.tick_params(axis, labelsize=max(min(usual, 0.95 * 72 * inches / n), 1))


def name_levels(ax: "Axes", places: Floats, levels: Sequence[Any]) -> None:
    names = short_names(levels)
    crowded = len(names) * (max(map(len, names)) + 2) > 60
    ax.set_xticks(places, list(map(plain_text, names)), rotation=90 * crowded)
    ax.set_xlim(places[0] - 0.6, places[-1] + 0.4)
    fit_tick_labels(ax, "x", len(names))


def noting_outside(label: str, n_outside: int) -> str:
    return f"{label} ({n_outside} off the axis)" if n_outside else label


def _wrapped(text: str, width: int) -> str:
    return "\n".join(plain_text(line) for part in text.split("\n") for line in textwrap.wrap(part, width))


def draw_legend(ax: "Axes", handles: Sequence[Any], **options: Any) -> None:
    # Labels are set afterwards, since Matplotlib would drop one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(handles), fontsize="small", **options)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set_text(_wrapped(handle.get_label(), MAX_NAME))
    for sample in box.legend_handles:
        if sample is not None and hasattr(sample, "set_markersize"):
            sample.set(markersize=5, alpha=1)


def label_axes(ax: "Axes", xlabel: str, ylabel: str, legend: Sequence[Any] = ()) -> "Axes":
    ax.set(xlabel=_wrapped(xlabel, 70), ylabel=_wrapped(ylabel, 48))
    if len(legend) > 1:
        draw_legend(ax, legend, loc="best", framealpha=0.6)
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
            side = -1 if place[0] > (0.8 if len(show(labels[row])) < 12 else 0.5) else 1
            options: dict[str, Any] = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
            ax.annotate(plain_text(shorten(labels[row])), (x[row], y[row]), (4 * side, 3), fontsize="small", **options)
            ax.plot(x[row], y[row], "o", color="0.2", fillstyle="none", markersize=7, markeredgewidth=0.6)
            taken = np.vstack([taken, place])
