"""Pictures of fits and bootstraps. Each function draws on `ax`, or on new axes, and returns the axes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._data.options import one_of, whole_number
from ._drawing import GUIDE, axes_or_new, draw_cutoffs, draw_points, label_axes, name_rows, plain_text
from ._families.mixture.fit import MixtureFit
from ._families.mixture.fitted import FittedMixture
from ._families.regression.diagnostics import OUTLYING, VERDICTS, verdict_codes
from ._families.regression.fit import RegressionFit
from ._families.regression.fitted import FittedRegression
from ._families.regression.linear import FittedLinear, LinearFit
from ._families.regression.profiles import prediction_rows, profile
from ._inference.bootstrap import Bootstrap, bootstrapped_models
from ._inference.fit import Fit, fitted_model
from ._inference.model import Fitted
from ._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "coefficients",
    "fit_with_band",
    "mixture_density",
    "outlier_map",
    "replicate_cloud",
    "replicate_histogram",
    "residuals",
    "weights",
]

_VERDICT_STYLES = (("C0", "o"), ("C1", "^"), ("C2", "s"), ("C3", "X"))


def _model(fit: Any, kind: type[Fitted], what: str) -> Fitted:
    if not (isinstance(fit, Fit) and isinstance(model := fitted_model(fit), kind)):
        raise TypeError(f"this plot needs {what}, not {type(fit).__name__}")
    return model


def _inexact_regression(fit: RegressionFit) -> FittedRegression:
    model = _model(fit, FittedRegression, "a regression's fit")
    model.require_inference()
    return model


def outlier_map(fit: RegressionFit, *, n_labels: int = 5, ax: "Axes | None" = None) -> "Axes":
    """Standardised residuals against robust leverage, with the cutoffs and verdicts of ``fit.diagnostics()``.

    Parameters
    ----------
    fit : RegressionFit
        The fit to show.
    n_labels : int
        How many of the most extreme rows to name, at most.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    model = _inexact_regression(fit)
    standardised, (leverage, cutoff), ax = model.standardised_residuals(), model.leverage, axes_or_new(ax)
    codes, drawn = verdict_codes(model), []
    for code, (colour, marker) in enumerate(_VERDICT_STYLES):
        own = codes == code
        style = {"color": colour, "marker": marker, "label": str(VERDICTS[code])}
        drawn.append(draw_points(ax, leverage[own], standardised[own], len(codes), **style))
    draw_cutoffs(ax, "x", leverage, [cutoff])
    draw_cutoffs(ax, "y", standardised, [-OUTLYING, OUTLYING])
    name_rows(ax, fit, leverage, standardised, np.fmax(np.abs(standardised) / OUTLYING, leverage / cutoff), n_labels)
    return label_axes(ax, "robust leverage", "standardised residual", drawn)


def _flagged_points(ax: "Axes", x: Floats, y: Floats, model: FittedLinear) -> list[Any]:
    beyond = np.abs(model.standardised_residuals()) > OUTLYING
    groups = ((~beyond, "C0", "o", "within"), (beyond, "C3", "X", "beyond"))
    return [
        draw_points(ax, x[own], y[own], len(x), color=colour, marker=marker, label=f"{side} {OUTLYING} scales")
        for own, colour, marker, side in groups
        if own.any()
    ]


