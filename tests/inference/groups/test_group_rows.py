"""What many fits say of the rows: residuals, weights, outliers and predictions, each as the group's own fit has it."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb
import robustboot.reference

REGRESSIONS = [
    ("mm_regression", {}),
    ("mm_regression", {"loss": "lqq", "scale": "design"}),
    ("s_regression", {"intercept": False}),
    ("tau_regression", {}),
    ("m_regression", {}),
    ("m_regression", {"loss": "squared"}),
    ("m_regression", {"spread": "~ z"}),
    ("t_regression", {}),
    ("t_regression", {"df": None}),
]
LOCATIONS = [("m_location", {}), ("t_location", {}), ("t_location", {"df": None})]


def sites(n=120):
    """In no order, under an index that is no position. One row is incomplete, and the site "b" lacks a level."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)}, index=rng.permutation(n) + 1000)
    data = data.assign(site=rng.choice(list("cab"), n), g=rng.choice(list("uvw"), n), w=rng.uniform(0.5, 2, n))
    data["y"] = data.x + (data.site == "b") * 5 + rng.standard_t(2, n)
    data.loc[(data.site == "b") & (data.g == "w"), "g"] = "v"
    data.loc[data.index[7], "y"] = np.nan
    return data


def assert_rows_as_alone(fits, own, fit):
    """`own` marks the given rows that the fit used."""
    assert_allclose(fits.residuals[own], fit.residuals, atol=1e-9)
    assert_allclose(fits.weights[own], fit.weights, atol=1e-9)
    if isinstance(fit, rb.RegressionFit):
        assert_allclose(fits.fitted[own], fit.fitted, atol=1e-9)
        verdicts = fit.diagnostics()["verdict"]
        flags = np.isin(verdicts[verdicts != "dropped"], ["vertical outlier", "bad leverage"])
        assert_array_equal(fits.outliers()[own], flags)
    else:
        assert_array_equal(fits.outliers()[own], np.abs(fit.residuals) > 2.5 * fit.scale)


@pytest.mark.parametrize(
    ("api", "name", "options"),
    [(rb, *case) for case in REGRESSIONS + LOCATIONS] + [(rb.reference, *case) for case in LOCATIONS],
)
def test_rows_have_their_own_fits_figures(api, name, options):
    def arguments(rows):
        if "location" in name:
            return (rows.y,), options | {"missing": "drop"}
        few = {"n_candidates": 20, "var_weights": rows.w, "missing": "drop"}
        return (rows[["x", "z"]], rows.y), options | few

    estimator, (given, chosen) = getattr(api, name), arguments(data := sites())
    fits = rb.fit_groups(estimator, *given, groups=data.site, **chosen)
    for site, rows in data.groupby("site"):
        given, chosen = arguments(rows)
        assert_rows_as_alone(fits, (data.site == site) & data.y.notna(), estimator(*given, **chosen))
    assert np.isnan([fits.fitted[7], fits.residuals[7], fits.weights[7]]).all()
    assert fits.outliers().any()
    assert not fits.outliers()[7]
    assert fits.diagnostics().to_frame().index.equals(data.index)


@pytest.mark.parametrize("right", ["x + z", "x + g", "scale(x) + g", "x + I(2 * x)"])
def test_a_label_gives_the_single_call(right):
    data, formula = sites(), f"y ~ {right}"
    fits = pickle.loads(pickle.dumps(rb.fit_groups(rb.mm_regression, formula, data, groups="site", var_weights="w")))
    for g, (site, rows) in enumerate(data.groupby("site")):
        fit, alone = fits.fit(site), rb.mm_regression(formula, rows, var_weights="w")
        assert type(fit) is type(alone)
        assert repr(fit.summary()) == repr(alone.summary())
        assert fit.diagnostics().to_frame().equals(alone.diagnostics().to_frame())
        assert_array_equal(fit.predict(rows[:3]), alone.predict(rows[:3]))
        assert_rows_as_alone(fits, (data.site == site) & data.y.notna(), alone)
        own = [fits.param_names.index(name) for name in alone.param_names]
        assert_allclose(fits.conf_int()[g, own], alone.conf_int(), rtol=1e-9)
        assert_allclose(fits.standard_error[g, own], alone.standard_error, rtol=1e-9)
        assert_allclose(fits.p_values()[g, own], alone.p_values(), rtol=1e-8)


