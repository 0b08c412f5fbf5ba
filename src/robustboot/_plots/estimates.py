"""Estimates with their intervals, a row for each."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robustboot._data.options import between
from robustboot._inference.bootstrap.result import Bootstrap
from robustboot._inference.fit import Fit
from robustboot._inference.tables.cells import show_label
from robustboot._inference.tables.row_names import find_rows
from robustboot._inference.tables.table import ESTIMATES, Table
from robustboot._types import Floats

from .arguments import labelled_results, place_of
from .drawing import GUIDE, axes_or_new, draw_legend, fit_tick_labels, label_axes, plain_text, short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 2000
MARKERS = "osD^v"


def _all_names(tables: Mapping[str, Table]) -> list[str]:
    for table in tables.values():
        if len(table.labels) > MAX_ROWS:
            raise ValueError(f"there are {len(table.labels):,} rows to draw, over the limit of {MAX_ROWS:,}")
        if len(set(map(show_label, table.labels))) < len(table.labels):
            raise ValueError("two rows have the same name, so a plot could not tell them apart")
    return list(dict.fromkeys(show_label(label) for table in tables.values() for label in table.labels))


def _room_for_limits(figures: Floats) -> tuple[float, float]:
    """One huge interval among many must not flatten the rest. Limits beyond these two get an arrow instead."""
    bounded = figures[:, np.isfinite(figures).all(axis=0)]
    if bounded.shape[1] < 10:
        return -np.inf, np.inf
    widths = bounded[2] - bounded[1]
    core = np.r_[figures[0, np.isfinite(figures[0])], bounded[:, widths <= np.quantile(widths, 0.9)].ravel()]
    return core.min() - np.ptp(core), core.max() + np.ptp(core)


def _draw_series(ax: "Axes", figures: Floats, heights: Floats, label: str, style: dict[str, Any]) -> Any:
    """A limit that is not finite is left to `_draw_unbounded`, once the axis is known."""
    estimate, lower, upper = figures
    ends = np.where(np.isinf([lower, upper]), estimate, [lower, upper])
    ax.plot(ends, [heights, heights], color=style["color"])
    lacking = np.isnan(lower) | np.isnan(upper)
    hollow = lacking & np.isfinite(estimate)
    ax.plot(estimate[hollow], heights[hollow], markerfacecolor="white", **style)
    return ax.plot(estimate[~lacking], heights[~lacking], label=label, **style)[0]


def _draw_unbounded(ax: "Axes", figures: Floats, heights: Floats, colour: str) -> None:
    """Arrows for intervals without an end, and words where there is no estimate to draw."""
    left, right = ax.get_xlim()
    for (estimate, lower, upper), height in zip(figures.T, heights, strict=True):
        if np.isinf([lower, upper]).any() and not np.isnan([lower, upper]).any():
            ax.plot(np.clip([lower, upper], left, right), [height, height], color=colour, scalex=False)
            for limit, edge, arrow in ((lower, left, "<"), (upper, right, ">")):
                if np.isinf(limit):
                    ax.plot(edge, height, arrow, color=colour, markersize=5, clip_on=False, scalex=False)
        if not np.isfinite(estimate):
            words = "no estimate" if np.isnan(estimate) else "infinite"
            place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "ha": "right", "va": "center_baseline"}
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            ax.text(0.98, height, words, color=colour, fontsize="x-small", style="italic", bbox=backing, **place)


def _new_axes(ax: "Axes | None", names: Sequence[str], n_series: int) -> "Axes":
    """As tall as the rows need, and wider for long names."""
    row = 0.13 + 0.08 * n_series
    height = 1.3 + len(names) * row + min(len(names), 8) * 0.12
    return axes_or_new(ax, extra=(max(0.075 * (max(map(len, names)) - 15), 0), height - 4.8))


def _figures(table: Table, rows: Mapping[str, int]) -> tuple[Floats, Floats]:
    """The estimates and the two limits of those of the plot's `rows` that the table has, and which rows they are."""
    places = {i: rows[name] for i, name in enumerate(map(show_label, table.labels)) if name in rows}
    absent = np.full(len(table.labels), np.nan)
    figures = [table.columns.get(column, absent)[list(places)] for column in ESTIMATES]
    return np.array(figures, float), np.array(list(places.values()), float)


def _is_tall(ax: "Axes") -> bool:
    return bool(ax.bbox.height > 6 * ax.figure.dpi)


