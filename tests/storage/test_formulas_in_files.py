"""Formulas predict the same from a file, and nothing in an untrusted one is run."""

import builtins
import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import sqrt  # noqa: F401
from numpy.testing import assert_allclose, assert_array_equal
from saved_fits import edited, new_rows, table

import robustboot as rb

CUT, KNOTS, NAMES = 1.5, [-1, 0.5], {"a": 1.0, "b": 4.0, "c": 2.0}
START = pd.Timestamp("2020-01-01")


def softplus(x):
    return np.log1p(np.exp(x))


def fitted(right, data):
    return rb.m_regression(f"y ~ {right}", data, loss="squared")


@pytest.fixture
def path(tmp_path, monkeypatch):
    """These tests are of the design, and so skip the sampler."""
    monkeypatch.setattr("robustboot._families.regression.calibration.calibrator.draw_posterior", lambda *_: None)
    return tmp_path / "fit.rbfit"


def with_odd_names(data):
    return data.assign(**{"a b": data.z, "class": data.w, "day": START + pd.to_timedelta(data.z * 99, "D")})


@pytest.mark.parametrize(
    "right",
    [
        "x:z + I(x**2) + {-x / (z + 2 * np.pi)} + sqrt(z) + abs(x) + 2:w",
        "np.where(z > CUT, x, 0) + np.clip(x, -1, 1) + I((g == 'a') & ~(x < 0)) + C(k % 2)",
        "bs(x, knots=KNOTS, degree=2, include_intercept=True, extrapolation='clip') + bs(z, 4):g",
        "cc(x, df=3) + cr(np.log(z), df=3, constraints='center') + cs(w, 3) - 1",
        "poly(x, 3) + poly(z, 2, raw=True) + center(w) + standardize(u) + np.exp(scale(center(x), scale=3))",
        "C(g, contr.helmert) * C(k, contr.poly) + x",
        "C(g, Treatment('b'), levels=['c', 'b', 'a']):x + C(k, {'odd': [-1, 1, -1, 1]})",
        "`a b` + scale(`a b` ** 2) + np.log(Q('class'))",
        "I((day - START) / np.timedelta64(1, 'D')) + I(day > '2020-07-01')",
    ],
)
def test_listed_transforms_need_no_trust_and_compile_nothing(right, path, monkeypatch):
    fit, new = fitted(right, with_odd_names(table())), with_odd_names(new_rows())
    fit.save(path)
    expected = fit.predict(new), fit.predict(pl.from_pandas(new)[:1])
    with monkeypatch.context() as patch:
        for name in ("eval", "compile"):
            patch.setattr(builtins, name, None)
        loaded = rb.load(path)
        found = loaded.predict(new), loaded.predict(pl.from_pandas(new)[:1])
    assert_allclose(np.concatenate(found), np.concatenate(expected), 1e-12)


@pytest.mark.parametrize(
    "right",
    [
        "x.fillna(0)",
        "bs(x.clip(-1, CUT), df=4) + np.log(scale(z).clip(-9, 9) + 10)",
        "I(x.__class__.__abs__(x))",
        "I((lambda v: v * v)(x))",
        "I(poly(x, 2)[:, 1])",
        "C(g.str.upper())",
        "I(pd.Series(x).abs() > 1)",
    ],
)
def test_any_other_code_needs_trust(right, path):
    fit = fitted(right, table())
    fit.save(path)
    with pytest.raises(ValueError, match=r"has the Python code .* pass trusted=True"):
        rb.load(path)
    assert_allclose(rb.load(path, trusted=True).predict(new_rows()), fit.predict(new_rows()), 1e-12)


def test_the_callers_functions_are_given_again_and_never_taken_for_listed_ones(path):
    def log(x):
        return x**3

    fit = rb.m_regression("y ~ log(z) + softplus(x) + g.map(NAMES)", table())
    fit.save(path)
    with pytest.raises(ValueError, match="trusted=True"):
        rb.load(path, context={"log": log})
    with pytest.raises(ValueError, match=r"uses softplus from the program that fitted it; pass context="):
        rb.load(path, trusted=True, context={"log": log})
    loaded = rb.load(path, trusted=True, context={"log": log, "softplus": softplus, "NAMES": NAMES})
    assert_array_equal(loaded.predict(new_rows()), fit.predict(new_rows()))


DAYS = pd.to_datetime(["2020-01-01", "2020-06-01", "2021-01-01"])
LEVELS = {
    "huge": [2**70, 2**70 + 1, 5],
    "whole": pd.array([3, 1, 2], "Int64"),
    "boolean": [True, False, True],
    "ordered": pd.Categorical(["lo", "hi", "mid"], ["lo", "mid", "hi", "unused"], ordered=True),
    "cut": pd.cut([1, 5, 9], 3),
    "dates": [day.date() for day in DAYS],
    "times": DAYS,
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "periods": DAYS.to_period("Q"),
    "durations": DAYS - DAYS[0] + datetime.timedelta(microseconds=1),
    "decimals": [decimal.Decimal(text) for text in ("0.1", "0.25", "1e20")],
    "text": ["nan", '"\n', "é😀"],
}