def test_one_groups_fit_holds_no_other_groups_rows():
    data = sites(3000).assign(site=np.arange(3000) // 30)
    fit = rb.fit_groups(rb.m_regression, "y ~ x + g", data, groups="site").fit(3)
    assert len(pickle.dumps(fit)) < 1.5 * len(pickle.dumps(rb.m_regression("y ~ x + g", data[data.site == 3])))


@pytest.mark.parametrize("method", [None, "frb", "fixed"])
def test_p_values_are_the_single_calls(method):
    data, null = sites().dropna(), [5.0, 1.2]
    bootstrap = {"n_resamples": 99, "method": method} if method else {}
    fits = rb.fit_groups(rb.t_location, data.y, groups=data.site, rng=0, workers=2, **bootstrap)
    for g, site in enumerate(fits.groups):
        fit = rb.t_location(data.y[data.site == site])
        source = fit.bootstrap(rng=fits.seeds[g], **bootstrap) if method else fit
        assert_allclose(fits.p_values(null)[g], source.p_values(null), rtol=1e-6)


def test_nothing_is_calibrated_until_it_is_asked_for(monkeypatch):
    data = sites()
    monkeypatch.setattr(type(rb.mm_regression("y ~ x", data)._fitted), "calibrate_rows", None)
    fits = rb.fit_groups(rb.mm_regression, "y ~ x", data, groups="site")
    fits.outliers(), fits.predict(data), fits.p_values(covariance="adjusted"), fits.to_frame(covariance="adjusted")
    with pytest.raises(TypeError, match="not callable"):
        fits.p_values()


def test_calibration_shows_its_progress(capsys):
    fits = rb.fit_groups(rb.mm_regression, "y ~ x", sites(), groups="site", progress=True)
    capsys.readouterr()
    fits.conf_int()
    assert "/3" in capsys.readouterr().err


def test_awkward_groups():
    x = np.arange(20.0)
    noise = np.random.default_rng(0).normal(size=20)
    groups = {
        "exact": (x, np.where(x < 3, 50, 0.1 * x + 0.3)),
        "far": (np.where(x == 4, 1e300, x), np.where(x == 9, 1e308, x + noise)),
        "offset": (x + 1e12, 3 * x + noise),
        "spoiled": (x, np.where(x == 4, np.nan, noise)),
        "stuck": (0 * x, noise),
    }
    X, y = np.hstack(list(groups.values()))
    labels = np.repeat(list(groups), 20)
    fits = rb.fit_groups(rb.mm_regression, X, y, groups=labels)
    with pytest.warns(rb.ExactFitWarning):
        assert_array_equal(fits.weights[:20], fits.fit("exact").weights)
    assert_array_equal(fits.outliers()[:20], x < 3)
    for label in ("far", "offset"):
        fit = rb.mm_regression(*groups[label])
        assert_allclose(fits.residuals[labels == label], fit.residuals, rtol=1e-7)
        assert_allclose(fits.weights[labels == label], fit.weights, atol=1e-7)
    assert np.isnan(fits.residuals[60:]).all()
    assert not fits.outliers()[60:].any()
    for label, message in (("spoiled", "missing or infinite"), ("stuck", "is zero in every row")):
        with pytest.raises(rb.FitError, match=f"group {label} cannot be fitted: .*{message}"):
            fits.fit(label)
    with pytest.raises(KeyError, match="no group has the label 'lost'"):
        fits.fit("lost")
    band = fits.predict([1.0, 1.0], groups=["exact", "stuck"], interval="confidence")
    assert_allclose(band, [[0.4, np.nan, np.nan], [np.nan] * 3])


def test_the_result_keeps_its_own_rows():
    x, labels = np.random.default_rng(0).normal(size=40), np.arange(40) // 20
    fits, expected = rb.fit_groups(rb.m_location, x, groups=labels), rb.m_location(x[:20]).residuals
    x[:], labels[:] = 0, 5
    assert_allclose(fits.residuals[:20], expected)
    assert not fits.residuals.flags.writeable


def test_outliers_in_several_columns_are_as_rare_as_in_one():
    x, labels = np.random.default_rng(0).normal(size=(12_000, 3)), np.arange(12_000) % 2
    fits = rb.fit_groups(rb.t_location, x, groups=labels, df=None)
    assert fits.outliers().mean() == pytest.approx(0.0124, abs=0.004)
    assert_array_equal(fits.weights[1::2], (fit := rb.t_location(x[1::2], df=None)).weights)
    assert_array_equal(fits.residuals[1::2], x[1::2] - fit.location)
    assert_array_equal(fits.fit(1).scatter, fit.scatter)
    assert list(fits.diagnostics().columns) == ["distance", "weight", "outlier"]


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_rows_along_an_axis_keep_the_shape_of_the_data(axis):
    x = np.random.default_rng(0).normal(size=(7, 8, 9))
    x[1, 2, 3] = 50
    fits = rb.m_location(x, axis=axis)
    assert_allclose(fits.residuals, x - np.expand_dims(fits.params[..., 0], axis), atol=1e-12)
    assert fits.outliers()[1, 2, 3]
    assert fits.fit(1).location == fits.params[0, 1, 0]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize(
    ("right", "options"), [("x + z", {}), ("scale(x) + g", {}), ("x + I(2 * x)", {}), ("x + g", {"spread": "~ z"})]
)
def test_predictions_are_each_groups_own(library, right, options):
    data, formula = sites(), f"y ~ {right}"
    new = data[:12].assign(x=lambda rows: np.where(np.arange(12) == 3, np.nan, rows.x + 0.5))
    fits = rb.fit_groups(rb.m_regression, formula, data, groups="site", var_weights="w", **options)
    given = library({name: np.array(new[name].tolist()) for name in new})
    intervals = [{}, {"interval": "prediction", "level": 0.8, "var_weights": "w", "covariance": "adjusted"}]
    for interval in intervals:
        expected = np.zeros((12, 3) if interval else 12)
        for site, rows in data.groupby("site"):
            alone = rb.m_regression(formula, rows, var_weights="w", **options)
            expected[new.site == site] = alone.predict(new[new.site == site], **interval)
        assert_allclose(fits.predict(given, **interval), expected, rtol=1e-9)


def test_predictions_for_arrays_and_for_the_rows_given():
    data = sites()
    X, y, labels, weights = data[["x", "z"]].to_numpy(), data.y.to_numpy(), data.site.to_numpy(), data.w.to_numpy()
    fits = rb.fit_groups(rb.mm_regression, X, y, groups=labels, missing="drop")
    own = labels == labels[7]
    alone = rb.mm_regression(X[own], y[own], missing="drop")
    assert_allclose(fits.predict()[own], alone.predict())
    assert_allclose(fits.predict(interval="confidence")[own], alone.predict(interval="confidence"))
    bands = fits.predict(X, groups=labels, interval="prediction", var_weights=weights)
    assert_allclose(bands[own], alone.predict(X[own], interval="prediction", var_weights=weights[own]))
    assert fits.predict(X[:0], groups=labels[:0]).shape == (0,)


def test_unknown_groups_and_levels():
    fits = rb.fit_groups(rb.m_regression, "y ~ x + g", sites(), groups="site")
    new = pd.DataFrame({"x": 1.0, "site": ["a", "b", None, "d", "b"], "g": ["w", "w", "u", "u", "u"]})
    with pytest.raises(ValueError, match="row 3 of new is in the group 'd', which the data lacked"):
        fits.predict(new)
    with pytest.raises(ValueError, match="row 1 of new has a level that the group b lacked"):
        fits.predict(new[:3])
    with pytest.raises(ValueError, match=r"new lacks the columns \['site'\]"):
        fits.predict(new[["x", "g"]])
    assert np.isnan(fits.predict(new, unknown="nan")).tolist() == [False, True, True, True, False]
    assert np.isnan(fits.predict(new[1:4], unknown="nan", interval="confidence")).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"new": [1.0]}, TypeError, "pass groups="),
        ({"new": [1.0], "groups": ["a", "b"]}, ValueError, "one label for each of the 1 rows"),
        ({"new": [1.0], "groups": {"p": ["a"], "q": [1]}}, ValueError, "the 1 keys that the fit had"),
        ({"groups": ["a"]}, ValueError, "need new"),
        ({"interval": "wide"}, ValueError, "interval must be"),
        ({"unknown": "skip"}, ValueError, "unknown must be"),
        ({"var_weights": 2}, ValueError, "bear only on"),
        ({"interval": "prediction", "var_weights": [1, 2]}, ValueError, "120 rows to predict"),
    ],
)
def test_bad_predictions(options, error, message):
    data = sites()
    with pytest.raises(error, match=message):
        rb.fit_groups(rb.m_regression, data.x, data.y, groups=data.site).predict(**options)
    with pytest.raises(TypeError, match="only regressions predict"):
        rb.fit_groups(rb.m_location, data.y, groups=data.site).predict()


