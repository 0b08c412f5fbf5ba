"""Per-row options by name, and errors that say what to do."""

import numpy as np
import pandas as pd
import pytest

import robustboot as rb


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"firm": np.repeat(list("abcdef"), 10), "year": np.tile(range(10), 6)})
    return frame.assign(w=rng.integers(1, 4, 60), x=rng.uniform(size=60), y=rng.normal(size=60))


CALLS = [
    lambda data, name: rb.m_regression("y ~ x", data, clusters=name("firm"), var_weights=name("w")),
    lambda data, name: rb.m_regression(data.filter(["x", "firm"]), data.y, clusters=name("firm")),
    lambda data, name: rb.m_location(data.filter(["y", "w"]), freq_weights=name("w")),
    lambda data, name: rb.m_regression("y ~ x", data).bootstrap(20, clusters=name("firm"), rng=0),
    lambda data, name: rb.m_regression("y ~ x", data).bootstrap(20, strata=name("firm"), rng=0),
    lambda data, name: rb.fit_groups(rb.m_regression, "y ~ x", data, groups=name("firm")),
    lambda data, name: rb.fit_groups(
        rb.m_location, data.filter(["y", "firm", "year"]), groups=name("firm"), window=10, time=name("year")
    ),
]


@pytest.mark.parametrize("call", CALLS)
def test_a_list_of_one_name_and_a_level_of_the_index_serve_as_the_name(panel, call):
    expected = call(panel, str).standard_error
    np.testing.assert_array_equal(call(panel, lambda name: [name]).standard_error, expected)
    np.testing.assert_array_equal(call(panel.set_index(["firm", "year", "w"]), str).standard_error, expected)


def test_levels_of_a_series_and_of_new_rows(panel):
    indexed = panel.set_index(["firm", "year"])
    assert rb.fit_groups(rb.m_location, indexed.y, groups="firm").groups.tolist() == list("abcdef")
    by_name, by_labels = (rb.m_location(indexed.y, clusters=given) for given in ("firm", panel.firm.to_numpy()))
    np.testing.assert_array_equal(by_name.standard_error, by_labels.standard_error)
    fits = rb.fit_groups(rb.m_regression, "y ~ x", indexed, groups="firm")
    np.testing.assert_allclose(fits.predict(indexed), fits.fitted)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda data: rb.m_regression("y ~ x", data, clusters=["firm", "year"]), r"one level of clusters.*ngroup"),
        (lambda data: rb.m_regression("y ~ x", data).bootstrap(20, strata=["firm", "year"]), "one level of strata"),
        (lambda data: rb.m_regression("y ~ year", data.set_index("year")), "reset_index"),
        (lambda data: rb.m_regression("y ~ year.dt.month", data), r"written I\(year.dt.month\)"),
        (lambda data: rb.select_components(data), "'firm'.*; leave it out, or convert it to numbers$"),
        (lambda data: rb.m_location("y ~ 1"), "only the regressions take a formula"),
        (lambda data: rb.fit_groups(rb.m_location, data.y, window=9, covariance="adjusted"), "the result's summary"),
    ],
)
def test_advice(panel, call, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        call(panel)


def test_beyond_a_spline(panel, tmp_path):
    fit = rb.m_regression("y ~ bs(year, df=4)", panel)
    fit.save(tmp_path / "fit")
    for own in (fit, rb.load(tmp_path / "fit")):
        with pytest.raises(ValueError, match=r"row 2 \(label 'c'\) has 12, beyond the spline's bounds of 0 and 9"):
            own.predict(pd.DataFrame({"year": [np.nan, 3, 12]}, list("abc")))


def test_groups_with_gaps_point_to_dropping(panel):
    for missing in (None, "drop"):
        fits = rb.fit_groups(rb.m_location, panel.y.mask(panel.index == 0), groups=panel.firm, missing=missing)
        assert ('missing="drop"' in str(fits.summary())) == (missing is None)
