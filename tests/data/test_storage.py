"""The same table gives the same fit, from any library and in any usual type."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from analyses import ESTIMATORS, LOCATIONS, REGRESSIONS, call, columns, examples, seeds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

N = 70
TYPES = {
    "pandas": {
        "real": ["float64", "float32", "Float64", "float64[pyarrow]", object, pd.SparseDtype(float)],
        "whole": ["Int8", "UInt16", "Int64", "int32[pyarrow]", "float64", object],
        "flag": ["boolean", "bool[pyarrow]", object],
        "text": [object, "string", "string[pyarrow]", "category", pd.ArrowDtype(pa.string())],
    },
    "polars": {
        "real": [pl.Float64, pl.Float32, pl.Decimal(12, 4)],
        "whole": [pl.Int8, pl.UInt32, pl.Int64, pl.Float64],
        "flag": [pl.Boolean],
        "text": [pl.String, pl.Categorical, pl.Enum(["a", "b", "c", "unused"])],
    },
    "pyarrow": {
        "real": [pa.float64(), pa.float32(), pa.decimal128(12, 4)],
        "whole": [pa.int8(), pa.uint64(), pa.float64()],
        "flag": [pa.bool_()],
        "text": [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())],
    },
    "dict": {
        "real": ["list", "masked", "decimal"],
        "whole": ["list", "masked", "objects"],
        "flag": ["list", "masked"],
        "text": ["list", "masked", "objects"],
    },
}
KINDS = {"y": "real", "x": "real", "k": "whole", "flag": "flag", "g": "text"}


def plain_column(values, form):
    if form == "masked":
        filler = next(value for value in values if value is not None)
        return np.ma.masked_array([filler if value is None else value for value in values], [v is None for v in values])
    if form == "decimal":
        return [None if value is None else Decimal(value) for value in values]
    return np.array(values, object) if form == "objects" else values


def store(library, lists, types):
    if library == "pandas":
        return pd.DataFrame(
            {name: pd.Series(values, dtype=object).astype(types[name]) for name, values in lists.items()}
        )
    if library == "pyarrow":
        halves = {name: pa.chunked_array([values[:30], values[30:]]) for name, values in lists.items()}
        return pa.table({name: values.cast(types[name]) for name, values in halves.items()})
    if library == "dict":
        return {name: plain_column(values, types[name]) for name, values in lists.items()}
    frame = pl.DataFrame(lists).cast({name: types[name] for name in lists})
    return frame.lazy() if library == "lazy polars" else frame


@st.composite
def tables(draw, library):
    """Lists with None in their gaps, and a type for each. The numbers are exact in every type."""
    data = columns(draw(seeds), N)
    data |= {"flag": data["h"] == "u", "x": np.round(16 * data["x"]) / 16, "y": np.round(16 * data["y"]) / 16}
    lists = {name: data[name].tolist() for name in KINDS}
    for name, row in draw(st.lists(st.tuples(st.sampled_from(list(KINDS)), st.integers(0, N - 1)), max_size=6)):
        lists[name][row] = None
    choices = TYPES[library.removeprefix("lazy ")]
    return lists, {name: draw(st.sampled_from(choices[kind])) for name, kind in KINDS.items()}


@pytest.mark.parametrize("library", ["pandas", "polars", "lazy polars", "pyarrow", "dict"])
@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:a component has collapsed")
@examples(5)
@given(data=st.data())
def test_storage_changes_no_fit(name, library, data):
    lists, types = data.draw(tables(library))

    def stored(*names):
        return store(library, {name: lists[name] for name in names}, types)

    def floats(*names):
        return np.array([lists[name] for name in names], float).T

    if name in REGRESSIONS:
        fit = call(name, stored("x", "k", "flag"), stored("y"), missing="drop")
        expected = call(name, floats("x", "k", "flag"), floats("y"), missing="drop")
        formula = data.draw(
            st.sampled_from(["y ~ x + k + flag + g", "y ~ center(x) + C(k) + I(k**2):x + g.str.upper()"])
        )
        complete = pd.DataFrame(lists).astype({"k": float, "flag": float})
        coded, plain = call(name, formula, stored(*KINDS)), call(name, formula, complete)
        assert coded.param_names == plain.param_names
        assert_array_equal(coded.params, plain.params)
        assert_allclose(plain.predict(stored(*KINDS)), coded.predict(complete))
    else:
        used = ("y",) if name in LOCATIONS else ("y", "x")
        fit, expected = (call(name, table, missing="drop") for table in (stored(*used), floats(*used)))
    assert fit.n_dropped == expected.n_dropped
    assert_array_equal(fit.params, expected.params)