def residuals(fit: RegressionFit, *, n_labels: int = 5, ax: "Axes | None" = None) -> "Axes":
    """Standardised residuals against fitted values.

    Parameters
    ----------
    fit : RegressionFit
        The fit to show.
    n_labels : int
        How many of the most extreme rows to name, at most.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    model = _inexact_regression(fit)
    standardised, ax = model.standardised_residuals(), axes_or_new(ax)
    drawn = _flagged_points(ax, fit.fitted, standardised, model)
    ax.axhline(0, color="0.45", linewidth=0.8, zorder=1)
    draw_cutoffs(ax, "y", standardised, [-OUTLYING, OUTLYING])
    name_rows(ax, fit, fit.fitted, standardised, np.abs(standardised) / OUTLYING, n_labels)
    return label_axes(ax, f"fitted {model.response}", "standardised residual", drawn)


def weights(fit: LinearFit, *, n_labels: int = 5, ax: "Axes | None" = None) -> "Axes":
    """The latent weights of a regression or a location, by position in the data.

    Parameters
    ----------
    fit : RegressionFit or LocationFit
        The fit to show.
    n_labels : int
        How many of the most extreme rows to name, at most.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    model = _model(fit, FittedLinear, "the fit of a regression or of a location in one dimension")
    positions, ax = model.rows.positions().astype(np.float64), axes_or_new(ax)
    drawn = _flagged_points(ax, positions, fit.weights, model)
    ax.update_datalim([(0, 0), (0, 1)])
    ax.locator_params("x", integer=True)
    name_rows(ax, fit, positions, fit.weights, np.abs(model.standardised_residuals()) / OUTLYING, n_labels)
    return label_axes(ax, "row", "weight", drawn)


