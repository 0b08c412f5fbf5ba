"""A mixture over its data, in one or two of its columns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robustboot._data.options import whole_number
from robustboot._families.mixture.engines import routines
from robustboot._families.mixture.fit import MixtureFit
from robustboot._families.mixture.fitted import FittedMixture
from robustboot._types import Floats

from .arguments import model_of, place_of
from .drawing import axes_or_new, draw_points, label_axes, noting_outside

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OUTSIDE_CONTOURS = (0.05, 0.25, 0.5, 0.75)  # the shares of the rows


def _marginal(model: FittedMixture, columns: list[int], x: Floats) -> tuple[Floats, Floats]:
    """The log density and the memberships. A normal's or a t's margin keeps its df, and its part of the matrix."""
    proportions, means, covariances, df = model.components
    parts = x, proportions, means[:, columns], covariances[:, columns][:, :, columns], df
    return routines(model.engine).memberships(*map(np.ascontiguousarray, parts))[:2]


def _span(model: FittedMixture, column: int) -> tuple[float, float]:
    """A far point that t components absorb must not squeeze everything else into a corner."""
    x, means, scales = model.x[:, column], model.components.means[:, column], MixtureFit(model).scale[:, column]
    near = x[((means - 8 * scales).min() <= x) & (x <= (means + 8 * scales).max())]
    return near.min(), near.max()


def _density_curves(ax: "Axes", model: FittedMixture, column: int, bins: int) -> list[Any]:
    counts, edges = np.histogram(model.x[:, column], bins, _span(model, column), weights=model.rows.counts)
    label = noting_outside("data", round(model.n_rows - counts.sum()))
    drawn: list[Any] = [ax.stairs(counts / model.n_rows / np.diff(edges), edges, color="0.82", fill=True, label=label)]
    margin = 0.06 * (edges[-1] - edges[0])
    grid = np.linspace(edges[0] - margin, edges[-1] + margin, 600)
    log_density, shares = _marginal(model, [column], grid[:, None])
    density = np.exp(log_density)
    drawn += ax.plot(grid, density, color="0.1", linewidth=2, label="mixture")
    for j, share in enumerate(shares.T):
        drawn += ax.plot(grid, density * share, "--", color=f"C{j}", linewidth=1.3, label=f"component {j}")
    return drawn


def _contour_levels(model: FittedMixture, columns: list[int]) -> Floats:
    heights = _marginal(model, columns, model.x[:, columns])[0]
    order = np.argsort(heights)
    below = np.cumsum(model.rows.counts_or_ones()[order]) / model.n_rows
    return np.unique(heights[order[np.searchsorted(below, OUTSIDE_CONTOURS)]])


def _density_contours(ax: "Axes", model: FittedMixture, columns: list[int]) -> tuple[list[Any], int]:
    """What is drawn, and how many rows are off the axes."""
    fit = MixtureFit(model)
    x, means, scales = model.x[:, columns], fit.means[:, columns], fit.scale[:, columns]
    low, high = np.transpose([_span(model, column) for column in columns])
    inside, components = ((low <= x) & (x <= high)).all(axis=1), model.own_memberships[1].argmax(axis=1)
    drawn = []
    for j in range(len(means)):
        members = x[inside & (components == j)]
        drawn.append(draw_points(ax, members[:, 0], members[:, 1], len(x), color=f"C{j}", label=f"component {j}"))
    # The grid is dense near each component, however small it is beside the others.
    steps = np.linspace(-6, 6, max(200 // len(means), 25))[:, None]
    across, up = np.meshgrid(*(np.unique(means[:, a] + steps * scales[:, a]) for a in range(2)))
    heights = _marginal(model, columns, np.column_stack([across.ravel(), up.ravel()]))[0].reshape(across.shape)
    ax.margins(0.1)
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    levels = _contour_levels(model, columns)
    ax.contour(across, up, heights, levels, colors="0.2", linewidths=0.8, linestyles="solid", zorder=3)
    ax.plot(*means.T, "+", color="black", markersize=10)
    ax.set(**limits)
    return drawn, round(model.rows.counts_or_ones() @ ~inside)


def mixture_density(
    fit: MixtureFit, columns: str | int | Sequence[str | int] | None = None, *, bins: int = 40, ax: "Axes | None" = None
) -> "Axes":
    """A mixture over its data, in one or two of its columns.

    For one: a histogram, the density and each component's part of it. For two: the rows by their likeliest
    component, and the contours that hold 25, 50, 75 and 95% of them. The density is the marginal one of these
    columns, while all the columns decide a row's component. A label counts any rows beyond eight scales of all.

    Parameters
    ----------
    fit : MixtureFit
        A mixture in any number of dimensions.
    columns : str or int, or a list of one or two, optional
        By name or position. By default, the first two.
    bins : int
        The number of the histogram's bins.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    model = model_of(fit, FittedMixture, "a mixture's fit")
    names, bins = model.recipe.columns, whole_number("bins", bins, 1, 10_000)
    wanted: Any = range(min(len(names), 2)) if columns is None else [columns] if np.isscalar(columns) else columns
    places = [place_of(names, column, "columns") for column in wanted]
    if len(places) not in (1, 2) or len(set(places)) < len(places):
        raise ValueError(f"columns must be one column or two different ones, not {columns!r}")
    model.require_inference()
    ax = axes_or_new(ax)
    if len(places) == 1:
        return label_axes(ax, names[places[0]], "density", _density_curves(ax, model, places[0], bins))
    drawn, n_outside = _density_contours(ax, model, places)
    return label_axes(ax, noting_outside(names[places[0]], n_outside), names[places[1]], drawn)
