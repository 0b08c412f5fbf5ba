"""Dates and numbers held as text act as what they spell, or are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import robustboot as rb


@pytest.fixture
def days():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"date": pd.date_range("1973-12-12", periods=40), "x": rng.normal(size=40)})
    return frame.assign(y=frame.x + 5 * (frame.date > "1974-01-01") + rng.normal(size=40)).sample(
        frac=1, random_state=0
    )


def roll(data, **options):
    return rb.fit_groups(rb.m_regression, "y ~ x", data, time="date", **options)


@pytest.mark.parametrize("options", [{"window": 20}, {"span": "15D"}])
@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ"])
def test_iso_text_rolls_as_dates_do(days, layout, options):
    text, expected = days.assign(date=days.date.dt.strftime(layout)), roll(days, **options)
    for data in (text, text.astype({"date": "category"}), pl.from_pandas(text)):
        fits = roll(data, **options)
        np.testing.assert_array_equal(fits.params, expected.params)
        np.testing.assert_allclose(fits.fit(text.date.max()).params, expected.params[-1])


def test_offsets_order_by_the_moment():
    times = ["2024-10-27T02:30+02:00", "2024-10-27T02:10+01:00", "2024-10-27T00:00Z"]
    ends = rb.fit_groups(rb.m_location, [1.0, 2, 3], window=1, time=times).groups
    assert list(ends) == [pd.Timestamp(times[j]) for j in (2, 0, 1)]


@pytest.mark.parametrize("text", ["12/31/1997", "10", "3 days", "1997Q1", "1997-13-01", "1997-12-31T00:00Z"])
def test_other_text_is_no_time(days, text):
    with pytest.raises(ValueError, match="time='date' holds"):
        roll(days.assign(date=[text, *days.date.dt.strftime("%Y-%m-%d")[1:]]), window=20)


def test_ordered_text_keeps_its_order():
    months = pd.Categorical(["Feb", "Jan", "Mar"], ["Jan", "Feb", "Mar"], ordered=True)
    assert rb.fit_groups(rb.m_location, [1.0, 2, 3], window=1, time=months).groups.tolist() == ["Jan", "Feb", "Mar"]


def test_iso_text_finds_a_group(days):
    days["year"] = days.date.dt.to_period("Y").dt.start_time
    fits = rb.fit_groups(rb.m_regression, "y ~ x", days, groups="year")
    assert fits.predict({"x": [0], "year": ["1974-01-01"]}, unknown="nan")[0] == fits.params[1, 0]
    rolling = roll(days, groups="year", window=20)
    np.testing.assert_allclose(rolling.fit(("1974-01-01", "1974-01-20")).params, rolling.params[-1])
    with pytest.raises(ValueError, match="no ISO 8601"):
        fits.fit("1/1/1974")


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_new_dates_as_text(days, zone, tmp_path):
    fit = rb.m_regression('y ~ I(date > "1974-01-01")', days.assign(date=days.date.dt.tz_localize(zone)))
    fit.save(tmp_path / "fit")
    before, after = fit.params[0], fit.params.sum()
    for own in (fit, rb.load(tmp_path / "fit")):
        new = {"date": ["1973-12-31T23:00", "1974-01-01 00:00", "1974-01-01T00:01", None]}
        np.testing.assert_allclose(own.predict(new), [before, before, after, np.nan])
        with pytest.raises(ValueError, match=r"column 'date' of new holds the text '7/1/1973'.*to_datetime"):
            own.predict({"date": ["7/1/1973"]})
        with pytest.raises(TypeError, match="held dates"):
            own.predict({"date": [1973]})


def test_new_durations_as_text(days):
    fit = rb.m_regression('y ~ I(age > "20 days")', days.assign(age=days.date - days.date.min()))
    with pytest.raises(TypeError, match="'age' held durations"):
        fit.predict({"age": ["3 days"]})


def test_text_is_not_ordered_by_the_alphabet_if_that_is_wrong(days, tmp_path):
    days = days.assign(us=days.date.dt.strftime("%m/%d/%Y"), iso=days.date.dt.strftime("%Y-%m-%d"))
    days = days.assign(count=list(map(str, range(40))), grade=list("ABCD") * 10)
    for term in ('us > "01/01/1974"', 'us > "1974-01-01"', 'iso > "1/1/1974"', 'count >= "20"'):
        with pytest.raises(ValueError, match=r"the comparison in .* convert it first"):
            rb.m_regression(f"y ~ I({term})", days)
    assert len(rb.m_regression('y ~ I(grade > "B") + I(count == "3")', days).params) == 3
    fit = rb.m_regression('y ~ I(iso > "1974-01-01")', days)
    np.testing.assert_array_equal(fit.params, rb.m_regression('y ~ I(date > "1974-01-01")', days).params)
    fit.save(tmp_path / "fit")
    for own in (fit, rb.load(tmp_path / "fit")):
        with pytest.raises(ValueError, match="'7/1/1973'"):
            own.predict({"iso": ["7/1/1973"]})
