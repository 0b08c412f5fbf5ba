"""Each rolling window's result is that of the single call on its rows."""

import datetime
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb
from robustboot import Status


def series(n=60):
    """Two interleaved series at uneven and tied times. The level "w" comes late, and one row is incomplete."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=n), "site": rng.choice(["p", "q"], n)}, index=np.arange(n) * 10)
    data["g"] = np.where(np.arange(n) > n - 15, rng.choice(list("uvw"), n), rng.choice(list("uv"), n))
    data["day"] = np.datetime64("2024-01-01", "s") + rng.integers(0, 3, n).cumsum() * np.timedelta64(1, "D")
    data["y"] = np.where(np.arange(n) == 25, np.nan, data.x + rng.standard_t(2, n))
    return data


@pytest.mark.parametrize("step", [1, 4, 30])
def test_windows_equal_single_calls(api, step):
    data = series().dropna()
    X, y, counts = data.x.to_numpy(), data.y.to_numpy(), 1 + np.arange(59) % 2
    estimator, options = (rb.mm_regression, {}) if api is rb else (api.m_regression, {"loss": "fair"})
    fits = rb.fit_groups(estimator, X, y, window=20, step=step, freq_weights=counts, **options)
    assert fits.groups.tolist() == list(range(19, 59, step))
    residuals = np.full(59, np.nan)
    for g, end in reversed(list(enumerate(fits.groups))):
        rows = slice(end - 19, end + 1)
        fit = estimator(X[rows], y[rows], freq_weights=counts[rows], **options)
        assert_array_equal(fits.params[g], fit.params)
        assert (fits.scale[g], fits.n_rows[g]) == (fit.scale, fit.n_rows)
        assert_allclose(fits.conf_int(covariance="adjusted")[g], fit.conf_int(covariance="adjusted"))
        residuals[rows] = fit.residuals
    assert_allclose(fits.residuals, residuals, atol=1e-12)
    assert_allclose(fits.predict(X[:3]), fits.params[-1, 0] + fits.params[-1, 1] * X[:3])


@pytest.mark.parametrize("right", ["x", "x + g", "scale(x)", "x.shift(1)"])
def test_formulas_roll_within_groups(right):
    data, formula = series(), f"y ~ {right}"
    fits = rb.fit_groups(rb.m_regression, formula, data, groups="site", window=16, step=3)
    labels, weights, bands = [], pd.Series(np.nan, data.index), pd.DataFrame(np.nan, data.index, range(3))
    band = {"interval": "confidence", "covariance": "adjusted"}
    for site, own in data.groupby("site"):
        for stop in range(16, len(own) + 1, 3):
            rows = own.iloc[stop - 16 : stop]
            fit, first_held = rb.m_regression(formula, rows), rows.index[-3 if stop > 16 else 0 :]
            columns = [fits.param_names.index(name) for name in fit.param_names]
            assert_allclose(fits.params[len(labels), columns], fit.params, rtol=1e-9)
            labels.append((site, rows.index[-1]))
            assert fits.fit(labels[-1]).row_labels.equals(fit.row_labels)
            weights[first_held] = pd.Series(fit.weights, fit.row_labels).reindex(first_held)
            bands.loc[first_held] = fit.predict(**band)[-len(first_held) :]
        if "shift" not in right:
            assert_allclose(fits.predict(rows), fit.predict(rows))
    assert fits.groups.tolist() == labels
    assert_allclose(fits.weights, weights, atol=1e-9)
    assert_allclose(fits.predict(**band), bands)
    assert fits.to_frame(covariance="adjusted").index.names == ["site", "end"]


def test_an_incomplete_row_spoils_only_the_windows_that_hold_it():
    fits = rb.fit_groups(rb.m_location, series().y.to_numpy(), window=10)
    assert fits.groups[fits.status == Status.NOT_FINITE].tolist() == list(range(25, 35))


def test_a_group_shorter_than_the_window_gets_its_status():
    y = np.random.default_rng(0).normal(size=25)
    fits = rb.fit_groups(rb.m_location, y, groups=np.repeat([0, 1, 2], [11, 4, 10]), window=10)
    assert fits.groups.tolist() == [(0, 9), (0, 10), (1, 14), (2, 24)]
    assert fits.summary()["status"].tolist() == ["ok", "ok", "too_few_rows", "ok"]
    assert_array_equal(np.isnan(fits.residuals), np.repeat([False, True, False], [11, 4, 10]))


@pytest.mark.parametrize("span", ["12D", datetime.timedelta(12), np.timedelta64(288, "h"), pd.Timedelta(days=12), 12])
def test_spans_of_time_hold_the_rows_that_pandas_takes(span):
    data = series().dropna()
    means = data.set_index("day").groupby("site").y.rolling("12D").agg(["mean", "count"])
    means = means[~means.index.duplicated(keep="last")]
    shuffled = data.sample(frac=1, random_state=0)
    time = shuffled.day.dt.day_of_year.astype(np.uint16) if isinstance(span, int) else shuffled.day
    fits = rb.fit_groups(rb.m_location, shuffled.y, groups=shuffled.site, time=time, span=span, loss="squared")
    assert_array_equal(fits.n_rows, means["count"])
    assert_allclose(fits.params[:, 0], means["mean"].where(means["count"] > 1))
    if not isinstance(span, int):
        assert fits.to_frame(covariance="adjusted").index.tolist() == means.index.tolist()
        assert fits.fit(means.index[-1]).location == fits.params[-1, 0]


def test_times_as_users_hold_them():
    data = series().dropna()
    expected = rb.fit_groups(rb.m_regression, "y ~ x", data, time="day", span="20D", step=2)
    assert_array_equal(expected.groups, data.day.unique()[::2])
    zoned = data.assign(day=data.day.dt.tz_localize("Asia/Tokyo"))
    dates = {"y": data.y.tolist(), "x": data.x.tolist(), "day": data.day.dt.date.tolist()}
    for table in (zoned, dates, pl.DataFrame(dates)):
        fits = rb.fit_groups(rb.m_regression, "y ~ x", table, time="day", span="20D", step=2)
        assert_array_equal(fits.params, expected.params)
        assert_array_equal(fits.fit(fits.groups[-1]).params, expected.params[-1])
    tenths = rb.fit_groups(rb.m_location, data.y, time=np.arange(59) / 10, span=0.7)
    assert (tenths.n_rows[6:] == 7).all()


def test_time_sorts_the_rows_of_a_count():
    data = series().dropna().drop_duplicates("day")
    expected = rb.fit_groups(rb.m_regression, "y ~ x", data.set_index("day"), window=15)
    fits = rb.fit_groups(rb.m_regression, "y ~ .", data[["y", "x", "day"]][::-1], window=15, time="day")
    assert_array_equal(fits.groups, expected.groups)
    assert_array_equal(fits.params, expected.params)
    assert_array_equal(fits.residuals[::-1], expected.residuals)


def test_a_label_that_several_windows_have_is_refused():
    fits = rb.fit_groups(rb.m_location, np.arange(8.0), window=5, time=[0, 1, 2, 3, 4, 5, 5, 6])
    with pytest.raises(KeyError, match="several have the label 5"):
        fits.fit(5)


def test_bootstraps_and_executors():
    y = series().y.dropna().to_numpy()
    with ThreadPoolExecutor(2) as executor:
        fits = rb.fit_groups(rb.m_location, y, window=30, step=2, n_resamples=20, rng=0, executor=executor)
    boot = rb.m_location(y[6:36]).bootstrap(20, rng=fits.seeds[3])
    assert_array_equal(fits.replicates[3], boot.replicates)
    assert_allclose(fits.conf_int()[3], boot.conf_int())


@pytest.mark.parametrize("right", ["x", "x + g"])
def test_windows_share_their_rows(right):
    data, peaks = series(3000), []
    for window in (100, 100, 1500):  # the first call imports
        tracemalloc.start()
        rb.fit_groups(rb.m_regression, f"y ~ {right}", data, window=window, step=10, loss="squared").outliers()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


DAYS = np.datetime64("2024-01-01") + np.arange(10)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "needs groups, window or span"),
        ({"window": 11}, ValueError, "more than the 10 rows of the data"),
        ({"window": 0}, ValueError, "window must be at least 1"),
        ({"window": "3D"}, TypeError, "give span='3D' and time"),
        ({"window": 5, "step": 0}, ValueError, "step must be at least 1"),
        ({"groups": [0] * 10, "step": 2}, ValueError, "need window or span"),
        ({"window": 5, "span": 3, "time": DAYS}, ValueError, "not both"),
        ({"span": 3}, ValueError, "span needs time"),
        ({"span": 3, "time": DAYS}, TypeError, "must be a timedelta"),
        ({"span": "3", "time": DAYS}, ValueError, "needs a unit"),
        ({"span": "3 moons", "time": DAYS}, ValueError, "a fixed length of time"),
        ({"span": np.timedelta64(1, "M"), "time": DAYS}, ValueError, "weeks or a smaller unit"),
        ({"span": "-3D", "time": DAYS}, ValueError, "positive length"),
        ({"span": "3D", "time": range(10)}, TypeError, "span must be a number"),
        ({"span": 3, "time": [*range(9), np.inf]}, TypeError, "finite numbers, dates or times"),
        ({"span": 3, "time": [np.nan, *range(9)]}, ValueError, "time is missing in row 0"),
    ],
)
def test_bad_windows(options, error, message):
    with pytest.raises(error, match=message):
        rb.fit_groups(rb.m_location, np.arange(10.0), **options)
