"""Pictures of a regression's rows and of its curve."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robustboot._data.options import one_of
from robustboot._families.regression.diagnostics import VERDICTS, verdict_codes
from robustboot._families.regression.fit import RegressionFit
from robustboot._families.regression.fitted import FittedRegression
from robustboot._families.regression.linear import FittedLinear, LinearFit
from robustboot._families.regression.profiles import prediction_rows, profile
from robustboot._inference.bootstrap.result import Bootstrap, bootstrapped_models
from robustboot._inference.model import OUTLYING
from robustboot._types import Floats

from .arguments import model_of
from .drawing import axes_or_new, draw_cutoffs, draw_points, label_axes, name_levels, name_rows, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VERDICT_STYLES = (("C0", "o"), ("C1", "^"), ("C2", "s"), ("C3", "X"))


def _inexact_regression(fit: RegressionFit) -> FittedRegression:
    model = model_of(fit, FittedRegression, "a regression's fit")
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
        chosen = codes == code
        style = {"color": colour, "marker": marker, "label": str(VERDICTS[code])}
        drawn.append(draw_points(ax, leverage[chosen], standardised[chosen], len(codes), **style))
    draw_cutoffs(ax, "x", leverage, [cutoff])
    draw_cutoffs(ax, "y", standardised, [-OUTLYING, OUTLYING])
    name_rows(ax, fit, leverage, standardised, np.fmax(np.abs(standardised) / OUTLYING, leverage / cutoff), n_labels)
    return label_axes(ax, "robust leverage", "standardised residual", drawn)


def _flagged_points(ax: "Axes", x: Floats, y: Floats, model: FittedLinear) -> list[Any]:
    beyond = np.abs(model.standardised_residuals()) > OUTLYING
    groups = ((~beyond, "C0", "o", "within"), (beyond, "C3", "X", "beyond"))
    return [
        draw_points(ax, x[chosen], y[chosen], len(x), color=colour, marker=marker, label=f"{side} {OUTLYING} scales")
        for chosen, colour, marker, side in groups
        if chosen.any()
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
    model = model_of(fit, FittedLinear, "the fit of a regression or of a location in one dimension")
    positions, ax = model.rows.positions().astype(np.float64), axes_or_new(ax)
    drawn = _flagged_points(ax, positions, fit.weights, model)
    ax.update_datalim([(0, 0), (0, 1)])
    ax.locator_params("x", integer=True)
    name_rows(ax, fit, positions, fit.weights, np.abs(model.standardised_residuals()) / OUTLYING, n_labels)
    return label_axes(ax, "row", "weight", drawn)


def _room_for(levels: Sequence[Any] | None) -> tuple[float, float]:
    """The extra inches that many levels need, with their names upright."""
    if levels is None:
        return 0, 0
    return max(0.17 * (len(levels) - 30), 0), max(0.07 * (max(len(shorten(level)) for level in levels) - 10), 0)


def _draw_bars(ax: "Axes", places: Floats, limits: Floats, points: Floats, label: str) -> list[Any]:
    """One huge interval must not flatten the rest, so it ends in an arrow."""
    widths = limits[1] - limits[0]
    finite = widths[np.isfinite(widths)]
    usual = np.quantile(finite, 0.5, method="lower") if finite.size else 0
    core = np.append(points[np.isfinite(points)], limits[:, widths <= 3 * usual])
    low, high = core.min() - np.ptp(core) / 4, core.max() + np.ptp(core) / 4
    beyond, shown = [limits[0] < low, limits[1] > high], limits.clip(low, high)
    drawn: list[Any] = [ax.vlines(places, *shown, color="0.1", label=label)]
    arrows = [
        ax.plot(places[cut], ends[cut], marker, color="0.1", markersize=5, label="off the axis")[0]
        for cut, ends, marker in zip(beyond, shown, "v^", strict=True)
        if cut.any()
    ]
    return drawn + arrows[-1:]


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
        model = model_of(fit_or_boot, FittedRegression, what)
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
    ax, label = axes_or_new(ax, extra=_room_for(along.levels)), f"{100 * level:g}% {band}"
    if along.levels is None:
        drawn = _flagged_points(ax, along.positions, along.partial, model)
        drawn += ax.plot(along.grid, centre, color="0.1", label=f"{model.label} fit")
        drawn.append(ax.fill_between(along.grid, lower, upper, color="0.4", alpha=0.25, linewidth=0, label=label))
    else:
        jitter = np.random.default_rng(0).uniform(-0.3, -0.08, len(along.positions))
        drawn = _flagged_points(ax, along.positions + jitter, along.partial, model)
        style: dict[str, Any] = {"marker": "D", "markersize": 5, "linestyle": "none", "color": "0.1"}
        lacking = np.isnan(lower) & ~np.isnan(centre)
        drawn += ax.plot(along.grid[~lacking], centre[~lacking], label=f"{model.label} fit", **style)
        drawn += _draw_bars(ax, along.grid, np.array([lower, upper]), np.append(along.partial, centre), label)
        if lacking.any():
            drawn += ax.plot(
                along.grid[lacking], centre[lacking], markerfacecolor="white", label="no interval", **style
            )
        name_levels(ax, along.grid, along.levels)
    held = [
        f"{shorten(name, 24)} = {f'{value:.4g}' if isinstance(value, float) else shorten(value, 24)}"
        for name, value in along.held.items()
    ]
    if not held:
        return label_axes(ax, along.name, model.response, drawn)
    where = ", ".join(held if len(held) <= 4 else [*held[:4], "..."])
    return label_axes(ax, f"{along.name}\nat {where}", f"{model.response} (partial residuals)", drawn)