def _name_the_rows(ax: "Axes", names: Sequence[str], *, striped: bool) -> None:
    for row in range(0, len(names) * striped, 2):  # stripes lead the eye from a name to its marks
        ax.axhspan(row - 0.5, row + 0.5, color="0.5", alpha=0.08, linewidth=0, zorder=0)
    ax.set_yticks(range(len(names)), list(map(plain_text, names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    fit_tick_labels(ax, "y", len(names))
    if _is_tall(ax):
        ax.tick_params("x", labeltop=True, top=True)


def _explain_marks(ax: "Axes", legend: list[Any], figures: Floats) -> None:
    """The legend goes above the axes, since every row has marks that it could hide."""
    if (np.isfinite(figures[0]) & np.isnan(figures[1:]).any(axis=0)).any():
        legend = [*legend, *ax.plot([], [], "o", color="0.3", markerfacecolor="white", label="no interval")]
    if np.isinf(figures[1:]).any():
        legend = [*legend, *ax.plot([], [], ">", color="0.3", label="off the axis")]
    if legend:
        above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "frameon": False}
        n_columns = max(70 // (max(len(handle.get_label()) for handle in legend) + 4), 1)
        draw_legend(ax, legend, ncols=n_columns, borderpad=2.2 if _is_tall(ax) else 0.4, **above)


def _draw_rows(
    tables: Mapping[str, Table], names: Sequence[str], reference: float | None, xlabel: str, ax: "Axes | None"
) -> "Axes":
    if not names:
        raise ValueError("there are no rows to draw")
    shown, rows = short_names(names), {name: row for row, name in enumerate(names)}
    ax, legend, series = _new_axes(ax, shown, len(tables)), [], []
    step = min(0.15 if len(names) < 10 else 0.4, 0.8 / len(tables))
    for j, table in enumerate(tables.values()):
        figures, own_rows = _figures(table, rows)
        series.append((figures, own_rows + (j - (len(tables) - 1) / 2) * step))
    low, high = _room_for_limits(np.hstack([figures for figures, _ in series]))
    for j, (label, (figures, heights)) in enumerate(zip(tables, series, strict=True)):
        figures[1, figures[1] < low], figures[2, figures[2] > high] = -np.inf, np.inf
        style = {"color": f"C{j}", "marker": MARKERS[j % len(MARKERS)], "markersize": 4.5, "linestyle": "none"}
        legend.append(_draw_series(ax, figures, heights, label, style))
    everything = np.hstack([figures for figures, _ in series])
    finite = everything[np.isfinite(everything)]
    if reference is None and finite.size and np.abs(finite).min() <= np.ptp(finite):
        reference = 0
    if reference is not None:
        ax.axvline(reference, **GUIDE)
        ax.update_datalim([(reference, 0)])
    ax.autoscale_view()
    for j, (figures, heights) in enumerate(series):
        _draw_unbounded(ax, figures, heights, f"C{j}")
    _name_the_rows(ax, shown, striped=len(names) > 8 or len(tables) > 1)
    _explain_marks(ax, legend if len(tables) > 1 else [], everything)
    return label_axes(ax, xlabel, "")


def _chosen(known: list[str], parameters: Any) -> list[str]:
    if parameters is None:
        return [name for name in known if name.partition(" [")[0] != "Intercept"] or known
    rows: list[int] = []
    for wanted in [parameters] if isinstance(parameters, str | int) else parameters:
        if isinstance(wanted, str):
            rows += find_rows("parameters", wanted, known)[show_label(wanted)]
        else:
            rows.append(place_of(known, wanted, "a parameter"))
    return [known[row] for row in dict.fromkeys(rows)]


def coefficients(
    fits_or_boots: Any, parameters: Any = None, *, hide: Any = None, level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Estimates with their intervals, side by side.

    One that has no interval is hollow. An arrow ends an interval that has no limit, or is far wider than the rest.

    Parameters
    ----------
    fits_or_boots : Fit or Bootstrap, or a list or dict of them
        A dict's keys are the labels.
    parameters : list of str or int, optional
        By name, term or position. By default all but the intercept, whose size would hide the others.
    hide : str or list of str, optional
        Parameters or terms to leave out, such as ``"C(firm)"``.
    level : float
        The confidence level, between 0 and 1.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes that are as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    labelled = labelled_results(fits_or_boots, Fit | Bootstrap, "fits or bootstraps")
    level = between("level", level, 0, 1)
    tables = {label: result.summary(level) for label, result in labelled.items()}
    known = _all_names(tables)
    hidden = {known[row] for rows in find_rows("hide", hide, known).values() for row in rows}
    names = [name for name in _chosen(known, parameters) if name not in hidden]
    reference = 0.0 if any("p-value" in table.columns for table in tables.values()) else None
    return _draw_rows(tables, names, reference, f"estimate, with its {100 * level:g}% interval", ax)


def intervals(tables: Any, *, reference: float | None = None, ax: "Axes | None" = None) -> "Axes":
    """The estimates and intervals of a table, such as marginal means or comparisons, drawn as by `coefficients`.

    Parameters
    ----------
    tables : Table, or a list or dict of them
        With the columns "estimate", "lower" and "upper". Rows are matched by label, and a dict's keys make the legend.
    reference : float, optional
        Where to draw a line. By default at zero, if that is near enough to leave the intervals half of the axis.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes that are as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    labelled: dict[str, Table] = labelled_results(tables, Table, "tables")
    for table in labelled.values():
        if not table.columns.keys() >= set(ESTIMATES):
            raise ValueError(f"this plot needs the columns {list(ESTIMATES)}, and the table has {list(table.columns)}")
    if reference is not None:
        reference = between("reference", reference, -np.inf)
    kinds = " or ".join(dict.fromkeys(str(table.facts.get("intervals", "")) for table in labelled.values()))
    together = all("simultaneous" in table.facts for table in labelled.values())
    xlabel = f"estimate, with its {'simultaneous ' * together}interval" + (f" ({kinds})" if kinds else "")
    ax = _draw_rows(labelled, _all_names(labelled), reference, xlabel, ax)
    if (label_name := next(iter(labelled.values())).label_name) != "parameter":
        ax.set_ylabel(plain_text(label_name))
    return ax
