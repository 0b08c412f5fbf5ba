"""However a table is stored, its rows stay together, its gaps stay missing and its labels stay as given."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robustboot as rb

N = 60
LEVEL = np.arange(N) % 3


@pytest.fixture
def data():
    x, noise = np.random.default_rng(0).normal(size=(2, N))
    return {"x": x, "y": x + 3 * LEVEL + noise}


def unordered_query():
    """Its rows come in another order each time that it runs."""
    rng = np.random.default_rng(0)
    x, g = rng.integers(0, 40, 3000) * 1.0, rng.integers(1, 4, 3000)
    return pl.LazyFrame({"x": x, "g": g, "y": 10 * g * x + rng.integers(-2, 3, 3000)}).group_by("x", "g", "y").len()


def test_a_lazy_frame_is_collected_once():
    lazy = unordered_query()
    eager = lazy.collect()
    for call in (
        lambda table: rb.m_regression("y ~ x * C(g)", table, freq_weights="len"),
        lambda table: rb.m_regression(table.select("x", "g"), table.select("y"), var_weights=table.select("len")),
        lambda table: rb.m_location(table.select("y"), freq_weights=table.select("len")),
        lambda table: rb.fit_groups(rb.m_regression, "y ~ x", table, groups="g", freq_weights="len"),
    ):
        assert_allclose(call(lazy).params, call(eager).params, rtol=1e-8, atol=1e-8)
    assert rb.validate(rb.m_regression, "y ~ x", lazy, methods=["frb"]).trusted


@pytest.mark.parametrize("encoding", ["mask", "encode"])
def test_nulls_in_an_arrow_dictionary_are_missing(data, encoding):
    labels = [None if row == 4 else "abc"[level] for row, level in enumerate(LEVEL)]
    column = pa.array(labels).dictionary_encode(encoding)
    fit, expected = (
        rb.mm_regression("y ~ x + g", table) for table in (pa.table(data | {"g": column}), data | {"g": labels})
    )
    assert (fit.n_dropped, fit.param_names) == (1, expected.param_names)
    assert_array_equal(fit.params, expected.params)
    with pytest.raises(ValueError, match="groups is missing in row 4"):
        rb.fit_groups(rb.m_location, data["y"], groups=column)


def test_masks_inside_a_list_are_missing(data):
    rows = np.ma.masked_array(np.column_stack([data["x"], data["y"]]), np.arange(2 * N).reshape(N, 2) == 9)
    for given in (list(rows), [list(row) for row in rows], [pa.array(row.tolist()) for row in rows]):
        assert rb.t_location(given, missing="drop").n_dropped == 1
    assert rb.m_location([list(rows.T)], axis=2, missing="drop").n_rows.tolist() == [[N, N - 1]]


HUGE_LABELS = {
    "python ints": pd.Series([10**18 + int(level) for level in LEVEL], dtype=object),
    "beyond 64 bits": [10**25 + int(level) for level in LEVEL],
    "either side of 63 bits": [[-1, 2**63, 2**63 + 1][level] for level in LEVEL],
    "decimals": [Decimal(10**18 + int(level)) for level in LEVEL],
    "arrow": pa.array(2**60 + LEVEL),
    "pandas arrow": pd.Series(2**60 + LEVEL, dtype="int64[pyarrow]"),
    "polars decimals": pl.Series(10**18 + LEVEL).cast(pl.Decimal(30, 0)),
    "zoned times": pd.Series(pd.Timestamp("2021-11-07 04:30", tz="UTC") + pd.to_timedelta(LEVEL, "h")).dt.tz_convert(
        "America/New_York"  # where the last two are both half past one
    ),
}


@pytest.mark.parametrize("kind", HUGE_LABELS)
def test_labels_stay_as_given(data, kind):
    labels = HUGE_LABELS[kind]
    given = labels.to_pylist() if kind == "arrow" else list(labels)
    fit = rb.mm_regression("y ~ x + C(g)", data | {"g": labels})
    assert fit.param_names[2:] == tuple(f"C(g)[T.{label}]" for label in given[1:3])
    assert_allclose(fit.predict(data | {"g": labels}), rb.mm_regression("y ~ x + C(g)", data | {"g": LEVEL}).fitted)
    assert list(map(str, rb.fit_groups(rb.m_location, data["y"], groups=labels).groups)) == list(map(str, given[:3]))


def test_huge_integers_with_a_gap_stay_apart(data):
    labels = pa.array(2**60 + LEVEL, mask=np.arange(N) == 4)
    for table in (pa.table(data | {"g": labels}), pl.DataFrame(data | {"g": pl.Series(labels)})):
        assert len(rb.mm_regression("y ~ C(g)", table).params) == 3
    assert rb.mm_regression(pa.table({"x": pa.array(2**60 + 2**20 * LEVEL)}), data["y"]).params[1] > 0


def test_an_ordered_dictionary_keeps_its_order(data):
    ranks = pd.Categorical.from_codes(LEVEL, ["low", "mid", "high"], ordered=True)
    arrow = pa.table(data | {"g": pa.array(ranks)})
    for table in (arrow, arrow.to_batches()[0], arrow.to_pandas(), arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert rb.mm_regression("y ~ g", table).param_names == ("Intercept", "g[T.mid]", "g[T.high]")
        assert rb.fit_groups(rb.m_regression, "y ~ x", table, groups="g").groups.tolist() == ["low", "mid", "high"]


def test_a_column_called_one_is_not_the_column_called_text_one(data):
    frame = pd.DataFrame({1: data["x"], "1": LEVEL})
    both, one = rb.mm_regression(frame, data["y"]), rb.mm_regression(frame[[1]], data["y"])
    assert len(set(both.param_names)) == 3
    for fit in (both, one):
        assert_allclose(fit.predict(frame[["1", 1]]), fit.fitted)


def test_indexes_that_differ_are_refused(data):
    frame = pd.DataFrame(data | {"g": np.arange(N) // 3, "w": 1 + LEVEL})
    frame.loc[3, "y"] = np.nan
    fit, kept = rb.m_regression("y ~ x", frame), frame.dropna()
    assert_array_equal(*(fit.bootstrap(9, rng=0, clusters=table.g).replicates for table in (frame, kept)))
    for call in (
        lambda: fit.bootstrap(9, clusters=kept.g[::-1]),
        lambda: fit.bootstrap(9, strata=kept.g[::-1]),
        lambda: rb.m_location(kept[["x", "y"]], axis=0, freq_weights=kept.w[::-1]),
        lambda: rb.m_location(kept[["x", "y"]].T, axis=1, freq_weights=kept.w[::-1]),
        lambda: rb.m_regression("y ~ x", {"y": kept.y, "x": kept.x[::-1]}),
    ):
        with pytest.raises(ValueError, match=r"index of .* differs"):
            call()


def test_values_labelled_by_parameter_are_matched_by_name(data):
    fit = rb.m_regression("y ~ x", data)
    assert_array_equal(fit.p_values(pd.Series({"x": 1, "Intercept": 3})), fit.p_values([3, 1]))
    assert fit.test(pd.DataFrame({"x": [1], "Intercept": [0]})) == fit.test([0, 1])


@pytest.mark.parametrize("formula", ["y ~ x + k", "y ~ np.abs(x) + C(k)"])
def test_odd_storage_gives_the_clean_result(data, formula):
    clean = pd.DataFrame(data | {"k": LEVEL})
    expected = rb.mm_regression(formula, clean)
    for table in (
        clean.astype({"x": ">f8", "k": ">i4"}),
        clean.astype({"x": pd.SparseDtype(float), "k": pd.SparseDtype(int, 0)}),
        clean.to_records(index=False),
        clean.to_dict("list"),
    ):
        fit = rb.mm_regression(formula, table)
        assert fit.param_names == expected.param_names
        assert_array_equal(fit.params, expected.params)
        assert_allclose(expected.predict(table), expected.fitted)


@pytest.mark.parametrize("labels", [["a", "b", pd.NA] * 20, np.array([1, 2, pd.NA] * 20), pd.array([1, 2, None] * 20)])
def test_na_among_labels_is_missing(data, labels):
    assert rb.m_regression("y ~ C(g)", data | {"g": labels}).n_dropped == 20
    with pytest.raises(ValueError, match="clusters is missing in row 2"):
        rb.m_location(data["y"]).bootstrap(9, clusters=labels)


def test_a_complex_column_is_named(data):
    frame = pd.DataFrame(data | {"wave": data["x"] + 1j})
    for arguments in (("y ~ wave", frame), ("y ~ I(2 * wave)", frame), (frame[["wave"]], frame.y)):
        with pytest.raises(TypeError, match=r"'wave'.* real numbers"):
            rb.mm_regression(*arguments)


def test_a_column_called_intercept_is_named_unless_it_is_the_only_one(data):
    frame = pd.DataFrame({"Intercept": data["x"], "k": LEVEL})
    with pytest.raises(ValueError, match="column called 'Intercept'"):
        rb.mm_regression(frame, data["y"])
    assert rb.mm_regression(frame, data["y"], intercept=False).anova().labels == ["Intercept", "k"]


@pytest.mark.parametrize("convert", [list, pd.Series, pl.Series])
def test_one_long_label_costs_no_memory(convert):
    labels = convert(["long" * 250, *(f"group {row % 5000}" for row in range(20_000))])
    y = np.random.default_rng(0).normal(size=len(labels))
    rb.fit_groups(rb.m_location, y[:9], groups=labels[:9]).to_frame("polars")  # so that no import is counted
    tracemalloc.start()
    try:
        rb.fit_groups(rb.m_location, y, groups=labels).to_frame("polars", covariance="adjusted")
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()