@pytest.mark.parametrize("kind", LEVELS)
@pytest.mark.parametrize("keep_rows", [False, True])
def test_levels_keep_their_type(kind, keep_rows, path):
    data = table(24)
    data["g"] = pd.Series(LEVELS[kind]).iloc[data.index % 3].array
    data.index = pd.MultiIndex.from_arrays([data.g, data.index], names=["level", None])
    fit = fitted("x + C(g)", data)
    fit.save(path, keep_rows=keep_rows)
    loaded = rb.load(path)
    assert loaded.param_names == fit.param_names
    assert_array_equal(loaded.predict(data[1:3]), fit.predict(data[1:3]))
    assert np.isnan(loaded.predict({"x": [0.0], "g": [None]})).all()
    if keep_rows:
        assert list(loaded.row_labels) == list(fit.row_labels)
        assert_allclose(loaded.diagnostics()["leverage"], fit.diagnostics()["leverage"], 1e-6)


def test_new_rows_are_checked_as_before(path):
    fitted("g + I(x - x.mean()) + np.log(z)", table()).save(path)
    loaded = rb.load(path, trusted=True)
    with pytest.raises(ValueError, match="depends on the whole column"):
        loaded.predict(new_rows())
    fitted("g + np.log(z)", table()).save(path)
    with pytest.raises(ValueError, match="the level 'd', which the fit never saw"):
        rb.load(path).predict({"g": "d", "z": 1})
    with pytest.raises(TypeError, match="held numbers in the data"):
        rb.load(path).predict({"g": "a", "z": "one"})


@pytest.mark.parametrize("right", ["hashed(k, levels=2)", "I(x + np.random.default_rng().normal())"])
def test_what_a_file_could_not_reproduce_is_refused_at_save(right, path):
    with pytest.raises(ValueError, match="cannot be saved"):
        fitted(right, table()).save(path)
    assert not list(path.parent.iterdir())


X, NINE = {"column": "z"}, {"constant": 9}


def nested(depth):
    return X if not depth else {"call": "abs", "of": [nested(depth - 1)]}


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"call": "eval", "of": [X]}, "must be one of"),
        ({"call": "load", "of": [X]}, "must be one of"),
        ({"call": "log", "of": [X, X]}, "a call with 1 arguments"),
        ({"call": "+", "of": [X, {"call": "**", "of": [NINE, NINE]}]}, "a function of some column"),
        ({"transform": "powers", "of": [X], "degree": 10**9}, "from 1 to 1000"),
        ({"call": "abs", "of": [{"transform": "powers", "of": [X], "degree": 9}]}, "a whole factor"),
        ({"call": "+", "of": [X, {"constant": "a" * 2000}]}, "under 1000 characters"),
        ({"call": "abs", "of": [{"python": "z", "of": [], "names": [], "modules": {}, "needs": []}]}, "trusted=True"),
        ({"transform": "powers", "of": [X], "degree": 999}, "of its own width"),
        ({"call": "+", "of": [X, {"constant": {"tuple": [1, 2]}}]}, "a single value"),
        ({"column": "absent"}, "all that are used"),
        (nested(70), "nested under 64"),
    ],
)
def test_a_tree_beyond_the_list_or_the_limits_is_refused(tree, message, path):
    fitted("np.log(z)", table()).save(path)
    with edited(path) as document:
        document["design"]["factors"]["np.log(z)"]["value"] = tree
    with pytest.raises(ValueError, match=message):
        rb.load(path)


def test_text_is_never_multiplied(path):
    fitted("I(k * 2)", table()).save(path)
    with edited(path) as document:
        document["design"]["factors"]["I(k * 2)"]["value"]["of"][1] = {"constant": "text"}
    with pytest.raises(ValueError, match="takes only numbers"):
        rb.load(path).predict({"k": [3]})


def test_a_factors_name_is_only_a_name(path, tmp_path):
    fit, marker = fitted("np.log(z)", table()), tmp_path / "ran"
    fit.save(path)
    with edited(path) as document:
        design, name = document["design"], f"z + open({str(marker)!r}, 'w').write('')"
        design["factors"][name] = design["factors"].pop("np.log(z)")
        design["terms"][1]["factors"], design["products"][1]["parts"][0]["factor"] = [name], name
    assert_array_equal(rb.load(path).predict(new_rows()), fit.predict(new_rows()))
    assert not marker.exists()