@pytest.mark.parametrize("form", ["names", "frame", "polars", "series", "arrays"])
def test_several_keys(form):
    data = sites(240).assign(late=lambda rows: 2020 + (rows.z > 0))
    keys = data[["site", "late"]]
    groups = {
        "names": ["site", "late"],
        "frame": keys,
        "polars": pl.DataFrame(keys.to_dict("list")).lazy(),
        "series": [data.site, data.late],
        "arrays": (data.site.tolist(), data.late.to_numpy()),
    }[form]
    fits = rb.fit_groups(rb.m_regression, "y ~ x", data, groups=groups)
    alone = {key: rb.m_regression("y ~ x", rows) for key, rows in data.groupby(["site", "late"])}
    assert fits.groups.tolist() == list(alone)
    assert_array_equal(fits.params, [fit.params for fit in alone.values()])
    assert_array_equal(fits.fit(("b", 2021)).params, alone["b", 2021].params)
    used = data.y.notna()
    assert_allclose(fits.predict(data, groups=None if form == "names" else groups)[used], fits.fitted[used])
    assert_allclose(fits.predict({"x": np.zeros(6)}, groups=fits.groups), fits.params[:, 0])
    names = ["group 1", "group 2"] if form == "arrays" else ["site", "late"]
    frame = fits.to_frame(covariance="adjusted")
    assert (frame.index.names, frame.index.tolist()) == (names, list(alone))
    assert fits.to_frame("polars", covariance="adjusted").select(names).rows() == list(alone)


