import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from support import contaminated, published

import robustboot as rb
from robustboot import plots


@pytest.fixture
def ax():
    return Figure(dpi=30).subplots()


def drawn(ax, label):
    return next(artist for artist in ax.get_children() if artist.get_label() == label)


def test_every_plot_renders_names_as_text(frame):
    x, y = r"$\x_$", "$y^$"  # neither is valid mathtext
    data = frame.rename(columns={"x": x, "y": y}).assign(g=frame.g + x).set_axis([x] * 72)
    data.iloc[0, -1] += 30
    fit = rb.mm_regression(f"`{y}` ~ `{x}` + g", data)
    boots = {x: fit.bootstrap(50, rng=0), y: fit.bootstrap(50, rng=1)}
    calls = [
        (plots.outlier_map, fit),
        (plots.residuals, fit),
        (plots.weights, fit),
        (plots.fit_with_band, fit, x),
        (plots.fit_with_band, boots[x], "g"),
        (plots.replicate_cloud, boots, x, 2),
        (plots.replicate_histogram, boots, x),
        (plots.coefficients, boots),
        (plots.intervals, {x: fit.summary(), y: boots[x].summary()}),
        (plots.mixture_density, rb.t_mixture(data[x], 1)),
        (plots.mixture_density, rb.t_mixture(data[[x, y]], 2)),
    ]
    figure = Figure(dpi=30)
    for (plot, *arguments), ax in zip(calls, figure.subplots(len(calls)), strict=True):
        assert plot(*arguments, ax=ax) is ax
    figure.savefig(io.BytesIO())


def test_new_axes_are_made_if_none_are_given(frame):
    plt.switch_backend("agg")
    ax = plots.weights(rb.m_location(frame.x))
    assert ax is plt.gca()
    plt.close(ax.figure)


def test_the_outlier_map_shows_the_diagnostics(ax):
    fit = rb.mm_regression(*published("hbk"))
    table = fit.diagnostics()
    points = drawn(plots.outlier_map(fit, ax=ax), "bad leverage").get_xydata()
    assert_allclose(points, np.column_stack([table["leverage"], table["standardised"]])[:10])


def test_a_far_row_does_not_flatten_the_others(frame, ax):
    frame.loc[0, "y"] = 1e12
    assert plots.residuals(rb.mm_regression("y ~ x", frame), ax=ax).get_yscale() == "symlog"


def test_the_band_follows_a_formula_with_the_others_held(frame, ax):
    fit = rb.mm_regression("y ~ poly(x, 2) + g + C(k)", frame)
    plots.fit_with_band(fit, "x", at={"g": "c", "k": 1}, ax=ax)
    x, y = drawn(ax, "MM fit").get_data()
    band = fit.predict({"x": x, "g": "c", "k": 1}, interval="confidence")
    assert_allclose(y, band[:, 0])
    outline = drawn(ax, "95% confidence").get_paths()[0].vertices[:, 1]
    assert_allclose([outline.min(), outline.max()], [band.min(), band.max()])


def test_with_one_predictor_the_points_are_the_data(frame, ax):
    plots.fit_with_band(rb.mm_regression(frame.x, frame.y), band="prediction", ax=ax)
    points = np.vstack([line.get_xydata() for line in ax.lines if "scales" in line.get_label()])
    assert_allclose(points[points[:, 0].argsort()], frame[["x", "y"]].sort_values("x"))


def test_a_coded_number_gets_a_bar_for_each_level(frame, ax):
    fit = rb.mm_regression("y ~ C(k)", frame)
    plots.fit_with_band(fit, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "1", "2", "3"]
    assert_allclose(drawn(ax, "MM fit").get_ydata(), fit.fitted[:4])


