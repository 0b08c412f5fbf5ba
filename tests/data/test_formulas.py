import math
import pickle
import tracemalloc
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb


def as_polars(frame):
    return pl.DataFrame({name: column.tolist() for name, column in frame.items()})


def with_gap(values):
    return [None if row == 7 else value for row, value in enumerate(values)]


def square(values):
    return values * values


@pytest.mark.parametrize(
    "right", ["x * g", "0 + g + x", "1", "C(k) + np.log(z)", "C(g, Sum) * x", "C(g, levels=['c', 'a', 'b'])", "Q('g')"]
)
def test_least_squares_is_that_of_statsmodels(frame, right):
    ours, theirs = rb.m_regression(f"y ~ {right}", frame, loss="squared"), smf.ols(f"y ~ {right}", frame).fit()
    assert_allclose(np.sort(ours.params), np.sort(theirs.params), atol=1e-9)
    assert_allclose(ours.predict(frame[3:5]), theirs.predict(frame[3:5]), atol=1e-9)


@pytest.mark.parametrize(
    "right",
    ["poly(x, 3)", "bs(x, df=5)", "center(x) * scale(z)", "C(k, contr.poly)", "g.str.upper()", "C(x > 0)", "x * g"],
)
def test_new_rows_are_coded_as_the_data_were(frame, right):
    fit = pickle.loads(pickle.dumps(rb.mm_regression(f"y ~ {right}", frame)))
    few = frame.iloc[[10, 4], ::-1]
    for new in (few, as_polars(few), few.to_dict("list")):
        assert_allclose(fit.predict(new), fit.fitted[[10, 4]])


@pytest.mark.parametrize("right", ["x + g", "center(x) + g", "poly(x, 2) + C(g)"])
def test_incomplete_rows_are_dropped_once_and_predicted_as_nan(frame, right):
    frame.loc[3, "x"] = frame.loc[5, "y"] = frame.loc[8, "z"] = np.nan
    expected = rb.mm_regression(f"y ~ {right}", frame.drop([3, 5]))
    for data in (frame, frame.set_axis([2, 1] * 36), as_polars(frame)):
        fit = rb.mm_regression(f"y ~ {right}", data)
        assert fit.n_dropped == 2
        assert_allclose(fit.fitted, expected.fitted)
        assert np.flatnonzero(np.isnan(fit.predict(data))).tolist() == [3]
        assert np.flatnonzero(np.isnan(fit.predict())).tolist() == [3, 5]