def test_a_dot_leaves_out_the_keys_and_keys_match_by_name():
    data = sites()[["y", "x", "site", "g"]]
    fits = rb.fit_groups(rb.m_regression, "y ~ .", data, groups=["site", "g"])
    assert fits.param_names == ("Intercept", "x")
    assert_array_equal(fits.predict(data, groups=data[["g", "site"]]), fits.predict(data))
    with pytest.raises(ValueError, match="no column 'town'"):
        rb.fit_groups(rb.m_regression, "y ~ x", data, groups=["site", "town"])
    with pytest.raises(ValueError, match="the key 'g' of groups is missing in row 0"):
        rb.fit_groups(rb.m_regression, "y ~ x", data.assign(g=data.g.shift()), groups=["site", "g"])


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_a_date_finds_its_group_in_any_type(unit):
    x, days = np.random.default_rng(0).normal(size=20), np.datetime64("2024-03-01") + np.arange(20) % 2
    fits = rb.fit_groups(rb.m_location, x, groups=days.astype(f"M8[{unit}]"))
    for label in (days[1], pd.Timestamp("2024-03-02"), datetime.date(2024, 3, 2), datetime.datetime(2024, 3, 2)):
        assert fits.fit(label).location == fits.params[1, 0]
    with pytest.raises(KeyError):
        fits.fit(pd.Timestamp("2024-03-02") + pd.Timedelta(1, "ns"))