def test_the_histogram_counts_what_it_leaves_out(ax):
    fit = rb.mm_regression(*published("phones"))
    boots = [fit.bootstrap(300, method=method, rng=0) for method in ("frb", "warm")]
    plots.replicate_histogram(boots, 1, ax=ax)
    label = ax.get_legend().get_texts()[1].get_text()
    density, edges, _ = drawn(ax, label).get_data()
    slopes = boots[1].replicates[:, 1]
    outside = np.sum((slopes < edges[0]) | (slopes > edges[-1]))
    assert label == f"warm ({outside} off the axis)"
    assert density @ np.diff(edges) == pytest.approx(1 - outside / np.isfinite(slopes).sum())


def test_coefficients_are_matched_by_name(frame, ax):
    both, one = rb.mm_regression("y ~ x + z", frame), rb.t_regression("y ~ z", frame)
    plots.coefficients([both, one], ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "z"]
    assert_allclose(drawn(ax, "Student t").get_xydata(), [[one.params[1], 1.075]])
    assert_allclose(ax.lines[0].get_xdata(), both.conf_int()[1])


def names_on(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def table_of(labels, estimate, lower, upper):
    return rb.Table("made up", labels, {"estimate": estimate, "lower": lower, "upper": upper})


def test_coefficients_are_chosen_by_name_term_or_position(frame):
    fit = rb.mm_regression("y ~ x + g + C(k)", frame)
    for options, names in [
        ({"parameters": ["g", "x", 0]}, ["g[T.b]", "g[T.c]", "x", "Intercept"]),
        ({"hide": ["C(k)", "g[T.b]"]}, ["x", "g[T.c]"]),
    ]:
        assert names_on(plots.coefficients(fit, ax=Figure().subplots(), **options)) == names


def test_what_has_no_interval_or_no_estimate_is_marked(ax):
    nan, inf = np.nan, np.inf
    plots.intervals(table_of(list("abcd"), [1, 2, nan, 3], [0, nan, nan, 2], [2, nan, nan, inf]), ax=ax)
    assert_allclose(drawn(ax, "made up").get_xydata(), [[1, 0], [3, 3]])
    hollow = next(line for line in ax.lines if line.get_markerfacecolor() == "white")
    assert_allclose(hollow.get_xydata(), [[2, 1]])
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("no estimate", 2)]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["no interval", "off the axis"]


def test_zero_is_drawn_only_where_it_leaves_room():
    for centre, reference, shown in [(100, None, False), (1.5, None, True), (100, 0, True)]:
        table = table_of(["a"], [centre], [centre - 1], [centre + 1])
        assert (plots.intervals(table, reference=reference, ax=Figure().subplots()).get_xlim()[0] < 0) == shown


@pytest.mark.parametrize("own_axes", [False, True])
def test_sixty_long_names_stay_apart_and_one_huge_interval_flattens_no_other(own_axes):
    plt.switch_backend("agg")
    names = [f"site[T.Regional distribution centre in the north, number {j}]" for j in range(60)]
    estimate, half = np.linspace(-1, 1, 60), np.r_[1e4, np.ones(59)]
    given = Figure(layout="constrained").subplots() if own_axes else None
    ax = plots.intervals(table_of(names, estimate, estimate - half, estimate + half), ax=given)
    ax.figure.draw_without_rendering()
    size = ax.get_yticklabels()[0].get_fontsize()
    assert (4 if own_axes else 9) < size < ax.bbox.height / ax.figure.dpi * 72 / 60
    assert ax.bbox.width > 3 * ax.figure.dpi
    assert len(set(names_on(ax))) == 60
    assert np.ptp(ax.get_xlim()) < 10
    plt.close("all")


def test_a_legend_keeps_a_name_that_starts_with_an_underscore(frame, ax):
    fit = rb.mm_regression("y ~ x", frame)
    legend = plots.coefficients({"_a": fit, "b": fit}, ax=ax).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_a", "b"]