def fit_with_band(
    fit_or_boot: RegressionFit | Bootstrap,
    x: str | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    band: str = "confidence",
    ax: "Axes | None" = None,
) -> "Axes":
    """A regression along one predictor, with its band and the data. A factor gets a bar for each level.

    Parameters
    ----------
    fit_or_boot : RegressionFit or Bootstrap
        What gives the band.
    x : str, optional
        The predictor, if there are several. After a formula it is a column of the data, not a term.
    at : dict, optional
        Where to hold other predictors; by default at their medians or commonest levels. The points are then partial
        residuals: the curve, plus each row's residual.
    level : float
        The confidence level, between 0 and 1.
    band : {"confidence", "prediction", "simultaneous"}
        ``"prediction"`` needs a fit, and ``"simultaneous"`` a bootstrap. The former is for a row of the median
        ``var_weights``, and of typical values in any variable that only the `spread` uses.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    what = "a regression's fit or its bootstrap"
    if not isinstance(fit_or_boot, Bootstrap):
        model = _model(fit_or_boot, FittedRegression, what)
    elif isinstance(first := bootstrapped_models(fit_or_boot)[0], FittedRegression):
        model = first
    else:
        raise TypeError(f"this plot needs {what}, not the bootstrap of a {first.title}")
    along = profile(model, x, at or {})
    if isinstance(fit_or_boot, Bootstrap):
        one_of("band, for a bootstrap,", band, ("confidence", "simultaneous"))
        centre, lower, upper = fit_or_boot.predict(along.new, level, simultaneous=band == "simultaneous").T
    else:
        one_of("band, for a fit,", band, ("confidence", "prediction"))
        if model.exact_fit:
            centre = lower = upper = fit_or_boot.predict(along.new)
        else:
            new, weight = prediction_rows(model, along) if band == "prediction" else (along.new, None)
            centre, lower, upper = fit_or_boot.predict(new, interval=band, level=level, var_weights=weight).T
    ax, label = axes_or_new(ax), f"{100 * level:g}% {band}"
    if along.levels is None:
        drawn = _flagged_points(ax, along.positions, along.partial, model)
        drawn += ax.plot(along.grid, centre, color="0.1", label=f"{model.label} fit")
        drawn.append(ax.fill_between(along.grid, lower, upper, color="0.4", alpha=0.25, linewidth=0, label=label))
    else:
        jitter = np.random.default_rng(0).uniform(-0.3, -0.08, len(along.positions))
        drawn = _flagged_points(ax, along.positions + jitter, along.partial, model)
        drawn += ax.plot(along.grid, centre, "D", color="0.1", label=f"{model.label} fit")
        drawn.append(ax.vlines(along.grid, lower, upper, color="0.1", label=label))
        ax.set_xticks(along.grid, list(map(plain_text, along.levels)), rotation=90 * (len(along.levels) > 10))
    held = [
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in along.held.items()
    ]
    if not held:
        return label_axes(ax, along.name, model.response, drawn)
    where = ", ".join(held if len(held) <= 4 else [*held[:4], "..."])
    return label_axes(ax, f"{along.name}\nat {where}", f"{model.response} (partial residuals)", drawn)


def _labelled(given: Any, kinds: Any, what: str) -> dict[str, Any]:
    """One result, a list, or a dict whose keys are the labels."""
    results = list(given.values() if isinstance(given, Mapping) else given if isinstance(given, Sequence) else [given])
    if not results:
        raise ValueError("there is nothing to plot")
    for result in results:
        if not isinstance(result, kinds):
            raise TypeError(f"this plot needs {what}, not {type(result).__name__}")
    if isinstance(given, Mapping):
        return dict(zip(map(plain_text, given), results, strict=True))
    names = [result.method if isinstance(result, Bootstrap) else fitted_model(result).label for result in results]
    names = [name if names.count(name) == 1 else f"{name} ({j + 1})" for j, name in enumerate(names)]
    return dict(zip(names, results, strict=True))


def _place(names: Sequence[str], wanted: str | int, argument: str) -> int:
    if isinstance(wanted, str):
        return names.index(one_of(argument, wanted, names))
    return whole_number(argument, wanted, -len(names), len(names) - 1)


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
    labelled, ax, drawn = _labelled(boots, Bootstrap, "bootstraps"), axes_or_new(ax), []
    for j, (label, boot) in enumerate(labelled.items()):
        pair = [_place(boot.param_names, x, "x"), _place(boot.param_names, y, "y")]
        cloud = boot.replicates[:, pair].T
        # The tightest cloud goes on top, where the others cannot bury it.
        depth = 2 + sum(_area(other, x, y) > _area(boot, x, y) for other in labelled.values()) / len(labelled)
        drawn.append(draw_points(ax, cloud[0], cloud[1], boot.n_resamples, color=f"C{j}", label=label, zorder=depth))
        ax.plot(*boot.estimate[pair], "+", color="black", markersize=12, zorder=3)
    return label_axes(ax, boot.param_names[pair[0]], boot.param_names[pair[1]], drawn)


def _area(boot: Bootstrap, x: str | int, y: str | int) -> float:
    return float(boot.standard_error[[_place(boot.param_names, x, "x"), _place(boot.param_names, y, "y")]].prod())


def _noting_outside(label: str, n_outside: int) -> str:
    return f"{label} ({n_outside} off the axis)" if n_outside else label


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
    labelled, samples = _labelled(boots, Bootstrap, "bootstraps"), {}
    for label, boot in labelled.items():
        place = _place(boot.param_names, parameter, "parameter")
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
        drawn.append(ax.stairs(density, edges, color=f"C{j}", linewidth=1.4, label=_noting_outside(label, outside)))
        ax.axvline(estimate, **GUIDE)
    # One histogram has no legend to carry the count.
    return label_axes(ax, _noting_outside(name, outside) if len(drawn) == 1 else name, "density", drawn)


def coefficients(
    fits_or_boots: Any, parameters: Sequence[str] | None = None, *, level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Estimates with their intervals, side by side.

    Parameters
    ----------
    fits_or_boots : Fit or Bootstrap, or a list or dict of them
        A dict's keys are the labels.
    parameters : list of str, optional
        By default all but the intercept, whose size would hide the others.
    level : float
        The confidence level, between 0 and 1.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    labelled = _labelled(fits_or_boots, Fit | Bootstrap, "fits or bootstraps")
    known = list(dict.fromkeys(name for result in labelled.values() for name in result.param_names))
    if parameters is None:
        parameters = [name for name in known if name.partition(" [")[0] != "Intercept"] or known
    names = [
        one_of("a parameter", name, known) for name in ([parameters] if isinstance(parameters, str) else parameters)
    ]
    ax, drawn = axes_or_new(ax), []
    for j, (label, result) in enumerate(labelled.items()):
        shown = [row for row, name in enumerate(names) if name in result.param_names]
        places = [result.param_names.index(names[row]) for row in shown]
        heights = np.array(shown) + (j - (len(labelled) - 1) / 2) * min(0.15, 0.7 / len(labelled))
        estimate = result.estimate if isinstance(result, Bootstrap) else result.params
        ax.plot(result.conf_int(level)[places].T, [heights, heights], color=f"C{j}")
        drawn += ax.plot(estimate[places], heights, "osD^v"[j % 5], color=f"C{j}", markersize=5, label=label)
    ax.axvline(0, **GUIDE)
    ax.set_yticks(range(len(names)), list(map(plain_text, names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    return label_axes(ax, f"estimate, with its {100 * level:g}% interval", "", drawn)


def _density_curves(ax: "Axes", model: FittedMixture, bins: int) -> list[Any]:
    fit = MixtureFit(model)
    x, means, scales = model.x[:, 0], fit.means[:, 0], fit.scale[:, 0]
    # A far point that t components absorb must not squeeze everything else into one bin.
    span = max(x.min(), (means - 8 * scales).min()), min(x.max(), (means + 8 * scales).max())
    counts, edges = np.histogram(x, bins, span, weights=model.rows.counts)
    label = _noting_outside("data", round(fit.n_rows - counts.sum()))
    drawn: list[Any] = [ax.stairs(counts / fit.n_rows / np.diff(edges), edges, color="0.82", fill=True, label=label)]
    margin = 0.06 * (edges[-1] - edges[0])
    grid = np.linspace(edges[0] - margin, edges[-1] + margin, 600)
    density = np.exp(fit.log_density(grid))
    drawn += ax.plot(grid, density, color="0.1", linewidth=2, label="mixture")
    for j, share in enumerate(fit.predict_proba(grid).T):
        drawn += ax.plot(grid, density * share, "--", color=f"C{j}", linewidth=1.3, label=f"component {j}")
    return drawn


def _density_contours(ax: "Axes", model: FittedMixture) -> list[Any]:
    fit = MixtureFit(model)
    x, components = model.x, model.rows.keep(fit.predict())
    drawn = []
    for j in range(len(fit.means)):
        own = x[components == j]
        drawn.append(draw_points(ax, own[:, 0], own[:, 1], len(x), color=f"C{j}", label=f"component {j}"))
    # The grid is dense near each component, however small it is beside the others.
    steps = np.linspace(-6, 6, max(200 // len(fit.means), 25))[:, None]
    across, up = np.meshgrid(*(np.unique(fit.means[:, a] + steps * fit.scale[:, a]) for a in range(2)))
    heights = fit.log_density(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    levels = np.unique(np.quantile(model.rows.keep(fit.log_density()), [0.05, 0.25, 0.5, 0.75]))
    ax.margins(0.1)
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    ax.contour(across, up, heights, levels, colors="0.2", linewidths=0.8, linestyles="solid", zorder=3)
    ax.plot(*fit.means.T, "+", color="black", markersize=10)
    ax.set(**limits)
    return drawn


def mixture_density(fit: MixtureFit, *, bins: int = 40, ax: "Axes | None" = None) -> "Axes":
    """A mixture over its data.

    In one dimension: a histogram, the density and each component's part of it. In two: the rows by their
    likeliest component, and the contours that hold 25, 50, 75 and 95% of them.

    Parameters
    ----------
    fit : MixtureFit
        A mixture in one or two dimensions.
    bins : int
        The number of the histogram's bins.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on new axes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    model = _model(fit, FittedMixture, "a mixture's fit")
    names = model.recipe.columns
    if len(names) > 2:
        raise ValueError(f"a density can be drawn in one or two dimensions, and this mixture has {len(names)}")
    model.require_inference()
    ax = axes_or_new(ax)
    if len(names) == 1:
        return label_axes(ax, names[0], "density", _density_curves(ax, model, whole_number("bins", bins, 1, 10_000)))
    return label_axes(ax, names[0], names[1], _density_contours(ax, model))