@pytest.mark.filterwarnings("ignore::robustboot.ExactFitWarning")
@pytest.mark.parametrize("estimator", [rb.mm_regression, rb.m_regression, rb.t_regression])
def test_exact_fits_mark_the_rows_that_their_single_calls_do(estimator):
    rng, labels = np.random.default_rng(0), np.arange(1200) // 20
    x = rng.normal(size=1200) + rng.choice([0, 1e6], 60)[labels]
    errors = rng.poisson(0.15, 1200) * rng.choice([1, 1e-7, 1e-13, 1e200], 1200, p=[0.7, 0.1, 0.1, 0.1])
    y = rng.choice([0, 0.3], 60)[labels] * x + rng.choice([0, 7.1], 60)[labels] + errors
    fits = rb.fit_groups(estimator, x, y, groups=labels)
    assert np.mean(fits.status == rb.Status.EXACT_FIT) > 0.5
    for g in np.flatnonzero(fits.status == rb.Status.EXACT_FIT):
        assert_array_equal(fits.weights[labels == g], (weights := fits.fit(g).weights))
        assert_array_equal(fits.outliers()[labels == g], weights == 0)


@pytest.mark.parametrize("right", [None, "x + g", "scale(x)"])
def test_each_group_has_its_own_clusters(right):
    data = sites(240).assign(firm=[f"f{j % 50}" if j != 3 else None for j in range(240)])
    data["firm"] = data.firm.where(data.site != "c", "f1")

    def arguments(rows, *keys):
        return (f"y ~ {right}", rows) if right else (rows[["x", "firm", *keys]], rows.y)

    options = {"clusters": "firm", "missing": "drop"}
    fits = rb.fit_groups(rb.mm_regression, *arguments(data, "site"), groups="site", **options)
    assert fits.summary()["status"].tolist() == ["ok", "ok", "too_few_rows"]
    for g, site in enumerate("ab"):
        rows = data[data.site == site]
        alone = rb.mm_regression(*arguments(rows), **options)
        own = [fits.param_names.index(name) for name in alone.param_names]
        assert_allclose(fits.standard_error[g, own], alone.standard_error, rtol=1e-9)
        assert_allclose(fits.conf_int()[g, own], alone.conf_int(), rtol=1e-9)
        assert_allclose(fits.p_values()[g, own], alone.p_values(), rtol=1e-6)
        assert_allclose(fits.predict(rows[:3], interval="confidence"), alone.predict(rows[:3], interval="confidence"))
        assert_array_equal(fits.fit(site).bootstrap(20, rng=0).replicates, alone.bootstrap(20, rng=0).replicates)
    with pytest.raises(ValueError, match="n_resamples cannot be combined with clusters"):
        rb.fit_groups(rb.mm_regression, *arguments(data, "site"), groups="site", n_resamples=5, **options)


def test_keys_and_times_may_name_columns_of_the_points():
    data = sites(240).dropna()
    named = rb.fit_groups(rb.m_location, data[["site", "y", "g", "z"]], groups=["site", "g"], time="z", window=12)
    given = rb.fit_groups(rb.m_location, data.y, groups=data[["site", "g"]], time=data.z, window=12)
    assert named.groups.tolist() == given.groups.tolist()
    assert_array_equal(named.params, given.params)