def test_any_columns_of_a_mixture_show_its_margin(frame, ax):
    frame.loc[0, "y"] = 1e6
    fit = rb.t_mixture(frame[["x", "z", "y"]], 2, n_starts=4)
    grid, density = drawn(plots.mixture_density(fit, "y", ax=ax), "mixture").get_data()
    assert_allclose(density, stats.t.pdf(grid[:, None], 4, fit.means[:, 2], fit.scale[:, 2]) @ fit.proportions)
    ax = plots.mixture_density(fit, ["y", 0], ax=Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("y (1 off the axis)", "x")
    assert_allclose(drawn(ax, "component 1").get_xydata(), frame[["y", "x"]][(fit.predict() == 1) & (frame.y < 99)])


def test_the_components_add_up_to_the_density(ax):
    plots.mixture_density(rb.normal_mixture(rb.datasets.galaxies().X, 3), ax=ax)
    x, density = drawn(ax, "mixture").get_data()
    assert_allclose(sum(drawn(ax, f"component {j}").get_ydata() for j in range(3)), density)
    assert density.sum() * (x[1] - x[0]) == pytest.approx(1, abs=0.01)


def test_many_rows_are_thinned_but_no_stray_one_is_lost(ax):
    X, y = contaminated(300_000, 2, share=0)
    y[123] += 40
    fit = rb.mm_regression(X, y)
    plots.residuals(fit, ax=ax)
    assert len(drawn(ax, "within 2.5 scales").get_xdata()) < 200_000
    assert drawn(ax, "beyond 2.5 scales").get_ydata().max() == pytest.approx(fit.residuals[123] / fit.scale)


def test_wrong_arguments_say_what_is_needed(frame, ax):
    fit = rb.mm_regression("y ~ x + z", frame)
    mixture = rb.t_mixture(frame[["x", "y", "z"]], 1)
    for call, message in [
        (lambda: plots.fit_with_band(fit, ax=ax), "x must be one of 'x', 'z'"),
        (lambda: plots.fit_with_band(fit, "x", at={"w": 1}, ax=ax), "a name in at"),
        (lambda: plots.fit_with_band(fit, "x", band="simultaneous", ax=ax), "for a fit"),
        (lambda: plots.replicate_cloud(fit, ax=ax), "needs bootstraps"),
        (lambda: plots.outlier_map(rb.m_location(frame.x), ax=ax), "needs a regression"),
        (lambda: plots.mixture_density(mixture, ["x", "y", "z"], ax=ax), "one column or two"),
        (lambda: plots.mixture_density(mixture, ["z", -1], ax=ax), "two different"),
        (lambda: plots.mixture_density(mixture, "w", ax=ax), "'w', which is not there"),
        (lambda: plots.coefficients(fit, hide=["x", "z"], ax=ax), "no rows"),
        (lambda: plots.intervals(fit, ax=ax), "needs tables"),
        (lambda: plots.intervals(fit.anova(), ax=ax), "needs the columns"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_a_missing_extra_gives_its_install_command():
    script = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "sklearn", "formulaic", "pandas"]))
import robustboot as rb
fit = rb.m_location([1, 2, 4, 8])
for call in (lambda: rb.plots.weights(fit), lambda: rb.sklearn, lambda: rb.mm_regression("y ~ x", {"x": [1]})):
    try:
        call()
    except ImportError as error:
        print(error)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    for extra in ("plots", "sklearn", "formula"):
        assert f'pip install "robustboot[{extra}]"' in output


@pytest.mark.full_chains
def test_one_huge_interval_does_not_flatten_a_factor():
    y = np.r_[np.random.default_rng(0).normal(size=40), -1, 1]
    fit = rb.m_regression("y ~ g", {"y": y, "g": list("ab") * 20 + ["c", "c"]}, clusters=[*range(42)])
    assert np.ptp(fit.predict({"g": ["c"]}, interval="confidence", level=0.9999)[0, 1:]) > 4 * np.ptp(y)
    ax = plots.fit_with_band(fit, level=0.9999)
    assert np.ptp(ax.get_ylim()) < 2 * np.ptp(y)
    assert "off the axis" in [text.get_text() for text in ax.get_legend().get_texts()]