def test_weights_clusters_and_strata_follow_dropped_rows(frame):
    frame = frame.assign(cluster=np.arange(72) // 3, half=np.arange(72) // 36).set_axis(np.arange(72)[::-1] // 2)
    frame.iloc[[0, 9], 0] = np.nan
    results = []
    for data in (frame, frame.dropna()):
        fit = rb.mm_regression("y ~ x", data, freq_weights=data.k + 1, var_weights="z")
        results.append(fit.bootstrap(20, rng=0, clusters=data.cluster, strata=data.half).replicates)
        assert fit.row_labels.equals(frame.dropna().index)
    assert_allclose(*results)


@pytest.mark.parametrize(
    ("column", "pandas_types", "polars_types"),
    [
        ("k", ["Int64", "UInt8", "Float32", object], [pl.Int8, pl.Float32, pl.Decimal(9, 2)]),
        ("flag", ["boolean", object], [pl.Boolean]),
        ("g", ["string", object, "category"], [pl.String, pl.Categorical, pl.Enum(["q", "a", "b", "c"])]),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ v", "y ~ C(v)"])
def test_the_storage_of_a_column_changes_nothing(frame, column, pandas_types, polars_types, formula):
    frame = frame.assign(flag=frame.k > 1).assign(v=lambda data: data[column])
    expected, values = rb.mm_regression(formula, frame.drop(7)), with_gap(frame.v.tolist())
    frames = [frame.assign(v=pd.Series(values, dtype=dtype)) for dtype in pandas_types]
    frames += [as_polars(frame).with_columns(v=pl.Series(values).cast(dtype)) for dtype in polars_types]
    for data in frames:
        fit = rb.mm_regression(formula, data)
        assert fit.param_names == expected.param_names
        assert_allclose(fit.params, expected.params)
        assert_allclose(expected.predict(data), fit.predict())


def test_decimals_are_numbers(frame):
    fit = rb.mm_regression("y ~ z", frame.assign(z=list(map(Decimal, frame.z))))
    assert_allclose(fit.params, rb.mm_regression("y ~ z", frame).params)


def test_categories_keep_their_order_and_lose_the_unused(frame):
    ordered = frame.astype({"g": pd.CategoricalDtype(list("qcba"), ordered=True)})
    assert rb.mm_regression("y ~ g", ordered).param_names == ("Intercept", "g[T.b]", "g[T.a]")
    fit = rb.mm_regression("y ~ I(g > 'b')", ordered)
    assert_allclose(fit.predict({"g": ["a", "c"]}), fit.fitted[[0, 2]])
    frame.loc[frame.g == "a", "y"] = np.nan
    assert rb.mm_regression("y ~ g", frame).param_names == ("Intercept", "g[T.c]")


@pytest.mark.parametrize("convert", [pd.DataFrame, as_polars])
def test_dates_and_huge_identifiers_can_be_levels(frame, convert):
    data = convert(frame.assign(day=[date(2020, 1, 1 + k) for k in frame.k], serial=frame.k + 2**60))
    for name in ("day", "serial"):
        fit = rb.mm_regression(f"y ~ C({name})", data)
        assert_allclose(fit.predict(data), rb.mm_regression("y ~ C(k)", data).fitted)
    with pytest.raises(TypeError, match="'day' holds dates"):
        rb.mm_regression("y ~ day", data)


def test_integers_do_not_overflow(frame):
    frame["big"] = (frame.z * 1e10).astype(np.int64)
    fit = rb.mm_regression("y ~ I(big**2)", frame)
    assert_allclose(fit.params, rb.mm_regression(frame.big.astype(float) ** 2, frame.y).params)


@pytest.mark.parametrize("name", ["a b", "a.b", "a:b", "a~b", "log", "é$", "a[0]"])
def test_odd_names_work_in_backticks(frame, name):
    fit = rb.mm_regression(f"y ~ `{name}` + I(`{name}`**2)", frame.rename(columns={"x": name}))
    assert fit.param_names[1] == name
    assert_allclose(fit.predict({name: frame.x}), rb.mm_regression("y ~ x + I(x**2)", frame).fitted)
    assert name in rb.mm_regression(f"`{name}` ~ x", frame.rename(columns={"y": name})).summary().title


def test_a_dot_leaves_out_the_response_and_named_weights(frame):
    fit = rb.mm_regression("center(y) ~ . - g", frame, var_weights="z")
    assert fit.param_names == ("Intercept", "x", "k")
    with pytest.raises(ValueError, match="taken for the intercept"):
        rb.mm_regression("y ~ .", frame.rename(columns={"x": 0, "z": 1}))


def test_the_intercept_option_is_not_remembered(frame):
    assert rb.mm_regression("y ~ g", frame, intercept=False).param_names == ("g[a]", "g[b]", "g[c]")
    assert rb.mm_regression("y ~ g", frame).param_names == ("Intercept", "g[T.b]", "g[T.c]")


def test_the_callers_functions_and_constants_are_seen_and_pickle(frame):
    order = ["c", "b", "a"]
    fit = rb.mm_regression("y ~ square(x) + I(math.pi * z) + C(g, levels=order)", frame)
    order.reverse()
    design = np.column_stack([square(frame.x), math.pi * frame.z, frame.g == "b", frame.g == "a"])
    assert_allclose(fit.params, rb.mm_regression(design, frame.y).params)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(frame), fit.fitted)


def test_a_vector_outside_the_data_is_refused(frame):
    outside = frame.pop("z")
    with pytest.raises(ValueError, match="no column 'outside'"):
        rb.mm_regression("y ~ log(outside)", frame[: len(outside)])


@pytest.mark.parametrize(
    ("right", "new", "message"),
    [
        ("g", {"g": ["a", "q"]}, "g has the level 'q'"),
        ("C(k)", {"k": [1, 9]}, r"C\(k\) has the level 9"),
        ("g.str.upper()", {"g": ["q"]}, "level 'Q'"),
        ("C(g, levels=['a', 'b', 'c'])", {"g": ["q"]}, "level 'q'"),
        ("x + z", {"x": [1]}, r"lacks the columns \['z'\]"),
        ("x", {"x": ["1"]}, "held numbers"),
    ],
)
def test_bad_new_rows_are_named(frame, right, new, message):
    fit = rb.mm_regression(f"y ~ {right}", frame)
    with pytest.raises((ValueError, TypeError), match=message):
        fit.predict(new)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ w", "no column 'w'"),
        ("y ~ nothing(x)", "'nothing' is not defined"),
        ("y ~ x +", "cannot read"),
        ("~ x", "one response"),
        ("y + z ~ x", "one numeric column"),
        ("g ~ x", "response must be numeric"),
        ("y ~ 0", "no terms"),
        ("y ~ log(x)", r"'log\(x\)'.* row 1"),
        ("y ~ C(g, levels=['a', 'b'])", "level 'c'"),
        ("y ~ C(g) + C", "both as a column and as a function"),
        ("y ~ Intercept", "cannot be called"),
        ("y ~ np.where(x > 0, 'up', 'down')", r"put it in C\(\)"),
    ],
)
def test_bad_formulas_say_why(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        rb.mm_regression(formula, frame.assign(C=frame.z, Intercept=1))


def test_rows_that_a_transform_spoils_can_be_dropped(frame):
    fit = rb.mm_regression("y ~ log(x)", frame, missing="drop", var_weights="z")
    assert_allclose(fit.params, rb.mm_regression("y ~ log(x)", frame[frame.x > 0], var_weights="z").params)


@pytest.mark.parametrize("right", ["name", "C(x)", "C(a):C(b)"])
def test_too_many_levels_are_refused_before_the_matrix_is_built(frame, right):
    rb.mm_regression("y ~ g", frame)  # so that no import is counted
    rows = np.arange(5000)
    data = pd.DataFrame({"y": rows, "x": rows / 7, "name": rows.astype(str), "a": rows % 50, "b": rows // 100})
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="over the limit of 1,000"):
            rb.mm_regression(f"y ~ {right}", data)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_the_frame_is_neither_changed_nor_shared(frame):
    before = frame.copy()
    fit = rb.mm_regression("y ~ x + C(k) + g", frame)
    pd.testing.assert_frame_equal(frame, before)
    frame.loc[:, "x"] = 0.0
    assert_array_equal(fit._fitted.recipe.variables["x"], before.x)


@pytest.mark.parametrize("convert", [pd.DataFrame, as_polars])
def test_frames_without_a_formula_are_matched_by_name(frame, convert):
    data = convert(frame)
    fit = rb.mm_regression(data[["x", "k"]], data["y"])
    assert fit.param_names == ("Intercept", "x", "k")
    for new in (frame[["k", "g", "x"]], as_polars(frame)[["k", "x"]], frame[["x", "k"]].to_numpy()):
        assert_allclose(fit.predict(new), fit.fitted)
    with pytest.raises(TypeError, match="a formula turns factors into columns"):
        rb.mm_regression(data[["x", "g"]], data["y"])
