import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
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
    for call, message in [
        (lambda: plots.fit_with_band(fit, ax=ax), "x must be one of 'x', 'z'"),
        (lambda: plots.fit_with_band(fit, "x", at={"w": 1}, ax=ax), "a name in at"),
        (lambda: plots.fit_with_band(fit, "x", band="simultaneous", ax=ax), "for a fit"),
        (lambda: plots.replicate_cloud(fit, ax=ax), "needs bootstraps"),
        (lambda: plots.outlier_map(rb.m_location(frame.x), ax=ax), "needs a regression"),
        (lambda: plots.mixture_density(rb.t_mixture(frame[["x", "y", "z"]], 1), ax=ax), "has 3"),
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
