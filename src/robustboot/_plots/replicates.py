"""Pictures of a bootstrap's replicates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from robustboot._data.options import whole_number
from robustboot._inference.bootstrap.result import Bootstrap

from .arguments import labelled_results, place_of
from .drawing import GUIDE, axes_or_new, draw_points, label_axes, noting_outside

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def replicate_cloud(boots: Any, x: str | int = 0, y: str | int = 1, *, ax: "Axes | None" = None) -> "Axes":
    """The replicates of two parameters, with a cross at the estimate.

    Parameters
    ----------
    boots : Bootstrap, or a list or dict of them
        A list is labelled by method, and a dict by its keys.
    x, y : str or int
        The parameters, by name or position.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    labelled, ax, drawn = labelled_results(boots, Bootstrap, "bootstraps"), axes_or_new(ax), []
    for j, (label, boot) in enumerate(labelled.items()):
        pair = [place_of(boot.param_names, x, "x"), place_of(boot.param_names, y, "y")]
        cloud = boot.replicates[:, pair].T
        # The tightest cloud goes on top, where the others cannot bury it.
        depth = 2 + sum(_area(other, x, y) > _area(boot, x, y) for other in labelled.values()) / len(labelled)
        drawn.append(draw_points(ax, cloud[0], cloud[1], boot.n_resamples, color=f"C{j}", label=label, zorder=depth))
        ax.plot(*boot.estimate[pair], "+", color="black", markersize=12, zorder=3)
    return label_axes(ax, boot.param_names[pair[0]], boot.param_names[pair[1]], drawn)


def _area(boot: Bootstrap, x: str | int, y: str | int) -> float:
    return float(boot.standard_error[[place_of(boot.param_names, x, "x"), place_of(boot.param_names, y, "y")]].prod())


def replicate_histogram(boots: Any, parameter: str | int = 0, *, bins: int = 50, ax: "Axes | None" = None) -> "Axes":
    """The replicates of one parameter, on shared bins, with a line at the estimate.

    The bins stop four interquartile ranges beyond the widest quartiles, and a label counts the replicates farther
    out; `replicate_cloud` shows those.

    Parameters
    ----------
    boots : Bootstrap, or a list or dict of them
        A list is labelled by method, and a dict by its keys.
    parameter : str or int
        By name or position.
    bins : int
        The number of bins.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    labelled, samples = labelled_results(boots, Bootstrap, "bootstraps"), {}
    for label, boot in labelled.items():
        place = place_of(boot.param_names, parameter, "parameter")
        name, values = boot.param_names[place], boot.replicates[:, place]
        if not np.isfinite(values).any():
            raise ValueError(f"{name} has no valid replicate in {label}")
        samples[label] = values[np.isfinite(values)], boot.estimate[place]
    ends = np.array([np.quantile(values, [0, 0.25, 0.75, 1]) for values, _ in samples.values()])
    low, high = ends[:, 1].min(), ends[:, 2].max()
    span = max(ends.min(), low - 4 * (high - low)), min(ends.max(), high + 4 * (high - low))
    ax, drawn = axes_or_new(ax), []
    for j, (label, (values, estimate)) in enumerate(samples.items()):
        counts, edges = np.histogram(values, whole_number("bins", bins, 1, 10_000), span)
        density, outside = counts / (len(values) * np.diff(edges)), len(values) - counts.sum()
        ax.stairs(density, edges, color=f"C{j}", fill=True, alpha=0.12)
        drawn.append(ax.stairs(density, edges, color=f"C{j}", linewidth=1.4, label=noting_outside(label, outside)))
        ax.axvline(estimate, **GUIDE)
    # One histogram has no legend to carry the count.
    return label_axes(ax, noting_outside(name, outside) if len(drawn) == 1 else name, "density", drawn)
